"""A text area for Python, which indents as you type, and indents and comments whole lines."""

from collections.abc import Callable

from textual import events
from textual.widgets.text_area import Location, Selection

from workbench.tui.keys import action
from workbench.tui.widgets import edits
from workbench.tui.widgets.code_area import CodeArea

_CTRL_SLASH = "ctrl+underscore,ctrl+slash"  # Most terminals send the first.
_MAX_HIGHLIGHTED = 60_000  # Characters. Each key press colours the whole text again.


class PythonArea(CodeArea):
    """Edits Python. `intercept` sees each key first, and returns whether it has handled it."""

    BINDINGS = [
        action("editor.indent", "tab", "Indent", "Indent, or take a completion"),
        action("editor.outdent", "shift+tab", "Outdent"),
        action("editor.comment", _CTRL_SLASH, "Comment", "Comment lines in or out"),
        action("editor.undo", "ctrl+z", "Undo"),
        action("editor.redo", "ctrl+y", "Redo"),
        action("editor.select_all", "ctrl+a", "Select all"),
    ]

    def __init__(self, code: str) -> None:
        super().__init__(code, language="python" if len(code) < _MAX_HIGHLIGHTED else None)
        self.intercept: Callable[[events.Key], bool] = lambda key: False

    async def on_key(self, event: events.Key) -> None:
        if self.read_only:
            return
        if self.intercept(event):
            event.stop().prevent_default()
        elif event.key == "enter":
            event.stop().prevent_default()
            start, end = sorted(self.selection)
            before = self.document.get_line(start[0])[: start[1]]
            self._type(f"\n{edits.next_indent(before)}", start, end)

    def action_delete_left(self) -> None:
        row, column = self.cursor_location
        before = self.document.get_line(row)[:column]
        if column and self.selection.is_empty and not before.strip(" "):
            self._type("", (row, (column - 1) // 4 * 4), (row, column))
        else:
            super().action_delete_left()

    def action_indent(self) -> None:
        if self.read_only:
            self.screen.focus_next()
        elif self.selection.is_empty:
            self.insert(edits.INDENT[self.cursor_location[1] % 4 :])
        else:
            self._rewrite(lambda lines: [line and edits.INDENT + line for line in lines])

    def action_outdent(self) -> None:
        def outdented(line: str) -> str:
            return line[1:] if line[:1] == "\t" else line[min(len(edits.indent_of(line)), 4) :]

        self._rewrite(lambda lines: list(map(outdented, lines)))

    def action_comment(self) -> None:
        self._rewrite(edits.toggle_comments)

    def _type(self, text: str, start: Location, end: Location) -> bool:
        """Replace a range as typing would. Return False if the text is read-only."""
        if not self.read_only:
            self.replace(text, start, end, maintain_selection_offset=False)
        return not self.read_only

    def _rewrite(self, change: Callable[[list[str]], list[str]]) -> None:
        (top, _), (bottom, column) = sorted(self.selection)
        bottom -= bottom > top and not column
        lines, selection = self.document.lines[top : bottom + 1], self.selection
        new = change(lines)
        if self._type("\n".join(new), (top, 0), (bottom, len(lines[-1]))):
            if selection.is_empty:
                self.move_cursor((top, max(column + len(new[0]) - len(lines[0]), 0)))
            else:
                self.selection = Selection((top, 0), (bottom, len(new[-1])))
