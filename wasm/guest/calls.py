"""Tool calls as coroutines, and the watch for any that is never awaited."""

import asyncio
import gc
import inspect
import warnings
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from types import CoroutineType
from typing import Any, cast

from guest import channel, frames
from guest.channel import Message
from guest.requests import requests
from guest.values import Blob, Unsendable, as_arguments


class ToolError(Exception):
    """A call gave no result. `kind` is tool, invalid, denied, unavailable or unknown."""

    __module__ = "builtins"  # So that a traceback says just "ToolError".

    def __init__(self, message: str = "", tool: str = "", kind: str = "tool") -> None:
        super().__init__(message)
        self.tool = tool
        self.kind = kind
        self.line: int | None = None


class NeverAwaited(Exception):
    __module__ = "builtins"

    def __init__(self, label: str, line: int | None, *, in_task: bool = False) -> None:
        advice = "Await its task, or cancel it." if in_task else "Write `await` before it."
        super().__init__(f"{label}() was never awaited. {advice}")
        self.line = line


@dataclass
class _Unstarted:
    label: str
    line: int | None
    coroutine: Coroutine[Any, Any, Any] | None = None


_unstarted: dict[int, _Unstarted] = {}
_abandoned: list[NeverAwaited] = []
refusal: str | None = None  # Set while a debugger evaluates.
strict = False  # The script makes calls, so any coroutine of its own may hold one.


def request(
    label: str, message: Message, finish: Callable[[Any], Any] | None = None, *, tool: str = ""
) -> Coroutine[Any, Any, Any]:
    """The line is noted now: under `gather`, the caller's frame is gone when the call starts."""
    if refusal:
        raise RuntimeError(refusal)
    channel.checkpoint(tool or label, message.get("arguments"))
    made = _Unstarted(label, frames.running_line())

    async def call() -> Any:
        _unstarted.pop(id(made), None)
        try:
            answer = await requests.make(as_arguments(message), label, made.line)
        except Unsendable as problem:
            answer = {"error": [f"{label}(): {problem}.", tool or label, "invalid"]}
        if "error" in answer:
            error = ToolError(*answer["error"])
            error.line = made.line
            raise error
        value = _with_blobs(answer["value"]) if answer.get("binary") else answer["value"]
        return finish(value) if finish else value

    coroutine = made.coroutine = cast("CoroutineType[Any, Any, Any]", call())
    coroutine.__name__ = coroutine.__qualname__ = label
    _unstarted[id(made)] = made
    return coroutine


def _with_blobs(value: Any) -> Any:
    """The host sends a binary block as a tuple, which no JSON result can be."""
    if isinstance(value, list):
        return [Blob(*it) if isinstance(it, tuple) else it for it in value]
    return Blob(*value) if isinstance(value, tuple) else value


def excuse(task: asyncio.Task[Any]) -> None:
    """The calls that a task holds and has not reached, as behind a semaphore, are not forgotten."""
    if _unstarted:
        held = {id(it) for frame in frames.of_task(task) for it in frame.f_locals.values()}
        for key, made in list(_unstarted.items()):
            if id(made.coroutine) in held or made.coroutine is task.get_coro():
                del _unstarted[key]


def note_abandoned() -> None:
    """As the main task ends: notes the calls of tasks that nothing ever waited for."""
    current = asyncio.current_task()
    left = {it for it in frames.tasks() if it is not current and getattr(it, "forgotten", False)}
    for waiting in requests.pending.values():
        if waiting.task in left and waiting.task and not waiting.task.cancelling():
            _abandoned.append(NeverAwaited(waiting.label, waiting.line, in_task=True))
    coroutines = {id(it.get_coro()) for it in left if not it.cancelling()}
    _abandoned.extend(
        NeverAwaited(it.label, it.line)
        for it in _unstarted.values()
        if id(it.coroutine) in coroutines
    )


def never_awaited() -> NeverAwaited | None:
    """The first call that the script left undone. Forgets them all."""
    found = list(_abandoned)
    for made in _unstarted.values():
        if made.coroutine and inspect.getcoroutinestate(made.coroutine) == inspect.CORO_CREATED:
            found.append(NeverAwaited(made.label, made.line))
            made.coroutine.close()
    _unstarted.clear()
    _abandoned.clear()
    return found[0] if found else None


def note_unstarted() -> None:
    """Notes the script's own coroutines that it still holds, and never started."""
    if strict and any("async def" in it for it in frames.sources.values()):
        for each in gc.get_objects():
            if type(each) is CoroutineType and inspect.getcoroutinestate(each) == "CORO_CREATED":
                _note_dropped(each)


def _note_dropped(coroutine: Any) -> bool:
    """A forgotten `await main()` would otherwise skip every call in it, and succeed."""
    code = coroutine.cr_code
    if not strict or refusal or not frames.is_own(code.co_filename):
        return False
    defined = code.co_firstlineno if code.co_filename == frames.script else None
    line = frames.running_line() or defined
    _abandoned.append(NeverAwaited(coroutine.__qualname__, line))
    return True


def install() -> None:
    warn = vars(warnings)["_warn_unawaited_coroutine"]
    vars(warnings)["_warn_unawaited_coroutine"] = lambda it: _note_dropped(it) or warn(it)
