"""A value that is rows opens as a table, wherever the app shows one."""

import json
import subprocess
import sys

from tests.tui.runs.watching import watching
from tests.tui.support import assert_snapshot, editing, held
from workbench.tui.table import panel

ORDERS = """\
print("3 are pending")
{"next": "p2", "rows": [
    {"id": 9, "who": "bo [b]", "amount": 1890.0, "status": "pending", "tags": ["a", 1]},
    {"id": 100, "who": "漢字\\x1b[2J", "amount": 7.5, "status": "shipped", "tags": None},
    {"id": 20, "who": "Ada", "amount": None, "status": "pending"},
    {"id": 3, "who": "Cy\\nDe", "amount": 12345, "status": "pending", "tags": {"k": True}},
]}"""


def grid_of(app):
    return app.app.screen.query_one("Grid")


async def shows(app, *ids):
    await app.until(lambda: tuple(row["id"] for row in grid_of(app).rows) == ids)


async def in_table(app):
    await app.run()
    await app.press("escape")
    await app.sees("s Sort")


async def test_a_name_with_an_escape_sequence_never_reaches_the_filters_input(project):
    async with editing(project, '[{"a\\x1b[2J": 1}]') as app:
        await in_table(app)
        await app.press("equals_sign")
        await app.sees("not one short line")


async def test_rows_open_as_a_table_under_the_prints(project, snapshot):
    async with editing(project, ORDERS) as app:
        await in_table(app)
        await app.press("l", "l", "s", "s")
        await shows(app, 3, 9, 100, 20)
        await app.sees("amount ▼", "─ 4 rows · ok")
        await app.until(lambda: "tokens read" in app.screen and "live" not in app.screen)
        assert_snapshot(snapshot, app, hide=r"\d+(?= tokens read)")  # They count the run's id.
        await app.press("enter")
        await app.sees("Row 1 of 4")
        assert_snapshot(snapshot, app)
        await app.press("right", "escape", "l", "i")
        await app.sees("commonest")
        assert_snapshot(snapshot, app)
        assert grid_of_results(app).row == 1
        await app.press("escape", "1")
        await app.sees('"next": "p2"')


def grid_of_results(app):
    return app.tab.results.query_one("Grid")


async def test_what_is_filtered_sorted_and_hidden_is_what_is_exported(project):
    async with editing(project, ORDERS) as app:
        await in_table(app)
        await app.press("slash", *"stats=x")
        await app.sees('No column is named "stats". Did you mean "status"?')
        await app.press("escape")
        app.burst("slash", *"id>5", "enter", "l", "l", "l", "equals_sign")
        await shows(app, 9, 20)
        await app.press("minus", "minus", "minus", "s")
        await app.sees("2 of 4 rows: id>5 status=pending, 3 columns hidden")
        await app.press("w", *"rows.jsonl", "enter")
        await app.sees("Wrote 2 rows")
        written = list(map(json.loads, (project.root / "rows.jsonl").read_text().splitlines()))
        assert written == [{"id": 20, "who": "Ada"}, {"id": 9, "who": "bo [b]"}]
        await app.run()  # The same columns keep their arrangement.
        await shows(app, 20, 9)
        await app.press("escape", "plus")
        await shows(app, 20, 9, 3, 100)
        await app.sees("tags")


async def test_a_cell_is_copied_whole_and_a_selection_for_a_spreadsheet(project):
    async with editing(project, "[{'a': 1.23456789, 'b': '=x'}, {'a': 2, 'b': 'y\\nz'}]") as app:
        await in_table(app)
        for keys, copied in (
            (["y"], "1.23456789"),
            (["shift+right", "y"], "1.23456789\t'=x"),
            (["j", "y"], "y\nz"),
            (["ctrl+a", "y"], 'a\tb\r\n1.23456789\t\'=x\r\n2\t"y\nz"'),
        ):
            await app.press(*keys)
            await app.until(lambda copied=copied: app.app.clipboard == copied)
        await app.click(" b ")
        await app.sees("b ▲")


async def test_keys_work_while_a_long_table_is_sorted(project):
    code = "[{'id': n, **{f'column_{k}': n * k for k in range(12)}} for n in range(3000)]"
    async with editing(project, code + " + [{'id': -1, 'late': 1e9}]") as app:
        await in_table(app)
        with held(panel, "ordered"):
            await app.press("s", "end", "dollar_sign")
            await app.sees("working…", "late", "1,000,000,000.00")
        await app.sees("─ 3,001 rows · ok", "32989")
        await app.press("g", *"id", "enter", "home")
        await app.sees("id ▲", " -1 ")


async def test_a_masked_run_is_masked_in_the_table_until_it_is_revealed(project):
    code = "[{'email': 'ada' + '@example.com'}]"
    async with editing(project, code, '[privacy]\nmode = "output"\n') as app:
        await in_table(app)
        await app.sees("[EMAIL_1]")
        await app.press("y")
        await app.until(lambda: app.app.clipboard == "[EMAIL_1]")
        await app.press("m")
        await app.sees("With real values", "ada@example.com")


async def test_a_later_value_that_is_not_rows_closes_the_table(project):
    async with editing(project, "[{'a': 1}]") as app:
        await in_table(app)
        app.editor.load_text("'plain'.upper()")
        await app.run()
        await app.sees("PLAIN")
        assert "Table" not in app.screen


async def test_a_recorded_run_and_its_calls_have_tables(project, snapshot):
    async with watching(project) as (app, agent):
        await agent.run("from servers import mock\n(await mock.orders(count=30))[:3]")
        await app.sees("0 Table", "3 rows")
        await app.press("enter", "s", "s")
        await app.sees("id ▼")
        await app.press("2")
        await app.sees("Enter Result")
        await app.press("enter")
        await app.sees("30 rows")
        assert_snapshot(snapshot, app)
        await app.press("v")
        await app.sees("by field")
        await app.press("0")
        await app.sees("result · 30 rows")


def test_the_first_frame_loads_none_of_this():
    program = "import sys, workbench.cli.commands.app, workbench.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "workbench.tui.script.results" in loaded
    late = ("workbench.tables", "workbench.tui.table", "xlsxwriter", "PIL")
    assert [name for name in loaded if name.startswith(late)] == []
