"""Times calls through `ServerPool` against the bare SDK client, on the same stdio server.

python -m benchmarks.connections
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial

from mcp import Client, StdioServerParameters

from tests.support.connecting import local, pool_of
from tests.support.paths import DATA, MOCK_SERVER, quirks
from workbench.project.settings.model import Limits
from workbench.servers.pool import ServerPool

CASES = [
    ("trivial call", "echo", {"a": 1}, 1000),
    ("1.4 MB of JSON text", "orders", {"count": 10_000}, 30),
    ("2 MB of text", "big", {"megabytes": 2}, 30),
    ("20 MB of text", "big", {"megabytes": 20}, 7),
]


async def medians(
    rounds: int, *calls: Callable[[], Awaitable[object]], pause: float = 0
) -> list[float]:
    """In milliseconds. The calls take turns, so that a busy machine slows them alike.

    A `pause` after each, in seconds, keeps one's background work out of the next one's time.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            began = time.perf_counter()
            await call()
            own.append(1000 * (time.perf_counter() - began))
            await asyncio.sleep(pause)
    return [statistics.median(own) for own in times]


async def compare_calls() -> None:
    bare = Client(StdioServerParameters(**quirks()), validate_tool_results=False)
    async with bare, pool_of(local(**quirks())) as pool:
        await pool.connect("s")
        for label, tool, arguments, rounds in CASES:
            ours, theirs = await medians(
                rounds,
                partial(pool.call_tool, "s", tool, arguments),
                partial(bare.call_tool, tool, arguments),
            )
            print(f"{label:20} pool {ours:7.2f} ms   SDK {theirs:7.2f} ms   {ours / theirs:.2f}x")


async def start_many() -> None:
    configs = [
        local(sys.executable, [str(MOCK_SERVER), "catalog", str(path)], name=path.stem)
        for path in (DATA / "catalog").glob("*.json")
    ]
    began = time.perf_counter()
    async with pool_of(*configs) as pool:
        await asyncio.gather(*map(pool.connect, pool.names()))
        print(f"{len(configs)} servers connect at once in {time.perf_counter() - began:.1f} s")
    began = time.perf_counter()
    tools = sum(state.tools for state in ServerPool(configs, Limits()).states())
    print(f"their {tools:,} cached tools load in {1000 * (time.perf_counter() - began):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, XDG_CACHE_HOME=home)
        asyncio.run(compare_calls())
        if DATA.is_dir():
            asyncio.run(start_many())


if __name__ == "__main__":
    main()
