"""Keeps a call on record from the moment that it is sent until the journal has it.

A commit takes about as long as a quick server does to answer. So a read, or a write that is a run
by itself, is written to a plain file before it is sent, and is committed with the run's next batch.
If the process dies in between, the next reader of the journal moves the call there.

A process's file is `sent/OWNER`. It has a JSON line for each call, up to the first zero byte. From
version 2 on, a write that succeeded has a second line, with its result.
"""

import contextlib
import json
import logging
import os
import sqlite3
from pathlib import Path
from typing import Any

from workbench.errors import StorageError
from workbench.files import private_folder
from workbench.runs.journal import rows
from workbench.runs.journal.database import Database
from workbench.text import Json

VERSION = 2
_MAX_BYTES = 64 * 1024
_HAS_NEW_RESULT = "calls.result IS NULL AND excluded.result IS NOT NULL"

_log = logging.getLogger(__name__)


class SentLog:
    """This process's file. The journal owns it, and uses it under the database's lock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._file: tuple[Path, int] | None = None
        self._size = 0
        self._unsaved: set[str] = set()  # The ids of the runs that it has calls of.

    def add(self, run_id: str, call: rows.Row, run: Json | None, body: Json | None) -> bool:
        """Write a call, and its run if that has no row yet. Return False if that was not done."""
        if run_id in self._unsaved:  # An earlier line has the run.
            run = body = None
        entry = {"version": VERSION, "id": run_id, "call": call, "run": run, "body": body}
        data = f"{rows.dumps(entry)}\n\0".encode()
        try:
            if self._size + len(data) > _MAX_BYTES or not self._write(data, self._size):
                return False
        except (OSError, StorageError):  # The commit that is then made reports the cause.
            return False
        self._size += len(data) - 1
        self._unsaved.add(run_id)
        return True

    def mark_saved(self, run_id: str) -> None:
        """Note that the journal has a run's calls, and empty the file if it has all."""
        self._unsaved.discard(run_id)
        if self._size and not self._unsaved:
            with contextlib.suppress(OSError):  # Recovering a saved call changes nothing.
                self._write(b"\0", 0)
                self._size = 0

    def close(self, *, discard: bool = False) -> None:
        """Remove the file. Without `discard`, it stays if it has calls that the journal lacks."""
        if self._file:
            os.close(self._file[1])
            if discard or not self._unsaved:
                with contextlib.suppress(OSError):
                    self._file[0].unlink()
        self._file, self._size, self._unsaved = None, 0, set()

    def _write(self, data: bytes, offset: int) -> bool:
        if self._file is None:
            path = private_folder(_folder(self._database)) / self._database.owner()
            self._file = path, os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
        return os.pwrite(self._file[1], data, offset) == len(data)


def recover(database: Database) -> None:
    """Move the calls in dead processes' files to the journal. What fails is left for next time."""
    owners: list[str] = []
    with contextlib.suppress(OSError):
        owners = os.listdir(_folder(database))
    for owner in owners:
        try:
            if database.has_died(owner):
                _recover_file(database, _folder(database) / owner)
        except (OSError, StorageError):
            _log.info("Could not recover the calls of process %s", owner, exc_info=True)


def _folder(database: Database) -> Path:
    return database.path.with_name("sent")


def _recover_file(database: Database, path: Path) -> None:
    with path.open("rb") as file:
        *lines, _unfinished = file.read(_MAX_BYTES).partition(b"\0")[0].split(b"\n")
    for line in lines:
        with database.writing() as connection:
            try:
                _insert(connection, json.loads(line), path.name)
            except (ValueError, LookupError, TypeError, sqlite3.ProgrammingError):
                connection.rollback()
                _log.warning("Left out a damaged line of %s", path.name)
    path.unlink()


def _insert(connection: sqlite3.Connection, entry: Any, owner: str) -> None:
    if entry["version"] not in range(1, VERSION + 1):
        raise StorageError("A newer mcp-workbench wrote it.")
    query = "SELECT seq, status FROM runs WHERE id = ?"
    if found := connection.execute(query, [entry["id"]]).fetchone():
        seq = found["seq"]
        if found["status"] == "interrupted":  # So that it is marked again, with this call.
            connection.execute("UPDATE runs SET owner = ? WHERE seq = ?", (owner, seq))
    elif entry["run"]:
        run = {name: entry["run"][name] for name in rows.FIRST_RUN_FIELDS}
        body = {name: entry["body"][name] for name in ("code", "args", "recording")}
        seq = rows.insert_run(connection, run | {"owner": owner}, body)
    else:
        return  # Its run was pruned.
    connection.execute(f"{rows.WRITE_CALL} WHERE {_HAS_NEW_RESULT}", (seq, *entry["call"]))
