"""Opens the journal's SQLite file, which threads and processes share, and tracks its writers.

A write never waits for another process, since it may be made on the event loop. It raises
`JournalLockedError`, and the `Backlog` repeats it.
"""

import contextlib
import fcntl  # Not filelock, whose import would add about 35 ms to every command that runs.
import glob
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import private_folder
from workbench.project.folders import Project
from workbench.runs.journal.migrations import migrate

LOCK_SECONDS = 30  # How long anything waits for another process's lock.
_VERIFY_SECONDS = 3
_DAMAGED = " It is damaged. Move the file aside to start a new one."


class JournalLockedError(StorageError):
    """Another process holds the journal's lock."""


class Database:
    def __init__(self, project: Project) -> None:
        self.path = project.private("journal.sqlite3")
        self.lock = threading.RLock()  # Guards the writing connection.
        self._project = project
        self._owners = project.private("owners")
        self._owner: tuple[str, int] | None = None
        self._writer: sqlite3.Connection | None = None
        self._inodes: dict[str, int] = {}  # Of the files that the writing connection has open.

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open a write transaction."""
        with self._errors(), self.lock, self._writer or self._open_writer() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def write(self, statement: str, values: Sequence[object]) -> None:
        """Run one statement as its own transaction. Quicker than `writing`, for every call."""
        with self.lock:
            try:
                (self._writer or self._open_writer()).execute(statement, values)
            except (OSError, sqlite3.DatabaseError) as error:
                raise self._explained(error) from None

    @contextlib.contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend the writing connection, outside any transaction."""
        with self.lock, self._errors():
            yield self._writer or self._open_writer()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open a separate connection, so that a long read delays no run. It creates no file."""
        with self._errors():
            exists = self.path.exists()
            database = self._open(LOCK_SECONDS) if exists else self._connect(":memory:", 0)
            with contextlib.closing(database):
                database.execute("BEGIN")
                yield database

    def reading_briefly(self) -> AbstractContextManager[sqlite3.Connection]:
        """Lend the writing connection if it is open, since opening one costs a tenth of a run."""
        return self.connection() if self.is_open and not self.was_deleted() else self.reading()

    def verify(self) -> None:
        """Read the whole file, and raise StorageError if it is damaged or takes no writes."""
        with self._errors(), contextlib.closing(self._open(_VERIFY_SECONDS)) as database:
            verdict: str = database.execute("PRAGMA quick_check(1)").fetchone()[0]
            # SQLite fills a partial page with zeros, and may then find nothing wrong.
            if self.path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                verdict = "the file is cut short"
            if verdict != "ok":
                cause = verdict.splitlines()[-1]
                raise StorageError(f"Cannot use the journal {self.path}: {cause}.{_DAMAGED}")
            database.execute("BEGIN IMMEDIATE")

    @property
    def is_open(self) -> bool:
        return self._writer is not None

    def was_deleted(self) -> bool:
        """Return whether writes would go to a file that has been deleted or replaced."""
        try:
            return any(os.stat(path).st_ino != inode for path, inode in self._inodes.items())
        except OSError:
            return True

    def owner(self) -> str:
        """Return this process's name in the journal, holding a lock of that name until it ends."""
        with self.lock:
            if self._owner is None:
                self._owner = self._lock_new_name()
            return self._owner[0]

    def _lock_new_name(self) -> tuple[str, int]:
        name = f"{os.getpid()}-{os.urandom(4).hex()}"
        with self._errors():
            self._project.state()
            lock = os.open(private_folder(self._owners) / name, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX)
        return name, lock

    def has_died(self, owner: str) -> bool:
        lock = self._owners / os.path.basename(owner)
        try:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                self._remove_owner(lock.name)
        except BlockingIOError:
            return False
        except FileNotFoundError:
            pass
        return True

    def end_marker(self, owner: str, seq: int) -> Path:
        """Return the file that says a run's end is unsaved. It is empty, so it fits a full disk."""
        return self._owners / f"{os.path.basename(owner)}.{seq}"

    def _remove_owner(self, name: str) -> None:
        for path in [*self._owners.glob(f"{glob.escape(name)}.*"), self._owners / name]:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        """Release the files. The next write opens them again, under a new owner's name."""
        with self.lock:
            if self._writer:
                self._writer.close()
            if self._owner:
                with contextlib.suppress(OSError):
                    self._remove_owner(self._owner[0])
                os.close(self._owner[1])
            self._writer, self._owner, self._inodes = None, None, {}

    def _open_writer(self) -> sqlite3.Connection:
        self._writer = self._open(0)
        files = (str(self.path), f"{self.path}-wal")
        self._inodes = {path: os.stat(path).st_ino for path in files if os.path.exists(path)}
        return self._writer

    def _open(self, seconds: float) -> sqlite3.Connection:
        self._project.state()
        # Closing any descriptor of an open database would drop this process's locks on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self._connect(str(self.path), seconds)
            except sqlite3.OperationalError as error:
                # Switching to WAL does not wait for another process that is doing the same.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
                time.sleep(0.01)

    def _connect(self, name: str, seconds: float) -> sqlite3.Connection:
        database = sqlite3.connect(
            name, timeout=seconds, isolation_level=None, check_same_thread=False
        )
        try:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA temp_store = MEMORY")  # Reading must work on a full disk.
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.execute("PRAGMA auto_vacuum = INCREMENTAL")
                database.execute("PRAGMA journal_mode = WAL")
            migrate(database, name)
            # NORMAL survives a killed process, and costs no sync for each call.
            database.execute("PRAGMA synchronous = NORMAL")
            # A checkpoint syncs twice, and by default every other large result would wait for one.
            database.execute("PRAGMA wal_autocheckpoint = 4000")
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA journal_size_limit = 67108864")
        except BaseException:
            database.close()
            raise
        return database

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            raise self._explained(error) from None

    def _explained(self, error: OSError | sqlite3.DatabaseError) -> StorageError:
        cannot = f"Cannot use the journal {self.path}"
        if isinstance(error, OSError):
            return StorageError(f"{cannot}: {error.strerror}.")
        if _code(error) == sqlite3.SQLITE_BUSY:
            return JournalLockedError(
                f"{cannot}: it is locked by another process, such as a database browser or a "
                "suspended mcp-workbench. End that process, or let it go on."
            )
        advice = {
            sqlite3.SQLITE_FULL: " Free some disk space.",
            sqlite3.SQLITE_IOERR: " The disk may be full.",
            sqlite3.SQLITE_CORRUPT: _DAMAGED,
            sqlite3.SQLITE_NOTADB: _DAMAGED,
        }.get(_code(error), "")
        return StorageError(f"{cannot}: {error}.{advice}")


def _code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
