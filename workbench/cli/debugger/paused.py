"""A paused script as the debugger's commands see it: the selected frame, and its source."""

from enum import Enum, auto

from workbench.cli.console import say
from workbench.cli.debugger.breakpoints import Breakpoints
from workbench.cli.debugger.listing import Listing
from workbench.errors import WorkbenchError
from workbench.live.session import DebugSession
from workbench.runs.stops import Frame, Stop


class Leaving(Enum):
    QUIT = auto()
    DETACH = auto()
    CANCEL = auto()


class Paused:
    """One stop. After a command, `moved` and `leaving` say what comes next."""

    def __init__(
        self, session: DebugSession, points: Breakpoints, stop: Stop, sources: dict[str, str]
    ) -> None:
        self.session = session
        self.points = points
        self.stop = stop
        self.sources = sources  # Of every file met so far.
        self.depth = len(stop.stack) - 1
        self.listed: int | None = None  # The last line that `list` showed.
        self.moved = False
        self.leaving: Leaving | None = None

    @property
    def frame(self) -> Frame:
        return self.stop.stack[self.depth]

    @property
    def listing(self) -> Listing:
        return Listing(self.sources.get(self.frame.file, ""))

    def extent(self) -> tuple[int, int]:
        """The first and the last line of the selected function, or of its file."""
        function = self.listing.function_at(self.frame.function, self.frame.line)
        return (function.first, function.last) if function else (1, len(self.listing.lines))

    def select(self, depth: int) -> None:
        self.depth, self.listed = depth, None
        self.show_frame(depth)

    def place(self, frame: Frame) -> str:
        return f"{self.points.shown(frame.file)}({frame.line}){frame.function}()"

    def show_frame(self, depth: int) -> None:
        frame, mark = self.stop.stack[depth], ">" if depth == self.depth else " "
        code = Listing(self.sources.get(frame.file, "")).line(frame.line).strip()
        say(f"{mark} {self.place(frame)}" + (f"\n-> {code}" if code else ""))

    async def value(self, source: str, *, pretty: bool = False) -> str:
        found = await self.session.evaluate(source, self.depth, pretty=pretty)
        if found.failed:
            raise WorkbenchError(found.text)
        return found.text
