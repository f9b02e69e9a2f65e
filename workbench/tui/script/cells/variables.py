"""The list of the variables that a script's cells have made."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from workbench.runs.model.debug import Variable
from workbench.text import plural
from workbench.tui.debug.format import variable_line
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.keys import key_of
from workbench.tui.widgets.rows import Rows


class VariableList(Dialog[str]):
    """Lists variables, and returns the name of the one that is chosen."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        super().__init__(plural(len(variables), "variable"), "Enter shows its value", "large")
        self._variables = variables
        self._name_width = max((len(variable.name) for variable in variables), default=0)
        self._rows: Rows[Variable] = Rows(self._line)
        self._rows.empty = f"{key_of('script.cell')} runs a cell, whose variables are then kept."

    def content(self) -> ComposeResult:
        yield self._rows

    def on_mount(self) -> None:
        self._rows.show(self._variables)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.dismiss(event.item.name)

    def _line(self, variable: Variable, width: int) -> Text:
        return variable_line(variable, self._name_width, False, width)
