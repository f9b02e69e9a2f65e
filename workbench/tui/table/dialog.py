"""A table in a dialog, for a call's result or a branch of a value."""

from collections.abc import Callable, Iterable

from textual.screen import Screen
from textual.widget import Widget

from workbench.tables.rows import Table
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.keys import action, hints
from workbench.tui.table.panel import TablePanel
from workbench.tui.widgets.styled_text import Part


class TableDialog(Dialog[None]):
    """Shows a table. `tree` makes the dialog of the whole value, which a key opens over it."""

    AUTO_FOCUS = "Grid"
    BINDINGS = [action("table.tree", "v", "Value", "Explore a table's value as a tree")]

    def __init__(
        self,
        title: str,
        table: Table,
        *above: Part,
        tree: Callable[[], Screen[None]] | None = None,
    ) -> None:
        names = ["sort", "filter", "chart", "export", "row", *["tree"] * bool(tree)]
        super().__init__(title, hints({f"table.{name}": name for name in names}), "large")
        self.panel = TablePanel()
        self._table, self._above, self._tree = table, above, tree

    def content(self) -> Iterable[Widget]:
        yield self.panel

    def on_mount(self) -> None:
        self.panel.show(self._table, *self._above)

    def on_table_panel_changed(self) -> None:
        self.retitle(f"{self._heading} · {self.panel.status.plain}")

    async def action_tree(self) -> None:
        if self._tree:
            await self.app.push_screen(self._tree())
