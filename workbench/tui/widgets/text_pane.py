"""Shows text of any size. It lays out one page at a time, and draws only the visible rows."""

from collections.abc import Callable
from typing import Any

from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.tui.keys import action, key_of
from workbench.tui.view import Connected, opens_dialog, styles
from workbench.tui.widgets.clipboard import copy
from workbench.tui.widgets.page import Page, safe
from workbench.tui.widgets.styled_text import Part, StyledText

PAGE = 32_000  # Characters.


class TextPane(ScrollView, Connected, can_focus=True):
    """A scrolling pane of read-only text. A mouse selection is copied on release.

    `empty` is shown while there is no text, and should name the key that brings some.
    Pass a function, so that the hint follows a rebound key.
    """

    DEFAULT_CSS = styles(__file__)
    ALLOW_SELECT = False  # Textual's selection would copy a wrapped line as several.
    BINDINGS = [
        action("text.copy", "y", "Copy", "Copy all of this text", show=True),
        action("text.export", "w", "Export", "Write this text to a file", show=True),
        action("text.image", "p", "Image", "Show the images in this value", show=True),
        action("text.earlier", "left_square_bracket", "Previous page", does="turn(-1)"),
        action("text.later", "right_square_bracket", "Next page", does="turn(1)"),
    ]

    def __init__(
        self, empty: str | Callable[[], str] = "", *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.empty = empty
        self.file_name = "output.txt"  # Offered for an export.
        self.value: Any = None  # The data that the text shows, for its images and exports.
        self._content = StyledText()
        self._start = 0
        self._following = False
        self._width = 0
        self._page = Page((), 1)
        self._strips: dict[int, Strip] = {}
        self._anchor: int | None = None  # Where the mouse's button went down, while it is held.
        self._selected = range(0)

    @property
    def text(self) -> str:
        return str(self._content)

    @property
    def length(self) -> int:
        return len(self._content)

    def show(self, *parts: str | Part) -> None:
        """Replace the text, and go to its start. With no parts, empty the pane."""
        self._content, self._selected = StyledText(), range(0)
        self._content.extend(parts)
        self._following = not parts
        self._lay_out(0)
        self._jump(0)

    def append(self, *parts: str | Part, follow: bool = True) -> None:
        """Add text, and scroll to the end unless the user has scrolled away or `follow` is off."""
        before = self.length
        following = self._following and self.scroll_y >= self.max_scroll_y
        self._content.extend(parts)
        if following and follow:
            self.action_scroll_end()
        elif before <= self._start + PAGE:
            self._lay_out(self._start)

    def reveal(self, offset: int) -> None:
        """Bring the character at that offset to the top, as far as scrolling allows."""
        self._following = False
        self._lay_out(0 if offset < PAGE // 2 else offset)
        before = "".join(part.text for part in self._content.between(self._start, offset))
        self._jump(0 if self._start else self._page.row_of(len(safe(before))))

    def on_keys_rebound(self) -> None:
        self._lay_out(self._start)

    def action_turn(self, pages: int) -> None:
        start = max(self._start + pages * PAGE, 0)
        if start != self._start and start < self.length:
            self._following = False
            self._lay_out(start)
            self._jump(0 if pages > 0 else self.max_scroll_y)

    def action_scroll_home(self) -> None:
        self._following = False
        self._lay_out(0)
        self._jump(0)

    def action_scroll_end(self) -> None:
        self._following = True
        self._lay_out(max(self.length - PAGE, 0))
        self._jump(self.max_scroll_y)

    def action_page_down(self) -> None:
        if self.scroll_y >= self.max_scroll_y and self._start + PAGE < self.length:
            self.action_turn(1)
        else:
            self._jump(self.scroll_y + self.size.height)

    def action_page_up(self) -> None:
        if self.scroll_y <= 0:
            self.action_turn(-1)
        else:
            self._jump(self.scroll_y - self.size.height)

    def action_copy(self) -> None:
        copy(self, self.text)

    @opens_dialog
    async def action_export(self) -> None:
        await self.shell.export(self.text, self.file_name, self.value)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "image" or self.value is None:
            return action != "image"
        from workbench.runs.output.images import images_in

        return bool(images_in(self.value))

    async def action_image(self) -> None:
        from workbench.runs.output.images import images_in

        await self.shell.show_images(images_in(self.value))

    def on_resize(self) -> None:
        if self.size.width and self.size.width - 1 != self._width:
            self._lay_out(self._start)
        if self._following:
            self._jump(self.max_scroll_y)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._select(range(0))
        if event.button == 1 and event.get_content_offset(self) is not None:
            self._anchor = self._index_under(event)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._anchor is not None:
            y = event.get_content_offset_capture(self).y
            self._following = False
            self._jump(self.scroll_y + min(y, 0) + max(y - self.size.height + 1, 0))
            first, last = sorted((self._anchor, self._index_under(event)))
            self._select(range(first, last + 1) if first != last else range(0))

    def on_mouse_up(self) -> None:
        self.release_mouse()
        if self._anchor is not None:
            self._anchor = None
            self._copy_selected()

    def on_mouse_release(self) -> None:
        """End a drag that has lost the mouse, as when a dialog opens in the middle of it."""
        if self.app.mouse_captured is not self:
            self._anchor = None

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.get_content_offset(self) is not None:
            self._select(self._page.word_at(self._index_under(event)))
            self._copy_selected()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if row >= len(self._page.rows):
            return Strip.blank(self.size.width, self.rich_style)
        if row not in self._strips:
            line = self._page.line(row, self._selected)
            strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
            self._strips[row] = strip.adjust_cell_length(self.size.width, self.rich_style)
        return self._strips[row]

    def _jump(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def _index_under(self, event: events.MouseEvent) -> int:
        column, row = event.get_content_offset_capture(self)
        return self._page.index_at(row + self.scroll_offset.y, column)

    def _select(self, selected: range) -> None:
        self._selected = selected
        self._strips.clear()
        self.refresh()

    def _copy_selected(self) -> None:
        if text := self._page.text[self._selected.start : self._selected.stop].removesuffix("\n"):
            copy(self, text)

    def _heading(self) -> str:
        key = key_of("text.earlier")
        return f"… {self._start:,} characters before: press {key}\n" if self._start else ""

    def _lay_out(self, start: int) -> None:
        if start != self._start:
            self._start, self._selected = start, range(0)
        parts = [Part(self._heading(), "cyan"), *self._content.between(start, start + PAGE)]
        if start + PAGE < self.length:
            parts.append(Part(f"\n… there is more: press {key_of('text.later')}", "cyan"))
        if not self.length:
            parts = [Part(self.empty() if callable(self.empty) else self.empty, "bright_black")]
        self._width = max((self.size.width or self._width + 1) - 1, 0)
        self._page = Page(parts, self._width or 78)
        self._strips.clear()
        self.virtual_size = Size(self._width, len(self._page.rows))
        self.refresh()
