"""One page of a text pane: its text made safe, coloured, and wrapped into rows."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.text import Text

from workbench.text import visible
from workbench.tui.widgets import highlighting
from workbench.tui.widgets.styled_text import Part

_WORD = re.compile(r"[\w@./+-]*")


class Page:
    """Text laid out at one width. Positions are indexes into `text`."""

    def __init__(self, parts: Iterable[Part], width: int) -> None:
        self.text = ""
        self._spans: list[tuple[int, int, str]] = []
        for part in parts:
            text, at = safe(part.text), len(self.text)
            if part.language:
                spans = highlighting.spans(text, part.language)
                self._spans += [(at + left, at + right, style) for left, right, style in spans]
            elif part.style:
                self._spans.append((at, at + len(text), part.style))
            self.text += text
        self.rows = list(wrapped(self.text, width))

    def line(self, row: int, selected: range) -> Text:
        start, end, hang = self.rows[row]
        line = Text(self.text[start:end], end="")
        at = bisect_right(self._spans, start, key=lambda span: span[1])
        while at < len(self._spans) and self._spans[at][0] < end:
            left, right, style = self._spans[at]
            line.stylize(style, max(left - start, 0), right - start)
            at += 1
        if selected.stop > start:
            line.stylize("blue reverse", max(selected.start - start, 0), selected.stop - start)
        line.pad_left(hang)
        return line

    def row_of(self, index: int) -> int:
        return bisect_right(self.rows, index, key=lambda row: row[0]) - 1

    def index_at(self, row: int, column: int) -> int:
        """Return the index of the character in that cell, or of the nearest one."""
        if not 0 <= row < len(self.rows):
            return 0 if row < 0 else self.rows[-1][1]
        start, end, edge = self.rows[row]
        for index in range(start, end):
            edge += cell_len(self.text[index])
            if edge > column:
                return index
        return end

    def word_at(self, index: int) -> range:
        """Return the range of the word there. An id, a path or an email address is one word."""
        word = next(match for match in _WORD.finditer(self.text) if match.end() >= index)
        return range(*word.span())


def safe(text: str) -> str:
    return visible(text).replace("\t", "    ")


def wrapped(text: str, width: int) -> Iterator[tuple[int, int, int]]:
    """Yield each row's start, end and hanging indent. Only an indented line hangs."""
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
