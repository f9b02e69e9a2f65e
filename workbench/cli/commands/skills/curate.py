"""`mcp-workbench skills approve`, `revert`, `rename` and the other commands that manage skills."""

from typing import Any

import click

from workbench.cli.commands.skills.shared import ignored_yes_option, report
from workbench.cli.shared import completion
from workbench.cli.shared.console import confirm, notice, say, say_json
from workbench.cli.shared.options import common_options, json_option, yes_option
from workbench.cli.shared.session import open_for_skills, workbench_command
from workbench.core import Workbench
from workbench.project.options import Options
from workbench.skills.model.results import EditResult
from workbench.skills.model.skill import INSTALL_FOLDERS


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@ignored_yes_option
@json_option
@common_options
def approve(options: Options, name: str, as_json: bool) -> None:
    """Let agents find and run a skill as it is now.

    `skills show` prints it for review.
    """
    with open_for_skills(options) as bench:
        result = bench.skills.approve(name)
    if result.diff and not as_json:
        say(result.diff)
    report(result, f"Approved {result.skill.name}.", as_json)


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@json_option
@common_options
def revert(options: Options, name: str, as_json: bool) -> None:
    """Bring back the version of a skill that you last approved.

    A copy of the draft stays in the project's private folder.
    """
    with open_for_skills(options) as bench:
        result = bench.skills.revert(name)
    if not as_json:
        say(result.diff)
    report(result, f"{result.skill.name} is the approved version again.", as_json, diff=result.diff)


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@click.argument(
    "successor", metavar="[REPLACEMENT]", required=False, shell_complete=completion.skill_names
)
@click.option(
    "--replacement",
    "--use",
    "use",
    metavar="NAME",
    shell_complete=completion.skill_names,
    help="The skill to use instead.",
)
@click.option("--undo", is_flag=True, help="Put it back in use.")
@json_option
@common_options
def deprecate(
    options: Options, name: str, successor: str | None, use: str | None, undo: bool, as_json: bool
) -> None:
    """Take a skill out of search, and warn whoever still imports it."""
    with open_for_skills(options) as bench:
        skills = bench.skills
        result = skills.restore(name) if undo else skills.deprecate(name, use or successor)
    report(result, result.skill.warning or f"{result.skill.name} is in use again.", as_json)


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@click.argument("new_name")
@json_option
@common_options
def rename(options: Options, name: str, new_name: str, as_json: bool) -> None:
    """Rename a skill, also in the project's skills that import it."""
    with open_for_skills(options) as bench:
        report(bench.skills.rename(name, new_name), f"Renamed {name} to {new_name}.", as_json)


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@yes_option
@json_option
@common_options
def delete(options: Options, name: str, yes: bool, as_json: bool) -> int:
    """Remove a skill. A copy stays in the project's private folder."""
    with open_for_skills(options) as bench:
        skill = bench.skills.editable(name, "delete a skill")
        for note in bench.skills.importer_notes(skill):
            notice(f"note: {note}")
        agreed = confirm(f"Delete {skill.name}?", yes=yes)
        kept, notes = bench.skills.delete(skill) if agreed else (None, ())
    for note in notes:
        notice(f"note: {note}")
    if as_json:
        say_json({"name": skill.name, "deleted": agreed, "copy": str(kept) if kept else None})
    else:
        say(f"Deleted {skill.name}. A copy is in {kept}." if kept else "Nothing was deleted.")
    return 0 if kept else 1


@click.command()
@click.argument("name", shell_complete=completion.skill_names)
@json_option
@common_options
def copy(options: Options, name: str, as_json: bool) -> None:
    """Copy a bundled skill into the project, where it can be changed."""
    with open_for_skills(options) as bench:
        skill = bench.skills.copy(name)
    report(EditResult(skill), f"Copied {skill.name} to {skill.path}.", as_json)


@click.command()
@click.argument("names", nargs=-1, required=True, shell_complete=completion.skill_names)
@click.option(
    "--to",
    "places",
    multiple=True,
    type=click.Choice(list(INSTALL_FOLDERS)),
    help="Only .agents/skills, or only .claude/skills.",
)
@click.option("--user", is_flag=True, help="Under the home folder, not in the project.")
@click.option("--force", is_flag=True, help="Replace a skill of that name that is there.")
@ignored_yes_option
@json_option
@common_options
def install(options: Options, names: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Put approved skills where agents look for skills."""
    installed = []
    with open_for_skills(options) as bench:
        for skill in [bench.skills.get(name).valid() for name in names]:
            for path in bench.skills.install(skill, **where):
                installed.append({"skill": skill.name, "path": str(path)})
                if not as_json:
                    say(f"Installed {skill.name} in {path}.")
    if as_json:
        say_json(installed)


@click.command()
@click.argument("name")
@click.argument("server", required=False, shell_complete=completion.server_names)
@click.option("--remove", is_flag=True, help="Remove that alias.")
@json_option
@workbench_command(notices=False)
async def alias(
    bench: Workbench, name: str, server: str | None, remove: bool, as_json: bool
) -> None:
    """Have NAME, in skills and scripts, stand for one of this project's servers.

    It edits [aliases] in the settings.
    """
    if remove == (server is not None):
        raise click.UsageError("Give either a SERVER or --remove.")
    bench.config.set_alias(name, server)
    aliases = dict(bench.settings.aliases)
    if as_json:
        say_json(aliases)
    else:
        say(f"Removed the alias {name}." if remove else f"{name} now stands for {aliases[name]}.")


COMMANDS = (alias, approve, revert, deprecate, rename, delete, copy, install)
