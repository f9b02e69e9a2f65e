"""`call`: one direct call, with no script."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import click

from workbench.catalog.tools.coercion import wants_text
from workbench.cli.shared import completion, follow, run_output
from workbench.cli.shared.console import notice, say, say_json
from workbench.cli.shared.inputs import parse_args, parse_object
from workbench.cli.shared.options import common_options, json_option
from workbench.cli.shared.output_file import output_option, write_value
from workbench.cli.shared.run_options import build_request, limit_options
from workbench.cli.shared.session import with_workbench
from workbench.core import Workbench
from workbench.errors import CallErrorKind
from workbench.project.options import Options
from workbench.runs.model.record import RunRecord
from workbench.text import Json


@click.command("call")
@click.argument("tool_id", shell_complete=completion.tool_ids)
@click.argument("json_text", metavar="[JSON]", default="{}")
@click.option(
    "--arg",
    "pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set one argument: JSON if it parses and the parameter takes that type, else text.",
)
@limit_options
@output_option
@json_option
@common_options
def command(
    options: Options,
    tool_id: str,
    json_text: str,
    pairs: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    **limits: Any,
) -> int:
    """Call one tool, and print its result.

    TOOL_ID is <server>__<tool>, or its name in a script: drive.get_sheet. JSON is an object of
    arguments, or - for standard input.
    """
    if re.match(r"[\w-]+=", json_text):
        raise click.UsageError("Put --arg before each NAME=VALUE, or give one JSON object.")
    given, parsed = parse_object(json_text, "the arguments"), parse_args(pairs)
    request = build_request("", (), limits)

    async def work(bench: Workbench) -> int:
        arguments = given | parsed | await _kept_as_text(bench, tool_id, pairs, parsed)
        start = partial(bench.runs.start_call, tool_id, arguments)
        record = await follow.follow(bench, request, start, stream=False)
        unbudgeted = follow.is_unbudgeted(bench, request)
        if not as_json:
            run_output.show(record) if unbudgeted else say(record.output)
        elif record.error:
            say_json(_failure(record, record.error.message, tool_id))
        elif unbudgeted:
            say_json(record.value)
        else:
            budget = request.output_tokens or bench.settings.limits.output_tokens
            say_json(run_output.value_within_budget(record.value, budget))
        for note in record.notes if as_json else ():
            notice(note)
        write_value(record, output)
        return follow.exit_status(record)

    return with_workbench(options, work)


async def _kept_as_text(
    bench: Workbench, tool_id: str, pairs: tuple[str, ...], parsed: Json
) -> Json:
    """Return the `--arg` values that parse as JSON but are meant as text, such as `ts=1.10`."""
    if all(isinstance(value, str) for value in parsed.values()):
        return {}
    tool = await bench.tools.find(tool_id)
    typed = dict(pair.split("=", 1) for pair in pairs)
    return {name: typed[name] for name in typed if tool and wants_text(tool, name, parsed[name])}


def _failure(record: RunRecord, message: str, tool_id: str) -> Json:
    call = record.calls[0] if record.calls else None
    return {
        "error": message,
        "kind": call.kind if call and call.kind else CallErrorKind.UNAVAILABLE,
        "tool": call.tool if call else tool_id,
        "run": record.id,
    }
