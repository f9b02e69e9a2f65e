"""The dialog in which a tool's arguments are filled in, field by field or as JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Button, Static

from workbench.catalog.tools.arguments import validate
from workbench.catalog.tools.form_fields import (
    ChoiceField,
    Field,
    FieldError,
    ListField,
    ObjectField,
    TextField,
    UnionField,
    form_for,
    remove,
)
from workbench.catalog.tools.tool import Tool
from workbench.errors import WorkbenchError
from workbench.text import Json
from workbench.tui.dialogs.basic import ACCEPT, Dialog, EditJson, buttons
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.keys import action, hints, key_of
from workbench.tui.schema_form.rows import Edited, FieldRow, TextLine, describe
from workbench.tui.text import one_line
from workbench.tui.view import styles
from workbench.tui.widgets.code_area import CodeArea

_MAX_LABEL = 30
_BUTTONS = {"Call": "accept", "Line of script": "script", "JSON": "json"}


@dataclass(frozen=True)
class Filled:
    arguments: Json
    as_script: bool  # The user wants a line of script, and no call.


class SchemaForm(Dialog[Filled]):
    """Asks for a tool's arguments. `remember` is given them however the dialog is closed."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "TextLine, ValueLine, Button"
    BINDINGS = [
        ACCEPT,
        action("form.json", "ctrl+t", "JSON", "Edit the arguments as JSON", priority=True),
        action("form.script", "ctrl+l", "Line of script", "Put this call in the script"),
        action("form.activate", "enter", "Choose", "Choose, add, or go on", priority=True),
        action("form.expand", "ctrl+o", "Edit text", "Edit this text on several lines"),
        action("form.add", "ctrl+n", "Add item", "Add an item to this list"),
        action("form.remove", "ctrl+g", "Remove", "Remove this item, or leave this out"),
        Binding("up", "app.focus_previous", priority=True),  # Or the rows would only scroll.
        Binding("down", "app.focus_next", priority=True),
        ("left", "cycle(-1)"),
        ("right,space", "cycle(1)"),
    ]

    def __init__(self, tool: Tool, arguments: Json, remember: Callable[[Json], object]) -> None:
        hint = hints({"dialog.accept": "call", "form.script": "script", "form.json": "JSON"})
        super().__init__(f"Try {tool.path}", hint, "large")
        self._tool = tool
        self._remember = remember
        self._form = form_for(tool.input_schema, arguments, open_ended=tool.open_ended)
        self._rows = {field: FieldRow(field, indent) for field, indent in self._form.rows()}
        self._fields = VerticalScroll(*self._rows.values(), id="fields", can_focus=False)
        self._help = Static(id="help")
        self._status = Static(id="status")

    def content(self) -> ComposeResult:
        about = one_line(self._tool.description, width=300)
        if not self._tool.read_only:
            warning = one_line("A real call, and the tool is not marked read-only.", "yellow")
            about = warning + " " + about
        yield Static(about, id="about")
        yield self._fields
        yield self._help
        yield self._status
        yield buttons(*_BUTTONS)

    def on_mount(self) -> None:
        self._redraw()

    @property
    def _field(self) -> Field | None:
        row = self.focused and self.focused.parent
        return row.field if isinstance(row, FieldRow) else None

    def on_descendant_focus(self) -> None:
        self._explain()

    async def on_edited(self, message: Edited) -> None:
        self._problem.display = False
        if message.reshaped:
            await self._reshape(self._field)
        else:
            self._explain()

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.run_action(_BUTTONS[event.button.name or ""])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("activate", "cycle", "expand", "add", "remove") or bool(self._field)

    async def action_activate(self) -> None:
        field = self._field
        if isinstance(field, ChoiceField | UnionField):
            choices = [Choice(index, label) for index, label in enumerate(field.labels)]
            picker = Picker(field.path, partial(matching, choices))
            await self.app.push_screen(picker, partial(self._choose, field))
        elif isinstance(field, ListField):
            await self.action_add()
        elif isinstance(field, ObjectField) and not field.present:
            field.add()
            await self._reshape(field.children[0])
        elif isinstance(field, TextField) and not isinstance(self.focused, TextLine):
            await self.action_expand()
        else:
            self.focus_next()

    async def action_cycle(self, step: int) -> None:
        if isinstance(field := self._field, ChoiceField | UnionField):
            order = [*[None] * (not field.place.required), *range(len(field.labels))]
            at = order.index(field.chosen) if field.chosen in order else -(step > 0)
            field.choose(order[(at + step) % len(order)])
            await self._reshape(field)

    async def action_add(self) -> None:
        if isinstance(field := _nearest(self._field, _is_list), ListField):
            field.add()
            item = field.children[-1]
            await self._reshape(item.children[0] if isinstance(item, ObjectField) else item)

    async def action_remove(self) -> None:
        if field := _nearest(self._field, _is_removable):
            parent = field.place.parent
            remove(field)
            await self._reshape(parent if _is_list(parent) else field)

    async def action_expand(self) -> None:
        async def edited(text: str | None) -> None:
            if text is not None and isinstance(field, TextField):
                field.text, field.sends_blank = text, not text and field.kind == "string"
                await self._reshape(field)

        if isinstance(field := self._field, TextField):
            await self.app.push_screen(_EditText(field), edited)

    async def action_json(self) -> None:
        async def edited(arguments: Json | None) -> None:
            if arguments is not None:
                open_ended = self._tool.open_ended
                self._form = form_for(self._tool.input_schema, arguments, open_ended=open_ended)
                await self._reshape(next(iter(self._form.children), None))

        if (arguments := self._arguments(check=False)) is not None:
            editor = EditJson(f"Arguments of {self._tool.path}", arguments, accept="Fill in")
            await self.app.push_screen(editor, edited)

    def action_accept(self) -> None:
        self._finish(self._arguments(check=True), as_script=False)

    def action_script(self) -> None:
        self._finish(self._arguments(check=False), as_script=True)

    def action_cancel(self) -> None:
        if (arguments := self._arguments(check=False)) is not None:
            self._remember(arguments)
        self.dismiss(None)

    def _finish(self, arguments: Json | None, *, as_script: bool) -> None:
        if arguments is not None:
            self._remember(arguments)
            self.dismiss(Filled(arguments, as_script))

    def _arguments(self, *, check: bool) -> Json | None:
        """Return the arguments, or show what is wrong with them and go to that field."""
        try:
            arguments: Json = self._form.value(check=check)
            if check:
                validate(self._tool, arguments)
        except WorkbenchError as error:
            if isinstance(error, FieldError):
                self._focus(error.field)
            self.show_error(error)
            self._status.update("")
            return None
        return arguments

    async def _choose(self, field: ChoiceField | UnionField, index: int | None) -> None:
        if index is not None:
            field.choose(index)
            await self._reshape(field)

    async def _reshape(self, focus: Field | None) -> None:
        """Add and remove rows to match the form, and leave the others as they are."""
        wanted = dict(self._form.rows())
        gone = [
            field for field, row in self._rows.items() if field not in wanted or row.is_outdated
        ]
        await self._fields.remove_children([self._rows.pop(field) for field in gone])
        mounting = []
        for at, (field, indent) in enumerate(wanted.items()):
            if field not in self._rows:
                row = self._rows[field] = FieldRow(field, indent)
                last = at >= len(self._fields.children)
                mounting.append(self._fields.mount(row, before=None if last else at))
        for mounted in mounting:
            await mounted
        self._problem.display = False
        self._focus(focus)
        self._redraw()

    def _focus(self, field: Field | None) -> None:
        shown = _nearest(field, self._rows.__contains__)
        self.set_focus(self._rows[shown].line if shown else self.query(Button).first())

    def _redraw(self) -> None:
        longest = max((row.name_text.cell_len for row in self._rows.values()), default=0)
        for row in self._rows.values():
            row.redraw(min(longest, _MAX_LABEL) + 2)
        self._explain()

    def _explain(self) -> None:
        """Describe the focused field, and say what is wrong with it or which keys it has."""
        field = self._field
        for row in self._rows.values():
            row.set_class(row.field is field, "current")
        self._help.update(describe(field) if field else "" if self._rows else "It takes nothing.")
        status = one_line(" · ".join(_keys(field)), "dim")
        if isinstance(field, TextField) and field.text:
            try:
                field.value()
            except FieldError as error:
                status = one_line(error, "red")
        self._status.update("" if self._problem.display else status)


