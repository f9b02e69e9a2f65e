"""Stops a script where a debugger asks, and answers it until told to go on.

A place in a run is a position: the checkpoints passed, and the lines run since the last of them.
A replay passes the same positions, which is how a debugger steps back. bdb is not used because it
can neither count them nor follow one frame across `await`.
"""

import sys
import traceback
from fnmatch import fnmatchcase
from types import CodeType, FrameType
from typing import Any

from guest import channel, files, frames, inspecting
from guest.channel import FOREVER, Message
from guest.requests import requests

_TOOL = sys.monitoring.DEBUGGER_ID
_EVENTS = sys.monitoring.events
_POLL_EVERY = 2000  # Lines or jumps between two looks for a message.
_NOT_STEPS = ("<genexpr>", "<lambda>", "__annotate__")

Position = tuple[int, int]


class Debugger:
    def __init__(self) -> None:
        self.start(None, interruptible=False)

    def start(self, trap: Message | None, *, interruptible: bool) -> None:
        self._interruptible = interruptible
        self._checkpoints = self._lines = self._work = 0
        self._last: Position | None = None  # The latest line's, if it was traced.
        self._stopped = False
        self._until = tuple(trap["until"]) if trap and trap["until"] else None
        self._stepping = "start" if trap and trap["first_line"] else None
        self._frame: FrameType | None = None  # Being stepped over or out of.
        self._pausing = False
        self._set(trap)

    def _set(self, trap: Message | None) -> None:
        self._trap = trap
        self._breakpoints: dict[tuple[str, int], str] = {
            (it["file"], it["line"]): it["condition"] for it in (trap or {}).get("breakpoints", ())
        }
        if trap is None:
            self._stepping = self._frame = self._last = self._until = None
            self._pausing = False
        self._listen()

    def _listen(self) -> None:
        events = _EVENTS.JUMP | _EVENTS.PY_START if self._interruptible else 0
        if self._trap is not None:
            events |= _EVENTS.LINE | _EVENTS.JUMP
        if self._frame is not None:
            events |= _EVENTS.PY_RETURN | _EVENTS.PY_UNWIND
        if events != sys.monitoring.get_events(_TOOL):
            sys.monitoring.set_events(_TOOL, events)

    def finish(self) -> None:
        self.start(None, interruptible=False)

    def checkpoint(self, tool: str | None, arguments: Any = None) -> None:
        """Before a call, a sleep or a turn of the loop; with "", in the middle of a wait."""
        if self._stopped:
            return
        if tool != "":
            self._checkpoints += 1
            self._lines = 0
        if channel.controls:  # Every turn of the event loop passes here, so a call is worth saving.
            self._obey()
        if self._trap is None:
            return
        if self._until:
            if self._position >= self._until:
                self._stop("back", frames.suspended())
        elif tool and any(fnmatchcase(tool, it) for it in self._trap["tools"]):
            with inspecting.about_to_send(arguments):
                self._stop("tool", frames.running(), tool)
        elif self._pausing and (stack := frames.running() if tool else frames.suspended()):
            self._stop("pause", stack)

    def on_failure(self, error: BaseException) -> None:
        if self._trap and (self._trap["exceptions"] or self._until):
            steps = traceback.walk_tb(error.__traceback__)
            stack = [it for it in steps if frames.is_own(it[0].f_code.co_filename)]
            self._checkpoints += 1
            self._lines = 0
            said = traceback.format_exception_only(error)[-1].strip()
            self._stop("exception", [it[0] for it in stack], said, [it[1] for it in stack])

    @property
    def _position(self) -> Position:
        return self._checkpoints, self._lines

    def on_line(self, code: CodeType, line: int) -> Any:
        if not frames.is_own(code.co_filename) or code.co_name in _NOT_STEPS:
            return sys.monitoring.DISABLE
        if self._stopped:
            return None
        self._lines += 1
        self._poll()
        if self._trap is not None:
            if reason := self._reason(sys._getframe(1), line):
                self._stop(reason[0], frames.running(), reason[1])
            self._last = self._position
        return None

    def _reason(self, frame: FrameType, line: int) -> tuple[str, str] | None:
        if self._until:
            return ("back", "") if self._position >= self._until else None
        for place in ((frame.f_code.co_filename, line), ("", 0)):
            condition = self._breakpoints.get(place)
            if condition == "":
                return "breakpoint", ""
            if condition is not None:
                try:
                    with inspecting.unseen():
                        met = bool(eval(condition, frame.f_globals, frame.f_locals))
                except Exception as error:
                    # A condition on no line is tried everywhere, also before its names exist.
                    if place[1]:
                        return "breakpoint", f"{condition} raised {type(error).__name__}: {error}"
                    continue
                if met:
                    if not place[1]:
                        del self._breakpoints[place]
                    return "breakpoint", condition
        if self._pausing:
            return "pause", ""
        if self._stepping in ("start", "step"):
            return self._stepping, ""
        return ("step", "") if self._stepping == "next" and frame is self._frame else None

    def on_work(self, code: CodeType, *where: int) -> Any:
        """A loop on one line, or a deep recursion, may pass no line event for ever."""
        if code.co_filename.startswith(("/0/", "/python/asyncio/", "<frozen")):
            return sys.monitoring.DISABLE
        if not self._stopped and self._poll() and self._pausing and (stack := frames.running()):
            self._stop("pause", stack)
        return None

    def on_leave(self, code: CodeType, offset: int, value: object) -> None:
        if sys._getframe(1) is self._frame:
            self._stepping, self._frame = "step", None

    def _poll(self) -> bool:
        self._work += 1
        if self._work % _POLL_EVERY:
            return False
        while channel.pump(0):
            pass
        self._obey()
        return True

    def _obey(self) -> None:
        while channel.controls:
            control = channel.controls.popleft()
            if control["op"] == "interrupt":
                raise KeyboardInterrupt
            if control["op"] == "trap":
                self._set(control["trap"])
            elif control["op"] == "pause":
                self._pausing = self._trap is not None

    def _stop(
        self, reason: str, stack: list[FrameType], detail: str = "", lines: list[int] | None = None
    ) -> None:
        if not stack:
            return
        self._stopped, self._pausing = True, False
        self._stepping = self._frame = self._until = None
        try:
            lines = lines or [it.f_lineno for it in stack]
            stop = self._describe(reason, detail, stack, lines)
            channel.send(
                {"op": "stopped", "stop": stop, "tape": requests.tape(), "read": files.read}
            )
            self._serve(stack)
        finally:
            self._stopped = False
            self._listen()

    def _describe(
        self, reason: str, detail: str, stack: list[FrameType], lines: list[int]
    ) -> Message:
        names = {it.f_code.co_filename for it in stack}
        return {
            "reason": reason,
            "detail": detail,
            "stack": [_frame(it, line) for it, line in zip(stack, lines, strict=True)],
            "variables": inspecting.variables(stack[-1]),
            "tasks": [_task(it) for it in frames.tasks()[:200]],
            "sources": {it: frames.sources[it] for it in names if it in frames.sources},
            "position": self._position,
            "previous": self._last,
        }

    def _serve(self, stack: list[FrameType]) -> None:
        while self._trap is not None:
            while not channel.controls:
                channel.pump(FOREVER)
            control = channel.controls.popleft()
            frame = stack[min(control.get("frame", -1), len(stack) - 1)]
            value: Any
            match control["op"]:
                case "trap":
                    self._set(control["trap"])
                    continue
                case "go":
                    self._stepping = control["step"]
                    self._frame = frame if self._stepping in ("next", "return") else None
                    return
                case "variables":
                    value = inspecting.variables(frame)
                case "evaluate":
                    value = inspecting.evaluate(control["source"], frame, pretty=control["pretty"])
                case _:
                    continue
            channel.send({"op": "inspected", "id": control["id"], "value": value})


