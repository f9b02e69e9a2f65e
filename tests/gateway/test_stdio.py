import asyncio
import contextlib
import json
import os
import signal
import subprocess
from asyncio.subprocess import PIPE

import pytest
from mcp.types import ElicitResult

from tests.gateway.support import SERVE, User, over_stdio, run, run_id, use
from tests.support.bench import flags, mock_options, received, until
from tests.support.paths import quirks
from workbench.runs.journal.writer import Journal

pytestmark = pytest.mark.slow

MOCK = "from servers import mock\n"
ENDLESS = MOCK + "await mock.append(item='a')\nwhile True: pass"


@pytest.fixture
def words(project):
    return flags(mock_options(project))


@pytest.fixture
def journal(project):
    with contextlib.closing(Journal(project)) as opened:
        yield opened


@contextlib.asynccontextmanager
async def by_hand(words, revision="2025-06-18"):
    """The gateway's process, and its answer to the handshake."""
    process = await asyncio.create_subprocess_exec(
        *SERVE, *words, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=1 << 24
    )
    try:
        async with asyncio.timeout(200):
            me = {"name": "hand", "version": "1"}
            send(process, "initialize", protocolVersion=revision, capabilities={}, clientInfo=me)
            yield process, json.loads(await process.stdout.readline())["result"]
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def send(process, method, **params):
    message = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": method, "params": params}
    process.stdin.write(json.dumps(message).encode() + b"\r\n")


def send_script(process, code):
    send(process, "tools/call", name="run_script", arguments={"code": code, "timeout": 200})


@pytest.mark.parametrize("revision", ["2025-03-26", "2025-06-18", "2025-11-25"])
async def test_stdout_holds_nothing_but_protocol(project, revision):
    settings = "[limits]\noutput_tokens = 500000"
    words = flags(mock_options(project, settings, {"mock": quirks("--noise")}))
    long = "é " * 200_000  # More than a pipe holds, either way.
    async with by_hand(words, revision) as (process, greeting):
        assert greeting["protocolVersion"] == revision
        process.stdin.write(b"\n\xff not json\n")
        send_script(process, MOCK + f"await mock.items()\nprint({long!r})")
        while "result" not in (message := json.loads(await process.stdout.readline())):
            assert message["error"]["code"] == -32700
        assert message["result"]["content"][0]["text"].startswith(long)
        process.stdin.close()
        assert await process.stdout.read() == b"" and await process.wait() == 0


async def test_cancelling_the_request_stops_the_run(words, project, journal, era):
    async with over_stdio(words, era) as client:
        running = asyncio.create_task(run(client, ENDLESS, timeout=200))
        await until(lambda: received(project), 120)
        running.cancel()
        await until(lambda: journal.runs()[0].status == "cancelled")
        assert (await run(client, "1 + 1")).startswith("2\n")


async def test_the_user_is_asked_through_the_client(words, project, era):
    async with over_stdio(words, era, elicitation_callback=User("once", "decline")) as client:
        await run(client, MOCK + "await mock.wipe()\nawait mock.wipe()", fails=True)
    assert received(project) == [("wipe", {})]


async def test_a_form_that_nobody_fills_in_is_a_no(project):
    async def never(context, form) -> ElicitResult:
        await asyncio.Event().wait()

    words = flags(mock_options(project, "[policy]\nask_seconds = 0.5"))
    async with over_stdio(words, "legacy", elicitation_callback=never) as client:
        assert "none came" in await use(client, "call_tool", name="mock__wipe", fails=True)
    assert received(project) == []


@pytest.mark.parametrize("how", ["hang up", signal.SIGTERM])
async def test_stopping_the_gateway_cancels_its_runs(words, project, journal, how):
    async with by_hand(words) as (process, _):
        send_script(process, ENDLESS)
        await until(lambda: received(project), 120)
        process.stdin.close() if how == "hang up" else process.send_signal(how)
        assert b"Traceback" not in await process.stderr.read()
    assert journal.runs()[0].status == "cancelled"


async def test_after_kill_9_the_agent_picks_up_its_work(words, project, journal):
    begun = MOCK + "await mock.append(item='a')\nopen('notes.txt', 'w').write('step 1')\n"
    async with by_hand(words) as (process, _):
        send_script(process, begun + "await mock.sleep(seconds=200)")
        await until(lambda: len(received(project)) == 2, 120)
        process.kill()
    record = journal.record(journal.runs()[0].id)
    assert record.status == "interrupted"
    assert [(it.tool, it.status) for it in record.calls] == [
        ("mock__append", "ok"),
        ("mock__sleep", "unknown"),
    ]
    async with over_stdio([*words, "--agent", "named"]) as client:
        assert (await run(client, "open('/workspace/notes.txt').read()")).startswith("step 1")
        output = await run(client, begun, resume=record.id)
    assert len(received(project)) == 2 and journal.record(run_id(output)).agent == "named"


async def test_every_direct_call_that_was_sent_is_on_record_after_kill_9(words, project, journal):
    async with by_hand([*words, "--direct", "*"]) as (process, _):
        send(process, "tools/list")
        await process.stdout.readline()
        for number in range(300):
            tool = "mock__append" if number % 2 else "mock__echo"
            send(process, "tools/call", name=tool, arguments={"item": str(number)})
        for _ in range(20):
            await process.stdout.readline()
        process.kill()
    recorded = {call.arguments["item"] for _, _, call in journal.sent_calls()}
    reached = {arguments["item"] for _, arguments in received(project)}
    assert reached and reached <= recorded


async def test_with_no_servers_there_is_no_demo_and_the_project_is_left_alone(project):
    async with over_stdio([]) as client:
        assert "No server is configured" in await use(client, "search_tools", query="sheet")
    assert [it.name for it in project.root.iterdir()] == [".git"]


async def test_an_untrusted_server_is_explained_and_works_once_trusted(project, cli):
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"mock": quirks()}}))
    async with over_stdio([]) as client:
        for said in (
            await use(client, "search_tools", query="orders"),
            await use(client, "call_tool", name="mock__items", fails=True),
            await run(client, MOCK + "await mock.items()", fails=True),
        ):
            assert "mcp-workbench trust" in said
        cli("trust", "--yes")
        assert (await use(client, "call_tool", name="mock__items")).startswith("[]")


def test_it_ends_at_once_on_empty_input(project):
    done = subprocess.run(SERVE, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_it_refuses_to_be_its_own_server(cli):
    done = cli("serve", env={"MCP_WORKBENCH_CHILD": "1"}, status=2)
    assert done.stdout == "" and "own servers" in done.stderr
