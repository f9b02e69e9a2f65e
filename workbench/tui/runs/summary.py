"""Formats a finished run's outcome for a text pane."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.privacy.placeholders import PLACEHOLDER
from workbench.runs.model.record import CallStatus, RunKind, RunRecord
from workbench.runs.output import meter
from workbench.runs.output.differences import Mark, differences
from workbench.runs.output.images import images_in
from workbench.runs.output.text import describe_error, split_blobs
from workbench.tables.rows import Table, find_rows
from workbench.text import compact, plural
from workbench.tui.keys import key_of
from workbench.tui.widgets.styled_text import Part, value_part

_MARK_STYLES = {
    Mark.HEADING: "bold",
    Mark.REMOVED: "red",
    Mark.ADDED: "green",
    Mark.CHANGED: "yellow",
    Mark.FOLDED: "bright_black",
}


def ending(record: RunRecord) -> Iterator[Part]:
    """Format what follows the prints in the editor. Call it in a thread: it may be slow."""
    if record.error:
        yield Part(describe_error(record.error) + "\n", "red")
    elif record.value is not None:
        yield value_part(split_blobs(record.value)[0])
        yield Part("\n")
        if images := images_in(record.value):
            hint = f"{plural(len(images), 'image')}: press {key_of('text.image')} in this pane.\n"
            yield Part(hint, "cyan")
    elif not record.stdout:
        yield Part("It printed nothing, and has no value.\n", "bright_black")
    yield from _remarks(record)


def _remarks(record: RunRecord) -> Iterator[Part]:
    for note in record.notes:
        if not record.error or note != record.error.message:
            yield Part(f"{note}\n", "yellow")
    if record.error and record.replay and record.replay.missing_calls:
        yield Part(f"{key_of('script.live')} makes the calls that it lacks.\n", "bright_black")
    for call in record.calls:
        if call.status is CallStatus.SKIPPED:
            yield Part(f"Skipped (dry run): {call.tool} {compact(call.arguments)}\n", "yellow")
    done = sum(call.status is CallStatus.OK for call in record.calls)
    if record.error and done and record.kind is RunKind.SCRIPT and not record.dry_run:
        reuse = f"{key_of('script.resume')} runs it again, and repeats no call."
        yield Part(f"{plural(done, 'call')} had been made. {reuse}\n", "bright_black")


def rows_or_ending(record: RunRecord) -> tuple[Table | None, list[Part]]:
    """Return the value's rows if it has any, and else `ending`. Call it in a thread."""
    rows = find_rows(record.value)
    return rows, [] if rows else list(ending(record))


def beside_table(record: RunRecord) -> list[Part]:
    """Format what stays in view above the table of a run's value: its prints and notes."""
    printed = record.stdout + "\n" * (record.stdout[-1:] not in ("", "\n"))
    return [Part(printed), *_remarks(record)]


def comparison(before: RunRecord, after: RunRecord) -> list[Part]:
    """Format how a run differs from an earlier one, headline first. Call it in a thread."""
    parts = [Part(f"{line}\n", _MARK_STYLES[line.mark]) for line in differences(before, after)]
    footer = f"\nAgainst run {before.id}: {meter.change(before, after)}\n"
    return [*(parts or [Part("The output is the same.\n", "green")]), Part(footer, "bright_black")]


def outcome(record: RunRecord, *, dense: bool = False) -> list[Part]:
    """Format the prints, value, error and notes. Call it in a thread: it may be slow."""
    blocks = [Part(record.stdout.removesuffix("\n"))]
    if record.value is not None:
        value = split_blobs(record.value)[0]
        packed = dense and not isinstance(value, str)  # As an agent gets it.
        blocks.append(Part(compact(value)) if packed else value_part(value))
    if error := record.error:
        blocks.append(Part(error.traceback.strip() or f"{error.type}: {error.message}", "red"))
    blocks += [Part(note, "yellow") for note in record.notes]
    return [part for block in blocks if block.text for part in (block, Part("\n"))]


def as_seen(output: str) -> Iterator[Part]:
    """Format the output that an agent got, with its placeholders coloured."""
    done = 0
    for match in PLACEHOLDER.finditer(output):
        yield Part(output[done : match.start()])
        yield Part(match[0], "magenta")
        done = match.end()
    yield Part(output[done:])


def replayed(record: RunRecord) -> list[Part]:
    """Format an exact replay's outcome, under a line that says whether it matched."""
    same = not (record.replay and record.replay.differs)
    verdict = "It gave the same status, value, prints and calls as the run. " if same else ""
    return [
        Part(f"{verdict}No call was sent.\n", "green"),
        *(Part(f"{note}\n", "yellow") for note in record.notes),
        Part("\n"),
        *outcome(replace(record, notes=())),
    ]
