"""Makes one call, and retries it with backoff for as long as that is safe."""

import asyncio
import random
import re
from typing import Any

from sandbox import ToolError, call_tool, describe_tool

# A server that is throttling has done nothing, so even a write may go again.
_THROTTLED = re.compile(r"rate.?limit|too many requests|throttl|(status|http|code)\W*429\b", re.I)
_PASSING = re.compile(
    r"time[d ]*out|temporar|try again|unavailable|overload|connection re|econn|\b(429|50[0234])\b",
    re.I,
)
_RETRY_AFTER = re.compile(r"retry.?after\W*(\d+(?:\.\d+)?)\s*(ms|milli|min)?", re.I)
_SECONDS_IN = {"": 1, "ms": 0.001, "milli": 0.001, "min": 60}


async def run(
    *,
    tool: str,
    arguments: dict[str, Any] | None = None,
    attempts: int = 4,
    delay: float = 0.5,
    max_delay: float = 10,
) -> Any:
    attempt = 1
    while True:
        try:
            return await call_tool(tool, arguments)
        except ToolError as error:
            asked = _RETRY_AFTER.search(str(error))
            least = float(asked[1]) * _SECONDS_IN[(asked[2] or "").lower()] if asked else 0
            if attempt >= attempts or least > max_delay or not await may_repeat(error):
                raise
        await asyncio.sleep(max(least, min(delay, max_delay) * random.uniform(0.5, 1)))
        attempt, delay = attempt + 1, delay * 2


async def may_repeat(error: ToolError) -> bool:
    """Return whether the same call might work next time, and cannot take effect twice."""
    said = str(error).removeprefix(error.tool)
    if error.kind == "unavailable" or (error.kind == "tool" and _THROTTLED.search(said)):
        return True
    passing = error.kind == "unknown" or (error.kind == "tool" and _PASSING.search(said))
    return bool(passing) and await _only_reads(error.tool)


async def _only_reads(tool: str) -> bool:
    try:
        heading = (await describe_tool(tool))["text"].partition("\n")[0]
    except ToolError:
        return False
    return "read-only" in heading.split(", ")[1:]
