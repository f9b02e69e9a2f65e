"""The question of a server in another process."""

import asyncio
from dataclasses import replace

from tests.support.bench import mock_options
from tests.support.protocol_server import EMAIL, entry
from tests.tui.support import editing, running, script
from workbench.core import Workbench
from workbench.servers.model import Question
from workbench.tui.shell.question_form import QuestionForm


async def test_an_agents_question_is_asked_in_the_app_and_withdrawn_with_its_call(project):
    options = mock_options(project, "[policy]\nask_seconds = 240", {"crm": entry()})
    async with (
        running(options, script(project, "")) as app,
        Workbench(replace(options, agent="agent")) as agent,
    ):
        await app.sees("^r Run")
        call = asyncio.create_task(agent.call("crm__ask", {}))
        await app.sees("crm asks", EMAIL)
        await app.press("x", "ctrl+s")
        assert (await call).value["answer"] == {"action": "accept", "content": {"to": "x"}}

        run = await agent.runs.start_call("crm__ask", {})
        await app.sees("crm asks")
        run.cancel()
        await app.until(lambda: "crm asks" not in app.screen)


async def test_a_checkbox_shows_its_state_without_colour(project):
    days = {"type": "array", "items": {"enum": ["mon", "tue"]}, "default": ["tue"]}
    schema = {"properties": {"send": {"type": "boolean", "default": True}, "days": days}}
    async with editing(project, "") as app:
        await app.app.push_screen(QuestionForm(Question("crm", "Send it?", schema, None)))
        await app.sees("▐X▌ yes", "▐ ▌ mon", "▐X▌ tue")
        await app.press("space")
        await app.sees("▐ ▌ yes")
