"""A finished run on a person's screen, and text within an agent's budget."""

import json
from typing import Any

from workbench.cli.console import notice, say, write
from workbench.core import Workbench
from workbench.runs.ledger import describe_saving
from workbench.runs.output import describe_error, details, split_blobs
from workbench.runs.record import RunKind, RunRecord
from workbench.text import plural
from workbench.tokens.budget import shorten_text, shorten_value
from workbench.tokens.counting import ENCODING


def show(record: RunRecord, *, printed: bool = False) -> None:
    """The prints and the value on stdout, and all else on stderr."""
    if not printed:
        write(record.stdout)
    value = value_text(record.value)
    if record.stdout and not record.stdout.endswith("\n") and (value is not None or record.error):
        say()
    if value is not None:
        say(value)
    if record.error:
        notice(describe_error(record.error))
    if told := details(record, for_agent=False):
        notice(told)
    notice(summary(record))


def value_text(value: Any) -> str | None:
    value = split_blobs(value)[0]
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, indent=2, ensure_ascii=False)


def budgeted(bench: Workbench, text: str) -> str:
    """The text; for an agent, within its budget."""
    if bench.options.agent is None:
        return text
    return shorten_text(text, bench.settings.limits.output_tokens)


def budgeted_value(value: Any, tokens: int) -> Any:
    """A value of the same structure, within a budget."""
    short = shorten_value(split_blobs(value)[0], tokens)
    try:
        return json.loads(short)
    except ValueError:
        return short


def summary(record: RunRecord) -> str:
    tokens = record.tokens
    line = f" at line {record.error.line}" if record.error and record.error.line else ""
    said = f"run {record.id}: {record.status}{line}, {record.ms:,.0f} ms"
    if record.status.live:
        return f"run {record.id}: {record.status}, {plural(len(record.calls), 'call')} so far"
    if record.kind is RunKind.CALL:
        return f"{said}, result {plural(tokens.results, 'token')} ({ENCODING})"
    said += f", {plural(len(record.calls), 'call')}" if record.calls else ""
    if not record.compares:
        return f"{said}, output {plural(tokens.output, 'token')} ({ENCODING})"
    return (
        f"{said}\n"
        f"tokens ({ENCODING}): output {tokens.output:,}, as code {tokens.code:,}, "
        f"direct {tokens.direct:,} (lean {tokens.direct_lean:,}): {describe_saving(tokens)}"
    )
