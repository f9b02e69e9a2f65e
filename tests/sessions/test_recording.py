"""What the journal keeps of an agent's requests, and what `sessions` shows of it."""

import asyncio
import contextlib
import json
import re
import sqlite3

import pytest
from mcp import Client, MCPError
from mcp.types import Implementation

from tests.gateway.support import (
    LEGACY,
    MODERN,
    over_http,
    over_stdio,
    run,
    run_id,
    serving_http,
    use,
)
from tests.gateway.test_relay import CRM
from tests.support.bench import flags, mock_options, until
from tests.support.paths import quirks
from workbench.agents.server_edits import editing_user_list
from workbench.errors import PermissionDeniedError
from workbench.gateway.server import Gateway
from workbench.runs.model.session import Waste
from workbench.runs.output.timeline import answer_text
from workbench.text import compact
from workbench.tokens.counting import count

MOCK = "from servers import mock\n"
EMAIL = "ada.lovelace@corp.example.net"
ERAS = pytest.mark.parametrize("era", [LEGACY, MODERN], ids=["2025", "2026"])


def named(name):
    return {"client_info": Implementation(name=name, version="1.0")}


@pytest.fixture
def gateways():
    return []


@pytest.fixture
def agent(open_bench, gateways):
    """A client of a gateway in this process. Its steps are saved when it leaves."""

    @contextlib.asynccontextmanager
    async def connect(settings="", servers=None, **more):
        bench = open_bench(settings, servers, agent="agent")
        gateways.append(bench)
        gateway = Gateway(bench, **more)
        async with Client(gateway.server, read_timeout_seconds=240, **named("robot")) as client:
            yield client
        await bench.recorder.flush()

    return connect


def calls(bench, **more):
    found = bench.sessions.exchanges(bench.sessions.get("last"), **more)
    return [it for it in found if it.step.method == "tools/call"]


def stored(project):
    with contextlib.closing(sqlite3.connect(project.private("journal.sqlite3"))) as database:
        return repr(
            [database.execute(f"SELECT * FROM {it}").fetchall() for it in ("sessions", "steps")]
        )


@ERAS
async def test_each_request_is_shown_with_its_exact_answer_and_tokens(project, cli, era):
    failing = MOCK + "await mock.append(item='a')\n1 / 0"
    async with over_stdio(flags(mock_options(project)), era, **named("robot")) as client:
        await client.list_tools()
        answers = [await use(client, "search_tools", query="qwzx")]
        answers += [await run(client, failing, fails=True)]
        answers += [await run(client, failing.replace("1 / 0", "7"), resume=run_id(answers[1]))]
        answers += [await use(client, "call_tool", name="mock__items")]
        with pytest.raises(MCPError) as refused:
            await client.get_prompt("none")
    [listed] = json.loads(cli("sessions", "list", "--json").stdout)
    shown = json.loads(cli("sessions", "show", "last", "--json").stdout)
    hello, tools, *made, prompt = requests = shown.pop("requests")
    assert shown == listed and (listed["agent"], listed["live"]) == ("robot", False)
    assert hello["tool"] == ("initialize" if era == LEGACY else "server/discover")
    assert "Use search_tools" in hello["answer"] and 0 < hello["tokens"] < 30
    assert (tools["tool"], tools["outcome"], tools["run"]) == ("tools/list", "4 tools", None)
    assert [it["answer"] for it in made] == answers
    assert [it["run"] for it in made] == [None, *map(run_id, answers[1:])]
    assert [it["kind"] for it in made] == ["search", "script", "resume", "call"]
    assert [it["outcome"] for it in made] == ["nothing found", "error, line 3", "ok", "ok"]
    assert (made[0]["arguments"], made[0]["waste"]) == ({"query": "qwzx"}, ["empty"])
    for it in made:
        assert it["tokens"] == count(compact(it["arguments"])) + count(it["answer"])
    assert prompt["tool"] == "prompts/get"
    assert prompt["result"]["error"]["message"] == refused.value.message
    assert listed["tokens"] == sum(it["tokens"] for it in requests)
    if era == LEGACY:
        text = cli("sessions", "show", listed["id"][:5], "--limit", 5).stdout
        assert "7 requests" in text and "nothing found" in text and "connect" not in text
        assert answers[1] in cli("sessions", "show", "last", "--step", 4).stdout
        assert "made 7 requests" in cli("sessions", "show", "last", "--step", 9, status=2).stderr


