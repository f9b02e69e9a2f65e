"""The caller's handle on a run."""

import asyncio
from collections.abc import Awaitable, Callable

from workbench.errors import WorkbenchError
from workbench.runs.active.debug_control import DebugControl
from workbench.runs.active.state import RunState
from workbench.runs.model.approval import Decision
from workbench.runs.model.events import Waiting
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.runs.output.text import Blob, split_blobs
from workbench.text import Json

Mask = Callable[[RunRecord], Awaitable[RunRecord]]


class RunHandle:
    """Follows and controls one run. Use it on the core's event loop.

    If a person patches the run, the handle moves on to the run that carries it on.
    """

    def __init__(self, state: RunState, mask: Mask | None = None) -> None:
        self.agent = state.initial_record.agent
        self.privacy = state.initial_record.privacy
        self.limits = state.limits
        self.writes_workspace = state.writes_workspace
        self._first = state
        self._mask = mask

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def ids(self) -> list[str]:
        """The id that it began with, and one more for each patch."""
        return [state.id for state in self._versions()]

    @property
    def debug(self) -> DebugControl:
        return self._state.debug

    @property
    def status(self) -> RunStatus:
        return self._state.status

    @property
    def ended(self) -> RunRecord | None:
        """The record, with real values, once the run has ended with one."""
        finished = self._state.finished
        return finished.result() if finished.done() and not finished.exception() else None

    @property
    def seconds(self) -> float:
        """The script's own time so far."""
        return self._state.stopwatch.seconds

    @property
    def call_count(self) -> int:
        return len(self._state.calls)

    @property
    def waiting(self) -> Waiting | None:
        """The call that waits for approval, if any."""
        return self._state.approvals.waiting

    def approve(self, decision: Decision, number: int | None = None) -> None:
        """Allow or deny the waiting call. With `number`, only if it is that call."""
        self._state.approvals.answer(decision, number)

    def extend_wait(self, seconds: float) -> None:
        """Let a call that waits for approval wait at least this much longer."""
        self._state.approvals.extend_wait(seconds)

    @property
    def reveal_hint(self) -> str:
        """The line about `reveal`, if this is the run whose output has it."""
        return self._state.reveal_hint

    def cancel(self) -> None:
        self._state.cancel()

    def note(self, text: str) -> None:
        """Add a line to the run's output."""
        self._state.note(text)

    async def wait(self) -> RunRecord:
        """Return the record as the caller may see it. Cancelling the wait cancels the run."""
        record = await self._finished()
        return await self._mask(record) if self._mask else record

    async def output(self) -> tuple[str, list[Blob]]:
        """Like `wait`, but return only the masked output and the value's binary blocks."""
        record = await self._finished()
        return record.output, split_blobs(record.value)[1]

    async def call_result(self) -> tuple[Json | None, tuple[str, ...]]:
        """Wait for a run that is one call. Return its server's result and its notes, unmasked."""
        record = await self._finished()
        return self._state.result, record.notes

    async def early_result(self) -> Json | None:
        """Return the unmasked result of a run that is one call, before its record is finished.

        Returns None unless the call succeeded with a small result, and the run has no notes.
        """
        state = self._state
        if state.finished.done():
            return None
        state.early = asyncio.get_running_loop().create_future()
        try:
            return await state.early
        except asyncio.CancelledError:
            self.cancel()
            raise

    @property
    def is_ending(self) -> bool:
        """Whether its result was given early, and only its record is left to finish."""
        early = self._state.early  # It gets None only as the run finishes.
        given = early is not None and early.done() and not early.cancelled()
        return given and not self._state.finished.done()

    def when_ended(self, callback: Callable[[], None]) -> None:
        self._state.finished.add_done_callback(lambda _: callback())

    async def _finished(self) -> RunRecord:
        try:
            while True:
                state = self._state
                record = await asyncio.shield(state.finished)
                if state.successor:
                    await asyncio.wait([state.successor])
                if self._state is not state:
                    continue
                if record.patched and not state.cancel_requested:
                    raise WorkbenchError(
                        f"The user edited run {record.id}, but the new script could not start. "
                        "Resume that run to go on without repeating its writes."
                    )
                return record
        except asyncio.CancelledError:
            self.cancel()
            raise

    @property
    def _state(self) -> RunState:
        return self._versions()[-1]

    def _versions(self) -> list[RunState]:
        states = [self._first]
        while (later := states[-1].successor) and later.done() and (state := later.result()):
            states.append(state)
        return states
