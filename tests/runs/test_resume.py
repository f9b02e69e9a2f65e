"""A resume repeats no write, makes no denied call, and says how to go on when it cannot tell."""

import asyncio
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.bench import received, until
from workbench.errors import WorkbenchError
from workbench.runs.model.approval import Decision
from workbench.runs.model.request import RunRequest

MOCK = "import asyncio, random, time, uuid\nfrom servers import mock\n"
LEDGER = "import asyncio, random, time, uuid\nfrom servers import ledger\n"


class Ledger:
    def __init__(self, open_bench, folder):
        server = [str(Path(__file__).with_name("ledger_server.py")), str(folder)]
        self.bench = open_bench(servers={"ledger": {"command": sys.executable, "args": server}})
        self._folder = folder

    def fail(self, **faults):
        (self._folder / "t.faults").write_text(json.dumps(faults))

    def made(self):
        lines = (self._folder / "t.jsonl").read_text().splitlines()
        return [json.loads(line)["item"] for line in lines]

    async def run(self, code, resume=None):
        request = RunRequest(LEDGER + code)
        return await self.bench.run(self.bench.resume(resume, request) if resume else request)


@pytest.fixture
def ledger(open_bench, tmp_path):
    return Ledger(open_bench, tmp_path)


def answering(allow, asked):
    async def approver(waiting):
        asked.append(waiting.call.tool)
        return Decision(allow)

    return approver


@pytest.mark.parametrize("live", [False, True])
async def test_a_denied_call_is_not_made_when_a_person_resumes(open_bench, project, live):
    code = f"{MOCK}try: await mock.wipe()\nexcept ToolError as error: print(error.kind)\n"
    bench, asked = open_bench("[policy]\nask_seconds = 0.05"), []
    first = await bench.run(RunRequest(code + "1 / 0", agent="a", approver=answering(False, asked)))
    again = (
        bench.replay(first.id, code, live=True)
        if live
        else bench.resume(first.id, RunRequest(code))
    )
    assert ((await bench.run(again)).stdout, received(project)) == ("denied\n", [])

    await bench.run(bench.resume(first.id, RunRequest(code, approver=answering(True, asked))))
    assert (asked, received(project)) == (["mock__wipe"] * 2, [("wipe", {})])


async def test_a_retried_write_with_a_new_uuid_shifts_no_other(ledger):
    code = """
for item in ['apple', 'birch', 'cedar']:
    for attempt in range(2):
        try:
            await ledger.put(task='t', item=item, key=str(uuid.uuid4()))
            break
        except ToolError:
            pass
"""
    ledger.fail(birch=["refuse"])
    first = await ledger.run(code + "1 / 0")
    second = await ledger.run(code.replace("'cedar'", "'cedar', 'daisy'"), first.id)
    assert (second.status, ledger.made()) == ("ok", ["apple", "birch", "cedar", "daisy"])


async def test_writes_in_another_order_are_known_and_a_new_one_goes(ledger):
    code = "for item in {!r}.split(): await ledger.put(task='t', item=item, key=uuid.uuid4().hex)\n"
    first = await ledger.run(code.format("apple birch") + "1 / 0")
    second = await ledger.run(code.format("birch apple cedar"), first.id)
    assert (second.status, ledger.made()) == ("ok", ["apple", "birch", "cedar"])


@pytest.mark.parametrize("code", [-32001, -32603])
@pytest.mark.parametrize(("verdict", "times"), [("done", 1), ("send", 2)])
async def test_a_write_that_may_have_been_made_waits_for_a_verdict(ledger, code, verdict, times):
    ledger.fail(apple=[f"after {code}"])
    script = "await ledger.put(task='t', item='apple')"
    first = await ledger.run(script)
    second = await ledger.run(script, first.id)
    assert ([call.kind for call in second.calls], ledger.made()) == (["unknown"], ["apple"])
    [advice] = set(re.findall(rf"\w+:{verdict}=1", second.output))
    third = await ledger.run(script, advice)
    fourth = await ledger.run(script, third.id)
    assert (third.status, fourth.status, ledger.made()) == ("ok", "ok", ["apple"] * times)


async def test_a_script_cannot_catch_a_doubt_and_verdicts_add_up(ledger):
    code = """
for item in ['apple', 'birch']:
    try: await ledger.put(task='t', item=item, at=time.monotonic())
    except BaseException: await ledger.put(task='t', item='caught')
"""
    run = await ledger.run(code + "1 / 0")
    run = await ledger.run(code, run.id)
    for number in (1, 2):
        assert run.error.type == "WriteInDoubt"
        assert f"{run.id}:done={number}" in run.output
        run = await ledger.run(code, f"{run.id}:done={number}")
    assert (run.status, ledger.made()) == ("ok", ["apple", "birch"])


