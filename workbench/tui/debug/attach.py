"""Opens the debugger on a live run, a finished run, or the next script that an agent starts."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.containers import Container
from textual.message import Message

from workbench.errors import WorkbenchError
from workbench.runs.model import events
from workbench.runs.model.debug import StopConditions
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.services.runs import DebugSession
from workbench.tui.debug.breakpoint_forms import conditions_form, without_met_condition
from workbench.tui.debug.debugger import Debugger
from workbench.tui.dialogs.basic import Confirm
from workbench.tui.view import Connected, in_worker


class DebuggerHost(Container, Connected):
    """Holds at most one debugger, and takes no room without one."""

    class Changed(Message):
        """A debugger was opened or closed, or the next script's stop conditions have changed."""

    def __init__(self) -> None:
        super().__init__()
        self.debugger: Debugger | None = None
        self._run_id: str | None = None  # Set before its debugger has opened.
        self._form: dict[str, str] = {}
        self._lock = asyncio.Lock()

    @property
    def has_live_run(self) -> bool:
        return bool(self.debugger and self.debugger.session.run_id in self.bridge.watcher.runs)

    async def break_on_next_run(self, conditions: StopConditions | None) -> None:
        await self.bridge.call(self.bridge.watcher.break_on_next_run(conditions))
        self.post_message(self.Changed())

    async def ask_where_to_break(self) -> None:
        def given(conditions: StopConditions | None) -> None:
            if conditions:
                self._form = form.values
                self.attempt(lambda: self.break_on_next_run(conditions))

        known = await asyncio.to_thread(lambda: self.bench.catalog.tools())
        form = conditions_form(self._form, known)
        await self.app.push_screen(form, given)

    def caught(self, batch: list[events.Event]) -> str | None:
        """Return the id of a run that has just met this app's stop conditions and is not open."""
        for event in batch:
            run = self.bridge.watcher.runs.get(event.run_id)
            if (
                isinstance(event, events.Paused)
                and run
                and run.caught
                and event.run_id != self._run_id
            ):
                return event.run_id
        return None

    async def open(self, run_id: str) -> None:
        """Pause a live run. Replay a finished one to its exception, or else to its first line."""
        watcher = self.bridge.watcher

        async def attach(session: DebugSession) -> None:
            await session.attach(watcher, run_id)
            await session.pause()

        if run := watcher.runs.get(run_id):
            if run.stop and not run.caught:
                raise WorkbenchError(f"Run {run_id} is paused in another debugger. Step it there.")
            conditions = without_met_condition(run.caught or StopConditions(), run.stop)
            await self._open_session(run.initial_record, conditions, attach)
            return
        record = await asyncio.to_thread(self.bench.runs.get, run_id, reveal=True)
        raised = record.status is RunStatus.ERROR and bool(record.error and record.error.line)
        await self._replay(record, StopConditions(first_line=not raised, exceptions=True))

    async def leave(self) -> None:
        """Close the debugger. If it is in a live run's past, only return to the present."""
        if self.debugger and self.debugger.stop and self.has_live_run:
            if self.debugger.session.in_past:
                self.debugger.action_go("continue")
                return
            detail = "The script goes on from where it is paused, and stops nowhere."
            question = Confirm("Leave the debugger?", detail, "Let it go", "Stay")
            if not await self.app.push_screen_wait(question):
                return
        await self.close()

    async def close(self) -> None:
        async with self._lock:
            await self._replace(None)
            self._run_id = None

    @in_worker()
    async def on_debugger_rewind(self, event: Debugger.Rewind) -> None:
        record = await asyncio.to_thread(self.bench.runs.get, event.run_id, reveal=True)
        await self._replay(record, event.conditions)

    async def _replay(self, record: RunRecord, conditions: StopConditions) -> None:
        await self._open_session(record, conditions, lambda session: session.reopen(record.id))

    async def _open_session(
        self,
        record: RunRecord,
        conditions: StopConditions,
        begin: Callable[[DebugSession], Awaitable[None]],
    ) -> None:
        async def start_session() -> DebugSession:
            session = self.bench.runs.debugger(conditions)
            try:
                await begin(session)
            except WorkbenchError:
                await session.close()
                raise
            return session

        async with self._lock:
            if self._run_id == record.id and self.has_live_run:
                return
            self._run_id = record.id
            try:
                await self._replace(Debugger(await self.bridge.call(start_session()), record))
            finally:
                self._run_id = self.debugger.session.run_id if self.debugger else None

    async def _replace(self, debugger: Debugger | None) -> None:
        old, self.debugger = self.debugger, debugger
        if old:
            await self.bridge.call(old.session.close())
            await old.remove()
        self.display = debugger is not None
        if debugger:
            await self.mount(debugger)
        self.post_message(self.Changed())
