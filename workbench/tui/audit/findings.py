"""A report as lines for the screen: the first few rows of each table, or all of them."""

import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rich.text import Text

from workbench.audit import output
from workbench.audit.model import Chain, Report
from workbench.tui.text import one_line
from workbench.tui.widgets.rows import fitted
from workbench.tui.widgets.token_bars import bar

_FEW = 5
_WEIGHTS = ("Results", "Tokens", "Est. tokens")
_BAR = 12


@dataclass(frozen=True)
class Line:
    text: Text
    chain: Chain | None = None
    more_of: str | None = None  # The title of the table that it unfolds.


def lines_of(report: Report, unfolded: Collection[str], width: int) -> Iterator[Line]:
    for table in sorted(output.tables(report), key=lambda table: table.kind):
        rows = table.rows if table.title in unfolded else table.rows[:_FEW]
        yield Line(one_line(table.title, "bold"))
        header, *body = _laid_out(table, rows, width)
        header.style = "bright_black"
        yield Line(header)
        chains = report.chains if table.kind is output.TableKind.CHAINS else ()
        for at, text in enumerate(body):
            yield Line(text, chains[at] if chains else None)
        if left := len(table.rows) - len(rows):
            yield Line(Text(f"… {left:,} more: press Enter", "cyan"), more_of=table.title)
        yield Line(Text())
    for note in output.notes(report):
        for line in textwrap.wrap(one_line(note).plain, max(width, 20)):
            yield Line(Text(line, "bright_black"))


def _laid_out(table: output.Table, rows: Collection[output.Row], width: int) -> list[Text]:
    """Lay out a table. Numbers keep their width, names share the rest, and bars fill any gap."""
    header = table.header
    cells = [
        [one_line(cell if isinstance(cell, str) else f"{cell:,}") for cell in row]
        for row in (header, *rows)
    ]
    sizes = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    first = next(iter(rows))
    names = [at for at, cell in enumerate(first) if isinstance(cell, str)]
    names = names[:1] if table.kind is output.TableKind.CHANGES else names
    room = width - 2 * (len(sizes) - 1)
    for at in names:
        sizes[at] = min(sizes[at], width)
    while sum(sizes) > room and sizes[widest := max(names, key=sizes.__getitem__)] > 4:
        sizes[widest] -= 1
    lines = [
        Text("  ").join(
            fitted(cell, size) if at in names else Text(" " * (size - cell.cell_len)) + cell
            for at, (cell, size) in enumerate(zip(row, sizes, strict=True))
        )
        for row in cells
    ]
    weighed = next((at for at, title in enumerate(header) if title in _WEIGHTS), None)
    if weighed is not None and (spare := min(room - sum(sizes) - 2, 2 * _BAR)) >= _BAR // 2:
        weights = [int(row[weighed]) for row in rows]
        most = max(weights)
        for line, weight in zip(lines[1:], weights, strict=True):
            line.append("  " + bar(weight, most, spare), "yellow")
    return lines
