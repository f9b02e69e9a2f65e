"""The dialog that shows a result's images, and opens or saves them."""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from workbench.errors import WorkbenchError
from workbench.files import private_folder, write_atomically
from workbench.project.folders import user_cache
from workbench.runs.output.images import Image, Thumbnail
from workbench.system import has_desktop
from workbench.text import format_size
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.dialogs.export import ask_for_path
from workbench.tui.keys import action, hints, key_of
from workbench.tui.messages import Toast
from workbench.tui.view import in_worker, opens_dialog, styles
from workbench.tui.widgets import clipboard


class _Picture(Widget, can_focus=True):
    ALLOW_SELECT = False
    lines: Sequence[Strip] = ()

    def render_line(self, y: int) -> Strip:
        at = y - (self.size.height - len(self.lines)) // 2
        line = self.lines[at] if 0 <= at < len(self.lines) else Strip([])
        margin = Strip.blank(max(self.size.width - line.cell_length, 0) // 2)
        whole = Strip.join([margin, line]).adjust_cell_length(self.size.width, Style())
        return whole.apply_style(self.rich_style)


class ImageDialog(Dialog[None]):
    """Draws two pixels in each cell, which any colour terminal can show."""

    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("image.open", "o", "Open", "Open this image in a browser"),
        action("image.export", "w", "Export", "Write this image to a file"),
        action("image.previous", "left", "Previous image", does="step(-1)"),
        action("image.next", "right", "Next image", does="step(1)"),
    ]

    def __init__(self, images: Sequence[Image]) -> None:
        hint = hints({"image.open": "open at full size", "image.export": "export"})
        super().__init__("Image", "←→ other images · " * (len(images) > 1) + hint, "large")
        self._images = images
        self._at = 0
        self._picture = _Picture(id="picture")

    def content(self) -> Iterable[Widget]:
        yield self._picture

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_step(self, by: int) -> None:
        self._at = (self._at + by) % len(self._images)
        self._draw()

    @in_worker()
    async def action_open(self) -> None:
        if not has_desktop():
            advice = f"{key_of('image.export')} writes it to a file."
            raise WorkbenchError(f"There is no desktop to open it on. {advice}")
        image, page = self._images[self._at], private_folder(user_cache() / "images") / "last.html"
        await asyncio.to_thread(lambda: write_atomically(page, image.page(), private=True))
        clipboard.browse(page.as_uri())
        self.post_message(Toast("Opening it in a browser."))

    @opens_dialog
    async def action_export(self) -> None:
        data = await asyncio.to_thread((image := self._images[self._at]).data)
        if path := await ask_for_path(self, "Export to", f"image{image.ending}"):
            await asyncio.to_thread(write_atomically, path, data)
            self.post_message(Toast(f"Wrote {path.name}."))

    @in_worker("draw")
    async def _draw(self) -> None:
        image, (width, height) = self._images[self._at], self._picture.size
        self._picture.lines = ()
        self._picture.refresh()
        small = await asyncio.to_thread(image.thumbnail, width, 2 * height)
        facts = [image.mime_type, format_size(len(image.data()))]
        if small:
            facts.append("{:,} x {:,}".format(*small.size))
        self.retitle(f"Image {self._at + 1} of {len(self._images)}: {', '.join(facts)}")
        note = "This image cannot be drawn here. Open it, or export it."
        self._picture.lines = _lines(small) if small else [Strip([Segment(note, Style())])]
        self._picture.refresh()


def _lines(thumbnail: Thumbnail) -> list[Strip]:
    colours = [[Color.from_rgb(*pixel) for pixel in row] for row in thumbnail.rows]
    return [
        Strip(Segment("▀", Style(color=top, bgcolor=low)) for top, low in zip_longest(*pair))
        for pair in zip_longest(colours[::2], colours[1::2], fillvalue=[None])
    ]
