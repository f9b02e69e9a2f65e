"""One run of the editor's script, from its start to its report."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from rich.text import Text
from textual.widget import Widget

from workbench.live.session import DebugSession
from workbench.project.settings import PrivacyMode
from workbench.runs import events
from workbench.runs.record import Call, CallStatus, RunRecord, Status
from workbench.runs.request import RunRequest
from workbench.runs.run import Run
from workbench.runs.stops import Breakpoint, Trap
from workbench.tui.messages import RunEvents
from workbench.tui.script import report
from workbench.tui.script.debugging import Debugging
from workbench.tui.script.editor import Editor, Note
from workbench.tui.script.results import Results
from workbench.tui.text import duration, one_line, tone
from workbench.tui.view import Connected
from workbench.tui.widgets.text_pane import PAGE


class Running(Widget, Connected):
    """It draws nothing itself: it hears the run's events, and tells the editor and the results."""

    def __init__(self, editor: Editor, results: Results, label: str) -> None:
        super().__init__()
        self.run: Run | None = None
        self.session: DebugSession | None = None
        self._debugging: Debugging | None = None
        self._editor = editor
        self._results = results
        self._label = label
        self._code = editor.code
        self._calls: dict[int, Call] = {}
        self._progress = ""
        self._ended = asyncio.Event()
        self._said = Text()
        self._masked = False

    async def perform(self, request: RunRequest, *, first_line: bool) -> RunRecord:
        """Gives the record as it may be shown."""
        listener = self.bridge.listener(self)
        clock = self.set_interval(1, self._show_status)
        try:
            if first_line or self._editor.script.breakpoints:
                self.session = self.bench.debugger(self._trap(first_line=first_line))
                self._editor.read_only = True  # Its lines must stay those that are running.
                self.run = await self.bridge.call(self.session.launch(request, listener))
                await self._open_debugger(self.session)
            else:
                self.run = await self.bridge.call(self.bench.start(request, listener))
            self._show_status()
            record = await self.bridge.call(self.run.wait())
            await self._ended.wait()
        finally:
            clock.stop()
            if self.session and self.app.is_running:
                await self._close_debugger(self.session)
        record = await asyncio.to_thread(self.bench.shown, record)
        await self._report(record)
        return record

    async def cancel(self) -> None:
        if self.run:
            await self.bridge.ask(self.run.cancel)

    async def update_trap(self) -> None:
        if self.session and self.run:
            await self.bridge.call(self.session.set_trap(self._trap()))

    def on_run_events(self, message: RunEvents) -> None:
        called = False
        for event in message.events:
            match event:
                case events.Started():
                    self._masked = event.record.privacy is not PrivacyMode.OFF
                case events.Printed() if not self._masked:
                    self._results.output.append(event.text)
                case events.CallBegan() | events.CallEnded():
                    self._calls[event.call.number] = event.call
                    self._progress, called = "", True
                case events.CallProgressed():
                    done = f"{event.done / event.total:.0%}" if event.total else f"{event.done:g}"
                    self._progress = done if self._masked else f"{event.message or ''} {done}"
                case events.Finished():
                    self._ended.set()
        if called:
            self._annotate(_notes(self._calls.values()))
            if not self._masked:
                self._results.show_calls(self._calls.values())
        self._show_status()

    def _trap(self, *, first_line: bool = False) -> Trap:
        points = self._editor.script.breakpoints.items()
        return Trap(first_line, tuple(Breakpoint(*it) for it in points), exceptions=True)

    async def _open_debugger(self, session: DebugSession) -> None:
        assert isinstance(self._results.parent, Widget)
        self._debugging = Debugging(session, self._editor)
        await self._results.parent.mount(self._debugging, before=self._results)
        self._results.query_ancestor("Desk").add_class("debugging")

    async def _close_debugger(self, session: DebugSession) -> None:
        self._editor.read_only = False
        if self._debugging:
            self._results.query_ancestor("Desk").remove_class("debugging")
            await self._debugging.close()
        await self.bridge.call(session.close())

    def _show_status(self) -> None:
        if self.run and not self._ended.is_set():
            status, seconds = self.run.status, int(self.run.stopwatch.seconds)
            said = [self._label, status, self._progress, f"{seconds} s" if seconds else ""]
            text = one_line(", ".join(filter(None, said)), tone(status), 50)
            if text != self._said:
                self._said = text
                self._results.show_status(text)

    def _annotate(self, notes: dict[int, Note]) -> None:
        if self._editor.script.code == self._code:  # Or its lines are no longer the run's.
            self._editor.annotate("run", notes)

    async def _report(self, record: RunRecord) -> None:
        parts = await asyncio.to_thread(lambda: list(report.ending(record)))
        output = self._results.output
        if self._masked:
            output.append(record.stdout)
        if record.stdout and not record.stdout.endswith("\n"):
            output.append("\n")
        start = output.length
        output.append(*parts, follow=bool(record.error))
        if not record.error:  # The start of the value, and the prints too if they are few.
            few = start < PAGE and record.stdout.count("\n") < output.size.height - 1
            if few or record.value is not None:
                output.reveal(0 if few else start)
        self._results.show_record(record, self.bench.settings.prices.input_per_million)
        said = ", ".join(filter(None, [self._label, record.status, duration(record.ms)]))
        self._results.show_status(one_line(said, tone(record.status)))
        notes = _notes(record.calls)
        if (error := record.error) and record.status is not Status.CANCELLED:
            await self._results.select("Output")
            if error.line:
                notes[error.line] = Note(f"{error.type}: {error.message}", "red", "✗")
                if self._editor.script.code == self._code:
                    self._editor.move_cursor((error.line - 1, len(self._code)))
        self._annotate(notes)


def _notes(calls: Iterable[Call]) -> dict[int, Note]:
    by_line: dict[int, list[Call]] = defaultdict(list)
    for it in calls:
        by_line[it.line or 0].append(it)
    notes = {}
    for line, made in by_line.items():
        last = made[-1].status
        said = [f"{len(made):,} calls"] if len(made) > 1 else []
        if tokens := sum(it.tokens for it in made):
            said += [f"{tokens:,} tokens", duration(sum(it.ms for it in made))]
        if last is CallStatus.OK:
            notes[line] = Note(", ".join(said))
        else:
            notes[line] = Note(", ".join([last, *said]), tone(last))
    return notes
