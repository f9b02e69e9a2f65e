"""Read-only code, with the current line and the breakpoints marked in its gutter."""

from collections.abc import Mapping

from rich.text import Text

from workbench.tui.keys import action
from workbench.tui.text import LONGEST_LINE, plain
from workbench.tui.widgets import highlighting
from workbench.tui.widgets.rows import Rows

_MAX_HIGHLIGHTED = 100_000  # Characters.


class SourceView(Rows[int]):
    BINDINGS = [
        action("source.right", "right", "Pan right", "See the rest of long lines", does="pan(20)"),
        action("source.left", "left", "Pan left", "See their start again", does="pan(-20)"),
    ]

    def __init__(self, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(self._line, id=id, classes=f"quiet {classes}")
        self._source: str | None = None
        self._lines: list[Text] = []
        self._mark: tuple[int | None, str] = None, ""
        self._breakpoints: Mapping[int, str] = {}
        self._left = 0

    @property
    def line(self) -> int:
        """The number of the cursor's line. Leading blank lines are not shown, but they count."""
        return self.current or 1

    def read(self, source: str) -> None:
        if source == self._source:
            return
        self._source, self._mark, self._left = source, (None, ""), 0
        text = plain(source.expandtabs(4))
        if len(text) < _MAX_HIGHLIGHTED:
            for start, end, style in highlighting.spans(text.plain, "python"):
                text.stylize(style, start, end)
        self._lines = list(text.split("\n"))
        # A cell comes after blank lines, to keep its line numbers.
        first = len(source) - len(source.lstrip("\n")) + 1
        self.show(range(first, len(self._lines) + 1), 0)

    def mark(self, line: int | None, colour: str) -> None:
        """Mark the current line, and scroll to it if it has changed."""
        if line and (line, colour) != self._mark:
            self.place(line - self.items[0] if self.items else 0)
            self.call_after_refresh(self.reveal)
        self._mark = line, colour
        self.redraw()

    def show_breakpoints(self, conditions: Mapping[int, str]) -> None:
        self._breakpoints = conditions
        self.redraw()

    def action_pan(self, by: int) -> None:
        self._left = min(max(self._left + by, 0), LONGEST_LINE)
        self.redraw()

    def _line(self, number: int, width: int) -> Text:
        here, colour = self._mark[0] == number, self._mark[1]
        condition = self._breakpoints.get(number)
        figure = f"{number:>{len(str(len(self._lines)))}}"
        gutter = f"▶ {figure} " if here else f"  {figure} "
        return Text.assemble(
            (" " if condition is None else "●", "red"),
            (gutter, f"bold reverse {colour}" if here else "bright_black"),
            " ",
            self._lines[number - 1][self._left : self._left + width],
            plain(f"  if {condition}" if condition else "", "red italic"),
        )
