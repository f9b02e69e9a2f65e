import asyncio
import json
import time

import pytest

from tests.support.forking import WARM_PYTHON
from tests.support.paths import ROOT
from tests.tui.runs.watching import ending, journalled, start, watching
from tests.tui.support import SIZES, assert_snapshot, held
from workbench.runs.model.record import Call, CallStatus, RunError, RunStatus, Tokens
from workbench.tui.runs.charts import columns
from workbench.tui.runs.listing import PAGE

HISTORY = (
    {"code": "# a person's", "agent": None},
    {"code": "# denied", "calls": (Call(1, "mock__wipe", {}, CallStatus.DENIED),)},
    {"code": "# fetches", "calls": (Call(1, "fetch", {}, CallStatus.DENIED),)},
    {"code": "# slow", "status": RunStatus.TIMEOUT, "error": RunError("TimeLimit", "Too slow.")},
    {
        "code": "# Count the orders\nfrom servers import mock\nlen(await mock.orders(count=900))",
        "calls": (Call(1, "mock__orders", {"count": 900}, CallStatus.OK, 3, 12, 31_000),),
        "tokens": Tokens(22, 14, 31_000, 32_000, 31_100, 640),
        "stdout": "counting\n",
        "value": 900,
        "ms": 48,
    },
)


def titles(app):
    return [it.title for it in app.app.view.list.rows.items]


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_the_history_looks_as_stored(project, snapshot, size):
    journalled(project, *HISTORY)
    async with watching(project, size=size) as (app, _):
        await app.sees("counting", "servers 1/1", "Debug")
        await app.pilot.pause()
        assert_snapshot(snapshot, app)


async def test_an_empty_history_names_the_key_that_fills_it(project):
    async with watching(project) as (app, _):
        await app.sees("No runs yet. Run a script in F3")
        await app.press(*"derko1234y", "enter", "down", "end")
        await app.sees("No runs yet")


async def test_a_live_run_shows_its_line_prints_and_calls_and_can_be_cancelled(project):
    async with watching(project) as (app, agent):
        code = "from servers import mock\nprint('[/x] \\x1b[2J')\nawait mock.sleep(seconds=100)"
        run = await start(agent, code)
        await app.sees("▶ 3  await mock.sleep", "[/x] \\x1b[2J", "running · mock__sleep")
        await app.press("2")
        await app.sees('{"seconds":100}')
        await app.press("f8")
        await app.sees("Cancel run")
        await app.press("y")
        assert (await ending(run)).status is RunStatus.CANCELLED
        await app.sees(f"{run.id} · cancelled")


async def test_a_calls_progress_is_shown(project):
    server = {"command": WARM_PYTHON, "args": [str(ROOT / "tests/support/sdk_server.py")]}
    async with watching(project, '[policy]\nallow=["*"]', servers={"sdk": server}) as (app, agent):
        await start(agent, "await call_tool('sdk__wait', {'seconds': 100})")
        await app.sees("sdk__wait 50% waiting")


async def test_the_cursor_follows_new_runs_only_from_the_top(project):
    journalled(project, {}, {})
    async with watching(project) as (app, agent):
        await app.sees("job 1")
        first = await agent.run("'first'")
        await app.sees(f"{first.id} · ok")
        await app.press("down")
        await agent.run("'second'")
        await app.sees("second", "0000000001 · ok")


async def test_a_reload_keeps_a_move_whose_message_has_not_arrived_yet(project):
    journalled(project, {}, {})
    async with watching(project) as (app, agent):
        await app.sees("0000000001 · ok")
        app.app.view.list.rows.place(1)
        await agent.run("'newest'")
        await app.sees("newest", "0000000000 · ok")


async def test_a_long_history_is_paged_and_a_live_run_stays_on_top(project):
    async with watching(project) as (app, agent):
        await start(agent, "# still going\nimport asyncio\nawait asyncio.sleep(100)")
        journalled(project, *[{}] * (PAGE + 3))
        await app.press("f4")
        await app.sees("still going", f"1 to {PAGE} · ] older")
        await app.press("end", "down")
        await app.sees("[ newer", "0000000002 · ok")
        await app.press("up")
        await app.sees("] older", "0000000003 · ok")


async def test_runs_are_filtered_by_incident_agent_status_tool_and_text(project):
    journalled(project, *HISTORY)
    async with watching(project) as (app, _):
        for words, title in [
            ("denied", "denied"),
            ("refused", "fetches"),
            ("limit", "slow"),
            ("person", "a person's"),
            ("timeout", "slow"),
            ("k__ord", "Count the orders"),
        ]:
            await app.until(lambda: len(titles(app)) == len(HISTORY))
            await app.press("f")
            await app.sees("Type to search")
            await app.type(words + "\n")
            await app.until(lambda title=title: titles(app) == [title])
            await app.press("escape")
        await app.press("slash", *"TOO SL")
        await app.until(lambda: titles(app) == ["slow"])
        await app.press("%")
        await app.sees("No run fits")


