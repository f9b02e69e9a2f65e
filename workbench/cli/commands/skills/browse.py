"""`mcp-workbench skills`: listing, showing, running, testing and checking them."""

import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from workbench.catalog.tools.signatures import first_sentence
from workbench.cli.commands.skills import create, curate, take
from workbench.cli.commands.skills.shared import request_to_run
from workbench.cli.shared import completion
from workbench.cli.shared.console import confirm, fit_to_terminal, notice, say, say_json, table
from workbench.cli.shared.follow import run_and_show
from workbench.cli.shared.options import Group, common_options, json_option, yes_option
from workbench.cli.shared.output_file import output_option
from workbench.cli.shared.run_options import arg_option, limit_options
from workbench.cli.shared.session import open_for_skills, with_workbench
from workbench.core import Workbench
from workbench.errors import StorageError
from workbench.project.options import Options
from workbench.runs.model.record import RunStats, timestamp
from workbench.skills.model.results import TestResult, TestUpdate
from workbench.skills.model.skill import PINS, Skill
from workbench.skills.model.summary import SkillSummary
from workbench.text import Json, decode, plural, visible


@click.group("skills", cls=Group)
@common_options
def command(options: Options) -> None:
    """Make, add, test and curate skills."""


for _command in (*create.COMMANDS, *take.COMMANDS, *curate.COMMANDS):
    command.add_command(_command)


@command.command("list")
@click.option("--own", is_flag=True, help="Leave out the bundled skills.")
@json_option
@common_options
def list_skills(options: Options, own: bool, as_json: bool) -> None:
    """List the project's skills, then the bundled ones, with agents' use of each."""
    with open_for_skills(options) as bench:
        skills = bench.skills.summaries(bundled=not own)
        try:
            uses = bench.skills.stats(agents_only=True)
        except StorageError as error:
            notice(f"Agents' use is not shown. {error}")
            uses = {}
    if as_json:
        say_json([skill.to_json() | _use_json(uses.get(skill.name)) for skill in skills])
    elif not skills:
        notice("There are no skills yet. Make one with `mcp-workbench skills promote`, or `add`.")
    else:
        used = ("agent runs", "failed", "last") if uses else ()
        header = ("skill", "version", "status", "from", *used, "description")
        say(fit_to_terminal(table(header, (_row(skill, uses) for skill in skills))))
        for skill in skills:
            if skill.problem:
                say(visible(f"{skill.name}: {skill.problem}"))


def _row(skill: SkillSummary, uses: Mapping[str, RunStats]) -> tuple[object, ...]:
    origin = "bundled" if skill.bundled else "project"
    used: tuple[object, ...] = (None,) * 3 if uses else ()
    if use := uses.get(skill.name):
        used = use.runs, use.failures, time.strftime("%Y-%m-%d", time.localtime(use.last))
    about = first_sentence(skill.description, 120)
    return skill.name, skill.version, skill.status, origin, *used, about


def _use_json(use: RunStats | None) -> Json:
    return {
        "agent_runs": use.runs if use else 0,
        "agent_failures": use.failures if use else 0,
        "agent_last_run": timestamp(use.last) if use and use.last else None,
    }


@command.command()
@click.argument("name", shell_complete=completion.skill_names)
@json_option
@common_options
def show(options: Options, name: str, as_json: bool) -> None:
    """Print a skill's SKILL.md and its code."""
    with open_for_skills(options) as bench:
        skill = bench.skills.get(name).valid()
        text, changes = decode(skill.files[skill.manifest_file], name), bench.skills.changes(skill)
        origin = bench.skills.origins().get(skill.name)
    if as_json:
        shown = {"text": text, "code": skill.source, "diff": changes and changes.diff}
        say_json(skill.to_json() | shown | {"origin": origin and origin.to_json()})
        return
    say(text.rstrip())
    if skill.source is not None:
        say(f"\n--- {skill.script}\n{skill.source.rstrip()}")
    if others := sorted(skill.published.keys() - {skill.manifest_file, skill.script, PINS}):
        say("\n--- its other files\n" + "\n".join(others))
    if changes:
        say(f"\n--- changed since it was approved\n{changes.diff}")
    source = f", from {origin.label}" if origin else ""
    notice(f"{skill.status}, {plural(len(skill.cases), 'test')}, in {skill.path}{source}")