def _frame(frame: FrameType, line: int) -> Message:
    return {"file": frame.f_code.co_filename, "line": line, "function": frame.f_code.co_name}


def _task(task: Any) -> Message:
    current = task is sys.modules["asyncio"].current_task()
    stack = frames.running() if current else frames.of_task(task)
    waits = [it.label for it in requests.pending.values() if it.task is task]
    return {
        "name": task.get_name(),
        "state": "running" if current else f"awaits {waits[0]}" if waits else "waiting",
        "frame": _frame(stack[-1], stack[-1].f_lineno) if stack else None,
    }


debugger = Debugger()


def install() -> None:
    sys.monitoring.use_tool_id(_TOOL, "mcp-workbench")
    callbacks: dict[int, Any] = {
        _EVENTS.LINE: debugger.on_line,
        _EVENTS.JUMP: debugger.on_work,
        _EVENTS.PY_START: debugger.on_work,
        _EVENTS.PY_RETURN: debugger.on_leave,
        _EVENTS.PY_UNWIND: debugger.on_leave,
    }
    for event, callback in callbacks.items():
        sys.monitoring.register_callback(_TOOL, event, callback)
    channel.checkpoint = debugger.checkpoint
    # pdb would wait on a stdin that is not there.
    sys.breakpointhook = lambda *args, **more: setattr(debugger, "_pausing", bool(debugger._trap))
