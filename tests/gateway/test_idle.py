import gc
import json
import weakref

import pytest

from tests.gateway.support import run, use
from tests.support.bench import until
from workbench.gateway import activity
from workbench.sandbox import pool
from workbench.tokens import counting


async def test_a_gateway_holds_a_worker_only_around_its_scripts(connect, monkeypatch):
    client, bench = connect()
    workers = bench._runner._instances._workers
    async with client:
        await bench.dispatcher.warm_up()
        await use(client, "call_tool", name="mock__echo")
        assert not workers._all
        monkeypatch.setattr(pool, "IDLE_SECONDS", 0.2)
        for _ in range(2):
            said = await run(client, "import time\ntime.sleep(0.3)\n6 * 7")
            assert said.startswith("42")
            await until(lambda: not workers._all)


@pytest.fixture
def child_tokenizer():
    with counting.in_child_process():
        yield


async def test_an_idle_gateway_frees_its_tokenizer_and_still_counts_and_follows_the_settings(
    child_tokenizer, connect, project, monkeypatch
):
    monkeypatch.setattr(activity, "IDLE_SECONDS", 0.2)
    monkeypatch.setattr(activity, "_IDLE_POLL_SECONDS", 600)
    client, bench = connect()
    async with client:
        await use(client, "call_tool", name="mock__echo", arguments={"text": "one two"})
        child = await until(lambda: counting._child)
        await until(lambda: child._process.poll() is not None)
        bench.options.settings.write_text(f"[gateway]\ndirect = {json.dumps(['mock__echo'])}")
        await use(client, "mock__echo", text="one two")
    await until(lambda: bench.runs.list()[0].status == "ok")
    after, before = bench.runs.list()
    assert after.tokens.results == before.tokens.results > 0


async def test_an_ended_run_is_freed_without_waiting_for_the_collector(connect, monkeypatch):
    ended = weakref.WeakSet()
    client, bench = connect()
    bench._runner.listeners.append(lambda _: ended.update(bench._runner.live.values()))
    monkeypatch.setattr(activity, "_COLLECT_SECONDS", 0.5)
    gc.disable()
    try:
        async with client:
            await run(client, "1")
            assert ended
            await until(lambda: not ended, 20)
    finally:
        gc.enable()
