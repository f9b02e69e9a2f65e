"""`servers restart`, `watch` and `lint`: the commands for a server's author."""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.cli.commands.servers.failure import report_failure
from workbench.cli.shared import completion
from workbench.cli.shared.console import notice, say, say_json
from workbench.cli.shared.options import json_option
from workbench.cli.shared.run_output import within_budget
from workbench.cli.shared.session import workbench_command
from workbench.core import Workbench
from workbench.errors import CallError
from workbench.servers.output.details import short_path
from workbench.servers.output.findings import Severity, findings_text, findings_total
from workbench.text import plural, visible

if TYPE_CHECKING:
    from workbench.services.server_dev import Restart


@click.command("restart")
@click.argument("name", shell_complete=completion.server_names)
@json_option
@workbench_command()
async def restart(bench: Workbench, name: str, as_json: bool) -> int:
    """Restart a server in every process of the project, and show what changed."""
    outcome = await bench.server_dev.restart(name)
    say_json(outcome.to_json()) if as_json else _show_restart(bench, outcome)
    return int(outcome.failed)


@click.command("watch")
@click.argument("name", shell_complete=completion.server_names)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each restart.")
@workbench_command()
async def watch(bench: Workbench, name: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Restart a local server whenever its source is saved, until Ctrl+C.

    PATH is a file or a folder. By default it is taken from the server's command.
    """
    sources = bench.server_dev.sources(name, paths)
    try:
        await bench.servers.connect(name)
    except CallError:
        report_failure(bench, bench.servers.state(name))

    def ready() -> None:
        notice(f"Watching {', '.join(map(str, sources))}. Ctrl+C stops.")

    async with contextlib.aclosing(bench.server_dev.restart_on_save(name, sources, ready)) as saves:
        async for saved, outcome in saves:
            names = (short_path(str(path), bench.project.root) for path in saved[:5])
            notice(f"Saved: {', '.join(names)}")
            say(json.dumps(outcome.to_json())) if as_json else _show_restart(bench, outcome)


def _show_restart(bench: Workbench, outcome: "Restart") -> None:
    state, changes = outcome.state, outcome.changes
    if outcome.error:
        report_failure(bench, state)
    else:
        cost = f"{plural(state.tools, 'tool')}, {plural(state.tokens, 'token')}"
        say(visible(f"Restarted {state.name}: {cost}."))
    if changes:
        say(visible("\n  ".join([changes.summary(), *map(str, (*changes.tools, *changes.broken))])))
    for other in outcome.elsewhere:
        if other.error:
            notice(f"Not restarted for {other.process}: {other.error}")
        else:
            say(visible(f"Restarted for {other.process} too."))


@click.command("lint")
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completion.server_names)
@json_option
@workbench_command()
async def lint(bench: Workbench, names: tuple[str, ...], as_json: bool) -> int:
    """Review tools' definitions for what is costly or hard for an agent.

    The exit status is 1 if there is an error.
    """
    findings = await bench.server_dev.lint(names)
    if as_json:
        say_json([finding.to_json() for finding in findings])
    else:
        if findings:
            say(within_budget(bench, visible(findings_text(findings))))
        notice(findings_total(findings))
    return int(any(finding.severity is Severity.ERROR for finding in findings))
