"""Issues a project's placeholders, and stores the value that each stands for."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count

from workbench.privacy.json_walk import Leaf
from workbench.privacy.placeholders import PLACEHOLDER, placeholder
from workbench.privacy.vault_file import VaultFile, highest_issued
from workbench.project.folders import Project

_MAX_CACHED = 200_000
_BATCH = 5000  # Rows in a transaction, so that no writer keeps the others waiting for long.
_ISSUED = """SELECT kind, number, issued.value FROM json_each(?) AS wanted
    CROSS JOIN issued ON issued.value = wanted.value"""


class Vault:
    """The project's placeholders, shared by threads and processes. The `Redactor` owns it.

    A number is never issued twice, even by a vault that replaces this one.
    """

    def __init__(self, project: Project) -> None:
        self.file = VaultFile(project)
        self.file.keep_numbers()
        self._cached = (0, dict[str, str]())  # The file's generation, and placeholders by value.

    def reserve(self, lookalikes: Iterable[str]) -> None:
        """Keep these placeholders from being issued, unless they already have been."""
        highest = self.file.highest.read()
        matches = filter(None, map(PLACEHOLDER.fullmatch, lookalikes))
        rows = [
            (match[1], int(match[2]))
            for match in matches
            if int(match[2]) > highest.get(match[1], 0)
        ]
        if rows:
            reserve = "INSERT OR IGNORE INTO issued VALUES (?, ?, NULL)"
            self.file.write(lambda db: db.executemany(reserve, rows))

    def issue(self, values: list[tuple[str, Leaf]]) -> list[str]:
        """Return each value's placeholder. A new value gets the next number of its kind."""
        placeholders: list[str] = []
        for rows in batches(values):
            generation = self.file.generation()
            cached_in, cache = self._cached
            if cached_in != generation or len(cache) > _MAX_CACHED:
                cache = {}
                self._cached = generation, cache
            if missing := {value: kind for kind, value in rows if value not in cache}:
                cache |= self._issued(missing)
            if missing := {value: kind for value, kind in missing.items() if value not in cache}:
                cache |= self.file.write(partial(self._issue, missing))
            placeholders += (cache[value] for _, value in rows)
        return placeholders

    def value_of(self, kind: str, number: int) -> Leaf | None:
        rows = self._entry(kind, number)
        return self.file.decode([rows[0][0]])[0] if rows and rows[0][0] else None

    def is_lost(self, kind: str, number: int) -> bool:
        """Return whether an earlier vault issued this placeholder, and this one lacks it."""
        return not self._entry(kind, number) and number <= self.file.highest.read().get(kind, 0)

    def close(self) -> None:
        self.file.close()

    def _entry(self, kind: str, number: int) -> list[tuple[str | None]]:
        query = "SELECT value FROM issued WHERE kind = ? AND number = ?"
        return self.file.read(query, kind, number)

    def _issued(self, values: Iterable[str]) -> dict[str, str]:
        """Return the placeholders that exist, for which no lock is needed."""
        return _by_value(self.file.read(_ISSUED, json.dumps(list(values))))

    def _issue(self, kinds: dict[str, str], db: sqlite3.Connection) -> dict[str, str]:
        """Return placeholders for encoded values, reusing any that another process has issued."""
        issued = _by_value(db.execute(_ISSUED, [json.dumps(list(kinds))]))
        in_file = highest_issued(db)
        with self.file.highest.editing() as highest:  # Saved first: a crash only skips numbers.
            numbers = {
                kind: _free_numbers(db, kind, max(highest.get(kind, 0), in_file.get(kind, 0)))
                for kind in set(kinds.values())
            }
            rows = [(k, next(numbers[k]), new) for new, k in kinds.items() if new not in issued]
            db.executemany("INSERT INTO issued VALUES (?, ?, ?)", rows)
            highest |= {kind: number for kind, number, _ in rows}
        return issued | _by_value(rows)


def batches(values: list[tuple[str, Leaf]]) -> Iterator[list[tuple[str, str]]]:
    """Encode values for the vault, as many at a time as go in one transaction."""
    for start in range(0, len(values), _BATCH):
        yield [(kind, json.dumps(value)) for kind, value in values[start : start + _BATCH]]


def _by_value(rows: Iterable[tuple[str, int, str]]) -> dict[str, str]:
    return {value: placeholder(kind, number) for kind, number, value in rows}


def _free_numbers(db: sqlite3.Connection, kind: str, last: int) -> Iterator[int]:
    above = db.execute("SELECT number FROM issued WHERE kind = ? AND number > ?", [kind, last])
    reserved = {number for (number,) in above}
    return (number for number in count(last + 1) if number not in reserved)
