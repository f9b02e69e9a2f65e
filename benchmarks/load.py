"""Ten agents at once on one project: as ten stdio gateways, then as clients of one HTTP gateway.

    python -m benchmarks.load [RUNS]

Each way makes 1,000 runs. Every run carries a mark of its own, which must come back in its output,
be in its journal entry under its agent's name, and reach the server exactly once. During the third
quarter one agent also runs an endless loop. It exits with 1 if a run is lost or crossed. The stdio
gateways are then left alone for three minutes, and measured again.
"""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from mcp import Client
from mcp.types import Implementation

from benchmarks.support import (
    MOCK,
    cpu_seconds,
    memory_mb,
    over_stdio,
    project_at,
    scratch_home,
    serving_http,
)
from tests.gateway import support
from tests.support.bench import received, until
from tests.support.paths import quirks
from workbench.gateway.activity import IDLE_SECONDS
from workbench.project.folders import Project
from workbench.runs.journal.writer import Journal

AGENTS = [f"agent{n}" for n in range(10)]
SCRIPT = MOCK + "print(args['mark'])\nawait mock.echo(mark=args['mark'])"
ENDLESS = MOCK + "await mock.items()\nwhile True: pass"
WATCHED_SECONDS = 30

Outputs = dict[str, str]  # By mark.


async def quarter(clients: list[Client], turns: range, outputs: Outputs) -> str:
    waits = []

    async def work(agent: str, client: Client) -> None:
        for turn in turns:
            mark, began = f"{agent}-turn{turn}", time.perf_counter()
            answer = await client.call_tool("run_script", {"code": SCRIPT, "args": {"mark": mark}})
            waits.append(1000 * (time.perf_counter() - began))
            outputs[mark] = support.text_of(answer)

    began = time.perf_counter()
    await asyncio.gather(*map(work, AGENTS, clients))
    rate = len(waits) / (time.perf_counter() - began)
    return f"{rate:4.0f} runs/s  median {statistics.median(waits):4.0f} ms  worst {max(waits):5.0f}"


async def load(project: Project, clients: list[Client], runs: int) -> Outputs:
    outputs: Outputs = {}
    share = runs // len(clients) // 4
    for at, label in enumerate(("from cold", "warm", "beside a loop", "after it")):
        if at == 2:
            looping = asyncio.create_task(support.run(clients[0], ENDLESS, timeout=600))
            await until(lambda: ("items", {}) in received(project))
        figures = await quarter(clients, range(at * share, (at + 1) * share), outputs)
        if at == 2 and not looping.cancel():
            raise RuntimeError(f"The endless loop ended: {looping.exception()}")
        gateways, workers = memory_mb(project.root)
        print(f"  {label:14}{figures}  gateways {gateways:4.0f} MB  workers {workers:4.0f} MB")
    return outputs


async def idle(project: Project, client: Client) -> None:
    await asyncio.sleep(IDLE_SECONDS + 15)
    before = cpu_seconds(project.root)
    await asyncio.sleep(WATCHED_SECONDS)
    share = (cpu_seconds(project.root) - before) / WATCHED_SECONDS
    gateways, workers = memory_mb(project.root)
    memory = f"gateways {gateways:4.0f} MB  workers {workers:4.0f} MB"
    print(f"  {'idle':14}{share:.3%} of a core in all  {memory}")
    began = time.perf_counter()
    await client.call_tool("run_script", {"code": "1"})
    print(f"  the next script takes {1000 * (time.perf_counter() - began):.0f} ms")


def faults(project: Project, outputs: Outputs) -> int:
    sent = [arguments["mark"] for tool, arguments in received(project) if tool == "echo"]
    with contextlib.closing(Journal(project)) as journal:
        records = [journal.record(it.id) for it in journal.runs(None)]
    by_mark = {it.args["mark"]: it for it in records if it.args}
    lost = [it for it in outputs if it not in by_mark or it not in sent]
    crossed = [
        mark
        for mark, it in by_mark.items()
        if outputs[mark] != f'{mark}\n{{"mark":{json.dumps(mark)}}}\n[run {it.id}: ok, 1 call]'
        or (it.agent, it.output) != (mark.partition("-")[0], outputs[mark])
        or [call.arguments for call in it.calls] != [{"mark": mark}]
    ]
    repeated = len(sent) - len(set(sent)) + len(records) - 1 - len(by_mark)
    print(f"  {len(outputs):,} runs: {len(lost)} lost, {len(crossed)} crossed, {repeated} repeated")
    return len(lost) + len(crossed) + abs(repeated)


async def measure(root: Path, runs: int, *, http: bool) -> int:
    print("ten clients of one HTTP gateway" if http else "ten stdio gateways", flush=True)
    servers = {"mock": quirks("--log", root / "calls.log")}
    words = project_at(root, servers, f"[journal]\nkeep_runs = {runs + 1}")
    # The tools are cached, as on any day but the first.
    subprocess.run([*support.SERVE[:-1], "tools", *words], check=True, capture_output=True)
    async with contextlib.AsyncExitStack() as stack:
        place = await stack.enter_async_context(serving_http(words)) if http else words
        connect = support.over_http if http else over_stdio
        clients = []
        for agent, era in zip(AGENTS, [support.LEGACY, support.MODERN] * 5, strict=True):
            client = connect(place, era, client_info=Implementation(name=agent, version="1"))
            clients.append(await stack.enter_async_context(client))
        outputs = await load(Project(root), clients, runs)
        found = faults(Project(root), outputs)
        if not http:
            await idle(Project(root), clients[0])
    return found


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with scratch_home() as home:
        found = [asyncio.run(measure(home / f"http{it}", runs, http=it)) for it in (False, True)]
    sys.exit(1 if any(found) else 0)


if __name__ == "__main__":
    main()
