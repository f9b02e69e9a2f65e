"""A spare instance compiles a script before its job comes, and then serves no other script."""

import pytest

from tests.support.bench import until
from workbench.errors import WorkbenchError
from workbench.sandbox.instance import InstanceConfig
from workbench.sandbox.pool import WorkerPool

pytestmark = pytest.mark.slow

CONFIG = InstanceConfig(memory_mb=64, largest_file_mb=1)
COMPILED = "import sys; [code for _, code in sys.modules['guest.jobs']._compiled_ahead]"


def compiling(code):
    return {"op": "compile", "filename": "<script>", "code": code}


@pytest.fixture
async def pool():
    pool = WorkerPool(print)
    yield pool
    await pool.close()


async def spares(pool, count):
    instances = [await pool.acquire(CONFIG) for _ in range(count)]
    for instance in instances:
        pool.release(instance)
    await until(lambda: all(instance.config for instance in instances))
    return instances


def wait_for_spare(run):
    idle = run.bench._workers._idle
    run.wait(until(lambda: any(it.config and it.reserved_for is None for it in idle)))


async def test_each_script_gets_the_instance_that_compiled_it(pool):
    first, second = await spares(pool, 2)
    pool.compile_ahead(compiling("1"))
    pool.compile_ahead(compiling("2"))
    assert await pool.acquire(CONFIG, "2") is second
    assert await pool.acquire(CONFIG, "1") is first


@pytest.mark.parametrize("other", ["2", None])
async def test_no_other_job_gets_it(pool, other):
    [spare] = await spares(pool, 1)
    pool.compile_ahead(compiling("1"))
    assert await pool.acquire(CONFIG, other) is not spare


async def test_the_guest_keeps_what_it_compiled_for_the_job(pool):
    [spare] = await spares(pool, 1)
    spare.compile_ahead(compiling("'early'"))
    job = {"op": "run", "filename": "<script>", "code": COMPILED, "args": {}, "check": False}
    job |= {"repl": False, "seed": "", "start_time_ns": 0, "stop_conditions": None}
    spare.start(job, cpu_seconds=9, message_mb=1)
    assert (await spare.receive())[0]["value"] == ["'early'"]


def test_a_refused_script_is_not_in_the_next_ones_instance(run):
    wait_for_spare(run)
    with pytest.raises(WorkbenchError, match="timeout"):
        run("'private'", timeout=-1)
    assert run.value(COMPILED) == []


@pytest.mark.parametrize(
    "code",
    [
        "x = 2\nreturn x * 3",
        "print('a' is 'a')",
        "1 +",
        "def f():\n    1 / 0\nf()",
        "from servers import mock\nawait mock.ehco()",
        "```python\r\n  'fenced'\r\n```",
        "(" * 300 + ")" * 300,
        "-" * 15_000 + "1",
    ],
    ids=lambda code: code[:12],
)
@pytest.mark.parametrize("terms", [{}, {"memory_mb": 100}], ids=["same limits", "other limits"])
def test_the_outcome_is_that_of_a_script_compiled_with_its_job(run, monkeypatch, code, terms):
    wait_for_spare(run)
    ahead = run(code, **terms)
    monkeypatch.setattr(WorkerPool, "compile_ahead", lambda *_: None)
    plain = run(code, **terms)
    assert ahead.output.replace(ahead.id, plain.id) == plain.output
