"""The base dialog and the simple ones. In a worker: `await app.push_screen_wait(Confirm(...))`."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from workbench.errors import WorkbenchError
from workbench.text import Json
from workbench.tui.keys import ARROW_LETTERS, action, hints, key_of
from workbench.tui.text import one_line, plain
from workbench.tui.typeahead import dialog_changed
from workbench.tui.view import Connected, styles
from workbench.tui.widgets.code_area import CodeArea
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.text_pane import TextPane

T = TypeVar("T")

_LONG = 4000  # Characters.
_FIRST_VALUE = re.compile(r'.*?(?=["\]}]?,?$)')  # Stops before a closing quote or bracket.


class Dialog(ModalScreen[T | None], Connected):
    """A titled box around `content()`. Esc returns None. The class "large" fills the screen."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Input, TextArea, Button, TextPane, *"
    BINDINGS = [action("dialog.cancel", "escape", "Cancel", "Close a dialog"), *ARROW_LETTERS]

    def __init__(self, title: str, hint: str = "", classes: str = "") -> None:
        super().__init__(classes=classes)
        self._heading = title
        self._hint = hint
        self._problem = Static(id="problem")

    def content(self) -> ComposeResult:
        return ()

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = one_line(self._heading)
            keys = (self._hint, f"{key_of('dialog.cancel')} close")
            box.border_subtitle = one_line(" · ".join(filter(None, keys)))
            yield from self.content()
            yield self._problem

    def retitle(self, title: str) -> None:
        self.get_child_by_id("box").border_title = one_line(title)

    def watch_focused(self, before: Widget | None, after: Widget | None) -> None:
        if after and not before:
            dialog_changed()

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        dialog_changed()
        return super().dismiss(result)

    def show_error(self, error: WorkbenchError) -> None:
        """Show the error inside the dialog, which stays open."""
        self._problem.update(plain(str(error)[:2000]))
        self._problem.display = True

    def action_cancel(self) -> None:
        self.dismiss(None)


def details(text: str) -> ComposeResult:
    """Yield a widget with the whole text. It is never cut, since the user may be agreeing to it."""
    if len(text) > _LONG:
        pane = TextPane(id="detail")
        pane.call_after_refresh(pane.show, text)
        yield pane
    elif text:
        yield VerticalScroll(Static(plain(text)), id="detail")


def buttons(*labels: str) -> Widget:
    """Make a row of buttons, each with its label as its `name`."""
    row = (Button(plain(label), name=label, compact=True) for label in labels)
    return Horizontal(*row, id="buttons")


class Choose(Dialog[str]):
    """Offers buttons, and returns the label of the one pressed. The first has the focus."""

    AUTO_FOCUS = "Button"
    BINDINGS = [
        ("left", "app.focus_previous"),
        ("right", "app.focus_next"),
        ("up", "read('scroll_up')"),
        ("down", "read('scroll_down')"),
        ("pageup", "read('page_up')"),
        ("pagedown", "read('page_down')"),
    ]

    def __init__(self, title: str, detail: str, *choices: str) -> None:
        super().__init__(title, "Tab move · Enter choose")
        self._detail = detail
        self._choices = choices

    def content(self) -> ComposeResult:
        yield from details(self._detail)
        yield buttons(*self._choices)

    async def action_read(self, move: str) -> None:
        for detail in self.query("#detail"):
            await detail.run_action(move)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Confirm(Choose):
    """Asks yes or no, and returns a true value for yes. No has the focus, against a stray Enter."""

    BINDINGS = [("y", "agree"), ("n", "cancel")]

    def __init__(self, title: str, detail: str = "", yes: str = "Yes", no: str = "Cancel") -> None:
        super().__init__(title, detail, no, yes)
        self._hint = "↑↓ read on · " * (len(detail) > 500) + f"y {yes.lower()}"

    def action_agree(self) -> None:
        self.dismiss(self._choices[1])

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.prevent_default()
        self.dismiss(event.button.name if event.button.name == self._choices[1] else None)


async def confirm_discard(dialog: Widget) -> bool:
    """Ask whether to close a dialog whose text has been edited. Await it in a worker."""
    question = Confirm("Discard your edit?", yes="Discard", no="Keep editing")
    return bool(await dialog.app.push_screen_wait(question))


class AskText(Dialog[str]):
    """Asks for one line. `check` may raise a `WorkbenchError`, which is shown under it."""

    AUTO_FOCUS = "Input"

    def __init__(
        self, title: str, value: str = "", detail: str = "", check: Callable[[str], object] = str
    ) -> None:
        super().__init__(title, "Enter accept")
        self._value = value
        self._detail = detail
        self._check = check

    def content(self) -> ComposeResult:
        yield from details(self._detail)
        yield Input(plain(self._value).plain, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        try:
            self._check(event.value)
        except WorkbenchError as error:
            self.show_error(error)
        else:
            self.dismiss(event.value)


ACCEPT = action("dialog.accept", "ctrl+s,ctrl+r", "Accept", "Accept a form", priority=True)


class EditJson(Dialog[Json]):
    """Edits a JSON object. `check` is as in `AskText`."""

    AUTO_FOCUS = "TextArea"
    BINDINGS = [ACCEPT]

    def __init__(
        self,
        title: str,
        value: Json,
        detail: str = "",
        accept: str = "OK",
        check: Callable[[Json], object] = dict,
    ) -> None:
        super().__init__(title, f"{key_of('dialog.accept')} {accept.lower()}")
        written = json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
        self._area = CodeArea(written.decode(), language="json")
        self._detail = detail
        self._accept = accept
        self._check = check

    def content(self) -> ComposeResult:
        yield from details(self._detail)
        yield self._area
        yield buttons(self._accept)

    def on_mount(self) -> None:
        """Put the cursor in the first value."""
        if match := _FIRST_VALUE.match("".join(self._area.document.lines[1:2])):
            self._area.move_cursor((1, match.end()))
        else:
            self._area.move_cursor((0, 1))

    def on_button_pressed(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            value = json.loads(self._area.code.strip() or "{}", parse_constant=_reject_constant)
            if not isinstance(value, dict):
                raise WorkbenchError('Write a JSON object, such as {"limit": 5}.')
            self._check(value)
        except json.JSONDecodeError as error:
            self._area.move_cursor((error.lineno - 1, error.colno - 1))
            self.show_error(WorkbenchError(f"Line {error.lineno}: {error.msg}."))
        except (ValueError, RecursionError):
            self.show_error(WorkbenchError("A number is too long, or the nesting is too deep."))
        except WorkbenchError as error:
            self.show_error(error)
        else:
            self.dismiss(value)


def _reject_constant(constant: str) -> None:
    raise WorkbenchError(f"JSON has no {constant}. Write a number or null.")


class Viewer(Dialog[None]):
    """Shows text of any size, to read, copy or export."""

    def __init__(self, title: str, *parts: str | Part, file_name: str = "result.txt") -> None:
        hint = hints({"text.copy": "copy", "text.export": "export"})
        super().__init__(title, hint, "large")
        self.pane = TextPane("Nothing.")
        self.pane.file_name = file_name
        self._parts = parts

    def content(self) -> ComposeResult:
        yield self.pane

    def on_mount(self) -> None:
        self.pane.show(*self._parts)
