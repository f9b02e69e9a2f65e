"""Sees to what belongs to no view."""

from textual.widget import Widget

from workbench.tui.view import Connected


class Concierge(Widget, Connected):
    DEFAULT_CSS = "Concierge { display: none; }"

    def __init__(self, complaints: list[str]) -> None:
        super().__init__()
