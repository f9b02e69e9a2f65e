"""`prompts` and `resources`: list what servers offer besides tools, and fetch one of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import click

from workbench.cli.shared import completion
from workbench.cli.shared.console import fit_to_terminal, notice, say, say_json, table
from workbench.cli.shared.options import json_option
from workbench.cli.shared.run_output import within_budget
from workbench.cli.shared.session import workbench_command
from workbench.core import Workbench
from workbench.errors import CallError
from workbench.servers.model import ListKind
from workbench.servers.output.details import content_text, messages_text, prompt_signature
from workbench.text import Json, plural
from workbench.tokens.counting import count

_server_argument = click.argument("server", required=False, shell_complete=completion.server_names)
_arg_option = click.option(
    "--arg", "pairs", multiple=True, metavar="NAME=VALUE", help="Fill in one argument."
)


@click.command("prompts")
@_server_argument
@click.argument("name", required=False)
@_arg_option
@json_option
@workbench_command()
async def prompts(
    bench: Workbench, server: str | None, name: str | None, pairs: tuple[str, ...], as_json: bool
) -> int:
    """List the servers' prompts, or render one."""
    arguments = _arguments(pairs, name)
    if server and name:
        bench.servers.state(server)  # An unknown name is wrong usage, and no failed call.
        return await _fetch(
            bench, bench.servers.get_prompt(server, name, arguments), messages_text, as_json
        )
    entries, status = await _list(bench, server, ListKind.PROMPTS)
    rows = [
        (prompt["server"], prompt_signature(prompt), prompt.get("description"))
        for prompt in entries
    ]
    _show(bench, ("server", "prompt", "description"), rows, entries if as_json else None)
    return status


@click.command("resources")
@_server_argument
@click.argument("uri", required=False)
@_arg_option
@json_option
@workbench_command()
async def resources(
    bench: Workbench, server: str | None, uri: str | None, pairs: tuple[str, ...], as_json: bool
) -> int:
    """List the servers' resources and templates, or read one.

    URI may be a template, with --arg for its variables.
    """
    servers, arguments = bench.servers, _arguments(pairs, uri)

    def text(result: Json) -> str:
        return "\n".join(map(content_text, result["contents"]))

    if server and uri:
        servers.state(server)  # An unknown name is wrong usage, and no failed call.
        uri = servers.fill_template(uri, arguments) if arguments or "{" in uri else uri
        return await _fetch(bench, servers.read_resource(server, uri), text, as_json)
    entries, status = await _list(bench, server, ListKind.RESOURCES, ListKind.TEMPLATES)
    rows = [_resource_row(entry) for entry in entries]
    _show(bench, ("server", "resource", "type", "name"), rows, entries if as_json else None)
    return status


def _resource_row(entry: Json) -> tuple[object, ...]:
    uri = entry.get("uri") or entry.get("uriTemplate")
    return entry["server"], uri, entry.get("mimeType"), entry.get("name")


def _arguments(pairs: tuple[str, ...], target: str | None) -> dict[str, str]:
    if pairs and not target:
        raise click.UsageError("--arg needs a server, and what to fetch from it.")
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.UsageError("--arg takes NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


async def _list(bench: Workbench, server: str | None, *kinds: ListKind) -> tuple[list[Json], int]:
    """Return the entries with their servers, and the exit status: 1 if a named server failed."""
    failed = []

    async def entries_of(name: str) -> list[Json]:
        try:
            lists = [await bench.servers.entries_to_show(name, kind) for kind in kinds]
            return [entry | {"server": name} for entries in lists for entry in entries]
        except CallError as error:
            failed.append(name)
            notice(str(error))
            return []

    usable = [state.name for state in bench.servers.states() if state.status.may_start]
    lists = await asyncio.gather(*map(entries_of, [server] if server else usable))
    return [entry for entries in lists for entry in entries], int(server in failed)


def _show(
    bench: Workbench,
    header: tuple[str, ...],
    rows: Sequence[Sequence[object]],
    document: list[Json] | None,
) -> None:
    if document is not None:
        say_json(document)
    elif rows:
        say(within_budget(bench, fit_to_terminal(table(header, rows))))
    else:
        notice(f"There are no {header[1]}s.")


async def _fetch(
    bench: Workbench, fetching: Awaitable[Json], as_text: Callable[[Json], str], as_json: bool
) -> int:
    try:
        result = await fetching
    except CallError as error:
        if as_json:
            say_json({"error": str(error), "kind": error.kind})
        else:
            notice(f"error: {error}")
        return 1
    if as_json:
        say_json(result)
    else:
        say(within_budget(bench, text := as_text(result)))
        notice(plural(count(text), "token"))
    return 0
