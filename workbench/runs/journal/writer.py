"""Writes runs and calls to the journal. What cannot be written is kept until it can."""

import contextlib
import logging
import sqlite3
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import MB
from workbench.project.folders import Project
from workbench.project.settings.model import JournalSettings
from workbench.runs.journal import retention, rows
from workbench.runs.journal.backlog import Backlog
from workbench.runs.journal.database import Database, JournalLockedError
from workbench.runs.journal.reader import JournalReader
from workbench.runs.journal.sent_log import SentLog
from workbench.runs.journal.sessions import SessionStore
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.runs.model.recording import Recording
from workbench.text import Json

_PRUNE_EVERY = 0.005  # The share of its limits by which the journal may grow between two prunings.
_COMMIT_BYTES = 12 * 1024  # About what the smallest transaction adds to the WAL file.

_log = logging.getLogger(__name__)


class Journal(JournalReader):
    """The project's log of runs. A workbench owns one, and any thread may use it.

    No write waits for another process.
    """

    def __init__(self, project: Project) -> None:
        super().__init__(Database(project))
        self.path = self._database.path
        self.backlog = Backlog(self._database.lock)
        self.sent_log = SentLog(self._database)
        self.writers: dict[RunWriter, None] = {}  # Of the runs whose end is not saved yet.
        self.failing_since: float | None = None  # Set from a failed write until one succeeds.
        self.bytes_written = 0  # Since the last pruning, as is the next.
        self._runs_begun: float | None = None  # A step counts as a part of a run.
        self.sessions = SessionStore(self._database, self.backlog, self._catch_up, self._grew)
        self._workspace = project.workspace

    def begin(self, record: RunRecord, recording: Recording, *, later: bool = False) -> "RunWriter":
        """Start a run's entry. Raises unless it is saved, or only waits for a lock.

        With `later`, it is left to the run's first transaction if the last write succeeded.
        """
        writer = RunWriter(self, self._database, record, recording)
        with self._database.lock:
            self.follow_deletion()
            try:
                with contextlib.suppress(JournalLockedError):
                    if not (later and self._database.is_open and self.failing_since is None):
                        writer.save()
            except StorageError:
                self.backlog.discard(writer)
                raise
            self.writers[writer] = None
            if self._runs_begun is not None:
                self._runs_begun += 1
        return writer

    def save_begun(self) -> None:
        """Save the runs and calls whose first write was put off, so that they can be found."""
        with self._database.lock:
            for writer in [writer for writer in self.writers if writer.is_put_off]:
                writer.try_to_save()

    def follow_deletion(self) -> None:
        """If the file was deleted, as by `git clean`, move the runs under way to a new one."""
        with self._database.lock:
            if self._database.was_deleted():
                _log.warning("The journal was deleted, so a new one is started")
                for writer in list(self.writers):
                    try:
                        writer.read_back()
                    except StorageError:
                        _log.warning("Could not read a run back", exc_info=True)
                        writer.give_up()
                self.sent_log.close(discard=True)
                self._database.close()
                for writer in list(self.writers):
                    writer.try_to_save()

    def verify(self) -> None:
        """Read the whole file, and raise StorageError if it is damaged or takes no writes."""
        self._database.verify()

    def prune_if_due(self, keep: JournalSettings) -> None:
        if self._runs_begun is not None:
            growth = self._runs_begun / keep.keep_runs, self.bytes_written / (keep.keep_mb * MB)
            if max(growth) < _PRUNE_EVERY:
                return
        retention.prune(self._database, self._workspace, keep)
        self._runs_begun = self.bytes_written = 0

    def close(self) -> None:
        self.backlog.close()
        with self._database.lock:
            self.sent_log.close()
        self._database.close()

    def _grew(self, steps: int, size: int) -> None:
        self.bytes_written += _COMMIT_BYTES + size
        if self._runs_begun is not None:
            self._runs_begun += steps / retention.STEPS_PER_RUN

    def _catch_up(self) -> None:
        with contextlib.suppress(StorageError):
            if self._database.was_deleted():
                self.follow_deletion()
            self.save_begun()
            self.backlog.save()


