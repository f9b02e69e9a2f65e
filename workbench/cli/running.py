"""What the commands that run something share: their options, and how a run is shown."""

import asyncio
import json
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
from workbench.runs.record import RunRecord, Status
from workbench.runs.request import RunRequest
from workbench.runs.run import Run
from workbench.text import Json, compact, decode, plural
from workbench.tokens.counting import ENCODING

_ANSWERS = {"y": Scope.ONCE, "yes": Scope.ONCE, "r": Scope.RUN, "a": Scope.ALWAYS}
_TERMS = (
    click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS"),
    click.option("--memory", "memory_mb", type=click.IntRange(1), metavar="MB"),
    click.option(
        "--max-tokens",
        "output_tokens",
        type=click.IntRange(1),
        metavar="N",
        help="Shorten the output to this budget.",
    ),
    click.option("--privacy", type=click.Choice([it.value for it in PrivacyMode], False)),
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
            args[name] = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            args[name] = text
    return args


def read_script(name: str) -> str:
    """A file, or standard input for `-`."""
    if name != "-":
        return read_text(Path(name), limit_mb=source.LARGEST_MB)
    data = sys.stdin.buffer.read(source.LARGEST_MB * MB + 1)
    if len(data) > source.LARGEST_MB * MB:
        raise WorkbenchError(f"The script is larger than the limit of {source.LARGEST_MB} MB.")
    return decode(data, "standard input")


Begin = Callable[[RunRequest, Listener], Awaitable[Run]]


async def run_and_show(
    bench: Workbench, request: RunRequest, *, as_json: bool, begin: Begin | None = None
) -> int:
    """Gives the exit status. A person sees prints as they come, and the whole value."""
    is_person = bench.options.agent is None
    if is_person and sys.stdin.isatty() and sys.stderr.isatty():
        request = replace(request, approver=ask_at_terminal)
    streaming = False

    def hear(event: Event) -> None:
        if isinstance(event, events.Printed) and streaming:
            try:
                write(event.text)
            except BrokenPipeError:
                run.cancel()
        elif isinstance(event, events.Waiting) and request.approver is None:
            notice(
                f"{event.call.tool} waits for approval: in the app, or with "
                f"`mcp-workbench runs approve {event.run_id}`."
            )

    run = await (begin or bench.start)(request, hear)
    whole = is_person and request.output_tokens is None
    streaming = whole and not as_json and run.opening.privacy is PrivacyMode.OFF
    try:
        record = await run.wait()
    except asyncio.CancelledError:
        record = await run.finished
    if as_json:
        say_json(bench.shown(record).to_json())
    elif whole:
        show(bench.shown(record), printed=streaming)
    else:
        say(record.output)
    return 0 if record.status is Status.OK else 1


def show(record: RunRecord, *, printed: bool = False) -> None:
    """The prints and the value on stdout, and all else on stderr."""
    if not printed:
        write(record.stdout)
    value = split_blobs(record.value)[0]
    if record.stdout and not record.stdout.endswith("\n") and (value is not None or record.error):
        say()
    if value is not None:
        say(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))
    if record.error:
        notice(describe_error(record.error))
    if told := details(record, for_agent=False):
        notice(told)
    notice(summary(record))


def summary(record: RunRecord) -> str:
    tokens = record.tokens
    line = f" at line {record.error.line}" if record.error and record.error.line else ""
    said = f"run {record.id}: {record.status}{line}, {record.ms:,.0f} ms"
    if not record.calls:
        return f"{said}, output {plural(tokens.output, 'token')} ({ENCODING})"
    return (
        f"{said}, {plural(len(record.calls), 'call')}\n"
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
