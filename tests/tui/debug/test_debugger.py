import pytest

from tests.support.bench import received
from tests.tui.runs.watching import ending, start, stopped, watching
from tests.tui.support import SIZES, assert_snapshot
from workbench.errors import WorkbenchError
from workbench.runs.model.debug import Breakpoint, StopConditions
from workbench.runs.model.record import RunStatus
from workbench.tui.debug.breakpoint_forms import read_conditions

SCRIPT = """\
from servers import mock
async def add(item):
    answer = await mock.append(item=item)
    return answer["count"]
total = 0
for word in ["a", "b", "c"]:
    total += await add(word)
print("total", total)
total
"""


async def evaluate(app, source, answer):
    await app.press("i")
    await app.type(source + "\n")
    await app.sees(f">>> {source}", answer)
    await app.press("escape")
    await app.sees("n Next")


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_a_paused_script_looks_as_stored(project, snapshot, size):
    async with watching(project, size=size) as (app, agent):
        run = await stopped(app, agent, SCRIPT, "4")
        await app.sees("▶ 4", "n Next", "(1 live)")
        await app.pilot.pause()
        assert_snapshot(snapshot, app, run.id)


async def test_the_next_script_stops_and_is_stepped_over_in_and_out(project):
    async with watching(project) as (app, agent):
        await app.press("b")
        await app.sees("stops at its first line")
        run = await start(agent, SCRIPT)
        await app.sees("PAUSED  at line 1")
        await app.press(*"nnnn")
        await app.sees("at line 7")
        await app.press("s")
        await app.sees("at line 3", "▶ add", "item  'a'")
        await app.press("u")
        await app.sees("▶ script", "▶ 7", "total")
        await app.press("d", "r")
        await app.sees("at line 6")
        await app.press("c")
        assert (await ending(run)).value == 6
        await app.sees("Ended: ok", "total 6")
        assert (await agent.run("1")).status is RunStatus.OK


async def test_a_breakpoint_is_set_on_the_cursors_line_after_leading_blank_lines(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, "\n\nx = 1\ny = 2\nz = 3\n", "3")
        await app.sees("▶ 3")
        await app.press("down", "down", "b")
        await app.sees("●  5")
        await app.press("c")
        await app.sees("at line 5")


async def test_a_change_reaches_the_script_and_an_evaluation_does_not_reach_the_agent(project):
    async with watching(project) as (app, agent):
        run = await stopped(app, agent, SCRIPT, "8")
        await evaluate(app, "print('[/x]'*2)", "[/x][/x]")
        await evaluate(app, "nope", "NameError")
        await app.press("i")
        await app.type("total = 41\n")
        await app.until(lambda: "total  41" in app.screen)
        await app.press("escape")
        await app.sees("n Next")
        await app.press("c")
        record = await ending(run)
        assert (record.stdout, record.value) == ("total 41\n", 41)


async def test_stepping_back_says_that_it_is_the_past_and_sends_nothing(project):
    async with watching(project) as (app, agent):
        run = await stopped(app, agent, SCRIPT, "4")
        await app.press("p")
        await app.sees("IN THE PAST  at line 3", "no call is sent")
        await app.press("n")
        await app.sees("PAUSED  at line 4")
        assert received(project) == [("append", {"item": "a"})]
        await app.press("escape")
        await app.sees("Leave the debugger?")
        await app.press("y")
        assert (await ending(run)).value == 6
        await app.sees(f"{run.id} · ok")


async def test_a_condition_stops_once_and_breakpoints_are_set_while_paused(project):
    async with watching(project) as (app, agent):
        run = await stopped(app, agent, SCRIPT, "down", *"total > 0")
        await app.sees("at line 6, where total > 0")
        await app.press("down", "B")
        await app.sees("Stop at line 7 when")
        await app.type("word == 'c'\n")
        await app.sees("if word == 'c'", "n Next")
        await app.press("down", "b", "c")
        await app.sees("at line 7, where word == 'c'")
        await app.press("c")
        await app.sees("at line 8, on a breakpoint")
        await app.press("c")
        assert (await ending(run)).value == 6


async def test_a_script_stops_before_a_chosen_tool(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, SCRIPT, "down", "down", *"*app*")
        await app.sees("at line 3, before mock__append")
        assert received(project) == []


async def test_a_running_script_is_paused_and_its_tasks_are_shown(project):
    code = "import asyncio\nasync def nap():\n    await asyncio.sleep(100)\n"
    code += "task = asyncio.create_task(nap(), name='napper')\nwhile True: await asyncio.sleep(.05)"
    async with watching(project, size=(120, 40)) as (app, agent):
        run = await start(agent, code)
        await app.sees(f"{run.id} · running")
        await app.press("d")
        await app.sees("PAUSED", "napper:3 waiting")
        await app.press("c")
        await app.sees("RUNNING")
        await app.press("space")
        await app.sees("PAUSED")


