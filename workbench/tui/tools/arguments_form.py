"""The dialog for a prompt's arguments or a template's variables, which the server may complete."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, OptionList, Static

from workbench.errors import WorkbenchError
from workbench.tui.dialogs.basic import ACCEPT, Dialog
from workbench.tui.text import one_line, plain
from workbench.tui.view import in_worker, styles

Values = dict[str, str]
Complete = Callable[[str, str, Values], Awaitable[list[str]]]  # A name, its text, and the others.

_PAUSE_SECONDS = 0.1  # So that fast typing asks the server once.
_MAX_SUGGESTIONS = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Argument:
    name: str
    required: bool
    description: str = ""


class ArgumentsForm(Dialog[Values]):
    """Asks for text arguments, with suggestions, and returns those that are filled in."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Input"
    BINDINGS = [ACCEPT, ("up", "move(-1)"), ("down", "move(1)")]

    def __init__(
        self,
        title: str,
        about: str,
        arguments: Sequence[Argument],
        values: Mapping[str, str],
        complete: Complete,
    ) -> None:
        super().__init__(title, "Tab next · ↑↓ suggestions · Enter accept")
        self._about = about
        self._complete = complete
        self._arguments = {
            Input(
                values.get(argument.name, ""), "optional" * (not argument.required), compact=True
            ): argument
            for argument in arguments
        }
        self._help = Static(id="help")
        self._suggested: list[str] = []
        self._suggestions = OptionList()
        self._suggestions.can_focus = False

    @property
    def values(self) -> Values:
        return {
            argument.name: line.value for line, argument in self._arguments.items() if line.value
        }

    def content(self) -> ComposeResult:
        if self._about:
            yield Static(one_line(self._about, width=300), id="about")
        rows = (
            Horizontal(Label(one_line(argument.name, width=20)), line, classes="field")
            for line, argument in self._arguments.items()
        )
        yield VerticalScroll(*rows, id="fields", can_focus=False)
        yield from (self._help, self._suggestions)

    def on_descendant_focus(self) -> None:
        self._start_suggesting()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if event.input is self.focused:
            self._start_suggesting()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self._suggestions.highlighted is not None:
            self._suggestions.action_select()
        elif event.input is not list(self._arguments)[-1]:
            self.focus_next()
        else:
            self.action_accept()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if isinstance(line := self.focused, Input) and event.option_index < len(self._suggested):
            line.value = self._suggested[event.option_index]
            line.action_end()
            self._show([])

    def action_move(self, by: int) -> None:
        """Move among the suggestions, or among the fields if there is none."""
        at = self._suggestions.highlighted
        if self._suggested and not (at is None and by < 0):
            to = min((-1 if at is None else at) + by, len(self._suggested) - 1)
            self._suggestions.highlighted = None if to < 0 else to
        elif by > 0:
            self.focus_next()
        else:
            self.focus_previous()

    def action_accept(self) -> None:
        for line, argument in self._arguments.items():
            if argument.required and not line.value:
                self.set_focus(line)
                self.show_error(WorkbenchError(f"{argument.name} needs a value."))
                return
        self.dismiss(self.values)

    def _start_suggesting(self) -> None:
        if isinstance(line := self.focused, Input):
            if line.value:
                self._problem.display = False
            self._help.update(plain(self._arguments[line].description[:500], "dim"))
            self._show([])
            self._suggest(self._arguments[line].name, line.value)

    @in_worker("suggest")
    async def _suggest(self, name: str, text: str) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        others = {key: value for key, value in self.values.items() if key != name}
        try:
            found = await self._complete(name, text, others)
        except WorkbenchError as error:  # The form works without suggestions.
            _log.info("No suggestions: %s", type(error).__name__)
        else:
            # An input would pass a control character on to the terminal.
            typable = [value for value in found if value != text and value.isprintable()]
            self._show(typable[:_MAX_SUGGESTIONS])

    def _show(self, suggested: list[str]) -> None:
        self._suggested = suggested
        self._suggestions.set_options([one_line(value, width=200) for value in suggested])
        self._suggestions.highlighted = None
