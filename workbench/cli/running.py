"""What the commands that run something share: their options, and how a run is shown."""

import asyncio
import json
import math
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from workbench.cli.common import Command
from workbench.cli.console import notice, say, say_json, write
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.files import MB, read_text
from workbench.project.settings import PrivacyMode
from workbench.runs import events, source
from workbench.runs.approval import Decision, Scope
from workbench.runs.events import Event, Listener
from workbench.runs.ledger import describe_saving
from workbench.runs.output import describe_error, details, split_blobs
from workbench.runs.record import RunKind, RunRecord, Status
from workbench.runs.request import RunRequest
from workbench.runs.run import Run
from workbench.text import Json, compact, decode, plural
from workbench.tokens.budget import shorten_text, shorten_value
from workbench.tokens.counting import ENCODING

_ANSWERS = {"y": Scope.ONCE, "yes": Scope.ONCE, "r": Scope.RUN, "a": Scope.ALWAYS}
_TERMS = (
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="The time limit.",
    ),
    click.option(
        "--memory", "memory_mb", type=click.IntRange(1), metavar="MB", help="The memory limit."
    ),
    click.option(
        "--max-tokens",
        "output_tokens",
        type=click.IntRange(1),
        metavar="N",
        help="Shorten the output to this budget.",
    ),
    click.option(
        "--privacy",
        type=click.Choice([it.value for it in PrivacyMode], False),
        help="Where personal data is masked.",
    ),
    click.option("--dry-run", is_flag=True, help="Make only the calls marked read-only."),
)

arg_option = click.option(
    "--arg",
    "pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set args[NAME]: JSON if it parses, else text.",
)


def terms_options(command: Command) -> Command:
    """The limits of one run. Pass what they gather to `request_of`."""
    for option in reversed(_TERMS):
        command = option(command)
    return command


def request_of(code: str, pairs: tuple[str, ...], terms: dict[str, Any]) -> RunRequest:
    privacy = terms["privacy"] and PrivacyMode(terms["privacy"])
    return replace(RunRequest(code, parse_args(pairs), **terms), privacy=privacy)


def parse_args(pairs: tuple[str, ...]) -> Json:
    args = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise click.UsageError(f'--arg takes NAME=VALUE, not "{pair}".')
        try:
            args[name] = json.loads(text, parse_constant=str, parse_float=_finite)
        except (ValueError, RecursionError):
            args[name] = text
    return args


def _finite(text: str) -> float | str:
    """A hash such as 12e4567 reads as a number too large to hold, and must not become infinity."""
    return float(text) if math.isfinite(float(text)) else text


def parse_object(text: str, what: str) -> Json:
    """A JSON object, given as it is or as `-` for standard input."""
    try:
        found = json.loads(read_input("-", limit_mb=64) if text == "-" else text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"Cannot read {what} as JSON: {error}.") from None
    if not isinstance(found, dict):
        raise click.UsageError(f"""Give {what} as a JSON object, like '{{"name": "value"}}'.""")
    return found


def read_script(name: str) -> str:
    return read_input(name, limit_mb=source.LARGEST_MB)


def read_input(name: str, *, limit_mb: int) -> str:
    """A file, or standard input for `-`."""
    if name != "-":
        return read_text(Path(name), limit_mb=limit_mb)
    data = sys.stdin.buffer.read(limit_mb * MB + 1)
    if len(data) > limit_mb * MB:
        raise WorkbenchError(f"Standard input is larger than the limit of {limit_mb} MB.")
    return decode(data, "standard input")


Begin = Callable[[RunRequest, Listener], Awaitable[Run]]


async def run_and_show(
    bench: Workbench, request: RunRequest, *, as_json: bool, begin: Begin | None = None
) -> int:
    """Gives the exit status. A person sees prints as they come, and the whole value."""
    return exit_status(await shown_run(bench, request, as_json=as_json, begin=begin))


async def shown_run(
    bench: Workbench,
    request: RunRequest,
    *,
    as_json: bool,
    begin: Begin | None = None,
    reveal: bool = False,
) -> RunRecord:
    whole = is_whole(bench, request)
    record = await follow(bench, request, begin, stream=whole and not as_json)
    record = bench.shown(record, reveal=reveal)
    if as_json:
        say_json(record.to_json())
    elif whole:
        show(record, printed=record.privacy is PrivacyMode.OFF)
    else:
        say(record.output)
    return record


def is_whole(bench: Workbench, request: RunRequest) -> bool:
    """Whether no budget applies to what is shown."""
    return bench.options.agent is None and request.output_tokens is None


def exit_status(record: RunRecord) -> int:
    return 0 if record.status is Status.OK else 1


async def follow(
    bench: Workbench, request: RunRequest, begin: Begin | None = None, *, stream: bool
) -> RunRecord:
    """Run to the end, asking for approvals. `stream` writes an unmasked run's prints at once."""
    if bench.options.agent is None and sys.stdin.isatty() and sys.stderr.isatty():
        request = replace(request, approver=ask_at_terminal)

    def hear(event: Event) -> None:
        if isinstance(event, events.Printed):
            if stream and run.opening.privacy is PrivacyMode.OFF and not write(event.text):
                run.cancel()
        elif isinstance(event, events.Waiting) and request.approver is None:
            announce(event)

    run = await (begin or bench.start)(request, hear)
    try:
        return await run.wait()
    except asyncio.CancelledError:
        return await run.finished


def announce(waiting: events.Waiting) -> None:
    notice(
        f"{waiting.call.tool} waits for approval: in the app, or with "
        f"`mcp-workbench runs approve {waiting.run_id}`."
    )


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


async def ask_at_terminal(waiting: events.Waiting) -> Decision:
    notice(f"Allow {waiting.call.tool} {compact(waiting.call.arguments)[:2000]}?")
    write("[y]es, for this [r]un, [a]lways, or [N]o: ", sys.stderr)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    scope = _ANSWERS.get(sys.stdin.readline().strip().lower())
    return Decision(scope is not None, scope or Scope.ONCE)
