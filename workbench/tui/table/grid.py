"""Draws rows under a fixed header, with a cell cursor. Only the cells in view are formatted."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.tables.query import Sort
from workbench.tables.rows import Row, Table
from workbench.tui.table.columns import Column, line_of, padded
from workbench.tui.view import styles

_CAPS = range(24, 202)  # Of a column's width. The widest with which all columns fit is used.
_FAR = 10**9
_MOVES = {
    "up,k": (-1, 0),
    "down,j": (1, 0),
    "left,h": (0, -1),
    "right,l": (0, 1),
    "home": (-_FAR, 0),
    "end": (_FAR, 0),
    "ctrl+left,circumflex_accent": (0, -_FAR),
    "ctrl+right,dollar_sign": (0, _FAR),
}
_FAINT = Style.parse("bright_black")


class Grid(ScrollView, can_focus=True):
    """A table's cells. It scrolls by whole columns, and Shift or a drag selects a range."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"grid--header", "grid--row", "grid--cursor"}
    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        *((keys, f"move{by}") for keys, by in _MOVES.items()),
        *(
            (f"shift+{keys.partition(',')[0]}", f"move{(*by, True)}")
            for keys, by in _MOVES.items()
            if "+" not in keys
        ),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
    ]

    class HeaderClicked(Message):
        """The cursor has moved to the column whose name was clicked."""

    class RowChosen(Message):
        """The cursor's row was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.names: Sequence[str] = ()
        self.row = self.at = 0  # The cursor.
        self.corner: tuple[int, int] | None = None  # The selection's other corner.
        self._sort: Sort | None = None
        self._marked: Sequence[str] = ()
        self._columns: dict[str, Column] = {}
        self._fitted: set[int] = set()  # The `id` of each row that the columns have grown to fit.
        self._widths: list[int] = []
        self._left = 0  # The first column in view.
        self._gutter = 0
        self._strips: dict[int, Strip] = {}  # By row, of those without the cursor or a selection.

    @property
    def column(self) -> str:
        return self.names[self.at]

    def reset(self) -> None:
        """Forget the formats, before other rows are shown."""
        self._columns.clear()
        self._fitted.clear()
        self.row, self.corner = 0, None

    def show(
        self, rows: Sequence[Row], names: Sequence[str], sort: Sort | None, marked: Sequence[str]
    ) -> None:
        """Show rows, and keep the cursor on its column if that is still there."""
        if self.names and self.column in names:
            self.at = names.index(self.column)
        if any(name not in self._columns for name in names) or names != self.names:
            self._fitted.clear()
        self.rows, self.names, self._sort, self._marked = rows, names, sort, marked
        for name in names:
            self._columns.setdefault(name, Column(name))
        self._gutter = len(f"{len(rows):,}") + 1
        self.virtual_size = Size(0, len(rows) + 1)
        self.row, self.at = _within(self.row, len(rows)), _within(self.at, len(names))
        self.corner = None
        self._fit([*rows[:40], *rows[-10:]])
        self._lay_out()
        self._reveal()

    def selection(self) -> Table | None:
        if self.corner is None:
            return None
        lines, columns = self._selected()
        return Table(self.rows[lines.start : lines.stop], [self.names[at] for at in columns])

    def place(self, row: int, at: int, *, select: bool = False) -> None:
        before, had_selection = self.row, self.corner is not None
        self.corner = (self.corner or (self.row, self.at)) if select else None
        self.row, self.at = _within(row, len(self.rows)), _within(at, len(self.names))
        self._reveal()
        if select or had_selection:
            self.refresh()
        if select != had_selection:
            self.refresh_bindings()
        self.refresh_line(before + 1)
        self.refresh_line(self.row + 1)

    def action_move(self, down: int, right: int, select: bool = False) -> None:
        self.place(self.row + down, self.at + right, select=select)

    def action_page(self, pages: int) -> None:
        by = pages * max(self.size.height - 1, 1)
        self._jump(self.scroll_offset.y + by)
        self.action_move(by, 0)

    def on_resize(self) -> None:
        self._lay_out()
        self._reveal()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and (offset := event.get_content_offset(self)) is not None:
            row = self.scroll_offset.y + offset.y - 1 if offset.y else self.row
            self.place(row, self._column_at(offset.x), select=event.shift)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1 and (offset := event.get_content_offset(self)) is not None:
            place = (self.scroll_offset.y + offset.y - 1, self._column_at(offset.x))
            if offset.y and place != (self.row, self.at):
                self.place(*place, select=True)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            if not offset.y:
                self.post_message(self.HeaderClicked())
            elif event.chain == 2:
                self.post_message(self.RowChosen())

    def on_mouse_scroll_left(self) -> None:
        self.action_move(0, -1)

    def on_mouse_scroll_right(self) -> None:
        self.action_move(0, 1)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if len(self._strips) > 1000:
            self._strips.clear()
        if self._fit(self._rows_in_view()):
            self._lay_out()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        if not y:
            return self._header()
        row = self.scroll_offset.y + y - 1
        if row >= len(self.rows):
            note = " No row matches." * (row == 0 and bool(self.names))
            return self._strip([Segment(note, self.rich_style + _FAINT)], self.rich_style)
        lines, columns = self._selected()
        if row in lines:
            return self._line(row, columns)
        if row not in self._strips:
            self._strips[row] = self._line(row, range(0))
        return self._strips[row]

    def _line(self, number: int, selected: range) -> Strip:
        style, row = self.rich_style, self.rows[number]
        if number == self.row:
            style += self._background("grid--row")
        segments = [Segment(f"{number + 1:>{self._gutter},} ", style + _FAINT)]
        for at in self._columns_in_view():
            column = self._columns[self.names[at]]
            text, colour = column.show(row)
            own = style + Style.parse(colour) if colour else style
            own += self._background("grid--cursor") if at in selected else None
            text = padded(text, self._widths[at], right=column.is_numeric)
            segments.append(Segment(f" {text} ", own))
        return self._strip(segments, style)

    def _header(self) -> Strip:
        style = self.rich_style + self._background("grid--header")
        segments = [Segment(("‹" if self._left else "").ljust(self._gutter + 1), style)]
        for at in self._columns_in_view():
            name = self.names[at]
            own = style + Style.parse("bold yellow" if name in self._marked else "bold")
            signs, is_numeric = self._signs(name), self._columns[name].is_numeric
            room = self._widths[at] - len(signs)
            label = padded(line_of(name), min(room, cell_len(line_of(name)))) + signs
            segments.append(Segment(f" {padded(label, self._widths[at], right=is_numeric)} ", own))
        strip, width = self._strip(segments, style), self._width
        if self._span(self._left, len(self.names)) - 1 <= width:
            return strip
        return Strip.join([strip.crop(0, width - 1), Strip([Segment("›", style)])])

    def _signs(self, name: str) -> str:
        is_sorted = self._sort is not None and self._sort.column == name
        arrow = " ▼" if self._sort and self._sort.descending else " ▲"
        return " ●" * (name in self._marked) + arrow * is_sorted

    def _strip(self, segments: list[Segment], style: Style) -> Strip:
        """Fill the line. One that is cut ends in an ellipsis, so that half a number is plain."""
        strip, width = Strip(segments), self._width
        if strip.cell_length - 1 > width:
            strip = Strip.join([strip.crop(0, width - 1), Strip([Segment("…", style + _FAINT)])])
        return strip.adjust_cell_length(self.size.width, style)

    def _background(self, part: str) -> Style:
        return Style(bgcolor=self.get_component_rich_style(part).bgcolor)

    @property
    def _width(self) -> int:
        return self.scrollable_content_region.width or 76

    def _selected(self) -> tuple[range, range]:
        row, at = self.corner or (self.row, self.at)
        lines = range(min(row, self.row), max(row, self.row) + 1)
        return lines, range(min(at, self.at), max(at, self.at) + 1)

    def _rows_in_view(self) -> Sequence[Row]:
        top = self.scroll_offset.y
        return self.rows[top : top + self.size.height]

    def _columns_in_view(self) -> Iterator[int]:
        edge, width = self._gutter + 1, self._width
        for at in range(self._left, len(self.names)):
            if edge > width:
                return
            yield at
            edge += self._widths[at] + 2

    def _column_at(self, x: int) -> int:
        begun = [at for at in self._columns_in_view() if self._span(self._left, at) <= x]
        return begun[-1] if begun else self._left

    def _span(self, first: int, end: int) -> int:
        """Return the width of the row numbers and these columns."""
        return self._gutter + 1 + sum(self._widths[first:end]) + 2 * (end - first)

    def _fit(self, rows: Sequence[Row]) -> bool:
        """Let the columns grow to fit these rows. Return whether any has changed."""
        if not (unseen := [row for row in rows if id(row) not in self._fitted]):
            return False
        self._fitted.update(map(id, unseen))
        changed = False
        for name in self.names:
            before = tuple(vars(column := self._columns[name]).values())
            for row in unseen:
                column.fit(row)
            changed |= tuple(vars(column).values()) != before
        return changed

    def _lay_out(self) -> None:
        self._fit(self._rows_in_view())
        columns = [self._columns[name] for name in self.names]
        wanted = [
            max(column.width, cell_len(line_of(column.name)) + len(self._signs(column.name)))
            for column in columns
        ]
        room = self._width - self._gutter - 1 - 2 * len(wanted)
        fitting = bisect_right(_CAPS, room, key=lambda cap: sum(min(size, cap) for size in wanted))
        self._widths = [min(width, _CAPS[max(fitting - 1, 0)]) for width in wanted]
        self._left = min(self._left, self.at)
        while self._left and self._span(self._left - 1, len(wanted)) <= self._width:
            self._left -= 1
        self._strips.clear()
        self.refresh()

    def _reveal(self) -> None:
        """Scroll until the cursor's cell is whole."""
        if room := max(self.size.height - 1, 0):
            self._jump(max(min(self.scroll_offset.y, self.row), self.row - room + 1))
        left = max(min(self._left, self.at), self.at - self._width // 3)
        while left < self.at and self._span(left, self.at + 1) > self._width:
            left += 1
        if left != self._left:
            self._left = left
            self._strips.clear()
            self.refresh()

    def _jump(self, y: int) -> None:
        if y != self.scroll_offset.y:
            self.scroll_to(y=y, animate=False, immediate=True, force=True)


def _within(index: int, count: int) -> int:
    return max(min(index, count - 1), 0)
