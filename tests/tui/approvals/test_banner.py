import asyncio
import sys
from dataclasses import replace

import pytest

from tests.support.bench import flags, received
from tests.tui.runs.watching import ending, start, watching
from tests.tui.support import SIZES, assert_snapshot
from tests.tui.terminal import Terminal
from workbench.runs.model.record import CallStatus
from workbench.tui.approvals import banner

ASK = '[policy]\nask = ["mock__append"]\nask_seconds = 90'
READY = "a Allow once"


def appending(*items):
    return f"from servers import mock\nfor it in {list(items)}: await mock.append(item=it)"


def sent(project):
    return [arguments["item"] for _, arguments in received(project)]


async def review(app):
    await app.sees(READY)
    await app.press("A")
    await app.sees("For this run")


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_a_waiting_call_looks_as_stored(project, snapshot, size):
    async with watching(project, ASK, size) as (app, agent):
        run = await start(agent, appending("[/x]"))
        await app.sees(READY, "· waiting", "waiting  ")
        assert_snapshot(snapshot, app, run.id)


EDITING = """\
from servers import mock
for n in range(7): await mock.append(item=f"row {n}")
edit = {"oldText": "def total(rows):\\n    return 0", "newText": "def total(rows):\\n    return sum(rows)"}
await mock.echo(path="a.py", edits=[edit], sql="DELETE FROM orders WHERE id = 7")
"""  # noqa: E501


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_a_review_shows_a_diff_sql_the_line_and_earlier_writes(project, snapshot, size):
    settings = '[policy]\nask = ["mock__echo"]\nallow = ["mock__append"]\nask_seconds = 90'
    async with watching(project, settings, size) as (app, agent):
        run = await start(agent, EDITING)
        await review(app)
        await app.sees("-    return 0", "+    return sum(rows)", "7 calls of mock__append")
        await app.until(lambda: "█ a" not in app.screen)  # The banner's next tick hides its keys.
        assert_snapshot(snapshot, app, run.id, hide=r"(?m)(?<=^│ )\d\d:")


async def test_the_banner_takes_no_key_from_the_editor(project):
    async with watching(project, ASK) as (app, agent):
        await app.press("f3")
        run = await start(agent, appending("one"))
        await app.sees(
            "robot asks to call mock__append", '{"item":"one"}', "s left", "F4 to answer"
        )
        await app.type("axAa")
        await app.sees("axAa")
        assert run.waiting and sent(project) == []
        await app.press("f4")
        await app.sees(READY)
        await app.press("a")
        await ending(run)
        await app.loses("asks to call")
        assert sent(project) == ["one"]


async def test_a_key_meant_for_one_call_does_not_answer_the_next(project, monkeypatch):
    async with watching(project, ASK) as (app, agent):
        first = await start(agent, appending("one"))
        await app.sees('{"item":"one"}')
        second = await start(agent, appending("two"))
        await app.sees(READY, "1 more waiting")
        monkeypatch.setattr(banner, "SETTLING", 600)  # However slow the machine is.
        await app.press("a", "a")
        await ending(first)
        await app.sees('{"item":"two"}')
        await app.press("a")
        await app.bridge.call(
            app.bridge.watcher.break_on_next_run(None)
        )  # Any answer has arrived by now.
        assert second.waiting and sent(project) == ["one"]


async def test_an_open_review_cannot_answer_a_later_call(project):
    async with watching(project, ASK) as (app, agent):
        first = await start(agent, appending("one"))
        await review(app)
        first.cancel()
        second = await start(agent, appending("two"))
        await app.sees("It waits no longer", 'item: "one"')
        await app.until(lambda: second.waiting)
        await app.press("a")
        await app.sees("is under way")
        assert second.waiting and sent(project) == []


async def test_a_tool_is_allowed_for_a_run_and_then_always(project):
    async with watching(project, ASK) as (app, agent):
        for key in "r!":
            run = await start(agent, appending("one", "two"))
            await review(app)
            await app.press("enter", key)
            assert [it.status for it in (await ending(run)).calls] == [CallStatus.OK] * 2
            await app.loses("asks to call")
        await ending(await start(agent, appending("three")))
        assert sent(project) == ["one", "two", "one", "two", "three"]


async def test_edited_arguments_are_checked_and_sent(project):
    async with watching(project, ASK) as (app, agent):
        run = await start(agent, appending("one"))
        await review(app)
        await app.press("e")
        await app.sees("Arguments of mock__append")
        area = app.app.screen.query_one("TextArea")
        area.text = '{"item": "[secret]"}'
        await app.press("ctrl+s")
        await app.sees("hides a credential")
        area.text = "{}"
        await app.press("ctrl+s")
        await app.loses("hides a credential")
        assert run.waiting
        area.text = '{"item": "mine"}'
        await app.press("ctrl+s")
        await ending(run)
        assert sent(project) == ["mine"]


async def test_the_palette_reaches_a_waiting_call_from_any_view(project):
    async with watching(project, ASK) as (app, agent):
        await app.press("f3")
        run = await start(agent, appending("one"))
        await app.sees("asks to call")
        await app.command("Review the waiting call")
        await app.sees("For this run")
        await app.press("x")
        await app.sees("The agent reads this")
        await app.type("no\n")
        assert (await ending(run)).calls[0].error == "The user denied mock__append: no"


async def test_a_reason_typed_without_a_pause_reaches_the_agent_whole(project, open_bench):
    agent = open_bench(ASK, agent="robot")
    words = flags(replace(agent.options, agent=None))
    run = await start(agent, appending("one"))

    def person():
        with Terminal([sys.executable, "-m", "workbench", *words]) as terminal:
            terminal.expect("asks to call")
            terminal.expect("Allow once", terminal.send("\x1bOS"))
            terminal.expect("Denied", terminal.send("xa bad idea\r"))

    await asyncio.to_thread(person)
    assert (await ending(run)).calls[0].error == "The user denied mock__append: a bad idea"


async def test_the_bell_rings_for_a_call_only_while_the_user_is_in_another_window(project):
    rung = []
    async with watching(project) as (app, agent):
        app.app.bell = lambda: rung.append(True)
        for away in (False, True):
            app.app.app_focus = not away
            run = await start(agent, "await call_tool('mock__wipe')")
            await app.sees("asks to call mock__wipe")
            assert len(rung) == away
            run.cancel()
            await app.loses("asks to call")
