"""Notices when a gateway has had nothing to do for a while, so that it can cost less."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Awaitable, Callable

from mcp.server.context import CallNext, HandlerResult

from workbench.gateway.agent_inputs import Context

IDLE_SECONDS = 120
_IDLE_POLL_SECONDS = 10
_COLLECT_SECONDS = 0.01  # By then the answer is sent, and its run has ended.
KEEP_ALIVE = ("ping", "subscriptions/listen")  # They only keep the connection open.


class Activity:
    """A gateway's middleware. It calls `on_idle` once after each spell of requests."""

    def __init__(self, on_idle: Callable[[], Awaitable[None]]) -> None:
        self._on_idle = on_idle
        self._open = 0
        self._last = time.monotonic()
        self._active = asyncio.Event()
        self._active.set()
        self._collecting: asyncio.TimerHandle | None = None

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method in KEEP_ALIVE:
            return await call_next(ctx)
        self._open += 1
        self._active.set()
        try:
            return await call_next(ctx)
        finally:
            self._open -= 1
            self._last = time.monotonic()
            if self._collecting is None:
                loop = asyncio.get_running_loop()
                self._collecting = loop.call_later(_COLLECT_SECONDS, self._collect)

    def _collect(self) -> None:
        """Free the ended runs between requests, since their reference cycles hold their results.

        Left to the collector's threshold, they also fragment the heap, which slows large results.
        """
        self._collecting = None
        if not self._open:
            gc.collect(1)

    async def watch(self) -> None:
        """Run for as long as the gateway serves."""
        while await self._active.wait():
            left = IDLE_SECONDS if self._open else self._last + IDLE_SECONDS - time.monotonic()
            if left > 0:
                await asyncio.sleep(left)
            else:
                self._active.clear()
                await self._on_idle()

    def interval(self, seconds: float) -> float:
        """Return how long to wait between two looks at the config: longer while it is idle."""
        return seconds if self._active.is_set() else _IDLE_POLL_SECONDS

    async def pause(self, seconds: float) -> None:
        """Wait for that interval. A request ends the longer one."""
        if self._active.is_set():
            await asyncio.sleep(seconds)
            return
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._active.wait(), _IDLE_POLL_SECONDS)
