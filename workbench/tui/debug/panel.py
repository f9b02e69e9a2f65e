"""A paused script's stack, tasks and variables, a line to evaluate in, and the keys that step."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Input, Static

from workbench.runs.model.debug import SCRIPT, Frame, Step, Stop, TaskState, Variable
from workbench.services.runs import DebugSession
from workbench.tui.debug import format
from workbench.tui.debug.evaluate_line import EvaluateLine
from workbench.tui.dialogs.basic import Viewer
from workbench.tui.keys import action, key_of
from workbench.tui.text import one_line, plain, status_colour
from workbench.tui.view import Connected, in_worker, styles
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.text_pane import TextPane

_REDRAW_DELAY = 0.03  # Seconds, so that a flood of prints cannot starve the keys.
_TYPE_AHEAD = 1  # Seconds for which a key waits for the step before it.

StackRow = tuple[int, Frame] | TaskState | str


class DebugPanel(Vertical, Connected):
    """Shows and steps a session whose run has started. The session's creator closes it."""

    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("debug.next", "n", "Next", "Step over this line", show=True, does="go('next')"),
        action("debug.step", "s", "Step", "Step into a function", show=True, does="go('step')"),
        action("debug.return", "r", "Return", "Step out of it", show=True, does="go('return')"),
        action("debug.continue", "c", "Continue", show=True, does="go('continue')"),
        action("debug.back", "p", "Back", "Step back to the line before", show=True),
        action("debug.pause", "space", "Pause", "Pause the script", show=True),
        action("debug.up", "u", "Up", "Go to the calling frame", show=True, does="frame(-1)"),
        action("debug.down", "d", "Down", "Go to the called frame", show=True, does="frame(1)"),
        action("debug.evaluate", "i", "Evaluate", "Evaluate in this frame"),
        action("debug.change", "v", "Change", "Change this variable", show=True),
    ]

    @dataclass
    class Moved(Message):
        """The selected frame's position. `line` is None while the script runs, and at its end."""

        file: str  # SCRIPT, or a skill's path.
        line: int | None
        source: str
        past: bool

    class Changed(Message, bubble=False):
        pass

    def __init__(self, session: DebugSession) -> None:
        super().__init__()
        self.session = session
        self.stop: Stop | None = None  # The stop that is on the screen.
        self._frame = 0
        self._redraw_due = False
        self._moves = 0  # Steps that were requested and have not finished.
        self._lock = asyncio.Lock()
        self._name_width = 0
        self._last_variables: tuple[Variable, ...] = ()
        self._modified: set[Variable] = set()  # Those that the last step changed.
        self._box = Vertical(id="state", classes="pane")
        self._warnings = Static(id="warnings")
        self._variables: Rows[Variable] = Rows(self._variable_line, id="variables")
        self._stack: Rows[StackRow] = Rows(self._stack_line, id="stack", classes="quiet")
        self._answers = TextPane(id="answers")
        self._line = EvaluateLine()

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._warnings
            yield Horizontal(self._variables, self._stack, id="inspection")
            yield self._answers
            yield Horizontal(Static(">>>"), self._line, id="prompt")

    def on_mount(self) -> None:
        self.session.changed = self._session_changed
        self.call_later(self.catch_up)

    def focus(self, scroll_visible: bool = True) -> "DebugPanel":
        if not self.has_focus_within:
            self._variables.focus(scroll_visible)
        return self

    def _session_changed(self) -> None:
        """Schedule a redraw. It is called on the core's thread."""
        if not self._redraw_due:
            self._redraw_due = True
            self.post_message(self.Changed())

    def on_keys_rebound(self) -> None:
        self.catch_up()

    def on_debug_panel_changed(self) -> None:
        self.set_timer(_REDRAW_DELAY, self.catch_up)

    def catch_up(self) -> None:
        self._redraw_due = False
        session, stop = self.session, self.session.stop
        if stop is None and self._moves and session.record is None:
            return  # A step ends quickly, so redrawing during it would only flicker.
        self._box.border_title = self._title(stop)
        warnings = session.warnings if session.in_past else []
        notes = session.record.notes if session.record and session.record.replay else ()
        words = dict.fromkeys([*warnings, *notes])
        self._warnings.update(plain(" ".join(words)))
        self._warnings.display = bool(words)
        self._box.border_subtitle = "a replay: no call is sent" if session.in_past else ""
        self._variables.empty = self._empty_hint(stop)
        if stop is not self.stop:
            self.stop = stop
            self._choose_frame(len(stop.stack) - 1 if stop else 0)
        self._variables.refresh()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        paused = self.session.record is None and bool(self.stop or self._moves)
        if action == "pause":
            return not paused and self.session.record is None
        if action == "evaluate":  # Allowed between stops too, or the text typed next would step.
            return self.session.record is None
        return paused or action not in ("go", "back", "frame", "change")

    def action_go(self, step: str) -> None:
        # A key typed ahead is meant for the next stop, which has frames of its own.
        frame = -1 if self._moves else self._frame
        self._move(lambda: self.session.go(Step(step), frame))

    def action_back(self) -> None:
        self._move(self.session.back)

    def action_pause(self) -> None:
        self.attempt(lambda: self.bridge.call(self.session.pause()))

    def action_frame(self, by: int) -> None:
        if self.stop and 0 <= self._frame + by < len(self.stop.stack):
            self._choose_frame(self._frame + by)

    def action_evaluate(self) -> None:
        self.screen.set_focus(self._line)

    def action_change(self) -> None:
        if variable := self._variables.current:
            self._line.begin(f"{variable.name} = ")
        self.action_evaluate()

    def on_evaluate_line_left(self) -> None:
        self.screen.set_focus(self._variables)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if source := event.value.strip():
            self._evaluate(source)
        else:
            self.on_evaluate_line_left()

    @in_worker()
    async def _evaluate(self, source: str) -> None:
        async with self._lock:
            answer = await self.bridge.call(self.session.evaluate(source, self._frame))
        self._answers.display = True
        before = "\n" if self._answers.length else ""
        reply = Part(f"\n{answer.text}" if answer.text else "", "red" if answer.failed else "")
        self._answers.append(Part(f"{before}>>> {source}", "bright_black"), reply)
        self._answers.action_scroll_end()
        await self._read_variables()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()

        async def open_variable(name: str) -> None:
            answer = await self.bridge.call(self.session.evaluate(name, self._frame, pretty=True))
            self.app.push_screen(Viewer(name, Part(answer.text, language="python")))

        match event.item:
            case Variable(name=name):
                self.attempt(lambda: open_variable(name))
            case (int(number), Frame()):
                self._choose_frame(number)

    def _move(self, move: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def work() -> None:
            try:
                async with self._lock:
                    if self.session.stop:
                        await self.bridge.call(move())
                        with contextlib.suppress(TimeoutError):
                            settled = self.bridge.call(self.session.settled())
                            await asyncio.wait_for(settled, _TYPE_AHEAD)
            finally:
                self._moves -= 1
                if self.is_running:
                    self.catch_up()

        self._moves += 1
        self.attempt(work)

    def _choose_frame(self, number: int) -> None:
        self._frame, stop = number, self.stop
        if stop is None:
            self._show_variables(())
            self._stack.show(())
            self.post_message(self.Moved(SCRIPT, None, "", self.session.in_past))
            return
        rows: list[StackRow] = ["Stack", *reversed(list(enumerate(stop.stack)))]
        self._stack.show([*rows, "Tasks", *stop.tasks], len(stop.stack) - number)
        frame = stop.stack[number]
        source = stop.sources.get(frame.file, "")
        self.post_message(self.Moved(frame.file, frame.line, source, self.session.in_past))
        if number == len(stop.stack) - 1:
            self._show_variables(stop.variables)
        if number < len(stop.stack) - 1 or self._answers.length:  # An evaluation may change them.
            self.attempt(self._read_variables, "variables")

    async def _read_variables(self) -> None:
        async with self._lock:
            stop, frame = self.stop, self._frame
            if stop and stop is self.session.stop:
                variables = await self.bridge.call(self.session.variables(frame))
                if stop is self.stop and frame == self._frame:
                    self._show_variables(variables)

    def _show_variables(self, variables: tuple[Variable, ...]) -> None:
        self._name_width = max((len(variable.name) for variable in variables), default=0)
        if variables and variables != self._last_variables:
            changed = set(variables) - set(self._last_variables)
            self._modified = changed if self._last_variables else set()
            self._last_variables = variables
        changed_rows = [at for at, variable in enumerate(variables) if variable in self._modified]
        unmoved = None if self._variables.items else len(variables)
        self._variables.show(variables, max(changed_rows, default=unmoved))

    def _title(self, stop: Stop | None) -> Text:
        record, past = self.session.record, self.session.in_past
        if record:
            ended = "The replay has ended: " if past else "Ended: "
            return Text.assemble(ended, (record.status, status_colour(record.status)))
        run = self.bridge.watcher.runs.get(self.session.run_id)
        if not (stop or past) and (waiting := run and run.waiting):
            asked = one_line(f"for approval of {waiting.call.tool}")
            return Text.assemble((" WAITING ", "bold reverse yellow"), " ", asked)
        badge = " IN THE PAST " if past else " PAUSED " if stop else " RUNNING "
        colour = "magenta" if past else "yellow" if stop else "cyan"
        failed = "red" if stop and stop.reason == "exception" else ""
        words = [Text(" "), one_line(format.stop_reason(stop), failed)] if stop else []
        return Text.assemble((badge, f"bold reverse {colour}"), *words)

    def _empty_hint(self, stop: Stop | None) -> str:
        if stop:
            return "No variables yet."
        return "" if self.session.record else f"{key_of('debug.pause')} pauses it."

    def _variable_line(self, variable: Variable, width: int) -> Text:
        return format.variable_line(variable, self._name_width, variable in self._modified, width)

    def _stack_line(self, row: StackRow, width: int) -> Text:
        if isinstance(row, str):
            return Text(f" {row}", "bright_black")
        if isinstance(row, TaskState):
            return format.task_line(row, width)
        return format.frame_line(row[1], row[0] == self._frame, width)
