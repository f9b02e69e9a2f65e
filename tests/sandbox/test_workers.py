"""Workers can die at any moment, and never outlive their host."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

from tests.sandbox.processes import children, held_resources, is_gone
from tests.support.bench import flags, mock_options, until
from workbench.project.folders import user_cache
from workbench.runs.model.request import RunRequest
from workbench.sandbox.instance import Instance, InstanceConfig
from workbench.sandbox.pool import WorkerPool
from workbench.sandbox.runtime import SandboxError

pytestmark = pytest.mark.slow


async def test_a_killed_worker_ends_its_run_alone(bench):
    code = "print('on')\nawait call_tool('mock__sleep', {'seconds': 20})"
    started = await bench.start(RunRequest(code))
    await until(lambda: started.call_count)
    [worker] = children(os.getpid())
    os.kill(worker, signal.SIGKILL)
    record = await started.wait()
    assert (record.error.type, record.stdout) == ("SandboxCrash", "on\n")
    assert "signal 9" in record.error.message
    assert record.calls[0].status != "running"
    assert (await bench.run("1")).value == 1


async def test_a_worker_killed_while_idle_is_replaced(bench):
    await bench.run("1")
    [worker] = children(os.getpid())
    os.kill(worker, signal.SIGKILL)
    await until(lambda: is_gone(worker))
    assert (await bench.run("1")).value == 1


async def test_runs_in_turn_share_two_workers_at_most_and_closing_leaves_nothing(bench):
    for code in ("1", "open('/tmp/a', 'w')", "1 / 0", "1 +"):
        await bench.run(code)
    assert len(children(os.getpid())) <= 2
    await bench.close()
    assert children(os.getpid()) == []
    assert list((user_cache() / "scratch").iterdir()) == []


@pytest.mark.parametrize("warm_first", [True, False])
async def test_only_an_idle_worker_warms_up_and_a_replay_is_exact_either_way(
    bench, monkeypatch, warm_first
):
    warmed, prepare = {}, Instance.prepare

    def spy(self, config, *, warm_up=False):
        warmed[self] = warm_up
        prepare(self, config, warm_up=warm_up)

    async def run_in_spare(request, *, warm):
        monkeypatch.setattr("workbench.sandbox.pool._SPARE_SECONDS", 0 if warm else 600)
        for _ in range(2):
            await bench.run(request)
            await until(lambda: all(instance.config for instance in bench._workers._all))
        assert set(warmed.values()) == {warm}
        return await bench.run(request)

    monkeypatch.setattr(Instance, "prepare", spy)
    monkeypatch.setattr(WorkerPool, "_add_worker", lambda *_: asyncio.sleep(0))
    code = """import asyncio
calls = [call_tool('mock__sleep', {'seconds': 0.05}), call_tool('mock__echo', {'n': 1})]
[await call for call in asyncio.as_completed(calls)]"""
    first = await run_in_spare(RunRequest(code), warm=warm_first)
    again = await run_in_spare(bench.replay(first.id), warm=not warm_first)
    assert (again.status, again.value, again.notes) == ("ok", first.value, ())
    answered = bench._journal.recording(first.id).tape["calls"]
    assert sorted(request_id for _, request_id, _ in answered) == [42, 43]  # As released.


async def test_closing_the_pool_leaves_no_process_thread_or_open_file():
    before = held_resources()
    pool, config = WorkerPool(print), InstanceConfig(memory_mb=64, largest_file_mb=1)
    idle, lent = await pool.acquire(config), await pool.acquire(config)
    idle.start({"op": "check", "filename": "<script>", "code": "1"}, cpu_seconds=9, message_mb=1)
    assert (await idle.receive())[0]["status"] == "ok"
    starting = asyncio.create_task(pool.acquire(config))
    await until(lambda: len(children(os.getpid())) == len(before[0]) + 3)
    pool.release(idle)
    await until(lambda: idle.config)  # It has made a spare instance, and deleted the old folder.

    await pool.close()
    await asyncio.gather(starting, return_exceptions=True)
    assert held_resources() == before
    assert list((user_cache() / "scratch").iterdir()) == []

    pool.release(lent)
    with pytest.raises(SandboxError, match="closed"):
        await pool.acquire(config)
    await pool.close()
    assert held_resources() == before


@pytest.mark.parametrize("wait", ["while True: pass", "import time; time.sleep(99)"])
async def test_a_killed_host_leaves_no_worker_and_no_files(project, wait):
    code = f"open('on', 'w').close()\n{wait}"
    command = [sys.executable, "-m", "workbench", "run", "-c", code, *flags(mock_options(project))]
    with subprocess.Popen(command) as host:
        try:
            await until((project.workspace / "on").exists, 200)
            [worker] = children(host.pid)
        finally:
            host.kill()
    await until(lambda: is_gone(worker), 20)
    assert list((user_cache() / "scratch").iterdir()) == []