async def test_clients_over_http_each_get_their_own_session(project, bench):
    async with serving_http(flags(mock_options(project))) as served:
        async with (
            over_http(served, LEGACY, **named("old")) as one,
            over_http(served, LEGACY, **named("old")) as two,
            over_http(served, MODERN, **named("new")) as three,
            over_http(served, MODERN, **named("other")) as four,
        ):
            for turn in "ab":
                for number, client in enumerate((one, two, three, four)):
                    await use(client, "search_tools", query=f"{number}{turn}")
        async with over_http(served, MODERN, **named("new")) as later:
            await use(later, "search_tools", query="4a")
    found = [
        (it.agent, [step.subject for step in bench.sessions.steps(it) if step.kind == "search"])
        for it in reversed(bench.sessions.list())
    ]
    assert found == [
        ("old", ['"0a"', '"0b"']),
        ("old", ['"1a"', '"1b"']),
        ("new", ['"2a"', '"2b"']),
        ("other", ['"3a"', '"3b"']),
        ("new", ['"4a"']),
    ]


async def test_prompts_and_resources_are_recorded_with_their_text_and_run(agent, bench):
    async with agent(servers=CRM) as client:
        [message] = (await client.get_prompt("crm__write", {"to": "Ada"})).messages
        [item] = (await client.read_resource("crm://days/Monday")).contents
    *_, prompt, resource = bench.sessions.exchanges(bench.sessions.get("last"))
    assert [answer_text(prompt), answer_text(resource)] == [message.content.text, item.text]
    assert [prompt.step.subject, resource.step.subject] == ["crm__write", "crm://days/Monday"]
    assert [resource.step.run, prompt.step.run] == [it.id for it in bench.runs.list()]


async def test_waste_is_marked(agent, bench):
    async with agent("[limits]\noutput_tokens = 200", direct=["mock__orders"]) as client:
        await use(client, "search_tools", query="orders", limit=1, detail="name")
        await use(client, "search_tools", detail="name", limit=1, query="orders")
        await use(client, "search_tools", detail="full", limit=50)
        await run(client, "'many words ' * 500")
        await run(client, "args", args={"a": 1})
        await run(client, "args", args={"a": 2})
        await run(client, "args\n", args={"a": 1})
        await use(client, "call_tool", name="mock__orders", arguments={"count": 500})
        await client.call_tool("mock__orders", {"count": 500})
    steps = [it.step for it in calls(bench)]
    none, cut, again = Waste.NONE, Waste.CUT, Waste.REPEATED
    marks = [none, again, cut, cut, none, none, Waste.RESENT, cut, cut | again]
    assert [it.waste for it in steps] == marks
    assert [it.repeats for it in steps if it.repeats] == [steps[at].number for at in (0, 4, 7)]
    assert bench.sessions.get("last").wasteful == 6


async def test_a_request_is_seen_while_it_runs_and_when_it_is_cancelled(agent, bench):
    async with agent() as client:
        waiting = asyncio.create_task(run(client, MOCK + "await mock.sleep(seconds=200)"))
        await until(lambda: bench.sessions.list() and any(it.step.run for it in calls(bench)), 120)
        [exchange] = calls(bench)
        assert (exchange.step.status, exchange.step.run) == ("running", bench.runs.list()[0].id)
        assert bench.sessions.get("last").live
        waiting.cancel()
        await until(lambda: calls(bench)[0].step.status == "cancelled")
    session = bench.sessions.get("last")
    assert session.tokens == sum(it.tokens for it in bench.sessions.steps(session))


async def test_no_secret_or_unmasked_value_enters_the_record(agent, bench, open_bench, project):
    secret = 'sk-"live"-0123456789'
    servers = {"mock": quirks() | {"env": {"API_TOKEN": secret}}}
    async with agent(servers=servers, direct=["mock__*"]) as client:
        people = await run(client, MOCK + "await mock.people(count=2)")
        await client.call_tool("mock__people", {"count": 2})
        await client.call_tool("mock__echo", {"text": secret})
        await use(client, "search_tools", query=f"mail {EMAIL}")
    assert "[EMAIL_1]" in people and stored(project).count("[EMAIL_1]") >= 2
    assert "0123456789" not in stored(project)
    assert stored(project).count("@") == 2  # The agent's own query, and its subject.
    assert EMAIL not in repr(calls(bench)) and EMAIL in repr(calls(bench, reveal=True))
    reader = open_bench(agent="reader")
    assert EMAIL not in repr(calls(reader))
    with pytest.raises(PermissionDeniedError):
        calls(reader, reveal=True)
    with pytest.raises(PermissionDeniedError):
        reader.sessions.steps(reader.sessions.get("last"))


async def test_an_export_is_masked_even_if_the_session_was_not(agent, bench, open_bench, cli):
    async with agent('[privacy]\nmode = "off"') as client:
        said = await run(client, f"# a | <b>\nprint('```')\n'{EMAIL}'")
    assert EMAIL in said and answer_text(calls(bench)[0]) == said
    assert EMAIL not in repr(calls(open_bench(agent="reader")))
    report = cli("sessions", "show", "last", "--format", "markdown").stdout
    assert EMAIL not in report and "| script | a \\| \\<b\\> | ok |" in report
    assert re.search(r"````text\n```\n\[EMAIL_\d]\n\[run ", report)


