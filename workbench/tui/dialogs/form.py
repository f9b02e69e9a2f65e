"""A dialog of labelled fields, which stays open until they are valid."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from workbench.errors import WorkbenchError
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.text import plain
from workbench.tui.view import styles

T = TypeVar("T")

_ANSWERS = {"yes": True, "y": True, "no": False, "n": False, "": False}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    example: str = ""
    exact: bool = False  # Keep leading and trailing spaces.


def yes_or_no(typed: str, purpose: str) -> bool:
    if (answer := _ANSWERS.get(typed.lower())) is None:
        raise WorkbenchError(f'Write "yes" {purpose}, or else "no".')
    return answer


class Form(Dialog[T]):
    """Asks for lines of text. `read` builds the result from them, or raises a `WorkbenchError`."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Input"
    BINDINGS = [
        ("up", "app.focus_previous"),
        ("down", "app.focus_next"),
    ]

    def __init__(
        self,
        title: str,
        lead: str,
        fields: Sequence[Field],
        read: Callable[[Mapping[str, str]], T],
        values: Mapping[str, str],
    ) -> None:
        super().__init__(title, "↑↓ move · Enter accept")
        self._lead = lead
        self._read = read
        self._inputs = {
            field: Input(plain(values.get(field.name, "")).plain, field.example, compact=True)
            for field in fields
        }

    @property
    def values(self) -> dict[str, str]:
        return {
            field.name: line.value if field.exact else line.value.strip()
            for field, line in self._inputs.items()
        }

    def content(self) -> Iterable[Widget]:
        yield Static(plain(self._lead), id="lead")
        for field, line in self._inputs.items():
            yield Horizontal(Label(plain(field.label)), line, classes="field")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        try:
            self.dismiss(self._read(self.values))
        except WorkbenchError as error:
            self.show_error(error)
