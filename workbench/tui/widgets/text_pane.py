"""Shows text of any size. It lays out one page, and draws only the rows in sight."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual.binding import BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.text import visible
from workbench.tui.keys import action, key_of
from workbench.tui.widgets import highlighting

PAGE = 32_000  # Characters.


@dataclass(frozen=True)
class Part:
    text: str
    style: str = ""
    language: str = ""  # json, python or diff.


def value_part(value: Any) -> Part:
    """Any JSON value, laid out for reading. For one that may be large, call it in a thread."""
    if isinstance(value, str):
        return Part(value)
    return Part("".join(_laid_out(value, "")), language="json")


def _laid_out(value: Any, indent: str) -> Iterator[str]:
    """A row of a table stays on one line."""
    inner = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list) and any(isinstance(it, dict | list) for it in inner)
    in_table = isinstance(value, dict) and indent
    if not nested or len(indent) > 40:
        flat = json.dumps(value, ensure_ascii=False)
        if len(flat) < 72 or in_table or not isinstance(value, dict | list):
            yield flat
            return
    named = isinstance(value, dict)
    yield "{" if named else "["
    for at, it in enumerate(value):
        name = f"{json.dumps(it, ensure_ascii=False)}: " if named else ""
        yield f"{',' if at else ''}\n{indent}  {name}"
        yield from _laid_out(value[it] if named else it, indent + "  ")
    yield f"\n{indent}{'}' if named else ']'}"


class TextPane(ScrollView, can_focus=True):
    """`empty` is shown while there is no text, and should name the key that brings some."""

    DEFAULT_CSS = """
    TextPane { height: 1fr; overflow-x: hidden; overflow-y: scroll; background: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        action("text.copy", "y", "Copy", "Copy all of this text", show=True),
        action("text.export", "w", "Export", "Write this text to a file", show=True),
        action("text.earlier", "left_square_bracket", "Previous page", does="turn(-1)"),
        action("text.later", "right_square_bracket", "Next page", does="turn(1)"),
    ]

    def __init__(self, empty: str = "", *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.empty = empty
        self.file_name = "output.txt"  # Offered for an export.
        self._parts: list[Part] = []
        self._ends: list[int] = []
        self._start = 0
        self._following = False
        self._page = ""
        self._spans: list[tuple[int, int, str]] = []
        self._rows: list[tuple[int, int, int]] = []
        self._strips: dict[int, Strip] = {}
        self._width = 0

    @property
    def text(self) -> str:
        return "".join(it.text for it in self._parts)

    @property
    def length(self) -> int:
        return self._ends[-1] if self._ends else 0

    def show(self, *parts: str | Part) -> None:
        """Replace the text, and go to its start. With no parts, empty the pane."""
        self._parts, self._ends = [], []
        self._add(parts)
        self._following = not parts
        self._open(0)
        self.scroll_to(y=0, animate=False, immediate=True)

    def append(self, *parts: str | Part, follow: bool = True) -> None:
        """Keeps to the end, unless the reader has scrolled away from it or `follow` is off."""
        before = self.length
        following = self._following and self.scroll_y >= self.max_scroll_y
        self._add(parts)
        if following and follow:
            self.action_scroll_end()
        elif before <= self._start + PAGE:
            self._open(self._start)

    def reveal(self, offset: int) -> None:
        """Bring the character at that offset to the top, as far as scrolling allows."""
        self._following = False
        self._open(0 if offset < PAGE // 2 else offset)
        at = len(self._heading()) + len(_safe(self._slice(self._start, offset)))
        row = bisect_right(self._rows, at, key=lambda it: it[0]) - 1
        self.scroll_to(
            y=row if offset < PAGE // 2 else 0, animate=False, immediate=True, force=True
        )

    def action_turn(self, pages: int) -> None:
        start = max(self._start + pages * PAGE, 0)
        if start != self._start and start < self.length:
            self._following = False
            self._open(start)
            self._jump(0 if pages > 0 else self.max_scroll_y)

    def action_scroll_home(self) -> None:
        self._following = False
        self._open(0)
        self._jump(0)

    def action_scroll_end(self) -> None:
        self._following = True
        self._open(max(self.length - PAGE, 0))
        self._jump(self.max_scroll_y)

    def action_page_down(self) -> None:
        if self.scroll_y >= self.max_scroll_y and self._start + PAGE < self.length:
            self.action_turn(1)
        else:
            self._jump(self.scroll_y + self.size.height)

    def action_page_up(self) -> None:
        if self.scroll_y <= 0:
            self.action_turn(-1)
        else:
            self._jump(self.scroll_y - self.size.height)

    def action_copy(self) -> None:
        from workbench.tui.widgets.sharing import copy

        copy(self, self.text)

    async def action_export(self) -> None:
        from workbench.tui.widgets.opening import opened
        from workbench.tui.widgets.sharing import export

        await opened(export(self, self.text, self.file_name))

    def on_resize(self) -> None:
        if self.size.width and self.size.width - 1 != self._width:
            self._open(self._start)
        if self._following:
            self._jump(self.max_scroll_y)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if row >= len(self._rows):
            return Strip.blank(self.size.width, self.rich_style)
        if row not in self._strips:
            start, end, hang = self._rows[row]
            line = Text(self._page[start:end], end="")
            at = bisect_right(self._spans, start, key=lambda it: it[1])
            while at < len(self._spans) and self._spans[at][0] < end:
                left, right, style = self._spans[at]
                line.stylize(style, max(left - start, 0), right - start)
                at += 1
            line.pad_left(hang)
            strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
            self._strips[row] = strip.adjust_cell_length(self.size.width, self.rich_style)
        return self._strips[row]

    def _jump(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def _add(self, parts: tuple[str | Part, ...]) -> None:
        for it in parts:
            part = Part(it) if isinstance(it, str) else it
            if part.text:
                self._ends.append(self.length + len(part.text))
                self._parts.append(part)

    def _between(self, start: int, end: int) -> Iterator[Part]:
        for at in range(bisect_right(self._ends, start), len(self._parts)):
            part = self._parts[at]
            begins = self._ends[at] - len(part.text)
            if begins >= end:
                break
            yield Part(part.text[max(start - begins, 0) : end - begins], part.style, part.language)

    def _slice(self, start: int, end: int) -> str:
        return "".join(it.text for it in self._between(start, end))

    def _heading(self) -> str:
        key = key_of("text.earlier")
        return f"… {self._start:,} characters before: press {key}\n" if self._start else ""

    def _open(self, start: int) -> None:
        self._start = start
        parts = [Part(self._heading(), "cyan"), *self._between(start, start + PAGE)]
        if start + PAGE < self.length:
            parts.append(Part(f"\n… there is more: press {key_of('text.later')}", "cyan"))
        if not self.length:
            parts = [Part(self.empty, "bright_black")]
        self._page, self._spans = "", []
        for part in parts:
            text, at = _safe(part.text), len(self._page)
            if part.language:
                found = highlighting.spans(text, part.language)
                self._spans += [(at + left, at + right, style) for left, right, style in found]
            elif part.style:
                self._spans.append((at, at + len(text), part.style))
            self._page += text
        self._width = max((self.size.width or self._width + 1) - 1, 0)
        self._rows = list(_wrapped(self._page, self._width or 78))
        self._strips.clear()
        self.virtual_size = Size(self._width, len(self._rows))
        self.refresh()


def _safe(text: str) -> str:
    return visible(text).replace("\t", "    ")


def _wrapped(text: str, width: int) -> Iterator[tuple[int, int, int]]:
    """Each row's start, end and added indent. The rest of an indented line hangs under it."""
    start = 0
    for line in text.removesuffix("\n").split("\n"):
        end, narrow, hang = start + len(line), line.isascii(), 0
        while end - start > (room := width - hang) or (
            not narrow and cell_len(text[start:end]) > room
        ):
            fit = room if narrow else len(chop_cells(text[start : start + room], room)[0])
            cut = text.rfind(" ", start + fit // 2, start + fit) + 1 or start + max(fit, 1)
            yield start, cut, hang
            indent = len(line) - len(line.lstrip(" "))
            start, hang = cut, min(indent and indent + 1, width // 3)
        yield start, end, hang
        start = end + 1
