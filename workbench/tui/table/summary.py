"""Shows a column's count, nulls, range and commonest values."""

import asyncio
from collections.abc import Iterator

from rich.cells import cell_len

from workbench.tables.cells import format_number
from workbench.tables.rows import Table
from workbench.tables.stats import ColumnSummary, summarise
from workbench.text import plural
from workbench.tui.dialogs.basic import Viewer
from workbench.tui.table.columns import line_of, padded
from workbench.tui.view import Connected
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.token_bars import bar

_MAX_VALUE = 30


async def show_summary(opener: Connected, table: Table, column: str) -> None:
    summary = await asyncio.to_thread(summarise, table, column)
    title = f"{line_of(column)}, in {plural(len(table.rows), 'row')}"
    await opener.app.push_screen(Viewer(title, *_parts(summary), file_name="column.txt"))


def _parts(summary: ColumnSummary) -> Iterator[Part]:
    facts = [
        ("count", f"{summary.count:,}"),
        ("nulls", f"{summary.nulls:,}"),
        ("distinct", f"{summary.distinct:,}"),
    ]
    if numbers := summary.numbers:
        if numbers.count < summary.count:
            facts.append(("numbers", f"{numbers.count:,}"))
        facts += [
            ("range", f"{format_number(numbers.low)} to {format_number(numbers.high)}"),
            ("sum", format_number(numbers.total)),
            ("mean", format_number(numbers.mean)),
            ("median", format_number(numbers.median)),
        ]
    if summary.text_range:
        low, high = (padded(line_of(text), _MAX_VALUE).rstrip() for text in summary.text_range)
        facts.append(("text" if numbers else "range", f"{low or '(empty)'} to {high or '(empty)'}"))
    for name, fact in facts:
        yield from (Part(f"{name:<10}", "blue"), Part(f"{fact}\n"))
    if summary.distinct < summary.count:
        yield Part("\ncommonest\n", "blue")
        values = [(line_of(text) or "(empty)", times) for text, times in summary.commonest]
        width, most = min(max(cell_len(text) for text, _ in values), _MAX_VALUE), values[0][1]
        for text, times in values:
            share = times / summary.count
            yield Part(f"  {padded(text, width)}  {times:>{len(f'{most:,}')},} {share:>6.1%}  ")
            yield Part(f"{bar(times, most, 20)}\n", "yellow")
