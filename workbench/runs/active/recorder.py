"""Journals a run and its calls, mostly in the background while the script goes on."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from workbench.errors import CallErrorKind
from workbench.frozen import replace
from workbench.privacy.redactor import Redactor
from workbench.privacy.vault_file import without_blocking
from workbench.runs.active.state import RunState
from workbench.runs.journal.backlog import save_when_unlocked
from workbench.runs.journal.database import LOCK_SECONDS
from workbench.runs.journal.rows import Row, call_row
from workbench.runs.journal.writer import RunWriter
from workbench.runs.model import events
from workbench.runs.model.record import Call, CallStatus, RunKind, RunRecord
from workbench.runs.model.recording import RecordedCall
from workbench.text import Json
from workbench.threads import in_thread
from workbench.tokens import counting

T = TypeVar("T")

LARGE = 64 * 1024  # Characters.
_BATCH_SECONDS = 0.05
_END_SECONDS = 3  # How long a run's answer waits for a locked journal.
_STATUS_EVENTS = events.Paused | events.Resumed | events.Waiting | events.Answered


@dataclass
class CallState:
    """A call on its way through the pipeline."""

    call: Call
    replay_key: str
    read_only: bool = False
    sent: bool = False
    announced: bool = False
    recorded: RecordedCall | None = None  # The recorded call that answered it, if one did.
    result: Json | None = None  # In the protocol's form.
    text: str = ""  # What a model would have read.
    value: Any = None  # What the script gets, if the call succeeded.
    error: str | None = None  # What the script is told, if it failed.
    error_data: Any = None  # The `data` of its ToolError.
    decoded: asyncio.Event | None = None  # For a large result. Journalling a read's waits for it.

    def update(self, **changes: Any) -> None:
        self.call = replace(self.call, **changes)


class RunRecorder:
    """Writes one run to the journal, and emits its calls' events. It owns the background tasks.

    A run that is not journalled has no writer, and only the events remain.
    """

    def __init__(self, run: RunState, writer: RunWriter | None, redactor: Redactor) -> None:
        self._run = run
        self._writer = writer
        self._redact = redactor.redact
        self._is_lone_call = run.initial_record.kind is RunKind.CALL
        self._batch: list[CallState] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None  # For the batch.
        self._saved_prints = self._saved_wall = 0
        run.listeners.append(self._save_status)

    async def begin_call(self, state: CallState, *, sending: bool = False) -> Call:
        """Journal a call and return it redacted. With `sending`, raise unless that succeeds.

        A call is on record before it is sent, so that no crash hides it: a script's write in the
        journal itself, and any other call at least in the sent log.
        """
        call = self._publish(state)
        if self._writer:
            self.save_progress()
            row = _row(call, state, sent=sending)
            may_log = sending and not state.announced and (state.read_only or self._is_lone_call)
            if may_log and self._writer.log_call(call.number, row):
                self._flush_soon()
            else:
                self._writer.write_calls({call.number: row})
                if sending and self._writer.failing_since is not None:
                    await self._save(self._writer, LOCK_SECONDS)
        if not state.announced:
            state.announced = True
            self._run.emit(events.CallBegan(self._run.id, call))
        return call

    def end_call(self, state: CallState) -> None:
        """Journal a call's outcome: at once, or in a batch if a crash would lose nothing by that.

        A read can be made again, and a lone write's result waits in the sent log.
        """
        self._batch.append(state)
        is_small = state.call.status is CallStatus.OK and len(state.text) < LARGE
        if is_small and (state.read_only or (self._is_lone_call and self._log_result(state))):
            self._flush_soon()
        else:
            self.spawn(self._flush())

    def _log_result(self, state: CallState) -> bool:
        if self._writer is None:
            return False
        row = _row(self._publish(state), state, sent=True, result=self._redact(state.result))
        return self._writer.log_call(state.call.number, row)

    def _flush_soon(self) -> None:
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_BATCH_SECONDS, lambda: self.spawn(self._flush()))

    def save_beginning(self) -> None:
        if self._writer and self._writer.is_put_off:
            self._writer.try_to_save()

    def save_progress(self) -> None:
        """Journal new prints and clock readings."""
        if self._writer and any(unsaved := self._take_unsaved()):
            self._writer.add(*unsaved)

    def finish(self, record: RunRecord) -> None:
        if self._writer:
            self._writer.finish(record, self._run.recording, *self._take_unsaved())

    async def confirm_end(self) -> None:
        """Raise StorageError if the journal lacks the run's end, after a short wait for a lock."""
        if self._writer and self._writer.failing_since is not None:
            await self._save(self._writer, _END_SECONDS)

    async def _save(self, writer: RunWriter, seconds: float) -> None:
        """Wait for a lock until `seconds` after any run first met it, so waits do not add up."""
        with self._run.stopwatch.held():
            await save_when_unlocked(writer.save, (writer.failing_since or 0) + seconds)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Start work that the script need not wait for, but its record must."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    async def wait_for_writes(self) -> bool:
        """Wait for the background tasks. Return whether all but small reads are on record."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        return self._writer is not None and self._writer.failing_since is None

    async def drain(self, *, finishing: bool = False) -> None:
        """Wait for all background work. With `finishing`, the batch is saved by `finish`."""
        while self._tasks or self._batch:
            if self._tasks:
                await asyncio.wait(self._tasks)
            else:
                await self._flush(later=finishing)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            outcome = self._run.outcome_of(error)
            self._run.abort(outcome)
            if outcome.error:  # The script may have ended already.
                self._run.note(self._redact(outcome.error.message))

    def _save_status(self, event: events.Event) -> None:
        run = self._run
        if run.debug.changed:
            run.mark_inexact("a debugger changed its variables")
        if self._writer and isinstance(event, _STATUS_EVENTS):
            self.save_progress()
            # Stepping back replays a paused run from the journal, so it needs the recording.
            paused = isinstance(event, events.Paused)
            self._writer.set_status(run.status, run.recording if paused else None)

    def _take_unsaved(self) -> tuple[str, list[int]]:
        printed, wall = self._run.printed, self._run.wall
        unsaved = "".join(printed[self._saved_prints :]), wall[self._saved_wall :]
        self._saved_prints, self._saved_wall = len(printed), len(wall)
        return unsaved

    def _publish(self, state: CallState) -> Call:
        """Put the call, without secrets, in the run's list of calls."""
        call, arguments = state.call, self._redact(state.call.arguments)
        if arguments is not call.arguments:
            call = replace(call, arguments=arguments)
        self._run.calls[call.number] = call
        return call

    async def _flush(self, *, later: bool = False) -> None:
        run = self._run
        if self._timer:
            self._timer.cancel()
            self._timer = None
        batch, self._batch = self._batch, []
        for state in batch:
            if not state.announced:
                run.emit(events.CallBegan(run.id, self._publish(state)))
        try:
            size = sum(len(state.text) for state in batch)
            texts = [state.text for state in batch]
            counts = await offload_if_large(size, counting.count_each, texts)
            for state in batch:
                # Both need the GIL, and the script waits only for the decoding.
                if state.decoded and state.read_only:
                    await state.decoded.wait()
            await offload_if_large(size, self._write, batch, counts, later and size < LARGE)
        finally:
            for state in batch:
                run.emit(events.CallEnded(run.id, run.calls[state.call.number]))

    def _write(self, batch: list[CallState], counts: list[int], later: bool) -> None:
        changed = {}
        for state, tokens in zip(batch, counts, strict=True):
            state.update(tokens=tokens)
            call = self._publish(state)
            if self._writer:
                sent = state.sent and call.kind is not CallErrorKind.UNAVAILABLE
                result = self._redact(state.result)
                changed[call.number] = _row(call, state, sent=sent, result=result)
        if self._writer:
            self._writer.write_calls(changed, later=later)


def _row(call: Call, state: CallState, *, sent: bool, result: Json | None = None) -> Row:
    return call_row(call, state.replay_key, read_only=state.read_only, sent=sent, result=result)


async def offload_if_large(characters: int, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` in a thread if its data is large enough to stall the event loop.

    Small work moves to one too if the vault makes it wait, and then starts again.
    """
    return await (without_blocking if characters < LARGE else in_thread)(work, *arguments)
