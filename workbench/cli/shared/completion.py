"""The names that shell completion offers from a project."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from workbench.errors import WorkbenchError
from workbench.project.options import Options
from workbench.text import clipped, visible

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from workbench.core import Workbench

Completer = Callable[[click.Context, click.Parameter, str], "list[CompletionItem]"]

# A shell puts what it is offered on the command line unquoted, and servers choose these names.
_SHELL_SAFE = re.compile(r"[\w.@+/-]+")


def _completer(names: Callable[["Workbench"], Mapping[str, str]]) -> Completer:
    """Make a completer from names and descriptions. They come from disk: no server starts."""

    def complete(context: click.Context, _: click.Parameter, prefix: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from workbench.core import Workbench  # Some commands that complete need no core to run.

        try:
            candidates = names(Workbench(_options(context)))
        except (WorkbenchError, OSError):
            return []
        return [
            CompletionItem(name, help=_description(text))
            for name, text in candidates.items()
            if name.startswith(prefix) and _SHELL_SAFE.fullmatch(name)
        ]

    return complete


def _options(context: click.Context | None) -> Options:
    """Read the common options from the contexts, since no command runs during completion."""
    given: dict[str, Any] = {}
    while context:
        given = {name: value for name, value in context.params.items() if value} | given
        context = context.parent
    project, configs = given.get("project"), given.get("configs", ())
    return Options(
        project.expanduser() if project else None,
        tuple(path.expanduser() for path in configs),
        demo="demo" in given,
        agent=given.get("agent"),
    )


def _description(text: str) -> str | None:
    return clipped(visible(" ".join(text.split())), 60) or None


server_names = _completer(lambda bench: dict.fromkeys(bench.servers.names(), ""))
tool_ids = _completer(lambda bench: {tool.id: tool.description for tool in bench.catalog.tools()})
run_ids = _completer(lambda bench: {r.id: f"{r.status}: {r.title}" for r in bench.runs.list(30)})
skill_names = _completer(lambda bench: {s.name: s.description for s in bench.skills.summaries()})
own_skill_names = _completer(
    lambda bench: {s.name: s.description for s in bench.skills.summaries(bundled=False)}
)
agent_names = _completer(lambda bench: dict.fromkeys(bench.agents.names(), ""))
package_names = _completer(lambda bench: {pin.name: pin.version for pin in bench.packages.pins()})
