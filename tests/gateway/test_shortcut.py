"""A tool call on stdio gets the same answer by the shortcut as through the SDK."""

import asyncio
import contextlib
import json

import pytest
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY

from tests.gateway import results_server
from tests.support.bench import received, until
from workbench.gateway import shortcut, stdio
from workbench.gateway.server import Gateway
from workbench.runs import runner

MODERN = "2026-07-28"
ME = {"name": "hand", "version": "1"}
TEXT = {"type": "text", "text": "é ann@example.com"}
RESULTS = [
    {"content": [TEXT]},
    {"content": []},
    {"content": [TEXT], "isError": True},
    {"content": [TEXT | {"annotations": {"priority": 1}, "odd": 1}], "_meta": {"a": None}},
    {"content": [TEXT], "structuredContent": {"none": None, "big": 10**30, "half": 0.5}},
    {"content": [], "structuredContent": [1, 2]},
    {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]},
    {"content": [{"type": "resource_link", "uri": "a://b", "name": "b"}]},
]
MALFORMED = [
    {},
    {"name": 7},
    {"name": "mock__echo", "arguments": []},
    {"name": "mock__echo", "requestState": "made up"},
    {"name": "mock__echo", "_meta": {PROTOCOL_VERSION_META_KEY: "1999-01-01"}},
]


class Client:
    """The two streams of a client that writes its messages itself."""

    def __init__(self, revision, capabilities):
        self.lines, self.written = asyncio.Queue(), asyncio.Queue()
        self.hello = {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": ME}
        keys = PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY
        self.meta = dict(zip(keys, self.hello.values(), strict=True)) if revision == MODERN else {}

    async def __aiter__(self):
        while line := await self.lines.get():
            yield line

    async def write(self, text):
        self.written.put_nowait(json.loads(text))

    async def flush(self):
        pass

    def send(self, **message):
        self.lines.put_nowait(json.dumps({"jsonrpc": "2.0", **message}))

    def request(self, method, params, key=1):
        meta = self.meta | params.get("_meta", {})
        self.send(id=key, method=method, params=params | {"_meta": meta})

    async def ask(self, method, params):
        """Return the messages up to and including the answer."""
        self.request(method, params)
        messages = [await self.written.get()]
        while "id" not in messages[-1]:
            messages.append(await self.written.get())
        return messages


@pytest.fixture
def serving(open_bench, project, monkeypatch):
    answer, taken = shortcut.Shortcut._answer, []

    async def count(self, key, params, connection):
        taken.append(params)
        await answer(self, key, params, connection)

    monkeypatch.setattr(shortcut.Shortcut, "_answer", count)

    @contextlib.asynccontextmanager
    async def serve(revision, **capabilities):
        servers = {"mock": results_server.entry(project)}
        bench = open_bench("", servers, agent="agent", demo_if_empty=False)
        client = Client(revision, capabilities)
        task = asyncio.create_task(stdio.serve(Gateway(bench, direct=["*"]).server, client))
        try:
            async with asyncio.timeout(200):
                if revision != MODERN:
                    await client.ask("initialize", client.hello)
                await client.ask("tools/list", {})
                yield client, bench, taken
        finally:
            client.lines.put_nowait("")
            await task

    return serve


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-11-25", MODERN])
async def test_the_answers_are_those_of_the_sdk(serving, monkeypatch, revision):
    calls = [{"name": "mock__send", "arguments": {"result": result}} for result in RESULTS]
    calls += [
        {"name": "search_tools", "arguments": {"query": "send"}},
        {"name": "no_such_tool"},
        {
            "name": "mock__sleep",
            "arguments": {"seconds": 0},
            "_meta": {"progressToken": "p", "agent/own": 1},
        },
    ]
    async with serving(revision) as (client, _, taken):
        await client.ask("tools/call", calls[0])  # Only this answer has the line about `reveal`.
        quick = [await client.ask("tools/call", call) for call in calls + MALFORMED]
        assert len(taken) == 1 + len(calls)
        monkeypatch.setattr(shortcut.Shortcut, "take", lambda *_: False)
        assert quick == [await client.ask("tools/call", call) for call in calls + MALFORMED]
    assert quick[0][0]["result"]["content"][0]["text"] == "é [EMAIL_1]"
    assert all("error" in messages[-1] for messages in quick[len(calls) :])


async def test_another_client_s_envelope_is_judged_by_the_sdk(serving):
    other = {"_meta": {CLIENT_INFO_META_KEY: {"name": "other", "version": "1"}}}
    async with serving(MODERN) as (client, bench, taken):
        for extra in ({}, other, other, {}):
            await client.ask(
                "tools/call", {"name": "run_script", "arguments": {"code": "1"}} | extra
            )
        assert [run.agent for run in bench.runs.list()] == ["hand", "other", "other", "hand"]
        assert len(taken) == 2


async def test_a_2025_client_is_asked_during_its_call(serving, project):
    async with serving("2025-11-25", elicitation={}) as (client, _, taken):
        [question] = await client.ask("tools/call", {"name": "mock__wipe"})
        client.send(id=question["id"], result={"action": "accept", "content": {"allow": "once"}})
        assert (await client.written.get())["result"]["isError"] is False
    assert taken and received(project) == [("wipe", {})]


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
async def test_progress_is_reported_under_the_call_s_own_token(serving, revision):
    script = {"name": "run_script", "arguments": {"code": "import time\ntime.sleep(200)"}}
    async with serving(revision) as (client, _, taken):
        client.request("tools/call", script | {"_meta": {"progressToken": "p"}})
        report = await client.written.get()
    assert taken and report["method"] == "notifications/progress"
    assert (report["params"]["progressToken"], report["params"]["progress"]) == ("p", 1)


async def test_a_cancelled_call_gets_no_answer_and_a_cut_off_one_gets_an_error(serving, project):
    slow = {"name": "mock__sleep", "arguments": {"seconds": 200}}
    async with serving(MODERN) as (client, bench, taken):
        client.request("tools/call", slow, key=7)
        client.request("tools/call", slow, key=8)
        await until(lambda: len(received(project)) == 2, 120)
        client.send(method="notifications/cancelled", params={"requestId": "7"})
        await until(lambda: [run.status for run in bench.runs.list()] == ["running", "cancelled"])
    last = client.written.get_nowait()
    assert (last["id"], last["error"]["message"]) == (8, "Connection closed")
    assert len(taken) == 2 and client.written.empty()


@pytest.mark.parametrize(("tool", "saved"), [("echo", "running"), ("append", "ok")])
async def test_a_call_is_on_record_before_its_early_answer_and_whole_after_it(
    serving, open_bench, monkeypatch, tool, saved
):
    monkeypatch.setattr(runner, "_ANSWER_SECONDS", 1)
    monkeypatch.setattr("workbench.runs.active.recorder._BATCH_SECONDS", 200)
    async with serving(MODERN) as (client, bench, _):
        arguments = {"item": "ann@example.com"}
        await client.ask("tools/call", {"name": f"mock__{tool}", "arguments": arguments})
        [run] = bench.runs.list()
        assert [run.status, bench.runs.get(run.id).calls[0].status] == ["running", saved]
        await until(lambda: bench.runs.get(run.id).status == "ok")
        assert bench.runs.get(run.id).tokens.results > 0
        await client.ask("ping", {})  # It is no step, and gives the recorder its turn.
        await bench.recorder.flush()
    person = open_bench()
    last = person.sessions.steps(person.sessions.list()[0])[-1]
    assert (last.outcome, last.run) == ("ok", run.id)
