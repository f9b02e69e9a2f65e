"""Builds a run's output: the text that an agent gets, within its token budget."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from workbench.runs.model.record import Call, CallStatus, RunError, RunKind, RunRecord, RunStatus
from workbench.runs.model.source import WriteInDoubt
from workbench.runs.output.preview import preview, recall_line
from workbench.text import compact, joined_lines, plural
from workbench.tokens.budget import fits, shorten_text
from workbench.tokens.counting import count

_MAX_LISTED = 12
_MIN_FOR_RECALL = 150  # Tokens. In a smaller budget, the advice would crowd out the data.
_REUSED = (CallStatus.OK, CallStatus.REPLAYED, CallStatus.UNKNOWN)

# Saves a text under a file name, and returns its path, or None if it could not be written.
Save = Callable[[str, str], str | None]


@dataclass(frozen=True)
class Blob:
    mime_type: str
    base64: str


@dataclass(frozen=True)
class Output:
    text: str
    cut: bool  # Whether it was shortened to fit the budget.


def split_blobs(value: Any) -> tuple[Any, list[Blob]]:
    """Return the value with a size in place of each binary block's data, and those blocks."""
    blobs: list[Blob] = []

    def strip(part: Any) -> Any:
        if isinstance(part, list):
            return [strip(item) for item in part]
        if not isinstance(part, dict):
            return part
        kind, data = part.get("mime_type"), part.get("data")
        if part.get("type") == "blob" and isinstance(kind, str) and isinstance(data, str):
            blobs.append(Blob(kind, data))
            return {"type": "blob", "mime_type": kind, "bytes": len(data.rstrip("=")) * 3 // 4}
        return {key: strip(item) for key, item in part.items()}

    holds_one = isinstance(value, list | dict) and '"type":"blob"' in compact(value)
    return (strip(value) if holds_one else value), blobs


def compose(record: RunRecord, budget: int, save: Save | None) -> Output:
    """Join prints, value, error and notes. What exceeds the budget is shortened and saved."""
    value = split_blobs(record.value)[0]
    printed = record.stdout.rstrip("\n")
    shown = "" if value is None else value if isinstance(value, str) else compact(value)
    failure = describe_error(record.error) if record.error else ""
    extra, footer = details(record, for_agent=True), _footer(record)
    if fits(whole := joined_lines(printed, shown, failure, extra, footer), budget):
        return Output(whole, cut=False)

    failure_text = joined_lines(failure, extra)
    ending = shorten_text(failure_text, budget // 2 if printed or shown else budget * 3 // 4)
    room = budget - count(ending) - count(footer) - 75  # The rest is for saying where the whole is.
    if fits(printed, room // 2):
        value_room = room - count(printed)
    else:
        value_room = count(shown) if fits(shown, room // 2) else room // 2
    short_printed = shorten_text(printed, max(room - value_room, 0))
    is_whole = fits(shown, max(value_room, 0))
    short_value = shown if is_whole else preview(value, max(value_room, 0))
    files = [
        save(f"{record.id}{suffix}", text)
        for suffix, text, short in (
            (".txt", record.stdout, short_printed.rstrip("\n")),
            (".value.txt" if isinstance(value, str) else ".json", shown, short_value),
            (".error.txt", failure_text, ending),
        )
        if save and short.rstrip("\n") != text.rstrip("\n")
    ]
    where = " and ".join(path for path in files if path) or f"`mcp-workbench runs show {record.id}`"
    recall = "" if is_whole or budget < _MIN_FOR_RECALL else recall_line(record.id)
    tail = joined_lines(f"[Shortened. Whole: {where}]", recall, footer)
    body = joined_lines(short_printed, short_value, ending)
    whole = joined_lines(shorten_text(body, max(budget - count(tail) - 2, 0)), tail)
    kind = record.error.type[:60] if record.error else ""
    if kind in whole and fits(whole, budget):
        return Output(whole, cut=True)
    line = f"{kind}: {record.error.message[:200]}" if record.error else ""
    shorter = (joined_lines(line, footer), joined_lines(kind, footer), footer, record.id)
    return Output(next((text for text in shorter if fits(text, budget)), ""), cut=True)


def describe_error(error: RunError) -> str:
    trace = error.traceback.rstrip("\n")
    if trace and not error.is_limit:
        return trace
    return joined_lines(trace, f"{error.type}: {error.message}")


def details(record: RunRecord, *, for_agent: bool) -> str:
    """List the notes, what a dry run skipped, and after a failure the calls already made."""
    lines = list(record.notes)
    skipped = [call for call in record.calls if call.status is CallStatus.SKIPPED]
    lines += [f"Skipped (dry run): {call.tool} {compact(call.arguments)}" for call in skipped]
    if record.status is RunStatus.OK or record.kind is RunKind.CALL:
        return joined_lines(*lines)
    made = f"Calls made: {_calls_made(record.calls)}." if record.calls else "No calls were made."
    lines.append(made)
    # A resumed run carries the earlier one's calls, even those that it did not reach.
    reusable = record.parent or any(call.status in _REUSED for call in record.calls)
    in_doubt = record.error and record.error.type == WriteInDoubt.__name__  # It says how to go on.
    if (
        reusable
        and record.kind is RunKind.SCRIPT
        and not (record.dry_run or in_doubt or record.patched)
    ):
        how = f'resume="{record.id}"' if for_agent else f"--resume {record.id}"
        lines.append(
            f"Run the fixed script with {how} to reuse the finished calls, not repeat them."
        )
    return joined_lines(*lines)


def _calls_made(calls: tuple[Call, ...]) -> str:
    groups = []
    for (tool, status), alike in groupby(calls, lambda call: (call.tool, _status(call))):
        times = sum(1 for _ in alike)
        groups.append(f"{tool} {status}" + (f" x{times}" if times > 1 else ""))
    if len(groups) > _MAX_LISTED:
        half = _MAX_LISTED // 2
        groups[half:-half] = [f"... {len(calls):,} in all ..."]
    return ", ".join(groups)


def _status(call: Call) -> str:
    return "outcome unknown" if call.status is CallStatus.UNKNOWN else call.status


def _footer(record: RunRecord) -> str:
    line = f"run {record.id}: {record.status}"
    if record.error and record.error.line:
        line += f" at line {record.error.line}"
    if record.calls and record.kind is not RunKind.CALL:
        line += f", {plural(len(record.calls), 'call')}"
        if replayed := sum(call.status is CallStatus.REPLAYED for call in record.calls):
            line += f" ({replayed:,} replayed)"
    return f"[{line}]"
