"""Adding, inspecting and developing a server in the Tools view."""

import json
import shlex
import sys

import pytest
from textual import events

from tests.gateway.support import over_stdio, use
from tests.support import protocol_server
from tests.support.bench import flags, mock_options
from tests.support.edited_server import tool, write_server
from tests.support.protocol_server import EMAIL, INSTRUCTIONS
from tests.tui.support import SIZES, assert_snapshot, running
from workbench.project.options import Options
from workbench.servers.config.user_file import user_list_path
from workbench.servers.model import Direction, WireEvent
from workbench.servers.output.wire import WireMessage
from workbench.tui.tools.arguments_form import Argument, ArgumentsForm

SECRET = "ghp_abcdefghijklmnop1234"


def empty(project, **more):
    return running(Options(project.root, demo_if_empty=False), **more)


def on(project, servers, **more):
    return running(mock_options(project, servers=servers), **more)


async def paste(app, text):
    await app.press("f2", "plus")
    await app.sees("Add a server")
    app.app.post_message(events.Paste(text))
    await app.until(lambda: app.app.focused.text)


def written(project):
    return json.loads((project.root / ".mcp.json").read_text())["mcpServers"]


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_with_no_server_the_agents_servers_are_offered(project, home, snapshot, size):
    theirs = {"mcpServers": {"crm": protocol_server.entry()}}
    (home / ".cursor").mkdir()
    (home / ".cursor" / "mcp.json").write_text(json.dumps(theirs))
    async with empty(project, size=size) as app:
        await app.press("f2")
        await app.sees("I imports those of your agents: crm", "W Wire")
        assert_snapshot(snapshot, app)
        await app.press("I")
        await app.sees("Import 1 server?", "crm (cursor): runs")
        await app.press("y")
        await app.sees("1 server, 7 tools")


async def test_the_demo_says_how_to_add_a_server(project):
    async with running(Options(project.root)) as app:
        await app.sees("F2 to add yours")
        await app.press("f2")
        await app.sees("These are demo servers", "+ adds yours")
        await app.press("minus")
        await app.sees("is in no file")


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_a_pasted_snippet_is_previewed(project, snapshot, size):
    async with empty(project, size=size) as app:
        entry = {"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": f"Bearer {SECRET}"}}
        await paste(app, json.dumps({"mcpServers": {"[b]issues": entry}}))
        await app.sees("It connects to", "Authorization=[secret]", "Headers", "No server is")
        assert_snapshot(snapshot, app)
    assert not (project.root / ".mcp.json").exists()


async def test_a_server_that_fails_is_corrected_in_the_form_and_the_addition_is_undone(project):
    write_server(project, tool("find"))
    async with empty(project) as app:
        await paste(app, f"{shlex.quote(sys.executable)} typo.py")
        await app.press("ctrl+s")
        await app.sees("typo: The server exited", "Correct it")
        assert list(written(project)) == ["typo"]
        app.app.focused.text = f"{shlex.quote(sys.executable)} notes/server.py"
        await app.press("ctrl+s")
        await app.sees("Added notes to .mcp.json", "1 server, 1 tool", "find")
        assert list(written(project)) == ["notes"] and not app.bridge.bench.config.pending()
        await app.press("ctrl+z")
        await app.sees("No server is configured")
        assert written(project) == {}


async def test_a_secret_is_kept_out_of_the_project_and_a_name_is_not_taken_unasked(project):
    entry = write_server(project, tool("find")) | {"env": {"API_TOKEN": SECRET}}
    async with empty(project) as app:
        await paste(app, json.dumps({"notes": entry, "other": {"command": "x"}}))
        await app.press("ctrl+s")
        await app.sees("Which server?")
        await app.press("enter")
        await app.sees("That holds a secret", "${API_TOKEN}")
        await app.press("enter")
        await app.sees("Added notes to servers.json")
        assert SECRET in user_list_path().read_text()
        await paste(app, '"notes": {"command": "x"}')
        await app.press("ctrl+s")
        await app.sees("Replace notes?")
        await app.press("n")
        await app.loses("Replace notes?")
    assert not (project.root / ".mcp.json").exists()


async def test_a_server_is_removed_once_agreed_and_brought_back(project):
    async with on(project, {"crm": protocol_server.entry()}) as app:
        await app.press("f2")
        await app.sees("7 tools")
        await app.press("minus")
        await app.sees("Remove crm?")
        await app.press("y")
        await app.sees("0 servers", "^z undoes it")
        await app.press("ctrl+z")
        await app.sees("1 server, 7 tools")


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_a_server_shows_all_that_it_offers(project, snapshot, size):
    async with on(project, {"crm": protocol_server.entry()}, size=size) as app:
        await app.press("f2")
        await app.sees("1 template", "write(to)", "servers 1/1 ok", "1 server, 7 tools")
        await app.sees("7 tools, 1 prompt, 1 resource,", "a Allow")  # Laid out, with its footer.
        assert INSTRUCTIONS in app.app.view.about.text
        assert_snapshot(snapshot, app)


