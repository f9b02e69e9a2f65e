"""The debugger for a run that is not in the editor: its code, its prints and the panel."""

from dataclasses import dataclass, replace

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message

from workbench.runs.model.debug import SCRIPT, Breakpoint, Position, StopConditions
from workbench.runs.model.record import RunRecord
from workbench.services.runs import DebugSession
from workbench.tui.debug.breakpoint_forms import ask_condition, without_met_condition
from workbench.tui.debug.panel import DebugPanel
from workbench.tui.debug.source import SourceView
from workbench.tui.keys import action, key_of
from workbench.tui.text import one_line
from workbench.tui.view import styles
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.text_pane import TextPane


class Debugger(DebugPanel):
    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("debug.breakpoint", "b,f9", "Breakpoint", "Set or clear a breakpoint", show=True),
        action("debug.condition", "B", "Condition", "Set a breakpoint with a condition"),
    ]

    @dataclass
    class Rewind(Message):
        """The run has ended, and the user wants to go back into it."""

        run_id: str
        conditions: StopConditions

    def __init__(self, session: DebugSession, record: RunRecord) -> None:
        super().__init__(session)
        self._record = record
        self._file = SCRIPT
        self._last: Position | None = None
        self._source = SourceView(id="source", classes="pane")
        self._printed = TextPane(id="printed", classes="pane")
        self._printed.border_title = "Printed"

    def compose(self) -> ComposeResult:
        yield Horizontal(self._source, self._printed, id="upper")
        yield from super().compose()

    def on_mount(self) -> None:
        self._show_code(SCRIPT, "")

    def focus(self, scroll_visible: bool = True) -> "Debugger":
        if not self.has_focus_within:
            self.screen.set_focus(self._source)
        return self

    def catch_up(self) -> None:
        super().catch_up()
        session, record = self.session, self.session.record
        self._last = self.stop.position if self.stop else self._last
        if session.printed != self._printed.text:
            self._printed.show()
            self._printed.append(session.printed)
        self._printed.display = bool(session.printed)
        self._show_key_hints()
        if record:
            back = f"{key_of('debug.back')} steps back into it"
            self.add_class("ended")
            self._answers.display = True
            self._answers.show(record.output)
            if record.error:
                self._answers.action_scroll_end()
            self._box.border_subtitle = one_line(back)
            self._source.mark(record.error.line if record.error else None, "red")
            if self.screen.focused in (self._line, self._variables, self._stack):
                self.screen.set_focus(self._source)
        elif self.stop is None:
            run = None if session.in_past else self.bridge.watcher.runs.get(self._record.id)
            self._source.mark(run.line if run else None, "cyan")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        ended = self.session.record is not None
        return (ended and action == "back") or super().check_action(action, parameters)

    def action_back(self) -> None:
        if self.session.record is None:
            super().action_back()
        else:
            conditions = replace(
                self.session.conditions, first_line=self._last is None, until=self._last
            )
            self.post_message(self.Rewind(self._record.id, conditions))

    def action_breakpoint(self) -> None:
        line = self._source.line
        self._set_breakpoint(line, None if line in self._conditions() else "")

    async def action_condition(self) -> None:
        line = self._source.line
        await self.app.push_screen(
            ask_condition(line, self._conditions().get(line, "")),
            lambda text: None if text is None else self._set_breakpoint(line, text.strip()),
        )

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if event.rows is self._source:
            self.action_breakpoint()

    def on_evaluate_line_left(self) -> None:
        self.call_later(self.screen.set_focus, self._source)

    def on_debug_panel_moved(self, event: DebugPanel.Moved) -> None:
        event.stop()
        self.session.conditions = without_met_condition(self.session.conditions, self.stop)
        self._show_code(event.file, event.source)
        if self.stop:
            colour = "magenta" if event.past else "yellow"
            self._source.mark(event.line, "red" if self.stop.reason == "exception" else colour)

    def _show_code(self, file: str, source: str) -> None:
        self._file, record = file, self._record
        self._source.read(record.code if file == SCRIPT else source)
        whose = f"{record.agent or record.user}'s script" if file == SCRIPT else file
        self._source.border_title = Text.assemble(one_line(whose), (f" {record.id}", "dim"))
        self._source.show_breakpoints(self._conditions())
        self._show_key_hints()

    def _show_key_hints(self) -> None:
        live = self.session.run_id in self.bridge.watcher.runs
        back = "to the present" if live and self.session.in_past else "leaves"
        hint = f"{key_of('debug.breakpoint')} breakpoint · {key_of('app.back')} {back}"
        hint = f"{key_of('runs.patch')} edit · {hint}" if live else hint
        pan = f"{key_of('source.left')}{key_of('source.right')} pan"
        self._source.border_subtitle = one_line(f"{pan} · {hint}")

    def _conditions(self) -> dict[int, str]:
        points = self.session.conditions.breakpoints
        return {point.line: point.condition for point in points if point.file == self._file}

    def _set_breakpoint(self, line: int, condition: str | None) -> None:
        conditions, place = self.session.conditions, (self._file, line)
        points = [point for point in conditions.breakpoints if (point.file, point.line) != place]
        points += [] if condition is None else [Breakpoint(line, condition, self._file)]
        self.session.conditions = replace(conditions, breakpoints=tuple(points))
        self._source.show_breakpoints(self._conditions())

        async def work() -> None:
            async with self._lock:
                await self.bridge.call(self.session.set_conditions(self.session.conditions))

        self.attempt(work)
