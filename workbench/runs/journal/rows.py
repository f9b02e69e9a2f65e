"""Turns runs and calls into the journal's rows, and has the statements that store them."""

import json
import sqlite3

from workbench.large_json import dump_large, is_small
from workbench.runs.model.record import Call, title_of
from workbench.runs.model.recording import Recording
from workbench.text import Json, well_formed

Row = tuple[object, ...]

# The fields of a record that are known as its run begins.
FIRST_RUN_FIELDS = (
    *("id", "status", "kind", "user", "agent"),
    *("sha256", "started", "privacy", "parent", "dry_run"),
)
_CHANGING = "tool, status, sent, read_only, ms, tokens, kind, error, arguments, result"
CALL_COLUMNS = f"number, line, written, {_CHANGING}"
WRITE_CALL = f"""INSERT INTO calls (run, {CALL_COLUMNS}) VALUES ({", ".join("?" * 14)})
    ON CONFLICT (run, number) DO UPDATE
    SET ({_CHANGING}) = (excluded.{_CHANGING.replace(", ", ", excluded.")})"""

dumps = json.JSONEncoder(separators=(",", ":")).encode


def call_row(
    call: Call, replay_key: str, *, read_only: bool, sent: bool, result: Json | None = None
) -> Row:
    """Return the values of `CALL_COLUMNS`."""
    dump = dumps if is_small(result) else dump_large
    return (
        *(call.number, call.line, replay_key),
        *(call.tool, call.status, sent, read_only, call.ms, call.tokens, call.kind),
        call.error and well_formed(call.error),
        dumps(call.arguments),
        None if result is None else dump(result),
    )


def pieces(printed: str, wall: list[int]) -> list[tuple[str, str]]:
    both = ("print", printed), ("wall", dumps(wall) if wall else "")
    return [piece for piece in both if piece[1]]


def recording_json(recording: Recording) -> str:
    """Serialise the parts of a recording that have no table of their own."""
    return dumps(
        {name: part for name, part in vars(recording).items() if name not in ("calls", "wall")}
    )


def insert_run(database: sqlite3.Connection, run: Json, body: Json) -> int:
    """Add a run and its body, and return its `seq`."""
    run = {"title": title_of(body["code"])} | run
    return _insert(database, "bodies", body | {"run": _insert(database, "runs", run)})


def _insert(database: sqlite3.Connection, table: str, row: Json) -> int:
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return database.execute(statement, tuple(row.values())).lastrowid or 0