async def test_a_failed_run_opens_at_its_exception_and_says_what_has_changed(project):
    async with watching(project) as (app, agent):
        note = project.root / "workspace/note"
        note.parent.mkdir(exist_ok=True)
        note.write_text("one")
        await agent.run(
            "await call_tool('mock__append', {'item': open('note').name})\nn = 0\n1 / n"
        )
        await app.sees("· error")
        await app.press("d")
        await app.sees("IN THE PAST  at line 3, on ZeroDivisionError")
        assert "may not be exact" not in app.screen
        note.write_text("another")
        await app.press("p", "p", "p")
        await app.sees("IN THE PAST  at line 1", "may not be exact: the workspace has changed")
        await app.press("c")
        await app.sees("at line 3, on ZeroDivisionError")
        await app.press("c")
        await app.sees("The replay has ended: error")
        await app.press("p")
        await app.sees("IN THE PAST  at line 3")
        assert len(received(project)) == 1


async def test_stepping_into_a_skill_shows_its_source(project):
    code = "from skills import group_totals\nawait group_totals.run(source=[{'a': 1}])"
    async with watching(project) as (app, agent):
        await stopped(app, agent, code, "2")
        await app.press("s")
        await app.sees("/skills/group-totals/scripts/group_totals.py", "at group_totals.py:")
        await app.press("u")
        await app.sees("▶ 2  await group_totals.run")


async def test_a_stop_does_not_take_the_screen_from_another_view(project):
    async with watching(project) as (app, agent):
        await app.press("b")
        await app.sees("stops at its first line")
        await app.press("f3")
        run = await start(agent, "1 + 1")
        await app.sees("has stopped for you")
        assert app.app.view is app.app.script
        await app.press("f4")
        await app.sees("PAUSED")
        await app.bridge.close()
        assert (await ending(run)).value == 2


def form(**filled):
    return {"lines": "", "condition": "", "tools": "", "exceptions": ""} | filled


def test_the_form_gives_stop_conditions():
    assert read_conditions(form()) == StopConditions(first_line=True)
    assert read_conditions(form(exceptions="Yes", tools="a*, b")) == StopConditions(
        False, (), ("a*", "b"), True
    )
    points = (Breakpoint(4, "x"), Breakpoint(12, "x"))
    assert read_conditions(form(lines="4,12", condition="x")) == StopConditions(breakpoints=points)


@pytest.mark.parametrize(
    "filled",
    [{"lines": it} for it in ("0", "-1", "²", "9" * 5000)]
    + [{"condition": "x = 1"}, {"condition": "\0"}, {"exceptions": "maybe"}],
    ids=lambda it: str(it)[:30],
)
def test_a_form_that_could_never_stop_a_script_is_refused(filled):
    with pytest.raises(WorkbenchError):
        read_conditions(form(**filled))


async def test_an_expression_typed_between_stops_does_not_act_as_keys(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, "import asyncio\nawait asyncio.sleep(3600)\n", "2")
        await app.sees("▶ 2")
        await app.press("n")
        await app.sees("RUNNING")
        await app.type("ikeep\n")
        await app.sees("not paused")
        assert "Cancel run" not in app.screen


async def test_the_debugger_says_what_a_script_waits_for_and_ends_on_its_error(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, "print('row\\n' * 99)\nawait call_tool('mock__wipe')")
        await app.press("c")
        await app.sees("WAITING  for approval of mock__wipe", "x Deny")
        await app.press("x")
        await app.type("not now\n")
        await app.sees("Ended: error", "error at line 2")


@pytest.mark.parametrize("written", ["mock.append", "app*", "mock"])
async def test_a_stop_condition_accepts_a_tool_as_a_script_names_it(project, written):
    async with watching(project) as (app, agent):
        await app.listed()
        await stopped(app, agent, SCRIPT, "down", "down", *written)
        await app.sees("before mock__append")
        assert received(project) == []


async def test_a_stop_condition_that_matches_no_tool_is_refused(project):
    async with watching(project) as (app, _):
        await app.listed()
        await app.press("B", "down", "down", *"mock.apend", "enter")
        await app.sees('No listed tool matches "mock.apend"', '"mock.append"?')
        assert app.bridge.watcher.catching is None


async def test_esc_returns_from_the_past_before_it_lets_a_script_go(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, SCRIPT, "4")
        await app.press("p")
        await app.sees("IN THE PAST", "Esc to the present")
        await app.press("escape")
        await app.sees("PAUSED  at line 4", "Esc leaves")


async def test_a_value_that_is_cut_stands_apart_from_its_type(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, "text = 'x' * 500\ntext\n", "2")
        await app.sees("x…  str(500)")


async def test_the_rest_of_a_long_line_is_reached_by_the_keys_that_are_named(project):
    async with watching(project) as (app, agent):
        await stopped(app, agent, f"text = '{'x' * 70} the end'\n", "1")
        await app.sees("←→ pan")
        assert "the end" not in app.screen
        await app.press("right")
        await app.sees("the end")
