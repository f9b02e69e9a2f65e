"""Turns columns into the figures of a chart: bars, or points. Drawing them is a front's job."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, StrEnum, auto
from itertools import islice, pairwise
from typing import TypeVar

from workbench.errors import WorkbenchError
from workbench.tables.cells import format_number, moment_of, number_of, text_of
from workbench.tables.rows import Table
from workbench.text import plural

K = TypeVar("K")

_SAMPLE = 1000  # Rows, from which a column's type is told.
_BINS = 16
_DAY = 86_400
_EPOCH = datetime.fromtimestamp(0, UTC)


class ChartKind(StrEnum):
    BARS = "bars"
    LINE = "line"
    SCATTER = "scatter"
    HISTOGRAM = "histogram"


class _Type(Enum):
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Chart:
    kind: ChartKind
    by: str | None  # The labels, or the horizontal axis. None is the row's number.
    values: tuple[str, ...]  # With none, rows are counted.


@dataclass(frozen=True)
class Bar:
    label: str
    series: int
    value: float


@dataclass(frozen=True)
class Bars:
    title: str
    series: Sequence[str]
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Points:
    title: str
    series: Sequence[str]
    points: Sequence[Sequence[tuple[float, float]]]  # Of each series.
    label: Callable[[float], str]  # Of a place on the horizontal axis.
    joined: bool


def suggest(table: Table, chosen: Sequence[str]) -> Chart:
    """Pick the chart that suits these columns. A single one is paired with a likely other."""
    types = {name: _type_of(table, name) for name in table.columns}
    numeric = [name for name in types if types[name] is _Type.NUMBER]
    labels = [name for name in (*chosen, *types) if name not in numeric]
    values = tuple(name for name in chosen if name in numeric)
    by = next(iter(labels), None)
    if len(values) == len(chosen) > 1:
        by, values = values[0], values[1:]
        is_series = _is_ascending(table, by)
        return Chart(ChartKind.LINE if is_series else ChartKind.SCATTER, by, values)
    if by is None or (by not in chosen and not _is_unique(table, by)):
        return Chart(ChartKind.HISTOGRAM, by, values)
    if not values and _is_unique(table, by):  # A count of each would be 1.
        values = tuple(numeric[-1:])
    return Chart(ChartKind.LINE if types[by] is _Type.DATE else ChartKind.BARS, by, values)


def figures(table: Table, chart: Chart) -> Bars | Points:
    """Compute what to draw. Bars and lines add up the rows that share a label."""
    if chart.kind in (ChartKind.SCATTER, ChartKind.HISTOGRAM) and not chart.values:
        raise WorkbenchError(f"A {chart.kind} needs a column of numbers. Mark one in the table.")
    if chart.kind is ChartKind.HISTOGRAM:
        return _histogram(table, chart.values[0])
    return _bars(table, chart) if chart.kind is ChartKind.BARS else _points(table, chart)


def ticks(low: float, high: float, count: int) -> list[float]:
    """Return about `count` round numbers, evenly spaced, that enclose the range."""
    rough = max((high - low) / count, abs(high) * 1e-9) if high > low else abs(high) / 10 or 1
    power = 10 ** math.floor(math.log10(max(rough, 1e-290)))
    step = next(power * times for times in (1, 2, 5, 10, 20) if power * times >= rough)
    first = math.floor(round(low / step, 9))
    last = max(math.ceil(round(high / step, 9)), first + 1)
    return [_tidy(at * step) for at in range(first, last + 1)]


def _tidy(number: float) -> float:
    return number if type(number) is int and abs(number) < 1e16 else float(f"{number:.14g}")


def _bars(table: Table, chart: Chart) -> Bars:
    labels = _labels(table, chart.by)
    pairs = [_pairs(table, labels, name) for name in _value_columns(chart)]
    series, left_out = list(map(_totals, pairs)), len(labels) - min(map(len, pairs))
    order = list(dict.fromkeys(labels))
    if is_grouped := len(order) < len(labels):  # Otherwise the table's order is kept.
        if chart.by is not None and _type_of(table, chart.by) is not _Type.TEXT:
            order.sort(key=lambda label: (number_of(label) or 0, label))
        else:
            order.sort(key=lambda label: -series[0].get(label, 0))
    bars = [
        Bar(label, at, totals[label])
        for label in order
        for at, totals in enumerate(series)
        if label in totals
    ]
    _require(bool(bars), chart)
    return Bars(_title(chart, is_grouped, left_out), chart.values, bars)


def _points(table: Table, chart: Chart) -> Points:
    places, label = _axis(table, chart.by)
    series = [_pairs(table, places, name) for name in _value_columns(chart)]
    left_out = len(table.rows) - min(map(len, series))
    is_grouped, joined = False, chart.kind is ChartKind.LINE
    if joined:
        totals = [sorted(_totals(pairs).items()) for pairs in series]
        is_grouped, series = sum(map(len, totals)) < sum(map(len, series)), totals
    _require(any(series), chart)
    return Points(_title(chart, is_grouped, left_out), chart.values, series, label, joined)


def _histogram(table: Table, column: str) -> Bars:
    numbers = [number for number in map(number_of, table.cells(column)) if number is not None]
    _require(bool(numbers), Chart(ChartKind.HISTOGRAM, None, (column,)))
    low, high = min(numbers), max(numbers)
    if low == high or (high - low < _BINS and all(number % 1 == 0 for number in numbers)):
        counts = Counter(numbers)
        each = [low + step for step in range(int(high - low) + 1)]
        bars = [Bar(format_number(number), 0, counts[number]) for number in each]
    else:
        edges = ticks(low, high, _BINS)
        if edges[-1] <= high:  # A bin holds its lower edge, and not its upper one.
            edges.append(_tidy(2 * edges[-1] - edges[-2]))
        counts = Counter(bisect_right(edges, number, 1, len(edges) - 1) for number in numbers)
        bars = [
            Bar(f"{format_number(start)} to <{format_number(end)}", 0, counts[at])
            for at, (start, end) in enumerate(pairwise(edges), 1)
        ]
    return Bars(f"rows by {column}{_left_out(len(table.rows) - len(numbers))}", (), bars)


def _axis(table: Table, by: str | None) -> tuple[Sequence[float | None], Callable[[float], str]]:
    """Return each row's place on the horizontal axis, and the function that labels a place."""
    if by is None:
        return range(1, len(table.rows) + 1), lambda place: f"{round(place):,}"
    if (kind := _type_of(table, by)) is _Type.NUMBER:
        return list(map(number_of, table.cells(by))), _number_label
    if kind is _Type.DATE:
        moments = list(map(moment_of, table.cells(by)))
        known = [moment for moment in moments if moment is not None]
        is_brief = max(known) - min(known) < 3 * _DAY and any(at % _DAY for at in known)
        form = "%m-%d %H:%M UTC" if is_brief else "%Y-%m-%d"
        return moments, lambda place: (_EPOCH + timedelta(seconds=place)).strftime(form)
    labels = _labels(table, by)
    order = list(dict.fromkeys(labels))
    place_of = {label: at for at, label in enumerate(order)}
    return [place_of[label] for label in labels], lambda place: order[round(place)]


