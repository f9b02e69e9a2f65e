"""A table with its keys: sort, filter, hide, summarise, chart, copy and export."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rich.text import Text
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from workbench.errors import WorkbenchError
from workbench.runs.output.images import images_in
from workbench.tables.cells import text_of
from workbench.tables.export import tab_separated
from workbench.tables.query import Sort, equality, filtered, ordered, parse_filter
from workbench.tables.rows import Row, Table, columns_of
from workbench.text import compact, plural
from workbench.tui.keys import action, key_of
from workbench.tui.messages import Toast
from workbench.tui.table.grid import Grid
from workbench.tui.text import one_line
from workbench.tui.view import Connected, in_worker, opens_dialog, styles
from workbench.tui.widgets import clipboard
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.text_pane import TextPane

_SAMPLE = 500  # Rows. The first frame has their columns, and any others follow.
_MAX_MATCHED = 500  # Characters of a cell that a filter can be made from.
_FILTER_HINT = "words, or status=pending amount>100 name~ann note!=null"


@dataclass(frozen=True)
class Arrangement:
    """What the user has chosen to see of a table."""

    filter: str = ""
    sort: Sort | None = None
    hidden: frozenset[str] = frozenset()
    marked: tuple[str, ...] = ()  # For a chart, in the order of marking.


class TablePanel(Widget, Connected):
    """The grid, under some text such as a script's prints. Its host shows `status`."""

    DEFAULT_CSS = styles(__file__)
    SCOPED_CSS = False
    BINDINGS = [
        action("table.sort", "s", "Sort", "Sort by this column: up, down or not", show=True),
        action("table.filter", "slash", "Filter", "Filter the table's rows", show=True),
        action("table.chart", "c", "Chart", "Chart this column, or the marked ones", show=True),
        action("table.export", "w", "Export", "Export the table: CSV, XLSX...", show=True),
        action("table.row", "enter", "Row", "Open this row", show=True),
        action("table.summary", "i", "Summary", "Summarise this column", show=True),
        action("table.mark", "space", "Mark", "Mark this column for a chart", show=True),
        action("table.image", "p", "Image", "Show this row's images", show=True),
        action("table.copy", "y", "Copy", "Copy this cell, or the selection", show=True),
        action("table.hide", "minus", "Hide", "Hide this column", show=True),
        action("table.unhide", "plus", "Unhide", "Show the hidden columns", show=True),
        action("table.match", "equals_sign", "Match", "Keep the rows with this cell's value"),
        action("table.column", "g", "Column", "Go to a column"),
        action("table.select_all", "ctrl+a", "Select all", "Select the whole table"),
        action("table.clear", "escape", "Clear", "Clear the selection, or the filter"),
    ]

    class Changed(Message):
        """`status` has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.grid, self.above = Grid(), TextPane()
        self.above.can_focus = False
        self.status = Text()
        self._input = Input(placeholder=_FILTER_HINT, compact=True, select_on_focus=False)
        self._table = Table([])
        self._columns: Sequence[str] = ()
        self._wanted = Arrangement()
        self._problem = ""  # With the filter that is being typed.
        self._settled = asyncio.Event()  # The grid shows what is wanted.

    def compose(self) -> Iterable[Widget]:
        yield from (self.above, self.grid, self._input)

    def show(self, table: Table, *above: str | Part) -> None:
        """Show other rows. If they have the same columns, the sort and the filter stay."""
        columns = table.names or columns_of(table.rows[:_SAMPLE])
        if not set(columns) <= set(self._columns) or self._wanted.hidden >= set(columns):
            self._wanted = Arrangement()
            self.grid.at = 0
            self.grid.names = ()
        self._table, self._columns, self._problem = table, columns, ""
        self._input.display = False
        parts = [*above, *_beside(table)]
        self.above.show(*parts)
        self.above.display = bool(self.above.length)
        self.above.action_scroll_end()
        self.grid.reset()
        self._draw(table.rows)
        self._rearrange()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "clear":
            return bool(self._input.display or self.grid.corner or self._wanted.filter)
        if action == "unhide":
            return bool(self._wanted.hidden)
        if action == "image":
            return bool(images_in(self.grid.rows[self.grid.row : self.grid.row + 1]))
        if action in ("chart", "row", "copy", "match", "select_all"):
            return bool(self.grid.rows) and not self._input.has_focus
        return True

    def on_grid_header_clicked(self) -> None:
        self.action_sort()

    async def on_grid_row_chosen(self) -> None:
        await self.action_row()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self._input.display:
            self._filter_by(self._input.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._filter_by(event.value)
        if self._problem:
            self.show_error(WorkbenchError(self._problem))
        else:
            self._leave_filter()

    def action_sort(self) -> None:
        up = Sort(self.grid.column)
        following = {up: replace(up, descending=True), replace(up, descending=True): None}
        self.grid.place(0, self.grid.at)
        sort = self._wanted.sort
        self._rearrange(replace(self._wanted, sort=following.get(sort, up) if sort else up))

    def action_filter(self) -> None:
        self._input.value = self._wanted.filter
        self._input.cursor_position = len(self._wanted.filter)
        self._input.display = True
        self.screen.set_focus(self._input)

    def action_match(self) -> None:
        cell = self.grid.rows[self.grid.row].get(self.grid.column)
        term = equality(self.grid.column, cell)
        if len(text_of(cell)) > _MAX_MATCHED or not term.isprintable():
            advice = f"{key_of('table.filter')} filters by a part of it."
            self.show_error(
                WorkbenchError(f"That cell or its name is not one short line. {advice}")
            )
        else:
            self._filter_by(f"{self._wanted.filter} {term}")

    def action_clear(self) -> None:
        if self.grid.corner and not self._input.display:
            self.grid.action_move(0, 0)
        else:
            self._leave_filter()
            self._filter_by("")

    def action_hide(self) -> None:
        if len(self.grid.names) == 1:
            self.show_error(WorkbenchError("The last column cannot be hidden."))
            return
        name = self.grid.column
        marked = tuple(other for other in self._wanted.marked if other != name)
        self._restyle(replace(self._wanted, hidden=self._wanted.hidden | {name}, marked=marked))
        self.post_message(Toast(f"Hid {name[:40]}. {key_of('table.unhide')} shows it again."))

    def action_unhide(self) -> None:
        self._restyle(replace(self._wanted, hidden=frozenset()))

    def action_mark(self) -> None:
        name, marked = self.grid.column, self._wanted.marked
        others = tuple(other for other in marked if other != name)
        self._restyle(replace(self._wanted, marked=others if name in marked else (*marked, name)))

    @opens_dialog
    async def action_chart(self) -> None:
        from workbench.tables.chart import suggest
        from workbench.tui.table.chart import ChartDialog

        shown = await self._shown()
        marked = [name for name in self._wanted.marked if name in shown.columns]
        chart = await asyncio.to_thread(suggest, shown, marked or [self.grid.column])
        await self.app.push_screen(ChartDialog(shown, chart))

    async def action_image(self) -> None:
        await self.shell.show_images(images_in(self.grid.rows[self.grid.row]))

    def action_select_all(self) -> None:
        self.grid.place(len(self.grid.rows), len(self.grid.names))
        self.grid.place(0, 0, select=True)

    @opens_dialog
    async def action_copy(self) -> None:
        shown = await self._shown()
        if selection := self.grid.selection():
            has_header = len(selection.rows) == len(shown.rows) and shown.has_header
            block = replace(selection, has_header=has_header)
            clipboard.copy(self, await asyncio.to_thread(tab_separated, block))
        elif shown.rows:
            clipboard.copy(self, text_of(shown.rows[self.grid.row].get(self.grid.column)))

    @opens_dialog
    async def action_export(self) -> None:
        from workbench.tui.dialogs.export import export_value

        await export_value(self, await self._shown(), "rows.csv")

    @opens_dialog
    async def action_row(self) -> None:
        from workbench.tui.table.row import RowDialog

        if (await self._shown()).rows:
            await self.app.push_screen(RowDialog(self.grid, self._columns))

    @opens_dialog
    async def action_summary(self) -> None:
        from workbench.tui.table.summary import show_summary

        await show_summary(self, await self._shown(), self.grid.column)

    async def action_column(self) -> None:
        from workbench.tui.dialogs.picker import Choice, Picker, matching

        def go(name: str | None) -> None:
            if name is not None:
                self._restyle(replace(self._wanted, hidden=self._wanted.hidden - {name}))
                self.grid.place(self.grid.row, self.grid.names.index(name))

        hidden = self._wanted.hidden
        choices = [Choice(name, name, "hidden" * (name in hidden)) for name in self._columns]
        await self.app.push_screen(Picker("Go to a column", partial(matching, choices)), go)

    async def _shown(self) -> Table:
        """Return the rows and columns that are shown, once any sort or filter has ended."""
        await self._settled.wait()
        return Table(self.grid.rows, self.grid.names, self._table.has_header)

    def _filter_by(self, text: str) -> None:
        try:
            parse_filter(text, self._columns)
        except WorkbenchError as error:
            self._problem = str(error)
        else:
            self._problem = ""
            if text.strip() != self._wanted.filter:
                self.grid.place(0, self.grid.at)
                self._rearrange(replace(self._wanted, filter=text.strip()))
        self._report()

    def _leave_filter(self) -> None:
        self.screen.set_focus(self.grid)
        self._input.display = False

    def _restyle(self, wanted: Arrangement) -> None:
        """Apply a change that leaves the rows as they are."""
        self._wanted = wanted
        self._draw(self.grid.rows)

    def _rearrange(self, wanted: Arrangement | None = None) -> None:
        self._wanted = wanted or self._wanted
        self._settled.clear()
        self._arrange(self._table, self._wanted)
        self._report()

    @in_worker("arrange")
    async def _arrange(self, table: Table, wanted: Arrangement) -> None:
        def is_outdated() -> bool:
            return self._table is not table or self._wanted.filter != wanted.filter

        columns = await asyncio.to_thread(lambda: table.columns)
        try:
            rows = await asyncio.to_thread(_arranged, table, wanted, is_outdated)
        except WorkbenchError:  # The filter is from earlier rows, and names a column of theirs.
            self._rearrange(replace(self._wanted, filter=""))
            return
        self._settled.set()
        if rows is self.grid.rows and columns == self._columns:
            self._report()
        else:
            self._columns = columns
            self._draw(rows)

    def _draw(self, rows: Sequence[Row]) -> None:
        wanted = self._wanted
        names = [name for name in self._columns if name not in wanted.hidden]
        self.grid.show(rows, names, wanted.sort, wanted.marked)
        self._report()
        self.refresh_bindings()

    def _report(self) -> None:
        wanted, words = self._wanted, plural(len(self._table.rows), "row")
        if wanted.filter:
            words = f"{len(self.grid.rows):,} of {words}: {one_line(wanted.filter, width=24)}"
        if hidden := len(self._columns) - len(self.grid.names):
            words += f", {plural(hidden, 'column')} hidden"
        if not self._settled.is_set() and (wanted.sort or wanted.filter):
            words += ", working…"
        status = one_line(self._problem, "red", 56) if self._problem else one_line(words)
        if status != self.status:
            self.status = status
            self.post_message(self.Changed())


def _arranged(table: Table, wanted: Arrangement, is_outdated: Callable[[], bool]) -> Sequence[Row]:
    rows = table.rows
    if tests := parse_filter(wanted.filter, table.columns):
        rows = []
        for batch in filtered(table.rows, tests):
            if is_outdated():  # Each typed letter starts a filter of its own.
                return []
            rows += batch
    return ordered(rows, wanted.sort) if wanted.sort else rows


def _beside(table: Table) -> list[Part]:
    """Say where in the value the rows are, and what else it holds, such as a next page's cursor."""
    if not table.rest:
        return []
    others = one_line(compact(table.rest), width=300).plain
    return [Part(f"Beside {'.'.join(table.path)}: {others}\n", "bright_black")]
