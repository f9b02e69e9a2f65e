"""A real MCP client, a real gateway process and the real app, together."""

import asyncio

from tests.gateway.support import over_stdio, run
from tests.support.bench import flags, mock_options, received
from tests.tui.support import running

SCRIPT = """\
from servers import mock
orders = await mock.orders(count=1000)
pending = sum(it["status"] == "pending" for it in orders)
try:
    await mock.wipe()
except ToolError as error:
    print(error.kind, error)
f"{pending} pending"
"""


async def test_an_agents_script_stops_is_read_is_denied_a_call_and_is_answered(project):
    options = mock_options(project)
    async with running(options) as app, over_stdio(flags(options)) as client:
        await app.press("f4")
        await app.sees("No runs yet")
        await app.press("B")
        await app.sees("On lines")
        await app.type("4\n")
        await app.sees("stops at line 4")
        answer = asyncio.create_task(run(client, SCRIPT))

        await app.sees("PAUSED  at line 4, on a breakpoint", "pending  5", seconds=120)
        await app.press("i")
        await app.type("orders[7]['id']\n")
        await app.sees("100007")
        await app.press("escape")
        await app.sees("c Continue")
        await app.press("c")

        await app.sees("asks to call mock__wipe", "x Deny")
        await app.press("x")
        await app.sees("The agent reads this")
        await app.type("keep it\n")

        said = await asyncio.wait_for(answer, 60)
        await app.sees("Ended: ok")
    assert "denied The user denied mock__wipe: keep it" in said
    assert "5 pending" in said
    assert "100007" not in said
    assert received(project) == [("orders", {"count": 1000})]
