"""Records seen values in the vault, and looks up the ones that a text may contain."""

import json
import sqlite3
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from operator import itemgetter
from typing import Any

from workbench.privacy.json_walk import Leaf
from workbench.privacy.vault import batches
from workbench.privacy.vault_file import VaultFile, leave_loop

Values = list[tuple[str, Leaf]]  # Each with its kind.

# Loading a value costs about as much as looking up this many characters of text.
_CHARACTERS_PER_VALUE = 50
_ALWAYS_LOADED = 200
_MAX_LOADED = 100_000
# Keys are sorted this many values at a time, so that a transaction touches few pages.
_SORTED_VALUES = 50_000
_KEYS_PER_TRANSACTION = 10_000
_QUICK = 1000  # Values that the event loop may index.

_PROGRESS = "SELECT (SELECT max(id) FROM seen), indexed FROM progress"
_AFTER = "SELECT id, kind, value FROM seen WHERE id > ? ORDER BY id LIMIT ?"
_KNOWN = """SELECT value FROM json_each(?) AS phrase WHERE EXISTS (SELECT 1 FROM seen_keys
    WHERE seen_keys.key >= phrase.value AND seen_keys.key < phrase.value || '!')"""
_WITH_KEYS = """SELECT id, kind, value FROM seen WHERE id IN (SELECT seen_keys.seen
    FROM json_each(?) AS phrase CROSS JOIN seen_keys ON seen_keys.key = phrase.value)"""


class SeenStore:
    """The vault's seen values, for one detector, which keeps what it is given. Thread-safe."""

    def __init__(self, file: VaultFile) -> None:
        self._file = file
        self._loaded = (0, 0)  # The file's generation, and the id up to which all were given.
        self._indexing = threading.Lock()

    def generation(self) -> int:
        """Return a number that changes when the vault is deleted or replaced."""
        return self._file.generation()

    def record(self, values: Values) -> None:
        for start in range(0, len(values), _SORTED_VALUES):
            for rows in batches(values[start : start + _SORTED_VALUES]):
                self._file.write(partial(_insert_values, rows))
            self._update_index()

    def recall(self, folded: str, keep: Callable[[Values], None]) -> None:
        """Pass `keep` every stored value that the text may contain, oldest first.

        The values of a vault that was deleted count too, so that a run under way stays masked.
        """
        generation, (loaded_in, loaded) = self._file.generation(), self._loaded
        loaded = loaded if loaded_in == generation else 0
        if generation:
            keep(self._look_up(folded, self._file.read_previous))
        if (missing := self._progress()[0] - loaded) <= 0:
            return
        if missing > min(_ALWAYS_LOADED + len(folded) // _CHARACTERS_PER_VALUE, _MAX_LOADED):
            self._update_index()
            keep(self._look_up(folded, self._file.read))
        elif rows := self._file.read(_AFTER, loaded, missing):
            keep(self._values(rows))
            self._loaded = generation, rows[-1][0]  # Last, or a thread could mask without them.

    def _look_up(self, folded: str, read: Callable[..., list[Any]]) -> Values:
        from workbench.privacy.detect.seen_keys import keys_in

        def known(phrases: set[str]) -> set[str]:
            return {row[0] for part in _slices(phrases) for row in read(_KNOWN, part)}

        parts = (part for keys in keys_in(folded, known) for part in _slices(keys))
        return self._values(sorted({row for part in parts for row in read(_WITH_KEYS, part)}))

    def _update_index(self) -> None:
        """Index the values that lack keys, including those that an earlier release recorded."""
        generation, (newest, indexed) = self._file.generation(), self._progress()
        if newest <= indexed:
            return
        if newest - indexed > _QUICK:
            leave_loop()
        with self._indexing if newest - indexed > _QUICK else nullcontext():
            while (indexed := self._progress()[1]) < newest and self.generation() == generation:
                self._index(self._file.read(_AFTER, indexed, _SORTED_VALUES), generation)

    def _index(self, rows: list[Any], generation: int) -> None:
        from workbench.privacy.detect.seen_keys import keys_of, part_keys_of

        keys: list[tuple[str, int | str, int]] = []
        parts: dict[tuple[str, str], int] = {}  # One name is enough for a word that many have.
        for (seen, _, _), (kind, value) in zip(rows, self._values(rows), strict=True):
            keys += [(key, seen, seen) for key in keys_of(kind, value)]
            for part in part_keys_of(kind, value):
                parts.setdefault(part, seen)
        keys += [(*part, seen) for part, seen in parts.items()]
        keys.sort(key=itemgetter(0))

        def insert(start: int, db: sqlite3.Connection) -> None:
            if self._file.replacements != generation:  # These ids are another file's.
                return
            end = start + _KEYS_PER_TRANSACTION
            db.executemany("INSERT OR IGNORE INTO seen_keys VALUES (?, ?, ?)", keys[start:end])
            if end >= len(keys):
                db.execute("UPDATE progress SET indexed = max(indexed, ?)", [rows[-1][0]])

        for start in range(0, len(keys), _KEYS_PER_TRANSACTION):
            self._file.write(partial(insert, start), durable=False)

    def _progress(self) -> tuple[int, int]:
        """Return the newest value's id, and that of the newest one that is indexed."""
        rows = self._file.read(_PROGRESS)
        return (rows[0][0] or 0, rows[0][1]) if rows else (0, 0)

    def _values(self, rows: list[Any]) -> Values:
        values = self._file.decode([row[2] for row in rows])
        return [(row[1], value) for row, value in zip(rows, values, strict=True)]


def _insert_values(rows: list[tuple[str, str]], db: sqlite3.Connection) -> None:
    db.executemany("INSERT OR IGNORE INTO seen (kind, value) VALUES (?, ?)", rows)


def _slices(phrases: set[str]) -> list[str]:
    """Encode phrases in index order, few enough at a time that other threads get their turn."""
    ordered = sorted(phrases)
    return [json.dumps(ordered[start : start + 5000]) for start in range(0, len(ordered), 5000)]
