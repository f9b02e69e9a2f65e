"""A debugging session on one run, which may be live or finished, and in any process.

Stepping back replays the run's recording in a second guest, up to the line before. The real run
stays paused meanwhile, and no call is sent.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.live import protocol
from workbench.live.watcher import Watcher
from workbench.runs.active.handle import RunHandle
from workbench.runs.journal.reader import JournalReader
from workbench.runs.model import events
from workbench.runs.model.debug import Evaluation, Position, Step, Stop, StopConditions, Variable
from workbench.runs.model.events import Event, Listener
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.runs.model.request import RunRequest
from workbench.runs.replay import requests
from workbench.runs.replay.sources import Replay
from workbench.text import Json
from workbench.threads import in_thread

Start = Callable[[RunRequest, Listener], Coroutine[Any, Any, RunHandle]]


class _Debuggee:
    """A guest under the debugger, with its state as its events report it."""

    def __init__(self) -> None:
        self.command: Callable[[Json], Awaitable[Any]]
        self.stop: Stop | None = None
        self.record: RunRecord | None = None
        self.printed = ""
        self._stopped = asyncio.Event()

    def on_event(self, event: Event) -> None:
        if isinstance(event, events.Printed):
            self.printed = (self.printed + event.text)[-protocol.WINDOW :]
        elif isinstance(event, events.Paused):
            self.stop = event.stop
            self._stopped.set()
        elif isinstance(event, events.Resumed | events.Started):
            self.mark_running()
        elif isinstance(event, events.Finished):
            self.stop, self.record = None, event.record
            self._stopped.set()

    def mark_running(self) -> None:
        self.stop = None
        self._stopped.clear()

    async def wait_stopped(self) -> None:
        await self._stopped.wait()


class DebugSession:
    """Steps through one run, forward and back.

    Begin with `launch`, `attach` or `reopen`, on the core's loop. The front closes it.
    """

    def __init__(
        self, journal: JournalReader, workspace: Path, start: Start, conditions: StopConditions
    ) -> None:
        self.run_id = ""
        self.conditions = conditions
        self.warnings: list[str] = []  # Why what is shown of the past may not be exact.
        self.changed: Callable[[], None] = lambda: None  # Called when its state changes.
        self._journal = journal
        self._workspace = workspace
        self._start = start
        self._real: _Debuggee | None = None  # None for a run that had already ended.
        self._past: _Debuggee | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._cancelling: asyncio.Future[Any] | None = None  # The loop keeps no task alive.

    async def launch(
        self, request: RunRequest, listener: Listener | None = None, start: Start | None = None
    ) -> RunHandle:
        """Start a script under this debugger, with `start` if it is a REPL's entry.

        `listener` gets the real run's events.
        """
        self._real = debuggee = _Debuggee()

        def on_event(event: Event) -> None:
            self.run_id = event.run_id  # It changes if the run is patched.
            if listener:
                listener(event)
            self._on_event(debuggee, event)

        run = await (start or self._start)(replace(request, trap=self.conditions), on_event)
        debuggee.command = lambda command: protocol.handle_command(run, command)
        self.run_id = run.id
        return run

    async def attach(self, watcher: Watcher, run_id: str) -> None:
        """Attach to a run that is under way in any process, without pausing it."""
        run = watcher.find(run_id)
        self.run_id = run.initial_record.id
        self._real = debuggee = _Debuggee()
        debuggee.command = lambda command: watcher.command(self.run_id, command)
        debuggee.printed = run.printed
        if run.stop:
            debuggee.on_event(events.Paused(self.run_id, run.stop))

        def on_event(event: Event) -> None:
            if event.run_id == self.run_id:
                self._on_event(debuggee, event)

        def unsubscribe() -> None:
            if on_event in watcher.listeners:
                watcher.listeners.remove(on_event)

        watcher.listeners.append(on_event)
        self._unsubscribe = unsubscribe
        await self.set_conditions(self.conditions)

    async def reopen(self, run_id: str) -> None:
        """Replay a run that has ended, under the stop conditions."""
        self.run_id = run_id
        await self._enter_past(self.conditions)

    @property
    def stop(self) -> Stop | None:
        return self._current.stop

    @property
    def record(self) -> RunRecord | None:
        """Set once the run, or the replay of a finished one, has ended."""
        main = self._real or self._past
        return main.record if main else None

    @property
    def printed(self) -> str:
        """The end of what had been printed by this point."""
        return self._current.printed

    @property
    def in_past(self) -> bool:
        return self._past is not None

    async def settled(self) -> Stop | None:
        """Wait for the next stop. None means that the run has ended."""
        while True:
            debuggee = self._current
            await debuggee.wait_stopped()
            if debuggee is self._current:
                return debuggee.stop

    async def set_conditions(self, conditions: StopConditions) -> None:
        self.conditions = conditions
        for debuggee in (self._real, self._past):
            if debuggee and debuggee.record is None:
                await debuggee.command({"op": "trap", "trap": conditions.to_json()})

    async def pause(self) -> None:
        await self._current.command({"op": "pause"})

    async def go(self, step: Step, frame: int = -1) -> None:
        """Resume without waiting for the next stop. From the past, stop at the present."""
        debuggee, stop = self._current, self._paused()
        present = self._real.stop if self._real and self._past else None
        if present and (step is Step.CONTINUE or stop.position >= present.position):
            await self._to_present()
            return
        debuggee.mark_running()
        await debuggee.command({"op": "go", "step": step.value, "frame": frame})
        if present:
            await debuggee.wait_stopped()
            if debuggee.stop is None or debuggee.stop.position >= present.position:
                await self._to_present()

    async def back(self) -> None:
        """Go to the line that ran before this one."""
        stop = self._paused()
        previous = stop.previous or await self._line_before(stop.position)
        if previous is None:
            raise WorkbenchError("This is the first line: there is nothing to step back to.")
        await self._enter_past(replace(self.conditions, first_line=False, until=previous))
        await self.settled()
        if self.stop is None or self.stop.position != previous:
            await self._to_present()
            raise WorkbenchError(" ".join(["The replay went another way.", *self.warnings]))

    async def variables(self, frame: int = -1) -> tuple[Variable, ...]:
        variables = await self._current.command({"op": "variables", "frame": frame})
        return tuple(map(Variable.from_json, variables))

    async def evaluate(self, source: str, frame: int = -1, *, pretty: bool = False) -> Evaluation:
        """Run an expression or a statement. In the past, a change affects only the replay."""
        command = {"op": "evaluate", "source": source, "frame": frame, "pretty": pretty}
        return Evaluation(**await self._current.command(command))

    async def cancel(self) -> None:
        await (self._real or self._current).command({"op": "cancel"})

    async def close(self) -> None:
        """Detach. A live run goes on."""
        self.changed = lambda: None
        self._unsubscribe()
        with contextlib.suppress(WorkbenchError):
            if self._past:
                await self._past.command({"op": "cancel"})
            if self._real and self._real.record is None:
                await self._real.command({"op": "trap", "trap": None})

    @property
    def _current(self) -> _Debuggee:
        debuggee = self._past or self._real
        assert debuggee is not None
        return debuggee

    def _paused(self) -> Stop:
        if self.stop is None:
            raise WorkbenchError("The script is not paused.")
        return self.stop

    def _on_event(self, debuggee: _Debuggee, event: Event) -> None:
        debuggee.on_event(event)
        if debuggee is self._real and self._past and isinstance(event, events.Finished):
            past, self._past = self._past, None
            self._cancelling = asyncio.ensure_future(past.command({"op": "cancel"}))
        if debuggee is (self._past or self._real):
            self.changed()

    async def _line_before(self, position: Position) -> Position | None:
        """Find the previous line of an untraced run, by replaying it up to here."""
        probe = await self._start_replay(StopConditions(until=position))
        await probe.wait_stopped()
        await probe.command({"op": "cancel"})
        if probe.stop is None and probe.record and probe.record.status is not RunStatus.CANCELLED:
            raise WorkbenchError(" ".join(["The replay went another way.", *self.warnings]))
        return probe.stop.previous if probe.stop else None

    async def _enter_past(self, conditions: StopConditions) -> None:
        old, self._past = self._past, await self._start_replay(conditions)
        if old:
            await old.command({"op": "cancel"})
        self.changed()

    async def _start_replay(self, conditions: StopConditions) -> _Debuggee:
        request = await in_thread(requests.replay_request, self._journal, self.run_id)
        source = request.source()
        assert isinstance(source, Replay)
        self.warnings = source.warnings(self._workspace)
        debuggee = _Debuggee()
        run = await self._start(
            replace(request, trap=conditions), lambda event: self._on_event(debuggee, event)
        )
        debuggee.command = lambda command: protocol.handle_command(run, command)
        return debuggee

    async def _to_present(self) -> None:
        if self._real and self._past:
            past, self._past = self._past, None
            await past.command({"op": "cancel"})
            self.changed()
