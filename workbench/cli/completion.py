"""`completion`: the script for a shell, and the names that it offers from a project."""

import re
from collections.abc import Callable, Iterable

import click

from workbench.cli.common import common_options
from workbench.cli.console import say
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.project.options import Options

# A shell puts what it is offered on the command line unquoted, and servers choose these names.
_PLAIN = re.compile(r"[\w.@+/-]+")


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
    say(script(root, {}, "mcp-workbench", "_MCP_WORKBENCH_COMPLETE").source())


def _offering(
    names: Callable[[Workbench], Iterable[str]],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """From what is on disk: completing starts no server."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        given = context.params
        options = Options(
            given.get("project"), given.get("configs") or (), demo=bool(given.get("demo"))
        )
        try:
            found = list(names(Workbench(options)))
        except WorkbenchError:
            return []
        return [it for it in found if it.startswith(typed) and _PLAIN.fullmatch(it)]

    return complete


server_names = _offering(lambda bench: bench.servers.names())
tool_ids = _offering(lambda bench: (it.id for it in bench.catalog.tools()))
run_ids = _offering(lambda bench: (it.id for it in bench.journal.runs(30)))