async def test_a_prompt_and_a_template_are_completed_by_the_server(project, snapshot):
    async with on(project, {"crm": protocol_server.entry()}) as app:
        await app.press("f2")
        await app.sees("1 template", "1 server, 7 tools", "7 tools, 1 prompt, 1 resource,")
        await app.press("P")
        await app.sees("Prompts of crm", "write(to)")
        await app.press("enter")
        await app.sees("suggestions", f"   {EMAIL}")
        await app.press("enter")
        await app.sees("to needs a value")
        assert_snapshot(snapshot, app)
        await app.press("down", "enter", "enter")
        await app.sees("write: 1 message", f"Write to {EMAIL}, who is known.")
        await app.press("escape")
        await app.sees("Prompts of crm")
        await app.press("escape", "e")
        await app.sees("Resources of crm")
        await app.type("days\n")
        await app.sees("suggestions")
        await app.type("a b\n")
        await app.sees("crm://days/a%20b: returned")


async def test_a_word_typed_ahead_reaches_the_list_of_resources_and_sets_no_rule(project):
    async with on(project, {"crm": protocol_server.entry()}) as app:
        await app.press("f2")
        await app.sees("1 template")
        await app.press("down")
        app.burst(*"edays")
        await app.sees("Resources of crm", " days ")
        assert not (project.root / "mcp-workbench.toml").exists()


async def test_a_suggestion_with_an_escape_sequence_is_not_offered(project):
    async def complete(name, text, others):
        return ["\x1b[2Jwiped", "tidy"]

    async with empty(project) as app:
        form = ArgumentsForm("Fill in", "", [Argument("to", True)], {}, complete)
        await app.app.push_screen(form)
        await app.sees("tidy")
        await app.press("down", "enter")
        assert form.values == {"to": "tidy"}


async def test_the_wire_does_not_report_a_subscription_as_unanswered(project):
    async with empty(project) as app:
        await app.press("f2", "W")
        await app.sees("Calls from now on")
        message = {"id": 1, "method": "subscriptions/listen"}
        fields = vars(WireMessage.of(WireEvent(0, "notes", 1, Direction.SENT, message, 9), "you 1"))
        await app.bridge.ask(app.app.view._wire._receive, "host", 1, fields)
        await app.sees("listening")
        assert "no answer" not in app.screen


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_the_wire_looks_as_stored(project, snapshot, size):
    call = {"method": "tools/call", "params": {"name": "find", "arguments": {"title": "[red]\x1b"}}}
    messages = [
        ("log", "Listening \x1b[2J [b]on stdio"),
        ("sent", {"id": 1, **call}),
        ("received", {"method": "notifications/progress"}),
        ("received", {"id": 1, "result": {"content": []}}),
        ("received", {"id": 1, "method": "roots/list"}),
        ("sent", {"id": 2, **call}),
        ("received", {"id": 2, "error": {"code": -32602, "message": "No such note."}}),
    ]
    async with empty(project, size=size) as app:
        await app.press("f2", "W")
        await app.sees("Wire of all servers", "Calls from now on")
        for number, (direction, message) in enumerate(messages):
            event = WireEvent(number / 100, "notes", 1, Direction(direction), message, 300 * number)
            fields = vars(WireMessage.of(event, "codex 4711"))
            await app.bridge.ask(app.app.view._wire._receive, "host", number, fields)
        await app.sees("5 rows", "error", "received at")
        assert_snapshot(snapshot, app)


async def test_the_wire_shows_an_agent_s_calls(project):
    entry = write_server(project, tool("find")) | {"env": {"API_TOKEN": SECRET}}
    options = mock_options(project, servers={"notes": entry})
    async with running(options) as app:
        await app.press("f2")
        await app.sees("1 server, 1 tool")
        async with over_stdio([*flags(options), "--agent", "bot"]) as client:
            await use(client, "call_tool", name="notes__find")
            await app.press("W")
            await app.sees("Wire of notes", "recording")
            await use(client, "call_tool", name="notes__find", arguments={"title": "[red]\x1b[2J"})
            await app.sees("bot", "tools/call find", "· working on", " ms ")
            await app.type("/tools/call\n")
            await app.sees("1 of ", "sent at")
            assert "[secret]" in app.app.screen.detail.text and SECRET not in app.screen
            await app.press("space")
            await app.sees("stopped")
            await app.press("escape", "delete")
            await app.sees("Space starts recording")


async def test_a_save_restarts_it_and_shows_the_change_and_the_skill_that_it_breaks(
    project, snapshot
):
    async with on(project, {"notes": write_server(project, tool("find", "title"))}) as app:
        bench = app.bridge.bench
        record = await app.bridge.call(
            bench.run("from servers import notes\nlen(await notes.find(title='a'))")
        )
        await app.bridge.call(bench.skills.promote(record.id, "finder", "Find a note."))
        await app.press("f2")
        await app.sees("1 server, 1 tool")
        await app.press("R")
        await app.sees("Restart notes on each save")
        await app.press("enter")
        await app.sees("notes restarts on each save")
        write_server(project, tool("find", "query"), tool("tag"))
        await app.sees("Restarted notes", "That breaks finder", "The last change", "2 tools")
        app.app.clear_notifications()
        await app.sees("servers 1/1 ok", "─ notes ─", "state    ready", "1 server, 2 tools")
        await app.loses("Restarted notes")
        assert_snapshot(snapshot, app)
        (project.root / "notes" / "server.py").write_text("def broken(:\n")
        await app.sees("SyntaxError", "r starts it again")
        await app.press("R")
        await app.loses("watching")


async def test_a_lint_lists_what_to_fix(project):
    async with on(project, {"notes": write_server(project, tool("find it"))}) as app:
        await app.press("f2")
        await app.sees("1 server, 1 tool")
        await app.press("L")
        await app.sees("Lint of notes: 1 error", 'Use "find_it"')
