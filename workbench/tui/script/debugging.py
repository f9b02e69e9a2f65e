"""The debugger beside the editor, which marks the current line in it."""

from textual.app import ComposeResult
from textual.widget import Widget

from workbench.runs.model.debug import Breakpoint, StopConditions
from workbench.services.runs import DebugSession
from workbench.tui.debug.panel import DebugPanel
from workbench.tui.debug.source import SourceView
from workbench.tui.script.editor import Editor, Note
from workbench.tui.script.launch import Launch
from workbench.tui.view import Connected
from workbench.tui.widgets.rows import Rows


class SkillCode(SourceView):
    """Replaces the editor in a skill, or in a cell's old code. Its breakpoints last one run."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self.file = ""
        self.by_file: dict[str, dict[int, str]] = {}

    @property
    def breakpoints(self) -> dict[int, str]:
        return self.by_file.setdefault(self.file, {})

    def set_breakpoint(self, line: int, condition: str | None) -> None:
        if condition is None:
            del self.breakpoints[line]
        else:
            self.breakpoints[line] = condition
        self.redraw()
        self.post_message(Editor.BreakpointsChanged())

    def toggle_breakpoint(self, line: int) -> None:
        self.set_breakpoint(line, None if line in self.breakpoints else "")

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.toggle_breakpoint(event.item)


class EditorDebugger(Widget, Connected):
    """Ties a debug session to the editor. Mount it, and `skill`, once the run has started."""

    def __init__(self, editor: Editor, launch: Launch) -> None:
        super().__init__()
        self.skill = SkillCode()
        self._editor = editor
        self._sections = launch.sections
        self._stop_at = launch.stop_at
        self.session: DebugSession = self.bench.runs.debugger(
            self._conditions(first_line=launch.first_line)
        )
        self.panel = DebugPanel(self.session)

    def compose(self) -> ComposeResult:
        yield self.panel

    async def update_breakpoints(self) -> None:
        await self.bridge.call(self.session.set_conditions(self._conditions()))

    async def close(self) -> None:
        self._editor.display = True
        self._editor.annotate("here", {})
        if self.has_focus_within or self.skill.has_focus:
            self.screen.set_focus(self._editor)
        await self.skill.remove()
        await self.remove()

    def on_debug_panel_moved(self, moved: DebugPanel.Moved) -> None:
        editor, skill, own = self._editor, self.skill, self._sections.get(moved.file)
        if self._stop_at and moved.line:  # It holds only for the first stop.
            self._stop_at = None
            self.attempt(self.update_breakpoints)
        line = moved.line + own.shift if own and moved.line else None
        word, colour = ("in the past", "magenta") if moved.past else ("paused", "yellow")
        editor.annotate("here", {line: Note(word, colour, "▶")} if line else {})
        if moved.line is None:
            return
        if editor.has_focus or skill.has_focus:
            self.panel.focus()
        editor.display, skill.display = bool(own), not own
        if own:
            editor.move_cursor((moved.line + own.shift - 1, 0))
        else:
            skill.file = moved.file
            skill.read(moved.source)
            skill.show_breakpoints(skill.breakpoints)
            skill.mark(moved.line, colour)

    def _conditions(self, *, first_line: bool = False) -> StopConditions:
        own = (self._editor.breakpoints | ({self._stop_at: ""} if self._stop_at else {})).items()
        files = {
            file: {line - section.shift: when for line, when in own if line in section.lines}
            for file, section in self._sections.items()
        } | self.skill.by_file
        points = (Breakpoint(*point, file) for file in files for point in files[file].items())
        return StopConditions(first_line, tuple(points), exceptions=True)
