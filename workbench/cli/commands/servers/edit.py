"""`servers add` and `servers remove`: change the config files."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.cli.commands.servers.failure import report_failure
from workbench.cli.shared import completion
from workbench.cli.shared.console import confirm, notice, say, say_json
from workbench.cli.shared.inputs import read_input
from workbench.cli.shared.options import common_options, json_option, yes_option
from workbench.cli.shared.session import open_workbench, with_workbench
from workbench.core import Workbench
from workbench.errors import CallError, WorkbenchError
from workbench.project.options import Options
from workbench.servers.output.details import short_path
from workbench.services.caller import Caller
from workbench.text import Json, plural, visible

if TYPE_CHECKING:
    from workbench.services.server_config import NewServer

_LISTED_TOOLS = 20
_DASHES_HINT = "Put -- before the server's command: servers add NAME [OPTIONS] -- COMMAND [ARG]..."


class _AddCommand(click.Command):
    """Refuses an option after the server's program with no `--`, as in `add x npx -y y`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = [word for word in args if word != "--"]
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()} {_DASHES_HINT}")
        words = [word for word in ctx.params.get("words") or () if word != "--"]
        is_command = words and not (ctx.resilient_parsing or _is_url(words))
        if is_command and typed[-len(words) :] != words:
            ctx.fail(f"An option follows the program, and may be meant for it. {_DASHES_HINT}")
        return rest


def _is_url(words: Sequence[str]) -> bool:
    return len(words) == 1 and words[0].startswith(("http://", "https://"))


@click.command("add", cls=_AddCommand)
@click.argument("name")
@click.argument("words", metavar="[-- COMMAND [ARG]...]", nargs=-1)
@click.option("--url", metavar="URL", help="A remote server's address.")
@click.option(
    "--from",
    "snippet",
    metavar="FILE",
    help="Read it from a README's JSON, TOML or command. - is standard input.",
)
@click.option("--env", "-e", multiple=True, metavar="NAME=VALUE", help="Set a variable.")
@click.option("--header", "-H", multiple=True, metavar="NAME=VALUE", help="Send a header.")
@click.option("--user", is_flag=True, help="Add it to your own list, for every project.")
@click.option("--replace", "--yes", "-y", is_flag=True, help="Replace a server of that name.")
@json_option
@common_options
def add(
    options: Options,
    name: str,
    words: tuple[str, ...],
    url: str | None,
    snippet: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    user: bool,
    replace: bool,
    as_json: bool,
) -> int:
    """Add a server to .mcp.json, trust it, and connect to it.

    The exit status is 0 once it is added, even if it does not connect yet.
    """
    from workbench.services.server_config import ServerConfigService

    Caller(options.agent).require_person("add a server")
    if sum(map(bool, (words, url, snippet))) != 1:
        raise click.UsageError("Give one of these: a command after --, --url, or --from.")
    if _is_url(words):
        url = words[0]
    if snippet:
        entry = _named(name, ServerConfigService.read_snippet(read_input(snippet, limit_mb=1)))
    else:
        entry = ServerConfigService.entry_for(words, url or "")

    with open_workbench(options) as bench:  # With no loop, so that Ctrl+C interrupts a question.
        here = Path.cwd().resolve()
        typed_in = here if user or here.is_relative_to(bench.project.root) else None
        plan = bench.server_config.plan(
            name, entry, user=user, env=env, headers=header, typed_in=typed_in
        )
        may_ask = sys.stdin.isatty() and not replace
        if plan.existing and may_ask:
            place = short_path(plan.existing, bench.project.root)
            question = visible(f'{place} has a server "{name}" already. Replace it?')
            if not (replace := confirm(question, yes=False)):
                notice("Nothing was added.")
                return 1
        if replace or not plan.existing:
            plan = _settle_secrets(plan, ask=may_ask)
        bench.server_config.add(plan, overwrite=replace)
    return with_workbench(options, lambda bench: _connect(bench, plan, as_json))


def _named(name: str, entries: dict[str, Json]) -> Json:
    if name not in entries and len(entries) > 1:
        raise WorkbenchError(f"The snippet has several servers. Name one: {', '.join(entries)}.")
    return entries.get(name) or next(iter(entries.values()))


def _settle_secrets(plan: "NewServer", *, ask: bool) -> "NewServer":
    for variable in plan.exported:
        notice(
            f"warning: A secret was typed. It is written as ${{{variable}}}, which holds it here."
        )
    if plan.secrets:
        notice(f"warning: {plan.secret_warning()} Or keep it to yourself with --user.")
        if ask and confirm("Write that form in its place?", yes=False):
            return plan.without_secrets()
    return plan


async def _connect(bench: Workbench, plan: "NewServer", as_json: bool) -> int:
    name, show = plan.name, notice if as_json else say
    place = short_path(str(plan.path), bench.project.root)
    show(visible(f"Added {name} to {place}: {plan.description()}"))
    if other := bench.server_config.shadowed_by(plan):
        notice(f'In this project, the "{name}" of {other} is used in its place.')
    with contextlib.suppress(CallError):
        await bench.servers.connect(name)
    state = bench.servers.state(name)
    if as_json:
        say_json(state.to_json() | {"path": str(plan.path)})
    if state.error:
        report_failure(bench, state)
        notice(
            "It stays in the file. "
            "`servers add --replace` changes it, and `servers remove` removes it."
        )
    elif not as_json:
        names = [tool.name for tool in bench.catalog.tools(name)]
        more = f", and {len(names) - _LISTED_TOOLS:,} more" * (len(names) > _LISTED_TOOLS)
        cost = f"{plural(state.tools, 'tool')}, {plural(state.tokens, 'token')}"
        say(visible(f"{cost}: {', '.join(names[:_LISTED_TOOLS])}{more}".removesuffix(": ")))
    return 0


@click.command("remove")
@click.argument("name", shell_complete=completion.server_names)
@click.option("--user", is_flag=True, help="Remove it from your own list.")
@yes_option
@json_option
@common_options
def remove(options: Options, name: str, user: bool, yes: bool, as_json: bool) -> int:
    """Remove a server from the file that defines it."""
    with open_workbench(options) as bench:
        service, root = bench.server_config, bench.project.root
        stored = service.find(name, user=user)
        place, what = short_path(str(stored.path), root), service.describe(stored)
        if not confirm(visible(f"Remove {name} from {place}?"), yes=yes or not sys.stdin.isatty()):
            notice("Nothing was removed.")
            return 1
        service.remove(stored)
        done = visible(f"Removed {name} from {place}: {what}")
        say_json({"name": name, "path": str(stored.path)}) if as_json else say(done)
        for state in bench.servers.states():
            if state.name == name and state.source != "demo":
                notice(f'{short_path(state.source, root)} has a "{name}" too, which is now used.')
    return 0
