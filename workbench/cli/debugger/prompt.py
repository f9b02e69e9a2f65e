"""The debugger's command loop: shows where the script stopped, and reads commands."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable

from workbench.cli.debugger import breakpoint_commands, commands, inspection
from workbench.cli.debugger.breakpoints import Breakpoints
from workbench.cli.debugger.frames import ExitAction, Pause
from workbench.cli.prompt.reader import LineReader, at_terminal, on_interrupt
from workbench.cli.shared.console import notice, say, write
from workbench.cli.shared.follow import ask_at_terminal
from workbench.cli.shared.questions import ask_question
from workbench.errors import WorkbenchError
from workbench.runs.model import events
from workbench.runs.model.approval import Decision
from workbench.runs.model.debug import Step, Stop
from workbench.servers.model import Question
from workbench.services.runs import DebugSession
from workbench.text import Json

_PROMPT = "(Pdb) "
_HEADINGS = {
    "tool": "--Before {}--",
    "pause": "Program interrupted. (Use 'cont' to resume).",
    "exception": "{}\nUncaught exception. Entering post mortem debugging",
}


class Debugger:
    """The prompt of one `debug` command. Use it on the core's loop."""

    def __init__(self, session: DebugSession, points: Breakpoints, *, live: bool) -> None:
        self._session = session
        self._points = points
        self._live = live
        self._sources: dict[str, str] = {}
        self._displays: dict[str, str] = {}
        self._repeat = ""  # What an empty line does.
        self._read = _edited_lines() if at_terminal() else _piped_lines()
        self._queued: deque[str] = deque()
        self._keyboard = asyncio.Lock()  # An approval question waits for the prompt to end.
        self._mid_line = self._was_in_past = False
        self._seen = ""  # What the script had printed at the last stop.
        self._warned: set[str] = set()
        self._pausing: asyncio.Task[None] | None = None

    def show_print(self, text: str) -> None:
        write(text)
        self._mid_line = not text.endswith("\n") if text else self._mid_line

    async def ask(self, waiting: events.Waiting) -> Decision:
        async with self._keyboard:
            return await ask_at_terminal(waiting)

    async def answer(self, question: Question) -> Json | None:
        async with self._keyboard:
            return await ask_question(question)

    async def interact(self) -> ExitAction | None:
        """Take commands at each stop. Return how the user left, or None if the script ended."""
        session, continued = self._session, False
        while True:
            with on_interrupt(self._interrupt_handler()):
                stop = await session.settled()
                while stop and self._points.ignores(stop) and continued:
                    await session.go(Step.CONTINUE)
                    stop = await session.settled()
            self._show_output(stop)
            if stop is None:
                return None
            pause = await self._show_stop(stop)
            while not pause.moved and session.stop:
                if (line := await self._next_command()) is None:
                    return ExitAction.QUIT
                try:
                    with on_interrupt(self._interrupt_handler()):
                        await commands.execute(pause, line)
                except WorkbenchError as error:
                    say(f"*** {error}")
                if pause.exit_action:
                    return pause.exit_action
            continued = pause.continued

    def _interrupt_handler(self) -> Callable[[], None]:
        """Return a Ctrl+C handler: the first press pauses, and a second one exits."""
        main, self._pausing = asyncio.current_task(), None

        async def pause() -> None:
            with contextlib.suppress(WorkbenchError):
                await self._session.pause()

        def interrupt() -> None:
            self._mid_line = at_terminal()
            if self._pausing is None:
                self._pausing = asyncio.create_task(pause())
            elif main:
                main.cancel()

        return interrupt

    def _show_output(self, stop: Stop | None) -> None:
        """Show a replay's new prints and warnings. A real run's prints were shown as they came."""
        session = self._session
        if session.in_past and not (stop and stop.reason == "back"):
            self.show_print(session.printed.removeprefix(self._seen))
        self._seen = session.printed
        if self._mid_line:
            self.show_print("\n")
        for warning in session.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                notice(warning)

    async def _show_stop(self, stop: Stop) -> Pause:
        self._sources |= stop.sources
        pause = Pause(self._session, self._points, stop, self._sources, self._displays)
        in_past = self._session.in_past
        if self._live and in_past != self._was_in_past:
            say("--Replay-- (Use 'cont' to return to the present.)" if in_past else "--Present--")
        self._was_in_past = in_past
        if stop.reason in _HEADINGS:
            say(_HEADINGS[stop.reason].format(stop.detail))
        if (number := self._points.hit(stop)) is not None:
            point = self._points.by_number[number]
            if stop.detail != point.condition:
                say(f"*** {stop.detail}")
            if point.temporary:
                await breakpoint_commands.delete(pause, number)
        pause.show_frame(pause.depth)
        await inspection.show_changes(pause)
        return pause

    async def _next_command(self) -> str | None:
        if not self._queued:
            async with self._keyboard:
                line = await self._read()
            if line is None:
                return None
            self._queued += [line] if line.lstrip().startswith("!") else line.split(";;")
        line = self._queued.popleft().strip() or self._repeat
        self._repeat = commands.repeat_command(line)
        return line


def _piped_lines() -> Callable[[], Awaitable[str | None]]:
    lines = LineReader()

    async def read() -> str | None:
        write(_PROMPT)
        if (line := await lines.next()) is None:
            say()
        return line

    return read


def _edited_lines() -> Callable[[], Awaitable[str | None]]:
    from prompt_toolkit import PromptSession

    session: PromptSession[str] = PromptSession(_PROMPT)

    async def read() -> str | None:
        while True:
            try:
                return await session.prompt_async(handle_sigint=False)
            except KeyboardInterrupt:
                say("--KeyboardInterrupt--")
            except EOFError:
                return None

    return read