@command.command()
@click.argument("name", shell_complete=completion.skill_names)
@arg_option
@limit_options
@output_option
@json_option
@common_options
def run(
    options: Options,
    name: str,
    pairs: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    **terms: Any,
) -> int:
    """Run a skill. Each --arg is a keyword of its run()."""

    async def work(bench: Workbench) -> int:
        skill = bench.skills.get(name).valid()
        request = request_to_run(skill, pairs, terms)
        status = await run_and_show(bench, request, as_json=as_json, output=output)
        if skill.signature and not skill.signature.takes(request.args):
            notice(f"Each --arg is a keyword of {skill.module}.run{skill.signature.text}")
        return status

    return with_workbench(options, work)


@command.command()
@click.argument("names", nargs=-1, shell_complete=completion.skill_names)
@click.option("--all", "bundled", is_flag=True, help="The bundled skills too.")
@click.option("--update", is_flag=True, help="Expect what the recorded calls now give.")
@yes_option
@json_option
@common_options
def test(
    options: Options, names: tuple[str, ...], bundled: bool, update: bool, yes: bool, as_json: bool
) -> int:
    """Run skills' recorded tests, with no server.

    It takes the project's own skills, or the named ones.
    """
    results: list[TestResult] = []
    updates: list[TestUpdate] = []

    async def work(bench: Workbench) -> None:
        if update:
            bench.require_person("change a skill's tests")
        for skill in _chosen(bench, names, bundled):
            accepted: tuple[str, ...] = ()
            if update and not skill.problem and (names or bench.skills.owns(skill)):
                updates.append(await bench.skills.test_update(skill))
                tests, accepted = updates[-1].results, updates[-1].accepted
            else:
                tests = tuple(await bench.skills.test(skill))
            if not tests and skill.source is not None:
                notice(f"{skill.name} has no tests.")
            for result in [] if as_json else tests:
                mark = "ok  " if result.passed else "new " if result.case in accepted else "FAIL"
                say(f"{mark}  {result.skill}: {result.case}")
                for line in result.diff.splitlines():
                    say(f"      {line}")
            results.extend(tests)

    with_workbench(options, work, notices=False)
    changing = [change for change in updates if change.files]
    updated = _accept(options, changing, yes or as_json, as_json)
    passed = sum(result.passed for result in results)
    failed = len(results) - passed - len(updated)
    if as_json:
        done = {"passed": True, "updated": True}
        say_json(
            [
                result.to_json() | (done if (result.skill, result.case) in updated else {})
                for result in results
            ]
        )
    notice(f"{passed} passed, " + f"{len(updated)} updated, " * update + f"{failed} failed")
    return 1 if failed else 0


def _accept(
    options: Options, updates: list[TestUpdate], yes: bool, as_json: bool
) -> set[tuple[str, str]]:
    """Save the updates, after asking at a terminal. Return each skill and case that was saved."""
    for update in updates:
        if update.manifest_diff and not as_json:
            say(f"{update.skill.name}:\n{update.manifest_diff}")
    if not (updates and confirm("Accept these changes?", yes=yes or not sys.stdin.isatty())):
        return set()
    with open_for_skills(options) as bench:
        for update in updates:
            for note in bench.skills.accept(update).notes:
                notice(f"note: {update.skill.name}: {note}")
    return {(update.skill.name, case) for update in updates for case in update.accepted}


@command.command()
@click.argument("names", nargs=-1, shell_complete=completion.skill_names)
@click.option("--all", "bundled", is_flag=True, help="The bundled skills too.")
@json_option
@common_options
def check(options: Options, names: tuple[str, ...], bundled: bool, as_json: bool) -> int:
    """Compare what skills use with the servers' tools as they are now.

    It takes the project's own skills, or the named ones.
    """

    async def work(bench: Workbench) -> int:
        skills = _chosen(bench, names, bundled)
        findings = [finding for skill in skills for finding in await bench.skills.check(skill)]
        errors = sum(finding.is_error for finding in findings)
        if as_json:
            say_json([finding.to_json() for finding in findings])
        for finding in [] if as_json else findings:
            say(f"{finding.skill}: {finding.severity}: {finding.message}")
        counts = ((len(skills), "skill"), (errors, "error"), (len(findings) - errors, "warning"))
        notice(", ".join(plural(*count) for count in counts))
        return 1 if errors else 0

    return with_workbench(options, work)


def _chosen(bench: Workbench, names: tuple[str, ...], bundled: bool) -> list[Skill]:
    if names:
        return [bench.skills.get(name) for name in dict.fromkeys(names)]
    chosen = list(bench.skills.list(bundled=bundled))
    if not chosen:
        notice("This project has no skills of its own. --all takes the bundled ones.")
    return chosen
