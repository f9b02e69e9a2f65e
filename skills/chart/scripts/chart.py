"""Draws rows as bars, a line, a scatter or a histogram, in an SVG file."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from html import escape
from itertools import pairwise
from typing import Any, Literal
from unicodedata import normalize

from skills import load_rows, read_numbers

Row = dict[str, Any]
Numbers = list[float | None]
Scale = Callable[[float], float]

_KINDS = ("bar", "line", "scatter", "histogram")
_COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea", "#dc2626", "#0891b2")
_WIDTH, _HEIGHT, _TOP, _RIGHT = 800, 480, 64, 750
_LETTER = 7  # Pixels, roughly.
_MAX_BARS, _MAX_LABEL, _BINS = 60, 32, 20
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2}|$)")
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    x: str,
    y: list[str] | str | None = None,
    kind: str = "bar",
    file: str = "chart.svg",
    title: str = "",
    decimal: Literal[".", ","] | None = None,
) -> dict[str, Any]:
    if kind not in _KINDS:
        raise ValueError(f'There is no kind "{kind}". Use one of: {", ".join(_KINDS)}.')
    if not file.lower().endswith(".svg"):
        raise ValueError(f'The picture is SVG, so "{file}" must end in .svg.')
    fields = load_rows.listed(y)
    if kind == "scatter" and not fields:
        raise ValueError("A scatter needs `y`.")
    if kind == "histogram" and fields:
        raise ValueError("A histogram counts the numbers of `x`. Leave `y` out.")
    rows = await load_rows.run(source=source)
    load_rows.require(rows, [x, *fields])

    def numbers(field: str) -> Numbers:
        cells = [load_rows.pick(row, field) for row in rows]
        mark = decimal or read_numbers.decimal_mark(cells, source)
        amounts = [cell if read_numbers.has_digit(cell) else None for cell in cells]
        return list(map(_drawable, read_numbers.read(amounts, field, mark)))

    keys, label = (_labels(rows, x), str) if kind == "bar" else _places(rows, x, kind, numbers)
    series = [_pairs(keys, values) for values in [*map(numbers, fields)] or [[1] * len(rows)]]
    if not any(series):
        raise ValueError(f"No row has a number to draw in {', '.join(fields or [x])}.")
    left_out = len(rows) - min(map(len, series))
    is_summed = kind != "scatter" and any(len(dict(pairs)) < len(pairs) for pairs in series)
    what = "sum of " * is_summed + ", ".join(fields) if fields else "rows"
    if kind == "bar":
        shapes, height = _bars([_totals(pairs) for pairs in series], keys)
    elif kind == "histogram":
        shapes, height = _histogram([place for place, _ in series[0]], x), _HEIGHT
    else:
        shapes, height = _points(series, label, x, joined=kind == "line"), _HEIGHT
    picture = _document(title or f"{what} by {x}", fields, shapes, height)
    return {"file": load_rows.save(file, picture), "rows": len(rows), "left_out": left_out}


def _drawable(number: Decimal | None) -> float | None:
    return float(number) if number is not None and abs(number) < 1e300 else None


def _moment(cell: Any) -> float | None:
    if not (isinstance(cell, str) and (match := _DATE.match(cell))):
        return None
    try:
        moment = datetime.fromisoformat(cell if match[1] else f"{cell}-01")
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _labels(rows: list[Row], field: str) -> list[Any]:
    return [normalize("NFC", load_rows.text_of(load_rows.pick(row, field))) for row in rows]


def _places(
    rows: list[Row], field: str, kind: str, numbers: Callable[[str], Numbers]
) -> tuple[list[Any], Callable[[Any], str]]:
    """Return each row's place on the horizontal axis, and the function that labels a place."""
    cells = [load_rows.pick(row, field) for row in rows]
    half = sum(cell is not None for cell in cells) / 2
    if kind == "histogram" or sum(bool(read_numbers.parse(cell).readings) for cell in cells) > half:
        return numbers(field), lambda place: _figure(place, "")
    moments = list(map(_moment, cells))
    if len(known := [moment for moment in moments if moment is not None]) > half:
        is_brief = max(known) - min(known) < 3 * 86_400 and any(at % 86_400 for at in known)
        form, epoch = "%m-%d %H:%M" if is_brief else "%Y-%m-%d", datetime.fromtimestamp(0, UTC)
        return moments, lambda place: (epoch + timedelta(seconds=place)).strftime(form)
    labels = _labels(rows, field)
    order = list(dict.fromkeys(labels))
    place_of = {label: at for at, label in enumerate(order)}
    return [place_of[label] for label in labels], order.__getitem__


def _pairs(keys: list[Any], numbers: Numbers) -> list[tuple[Any, float]]:
    """Pair each row's key with its number. Skip a row that lacks either."""
    pairs = zip(keys, numbers, strict=True)
    return [(key, number) for key, number in pairs if key is not None and number is not None]


def _totals(pairs: list[tuple[Any, float]]) -> dict[Any, float]:
    totals: dict[Any, float] = {}
    for key, number in pairs:
        totals[key] = totals.get(key, 0) + number
    return totals


def _bars(series: list[dict[Any, float]], keys: list[Any]) -> tuple[list[str], int]:
    labels = list(dict.fromkeys(keys))
    if len(labels) > _MAX_BARS:
        many = f"There are {len(labels):,} labels, and {_MAX_BARS} fit."
        raise ValueError(f'{many} Pass fewer rows, or use kind="line" or "histogram".')
    values = [value for totals in series for value in totals.values()]
    low, high = min(*values, 0), max(*values, 0)
    room = _LETTER * max(len(_figure(round(value, 2))) for value in values)
    left = 32 + _LETTER * min(max(map(len, labels)), _MAX_LABEL)
    across = _scale(low, high, left, _RIGHT - room)
    shapes, top = [], _TOP
    for label in labels:
        shapes.append(_text(left - 10, top + 9 * len(series) + 4, _cut(label), "end"))
        for at, totals in enumerate(series):
            if (value := totals.get(label)) is not None:
                start, end = sorted((across(0), across(value)))
                figure = _figure(round(value, 2) if high - low >= 1 else value)
                shapes += [_box(start, top, end - start, 17, at), _text(end + 6, top + 13, figure)]
            top += 18
        top += 8
    return [*shapes, _rule(across(0), _TOP - 4, across(0), top - 4, "#6b7280")], top + 16


