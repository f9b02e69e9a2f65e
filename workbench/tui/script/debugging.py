"""The debugger beside the editor, which shows where the script stands."""

from collections.abc import Iterable

from textual.widget import Widget

from workbench.live.session import DebugSession
from workbench.runs.stops import SCRIPT
from workbench.tui.debug.panel import DebugPanel
from workbench.tui.debug.source import SourceView
from workbench.tui.script.editor import Editor, Note


class Debugging(Widget):
    def __init__(self, session: DebugSession, editor: Editor) -> None:
        super().__init__()
        self.panel = DebugPanel(session)
        self._editor = editor
        self._skill = SourceView()  # In the editor's place, while the frame is in a skill.
        self._skill.display = False

    def compose(self) -> Iterable[Widget]:
        yield self.panel

    async def on_mount(self) -> None:
        assert isinstance(self._editor.parent, Widget)
        await self._editor.parent.mount(self._skill, after=self._editor)

    async def close(self) -> None:
        self._editor.display = True
        self._editor.annotate("here", {})
        if self.has_focus_within:
            self.screen.set_focus(self._editor)
        await self._skill.remove()
        await self.remove()

    def on_debug_panel_moved(self, moved: DebugPanel.Moved) -> None:
        editor, own = self._editor, moved.file == SCRIPT
        word, colour = ("in the past", "magenta") if moved.past else ("paused", "yellow")
        editor.annotate("here", {moved.line: Note(word, colour, "▶")} if own and moved.line else {})
        if moved.line is None:
            return
        if editor.has_focus:
            self.panel.focus()
        editor.display, self._skill.display = own, not own
        if own:
            editor.move_cursor((moved.line - 1, 0))
        else:
            self._skill.read(moved.source)
            self._skill.mark(moved.line, colour)
