"""Formats runs for the terminal, and shortens output to an agent's budget."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from workbench.cli.shared.console import fit_to_terminal, notice, say, table, write
from workbench.core import Workbench
from workbench.runs.model.record import RunKind, RunRecord, RunStatus, RunSummary
from workbench.runs.output import meter
from workbench.runs.output.differences import differences
from workbench.runs.output.text import describe_error, details, split_blobs
from workbench.text import clipped, compact, plural
from workbench.tokens.budget import shorten_text, shorten_value
from workbench.tokens.counting import ENCODING


def runs_table(runs: Sequence[RunSummary]) -> str:
    header = ("id", "status", "started", "by", "calls", "tokens", "script")
    rows = [
        (
            run.id,
            run.status,
            _format_time(run.started),
            clipped(run.agent or run.user, 16),
            run.call_count,
            run.tokens.output,
            run.title,
        )
        for run in runs
    ]
    return fit_to_terminal(table(header, rows))


def describe_run(record: RunRecord) -> str:
    started = datetime.fromtimestamp(record.started).strftime("%Y-%m-%d %H:%M:%S")
    about = f"{record.kind} by {record.agent or record.user} at {started}"
    about += f", from run {record.parent}" if record.parent else ""
    about += ", a dry run" if record.dry_run else ""
    code = record.code.lstrip("\n")  # A cell comes after blank lines, to keep its line numbers.
    lines = enumerate(code.rstrip("\n").split("\n"), len(record.code) - len(code) + 1)
    notes = list(record.notes)
    if record.status is RunStatus.WAITING:
        notes.append(f"Answer with `mcp-workbench runs approve {record.id}`, or `runs deny`.")
    sections = {
        "Code": "\n".join(f"{number:4}  {line}".rstrip() for number, line in lines),
        "Arguments": compact(record.args) if record.args else "",
        "Calls": _calls_table(record),
        "Printed": record.stdout.rstrip("\n"),
        "Value": value_text(record.value),
        "Error": record.error and describe_error(record.error),
        "Notes": "\n".join(notes),
        "Tokens": _tokens_section(record),
    }
    filled = [f"{title}:\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"{summary(record)}\n{about}", *filled])


def _calls_table(record: RunRecord) -> str:
    if not record.calls:
        return ""
    header = ("call", "line", "tool", "status", "ms", "tokens", "arguments")
    rows = [
        (c.number, c.line, c.tool, c.status, round(c.ms), c.tokens, compact(c.arguments))
        for c in record.calls
    ]
    errors = [f"call {call.number}: {call.error}" for call in record.calls if call.error]
    # Whoever approves a call must see all of its arguments.
    text = table(header, rows)
    return "\n".join(
        [text if record.status is RunStatus.WAITING else fit_to_terminal(text), *errors]
    )


def comparison(before: RunRecord, after: RunRecord) -> str:
    """Describe how an edited script's output and tokens differ from the recorded run's."""
    lines = list(map(str, differences(before, after)))
    return "\n".join(["", *(lines or ["The output is the same."]), "", meter.change(before, after)])


def _format_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds)
    return moment.strftime("%H:%M:%S" if moment.date() == date.today() else "%Y-%m-%d %H:%M")


def show(record: RunRecord, *, printed: bool = False) -> None:
    """Print a run's prints and value to stdout, and the rest to stderr."""
    if not printed:
        write(record.stdout)
    value = value_text(record.value)
    if record.stdout and not record.stdout.endswith("\n") and (value is not None or record.error):
        say()
    if value is not None:
        say(value)
    if record.error:
        notice(describe_error(record.error))
    if extra := details(record, for_agent=False):
        notice(extra)
    notice(summary(record))


def value_text(value: Any) -> str | None:
    value = split_blobs(value)[0]
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, indent=2, ensure_ascii=False)


def within_budget(bench: Workbench, text: str) -> str:
    """Shorten text to the output budget, if the caller is an agent."""
    budget = bench.settings.limits.output_tokens
    return shorten_text(text, budget) if bench.caller.is_agent else text


def value_within_budget(value: Any, tokens: int) -> Any:
    """Shorten a value to a token budget, keeping its structure."""
    short = shorten_value(split_blobs(value)[0], tokens)
    try:
        return json.loads(short)
    except ValueError:
        return short


def summary(record: RunRecord) -> str:
    line = f" at line {record.error.line}" if record.error and record.error.line else ""
    head = f"run {record.id}: {record.status}{line}, {record.ms:,.0f} ms"
    if record.status.live:
        return f"run {record.id}: {record.status}, {plural(len(record.calls), 'call')} so far"
    if record.calls:
        calls = "its call" if record.kind is RunKind.CALL else plural(len(record.calls), "call")
        head += f", {calls} returned {plural(record.tokens.results, 'token')}"
    return head + ("\n" if record.calls else ", ") + meter.describe(record)


def _tokens_section(record: RunRecord) -> str:
    """Give a run's whole cost beside both baselines, as the app's Tokens tab does."""
    if not meter.is_comparable(record):
        return ""
    tokens = record.tokens
    baselines = {"direct": tokens.direct, "lean": tokens.direct_lean}
    rows = [(name, n, f"code {meter.verdict(tokens.code, n)}") for name, n in baselines.items()]
    return table(("whole cost", ENCODING, ""), [*rows, ("as code", tokens.code, "")])
