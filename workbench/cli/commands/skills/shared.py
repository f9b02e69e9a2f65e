"""What several `skills` commands use."""

from dataclasses import replace
from typing import Any

import click

from workbench.catalog.tools.names import python_name
from workbench.cli.shared.console import notice, say, say_json
from workbench.cli.shared.run_options import build_request
from workbench.runs.model.request import RunRequest
from workbench.skills.model.results import EditResult
from workbench.skills.model.skill import Skill

# For a command that asks nothing, so that a script may pass --yes to all alike.
ignored_yes_option = click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)


def report(result: EditResult, message: str, as_json: bool, **more: Any) -> None:
    """Print an edit's notes, and then the message or the skill as JSON."""
    for note in result.notes:
        notice(f"note: {note}")
    if as_json:
        say_json(result.skill.to_json() | {"notes": result.notes, **more})
    else:
        say(message)


def request_to_run(skill: Skill, pairs: tuple[str, ...], terms: dict[str, Any]) -> RunRequest:
    """Build the request that runs a skill. `--arg zip=10115` stays text for a `str` parameter."""
    parameters = skill.signature.parameters if skill.signature else ()
    names = {p.name for p in parameters}
    pairs = tuple(_as_parameter(pair, names) for pair in pairs)
    request = build_request(skill.call(), pairs, terms)
    typed = dict(pair.split("=", 1) for pair in pairs)
    texts = {p.name for p in parameters if p.type.removesuffix(" | None") == "str"}
    scalars = {name for name, value in request.args.items() if type(value) in (int, float, bool)}
    return replace(request, args=request.args | {name: typed[name] for name in texts & scalars})


def _as_parameter(pair: str, parameters: set[str]) -> str:
    """Rename `from=` or `page-size=` to the Python parameter that promotion made of it."""
    name, equals, text = pair.partition("=")
    return python_name(name) + equals + text if name and python_name(name) in parameters else pair
