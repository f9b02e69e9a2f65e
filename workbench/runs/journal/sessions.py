"""Writes and reads the journal's sessions and their steps."""

import contextlib
import functools
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields

from workbench.errors import NotFoundError, StorageError, WorkbenchError
from workbench.project.settings.model import PrivacyMode
from workbench.runs.journal.backlog import Backlog
from workbench.runs.journal.database import Database
from workbench.runs.model.session import (
    IDLE_SECONDS,
    Exchange,
    Session,
    Step,
    StepKind,
    StepStatus,
    Transport,
    Waste,
)
from workbench.text import Json, compact

_MAX_UNSAVED = 10_000  # Steps. Beyond that, a journal that takes no writes loses the oldest.
_ROW_BYTES = 200
_SESSION = [field.name for field in fields(Session) if field.name != "live"]
_STEP = [field.name for field in fields(Step)]
_loads = json.JSONDecoder(parse_constant=str).decode  # NaN would make an export invalid JSON.

_log = logging.getLogger(__name__)


def _upsert(table: str, key: str, columns: list[str]) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns)
    return f"""INSERT INTO {table} ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})
        ON CONFLICT ({key}) DO UPDATE SET {changes}"""


_WRITE_SESSION = _upsert("sessions", "id", [*_SESSION, "owner"])
_WRITE_STEP = _upsert("steps", "session, number", ["session", *_STEP, "arguments", "result"])


class SessionStore:
    """The journal owns one, and any thread may use it. It neither masks nor waits for a lock.

    `catch_up` is called before each read, and `grew` with the steps and bytes of each write.
    """

    def __init__(
        self,
        database: Database,
        backlog: Backlog,
        catch_up: Callable[[], None],
        grew: Callable[[int, int], None],
    ) -> None:
        self._database = database
        self._backlog = backlog
        self._catch_up = catch_up
        self._grew = grew
        self._sessions: dict[str, Session] = {}  # Unsaved, as is the next.
        self._rows: dict[tuple[str, int], tuple[object, ...]] = {}
        self._failing = False

    def add(self, sessions: Iterable[Session], exchanges: Iterable[tuple[str, Exchange]]) -> None:
        """Add or replace sessions, and steps by their session's id. The backlog repeats it."""
        rows = {(id, exchange.step.number): _row(id, exchange) for id, exchange in exchanges}
        with self._database.lock:
            self._sessions |= {session.id: session for session in sessions}
            self._rows |= rows
            with contextlib.suppress(StorageError):
                self.save()
            for key in list(self._rows)[:-_MAX_UNSAVED]:
                del self._rows[key]

    def save(self) -> None:
        """Write all that is unsaved, in one transaction. Raises StorageError, and keeps it."""
        with self._database.lock:
            try:
                with self._database.writing() as database:
                    owner = self._database.owner()
                    for session in self._sessions.values():
                        values = [getattr(session, name) for name in _SESSION]
                        database.execute(_WRITE_SESSION, (*values, owner))
                    database.executemany(_WRITE_STEP, self._rows.values())
            except StorageError:
                if not self._failing:
                    _log.info("Could not write a session to the journal", exc_info=True)
                self._failing = True
                self._backlog.add(self)
                raise
            rows = self._rows.values()
            size = sum(_ROW_BYTES + len(str(row[-2])) + len(str(row[-1])) for row in rows)
            self._grew(len(rows), size)
            self._sessions, self._rows, self._failing = {}, {}, False
            self._backlog.discard(self)

    def newest(self, limit: int | None, agent: str | None = None) -> list[Session]:
        """Return the sessions of one agent or of all, newest first."""
        query = """SELECT * FROM sessions WHERE agent = coalesce(?, agent)
            ORDER BY started DESC LIMIT ?"""
        has_died = functools.cache(self._database.has_died)
        with self._reading() as database:
            rows = database.execute(query, (agent, -1 if limit is None else limit))
            return [_session(row, has_died) for row in rows]

    def find(self, session_id: str) -> Session:
        """Return a session, given its id or any unambiguous start of it."""
        wanted = ascii(session_id.strip().lower())[1:-1]
        query = "SELECT * FROM sessions WHERE id >= ? AND id < ? LIMIT 2"
        with self._reading() as database:
            rows = database.execute(query, (wanted, wanted + "~")).fetchall()
        if not rows or not wanted:
            raise NotFoundError(
                f'There is no session "{wanted[:40]}" in this project. Old ones are pruned; '
                "`mcp-workbench sessions list` shows the rest."
            )
        if len(rows) > 1:
            raise WorkbenchError(
                f'More than one session begins with "{wanted}". Give more of its id.'
            )
        return _session(rows[0], self._database.has_died)

    def steps(self, session: Session, first: int, last: int) -> list[Step]:
        """Return the steps with these numbers and between them, in order."""
        return [_step(row, session) for row in self._between(session, first, last, _STEP)]

    def exchanges(self, session: Session, first: int, last: int) -> list[Exchange]:
        """Like `steps`, but with their content."""
        rows = self._between(session, first, last, [*_STEP, "arguments", "result"])
        return [
            Exchange(_step(row, session), _loads(row["arguments"]), _loads(row["result"]))
            for row in rows
        ]

    def _between(
        self, session: Session, first: int, last: int, columns: list[str]
    ) -> list[sqlite3.Row]:
        query = f"""SELECT {", ".join(columns)} FROM steps
            WHERE session = ? AND number BETWEEN ? AND ? ORDER BY number"""
        with self._reading() as database:
            return database.execute(query, (session.id, first, last)).fetchall()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        self._catch_up()
        with self._database.reading() as database:
            yield database


def _row(session_id: str, exchange: Exchange) -> tuple[object, ...]:
    step = vars(exchange.step) | {"waste": exchange.step.waste.value}
    return (session_id, *step.values(), compact(exchange.arguments), compact(exchange.result))


def _session(row: sqlite3.Row, has_died: Callable[[str], bool]) -> Session:
    transport = Transport(row["transport"])
    idle = transport is Transport.HTTP and time.time() - row["updated"] > IDLE_SECONDS
    typed: Json = {
        "transport": transport,
        "privacy": PrivacyMode(row["privacy"]),
        "live": not (idle or has_died(row["owner"])),
    }
    return Session(**{name: row[name] for name in _SESSION} | typed)


def _step(row: sqlite3.Row, session: Session) -> Step:
    status = StepStatus(row["status"])
    if status is StepStatus.RUNNING and not session.live:
        status = StepStatus.INTERRUPTED
    typed: Json = {"kind": StepKind(row["kind"]), "status": status, "waste": Waste(row["waste"])}
    return Step(**dict(zip(_STEP, row, strict=False)) | typed)
