"""Picks one thing from a list that narrows as you type."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Input, OptionList

from workbench.tui.dialogs.basic import Dialog
from workbench.tui.text import one_line
from workbench.tui.view import styles

T = TypeVar("T")

_MAX_ROWS = 300


@dataclass(frozen=True)
class Choice(Generic[T]):
    value: T
    label: str
    note: str = ""  # Faint, after the label.
    key: str = ""  # At the right.
    faint: bool = False  # It does not apply at the moment.


def matching(choices: Sequence[Choice[T]], query: str) -> list[Choice[T]]:
    """Return the choices that have every word: prefix matches first, and faint ones last."""
    query = query.casefold().strip()
    matches = [
        choice
        for choice in choices
        if all(
            word in f"{choice.label} {choice.note} {choice.key}".casefold()
            for word in query.split()
        )
    ]
    return sorted(matches, key=lambda hit: (hit.faint, not hit.label.casefold().startswith(query)))


class Picker(Dialog[T]):
    """Asks for one of the choices that `find`, in a thread, returns for what is typed."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Input"
    BINDINGS = [
        (key, f"move('{move}')")
        for key, move in [
            ("up", "cursor_up"),
            ("down", "cursor_down"),
            ("pageup", "page_up"),
            ("pagedown", "page_down"),
        ]
    ]

    def __init__(self, title: str, find: Callable[[str], Sequence[Choice[T]]]) -> None:
        super().__init__(title, "↑↓ move · Enter choose")
        self._find = find
        self._choices: Sequence[Choice[T]] = ()
        self._list = OptionList()
        self._list.can_focus = False

    def content(self) -> Iterable[Widget]:
        yield Input(placeholder="Type to search", compact=True)
        yield self._list

    async def on_mount(self) -> None:
        await self._fill("")

    async def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        # Not in a worker, so that an Enter typed ahead acts on the new list.
        if event.value == event.input.value:
            await self._fill(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if event.option_index < len(self._choices) and self.is_current:
            self.dismiss(self._choices[event.option_index].value)

    async def action_move(self, move: str) -> None:
        await self._list.run_action(move)

    async def _fill(self, query: str) -> None:
        self._choices = (await asyncio.to_thread(self._find, query))[:_MAX_ROWS]
        width = min(self.app.size.width, 76) - 6
        rows = [_row(choice, width) for choice in self._choices]
        self._list.set_options(rows or [Text("Nothing matches.", "dim")])
        self._list.highlighted = 0 if rows else None


def _row(choice: Choice[T], width: int) -> Text:
    key = one_line(choice.key, "dim" if choice.faint else "blue")
    label = one_line(choice.label, "dim" * choice.faint)
    row = Text.assemble(" ", label, "  ", one_line(choice.note, "dim"))
    row.truncate(width - key.cell_len - 1, overflow="ellipsis", pad=True)
    return Text.assemble(row, " ", key)