def _histogram(numbers: list[float], name: str) -> list[str]:
    edges = _ticks(min(numbers), max(numbers), _BINS)
    if edges[-1] <= max(numbers):  # A bin holds its lower edge, and not its upper one.
        edges.append(2 * edges[-1] - edges[-2])
    counts = Counter(max(bisect_right(edges, number), 1) for number in numbers)
    marks = [(edge, _figure(edge)) for edge in edges]
    shapes, across, up = _frame(marks, 0, max(*counts.values(), 5), name)
    for at, (start, end) in enumerate(pairwise(map(across, edges)), 1):
        shapes.append(_box(start, up(counts[at]), end - start - 1, up(0) - up(counts[at]), 0))
    return shapes


def _points(
    series: list[list[tuple[Any, float]]], label: Callable[[Any], str], name: str, *, joined: bool
) -> list[str]:
    if joined:
        series = [sorted(_totals(pairs).items()) for pairs in series]
    places = sorted({place for pairs in series for place, _ in pairs})
    values = [value for pairs in series for _, value in pairs]
    marks = [(place, label(place)) for place in places[:-1][:: len(places) // 500 + 1]]
    marks.append((places[-1], label(places[-1])))
    shapes, across, up = _frame(marks, min(values), max(values), name)
    for at, pairs in enumerate(series):
        dots = list(dict.fromkeys(f"{across(x):.0f},{up(y):.0f}" for x, y in pairs))
        pen = f'fill="none" stroke="{_colour(at)}" stroke-linecap="round" stroke-linejoin="round"'
        if joined:
            shapes.append(f'<polyline points="{" ".join(dots)}" {pen} stroke-width="2"/>')
        if not joined or len(dots) <= _MAX_BARS:
            path = "".join(f"M{dot}h.1" for dot in dots)
            shapes.append(f'<path d="{path}" {pen} stroke-width="6" stroke-opacity=".8"/>')
    return shapes


def _frame(
    marks: list[tuple[float, str]], low: float, high: float, name: str
) -> tuple[list[str], Scale, Scale]:
    """Draw the axes, with as many of the horizontal marks as fit. Return them and both scales."""
    levels, bottom = _ticks(low, high, 5), _HEIGHT - 56
    left = 32 + _LETTER * max(len(_figure(level)) for level in levels)
    across = _scale(marks[0][0], marks[-1][0], left, _RIGHT)
    up = _scale(levels[0], levels[-1], bottom, _TOP)
    shapes = [_text((left + _RIGHT) / 2, _HEIGHT - 14, name, "middle")]
    for level in levels:
        shapes.append(_rule(left, up(level), _RIGHT, up(level), "#e5e7eb"))
        shapes.append(_text(left - 8, up(level) + 4, _figure(level), "end"))
    free, gap = 0.0, _LETTER * max(len(_cut(text)) for _, text in marks) + 20
    for place, text in marks:
        if (at := across(place)) >= free:
            shapes.append(_rule(at, bottom, at, bottom + 5, "#6b7280"))
            shapes.append(_text(at, bottom + 20, _cut(text), "middle"))
            free = at + gap
    return shapes, across, up


def _ticks(low: float, high: float, count: int) -> list[float]:
    rough = max((high - low) / count, abs(high) * 1e-9) if high > low else abs(high) / 10 or 1
    power = 10 ** math.floor(math.log10(max(rough, 1e-290)))
    step = next(power * times for times in (1, 2, 5, 10, 20) if power * times >= rough)
    first = math.floor(round(low / step, 9))
    last = max(math.ceil(round(high / step, 9)), first + 1)
    return [float(f"{at * step:.14g}") for at in range(first, last + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * ((value - low) / (high - low or 1))


def _figure(number: float, separator: str = ",") -> str:
    return f"{number:{separator}.12g}"


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…"


def _colour(series: int) -> str:
    return _COLOURS[series % len(_COLOURS)]


def _text(x: float, y: float, text: str, anchor: str = "start", more: str = "") -> str:
    content = escape(_NOT_IN_XML.sub(" ", text))
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{content}</text>'


def _box(x: float, y: float, width: float, height: float, series: int) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{_colour(series)}"/>'


def _rule(x: float, y: float, to_x: float, to_y: float, colour: str) -> str:
    return f'<path d="M{x:.1f},{y:.1f}L{to_x:.1f},{to_y:.1f}" stroke="{colour}"/>'


def _legend(fields: list[str]) -> Iterator[str]:
    left = 20
    for at, field in enumerate(fields if len(fields) > 1 else ()):
        yield from (_box(left, 38, 10, 10, at), _text(left + 15, 47, _cut(field)))
        left += 35 + _LETTER * len(_cut(field))


def _document(title: str, fields: list[str], shapes: list[str], height: int) -> str:
    size = f'width="{_WIDTH}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {height}"'
    return "\n".join(
        [
            f'{head} font-family="sans-serif" font-size="12" fill="#1f2937">',
            f'<rect {size} fill="#fff"/>',
            _text(20, 26, title, more=' font-size="16" font-weight="bold"'),
            *_legend(fields),
            *shapes,
            "</svg>\n",
        ]
    )
