"""Times the gateway against FastMCP's CodeMode and plain proxy, in turns, on one mock server.

    python -m benchmarks.speed [direct] [scripts] [starting] [dry-run]

Both are stdio processes, reached by the SDK's client. The gateway journals every run and masks
its output. It does some of its work after it has answered, so a pause follows each turn. Two
more rows give the times of turns with no pause, and of one side's requests sent back to back.
`benchmarks.speed_scale` measures each path at ten times its size.
"""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcp import Client, StdioServerParameters

from benchmarks.connections import medians
from benchmarks.support import MOCK, expect, over_stdio, project_at, scratch_home
from tests.support.mock_server import config_for, order
from tests.support.paths import CACHE, DATA, quirks
from workbench.project.folders import Project

FIFTY = "for n in range(50):\n    last = await {}\n"
SUM = 'sum(row["amount"] for row in rows)'


class Case(NamedTuple):
    work: str
    ours: str
    theirs: str  # FastMCP's script.
    wanted: str  # A pattern that both answers must match.
    rounds: int
    target: float  # The highest ratio of our time to theirs.


CASES = [
    Case("a trivial script", "return 1 + 1", "return 1 + 1", r"^2\b", 200, 0.6),
    Case(
        "50 calls in turn",
        MOCK + FIFTY.format("mock.echo(n=n)") + "return last",
        FIFTY.format('call_tool("echo", {"n": n})') + "return last",
        r'^\{"n": ?49\}',
        60,
        0.25,
    ),
    Case(
        "sum of 10,000 rows",
        MOCK + f"rows = await mock.orders(count=10000)\nreturn {SUM}",
        'import json\nrows = json.loads(await call_tool("orders", {"count": 10000}))\n'
        f"return {SUM}",
        rf"^{sum(order(n)['amount'] for n in range(10_000))}\b",
        100,
        0.9,
    ),
]
WORKSPACE_FILES = 20_000
PAUSE = 0.02  # Seconds.


def fastmcp_python() -> Path:
    venv = CACHE / "fastmcp"
    python = venv / "bin" / "python"
    if not list(venv.glob("lib/*/site-packages/pydantic_monty")):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "fastmcp[code-mode]"], check=True)
    return python


def report(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    ratio = ours / theirs
    print(
        f"{work:20} {ours:8.2f} ms   {peer:18} {theirs:8.2f} ms   {ratio:.2f}x, "
        f"target {target:.2f}x: {'met' if ratio <= target else 'MISSED'}",
        flush=True,
    )


async def without_pauses(rounds: int, *calls: Callable[[], Awaitable[object]]) -> None:
    count = min(rounds // 10 + 1, 20)

    async def repeat(call: Callable[[], Awaitable[object]]) -> None:
        for _ in range(count):
            await call()

    in_turns = await medians(rounds, *calls)
    series = await medians(11, *(partial(repeat, call) for call in calls), pause=PAUSE)
    back_to_back = [ms / count for ms in series]
    for way, (ours, theirs) in (("no pause", in_turns), ("back to back", back_to_back)):
        print(f"  {way:18} {ours:8.2f} ms   {'':18} {theirs:8.2f} ms   {ours / theirs:.2f}x")


def fastmcp_client(python: Path, mode: str) -> Client:
    server = [quirks()["command"], *quirks()["args"]]
    script = str(Path(__file__).with_name("speed_fastmcp.py"))
    return Client(StdioServerParameters(command=str(python), args=["-P", script, mode, *server]))


async def direct(root: Path, python: Path) -> None:
    async with (
        over_stdio([*project_at(root), "--direct", "*"]) as gateway,
        fastmcp_client(python, "proxy") as proxy,
        Client(StdioServerParameters(**quirks())) as bare,
    ):
        sides = [(gateway, "mock__echo"), (proxy, "echo"), (bare, "echo")]
        calls = [partial(expect, client, tool, {"n": 7}, r'"n": ?7') for client, tool in sides]
        await medians(200, *calls)
        ours, theirs, alone = await medians(500, *calls, pause=PAUSE)
        report("a direct read", ours, "FastMCP's proxy", theirs, 0.75)
        print(f"{'':32}   {'a bare client':18} {alone:8.2f} ms   {ours / alone:.2f}x")
        await without_pauses(500, *calls[:2])
        sides = [(gateway, "mock__append"), (proxy, "append")]
        writes = [partial(expect, client, tool, {"item": "a"}, r"\d") for client, tool in sides]
        ours, theirs = await medians(500, *writes, pause=PAUSE)
        report("a direct write", ours, "FastMCP's proxy", theirs, 0.75)


async def scripts(root: Path, python: Path) -> None:
    async with over_stdio(project_at(root)) as gateway, fastmcp_client(python, "code") as fastmcp:
        name = f"FastMCP {fastmcp.server_info.version}"
        for work, ours, theirs, wanted, rounds, target in CASES:
            both = (
                partial(expect, gateway, "run_script", {"code": ours}, wanted),
                partial(expect, fastmcp, "execute", {"code": theirs}, wanted),
            )
            await medians(3, *both)
            our_ms, their_ms = await medians(rounds, *both, pause=PAUSE)
            report(work, our_ms, name, their_ms, target)
            await without_pauses(rounds, *both)


async def run_python(*args: str) -> None:
    subprocess.run([sys.executable, *args], check=True, capture_output=True)


async def starting(root: Path, _: Path) -> None:
    ours, theirs = await medians(
        11,
        partial(run_python, "-m", "workbench", "run", "-c", "1", *project_at(root)),
        partial(run_python, "-c", "from mcp import Client"),
    )
    report("run -c 1", ours, "importing mcp", theirs, 1.0)
    if not DATA.is_dir():
        print("Starting with the real tools needs the data: see docs/benchmarks.md.")
        return
    words = project_at(root / "real", config_for(DATA / "catalog")["mcpServers"])
    await run_python("-m", "workbench", "tools", *words)  # Fills the cache of tool lists.
    times: dict[str, list[float]] = {"ours": [], "theirs": []}
    for _round in range(11):
        began = time.perf_counter()
        async with over_stdio([*words, "--direct", "*"]) as gateway:
            listed = len((await gateway.list_tools()).tools)
            times["ours"].append(1000 * (time.perf_counter() - began))
        times["theirs"] += await medians(1, partial(run_python, "-c", "import mcp.server"))
    ours, theirs = map(statistics.median, times.values())
    report(f"list {listed:,} tools", ours, "import mcp.server", theirs, 1.5)


async def dry_run(root: Path, _: Path) -> None:
    words = ["-m", "workbench", "run", "-c", "open('/workspace/0/0.txt').read()", *project_at(root)]
    for number in range(WORKSPACE_FILES):
        file = Project(root).workspace / str(number % 200) / f"{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("row\n" * 100)
    dry, plain = await medians(
        7, partial(run_python, *words, "--dry-run"), partial(run_python, *words)
    )
    report("a dry run", dry, "a plain run", plain, 1.5)


PARTS = {"direct": direct, "scripts": scripts, "starting": starting, "dry-run": dry_run}


def main() -> None:
    python = fastmcp_python()  # Before the home is made up, where pip would miss its settings.
    with scratch_home() as home:
        for name in sys.argv[1:] or PARTS:
            asyncio.run(PARTS[name](home / name, python))


if __name__ == "__main__":
    main()
