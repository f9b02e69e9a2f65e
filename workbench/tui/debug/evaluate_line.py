"""The line in which expressions are typed, with their history on the arrow keys."""

from textual.message import Message
from textual.widgets import Input

from workbench.text import visible
from workbench.tui.keys import action, key_of


class EvaluateLine(Input):
    BINDINGS = [
        action("debug.leave_line", "escape", "Back to stepping", show=True),
        ("up", "recall(-1)"),
        ("down", "recall(1)"),
    ]

    class Left(Message):
        pass

    def __init__(self) -> None:
        super().__init__(compact=True, select_on_focus=False)
        self._history: list[str] = []
        self._at = 0

    def on_mount(self) -> None:
        self.on_keys_rebound()

    def on_keys_rebound(self) -> None:
        self.placeholder = f"{key_of('debug.evaluate')} evaluates, or changes a variable"

    def on_focus(self) -> None:
        self.placeholder = "an expression, or name = value"

    def on_blur(self) -> None:
        self.on_keys_rebound()

    def begin(self, text: str) -> None:
        self.value = visible(text)
        self.cursor_position = len(self.value)

    async def action_submit(self) -> None:
        await super().action_submit()
        if self.value.strip():
            self._history.append(self.value)
        self._at, self.value = len(self._history), ""

    def action_recall(self, by: int) -> None:
        self._at = min(max(self._at + by, 0), len(self._history))
        self.begin([*self._history, ""][self._at])

    def action_leave_line(self) -> None:
        self.post_message(self.Left())
