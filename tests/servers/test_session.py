"""The protocol's features, on each transport and in both of its eras."""

import asyncio
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from benchmarks import conformance_client
from tests.support.connecting import (
    SUPPORT,
    failure,
    local,
    pool_of,
    remote,
    tool_names,
    until,
    value,
)
from tests.support.forking import WARM_PYTHON
from workbench.errors import CallError, CallErrorKind
from workbench.project.settings.model import Limits
from workbench.servers.config.model import Transport
from workbench.servers.model import ListKind

pytestmark = pytest.mark.slow

SERVER = str(SUPPORT / "sdk_server.py")
NEW, OLD = "2026-07-28", "2025-11-25"


@contextmanager
def serving(port, *flags):
    with subprocess.Popen([WARM_PYTHON, SERVER, str(port), *flags], stdout=-1) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def origins():
    with serving(0) as new, serving(0, "--old") as old:
        yield {NEW: f"http://127.0.0.1:{new}", OLD: f"http://127.0.0.1:{old}"}


@pytest.fixture(params=[("stdio", NEW), ("mcp", NEW), ("mcp", OLD), ("sse", OLD)], ids="-".join)
async def pool(request, origins):
    path, revision = request.param
    config = remote(f"{origins[revision]}/{path}")
    async with pool_of(local(WARM_PYTHON, [SERVER]) if path == "stdio" else config) as pool:
        await pool.connect("s")
        assert pool.state("s").protocol == revision
        yield pool


async def test_the_conformance_suites_client_still_fits_the_pool(origins):
    calls = {"toolCalls": [{"name": "add", "arguments": {"a": 1, "b": 2}}]}
    await conformance_client.use(f"{origins[NEW]}/mcp", calls)
    with pytest.raises(CallError):
        await conformance_client.use(f"{origins[NEW]}/nothing", calls)


async def test_calls_and_resources(pool):
    assert await value(pool, "add", a=1, b=2) == 3
    assert len(await value(pool, "big", megabytes=3)) == 3_000_000
    assert [it["uri"] for it in await pool.list_entries("s", ListKind.RESOURCES)] == [
        "note://greeting"
    ]
    assert (await pool.read_resource("s", "note://greeting"))["contents"][0]["text"] == "hello"
    assert "note://missing" in str(await failure(pool.read_resource("s", "note://missing")))
    assert pool.log("s").count("[workbench] starting") == 1


async def test_progress_arrives_and_cancelling_tells_the_server(pool):
    seen = []
    call = asyncio.create_task(
        pool.call_tool("s", "wait", {}, on_progress=lambda *step: seen.append(step))
    )
    await until(lambda: seen == [(1, 2, "waiting")])
    call.cancel()
    async with asyncio.timeout(20):
        while await value(pool, "take_events") != ["cancelled"]:
            pass


async def test_a_question_goes_to_the_user_or_is_declined(pool):
    async def answer(question):
        assert (question.server, question.message) == ("s", "Who is it for?")
        return {question.schema["required"][0]: "Ada"}

    assert await value(pool, "order") == "decline"
    pool.on_question = answer
    assert await value(pool, "order") == "2 for Ada"


async def test_prompts_templates_completions_and_what_a_server_says_of_itself(pool):
    info = pool.info("s")
    assert (info.version, info.instructions) == ("1.2", "Add before you order.")
    assert [it["name"] for it in await pool.list_entries("s", ListKind.PROMPTS)] == ["greet"]
    [message] = (await pool.get_prompt("s", "greet", {"name": "Ada"}))["messages"]
    assert message == {"role": "user", "content": {"type": "text", "text": "Greet Ada."}}
    [template] = await pool.list_entries("s", ListKind.TEMPLATES)
    ref = {"type": "ref/resource", "uri": template["uriTemplate"]}
    found = await pool.complete("s", {"ref": ref, "argument": {"name": "day", "value": "Mon"}})
    assert found["values"] == ["Monday"]


async def test_sampling_and_roots_are_answered(pool, tmp_path):
    async def model(request):
        assert request.question().message.endswith("a long story")
        return request.result({"reply": "in short"})

    pool.configure([replace(pool._server("s").config, roots=(tmp_path,))], Limits())
    await pool.connect("s")
    pool.offer_sampling({})  # After the handshake, so a 2025 server needs another.
    result = await pool.call_tool("s", "summarise", {"text": "a long story"}, on_input=model)
    assert result["structuredContent"] == {"result": "in short"}
    assert await value(pool, "folders") == [tmp_path.as_uri()]


async def test_an_announced_tool_appears(pool):
    await pool.call_tool("s", "grow", {"name": "late"})
    await until(lambda: "late" in tool_names(pool.listing("s")))


async def test_headers_are_sent(origins):
    for path, transport in [("mcp", Transport.HTTP), ("sse", Transport.SSE)]:
        config = remote(f"{origins[NEW]}/{path}", transport, headers={"X-Team": "blue"})
        async with pool_of(config) as pool:
            assert await value(pool, "header", name="x-team") == "blue"


@pytest.mark.parametrize("path", ["mcp", "json", "sse"])
async def test_an_oversized_answer_names_the_limit(origins, path):
    async with pool_of(remote(f"{origins[OLD]}/{path}"), message_mb=1) as pool:
        assert "limits.message_mb" in str(await failure(value(pool, "big", megabytes=2)))
        assert await value(pool, "add", a=1, b=2) == 3


@pytest.mark.parametrize("path", ["mcp", "sse"])
async def test_a_restarted_remote_server_is_reached_again(path):
    with serving(0, "--old") as port:
        async with pool_of(remote(f"http://127.0.0.1:{port}/{path}")) as pool:
            assert (await failure(value(pool, "crash"))).kind is CallErrorKind.UNKNOWN
            with serving(port, "--old"):
                assert await value(pool, "add", a=1, b=2) == 3


async def test_a_session_that_the_server_forgot_is_opened_anew():
    async with pool_of() as pool:
        with serving(0, "--old") as port:
            pool.configure([remote(f"http://127.0.0.1:{port}/mcp")], Limits())
            await pool.connect("s")
        with serving(port, "--old"):
            assert await value(pool, "add", a=1, b=2) == 3
        assert any("has ended the session" in line for line in pool.log("s"))


async def test_a_bad_address_is_named_without_its_secret_parts(origins, capfd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refusing = f"127.0.0.1:{closed.getsockname()[1]}"
        for config, cause in [
            (remote(f"http://me:hush@{refusing}/hush"), f"to {refusing}: connection refused"),
            (remote(f"http://{refusing}/hush", Transport.SSE), "connection refused"),
            (remote(f"{origins[NEW]}/hush"), 'HTTP 404 Not Found. Check "url" in servers.json'),
            (remote("hush"), "not an http or https address"),
            (remote(f"{origins[NEW]}/mcp", headers={"A": "hush\n"}), "HTTP forbids"),
            (remote(f"{origins[NEW]}/mcp", headers={"A": "hush…"}), "HTTP forbids"),
        ]:
            async with pool_of(config) as pool:
                error = await failure(pool.connect("s"))
                assert (error.kind, pool.state("s").status) == (CallErrorKind.UNAVAILABLE, "failed")
                assert cause in str(error)
                assert "hush" not in f"{error} {pool.log('s')}"
    assert capfd.readouterr() == ("", "")
