"""`mcp-workbench skills browse`, `add` and `update`: taking skills from elsewhere."""

import asyncio
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from workbench.catalog.tools.signatures import first_sentence
from workbench.cli.commands.skills.shared import ignored_yes_option
from workbench.cli.shared import completion
from workbench.cli.shared.console import confirm, fit_to_terminal, notice, say, say_json, table
from workbench.cli.shared.options import common_options, json_option
from workbench.cli.shared.session import open_for_skills, with_workbench
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.project.options import Options
from workbench.skills.model.origin import Incoming, Offer, Update, UpdateState
from workbench.text import plural, visible

if TYPE_CHECKING:
    from workbench.services.skill_sources import SkillSources

_REVIEW = "Read each with `mcp-workbench skills show NAME`, then `check`, `test` and `approve` it."
_LEFT_BEHIND = (UpdateState.EDITED, UpdateState.FAILED)
_ref_option = click.option("--ref", metavar="REF", help="A branch, tag or commit.")
_skill_option = partial(click.option, "--skill", "names", multiple=True, metavar="NAME")


def _sources(bench: Workbench) -> "SkillSources":
    bench.skills.sources.may_prompt = sys.stdin.isatty()
    return bench.skills.sources


@click.command()
@click.argument("source", required=False)
@_skill_option(help="Print this skill's files.")
@_ref_option
@json_option
@common_options
def browse(
    options: Options, source: str | None, names: tuple[str, ...], ref: str | None, as_json: bool
) -> None:
    """List the skills that a source offers, and take none.

    SOURCE is a folder, a git URL or a configured server. Without it, every server is asked.
    """
    if source is None and (names or ref):
        raise click.UsageError("--skill and --ref go with a SOURCE.")
    if source and names:
        read = with_workbench(options, lambda bench: _sources(bench).read(source, names, ref))
        _print_files(read, as_json)
        return

    async def ask(sources: "SkillSources", server: str) -> list[Offer]:
        try:
            return await sources.browse(server)
        except WorkbenchError as error:
            notice(str(error))
            return []

    async def work(bench: Workbench) -> list[Offer]:
        bench.require_person("browse skills that are not approved")
        sources = _sources(bench)
        if source:
            return await sources.browse(source, ref)
        answers = await asyncio.gather(*(ask(sources, server) for server in sources.servers()))
        return [offer for offers in answers for offer in offers]

    offers = with_workbench(options, work, notices=source is None)
    if as_json:
        say_json([offer.to_json() for offer in offers])
    elif offers:
        rows = (
            (
                offer.name,
                offer.path if source else offer.source,
                offer.problem or first_sentence(offer.description),
            )
            for offer in offers
        )
        say(fit_to_terminal(table(("skill", "path" if source else "source", "description"), rows)))
    else:
        notice(f"{source} offers no skill." if source else "No server offers a skill.")


def _print_files(skills: list[Incoming], as_json: bool) -> None:
    texts = [
        {
            name: f"({len(data):,} bytes)" if b"\0" in data else data.decode(errors="replace")
            for name, data in sorted(new.skill.published.items())
        }
        for new in skills
    ]
    if as_json:
        say_json([_json(new) | {"files": files} for new, files in zip(skills, texts, strict=True)])
        return
    for new, files in zip(skills, texts, strict=True):
        for name, text in files.items():
            say(f"--- {new.skill.name}/{name}\n{text.rstrip()}\n")


@click.command()
@click.argument("source")
@_skill_option(help="Only this skill, by its name or its path in the source.")
@_ref_option
@click.option("--replace", "replacing", is_flag=True, help="Replace a skill of the same name.")
@click.option("--keep-going", is_flag=True, help="Skip a skill that is refused, and take the rest.")
@ignored_yes_option
@json_option
@common_options
def add(
    options: Options,
    source: str,
    names: tuple[str, ...],
    ref: str | None,
    as_json: bool,
    **how: bool,
) -> None:
    """Take skills from a folder, a git URL or a configured server, as drafts."""
    added = with_workbench(
        options, lambda bench: _sources(bench).add(source, names, ref, **how), notices=False
    )
    for reason in added.skipped:
        notice(f"skipped {reason}")
    for note in (note for new in added.skills for note in new.notes):
        notice(f"note: {note}")
    if as_json:
        say_json([_json(new) for new in added.skills])
        return
    for new in added.skills:
        say(f"Added {new.skill.name} in {new.skill.path}.")
    drafts = plural(sum(not new.skill.approved for new in added.skills), "draft")
    notice(f"{drafts} from {added.skills[0].origin.label}. {_REVIEW}")


def _json(new: Incoming) -> dict[str, object]:
    return new.skill.to_json() | {"origin": new.origin.to_json(), "notes": new.notes}


@click.command()
@click.argument("names", nargs=-1, shell_complete=completion.own_skill_names)
@click.option("--ref", metavar="REF", help="Follow this branch, tag or commit from now on.")
@click.option("--preview", is_flag=True, help="Show the differences, and write nothing.")
@click.option("--force", is_flag=True, help="Overwrite edits made here. A copy is kept.")
@ignored_yes_option
@json_option
@common_options
def update(
    options: Options,
    names: tuple[str, ...],
    ref: str | None,
    preview: bool,
    force: bool,
    as_json: bool,
) -> int:
    """Take the newer version of skills from their sources, as drafts.

    It takes all that `skills add` took, or the named ones. It exits with 1 if any is left behind.
    """
    found = with_workbench(
        options, lambda bench: _sources(bench).updates(names, ref), notices=False
    )
    done = []
    with open_for_skills(options) as bench:
        for outcome in found:
            if outcome.changes.diff and not as_json:
                say(f"{outcome.name}:\n{outcome.changes.diff}")
            overwrite = force
            if (
                outcome.state is UpdateState.EDITED
                and sys.stdin.isatty()
                and not (preview or as_json)
            ):
                question = f"{outcome.name} was edited here. Overwrite the edits? A copy is kept."
                overwrite = confirm(question, yes=force)
            done.append(
                outcome if preview else bench.skills.sources.apply(outcome, overwrite=overwrite)
            )
            if not as_json:
                _report(done[-1])
    if as_json:
        say_json([outcome.to_json() for outcome in done])
    elif not done:
        notice("No skill has a source. `mcp-workbench skills add` takes some.")
    elif any(outcome.state is UpdateState.UPDATED for outcome in done):
        notice(f"{_REVIEW} `skills revert NAME` brings back the version that you approved.")
    return int(any(outcome.state in _LEFT_BEHIND for outcome in done))


def _report(update: Update) -> None:
    name, where = update.name, update.incoming and update.incoming.origin.label
    messages = {
        UpdateState.CURRENT: f"{name} is up to date.",
        UpdateState.AVAILABLE: f"{name} has a newer version in {where}.",
        UpdateState.UPDATED: f"Updated {name} from {where}.",
        UpdateState.EDITED: f"{name} was edited here, so it is left as it is. --force overwrites "
        "the local edits, and keeps a copy.",
        UpdateState.FAILED: f"{name} cannot be updated. {update.error}",
    }
    (notice if update.state in _LEFT_BEHIND else say)(visible(messages[update.state]))
    for note in () if update.state is UpdateState.CURRENT else update.notes:
        notice(f"note: {note}")


COMMANDS = (browse, add, update)