class _EditText(Dialog[str]):
    """Edits one field's text on several lines. Accepting it blank sends empty text."""

    AUTO_FOCUS = "TextArea"
    BINDINGS = [ACCEPT]

    def __init__(self, field: TextField) -> None:
        super().__init__(field.path, f"{key_of('dialog.accept')} accept", "large")
        self._area = CodeArea(field.text, language="json" if field.kind == "json" else None)

    def content(self) -> ComposeResult:
        yield self._area

    def action_accept(self) -> None:
        self.dismiss(self._area.code)


def _nearest(field: Field | None, test: Callable[[Any], bool]) -> Field | None:
    """Return the field, or the nearest one around it, that passes the test."""
    while field and not test(field):
        field = field.place.parent
    return field


def _is_list(field: Field | None) -> bool:
    return isinstance(field, ListField)


def _is_removable(field: Field) -> bool:
    optional = isinstance(field, ObjectField | ChoiceField | UnionField)
    return _is_list(field.place.parent) or (optional and not field.place.required)


def _keys(field: Field | None) -> list[str]:
    keys = []
    if isinstance(field, ChoiceField | UnionField):
        keys.append(f"← → or {key_of('form.activate')} choose")
    if isinstance(field, TextField):
        keys.append(f"{key_of('form.expand')} several lines")
    if _nearest(field, _is_list):
        keys.append(f"{key_of('form.add')} add an item")
    if removable := _nearest(field, _is_removable):
        keys.append(f"{key_of('form.remove')} remove {removable.path}")
    return keys
