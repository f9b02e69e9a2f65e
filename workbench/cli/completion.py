"""`completion`: the script for a shell, and the names that it offers from a project."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from workbench.cli.common import common_options
from workbench.cli.console import clipped, say
from workbench.errors import WorkbenchError
from workbench.project.options import Options
from workbench.text import visible

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from workbench.core import Workbench

Completer = Callable[[click.Context, click.Parameter, str], "list[CompletionItem]"]

# A shell puts what it is offered on the command line unquoted, and servers choose these names.
_PLAIN = re.compile(r"[\w.@+/-]+")
# click's script for fish cuts a remark at its first comma, and that for zsh fails before compinit.
_AMENDS = {
    "fish": ('string split ","', 'string split --max 1 ","'),
    "zsh": (
        "    compdef ",
        "    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }\n    compdef ",
    ),
}


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@common_options
def command(options: Options, shell: str) -> None:
    """Print the script that makes Tab complete in a shell.

    \b
    bash, in ~/.bashrc:    eval "$(mcp-workbench completion bash)"
    zsh, in ~/.zshrc:      eval "$(mcp-workbench completion zsh)"
    fish, in config.fish:  mcp-workbench completion fish | source
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script is not None
    root = click.get_current_context().find_root().command
    source = script(root, {}, "mcp-workbench", "_MCP_WORKBENCH_COMPLETE").source()
    say(source.replace(*_AMENDS[shell]) if shell in _AMENDS else source)


def _offering(names: Callable[["Workbench"], Mapping[str, str]]) -> Completer:
    """Names with a remark each, from what is on disk: completing starts no server."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from workbench.core import Workbench  # Some commands that complete need no core to run.

        try:
            found = names(Workbench(_options(context)))
        except (WorkbenchError, OSError):
            return []
        return [
            CompletionItem(name, help=_remark(remark))
            for name, remark in found.items()
            if name.startswith(typed) and _PLAIN.fullmatch(name)
        ]

    return complete


def _options(context: click.Context | None) -> Options:
    """No command runs while completing, so the common options have not been gathered."""
    given: dict[str, Any] = {}
    while context:
        given = {name: it for name, it in context.params.items() if it} | given
        context = context.parent
    project, configs = given.get("project"), given.get("configs", ())
    return Options(
        project.expanduser() if project else None,
        tuple(it.expanduser() for it in configs),
        demo="demo" in given,
        agent=given.get("agent"),
    )


def _remark(text: str) -> str | None:
    return clipped(visible(" ".join(text.split())), 60) or None


def _runs(bench: "Workbench") -> dict[str, str]:
    runs = map(bench.shown_summary, bench.journal.runs(30))
    return {it.id: f"{it.status}: {it.title}" for it in runs}


def _skills(bench: "Workbench", *, own: bool) -> dict[str, str]:
    listing = bench.skills.own if own else bench.skills.all
    return {it.name: it.description for it in listing(agent=bench.options.agent is not None)}


def _agents(bench: "Workbench") -> dict[str, str]:
    from workbench.agents.known import agents

    return {it.name: "" for it in agents()}


def _packages(bench: "Workbench") -> dict[str, str]:
    from workbench.project.pins import read_pins

    return {name: it.version for name, it in read_pins(bench.project.packages_file).items()}


server_names = _offering(lambda bench: dict.fromkeys(bench.servers.names(), ""))
tool_ids = _offering(lambda bench: {it.id: it.description for it in bench.catalog.tools()})
run_ids = _offering(_runs)
skill_names = _offering(lambda bench: _skills(bench, own=False))
own_skill_names = _offering(lambda bench: _skills(bench, own=True))
agent_names = _offering(_agents)
package_names = _offering(_packages)
