import pytest

from tests.support.bench import received
from workbench.runs.script.guest_queries import GuestQueries

START = "from servers import mock\nawait mock.append(item='first')\n"

CERTAIN = {
    "await mock.ordrs(count=1)": 'Did you mean "orders"',
    "await mock.orders(cuont=1)": 'Did you mean "count"',
    "await mock.orders()": "count",
    "await mock.orders(5)": "keyword arguments only",
    "mock.items()": "never awaited",
    "rows = mock.items(); rows[0]": "never awaited",
    "await mock.echo(a=1)['a']": "(await mock.echo(...))",
    "await mock.echo(a=1).get('a')": "(await mock.echo(...))",
    "await mock.echo(a=mock.items()[0])": "mock.items() is never awaited. Write",
    "from servers import mokc": 'Did you mean "mock"',
    "for n in range(3): await mock.ordrs(count=n)": "ordrs",
    "async def main(): await mock.ordrs()\nawait main()": "ordrs",
    "x = (": "never closed",
}

UNCERTAIN = [
    "if not mock: await mock.ordrs()",
    "try: await mock.orders()\nexcept ToolError: pass",
    "async def unused(): await mock.ordrs()",
    "try: from servers import other\nexcept ImportError: pass",
    "import asyncio\nawait asyncio.gather(mock.orders(), return_exceptions=True)",
    "return 1\nawait mock.ordrs()",
    "[await mock.ordrs() for n in range(3) if n > 5]",
    "try: await call_tool('mock__later')\nexcept ToolError: pass",
]

FINE = [
    "await mock.orders(**{'count': 1})",
    "pending = mock.items()\nawait pending",
    "import asyncio\nawait asyncio.gather(*[mock.items() for _ in range(2)])",
    "def f(mock): return mock.upper()\nf('a')",
    "type Pair[T] = tuple[T, T]\nt'{mock}'.strings",
    "import servers.mock as other\nawait other.items()",
]


async def test_what_is_certain_to_fail_is_rejected_before_any_call(bench, project):
    for code, said in CERTAIN.items():
        record = await bench.run(START + code)
        assert (record.status, record.error.line) == ("rejected", 3), code
        assert said in record.output, code
        [problem, *_] = await bench.check(START + code)
        assert (problem.line, problem.severity) == (3, "error"), code
    assert received(project) == []


@pytest.mark.parametrize("code", UNCERTAIN)
async def test_what_may_not_fail_only_warns(bench, code):
    assert {it.severity for it in await bench.check(START + code)} == {"warning"}
    assert (await bench.run(START + code)).status == "ok"


async def test_sound_scripts_raise_no_problem(bench):
    for code in FINE:
        assert await bench.check(START + code) == [], code
        assert (await bench.run(START + code)).status == "ok", code


async def test_an_unknown_id_only_warns(bench):
    await bench.connect_all()
    [problem] = await bench.check("await call_tool('mock__ordrs')")
    assert problem.severity == "warning"


async def test_checking_as_you_type_starts_no_server(bench):
    assert await bench.check(START + "await mock.ordrs()", connect=False) == []
    assert bench.servers.state("mock").status == "idle"


async def test_only_a_tool_that_the_check_did_not_see_needs_a_query(bench, monkeypatch):
    asked, answer = [], GuestQueries.answer

    def spy(self, topic, details):
        asked.append((topic, details.get("name")))
        return answer(self, topic, details)

    monkeypatch.setattr(GuestQueries, "answer", spy)
    record = await bench.run(f"{START}mock.append.__doc__, await getattr(mock, 'it' + 'ems')()")
    assert record.value == ["Add an item to the list.", ["first"]]
    assert asked == [("check", None), ("function", "items")]
