"""Times each path through the gateway at its usual size and at ten times that, with peak memory.

    python -m benchmarks.speed_scale [results] [direct] [tools] [journal]

Each size gets a gateway of its own, and the two take turns.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.connections import medians
from benchmarks.support import MOCK, expect, memory_mb, over_stdio, project_at, scratch_home
from tests.support.mock_server import config_for
from tests.support.paths import DATA
from workbench.project.folders import Project
from workbench.runs.journal.rows import call_row
from workbench.runs.journal.writer import Journal
from workbench.runs.model.record import RunFilter
from workbench.text import Json

Work = tuple[str, str, Json, str]  # A label, the tool, its arguments, and what it must answer.
TIMES = (1, 10)


def row(label: str, figures: Sequence[float], unit: str) -> None:
    usual, large = figures
    print(f"  {label:34} {usual:9.1f} {large:9.1f} {unit}  {large / usual:5.1f}x", flush=True)


async def compare(
    projects: list[list[str]], works: Callable[[int], list[Work]], rounds: int
) -> None:
    async with contextlib.AsyncExitStack() as stack:
        clients, starts = [], []
        for words, times in zip(projects, TIMES, strict=True):
            began = time.perf_counter()
            clients.append(await stack.enter_async_context(over_stdio(words)))
            await expect(clients[-1], *works(times)[0][1:])
            starts.append(1000 * (time.perf_counter() - began))
        row("start to first answer (once)", starts, "ms")
        for pair in zip(*map(works, TIMES), strict=True):
            both = [partial(expect, who, *it[1:]) for who, it in zip(clients, pair, strict=True)]
            row(pair[0][0], await medians(rounds, *both), "ms")
        peaks = [memory_mb(Path(words[1]), "VmHWM") for words in projects]
        row("the gateway's peak", [it[0] for it in peaks], "MB")
        if all(it[1] for it in peaks):  # Calls alone start none.
            row("its workers' peaks", [it[1] for it in peaks], "MB")


def script(label: str, code: str, wanted: str) -> Work:
    return label, "run_script", {"code": code, "timeout": 300}, wanted


async def results(home: Path) -> None:
    def works(times: int) -> list[Work]:
        rows, people, calls = 10_000 * times, 1000 * times, 50 * times
        orders = f"await mock.orders(count={rows})"
        loop = f"for n in range({calls}): await mock.echo(n=n)"
        return [
            script("count 10,000 rows", f"{MOCK}len({orders})", rf"^{rows}\b"),
            script("return them, masked and shortened", MOCK + orders, "Shortened"),
            script("return 1,000 people", f"{MOCK}await mock.people(count={people})", "EMAIL_"),
            script("50 calls in turn", MOCK + loop, f"{calls} calls"),
        ]

    print("results, as named and ten times that")
    await compare([project_at(home / f"results{it}") for it in TIMES], works, 3)


async def direct(home: Path) -> None:
    print("a direct tool's 10,000 rows, and 100,000")
    projects = [[*project_at(home / f"direct{it}"), "--direct", "*"] for it in TIMES]

    def called(times: int) -> list[Work]:
        return [("the call", "mock__orders", {"count": 10_000 * times}, "recall")]

    def recalled(times: int) -> list[Work]:
        with contextlib.closing(Journal(Project(home / f"direct{times}"))) as book:
            run = book.runs(1, RunFilter(tool="orders"))[0].id
        return [script("recall of its result", f"len(await recall({run!r}))", f"^{10_000 * times}")]

    for works in (called, recalled):
        await compare(projects, works, 3)


async def tools(home: Path) -> None:
    def grown(times: int) -> list[str]:
        """Every server lists each of its tools under that many names."""
        captures = home / f"captures{times}"
        captures.mkdir()
        for path in (DATA / "catalog").glob("*.json"):
            listed = json.loads(path.read_text(encoding="utf-8"))["tools"]
            copies = [
                it | {"name": f"{it['name']}{n or ''}"} for n in range(times) for it in listed
            ]
            (captures / path.name).write_text(json.dumps({"tools": copies}))
        words = project_at(home / f"tools{times}", config_for(captures)["mcpServers"])
        command("servers", *words)  # Lists them once, as `install` does.
        return [*words, "--direct", "*"]

    call = "from servers import time\nawait time.get_current_time(timezone='UTC')"
    works = [
        ("a search", "search_tools", {"query": "open a pull request"}, "pull_request"),
        ("one signature", "search_tools", {"query": "git.git_log", "detail": "full"}, "async def"),
        script("a script of one call", call, "UTC"),
        ("a call of a direct tool", "time__get_current_time", {"timezone": "UTC"}, "UTC"),
    ]
    if DATA.is_dir():
        print("1,305 tools, and 13,050")
        await compare([grown(it) for it in TIMES], lambda _: works, 21)


async def journal(home: Path) -> None:
    code = MOCK + "await mock.echo(n=1)"

    def filled(times: int) -> list[str]:
        """One real run, then copies of it. The journal is full, so new runs prune old ones."""
        root, runs = home / f"journal{times}", 10_000 * times
        words = project_at(root, settings=f"[journal]\nkeep_runs = {runs}")
        command("run", "-c", code, *words)
        with contextlib.closing(Journal(Project(root))) as book:
            record = book.record(book.runs()[0].id)
            recording = book.recording(record.id)
            [call] = recording.calls
            for _ in range(runs):
                page = book.begin(replace(record, id=os.urandom(8).hex()), recording)
                row = call_row(call, "", read_only=False, sent=call.sent, result=call.result)
                page.write_calls({call.number: row})
                page.finish(record, recording, "", [])
        return words

    async def listing(words: list[str]) -> None:
        command("runs", "list", *words)

    print("a journal of 10,000 runs, and of 100,000")
    projects = [filled(it) for it in TIMES]
    works = [script("a script of one call", code, '"n":1')]
    await compare(projects, lambda _: works, 101)
    row("runs list", await medians(5, *(partial(listing, it) for it in projects)), "ms")


def command(*words: str) -> None:
    subprocess.run([sys.executable, "-m", "workbench", *words], check=True, capture_output=True)


def main() -> None:
    parts: dict[str, Callable[[Path], Awaitable[None]]] = {
        it.__name__: it for it in (results, direct, tools, journal)
    }
    with scratch_home() as home:
        for name in sys.argv[1:] or parts:
            asyncio.run(parts[name](home))


if __name__ == "__main__":
    main()
