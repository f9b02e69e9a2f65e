"""Follows each cell through edits, and works out its status."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from workbench.runs.model.record import RunStatus
from workbench.tui.script.cells.split import Cell, split_cells
from workbench.tui.widgets.edits import move_marks


class Stale(Enum):
    EDITED = auto()
    ABOVE = auto()  # A cell above it has been edited, or run again.


@dataclass(frozen=True)
class CellRun:
    cell: Cell  # As it was when it ran.
    file: str  # What the sandbox calls its code.
    order: int  # Higher for a later run.
    status: RunStatus = RunStatus.RUNNING
    ms: float = 0


@dataclass(eq=False)
class TrackedCell:
    """A cell that keeps its identity, and its latest run, while it is edited or moved."""

    cell: Cell
    run: CellRun | None = None


class CellTracker:
    def __init__(self) -> None:
        self.cells: list[TrackedCell] = []
        self._script: str | None = None
        self._removed: list[TrackedCell] = []  # An undo or a paste may bring them back.

    def follow(self, script: str) -> None:
        """Match the script's cells to the known ones, by their code and then by their place."""
        if script == self._script:
            return
        old, self._script = self._script or "", script
        cells = split_cells(script)
        starts = {known.cell.lines.start: known for known in self.cells}
        placed = move_marks(starts, old.split("\n"), script.split("\n"))
        matched = {
            cell: known
            for cell in cells
            if (known := placed.get(cell.lines.start)) and known.cell.body == cell.body
        }
        taken = set(matched.values())
        spare = [known for known in (*self.cells, *self._removed) if known not in taken]
        for by_code in (True, False):
            for cell in (cell for cell in cells if cell not in matched):
                same_code = (known for known in spare if known.cell.body == cell.body)
                known = next(same_code, None) if by_code else placed.get(cell.lines.start)
                if known and known in spare:
                    spare.remove(known)
                    matched[cell] = known
        for cell, known in matched.items():
            known.cell = cell
        self.cells = [matched.get(cell) or TrackedCell(cell) for cell in cells]
        self._removed = [known for known in spare if known.run]

    def at(self, line: int) -> TrackedCell:
        return next(known for known in self.cells if line in known.cell.lines)

    def forget_runs(self) -> None:
        self._removed.clear()
        for known in self.cells:
            known.run = None

    def staleness(self) -> Iterator[tuple[TrackedCell, Stale | None]]:
        """Yield each cell, with the reason why its latest run is out of date, if it is."""
        edited_above, latest_above = False, 0
        for known in self.cells:
            if known.run is None:
                yield known, None
                continue
            if known.run.cell.body != known.cell.body:
                edited_above = True
                yield known, Stale.EDITED
            else:
                yield known, Stale.ABOVE if edited_above or latest_above > known.run.order else None
            latest_above = max(latest_above, known.run.order)
