"""Tells the user's own frames from the sandbox's and the library's."""

import asyncio
import linecache
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

sources: dict[str, str] = {}  # The script, the prompt's entries and imported skills.
script = "<script>"  # The name of the code that is being run.


def register(filename: str, source: str) -> None:
    sources[filename] = source
    lines = [line + "\n" for line in source.split("\n")]
    linecache.cache[filename] = (len(source), None, lines, filename)


def forget(filename: str) -> None:
    del sources[filename], linecache.cache[filename]


def is_own(filename: str) -> bool:
    return filename in sources or filename.startswith("/workspace/")


def running() -> list[FrameType]:
    """The user's frames that are executing now, outermost first."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_own(frame.f_code.co_filename):
            found.append(frame)
        frame = frame.f_back
    return found[::-1]


def running_line() -> int | None:
    """The script's line that is executing now."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != script:
        frame = frame.f_back
    return frame.f_lineno if frame else None


def of_task(task: asyncio.Task[Any]) -> list[FrameType]:
    """The user's frames that a task is suspended in, outermost first."""
    found = []
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        if is_own(frame.f_code.co_filename):
            found.append(frame)
        step = step.cr_await
    return found


def tasks() -> list[asyncio.Task[Any]]:
    """The unfinished tasks, oldest first as far as their names tell."""
    loop = asyncio._get_running_loop()
    found = asyncio.all_tasks(loop) if loop else ()
    return sorted(found, key=lambda it: (len(it.get_name()), it.get_name()))


def suspended() -> list[FrameType]:
    """Where the script stands while the event loop waits."""
    return running() + next((found for task in tasks() if (found := of_task(task))), [])


def script_line(stack: Iterable[FrameType]) -> int | None:
    lines = [it.f_lineno for it in stack if it.f_code.co_filename == script]
    return lines[-1] if lines else None
