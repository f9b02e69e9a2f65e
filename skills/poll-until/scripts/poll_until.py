"""Calls a tool until its result meets a condition, or time is up."""

import asyncio
import re
import time
from typing import Any

from sandbox import ToolError, call_tool

from skills import load_rows, retry_call


async def run(
    *,
    tool: str,
    arguments: dict[str, Any] | None = None,
    path: str = "",
    equals: Any = None,
    matches: str | None = None,
    fails_on: str | None = None,
    interval: float = 2,
    seconds: float = 25,
) -> dict[str, Any]:
    if (equals is None) == (matches is None):
        raise ValueError("Give either `equals` or `matches`.")
    wanted = None if matches is None else re.compile(matches)
    fatal = re.compile(fails_on) if fails_on else None
    deadline, polls = time.monotonic() + seconds, 0
    while True:
        polls += 1
        try:
            value = load_rows.pick(await call_tool(tool, arguments), path)
        except ToolError as error:
            if not await retry_call.may_repeat(error):
                raise
            last = str(error)
        else:
            last = f'nothing at "{path}"' if value is None else load_rows.text_of(value)
            if value is not None and fatal and fatal.search(last):
                raise RuntimeError(f"{tool} reported a failure at poll {polls}: {last[:300]}")
            met = wanted.search(last) if wanted else load_rows.alike(value, equals)
            if value is not None and met:
                return {"value": value, "polls": polls}
        if time.monotonic() + interval > deadline:
            raise TimeoutError(f"Gave up on {tool} after {polls} polls. Last seen: {last[:300]}")
        await asyncio.sleep(interval)
