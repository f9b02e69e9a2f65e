"""`mcp-workbench skills promote`, `record` and `add-test`: making skills and tests from runs."""

from typing import Any

import click

from workbench.cli.commands.skills.shared import report, request_to_run
from workbench.cli.shared import completion
from workbench.cli.shared.console import notice, say, say_json
from workbench.cli.shared.inputs import read_script
from workbench.cli.shared.options import common_options, json_option
from workbench.cli.shared.run_options import arg_option, build_request, limit_options
from workbench.cli.shared.run_output import show
from workbench.cli.shared.session import with_workbench
from workbench.core import Workbench
from workbench.project.options import Options
from workbench.runs.model.record import RunStatus
from workbench.skills.model.results import EditResult

_case_option = click.option("--case", required=True, metavar="NAME", help="The test's name.")
_replace_option = click.option("--replace", "replacing", is_flag=True, help="Replace that test.")


@click.command()
@click.argument("run_id", shell_complete=completion.run_ids)
@click.option("--name", required=True, help="Lower-case letters, digits and hyphens.")
@click.option("--description", required=True, help="What it does, and when to use it.")
@click.option(
    "--param", "constants", multiple=True, metavar="CONSTANT", help="Make it a parameter."
)
@click.option("--replace", "replacing", is_flag=True, help="Make a new version of that skill.")
@click.option("--preview", is_flag=True, help="Show the skill, and write nothing.")
@json_option
@common_options
def promote(options: Options, run_id: str, preview: bool, as_json: bool, **given: Any) -> None:
    """Make a skill, with its first test, from a successful run.

    RUN_ID may be `last`, for your own newest run.
    """

    async def work(bench: Workbench) -> EditResult:
        return await bench.skills.promote(bench.runs.resolve_id(run_id), preview=preview, **given)

    result = with_workbench(options, work, notices=False)
    skill = result.skill
    if not as_json and (result.diff or preview):
        say(result.diff or f"{skill.manifest.text()}\n--- {skill.script}\n{skill.source}")
    state = "Its test passes." if skill.approved else "It is a draft until a person approves it."
    saved = f"Saved {skill.name} {skill.version} in {skill.path}. {state}"
    report(result, "Nothing was written." if preview else saved, as_json, diff=result.diff)


@click.command()
@click.argument("name", shell_complete=completion.own_skill_names)
@_case_option
@arg_option
@click.option(
    "--script",
    type=click.Path(allow_dash=True),
    metavar="FILE",
    help="Run this script, which imports the skill.",
)
@click.option("--fails", is_flag=True, help="The run is meant to fail: expect its error.")
@_replace_option
@limit_options
@json_option
@common_options
def record(
    options: Options,
    name: str,
    case: str,
    pairs: tuple[str, ...],
    script: str | None,
    fails: bool,
    replacing: bool,
    as_json: bool,
    **terms: Any,
) -> int:
    """Run a skill for real, and keep the recording as a test."""

    async def work(bench: Workbench) -> int:
        skill = bench.skills.editable(name, "change a skill's tests").valid()
        if script:
            request = build_request(read_script(script), pairs, terms)
        else:
            request = request_to_run(skill, pairs, terms)
        status = RunStatus.ERROR if fails else RunStatus.OK
        result = await bench.skills.record_test(skill, case, request, status, replacing=replacing)
        if isinstance(result, EditResult):
            report(result, f"Saved {skill.path}/tests/{case}.json. It passes.", as_json)
            return 0
        say_json(result.to_json()) if as_json else show(result)
        hint = " Pass --fails to expect this error." if result.status is RunStatus.ERROR else ""
        notice(f"No test was saved, since the run's status is {result.status}.{hint}")
        return 1

    return with_workbench(options, work)


@click.command("add-test")
@click.argument("name", shell_complete=completion.own_skill_names)
@click.argument("run_id", shell_complete=completion.run_ids)
@click.option("--case", metavar="NAME", help="The test's name. Default: run-RUN_ID.")
@_replace_option
@json_option
@common_options
def add_test(
    options: Options, name: str, run_id: str, case: str | None, replacing: bool, as_json: bool
) -> None:
    """Keep an earlier run as a test of a skill.

    The run is of the skill itself, or of a script that imports it.
    """

    async def work(bench: Workbench) -> None:
        run = bench.runs.resolve_id(run_id)
        test = case or f"run-{run}"
        result = await bench.skills.add_test(name, run, test, replacing=replacing)
        report(result, f"Saved {result.skill.path}/tests/{test}.json. It passes.", as_json)

    with_workbench(options, work, notices=False)


COMMANDS = (promote, record, add_test)