async def test_many_failures_raise_the_alert_and_show_in_the_charts(project):
    now = {"started": time.time() - 30}
    journalled(project, *[now | {"status": RunStatus.ERROR}] * 6, now | HISTORY[-1])
    async with watching(project) as (app, _):
        await app.sees("6 runs failed in the last 10 minutes")
        await app.press("t")
        await app.sees("7 runs", "6 failed", "30,460 tokens saved against direct calls")
        await app.press("1")
        await app.sees("an hour ago", "7 runs")


def test_a_chart_shows_the_smallest_amount_and_a_loss():
    top, bottom = columns([1000, 1, 0, -500], 2, 2, "green")
    assert (top.plain, bottom.plain) == ("█       ", "█ ▁ · █ ")
    assert bottom.spans[-1].style == "red"


async def test_what_the_agent_saw_stands_beside_the_real_thing(project):
    async with watching(project) as (app, agent):
        await agent.run("from servers import mock\n(await mock.people(count=1))[0]['email']")
        await app.sees("· ok")
        await app.click("Agent saw")
        await app.until(
            lambda: any("[EMAIL_1]" in it and "user0@" in it for it in app.screen.split("\n"))
        )


async def test_a_run_is_exported_replayed_and_copied_to_the_editor(project):
    async with watching(project) as (app, agent):
        (project.root / "workspace").mkdir(exist_ok=True)
        (project.root / "workspace/note").write_text("one")
        record = await agent.run("text = open('note').read()\ntext")
        await app.sees(f"{record.id} · ok")
        await app.press("w")
        await app.sees("Export to")
        await app.press("enter")
        await app.sees("Wrote")
        assert json.loads((project.root / f"run-{record.id}.json").read_text())["value"] == "one"
        await app.press("r")
        await app.sees("It gave the same")
        (project.root / "workspace/note").write_text("another")
        await app.press("escape", "r")
        await app.sees("the workspace has changed", "is not exact")
        assert "It gave the same" not in app.screen
        await app.press("escape", "e")
        await app.until(lambda: app.app.view is app.app.script)
        await app.sees("text = open('note').read()")


async def test_only_a_run_that_succeeded_is_offered_for_promotion(project):
    journalled(project, HISTORY[3])
    async with watching(project) as (app, _):
        await app.sees("Too slow.")
        await app.press("ctrl+g")
        await app.sees("Only a run that succeeded")


async def test_the_arrows_go_through_the_runs_found_while_the_search_is_typed(project):
    journalled(project, *({"stdout": it, "output": it} for it in ("pear one", "pear two", "fig")))
    async with watching(project) as (app, _):
        await app.press("/", *"pear")
        await app.sees("pear two")
        await app.press("down")
        await app.sees("pear one")


async def test_an_arrow_ahead_of_the_search_moves_among_the_runs_that_it_finds(project):
    journalled(project, *({"stdout": it, "output": it} for it in ("pear one", "pear two", "fig")))
    async with watching(project) as (app, _):
        await app.sees("fig")
        with held(app.bridge.bench.runs, "list"):
            app.burst("slash", *"pea", "up", "down")
            await asyncio.sleep(0.1)  # Time for the keys to act too early.
        await app.sees('Runs with "pea"', "pear one")


@pytest.mark.parametrize(("moves", "job"), [((), 1), (("down",), 0), (("end",), 0)])
async def test_any_key_ahead_of_the_search_acts_on_the_runs_that_it_finds(project, moves, job):
    journalled(project, *({"stdout": text, "output": text} for text in ("pear", "pear", "fig")))
    async with watching(project) as (app, _):
        await app.sees("fig")
        with held(app.bridge.bench.runs, "list"):
            app.burst("slash", *"pea", "enter", *moves, "e")
            await asyncio.sleep(0.1)
        await app.until(lambda: app.app.view_name == "script" and "# job" in app.editor.text)
        assert app.editor.text == f"# job {job}"


async def test_a_direct_call_is_listed_by_its_tool(project):
    async with watching(project) as (app, agent):
        await agent.call("mock__echo", {})
        await app.sees("call mock__echo")


async def test_a_failed_run_opens_in_the_editor_at_its_fault(project):
    async with watching(project) as (app, agent):
        await agent.run("a = 1\nb = 2\na / 0\n")
        await app.sees("ZeroDivisionError")
        await app.press("e")
        await app.sees('"Resume" repeats no call.')
        assert app.editor.line == 3


async def test_two_runs_are_compared_and_k_only_moves(project):
    rows = [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    journalled(project, {"value": rows}, {"value": rows[:1], "started": time.time()})
    async with watching(project) as (app, _):
        await app.sees("job 0", "job 1")
        await app.press("j", "k", "equals_sign")
        await app.sees("Compare run 0000000001 with", "job 0")
        await app.press("enter")
        await app.sees("value: 2 → 1 row, 1 removed", '- {"id":2,"n":2}')
