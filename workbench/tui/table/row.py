"""One row of a table, with each of its values whole."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from workbench.runs.output.text import split_blobs
from workbench.tables.rows import Row
from workbench.tui.dialogs.basic import Viewer
from workbench.tui.keys import action
from workbench.tui.table.columns import line_of, padded
from workbench.tui.table.grid import Grid
from workbench.tui.widgets.styled_text import Part, value_part

_MAX_LABEL = 28


class RowDialog(Viewer):
    """Shows the row at a grid's cursor, hidden columns included. Stepping moves that cursor."""

    BINDINGS = [
        action("row.previous", "left", "Previous row", priority=True, does="step(-1)"),
        action("row.next", "right", "Next row", priority=True, does="step(1)"),
    ]

    def __init__(self, grid: Grid, columns: Sequence[str]) -> None:
        super().__init__("", file_name="row.txt")
        self._hint = f"←→ other rows · {self._hint}"
        self._grid = grid
        self._columns = columns

    def on_mount(self) -> None:
        self.call_next(self.action_step, 0)

    def action_step(self, by: int) -> None:
        grid = self._grid
        if not grid.rows:  # A run has ended meanwhile, and the filter keeps none of its rows.
            return
        grid.action_move(by, 0)
        row = grid.rows[grid.row]
        self.retitle(f"Row {grid.row + 1:,} of {len(grid.rows):,}")
        self.pane.value = [row]
        self.pane.show(*_fields(row, self._columns))


def _fields(row: Row, columns: Sequence[str]) -> Iterator[Part]:
    width = max(min(cell_len(line_of(name)), _MAX_LABEL) for name in columns)
    for name in columns:
        label = line_of(name)
        yield Part(f"{padded(label, max(width, cell_len(label)))}  ", "blue")
        part = value_part(split_blobs(row[name])[0]) if name in row else Part("missing", "dim")
        yield Part(part.text.replace("\n", "\n" + " " * (width + 2)), part.style, part.language)
        yield Part("\n")
