"""Runs and saves a tab that holds a skill's script, with one of its tests as the recording."""

import asyncio

from workbench.errors import WorkbenchError
from workbench.tui.dialogs.basic import Confirm
from workbench.tui.keys import key_of
from workbench.tui.messages import Notice, Toast
from workbench.tui.script.document import Script
from workbench.tui.script.launch import Launch
from workbench.tui.view import Connected
from workbench.tui.widgets.styled_text import Part


async def launch(node: Connected, script: Script, code: str, *, debug: bool) -> Launch:
    """Prepare an offline run. The debugger first stops inside run()."""
    trying = node.bench.skills.trial(script.skill or "", script.case, code, script.args)
    trial = await node.bridge.call(trying)
    label = f"offline, test {script.case}" if script.case else "offline"
    if debug and trial.first_line:
        return Launch(trial.request, label, stop_at=trial.first_line)
    return Launch(trial.request, label, first_line=debug)


async def verdict(node: Connected, script: Script, code: str) -> list[Part]:
    """Say whether the code passes the tab's test, unless it ran with other arguments."""
    testing = node.bench.skills.test_edited(script.skill or "", script.case, code, script.args)
    if (result := await node.bridge.call(testing)) is None:
        return []
    if result.passed:
        return [Part(f"✓ The test {result.case} passes.\n", "green")]
    keys = f"{key_of('script.save')} saves, and {key_of('skills.accept')} in Skills accepts it."
    return [
        Part(f"✗ The test {result.case} fails.\n", "red"),
        Part(f"If the change is meant, {keys}\n", "bright_black"),
        Part(f"{result.diff}\n", language="diff"),
    ]


def offline_only() -> WorkbenchError:
    keys = f"{key_of('app.skills')}, then {key_of('skills.run')}"
    return WorkbenchError(f"A skill's code runs offline here. {keys} runs it for real.")


async def save(node: Connected, script: Script) -> bool:
    """Save the code as the skill's next version. Return False if the user declines."""
    skills, code = node.bench.skills, script.code
    skill = await asyncio.to_thread(skills.get, script.skill or "")
    if not skills.owns(skill):
        question = Confirm(f"{skill.name} is bundled. Save a copy in this project?", yes="Copy")
        if not await node.app.push_screen_wait(question):
            return False
        skill = await asyncio.to_thread(skills.copy, skill)
    result = await node.bridge.call(skills.edit(skill, skill.script, code))
    script.path, script.saved = (result.skill.path / skill.script).resolve(), code
    node.post_message(Toast(f"Saved {skill.name} {result.skill.version}."))
    if result.notes:
        node.post_message(Notice("\n".join(result.notes)))
    return True
