"""The Skills view's actions. Each asks its questions, calls the service and reports the result."""

import ast
import asyncio
import contextlib
import time
from functools import partial
from typing import Any, TypeVar

from textual.app import App
from textual.screen import Screen

from workbench.errors import WorkbenchError
from workbench.runs.model.record import RunRecord, title_of
from workbench.skills.model.manifest import checked_name
from workbench.skills.model.results import EditResult
from workbench.skills.model.signature import Parameter
from workbench.skills.model.skill import INSTALL_FOLDERS, MANIFEST, Skill, SkillStatus
from workbench.text import Json, compact, plural
from workbench.tui import messages
from workbench.tui.bridge import Bridge
from workbench.tui.dialogs.basic import AskText, Choose, Confirm, EditJson
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.keys import key_of
from workbench.tui.skills.card import Card, SkillChecks
from workbench.tui.skills.dialogs import EditFile, ReviewChange
from workbench.tui.widgets.styled_text import Part

T = TypeVar("T")

_RUNS_SEARCHED = 200
_BLANKS: dict[str, Any] = {"str": "", "int": 0, "float": 0, "list": [], "dict": {}, "bool": False}


class SkillActions:
    """The actions on a skill. Each returns the skill to select, if it made or changed one."""

    def __init__(self, app: App[Any], bridge: Bridge) -> None:
        self._app, self._bridge, self._skills = app, bridge, bridge.bench.skills
        self._given: dict[str, Json] = {}  # Each skill's last arguments.

    async def approve(self, skill: Skill) -> Skill | None:
        changes = await asyncio.to_thread(self._skills.changes, skill)
        card = Card(skill, checks=SkillChecks((), (), changes, False))
        changed = [Part("Since you approved it\n", "bold cyan"), *card.changes(), Part("\n\n")]
        parts = [*(changed if changes else ()), *card.code()]
        if not await self._ask(
            ReviewChange(f"Let agents find and run {skill.name}?", parts, "Approve")
        ):
            return None
        approved = (await asyncio.to_thread(self._skills.approve, skill)).skill
        if not approved.approved:
            raise WorkbenchError(f"{skill.name} changed while you read it. Review it again.")
        return self._report(EditResult(approved), f"Approved {skill.name}.")

    async def run(self, skill: Skill) -> None:
        code, run = self._skills.get(skill.name).valid().call(), skill.signature
        args = {}
        for parameter in run.parameters if run else ():
            with contextlib.suppress(ValueError, SyntaxError, TypeError):
                args[parameter.name] = _starting_value(parameter)
        if run and (run.parameters or run.open_ended):
            names = {parameter.name for parameter in run.parameters}
            last = self._given.get(skill.name, {})
            args |= {name: value for name, value in last.items() if name in names or run.open_ended}
            given = await self._ask(EditJson(f"Run {skill.name}", args, f"run{run.text}", "Run"))
            if given is None:
                return
            args = self._given[skill.name] = given
        self._app.post_message(messages.RunScript(code, args, skill.name))

    async def open(self, skill: Skill, *, ask: bool = False) -> None:
        """Open the code in the Script view, with the first failing test, or else the first."""
        skill.valid().code()
        case = next(iter(skill.cases), None)
        if len(skill.cases) > 1:
            results = await self._bridge.call(self._skills.test(skill))
            choices = [
                Choice(test.case, test.case, key="passes" if test.passed else "fails")
                for test in sorted(results, key=lambda test: test.passed)
            ]
            case = (
                await self._pick("Open it with which test?", choices) if ask else choices[0].value
            )
            if case is None:
                return
        args = self._skills.case(skill, case).args
        self._app.post_message(
            messages.OpenSkill(skill.name, skill.path / skill.script, case, args)
        )
        keys = f"{key_of('script.run')} runs it offline, and {key_of('script.debug')} debugs it."
        self._app.post_message(messages.Toast(keys))

    async def accept(self, skill: Skill) -> Skill | None:
        update = await self._bridge.call(self._skills.test_update(skill))
        failed = [result for result in update.results if not result.passed]
        refused = [result for result in failed if result.case not in update.accepted]
        if not update.files:
            reason = refused[0].diff.rpartition("\n")[2] if refused else "No test fails."
            raise WorkbenchError(f"There is nothing to accept. {reason}")
        parts = []
        for result in failed:
            stays = " still fails" * (result in refused)
            parts += [Part(f"{result.case}{stays}\n", "red" if stays else "bold cyan")]
            parts += [Part(f"{result.diff}\n\n", language="diff")]
        parts.append(Part(update.manifest_diff, language="diff"))
        if not await self._ask(
            ReviewChange(f"Expect this of {skill.name} from now on?", parts, "Accept")
        ):
            return None
        saved = await asyncio.to_thread(self._skills.accept, update)
        what = plural(len(update.accepted), "test") if update.accepted else MANIFEST
        return self._report(saved, f"Updated {what}.")

    async def edit(self, skill: Skill) -> Skill | None:
        return await self._edit(skill, skill.script)

    async def describe(self, skill: Skill) -> Skill | None:
        named = (name for name in skill.files if name.lower() == MANIFEST.lower())
        return await self._edit(skill, next(named, MANIFEST))

    async def add_test(self, skill: Skill) -> Skill | None:
        runs = await asyncio.to_thread(self._skills.runs_of, skill)
        choices = [_run_choice(run, skill) for run in runs]
        if not choices:
            raise WorkbenchError(f"No recent run used {skill.name}. Run it first.")
        run_id = await self._pick("Which run?", choices)
        if not (run_id and (case := await self._name_test(skill, run_id))):
            return None
        result = await self._bridge.call(self._skills.add_test(skill, run_id, case, replacing=True))
        verb = "Replaced" if case in skill.cases else "Added"
        return self._report(result, f"{verb} the test {case}.")

    async def drop_test(self, skill: Skill) -> Skill | None:
        self._skills.editable(skill)
        if not skill.cases:
            raise WorkbenchError(f"{skill.name} has no tests.")
        case = await self._pick("Remove which test?", [Choice(name, name) for name in skill.cases])
        if not (case and await self._ask(Confirm(f"Remove the test {case}?", yes="Remove"))):
            return None
        result = await asyncio.to_thread(self._skills.remove_test, skill, case)
        return self._report(result, f"Removed the test {case}.")

    async def rename(self, skill: Skill) -> Skill | None:
        self._skills.editable(skill)
        detail = "The project's skills that import it will follow. Your scripts will not."
        name = await self._ask(AskText(f"Rename {skill.name}", skill.name, detail, checked_name))
        if not name or name == skill.name:
            return None
        result = await asyncio.to_thread(self._skills.rename, skill, name)
        return self._report(result, f"Renamed it to {name}.")

    async def deprecate(self, skill: Skill) -> Skill | None:
        self._skills.editable(skill)
        if skill.status is SkillStatus.DEPRECATED:
            restored = await asyncio.to_thread(self._skills.restore, skill)
            return self._report(restored, f"{skill.name} is in use again.")
        choices = [Choice("", "No replacement")] + [
            Choice(other.name, other.name, other.description)
            for other in self._skills.list()
            if other.status is SkillStatus.ACTIVE and other.name != skill.name
        ]
        other = await self._pick(f"Deprecate {skill.name}: what replaces it?", choices)
        if other is None:
            return None
        result = await asyncio.to_thread(self._skills.deprecate, skill, other or None)
        return self._report(result, f"Deprecated {skill.name}.")

    async def delete(self, skill: Skill) -> None:
        self._skills.editable(skill)
        lines = [
            *self._skills.importer_notes(skill),
            "A copy stays in .mcp-workbench/former-skills.",
        ]
        if await self._ask(Confirm(f"Delete {skill.name}?", "\n".join(lines), yes="Delete")):
            _, notes = await asyncio.to_thread(self._skills.delete, skill)
            self._report(EditResult(skill, notes), f"Deleted {skill.name}.")

    async def install(self, skill: Skill) -> None:
        detail = f"Agents read skills from {' and '.join(INSTALL_FOLDERS.values())}."
        choices = ("In this project", "In my home folder")
        if where := await self._ask(Choose(f"Install {skill.name}", detail, *choices)):
            await asyncio.to_thread(self._skills.install, skill, user=where == choices[1])
            self._report(EditResult(skill), f"Installed {skill.name}.")

    async def _edit(self, skill: Skill, file: str) -> Skill | None:
        if not self._skills.owns(skill):
            question = Confirm(f"{skill.name} is bundled. Edit a copy in this project?", yes="Copy")
            if not await self._ask(question):
                return None
            skill = await asyncio.to_thread(self._skills.copy, skill)
        saved = await self._ask(EditFile(skill, file))
        return self._report(saved, f"Saved {skill.name} {saved.skill.version}.") if saved else skill

    async def _name_test(self, skill: Skill, run_id: str) -> str | None:
        """Ask for a name. Suggest a failing test's, since the usual aim is to replace that test."""
        results = await self._bridge.call(self._skills.test(skill))
        failing = (test.case for test in results if not test.passed and test.case in skill.cases)
        case = next(failing, f"run-{run_id}")
        detail = "Giving an existing test's name replaces it." * bool(skill.cases)
        while True:
            question = AskText(
                "Name the test", case, detail, partial(checked_name, what="A test's")
            )
            if (named := await self._ask(question)) is None or named not in skill.cases:
                return named
            case = named
            if await self._ask(Confirm(f"Replace the test {case}?", yes="Replace")):
                return case

    async def _pick(self, title: str, choices: list[Choice[T]]) -> T | None:
        return await self._ask(Picker(title, lambda typed: matching(choices, typed)))

    async def _ask(self, dialog: Screen[T]) -> T:
        return await self._app.push_screen_wait(dialog)

    def _report(self, result: EditResult, message: str) -> Skill:
        self._app.post_message(messages.Toast(message))
        if result.notes:
            self._app.post_message(messages.Notice("\n".join(result.notes)))
        return result.skill


def _run_choice(run: RunRecord, skill: Skill) -> Choice[str]:
    when = time.strftime("%b %d %H:%M:%S", time.localtime(run.started))
    about = [] if run.code.strip() == skill.call().strip() else [title_of(run.code)]
    about += [compact(run.args)] * bool(run.args) + [f"by {run.agent}"] * bool(run.agent)
    return Choice(run.id, f"{when}  {run.status}", " ".join(about), run.id)


def _starting_value(parameter: Parameter) -> Any:
    """Return a parameter's value in the form. Raise for a default that JSON cannot hold."""
    if parameter.default is None:
        return _BLANKS.get(parameter.type.partition("[")[0])
    value = ast.literal_eval(parameter.default)
    if not isinstance(value, str | int | float | None):
        raise TypeError
    return value
