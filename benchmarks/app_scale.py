"""The app's views at their usual size and at ten times that: the time, and the app's peak memory.

    python -m benchmarks.app_scale [table] [timeline] [wire] [skills]

The real app runs on a 120x40 pseudo-terminal, started afresh for each measurement.
"""

import asyncio
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import app_table, sessions, skills
from benchmarks.app_runs import COMMAND, F4
from benchmarks.support import expect, over_stdio, project_at, scratch_home
from tests.tui.terminal import Terminal
from workbench.project.folders import Project

F2, F6 = "\x1bOQ", "\x1b[17~"
ROUNDS = 3

Measured = tuple[float, float]  # Seconds and megabytes.


def started(options: list[str], view: str) -> Terminal:
    terminal = Terminal([*COMMAND, "app", *options])
    terminal.expect("1/1", seconds=120)
    terminal.send(view)
    terminal.rest(2)
    return terminal


def with_peak(terminal: Terminal, seconds: float) -> Measured:
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return seconds, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def after_key(terminal: Terminal, key: str, wanted: str) -> Measured:
    began = time.perf_counter()
    terminal.expect(wanted, terminal.send(key))
    return with_peak(terminal, time.perf_counter() - began)


async def call(options: list[str], tool: str, arguments: dict[str, str], times: int = 1) -> None:
    async with over_stdio([*options, "--direct", "*"]) as client:
        for number in range(1, times + 1):
            given = arguments or {"n": f"call-{number}-end"}
            await expect(client, tool, given, "call|orders")


def table(root: Path, size: int) -> Measured:
    """From a value's arrival until its rows are shown."""
    with app_table.app_on(root, size) as terminal:
        return with_peak(terminal, app_table.shown_after(terminal, root))


def timeline(root: Path, size: int) -> Measured:
    """From the key until the last request is shown."""
    recorded = root.with_suffix(".recorded")
    asyncio.run(call(project_at(recorded), "search_tools", {"query": "list of orders"}))
    with started(sessions.project_with(root, recorded, size), F4) as terminal:
        return after_key(terminal, "g", f"{size}. search_tools")


def wire(root: Path, size: int) -> Measured:
    """The view watches an agent's calls. The time is then that of filtering for the last one."""
    options = project_at(root)
    Project(root).state()
    with started(options, F2) as terminal, ThreadPoolExecutor() as thread:
        terminal.expect("recording", terminal.send("W"))
        calling = thread.submit(asyncio.run, call(options, "mock__echo", {}, size))
        while not calling.done():
            terminal.rest(0.2)
        calling.result()
        terminal.send("/")
        terminal.rest(1)
        if b"missed" in terminal.written:
            raise RuntimeError("The view missed messages.")
        return after_key(terminal, f"\x1b[200~call-{size}-end\x1b[201~", "1 of ")


def skill_list(root: Path, size: int) -> Measured:
    """From the key until the skills are listed."""
    options = project_at(root)
    skills.add_skills(Project(root), size)
    with started(options, "") as terminal:
        return after_key(terminal, F6, "chart-0")


VIEWS: dict[str, tuple[Callable[[Path, int], Measured], int]] = {
    "table": (table, 10_000),
    "timeline": (timeline, 1000),
    "wire": (wire, 500),
    "skills": (skill_list, 100),
}


def main() -> None:
    with scratch_home() as home:
        for name in sys.argv[1:] or VIEWS:
            measure, usual = VIEWS[name]
            sizes = usual, 10 * usual
            rounds = [
                [measure(home / f"{name}-{size}-{turn}", size) for size in sizes]
                for turn in range(ROUNDS)
            ]
            (few_s, few_mb), (many_s, many_mb) = (
                map(statistics.median, zip(*side, strict=True))
                for side in zip(*rounds, strict=True)
            )
            print(
                f"{name:9}{sizes[0]:>7,} to {sizes[1]:<8,}"
                f"{1000 * few_s:5.0f} to {1000 * many_s:5.0f} ms, {many_s / few_s:.2f}x   "
                f"{few_mb:.0f} to {many_mb:.0f} MB, {many_mb / few_mb:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
