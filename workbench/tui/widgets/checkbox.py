"""Checkboxes that have their mark only while they are set. Textual's show that by colour alone."""

from rich.segment import Segment
from textual import widgets
from textual.strip import Strip


class Checkbox(widgets.Checkbox):
    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "X" if self.value else " "


class SelectionList(widgets.SelectionList[str]):
    def render_line(self, y: int) -> Strip:
        line, at = super().render_line(y), self.scroll_offset.y + y
        if at >= self.option_count or self.get_option_at_index(at).value in self.selected:
            return line
        left, mark, *rest = line
        return Strip([left, Segment(" ", mark.style), *rest])
