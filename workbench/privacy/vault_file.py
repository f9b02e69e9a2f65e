"""Opens the vault's SQLite file: creates and migrates it, waits for its lock, explains failures."""

import asyncio
import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from workbench.errors import StorageError
from workbench.privacy.highest_numbers import HighestNumbers
from workbench.project.folders import Project
from workbench.threads import in_thread

P = ParamSpec("P")
T = TypeVar("T")

FILE = "vault.sqlite"
WAIT_SECONDS = 10.0
_LOOP_WAIT_SECONDS = 1.0

# A migration only adds, because a process of an earlier release may still have the file open.
_MIGRATIONS = (
    (
        # Values are stored as ASCII JSON, which keeps their type and any lone surrogate.
        "CREATE TABLE seen"
        " (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, value TEXT NOT NULL UNIQUE)",
        # A row with no value reserves a number, because data already contains that placeholder.
        "CREATE TABLE issued (kind TEXT NOT NULL, number INTEGER NOT NULL, value TEXT UNIQUE,"
        " PRIMARY KEY (kind, number)) WITHOUT ROWID",
    ),
    (
        # The owner is the id of a seen value, or a word that many names share.
        "CREATE TABLE seen_keys (key TEXT NOT NULL, owner NOT NULL, seen INTEGER NOT NULL,"
        " PRIMARY KEY (key, owner)) WITHOUT ROWID",
        "CREATE TABLE progress (indexed INTEGER NOT NULL)",  # The last id that has its keys.
        "INSERT INTO progress VALUES (0)",
    ),
)
VERSION = len(_MIGRATIONS)
_EVERY_TABLE = "SELECT 1 FROM seen, issued, seen_keys, progress LIMIT 0"

_DAMAGED = (
    "It is damaged. Move it away to start a new one; earlier placeholders are then refused, "
    "and never given to another value."
)
_LOCKED = "Another process holds its lock. Try again when that process has let go or ended."
_UNWRITABLE = "Check that the disk has room and that the folder is writable."
_ADVICE = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: _UNWRITABLE,
    sqlite3.SQLITE_IOERR: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_PERM: _UNWRITABLE,
}

_can_leave_loop = ContextVar("can_leave_loop", default=False)
_log = logging.getLogger(__name__)


class _WouldBlockError(Exception):
    """Sends the work of `without_blocking` to a thread."""