@dataclass
class _Changes:
    """What a run has not saved yet, by table."""

    run: Json = field(default_factory=dict)
    body: Json = field(default_factory=dict)
    pieces: list[tuple[str, str]] = field(default_factory=list)
    calls: dict[int, rows.Row] = field(default_factory=dict)


class RunWriter:
    """Writes one run to the journal while it is under way. Any thread may use it.

    Only `save` raises. The other methods try once, and leave the rest to the backlog.
    """

    def __init__(
        self, journal: Journal, database: Database, record: RunRecord, recording: Recording
    ) -> None:
        self.failing_since: float | None = None  # Set while something is unsaved.
        self._journal = journal
        self._database = database
        self._id = record.id
        self._seq: int | None = None  # None until the run has a row.
        self._ended = self._lost = False
        self._marker: Path | None = None
        run = {name: getattr(record, name) for name in rows.FIRST_RUN_FIELDS}
        body = {"code": record.code, "args": rows.dumps(record.args)}
        self._unsaved = _Changes(run, body | {"recording": rows.recording_json(recording)})

    @property
    def is_put_off(self) -> bool:
        """Whether the run or a call of it is unsaved, and saving that has not been tried."""
        return (self._seq is None or bool(self._unsaved.calls)) and self.failing_since is None

    def write_calls(self, calls: dict[int, rows.Row], *, later: bool = False) -> None:
        """Save calls, by their numbers, now or with `later` in the run's next transaction."""
        with self._database.lock:
            self._unsaved.calls |= calls
            if not later:
                self.try_to_save()

    def log_call(self, number: int, row: rows.Row) -> bool:
        """Put a call in the sent log, for the next `save`. Return whether it is on record."""
        with self._database.lock:
            unsaved = self._unsaved
            if self._journal.failing_since or self.failing_since or not self._database.is_open:
                return False
            run, body = (unsaved.run, unsaved.body) if self._seq is None else (None, None)
            if logged := self._journal.sent_log.add(self._id, row, run, body):
                unsaved.calls[number] = row
            return logged

    def add(self, printed: str, wall: list[int]) -> None:
        with self._database.lock:
            self._unsaved.pieces += rows.pieces(printed, wall)
            self.try_to_save()

    def set_status(self, status: RunStatus, recording: Recording | None = None) -> None:
        with self._database.lock:
            self._unsaved.run["status"] = status
            if recording:
                self._unsaved.body["recording"] = rows.recording_json(recording)
            self.try_to_save()

    def finish(
        self, record: RunRecord, recording: Recording, printed: str, wall: list[int]
    ) -> None:
        run = vars(record.tokens) | {
            "status": record.status,
            "owner": None,
            "ms": record.ms,
            "call_count": len(record.calls),
            "error_type": record.error and record.error.type,
            "skills": rows.dumps(record.skills) if record.skills else None,
        }
        body = {
            "output": record.output,
            "error": rows.dumps(record.error and asdict(record.error)),
            "notes": rows.dumps(record.notes),
            "recording": rows.recording_json(recording),
            "value": rows.dumps(record.value),
        }
        with self._database.lock:
            with contextlib.suppress(StorageError):
                self._journal.follow_deletion()
            self._unsaved.run |= run
            self._unsaved.body |= body
            self._unsaved.pieces += rows.pieces(printed, wall)
            self._ended = True
            self.try_to_save()

    def try_to_save(self) -> None:
        with contextlib.suppress(StorageError):
            self.save()

    def save(self) -> None:
        """Write all that is unsaved, in one transaction. Raises StorageError, and keeps it."""
        with self._database.lock:
            if self._lost:
                raise StorageError("The journal was replaced, and this run was in the damaged one.")
            try:
                self._write(self._unsaved)
            except StorageError as error:
                if not (self._journal.backlog and self._journal.failing_since):
                    self._journal.failing_since = time.monotonic()
                if self.failing_since is None:
                    self.failing_since = self._journal.failing_since
                    _log.info("Run %s: could not write to the journal", self._id, exc_info=True)
                self._journal.backlog.add(self)
                if self._ended and not isinstance(error, JournalLockedError):
                    self._mark_ended()
                raise
            self._unsaved, self.failing_since = _Changes(), None
            self._journal.failing_since = None
            self._journal.sent_log.mark_saved(self._id)
            self._journal.backlog.discard(self)
            if self._ended:
                self._journal.writers.pop(self, None)
            if self._marker:
                with contextlib.suppress(OSError):
                    self._marker.unlink()

    def read_back(self) -> None:
        """Make all that was saved unsaved again, since the file is about to be lost."""
        if self._seq is None:
            return
        seq, new = (self._seq,), self._unsaved
        with self._database.connection() as database:
            run = dict(database.execute("SELECT * FROM runs WHERE seq = ?", seq).fetchone() or {})
            body = database.execute("SELECT * FROM bodies WHERE run = ?", seq).fetchone()
            query = "SELECT kind, text FROM pieces WHERE run = ? ORDER BY rowid"
            pieces = [(kind, text) for kind, text in database.execute(query, seq)]
            query = f"SELECT {rows.CALL_COLUMNS} FROM calls WHERE run = ?"
            calls = {row["number"]: tuple(row) for row in database.execute(query, seq)}
        run = {name: value for name, value in run.items() if name not in ("seq", "owner")}
        if run:
            self._seq = None
            self._unsaved = _Changes(
                run | new.run, dict(body) | new.body, pieces + new.pieces, calls | new.calls
            )
        else:  # It was pruned, and its number may be another run's in the new file.
            self._unsaved = _Changes()

    def give_up(self) -> None:
        """Save no more. Resuming a record that lacks the earlier calls would repeat them."""
        self._lost, self.failing_since = True, time.monotonic()
        self._journal.backlog.discard(self)
        self._journal.writers.pop(self, None)

    def _write(self, changes: _Changes) -> None:
        seq, calls = self._seq, list(changes.calls.values())
        if len(calls) == 1 and not (changes.run or changes.body or changes.pieces):
            self._database.write(rows.WRITE_CALL, (seq, *calls[0]))
        elif calls or changes.run or changes.body or changes.pieces:
            with self._database.writing() as database:
                if seq is None:
                    seq = self._insert(database, changes)
                elif not self._update(database, seq, changes):
                    return  # It was pruned, after it had been marked as interrupted.
                for piece in changes.pieces:
                    database.execute("INSERT INTO pieces VALUES (?, ?, ?)", (seq, *piece))
                for call in calls:
                    database.execute(rows.WRITE_CALL, (seq, *call))
            self._seq = seq
        size = _COMMIT_BYTES
        for row in (*calls, *changes.pieces, changes.body.values()):
            for value in row:
                size += len(value) if isinstance(value, str) else 0
        self._journal.bytes_written += size

    def _insert(self, database: sqlite3.Connection, changes: _Changes) -> int:
        if "ms" in changes.run:  # It was read back, and is still there if only the WAL file went.
            database.execute("DELETE FROM runs WHERE id = ?", (self._id,))
        run = {"owner": self._database.owner()} | changes.run
        return rows.insert_run(database, run, changes.body)

    def _update(self, database: sqlite3.Connection, seq: int, changes: _Changes) -> bool:
        """Return whether the run is still in the journal."""
        for table, row in (("runs", changes.run), ("bodies", changes.body)):
            if row:
                assignments = ", ".join(f"{name} = ?" for name in row)
                statement = f"UPDATE {table} SET {assignments} WHERE rowid = ?"
                if not database.execute(statement, (*row.values(), seq)).rowcount:
                    return False
        return True

    def _mark_ended(self) -> None:
        """Let other processes see that the run has ended, although the journal cannot say so."""
        if self._seq is not None and self._marker is None:
            with contextlib.suppress(StorageError, OSError):
                self._marker = self._database.end_marker(self._database.owner(), self._seq)
                self._marker.touch(0o600)
