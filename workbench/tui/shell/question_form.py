"""A server's question to the user (elicitation), as a form."""

from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Button, Input, Select, Static

from workbench.catalog.tools.forms import choices, parse_value
from workbench.catalog.tools.schemas import as_dict
from workbench.errors import WorkbenchError
from workbench.servers.model import Question
from workbench.text import Json
from workbench.tui.dialogs.basic import Dialog, buttons
from workbench.tui.keys import ACTIONS, key_of
from workbench.tui.text import one_line, plain
from workbench.tui.view import styles
from workbench.tui.widgets.checkbox import Checkbox, SelectionList
from workbench.tui.widgets.clipboard import open_url

_MAX_FIELDS = 100


class QuestionForm(Dialog[Json]):
    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Input, Select, Checkbox, SelectionList, Button"
    BINDINGS = [
        ACTIONS["dialog.accept"],
        Binding("enter", "next_field", priority=True),
    ]

    def __init__(self, question: Question) -> None:
        verb = "visit" if question.url else "send"
        super().__init__(f"{question.server} asks", f"{key_of('dialog.accept')} {verb}")
        self._question = question
        schema = as_dict(question.schema)
        listed = list(as_dict(schema.get("properties")).items())[:_MAX_FIELDS]
        self._schemas = {name: as_dict(field) for name, field in listed}
        required = schema.get("required")
        self._required = required if isinstance(required, list) else []
        self._fields = {name: _field(field) for name, field in self._schemas.items()}

    def content(self) -> ComposeResult:
        url = self._question.url
        rows: list[Widget] = [Static(plain(self._question.message[:4000]))]
        if url:
            rows.append(Static(plain(f"It wants you to visit this page:\n{url}", "yellow")))
        for name, field in self._fields.items():
            schema = self._schemas[name]
            label = one_line(schema.get("title") or name, "bold", 60)
            label.append(" * " if name in self._required else " ")
            rows += [Static(label + one_line(schema.get("description") or "", "dim", 200)), field]
        yield VerticalScroll(*rows, id="fields", can_focus=False)
        yield buttons(*(("Decline", "Visit") if url else ("Send", "Decline")))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.name == "Decline":
            self.dismiss(None)
        else:
            self.action_accept()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_field" or isinstance(self.focused, Input)

    def action_next_field(self) -> None:
        self.focus_next()

    def action_accept(self) -> None:
        try:
            values = {name: self._value(name) for name in self._fields}
        except WorkbenchError as error:
            self.show_error(error)
            return
        if self._question.url:
            open_url(self, self._question.url)
        self.dismiss({name: value for name, value in values.items() if value is not None})

    def _value(self, name: str) -> Any:
        field, schema = self._fields[name], self._schemas[name]
        if isinstance(field, SelectionList):
            value: Any = field.selected or None
        elif isinstance(field, Select):
            value = field.selection
        elif isinstance(field, Input):
            value = parse_value(name, field.value, schema) if field.value else None
        else:
            value = field.value
        if value is None and name in self._required:
            field.focus()
            raise WorkbenchError(f'"{name}" is required.')
        return value


def _field(schema: Json) -> Input | Checkbox | Select[str] | SelectionList:
    default = schema.get("default")
    if schema.get("type") == "boolean":
        return Checkbox("yes", default is True, compact=True)
    if several := choices(as_dict(schema.get("items"))):
        chosen = default if isinstance(default, list) else []
        options = [(one_line(label), value, value in chosen) for value, label in several.items()]
        return SelectionList(*options, compact=True)
    if one := choices(schema):
        value = default if isinstance(default, str) and default in one else Select.NULL
        labelled = [(one_line(label), key) for key, label in one.items()]
        return Select(labelled, value=value, compact=True)
    return Input("" if default is None else plain(default).plain, compact=True)
