"""Listing and searching 1,000 more skills, against the bundled ones alone, once cached.

    python -m benchmarks.skills

The skills are copies of the bundled ones under other names, in ten category folders, and approved.
So each query matches 34 times as many skills. A command's time is that of its whole process.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.sessions import report
from benchmarks.support import expect, project_at, scratch_home
from workbench.project.folders import Project, bundled
from workbench.skills.model.skill import script_of
from workbench.skills.store.library import Library
from workbench.skills.store.transaction import KIND

COUNT, ROUNDS, TARGET = 1000, 11, 2
QUERY = "export rows to a csv file"
QUERIES = {
    QUERY: "export_csv",
    "query with sql": "query_sql",
    "retry a failing call": "retry_call",
    "release notes from git": "git_release_notes",
    "list of orders": "orders",
}
COMMANDS = {
    "skills list": (["skills", "list"], "export-csv"),
    "skills list --json": (["skills", "list", "--json"], "export-csv"),
    "tools --server skills": (["tools", "--server", "skills"], "chart"),
    "tools QUERY": (["tools", QUERY], "export_csv"),
}


def add_skills(project: Project, count: int = COUNT) -> None:
    originals = sorted(path for path in bundled("skills").iterdir() if path.is_dir())
    for number in range(count):
        original = originals[number % len(originals)]
        name = f"{original.name}-{number}"
        folder = shutil.copytree(original, project.skills / f"team-{number % 10}" / name)
        (folder / script_of(original.name)).rename(folder / script_of(name))
        text = (folder / "SKILL.md").read_text()
        (folder / "SKILL.md").write_text(text.replace(original.name, name, 1))
    library = Library(project)
    for skill in library.own():
        library.trust.approve(KIND, skill.name, skill.valid().digest)
    if len(library.own(agent=True)) != count:
        raise RuntimeError("The skills were not all found and approved.")


async def compare(name: str, many: Callable[[], Awaitable], few: Callable[[], Awaitable]) -> None:
    times: dict[Callable[[], Awaitable], list[float]] = {many: [], few: []}
    for turn in range(ROUNDS + 1):  # The first fills the caches.
        for work in (many, few) if turn % 2 else (few, many):
            began = time.perf_counter()
            await work()
            times[work].append(time.perf_counter() - began)
    report(name, times[many][1:], times[few][1:], TARGET)


async def command(words: list[str], wanted: str) -> None:
    done = subprocess.run([sys.executable, "-m", "workbench", *words], capture_output=True)
    if done.returncode or wanted.encode() not in done.stdout:
        raise RuntimeError(f"{json.dumps(words)} failed: {done.stderr.decode()}")


async def measure(home: Path) -> None:
    projects = [project_at(home / name) for name in ("many", "few")]
    add_skills(Project(home / "many"))
    for name, (words, wanted) in COMMANDS.items():
        await compare(name, *(partial(command, words + each, wanted) for each in projects))
    async with AsyncExitStack() as stack:
        clients = []
        for options in projects:
            words = ["-m", "workbench", "serve", *options]
            server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
            clients.append(await stack.enter_async_context(Client(server)))

        async def search(queries: list[str], client: Client) -> None:
            for query in queries:
                await expect(client, "search_tools", {"query": query}, QUERIES[query])

        async def listing(client: Client) -> None:
            await expect(client, "search_tools", {"server": "skills"}, "chart")

        searches = {
            "20 of an agent's searches": [*QUERIES] * 4,
            "20 with 10 hits for 1": [QUERY] * 20,
        }
        for name, queries in searches.items():
            await compare(name, *(partial(search, queries, each) for each in clients))
        await compare("an agent's listing", *(partial(listing, each) for each in clients))


def main() -> None:
    with scratch_home() as home:
        asyncio.run(measure(home))


if __name__ == "__main__":
    main()
