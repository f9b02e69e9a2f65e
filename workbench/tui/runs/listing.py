"""The list of runs: live ones first, then the journal's, a page at a time."""

import asyncio
import time
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from workbench.runs.model.record import RunFilter, RunKind, RunSummary
from workbench.runs.output import meter
from workbench.tui.keys import action, key_of
from workbench.tui.runs.filters import described
from workbench.tui.text import duration, one_line, status_colour
from workbench.tui.view import Connected
from workbench.tui.widgets.rows import Rows, fitted, spread
from workbench.tui.widgets.token_bars import saving_colour

PAGE = 200
_READ_INTERVAL = 0.2  # Seconds between two readings of the journal.
_WIDE = 98


class RunList(Vertical, Connected):
    """Lists the runs. On the top row, the cursor follows new ones; elsewhere it keeps its run."""

    BINDINGS = [
        action("runs.newer", "left_square_bracket", "Newer runs", does="turn(-1)"),
        action("runs.older", "right_square_bracket", "Older runs", does="turn(1)"),
    ]

    @dataclass
    class Highlighted(Message):
        run_id: str | None

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.only = RunFilter()
        self.following = True
        self.rows: Rows[RunSummary] = Rows(_line)
        self._highlighted: str | None = None
        self._cursor = 0  # The row that `following` and `_highlighted` were last set from.
        self._page = 0
        self._more = False
        self._landing: int | None = None  # The row to go to, once a new page has been read.
        self._stale = self._reading = False
        self.loaded = asyncio.Event()  # Clear while the rows are of another filter or page.

    def compose(self) -> ComposeResult:
        yield from (_Heading(), self.rows)

    def narrow_to(self, only: RunFilter) -> None:
        self.only = only
        self._go_to_page(0, 0)

    def highlight(self, run_id: str) -> None:
        self.following = self.following and run_id == self._highlighted
        self._highlighted, self._landing = run_id, None
        self.reload()

    def reload(self) -> None:
        """Read the list again. Calls during a read are merged into one more read."""

        async def work() -> None:
            try:
                while self._stale:
                    self._stale = False
                    await self._read()
                    await asyncio.sleep(_READ_INTERVAL if self._landing is None else 0)
            finally:
                self._reading = False
                self.loaded.set()  # Also if the journal cannot be read.

        self._stale = True
        if not self._reading:
            self._reading = True
            self.attempt(work)

    def action_turn(self, pages: int, landing: int = 0) -> None:
        if self._landing is None and (self._more if pages > 0 else self._page):
            self._go_to_page(self._page + pages, landing)

    def _go_to_page(self, page: int, landing: int) -> None:
        self._page, self._landing = page, landing
        self.loaded.clear()
        self.reload()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()
        if event.past_end:
            self.action_turn(event.past_end, 0 if event.past_end > 0 else 2 * PAGE)
        self._note_cursor()

    def _note_cursor(self) -> None:
        self._cursor = self.rows.cursor
        self.following = self._cursor == 0 and self._page == 0
        self._announce()

    async def _read(self) -> None:
        asked = only, page = self.only, self._page
        list_runs = self.bench.runs.list
        stored = await asyncio.to_thread(list_runs, PAGE + 1, only, page * PAGE, reveal=True)
        live = {run.id: run for run in await self.bridge.ask(self.bridge.watcher.summaries)}
        if asked != (self.only, self._page):
            return
        self._more, stored = len(stored) > PAGE, stored[:PAGE]
        if asked == (RunFilter(), 0):
            runs = [*live.values(), *(run for run in stored if run.id not in live)]
        else:
            runs = [live.get(run.id, run) for run in stored]
        if self.rows.cursor != self._cursor:  # Its `Moved` message is still on its way.
            self._note_cursor()
        was = self.rows.current
        watching = was is not None and was.status.live
        place = next((at for at, run in enumerate(runs) if run.id == self._highlighted), None)
        if self._landing is not None:
            place, self.following, self._landing = self._landing, self._landing + page == 0, None
        elif self.following and self.rows.has_focus and not watching:
            place = 0
        self.rows.show(runs, place)
        self._cursor = self.rows.cursor
        if place is not None or self._highlighted is None:
            self._announce()
        self._retitle(len(stored))
        self.loaded.set()

    def _announce(self) -> None:
        run_id = self.rows.current.id if self.rows.current else None
        if run_id != self._highlighted:
            self._highlighted = run_id
            self.post_message(self.Highlighted(run_id))

    def _retitle(self, count: int) -> None:
        filtered = described(self.only)
        self.border_title = Text("Runs " if filtered else "Runs") + one_line(filtered, "yellow")
        no_runs = f"No runs yet. Run a script in {key_of('app.script')}, or start an agent."
        no_match = f"No run fits. {key_of('app.back')} clears the filter."
        self.rows.empty = no_match if filtered else no_runs
        first = self._page * PAGE
        turns = [f"{key_of('runs.newer')} newer"] * bool(first)
        turns += [f"{key_of('runs.older')} older"] * self._more
        place = [f"{first + 1:,} to {first + count:,}", *turns] if turns else []
        self.border_subtitle = one_line(" · ".join(place))
        self.styles.height = min(max(len(self.rows.items), 1), 40) + 3


class _Heading(Widget):
    def render(self) -> Text:
        names = ("started", "status", "who", "script", "calls", "time", "tokens", "saves")
        return _columns([Text(name) for name in names], self.size.width - 1)


def _when(started: float) -> str:
    today = time.localtime(started)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if today else "%d %b", time.localtime(started))


def _line(run: RunSummary, width: int) -> Text:
    ended, tokens = not run.status.live, run.tokens
    kind = "" if run.kind is RunKind.SCRIPT else f"{run.kind} "
    cells = [
        Text(_when(run.started), "bright_black"),
        Text(run.status, status_colour(run.status) + " bold" * (not ended)),
        one_line(run.agent or run.user, "" if run.agent else "bright_black"),
        Text.assemble((kind, "cyan"), one_line(run.title)),
        Text(f"{run.call_count:,}" if run.call_count else ""),
        Text(duration(run.ms) if ended else ""),
        Text(f"{tokens.output:,}" if tokens.output else ""),
        _saving(run),
    ]
    return _columns(cells, width)


def _saving(run: RunSummary) -> Text:
    if not meter.is_comparable(run):
        return Text("cut" if run.tokens.cut else "", "yellow")
    costs = cost, baseline = run.tokens.code, run.tokens.direct_lean
    words = meter.percent(*costs) if cost <= baseline else f"costs {meter.multiple(*costs)}x"
    return Text(words, saving_colour(*costs))


def _columns(cells: list[Text], width: int) -> Text:
    started, status, who, title, *figures = cells
    wide = width >= _WIDE - 1
    status, who = fitted(status, 11 if wide else 9), fitted(who, 14 if wide else 11)
    left = Text(" ").join([Text(), fitted(started, 8), status, who, title])
    right = Text()
    for figure, size in zip(figures, (6 * wide, 8, 7, 11), strict=True):
        if size:
            right += Text(" " * max(size - figure.cell_len, 1)) + figure
    return spread(left, right, width)
