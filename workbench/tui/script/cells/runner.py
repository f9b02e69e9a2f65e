"""Runs a script's cells in one REPL, and shows each cell's status in the editor."""

import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace

from textual.widget import Widget

from workbench.runs.model.debug import Variable
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.runs.model.request import RunRequest
from workbench.services.runs import Repl
from workbench.tui.keys import key_of
from workbench.tui.script.cells.tracker import CellRun, CellTracker, Stale, TrackedCell
from workbench.tui.script.document import CELL_MARKER
from workbench.tui.script.editor import Editor, Note
from workbench.tui.script.launch import Launch, Section
from workbench.tui.text import duration, status_colour
from workbench.tui.view import Connected

Execute = Callable[[Launch], Awaitable[RunRecord]]

_STALE = {Stale.EDITED: "stale: edited", Stale.ABOVE: "stale: a cell above changed"}


class CellRunner(Widget, Connected):
    """An invisible widget that owns one tab's REPL, from its first cell until `restart`.

    `execute` takes a run to its end in the tab, as it does for the whole script.
    """

    def __init__(self, editor: Editor, execute: Execute) -> None:
        super().__init__()
        self._editor = editor
        self._execute = execute
        self._tracker = CellTracker()
        self._queue: deque[TrackedCell] = deque()
        self._orders = itertools.count(1)
        self._repl: Repl | None = None

    def show_statuses(self) -> None:
        """Catch up with the editor's text, and put each cell's status on its first line."""
        self._editor.sync()
        self._tracker.follow(self._editor.script.code)
        notes = {
            known.cell.lines.start: self._status(known, stale)
            for known, stale in self._tracker.staleness()
            if known.cell.has_code and self._editor.has_cells
        }
        self._editor.annotate("cell", notes)

    def queue_current(self) -> bool:
        """Queue the cell at the cursor. Return False if it has no code."""
        self.show_statuses()
        current = self._tracker.at(self._editor.line)
        return self._enqueue([current] if current.cell.has_code else [])

    def queue_outdated(self) -> bool:
        """Queue the cells down to the cursor's, from the first that is not up to date."""
        self.show_statuses()
        cells = [
            (known, stale)
            for known, stale in self._tracker.staleness()
            if known.cell.has_code and known.cell.lines.start <= self._editor.line
        ]
        outdated = itertools.dropwhile(lambda pair: _is_up_to_date(*pair), cells)
        return self._enqueue([known for known, _ in outdated])

    def clear_queue(self) -> None:
        self._queue.clear()
        self.show_statuses()

    def advance(self) -> None:
        """Put the cursor in the next cell. After the last one, add an empty cell."""
        editor, cell = self._editor, self._tracker.at(self._editor.line).cell
        if cell.lines.stop > editor.document.line_count:
            if cell.has_code:
                gap = "\n" * max(2 - (len(cell.text) - len(cell.text.rstrip("\n"))), 0)
                editor.history.checkpoint()
                editor.move_cursor(editor.insert(f"{gap}# %%\n", editor.document.end).end_location)
        else:
            following = self._tracker.at(cell.lines.stop).cell.lines
            editor.move_cursor((min(following.start, following[-1] - 1), 0))

    async def run_queue(self, *, debug: bool = False) -> None:
        """Run the queued cells in order, until one does not succeed. `debug` stops in the first."""
        try:
            while self._queue:
                if not await self._run_cell(self._queue[0], debug):
                    break
                debug = False
        finally:
            self._queue.clear()
            if self.app.is_running:
                self.show_statuses()

    async def show_variable(self, name: str) -> None:
        """Show a variable's value in the results, by running its name."""
        repl = await self._open_repl()
        await self._execute(Launch(self._request(name), name, start=repl.start, sections={}))
        self._forget_if_lost(repl)

    async def variables(self) -> tuple[Variable, ...]:
        if (repl := self._repl) is None:
            return ()
        try:
            return await self.bridge.call(repl.variables())
        finally:
            self._forget_if_lost(repl)

    async def restart(self) -> None:
        """Forget the variables and the statuses, and give the sandbox back."""
        if repl := self._repl:
            await self.bridge.ask(repl.reset)
            self._forget_if_lost(repl)

    def _enqueue(self, cells: list[TrackedCell]) -> bool:
        self._queue += [known for known in cells if known not in self._queue]
        self.show_statuses()
        return bool(cells)

    async def _run_cell(self, tracked: TrackedCell, debug: bool) -> bool:
        repl = await self._open_repl()
        self.show_statuses()
        if not self._queue:  # It was stopped meanwhile.
            return False
        self._queue.popleft()
        if tracked not in self._tracker.cells:  # It was deleted while it waited.
            return True
        run = tracked.run = CellRun(tracked.cell, repl.next_file, next(self._orders))
        launch = Launch(
            self._request(run.cell.source),
            f"cell at line {run.cell.lines.start}",
            first_line=debug,
            start=repl.start,
            sections=self._sections(),
            advice=self._advice(tracked),
        )
        self.show_statuses()
        try:
            record = await self._execute(launch)
        except BaseException:
            tracked.run = None
            raise
        self._forget_if_lost(repl)
        tracked.run = replace(run, status=record.status, ms=record.ms)
        return record.status is RunStatus.OK

    async def _open_repl(self) -> Repl:
        self._repl = self._repl or await self.bridge.call(self.bench.runs.repl())
        return self._repl

    def _request(self, code: str) -> RunRequest:
        return RunRequest(code, self._editor.script.args)

    def _forget_if_lost(self, repl: Repl) -> None:
        if repl.is_fresh:
            self._tracker.forget_runs()
            self.show_statuses()

    def _sections(self) -> dict[str, Section]:
        """Find the editor's lines for the code that the sandbox holds, unless it was edited."""
        return {
            known.run.file: Section(known.cell.lines, known.cell.lines[0] - known.run.cell.lines[0])
            for known in self._tracker.cells
            if known.run and _numbered_alike(known.run.cell.text, known.cell.text)
        }

    def _advice(self, tracked: TrackedCell) -> str:
        above = self._tracker.cells[: self._tracker.cells.index(tracked)]
        if any(known.cell.has_code and known.run is None for known in above):
            return f"A cell above has not run. {key_of('script.cells_above')} runs it first."
        return ""

    def _status(self, tracked: TrackedCell, stale: Stale | None) -> Note:
        run = tracked.run
        if run and run.status.live:
            return Note("running", "cyan", "»")
        if tracked in self._queue:
            return Note("queued", "cyan", "…")
        if run is None:
            return Note("not run", sign="·")
        if stale:
            return Note(_STALE[stale], "yellow", "~")
        sign = "✓" if run.status is RunStatus.OK else "\N{MULTIPLICATION SIGN}"
        return Note(f"{run.status}, {duration(run.ms)}", status_colour(run.status), sign)


def _is_up_to_date(tracked: TrackedCell, stale: Stale | None) -> bool:
    run = tracked.run
    return run is not None and stale is None and (run.status.live or run.status is RunStatus.OK)


def _numbered_alike(old: str, new: str) -> bool:
    """Return whether two texts of a cell differ at most in their title and trailing space."""
    return len({CELL_MARKER.sub("", text, count=1).rstrip() for text in (old, new)}) == 1