def _number_label(place: float) -> str:
    return str(int(place)) if place % 1 == 0 and abs(place) < 1e15 else format_number(place)


def _labels(table: Table, by: str | None) -> list[str]:
    if by is None:
        return [str(number + 1) for number in range(len(table.rows))]
    return ["null" if cell is None else text_of(cell) for cell in table.cells(by)]


def _value_columns(chart: Chart) -> Sequence[str | None]:
    return chart.values or [None]


def _pairs(table: Table, keys: Sequence[K | None], column: str | None) -> list[tuple[K, float]]:
    """Pair each row's key with its number, or with 1 to count it. Skip a row that lacks either."""
    numbers = [1] * len(keys) if column is None else map(number_of, table.cells(column))
    pairs = zip(keys, numbers, strict=True)
    return [(key, number) for key, number in pairs if key is not None and number is not None]


def _totals(pairs: list[tuple[K, float]]) -> dict[K, float]:
    totals: dict[K, float] = {}
    for key, number in pairs:
        totals[key] = totals.get(key, 0) + number
    return totals


def _title(chart: Chart, is_grouped: bool, left_out: int) -> str:
    what = "sum of " * is_grouped + ", ".join(chart.values) if chart.values else "rows"
    return f"{what} by {'row' if chart.by is None else chart.by}{_left_out(left_out)}"


def _left_out(count: int) -> str:
    return f" ({plural(count, 'row')} with no number left out)" if count else ""


def _require(has_figures: bool, chart: Chart) -> None:
    if not has_figures:
        raise WorkbenchError(f"No row has a number to draw in {', '.join(chart.values)}.")


def _type_of(table: Table, column: str) -> _Type:
    """Tell a column's type by most of its first cells, so that a stray "n/a" does not decide."""
    cells = list(islice((cell for cell in table.cells(column) if cell is not None), _SAMPLE))
    for kind, read in ((_Type.NUMBER, number_of), (_Type.DATE, moment_of)):
        if sum(read(cell) is not None for cell in cells) * 2 > len(cells):
            return kind
    return _Type.TEXT


def _is_unique(table: Table, column: str) -> bool:
    return len(set(map(text_of, table.cells(column)))) == len(table.rows)


def _is_ascending(table: Table, column: str) -> bool:
    numbers = (number for number in map(number_of, table.cells(column)) if number is not None)
    return all(before < after for before, after in pairwise(numbers))
