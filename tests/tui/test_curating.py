"""Curating in the app: a skill in Script, accepting a change, and skills from elsewhere."""

import pytest

from tests.skills.samples import DOUBLE, write_skill
from tests.support.bench import mock_options, received
from tests.tui.support import running
from workbench.project.folders import Project
from workbench.skills.store import approvals
from workbench.skills.store import library as library_module
from workbench.skills.store.library import Library

COUNT = """from servers import shop


async def run(*, n: int = 1) -> dict:
    "Counts."
    rows = await shop.orders(count=n)
    return {"count": len(rows)}
"""
CALL = {"tool": "shop__orders", "arguments": {"count": 2}, "result": [7, 8]}
TWO = {"args": {"n": 2}, "calls": [CALL], "value": {"count": 2}}


@pytest.fixture
def options(project, monkeypatch, tmp_path):
    shipped = Project(tmp_path / "shipped")
    write_skill(shipped, "shipped", four={"value": 4})
    monkeypatch.setattr(library_module, "bundled", lambda _: shipped.skills)
    return mock_options(project)


def approved(project, *args, **more):
    name = write_skill(project, *args, **more).name
    approvals.approve(library := Library(project), library.get(name))
    return library


async def test_a_skill_is_run_debugged_and_saved_offline_and_its_change_is_accepted(
    options, project
):
    library = approved(project, "count", COUNT, two=TWO)
    async with running(options) as app:
        await app.press("f6")
        await app.sees("1 of 1 pass")
        await app.press("o")
        await app.sees("count.py", 'args {"n":2}')
        await app.press("shift+f5")
        await app.sees("PAUSED", "line 6")
        await app.press("n")
        await app.sees("line 7", "[7, 8]")
        await app.press("c")
        await app.sees('{"count": 2}', "The test two passes.")
        app.app.script.tab.editor.replace_all(COUNT.replace("len(rows)", "sum(rows)"))
        await app.press("f5")
        await app.sees('{"count": 15}', "two fails", "in Skills accepts it")
        assert library.get("count").source == COUNT
        await app.press("ctrl+s")
        await app.sees("Saved count 1.0.0")
        await app.press("f6")
        await app.sees("0 of 1 pass", "never run")
        await app.press("u")
        await app.sees("Expect this of count", '+  "count": 15')
        await app.press("A")
        await app.sees("1 of 1 pass")
    assert library.get("count").approved and received(project) == []
    async with running(options) as app:  # The tab comes back, and still runs offline.
        await app.press("f5")
        await app.sees("The test two passes.")


async def test_a_bundled_skill_is_saved_only_as_a_copy(options, project, tmp_path):
    async with running(options) as app:
        await app.press("f6")
        await app.sees("1 of 1 pass")
        await app.press("o")
        await app.sees("shipped.py")
        app.app.script.tab.editor.replace_all(changed := DOUBLE.replace("* 2", "* 3"))
        await app.press("ctrl+s")
        await app.sees("Save a copy in this project?")
        await app.press("y")
        await app.sees("Saved shipped")
    assert (project.skills / "shipped/scripts/shipped.py").read_text() == changed
    assert (tmp_path / "shipped/skills/shipped/scripts/shipped.py").read_text() == DOUBLE


async def test_a_skill_is_added_given_an_alias_updated_and_had_back(options, project, tmp_path):
    write_skill(team := Project(tmp_path / "team"), "count", COUNT, two=TWO)
    library = Library(project)
    async with running(options) as app:
        await app.press("f6", "+")
        await app.sees("type a folder", "mcp:mock")
        await app.type("../team\n")
        await app.sees("Add from ../team")
        await app.press("enter")
        await app.sees("Add count as a draft?", "shop.orders")
        assert not project.skills.exists()
        await app.press("A")
        await app.sees("From   ../team", "= uses mock for shop")
        await app.press("=")
        await app.sees("Use mock for shop?")
        await app.press("y")
        await app.sees("Drift  none")
        assert 'shop = "mock"' in options.settings.read_text()
        approvals.approve(library, library.get("count"))
        await app.loses("draft to review")
        write_skill(team, "count", COUNT.replace("len(", "sum("))
        await app.press("U")
        await app.sees("Take the new count", "sum(rows)")
        await app.press("A")
        await app.sees("1 draft to review", "0 of 1 pass")
        await app.press("R")
        await app.sees("Undo these changes")
        await app.press("A")
        await app.loses("draft to review")
    assert library.get("count").source == COUNT


@pytest.mark.parametrize(("size", "shown"), [((80, 24), "2 runs, 1 failed,"), ((120, 40), "2× 1✗")])
async def test_the_list_shows_agents_use(options, project, open_bench, size, shown):
    call = approved(project, "double").get("double").call()
    await open_bench().run(call)
    for number in (1, None):
        await open_bench(agent="claude").run(call, args={"number": number})
    async with running(options, size=size) as app:
        await app.press("f6")
        await app.sees(shown, "Use    3 runs", "Agents 2 runs, 1 failed, last")
