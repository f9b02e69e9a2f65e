"""Runs as text for a person: a list of them, one in full, and two compared."""

import difflib
from datetime import date, datetime

from workbench.cli.console import clipped, fitted, table
from workbench.cli.showing import summary, value_text
from workbench.runs.output import describe_error
from workbench.runs.record import RunRecord, RunSummary, Status
from workbench.text import compact
from workbench.tokens.counting import ENCODING

_MOST_DIFFERENCES = 200


def listing(runs: list[RunSummary]) -> str:
    header = ("id", "status", "started", "by", "calls", "tokens", "script")
    rows = [
        (
            it.id,
            it.status,
            _moment(it.started),
            clipped(it.agent or it.user, 16),
            it.call_count,
            it.tokens.output,
            it.title,
        )
        for it in runs
    ]
    return fitted(table(header, rows))


def whole(record: RunRecord) -> str:
    started = datetime.fromtimestamp(record.started).strftime("%Y-%m-%d %H:%M:%S")
    about = f"{record.kind} by {record.agent or record.user} at {started}"
    about += f", from run {record.parent}" if record.parent else ""
    about += ", a dry run" if record.dry_run else ""
    lines = record.code.rstrip("\n").split("\n")
    notes = list(record.notes)
    if record.status is Status.WAITING:
        notes.append(f"Answer with `mcp-workbench runs approve {record.id}`, or `runs deny`.")
    sections = {
        "Code": "\n".join(f"{number:4}  {it}".rstrip() for number, it in enumerate(lines, 1)),
        "Arguments": compact(record.args) if record.args else "",
        "Calls": _calls(record),
        "Printed": record.stdout.rstrip("\n"),
        "Value": value_text(record.value),
        "Error": record.error and describe_error(record.error),
        "Notes": "\n".join(notes),
    }
    filled = [f"{title}:\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"{summary(record)}\n{about}", *filled])


def _calls(record: RunRecord) -> str:
    if not record.calls:
        return ""
    header = ("call", "line", "tool", "status", "ms", "tokens", "arguments")
    rows = [
        (it.number, it.line, it.tool, it.status, round(it.ms), it.tokens, compact(it.arguments))
        for it in record.calls
    ]
    errors = [f"call {it.number}: {it.error}" for it in record.calls if it.error]
    # Whoever approves a call must see all of its arguments.
    text = table(header, rows)
    return "\n".join([text if record.status is Status.WAITING else fitted(text), *errors])


def comparison(before: RunRecord, after: RunRecord) -> str:
    """How an edited script's output and tokens differ from the recorded run's."""
    # The last line of an output names its run.
    old, new = (it.output.split("\n")[:-1] for it in (before, after))
    changes = list(difflib.unified_diff(old, new, f"run {before.id}", "edited", lineterm="", n=2))
    lines = [clipped(it, 500) for it in changes[:_MOST_DIFFERENCES]]
    if len(changes) > _MOST_DIFFERENCES:
        lines.append(f"... and {len(changes) - _MOST_DIFFERENCES:,} more lines")
    figures = [
        ("output", before.tokens.output, after.tokens.output),
        ("script", before.tokens.script, after.tokens.script),
        ("as code", before.tokens.code, after.tokens.code),
    ]
    rows = [(name, then, now, f"{now - then:+,}") for name, then, now in figures]
    tokens = table((f"tokens ({ENCODING})", "before", "after", "change"), rows)
    return "\n".join(["", *(lines or ["The output is the same."]), "", tokens])


def _moment(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds)
    return moment.strftime("%H:%M:%S" if moment.date() == date.today() else "%Y-%m-%d %H:%M")