async def test_odd_requests_are_recorded_and_binary_data_only_by_its_size(agent, bench):
    async with agent() as client:
        await client.call_tool("run_script", {"code": ["\x1b[2J"], "args": 5})
        await client.call_tool("call_tool", {"name": {"a": None}, "arguments": "{"})
        await client.call_tool("'; DROP TABLE steps; --")
        await client.call_tool("call_tool", {"name": "mock__picture"})
    *odd, image = calls(bench)
    assert [it.step.status for it in odd] == ["error"] * 3
    assert odd[2].step.tool == "'; DROP TABLE steps; --"
    assert image.result["content"][1]["data"].endswith(" B]")


async def test_a_locked_or_deleted_journal_delays_no_answer_and_loses_no_later_step(
    agent, gateways, bench, project
):
    path = project.private("journal.sqlite3")
    async with agent() as client:
        await use(client, "search_tools", query="first")
        await until(lambda: bench.sessions.list() and calls(bench))
        for file in path.parent.glob("journal.sqlite3*"):
            file.unlink()
        await use(client, "search_tools", query="second")
        await until(lambda: bench.sessions.list() and calls(bench))
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as browser:
            browser.execute("BEGIN IMMEDIATE")
            await use(client, "search_tools", query="third")
            await until(lambda: gateways[-1]._journal.backlog)
        await until(
            lambda: [it.arguments["query"] for it in calls(bench)][-2:] == ["second", "third"]
        )


async def test_steps_are_pruned_by_count_and_with_their_runs(agent, bench):
    async with agent("[journal]\nkeep_runs = 2") as client:
        for number in range(30):
            await use(client, "search_tools", query=f"word{number}")
    assert [it.arguments["query"] for it in calls(bench)][-20:] == [
        f"word{n}" for n in range(10, 30)
    ]
    assert len(bench.sessions.steps(bench.sessions.get("last"))) == 20
    async with agent("[journal]\nkeep_runs = 2") as client:
        for number in range(4):
            await run(client, str(number))
    assert len(bench.sessions.list()) == 1
    assert [it.step.run for it in calls(bench)] == [it.id for it in reversed(bench.runs.list())]


async def test_a_step_that_is_saved_after_its_run_was_pruned_goes_too(open_bench, monkeypatch):
    monkeypatch.setattr("workbench.services.sessions.recorder._BATCH_SECONDS", 600)
    monkeypatch.setattr("workbench.tokens.counting.START_SECONDS", 600)
    bench = open_bench("[journal]\nkeep_runs = 2", agent="robot")
    async with Client(Gateway(bench).server) as client:
        for number in range(4):
            await run(client, str(number))
    await bench.recorder.flush()
    person = open_bench("[journal]\nkeep_runs = 2")
    kept = [it.id for it in reversed(person.runs.list())]
    assert len(kept) == 2 and [it.step.run for it in calls(person)] == kept


async def test_steps_are_pruned_by_size(agent, bench, project):
    async with agent("[journal]\nkeep_mb = 1") as client:
        for number in range(40):
            await client.call_tool("unknown", {"text": f"{number} " + "word " * 20_000})
    kept = calls(bench, reveal=True)
    assert 3 < len(kept) < 11 and kept[-1].arguments["text"].startswith("39 ")
    files = project.private("journal.sqlite3").parent.glob("journal.sqlite3*")
    assert sum(it.stat().st_size for it in files) <= 2**20


async def test_connecting_alone_leaves_no_files_in_a_folder(project, bench):
    with editing_user_list() as document:
        document["mcpServers"] = {"mock": quirks()}
    async with over_stdio([]) as client:
        await client.list_tools()
    assert not (project.root / ".mcp-workbench").exists()
    async with over_stdio([]) as client:
        await client.list_tools()
        await use(client, "search_tools", query="orders")
    [session] = bench.sessions.list()
    assert [it.kind for it in bench.sessions.steps(session)] == ["connect", "list", "search"]


async def test_audit_by_leaves_out_the_other_callers(bench, open_bench, cli):
    await bench.call("mock__items", {})
    await open_bench(agent="robot").call("mock__orders", {"count": 1})
    await open_bench(agent="other").call("mock__people", {"count": 1})

    def tools(by):
        return {it.tool.removeprefix("mock__") for it in bench.audit.report(by=by).tools}

    assert (tools("*"), tools(""), len(tools(None))) == ({"orders", "people"}, {"items"}, 3)
    assert "The agents in it: other, robot." in bench.audit.report(by="robt").notes[0]
    [only] = json.loads(cli("audit", "--by", "robot", "--json").stdout)["tools"]
    assert only["tool"] == "mock__orders"
