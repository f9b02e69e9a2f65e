"""Calls one tool for many inputs, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from sandbox import ToolError, call_tool

from skills import load_rows


async def run(
    *,
    tool: str,
    items: list[Any],
    parameter: str | None = None,
    arguments: dict[str, Any] | None = None,
    path: str = "",
    concurrency: int = 8,
    limit: int | None = 20,
    save_to: str | None = None,
) -> dict[str, Any]:
    calls = calls_for(items, parameter, arguments)
    errors: dict[int, dict[str, Any]] = {}
    denied, unsent = False, 0

    async def one(index: int) -> Any:
        nonlocal denied, unsent
        if denied:
            unsent += 1
            return None
        try:
            return load_rows.pick(await call_tool(tool, calls[index]), path)
        except ToolError as error:
            denied = denied or error.kind == "denied"
            errors[index] = failure(index, error)
            return None

    results = await each(one, range(len(calls)), concurrency)
    return load_rows.deliver(results, limit, save_to) | {
        "failed": len(errors),
        "unsent": unsent,
        "errors": [errors[index] for index in sorted(errors)][:limit],
    }


async def each(
    work: Callable[[Any], Awaitable[Any]], items: Sequence[Any], concurrency: int = 8
) -> list[Any]:
    """Return the result of `work` for each item, in order, running `concurrency` at a time."""
    if concurrency < 1:
        raise ValueError("concurrency is at least 1.")
    results: list[Any] = [None] * len(items)
    waiting = iter(enumerate(items))

    async def worker() -> None:
        try:
            for index, item in waiting:
                results[index] = await work(item)
        finally:
            for _ in waiting:  # After a failure, the other workers start nothing new.
                pass

    workers = [worker() for _ in range(min(concurrency, len(items)))]
    for outcome in await asyncio.gather(*workers, return_exceptions=True):
        if outcome is not None:
            raise outcome
    return results


def calls_for(
    items: list[Any], parameter: str | None, shared: dict[str, Any] | None
) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not (
        parameter or all(isinstance(item, dict) for item in items)
    ):
        raise ValueError("items is a list of argument dicts, or of values for `parameter`.")
    return [(shared or {}) | ({parameter: item} if parameter else item) for item in items]


def failure(index: int, error: ToolError) -> dict[str, Any]:
    return {"index": index, "kind": error.kind, "message": str(error)[:200]}
