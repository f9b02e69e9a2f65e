"""The line above the footer, for notices and errors."""

import time

from rich.text import Text
from textual.widget import Widget

from workbench.tui.messages import Notice
from workbench.tui.text import plain

_LEAST_SECONDS = 3  # So that a key typed ahead does not remove a notice unread.


class NoticeLine(Widget):
    """Shows notices, each until it can have been read, and errors until dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self._notices: dict[str, Notice] = {}

    def show(self, notice: Notice) -> None:
        self._notices.pop(notice.topic, None)
        if notice.text:
            self._notices[notice.topic] = notice
            if not (notice.error or notice.lasting):
                self._expire(notice, _LEAST_SECONDS * (4 + len(notice.text) / 45))
        self._redraw()

    def expire_reply(self) -> None:
        """Expire the reply to the user's last action, since they have taken another."""
        if notice := self._notices.get(""):
            self._expire(notice, notice.time + _LEAST_SECONDS - time.monotonic())

    def dismiss(self) -> bool:
        """Clear every notice, and return whether one was an error."""
        shown, self._notices = self._notices, {}
        self._redraw()
        return any(notice.error for notice in shown.values())

    def on_click(self) -> None:
        self.dismiss()

    def render(self) -> Text:
        latest_first = reversed(self._notices.values())
        lines = Text("\n").join(plain(notice.text[:2000]) for notice in latest_first)
        return Text.assemble(lines, ("  Esc" * self.has_class("error"), "dim"))

    def _expire(self, notice: Notice, seconds: float) -> None:
        def withdraw() -> None:
            if self._notices.get(notice.topic) is notice:
                self.show(Notice("", topic=notice.topic))

        self.set_timer(max(seconds, 0.01), withdraw)

    def _redraw(self) -> None:
        self.display = bool(self._notices)
        self.set_class(any(notice.error for notice in self._notices.values()), "error")
        self.refresh(layout=True)
