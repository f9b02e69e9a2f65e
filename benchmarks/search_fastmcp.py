"""FastMCP's side of `benchmarks.search`, which runs this file in a virtualenv of its own.

Reads the tools and queries as JSON on stdin, and writes the rankings and times on stdout.
"""

import asyncio
import json
import sys
import time
from typing import Any

import fastmcp
from fastmcp.server.transforms.search.bm25 import BM25SearchTransform
from fastmcp.tools.base import Tool


async def measure(listings: dict[str, list[Any]], queries: list[str]) -> dict[str, Any]:
    # Named as FastMCP names the tools of a mounted server, so that it can match the server too.
    tools = [
        Tool(
            name=f"{server}_{it['name']}",
            description=it.get("description"),
            parameters=it.get("inputSchema") or {},
            meta={"label": f"{server}/{it['name']}"},
        )
        for server, listed in listings.items()
        for it in listed
    ]
    search = BM25SearchTransform(max_results=10)
    await search._search(tools, "warm")
    started = time.process_time()
    found = [await search._search(tools, it) for it in queries]
    searched = time.process_time()
    for it in queries:
        search._index.query(it, 10)
    return {
        "version": fastmcp.__version__,
        "rankings": [[tool.meta["label"] for tool in it] for it in found],
        "search": (searched - started) / len(queries),
        "scoring": (time.process_time() - searched) / len(queries),
    }


if __name__ == "__main__":
    json.dump(asyncio.run(measure(**json.load(sys.stdin))), sys.stdout)
