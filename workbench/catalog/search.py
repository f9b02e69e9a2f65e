"""Ranks documents for a query."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.catalog.names import words
from workbench.project.settings import SearchSettings


@dataclass(frozen=True)
class Document:
    id: str
    server: str
    name: str
    description: str
    details: str = ""  # Counts for little: a tool's parameters.


class Index:
    def __init__(self, documents: Sequence[Document], settings: SearchSettings) -> None:
        self.problem: str | None = None
        self._documents = documents
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE t USING fts5(s, n, d, p, tokenize=porter)")
        fields = ((it.server, it.name, it.description, it.details) for it in documents)
        rows = ([" ".join(words(text)) for text in it] for it in fields)
        self._db.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)

    def search(self, query: str, *, server: str | None, limit: int | None, among: int) -> list[int]:
        match = " OR ".join(f'"{it}"' for it in words(query)[:64]) or '""'
        sql = "SELECT rowid - 1 FROM t(?) ORDER BY bm25(t, 2, 5, 1, 0.3)"
        found = [it for (it,) in self._db.execute(sql, [match]) if it < among]
        return [it for it in found if server in (None, self._documents[it].server)][:limit]
