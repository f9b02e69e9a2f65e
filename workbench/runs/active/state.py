"""The inner state of a run that is under way."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from workbench.errors import InternalError, WorkbenchError
from workbench.frozen import replace
from workbench.project.settings.model import Settings
from workbench.runs.active.approvals import Approvals
from workbench.runs.active.debug_control import DebugControl
from workbench.runs.active.in_flight import InFlight
from workbench.runs.active.stopwatch import Stopwatch
from workbench.runs.masking.codec import RunCodec
from workbench.runs.model.events import Event, Listener, Waiting, Writes
from workbench.runs.model.record import Call, Outcome, RunError, RunRecord, RunStatus
from workbench.runs.model.recording import Recording
from workbench.runs.model.request import RunLimits, RunRequest
from workbench.runs.model.source import ResultSource
from workbench.sandbox.workspace_copy import WorkspaceCopy
from workbench.text import Json, clipped, compact

T = TypeVar("T")

_WRITES_SHOWN = 5
_LINE_LENGTH = 160

_log = logging.getLogger(__name__)


class RunState:
    """What a run has done so far. Only `runs/` sees it; callers get a `RunHandle`.

    The runner makes one for each run, on the core's event loop, and drops it when the run ends.
    """

    def __init__(
        self,
        record: RunRecord,
        request: RunRequest,
        limits: RunLimits,
        settings: Settings,
        source: ResultSource,
        codec: RunCodec,
    ) -> None:
        self.id = record.id
        self.initial_record = record
        self.request = request
        self.limits = limits
        self.settings = settings  # As it began. Each call reads the policy anew.
        self.source = source
        self.codec = codec
        self.writes_workspace = source.is_real and not request.dry_run
        self.calls: dict[int, Call] = {}
        self.writes: list[int] = []  # The numbers of the calls that may have changed something.
        self.printed: list[str] = []
        self.wall: list[int] = []
        self.notes: list[str] = []
        self.skills: list[str] = []
        self.discarded: list[str] = []  # The files that it changed in a copy of the workspace.
        self.on_demand: WorkspaceCopy | None = None  # A dry run's, filled as its script asks.
        self.reveal_hint = ""  # The line about `reveal`, if its output has it.
        self.result: Json | None = None  # Of a run that is one call, in the protocol's form.
        self.early: asyncio.Future[Json | None] | None = None  # For a caller who wants it at once.
        # Without the calls and the wall clock, which have their own tables in the journal.
        self.recording = Recording(
            seed=source.seed(), timeout=limits.timeout, memory_mb=limits.memory_mb
        )
        self.stopwatch = Stopwatch()
        self.approvals = Approvals(self.id, self.emit, request.approver, self._waiting)
        self.debug = DebugControl(self.id, self.emit, self.stopwatch, request.trap)
        self.in_flight = InFlight()
        self.listeners: list[Listener] = []
        self.caller_listener: Listener | None = None  # One of them.
        self.cancel_requested = False
        self.first_code = record.code  # As its caller sent it, before any patch.
        # While it is patched: the run that carries it on, or None if that cannot start.
        self.successor: asyncio.Future[RunState | None] | None = None
        loop = asyncio.get_running_loop()
        self.aborted: asyncio.Future[Outcome] = loop.create_future()
        self.finished: asyncio.Future[RunRecord] = loop.create_future()

    @property
    def status(self) -> RunStatus:
        if self.finished.done():
            return RunStatus.ERROR if self.finished.exception() else self.finished.result().status
        if self.debug.stop:
            return RunStatus.PAUSED
        return RunStatus.WAITING if self.approvals.waiting else RunStatus.RUNNING

    def snapshot(self) -> RunRecord:
        return replace(
            self.initial_record,
            status=self.status,
            stdout="".join(self.printed),
            calls=tuple(self.calls.values()),
            ms=round(self.stopwatch.seconds * 1000, 1),
            skills=tuple(self.skills),
            notes=tuple(self.notes),
        )

    async def unless_aborted(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """Do work in the current task. If the run is aborted, cancel it and return None."""
        if self.aborted.done():
            return None
        working = True
        try:
            async with asyncio.timeout(None) as scope:
                self.aborted.add_done_callback(lambda _: scope.reschedule(0) if working else None)
                return await work()
        except TimeoutError:
            if not scope.expired():
                raise
            return None
        finally:
            working = False

    def answer_early(self, result: Json | None) -> bool:
        """Give a result, or None, to a caller who waits for one. Return whether any does."""
        if self.early is None or self.early.done():
            return False
        self.early.set_result(result)
        return True

    def abort(self, outcome: Outcome) -> None:
        """End the run from outside the script. Only the first reason counts."""
        if not self.aborted.done():
            self.aborted.set_result(outcome)

    def cancel(self) -> None:
        self.cancel_requested = True
        error = RunError("Cancelled", "The run was cancelled.")
        self.abort(Outcome(RunStatus.CANCELLED, error=error))

    def fail(self, error: BaseException) -> None:
        """Abort the run because one of its background tasks raised."""
        self.abort(self.outcome_of(error))

    def outcome_of(self, error: BaseException) -> Outcome:
        """Describe an exception in the host. An unexpected one is logged, and called the host's."""
        if not isinstance(error, WorkbenchError):
            _log.error("Run %s: internal error", self.id, exc_info=error)
            error = InternalError(error)
        return Outcome(RunStatus.ERROR, error=RunError(type(error).__name__, str(error)))

    def mark_inexact(self, reason: str) -> None:
        """Record why a replay of this run cannot be exact."""
        if reason not in self.recording.flaws:
            self.recording = replace(self.recording, flaws=(*self.recording.flaws, reason))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def emit(self, event: Event) -> None:
        for listener in list(self.listeners):
            try:
                listener(event)
            except Exception:  # A bug in a front must not end the run.
                _log.exception("A listener failed on %s", type(event).__name__)

    def _waiting(self, call: Call, deadline: float) -> Waiting:
        """Describe a call for the person who must approve it."""
        lines = self.initial_record.code.split("\n")
        source = lines[call.line - 1] if call.line and call.line <= len(lines) else ""
        writes = [self.calls[number] for number in self.writes]
        latest = [_write_line(write) for write in writes[-_WRITES_SHOWN:]]
        counts = dict(Counter(write.tool for write in writes))
        return Waiting(self.id, call, deadline, source.strip(), Writes(counts, latest))


def _write_line(call: Call) -> str:
    done = call.status.succeeded
    status = "" if done else f" ({call.status})"
    return clipped(f"{call.number}. {call.tool}{status} {compact(call.arguments)}", _LINE_LENGTH)
