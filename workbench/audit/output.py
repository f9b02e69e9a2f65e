"""Formats a report as tables, Markdown or CSV, escaping the text that came from logs."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from workbench.audit.model import Report, ToolUse, Totals
from workbench.text import plural, visible
from workbench.tokens.counting import ENCODING

Row = tuple[str | int, ...]


class TableKind(IntEnum):
    """In the order in which the app shows them."""

    CHANGES = auto()
    TOOLS = auto()
    CHAINS = auto()
    COPIES = auto()
    UNUSED = auto()


@dataclass(frozen=True)
class Table:
    kind: TableKind
    title: str
    header: tuple[str, ...]
    rows: Sequence[Row]


def summary(report: Report) -> str:
    totals = report.totals
    cost = "" if totals.cost is None else f", costing {_money(totals.cost)}"
    return (
        f"{'After: ' if report.before else ''}{plural(totals.calls, 'MCP call')} in "
        f"{plural(totals.round_trips, 'round trip')}: "
        f"{plural(totals.tokens, 'token')} ({ENCODING}){cost}"
    )


def notes(report: Report) -> list[str]:
    earlier = report.before.notes if report.before else ()
    return [*(f"Before: {note}" for note in earlier if note not in report.notes), *report.notes]


def tables(report: Report) -> list[Table]:
    """Return the report's tables that have any rows."""
    unused = plural(sum(definition.tokens for definition in report.unused), "token")
    uses = report.tools

    def share(use: ToolUse) -> int:
        return round(100 * use.tokens / (report.totals.result_tokens or 1))

    sections = [
        Table(
            TableKind.CHANGES,
            "Before and after",
            ("Measure", "Before", "After", "Change"),
            list(_changes(report.before.totals, report.totals)) if report.before else [],
        ),
        Table(
            TableKind.TOOLS,
            "Heaviest tools",
            ("Tool", "Calls", "Results", "%", "Largest", "Arguments"),
            [(u.tool, u.calls, u.tokens, share(u), u.largest, u.argument_tokens) for u in uses],
        ),
        Table(
            TableKind.UNUSED,
            f"Definitions never used: {unused} in every request that offers them",
            ("Tool", "Tokens"),
            [(definition.tool, definition.tokens) for definition in report.unused],
        ),
        Table(
            TableKind.COPIES,
            "Results copied into another call",
            ("From", "To", "Argument", "Times", "Est. tokens"),
            [(c.source, c.target, c.argument, c.count, c.tokens) for c in report.copies],
        ),
        Table(
            TableKind.CHAINS,
            "Repeated chains",
            ("No.", "Times", "Tokens", "Tools"),
            [(n, c.count, c.tokens, " → ".join(c.tools)) for n, c in enumerate(report.chains, 1)],
        ),
    ]
    return [table for table in sections if table.rows]


def _changes(before: Totals, after: Totals) -> Iterator[Row]:
    yield "Tokens", before.tokens, after.tokens, _change(before.tokens, after.tokens)
    trips = before.round_trips, after.round_trips
    yield "Round trips", *trips, _change(*trips)
    yield "Calls", before.calls, after.calls, _change(before.calls, after.calls)
    if before.cost is not None and after.cost is not None:
        yield "Cost", _money(before.cost), _money(after.cost), _change(before.cost, after.cost)


def _change(before: float, after: float) -> str:
    return f"{after / before - 1:+.1%}" if before else ""


def _money(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 1 else 4}f}"


def markdown(report: Report) -> str:
    lines = ["# Where the tokens go", "", summary(report) + "."]
    for table in tables(report):
        rule = ["--:" if isinstance(cell, int) else "---" for cell in table.rows[0]]
        rows = [table.header, rule, *([_escaped(cell) for cell in row] for row in table.rows)]
        lines += ["", f"## {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    for note in notes(report):
        lines += ["", _escaped(note)]
    return "\n".join(lines) + "\n"


def _escaped(cell: str | int) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    # Underscores inside a word mark nothing up, and ids read better without backslashes.
    marks = r"[\\`*\[\]<>|&~]|(?<!\w)_+|_+(?!\w)|:(?=//)"
    line = visible(" ".join(cell.split()))
    return re.sub(marks, lambda match: "".join("\\" + char for char in match[0]), line)


def spreadsheet(report: Report) -> str:
    """Format the report as one CSV table, to be filtered by its first two columns."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(("period", "section", "item", "count", "tokens", "cost"))
    sides = [("before", report.before), ("after", report)] if report.before else [("all", report)]
    for period, side in sides:
        for section, item, *figures in _flat(side):
            writer.writerow((period, section, _escape_formulas(item), *figures))
    return text.getvalue()


def _flat(report: Report) -> Iterator[tuple[str, str, int | None, int | None, float | None]]:
    yield "total", "calls", report.totals.calls, report.totals.tokens, report.totals.cost
    yield "total", "round trips", report.totals.round_trips, None, None
    yield "total", "skipped lines", report.skipped, None, None
    for use in report.tools:
        yield "tool", use.tool, use.calls, use.tokens, None
    for definition in report.unused:
        yield "unused", definition.tool, 0, definition.tokens, None
    for copy in report.copies:
        item = f"{copy.source} > {copy.target}({copy.argument})"
        yield "copy", item, copy.count, copy.tokens, None
    for chain in report.chains:
        yield "chain", " > ".join(chain.tools), chain.count, chain.tokens, None


def _escape_formulas(text: str) -> str:
    """Escape formulas, also for a spreadsheet that splits cells at semicolons."""
    return re.sub(r"""(^|;)(?=[ "]*[-=+@])""", r"\1'", visible(" ".join(text.split())))
