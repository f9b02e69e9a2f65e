"""`servers`: lists, shows and imports servers, signs in to them, and shows their logs."""

import contextlib
import threading
from pathlib import Path

import click

from workbench.cli.commands.servers import develop, edit
from workbench.cli.commands.servers.failure import report_failure
from workbench.cli.shared import completion
from workbench.cli.shared.console import confirm, notice, say, say_json, say_table
from workbench.cli.shared.options import Group, common_options, json_option, yes_option
from workbench.cli.shared.run_output import within_budget
from workbench.cli.shared.session import with_workbench, workbench_command
from workbench.core import Workbench
from workbench.errors import CallError
from workbench.project.options import Options
from workbench.servers.model import ServerState, ServerStatus
from workbench.servers.output.details import short_path
from workbench.services.caller import Caller
from workbench.text import plural, visible

_cached_option = click.option(
    "--cached", is_flag=True, help="Show the cached state; start no server."
)


@click.group("servers", cls=Group, invoke_without_command=True, subcommand_metavar="[COMMAND]")
@_cached_option
@json_option
@common_options
def command(options: Options, cached: bool, as_json: bool) -> None:
    """List, add, inspect, restart and lint servers.

    With no command, connects to each server and lists it.
    """
    if click.get_current_context().invoked_subcommand is None:
        _list(options, cached, as_json)


@command.command("list")
@_cached_option
@json_option
@common_options
def list_servers(options: Options, cached: bool, as_json: bool) -> None:
    """Connect to each server and list it, as `servers` alone does."""
    _list(options, cached, as_json)


def _list(options: Options, cached: bool, as_json: bool) -> None:
    async def work(bench: Workbench) -> None:
        states = bench.servers.states() if cached else await bench.servers.connect_all()
        if as_json:
            say_json([state.to_json() for state in states])
        elif states:
            _show(states, bench.project.root)
        else:
            notice("There are no servers. Run `servers add`, or `servers import`.")

    with_workbench(options, work)


for _subcommand in (edit.add, edit.remove, develop.restart, develop.watch, develop.lint):
    command.add_command(_subcommand)


def _show(states: list[ServerState], root: Path) -> None:
    rows = [
        (s.name, s.status, s.tools, s.tokens, s.transport, short_path(s.source, root))
        for s in states
    ]
    say_table(("server", "status", "tools", "tokens", "transport", "source"), rows)
    tools, tokens = sum(state.tools for state in states), sum(state.tokens for state in states)
    say(f"\n{plural(tools, 'tool')}, whose definitions take {tokens:,} tokens.")
    for state in states:
        if state.error and state.status is not ServerStatus.UNTRUSTED:  # Those had a notice.
            say(visible(f"{state.name}: {state.error}"))


@command.command("show")
@click.argument("name", shell_complete=completion.server_names)
@json_option
@workbench_command()
async def show(bench: Workbench, name: str, as_json: bool) -> None:
    """Connect to a server, and show what it offers and what that costs."""
    with contextlib.suppress(CallError):
        await bench.servers.cache_entries(name)
    details = await bench.servers.details(name)
    if as_json:
        say_json(details.to_json())
        return
    lines = [
        f"{label:<9}{text}" for label, text in [("state", details.state.status), *details.fields()]
    ]
    if details.info and details.info.instructions:
        lines += ["", "Its instructions:", details.info.instructions]
    say(within_budget(bench, visible("\n".join([name, *lines]))))
    if details.state.error:
        report_failure(bench, details.state)


@command.command("import")
@click.argument("names", metavar="[AGENT]...", nargs=-1, shell_complete=completion.agent_names)
@yes_option
@json_option
@common_options
def import_servers(options: Options, names: tuple[str, ...], yes: bool, as_json: bool) -> int:
    """Copy your agents' servers to your own list, which every project reads."""
    from workbench.services.agents import AgentService, describe_import

    agents = AgentService(options, Caller(options.agent))
    servers, notes = agents.find_imports(names)
    show = notice if as_json else say
    for note in notes:
        notice(note)
    for server in servers:
        show(describe_import(server))
    count = plural(len(servers), "server")
    agreed = not servers or confirm(f"Import {count}?", yes=yes)
    if servers and agreed:
        show(f"Imported {count} into {agents.import_servers(servers)}")
    else:
        show("Nothing was imported." if servers else "Your agents have no servers that are new.")
    if as_json:
        rows = [{"name": s.name, "agent": s.agent, "source": str(s.source)} for s in servers]
        say_json(rows if agreed else [])
    return 0 if agreed else 1


@command.command("login")
@click.argument("name", shell_complete=completion.server_names)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@json_option
@workbench_command()
async def login(bench: Workbench, name: str, no_browser: bool, as_json: bool) -> int:
    """Sign in to a remote server with OAuth."""

    def show_url(url: str) -> None:
        import webbrowser

        notice(f"To sign in to {name}, open this page:\n{url}")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    try:
        await bench.servers.login(name, show_url)
    except CallError as error:
        say_json({"name": name, "error": str(error)}) if as_json else notice(f"error: {error}")
        return 1
    state = bench.servers.state(name)
    message = f"Signed in to {name}: {plural(state.tools, 'tool')}."
    say_json(state.to_json()) if as_json else say(message)
    return 0


@command.command("logout")
@click.argument("name", shell_complete=completion.server_names)
@json_option
@workbench_command()
async def logout(bench: Workbench, name: str, as_json: bool) -> None:
    """Forget a server's OAuth tokens."""
    bench.servers.logout(name)
    say_json({"name": name}) if as_json else say(f"No login to {name} is kept.")


@command.command("log")
@click.argument("name", shell_complete=completion.server_names)
@json_option
@workbench_command()
async def log(bench: Workbench, name: str, as_json: bool) -> None:
    """Start a server, and show what it writes to stderr."""
    with contextlib.suppress(CallError):
        await bench.servers.connect(name)
    text = within_budget(bench, "\n".join(bench.servers.log(name)))
    say_json(text.splitlines()) if as_json else say(text)
    if error := bench.servers.state(name).error:
        notice(f"{name}: {error}")