async def without_blocking(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Do work that uses the vault. If it would have to wait, start it again in a thread."""
    token = _can_leave_loop.set(True)
    try:
        with suppress(_WouldBlockError):
            return work(*args, **kwargs)
    finally:
        _can_leave_loop.reset(token)
    return await in_thread(work, *args, **kwargs)


def leave_loop() -> None:
    """Announce slow work. Under `without_blocking`, this moves it to a thread."""
    if _can_leave_loop.get():
        raise _WouldBlockError


class VaultFile:
    """One connection to the file, for all threads. It notices a deleted or replaced file."""

    def __init__(self, project: Project) -> None:
        self.path = project.private(FILE)
        self.highest = HighestNumbers(project)
        self._project = project
        self._logs = [Path(f"{self.path}-wal"), Path(f"{self.path}-shm")]
        self._db: sqlite3.Connection | None = None
        self._previous: sqlite3.Connection | None = None  # To the file that this one replaced.
        self._identities: dict[Path, tuple[int, int] | None] = {}
        self.replacements = 0
        self._lock = threading.Lock()

    def generation(self) -> int:
        """Return how often the file has been deleted or replaced while it was open."""
        self._attempt(self._follow)
        return self.replacements

    def read(self, query: str, *parameters: object) -> list[Any]:
        """Return a query's rows. Where there is no file, there are none."""

        def fetch() -> list[Any]:
            self._follow()
            exists = self._db or _identity(self.path)
            return self._connection().execute(query, parameters).fetchall() if exists else []

        return self._attempt(fetch)

    def read_previous(self, query: str, *parameters: object) -> list[Any]:
        """Query the file that was deleted or replaced, as far as it can still be read."""
        with self._lock:
            try:
                db = self._previous
                return db.execute(query, parameters).fetchall() if db else []
            except sqlite3.Error:
                _log.info("Could not read the previous vault", exc_info=True)
                return []

    def write(self, work: Callable[[sqlite3.Connection], T], *, durable: bool = True) -> T:
        """Do work in a transaction. If it is `durable`, it survives a power cut."""

        def transact() -> T:
            self._follow()
            db = self._connection()
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with db:
                db.execute("BEGIN IMMEDIATE")
                return work(db)

        return self._attempt(transact)

    def decode(self, values: list[str]) -> list[Any]:
        try:
            decoded: list[Any] = json.loads(f"[{','.join(values)}]")
        except (ValueError, TypeError):
            decoded = []
        if len(decoded) != len(values):
            raise self._failure(sqlite3.DatabaseError("a value cannot be read"))
        return decoded

    def open(self) -> None:
        """Open the file if there is one. Raises StorageError on damage that shows at once."""
        self.read(_EVERY_TABLE)

    def verify(self) -> None:
        """Read the whole file, and raise StorageError if it is damaged or cannot be written."""
        self.write(lambda db: db.execute(_EVERY_TABLE))
        try:
            with closing(sqlite3.connect(self.path)) as db:  # Its own, since this takes a while.
                (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def keep_numbers(self) -> None:
        """Copy the highest numbers of a file that only an earlier release has used."""
        with suppress(StorageError, sqlite3.Error, OSError):  # Its first use reports these.
            if self.path.exists() and not self.highest.path.exists():
                with closing(sqlite3.connect(self.path, timeout=0)) as db:
                    self._keep_numbers(db)

    def close(self) -> None:
        with self._lock:
            for db in filter(None, [self._db, self._previous]):
                self._keep_numbers(db)
                db.close()
            self._db = self._previous = None

    def _attempt(self, work: Callable[[], T]) -> T:
        """Retry while the file is locked. Other threads can use the connection in between."""
        began = time.monotonic()
        while True:
            try:
                with self._lock:
                    return work()
            except (sqlite3.Error, OSError) as error:
                if _advice(error) != _LOCKED:
                    raise self._failure(error) from None
                leave_loop()
                if time.monotonic() - began > _patience():
                    raise self._failure(error) from None
            time.sleep(0.003)

    def _failure(self, error: Exception) -> StorageError:
        return StorageError(f"Cannot use the privacy vault {self.path}: {error}. {_advice(error)}")

    def _follow(self) -> None:
        """Set the connection aside if its file is no longer the one at the path."""
        if not self._db or _identity(self.path) == self._identities[self.path]:
            return
        _log.info("The vault was deleted or replaced")
        if self._previous:
            self._previous.close()
        self._previous, self._db = self._db, None
        self.replacements += 1
        self._keep_numbers(self._previous)
        with self.highest.locked():
            for log in self._logs:  # SQLite would apply the old file's log to the new file.
                if _identity(log) == self._identities[log]:
                    log.unlink(missing_ok=True)

    def _connection(self) -> sqlite3.Connection:
        if self._db:
            return self._db
        if not self.path.exists():
            self._create()
        identity = _identity(self.path)
        db = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            if (version := _pragma(db, "user_version")) > VERSION:
                raise StorageError(
                    f"{self.path} was written by a newer mcp-workbench. Upgrade to use it."
                )
            # SQLite takes an empty file for a new one, and fills a partial page with zeros.
            if not version or self.path.stat().st_size % _pragma(db, "page_size"):
                raise sqlite3.DatabaseError("the file is cut short")
            self._keep_numbers(db)
            if version < VERSION:
                _migrate(db)
        except BaseException:
            db.close()
            raise
        self._db = db
        self._identities = {self.path: identity} | {log: _identity(log) for log in self._logs}
        return db

    def _create(self) -> None:
        """Build the file under another name and link it, so that no process finds it partial."""
        draft = self._project.state() / f".{os.urandom(6).hex()}.partial"
        draft.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                _migrate(db)
                db.execute("PRAGMA journal_mode = WAL")
            with self.highest.locked(), suppress(FileExistsError):
                for log in [] if self.path.exists() else self._logs:
                    log.unlink(missing_ok=True)
                os.link(draft, self.path)
        finally:
            draft.unlink()

    def _keep_numbers(self, db: sqlite3.Connection) -> None:
        """Raise the user's record to the file's numbers, which an earlier release does not do."""
        try:
            self.highest.raise_to(highest_issued(db))
        except (StorageError, sqlite3.Error):
            _log.info("Could not record the vault's highest numbers", exc_info=True)


def highest_issued(db: sqlite3.Connection) -> dict[str, int]:
    """Return the highest number issued for each kind, without reading every row."""
    highest, kind = {}, ""
    last = "SELECT number FROM issued WHERE kind = ? AND +value NOT NULL ORDER BY 1 DESC LIMIT 1"
    while kind := db.execute("SELECT min(kind) FROM issued WHERE kind > ?", [kind]).fetchone()[0]:
        for (number,) in db.execute(last, [kind]).fetchall():
            highest[kind] = number
    return highest


def _migrate(db: sqlite3.Connection) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for version in range(_pragma(db, "user_version"), VERSION):
            for statement in _MIGRATIONS[version]:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {version + 1}")


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def _advice(error: Exception) -> str:
    if isinstance(error, OSError):
        return _UNWRITABLE
    return _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _DAMAGED)


def _patience() -> float:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return WAIT_SECONDS
    return _LOOP_WAIT_SECONDS
