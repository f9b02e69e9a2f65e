"""Draws a chart's figures as lines of text: bars with blocks, and points with Braille dots."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.cells import cell_len
from rich.text import Text

from workbench.tables.cells import decimals_of, format_number
from workbench.tables.chart import Bar, Bars, Points, ticks
from workbench.tui.table.columns import line_of, padded

_COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
_DOTS = ((0x40, 0x80), (0x04, 0x20), (0x02, 0x10), (0x01, 0x08))  # A cell's, from its bottom row.
_BRAILLE = 0x2800
_MAX_LABEL = 28
_FAINT = "bright_black"


def colour_of(series: int) -> str:
    return _COLOURS[series % len(_COLOURS)]


class BarScale:
    """Draws any of a chart's bars at one scale. A negative one runs left from zero."""

    def __init__(self, figures: Bars) -> None:
        values = [bar.value for bar in figures.bars]
        self._low, self._high = min(*values, 0), max(*values, 0)
        decimals = max(decimals_of(value) for value in values)
        self._decimals = decimals and (2 if self._high - self._low >= 1 else decimals)
        ends = self._low, self._high
        self._figure = max(len(format_number(end, self._decimals)) for end in ends)
        self._label = min(max(cell_len(line_of(bar.label)) for bar in figures.bars), _MAX_LABEL)

    def draw(self, bar: Bar, width: int) -> Text:
        figure = format_number(bar.value, self._decimals).rjust(self._figure)
        line = Text(f"{padded(line_of(bar.label), max(self._label, 1))}  {figure} ")
        scale = max(width - line.cell_len - 1, 1) / (self._high - self._low or 1)
        zero = round(-self._low * scale)
        if bar.value < 0:
            cells = max(round(-bar.value * scale), 1)
            drawn = ("▇" * cells).rjust(zero)
        else:
            halves = max(round(2 * bar.value * scale), 1) if bar.value else 0
            drawn = " " * zero + "▇" * (halves // 2) + "▖" * (halves % 2)
        return line.append(drawn, colour_of(bar.series))


def plot(figures: Points, width: int, height: int) -> list[Text]:
    """Draw points or lines, with axes, in this many cells."""
    rows = max(height - 2, 2)
    xs, ys = ([point[at] for points in figures.points for point in points] for at in (0, 1))
    marks = ticks(min(ys), max(ys), max(rows // 3, 2))
    low, high, left, right = marks[0], marks[-1], min(xs), max(xs)

    def level(y: float) -> int:
        return round((y - low) / (high - low or 1) * (rows * 4 - 1))

    labels = {level(mark) // 4: format_number(mark) for mark in marks}
    margin = max(map(len, labels.values()))
    columns = max(width - margin - 2, 2)

    def across(x: float) -> int:
        return round((x - left) / (right - left) * (columns * 2 - 1)) if right > left else columns

    cells: dict[tuple[int, int], tuple[int, int]] = {}  # Each one's dots, and their series.
    for series, points in enumerate(figures.points):
        dots = [(across(x), level(y)) for x, y in points]
        for x, y in {*dots, *(_between(dots) if figures.joined else ())}:
            before = cells.get(cell := (x // 2, y // 4), (0, 0))[0]
            cells[cell] = before | _DOTS[y % 4][x % 2], series
    lines = []
    for row in reversed(range(rows)):
        line = Text.assemble((f"{labels.get(row, ''):>{margin}} {'│┤'[row in labels]}", _FAINT))
        for column in range(columns):
            bits, series = cells.get((column, row), (0, 0))
            line.append(chr(_BRAILLE + bits) if bits else " ", colour_of(series) if bits else None)
        lines.append(line)
    named = {across(x) // 2: x for x in xs}
    axis, names = _axis([(at, figures.label(named[at])) for at in sorted(named)], columns)
    indent = " " * (margin + 1)
    return [*lines, Text.assemble((f"{indent}└{axis}", _FAINT)), Text(f"{indent} {names}")]


def _between(dots: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for (x, y), (next_x, next_y) in set(pairwise(dots)):
        steps = max(abs(next_x - x), abs(next_y - y))
        for step in range(1, steps):
            yield x + round((next_x - x) * step / steps), y + round((next_y - y) * step / steps)


def _axis(places: list[tuple[int, str]], width: int) -> tuple[str, str]:
    """Return the horizontal axis and its labels: the first, the last, and others that fit."""
    axis, names = ["─"] * width, ""
    last = cell_len(line_of(places[-1][1])[:_MAX_LABEL])
    for at, label in places:
        size = min(cell_len(line_of(label)), _MAX_LABEL)
        start, used = min(max(at - size // 2, 0), width - size), cell_len(names)
        has_room = start >= used + 4 and start + size + 4 <= width - last
        if not names or has_room or (at == places[-1][0] and start > used):
            axis[at] = "┬"
            names += " " * (start - used) + padded(line_of(label), size)
    return "".join(axis), names
