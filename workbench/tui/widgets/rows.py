"""A list with a cursor, which draws only the visible rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.tui.view import styles

T = TypeVar("T")


def fitted(text: Text, width: int) -> Text:
    cell = text.copy()
    cell.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return cell


def spread(left: Text, right: Text, width: int) -> Text:
    """Align one text left and one right. The left is cut to fit, two cells short of the right."""
    return Text.assemble(fitted(left, width - right.cell_len - 2), "  ", right)


class Rows(ScrollView, Generic[T], can_focus=True):
    """Lists items, as `draw` renders them. The class "quiet" hides an unfocused cursor."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("home", "edge(False)"),
        ("end", "edge(True)"),
        ("enter", "choose"),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the cursor, or tried to beyond the first row (-1) or the last (1)."""

        past_end: int

    @dataclass
    class Chosen(Message):
        rows: "Rows[Any]"
        item: Any

    def __init__(
        self, draw: Callable[[T, int], Text], *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.items: Sequence[T] = ()
        self.cursor = 0
        self.empty = ""
        self._draw = draw
        self._strips: dict[int, Strip] = {}

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T], cursor: int | None = None) -> None:
        self.items = items
        self.virtual_size = Size(0, max(len(items), 1))
        self.place(self.cursor if cursor is None else cursor)
        self.redraw()

    def redraw(self) -> None:
        """Drop the cached lines. Call it when `draw` would render an item differently."""
        self._strips.clear()
        self.refresh()

    def place(self, cursor: int) -> None:
        cursor, before = max(min(cursor, len(self.items) - 1), 0), self.cursor
        self.cursor = cursor
        if cursor != before:
            self.reveal()
            self.refresh_line(before)
            self.refresh_line(cursor)

    def reveal(self) -> None:
        """Scroll to the cursor, with a margin around it."""
        if height := self.size.height:
            margin = min((height - 1) // 2, 2)
            around = Region(0, max(self.cursor - margin, 0), 1, 2 * margin + 1)
            self.scroll_to_region(around, animate=False, force=True, immediate=True, x_axis=False)

    def on_resize(self) -> None:
        self.redraw()
        self.reveal()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is not None and (row := place.y + self.scroll_offset.y) < len(self.items):
            if row == self.cursor:
                self.action_choose()
            else:
                self.action_move(row - self.cursor)

    def action_move(self, by: int) -> None:
        before = self.cursor
        self.place(before + by)
        self.post_message(self.Moved((by > 0) - (by < 0) if self.cursor == before else 0))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_edge(self, last: bool) -> None:
        self.action_move((len(self.items) - 1 if last else 0) - self.cursor)

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen(self, self.current))

    def render_line(self, y: int) -> Strip:
        strip: Strip | None
        row, style = y + self.scroll_offset.y, self.rich_style
        if row >= len(self.items):
            strip = self._strip(Text(" " + self.empty if row == 0 else "", "bright_black"))
        elif (strip := self._strips.get(row)) is None:
            line = self._draw(self.items[row], self.scrollable_content_region.width)
            strip = self._strips[row] = self._strip(line)
        if row == self.cursor and self.items:
            style += Style(bgcolor=self.get_component_rich_style("rows--cursor").bgcolor)
        return strip.apply_style(style)

    def _strip(self, line: Text) -> Strip:
        # Assembled, because rich leaves out the style of a whole text that has no spans.
        whole = Text.assemble(fitted(line, self.scrollable_content_region.width), end="")
        return Strip(whole.render(self.app.console)).adjust_cell_length(self.size.width, Style())
