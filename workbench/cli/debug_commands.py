"""The debugger's commands: pdb's, in pdb's words, and a few more."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from workbench.cli.breakpoints import Breakpoints, Point
from workbench.cli.console import fitted, say, table
from workbench.cli.listing import Listing
from workbench.errors import WorkbenchError
from workbench.live.session import DebugSession
from workbench.runs.stops import Breakpoint, Frame, Step, Stop, Variable

_PAGE = 11

Action = Callable[[Any, str], Awaitable[None]]


@dataclass(frozen=True)
class Verb:
    names: tuple[str, ...]
    takes: str
    does: str
    action: Action


VERBS: list[Verb] = []


def _verb(names: str, takes: str, does: str) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        VERBS.append(Verb(tuple(names.split()), takes, does, action))
        return action

    return register


def help_text(verbs: list[Verb]) -> str:
    heads = [f"{', '.join(it.names)} {it.takes}" for it in verbs]
    return "\n".join(f"{head:<27}{it.does}" for head, it in zip(heads, verbs, strict=True))


class Commands:
    """Acts on a paused script. After a command, `moved` and `leaving` say what comes next."""

    def __init__(self, session: DebugSession, points: Breakpoints) -> None:
        self.moved = False
        self.leaving: str | None = None  # quit, detach or cancel.
        self._session = session
        self._points = points
        self._sources: dict[str, str] = {}
        self._stop: Stop
        self._depth = 0
        self._listed: int | None = None
        self._last = ""

    def arrive(self, stop: Stop) -> None:
        self._stop, self.moved = stop, False
        self._sources |= stop.sources
        self._select(len(stop.stack) - 1)

    async def obey(self, line: str) -> None:
        line = line.strip() or self._last
        self._last = line
        name, rest = re.sub(r"^(pp?)\(", r"\1 (", " ".join(line.split(None, 1))).partition(" ")[::2]
        verb = next((it for it in VERBS if name in it.names), None)
        assigns = re.match(r"([-+*/|&%]|//|\*\*)?=(?!=)", rest)
        if verb and not assigns and (verb.takes or not rest):
            await verb.action(self, rest)
        elif line and not line.startswith("#"):
            await self._python(line.removeprefix("!"))

    @_verb("n next", "", "Run to the next line of this function.")
    async def _next(self, _: str) -> None:
        await self._go(Step.NEXT)

    @_verb("s step", "", "Run to the next line, into functions and skills.")
    async def _step(self, _: str) -> None:
        await self._go(Step.STEP)

    @_verb("r return", "", "Run until this function has returned.")
    async def _return(self, _: str) -> None:
        await self._go(Step.RETURN)

    @_verb("c cont continue", "", "Run to a breakpoint. Ctrl+C pauses.")
    async def _continue(self, _: str) -> None:
        await self._go(Step.CONTINUE)

    @_verb("unt until", "[LINE]", "Run until a later line, or LINE, is reached.")
    async def _until(self, text: str) -> None:
        frame, trap = self._frame, self._points.trap()
        first = _number(text) if text else frame.line + 1
        if first <= frame.line:
            raise WorkbenchError('"until" line number is smaller than current line number')
        lines = range(first, self._extent()[1] + 1)
        ahead = tuple(Breakpoint(it, "", frame.file) for it in lines)
        await self._session.set_trap(replace(trap, breakpoints=trap.breakpoints + ahead))
        while True:
            await self._go(Step.RETURN)
            stop = await self._session.settled()
            deeper = stop and len(stop.stack) > self._depth + 1 and stop.reason == "breakpoint"
            if not (stop and deeper and self._points.hit(stop) is None):
                break
        await self._session.set_trap(trap)

    @_verb("back", "", "Step back one line, in a replay. No call is sent.")
    async def _back(self, _: str) -> None:
        await self._session.back()
        self.moved = True

    @_verb("b break", "[PLACE[, COND]]", "Stop at [FILE:]LINE or a function; alone, list.")
    async def _break(self, text: str) -> None:
        if text:
            await self._add(self._points.parse(text, self._frame.file, self._sources))
        else:
            say(self._points.table())

    @_verb("tbreak", "PLACE[, COND]", "Stop there once. `b if COND` does so anywhere.")
    async def _tbreak(self, text: str) -> None:
        point = self._points.parse(text, self._frame.file, self._sources)
        await self._add(replace(point, temporary=True))

    @_verb("catch", "TOOL", "Stop before calls to a tool id or a glob.")
    async def _catch(self, text: str) -> None:
        if not text:
            raise WorkbenchError("catch takes a tool's id or a glob, such as crm__*")
        await self._add(Point(tool=text))

    @_verb("exceptions", "[on|off]", "Stop on an uncaught exception, or don't.")
    async def _exceptions(self, text: str) -> None:
        if text not in ("", "on", "off"):
            raise WorkbenchError("exceptions takes on or off")
        self._points.exceptions = text == "on" if text else self._points.exceptions
        say(f"Stopping on uncaught exceptions is {'on' if self._points.exceptions else 'off'}.")
        await self._set_trap()

    @_verb("condition", "N [COND]", "Set or remove breakpoint N's condition.")
    async def _condition(self, text: str) -> None:
        word, _, condition = text.partition(" ")
        number = self._points.numbered(word)
        if self._points.points[number].tool:
            raise WorkbenchError("Only a breakpoint on a line takes a condition")
        self._points.change(number, condition=condition.strip())
        changed = f"New condition set for breakpoint {number}."
        say(changed if condition else f"Breakpoint {number} is now unconditional.")
        await self._set_trap()

    @_verb("cl clear", "[N...|FILE:LINE]", "Delete those breakpoints, or all.")
    async def _clear(self, text: str) -> None:
        points = self._points
        if ":" in text:
            point = points.parse(text, self._frame.file, self._sources)
            if not (numbers := points.at(point.file, point.line)):
                raise WorkbenchError(f"There is no breakpoint at {text}")
        else:
            numbers = [*map(points.numbered, text.split())] or [*points.points]
        for number in dict.fromkeys(numbers):
            await self.delete(number)

    @_verb("disable", "N...", "Keep breakpoints, but don't stop at them.")
    async def _disable(self, text: str) -> None:
        await self._switch(text, on=False)

    @_verb("enable", "N...", "Stop at them again.")
    async def _enable(self, text: str) -> None:
        await self._switch(text, on=True)

    @_verb("p", "EXPR", "Print a value.")
    async def _print(self, text: str) -> None:
        say(await self._value(f"({text}\n)" if text else "("))

    @_verb("pp", "EXPR", "Pretty-print a value.")
    async def _pretty(self, text: str) -> None:
        say(await self._value(f"({text}\n)" if text else "(", pretty=True))

    @_verb("whatis", "EXPR", "Print a value's type.")
    async def _whatis(self, text: str) -> None:
        say(await self._value(f"({text}\n).__class__"))

    @_verb("!", "STATEMENT", "Run Python here; so does any other line.")
    async def _python(self, text: str) -> None:
        shown = await self._value(text)
        if shown := "" if shown == "None" else shown.removesuffix("\nNone"):
            say(shown)

    @_verb("locals", "", "List this frame's variables.")
    async def _locals(self, _: str) -> None:
        found = await self._session.variables(self._depth)
        say(fitted("\n".join(map(_variable, found))) or "There are no variables yet.")

    @_verb("a args", "", "Print this function's arguments.")
    async def _args(self, _: str) -> None:
        function = self._listing.function_at(self._frame.function, self._frame.line)
        values = {it.name: it.text for it in await self._session.variables(self._depth)}
        for name in function.parameters if function else ():
            say(f"{name} = {values.get(name, '*** undefined ***')}")

    @_verb("l list", "[FIRST[, LAST]]", "List the source around this line, then onwards.")
    async def _list(self, text: str) -> None:
        self._last = "list"
        if "," in text:
            first, last = map(_number, text.split(",", 1))
            last = first + last if last < first else last
        else:
            middle = self._frame.line if text in ("", ".") else _number(text)
            onwards = self._listed if not text else None
            first = onwards + 1 if onwards else max(middle - _PAGE // 2, 1)
            last = first + _PAGE - 1
        self._listed = last
        self._show_lines(first, last)

    @_verb("ll longlist", "", "List this whole function.")
    async def _longlist(self, _: str) -> None:
        self._show_lines(*self._extent())

    @_verb("w where bt", "", "Show the stack.")
    async def _where(self, _: str) -> None:
        for depth, frame in enumerate(self._stop.stack):
            self._show_frame(frame, ">" if depth == self._depth else " ")

    @_verb("u up", "[N]", "Select an older frame.")
    async def _up(self, text: str) -> None:
        if self._depth == 0:
            raise WorkbenchError("Oldest frame")
        self._select(max(self._depth - _number(text or "1"), 0))

    @_verb("d down", "[N]", "Select a newer frame.")
    async def _down(self, text: str) -> None:
        newest = len(self._stop.stack) - 1
        if self._depth == newest:
            raise WorkbenchError("Newest frame")
        self._select(min(self._depth + _number(text or "1"), newest))

    @_verb("tasks", "", "List the asyncio tasks, and what each awaits.")
    async def _tasks(self, _: str) -> None:
        rows = [(it.name, it.state, it.frame and self._place(it.frame)) for it in self._stop.tasks]
        say(table(("task", "state", "where"), rows) if rows else "There are no tasks.")

    @_verb("detach", "", "Let the script run on without the debugger.")
    async def _detach(self, _: str) -> None:
        self.leaving = "detach"

    @_verb("cancel", "", "Stop the script, an agent's too.")
    async def _cancel(self, _: str) -> None:
        self.leaving = "cancel"

    @_verb("q quit exit", "", "Leave. Your script stops; an attached one goes on.")
    async def _quit(self, _: str) -> None:
        self.leaving = "quit"

    @_verb("h help ?", "[COMMAND]", "Show this list. An empty line repeats a command.")
    async def _help(self, text: str) -> None:
        if not (verbs := [it for it in VERBS if not text or text in it.names]):
            raise WorkbenchError(f"No help for {text!r}")
        say(help_text(verbs))

    async def delete(self, number: int) -> None:
        say(f"Deleted breakpoint {number} {self._points.place(number)}")
        del self._points.points[number]
        await self._set_trap()

    async def _add(self, point: Point) -> None:
        if point.condition:  # Only the guest's Python can judge the syntax; nothing is run.
            await self._value(f"__import__('ast').parse({point.condition!r}, mode='eval')")
        number = self._points.add(point)
        await self._set_trap()
        say(f"Breakpoint {number} {self._points.place(number)}")

    async def _switch(self, text: str, *, on: bool) -> None:
        for number in [*map(self._points.numbered, text.split() or [""])]:
            self._points.change(number, enabled=on)
            say(f"{'En' if on else 'Dis'}abled breakpoint {number} {self._points.place(number)}")
        await self._set_trap()

    async def _set_trap(self) -> None:
        await self._session.set_trap(self._points.trap())

    async def _go(self, step: Step) -> None:
        await self._session.go(step, self._depth)
        self.moved = True

    async def _value(self, source: str, *, pretty: bool = False) -> str:
        found = await self._session.evaluate(source, self._depth, pretty=pretty)
        if found.failed:
            raise WorkbenchError(found.text)
        return found.text

    @property
    def _frame(self) -> Frame:
        return self._stop.stack[self._depth]

    @property
    def _listing(self) -> Listing:
        return Listing(self._sources.get(self._frame.file, ""))

    def _extent(self) -> tuple[int, int]:
        function = self._listing.function_at(self._frame.function, self._frame.line)
        return (function.first, function.last) if function else (1, len(self._listing.lines))

    def _select(self, depth: int) -> None:
        self._depth, self._listed = depth, None
        self._show_frame(self._frame, ">")

    def _place(self, frame: Frame) -> str:
        return f"{self._points.shown(frame.file)}({frame.line}){frame.function}()"

    def _show_frame(self, frame: Frame, mark: str) -> None:
        code = Listing(self._sources.get(frame.file, "")).line(frame.line).strip()
        say(f"{mark} {self._place(frame)}" + (f"\n-> {code}" if code else ""))

    def _show_lines(self, first: int, last: int) -> None:
        frame, lines = self._frame, self._listing.lines
        for number in range(max(first, 1), min(last, len(lines)) + 1):
            point = "B" if self._points.at(frame.file, number) else " "
            say(f"{number:3} {point}{'->' if number == frame.line else ''}\t{lines[number - 1]}")
        if last > len(lines):
            say("[EOF]")


def _variable(it: Variable) -> str:
    """A value that is shown in part gets its length."""
    length = f" ({it.type} of {it.size:,})" if it.size and "..." in it.text else ""
    return f"{it.name}{length} = {it.text}"


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise WorkbenchError(f"Error in argument: {text!r}")
    return int(text)