async def test_a_verdict_goes_to_the_same_item_and_not_to_the_same_random_value(ledger):
    code = """import base64, os
for item in ['apple', 'birch', 'cedar']:
    {}
    await ledger.put(task='t', item=item, key=base64.b64encode(os.urandom(9)).decode())
"""
    first = await ledger.run(code.format("pass") + "1 / 0")
    second = await ledger.run(code.format("uuid.uuid4()"), f"{first.id}:done=all")
    items = ["apple", "birch", "cedar"]
    assert ([call.arguments["item"] for call in second.calls], ledger.made()) == (items, items)


@pytest.mark.parametrize(
    ("clause", "message"),
    [("sned=1", "Cannot read"), ("send=9", "no write with"), ("done", "no write in doubt")],
)
async def test_a_verdict_that_fits_no_write_is_refused(bench, clause, message):
    first = await bench.run("1 / 0")
    with pytest.raises(WorkbenchError, match=message):
        bench.resume(f"{first.id}:{clause}", RunRequest("1"))


class FailingServer(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, body = request["method"], b""
        result = {
            "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}},
            "tools/list": {"tools": [{"name": "put"}]},
        }.get(method)
        status = self.server.status if method == "tools/call" else 400 if "id" in request else 202
        self.server.writes += method == "tools/call"
        if result:
            status = 200
            body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize(
    ("status", "kind", "writes"), [(500, "unknown", 1), (429, "unavailable", 2)]
)
async def test_an_http_error_says_whether_a_write_may_be_sent_again(
    open_bench, status, kind, writes
):
    with ThreadingHTTPServer(("127.0.0.1", 0), FailingServer) as server:
        server.status, server.writes = status, 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        bench = open_bench(servers={"web": {"url": f"http://127.0.0.1:{server.server_port}/mcp"}})
        request = RunRequest("from servers import web\nawait web.put()")
        first = await bench.run(request)
        second = await bench.run(bench.resume(first.id, request))
        server.shutdown()
    assert (first.calls[0].kind, second.calls[0].kind, server.writes) == (kind, kind, writes)


@pytest.mark.parametrize(("clause", "writes"), [("", 1), (":afresh", 2)])
async def test_an_agent_is_told_when_it_sends_a_cancelled_script_again(
    open_bench, project, clause, writes
):
    bench = open_bench('[policy]\nallow = ["*"]', agent="a")
    wait = "import os\nwhile not os.path.exists('go'): await asyncio.sleep(0.01)"
    script = {"code": f"{MOCK}await mock.append(item='a')\nawait mock.items()\n{wait}"}
    for _ in range(2):
        assert not (await bench.dispatch("run_script", {"code": "'before'"})).is_error
    running = asyncio.create_task(bench.dispatch("run_script", script))
    await until(lambda: len(received(project)) == 2)
    for _ in range(2):  # Each looks for runs that were cut off, and must not pass over this one.
        assert not (await bench.dispatch("run_script", {"code": "'meanwhile'"})).is_error
    running.cancel()
    told = await bench.dispatch("run_script", script)
    assert told.is_error and "mock__append ok x1" in told.text

    (project.workspace / "go").touch()
    resume = re.search(r'resume="(\w+)"', told.text)[1] + clause
    assert not (await bench.dispatch("run_script", script | {"resume": resume})).is_error
    assert received(project).count(("append", {"item": "a"})) == writes
    assert not (await bench.dispatch("run_script", script)).is_error


@pytest.mark.parametrize("earlier", ["'a'", "f'a {time.time()}'", "time.strftime('a %H.%M.%S')"])
async def test_a_new_write_gets_the_present_time(bench, project, earlier):
    opening = f"{MOCK}await mock.append(item={earlier})\n"
    first = await bench.run(opening + "time.time()\n1 / 0")
    resumed = time.time()
    code = opening + "await mock.append(item=str(time.time()))"
    await bench.run(bench.resume(first.id, RunRequest(code)))
    _, (_, new) = received(project)
    assert float(new["item"]) >= resumed


async def test_a_file_that_both_attempts_appended_to_is_pointed_out(bench):
    code = "for letter in {!r}:\n    with open('log.txt', 'a') as file: file.write(letter)\n"
    first = await bench.run(code.format("ab") + "1 / 0")
    second = await bench.run(bench.resume(first.id, RunRequest(code.format("abc"))))
    assert "log.txt" in second.output and "twice" in second.output
