"""An asyncio event loop that waits on the host, since the usual one needs a socket pair."""

import asyncio
from collections.abc import Callable
from typing import Any

from guest import advice, channel, frames
from guest.requests import requests

_NOTICEABLE = 0.05  # Seconds of waiting after which a watcher is told the line.


class Task(asyncio.Task[Any]):
    """Knows whether anything ever waited for it."""

    observed = False

    def add_done_callback(self, fn: Callable[[Any], object], /, *, context: Any = None) -> None:
        self.observed = True
        super().add_done_callback(fn, context=context)


class _Selector:
    def select(self, timeout: float | None) -> list[None]:
        if (timeout is None or timeout > _NOTICEABLE) and not requests.pending:
            line = frames.script_line(frames.suspended())
            channel.send({"op": "at", "line": line, "tape": requests.tape()})
        requests.turn(timeout)
        return []


class Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()
        self.set_task_factory(lambda loop, coro, **more: Task(coro, loop=loop, **more))

    def _process_events(self, events: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:
        """There are no threads, so the function runs here and now, as in Pyodide."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    async def _make_subprocess_transport(self, *args: Any, **more: Any) -> None:
        raise OSError(advice.NO_PROCESSES)


_run = asyncio.run


def _run_anywhere(main: Any, **options: Any) -> Any:
    """`asyncio.run`, also in a script whose top-level await has a loop running already."""
    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if outer is None or task is None:
        return _run(main, **options)
    asyncio._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        return _run(main, **options)
    finally:
        asyncio.set_event_loop(outer)
        asyncio._set_running_loop(outer)
        asyncio._enter_task(outer, task)


def install() -> None:
    type(asyncio.events._get_event_loop_policy())._loop_factory = Loop  # type: ignore[attr-defined]
    vars(asyncio)["run"] = _run_anywhere
