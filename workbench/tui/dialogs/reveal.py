"""Shows the real values behind the placeholders of a masked answer, or of pasted text."""

import asyncio

from textual.app import ComposeResult

from workbench.privacy.placeholders import PLACEHOLDER
from workbench.tui.dialogs.basic import ACCEPT, Dialog, Viewer, buttons
from workbench.tui.keys import key_of
from workbench.tui.messages import Toast
from workbench.tui.view import Connected
from workbench.tui.widgets.code_area import CodeArea

_MAX_NAMED = 5


async def show_revealed(opener: Connected, text: str) -> None:
    """Open the text in a dialog, with real values. Await it in a worker."""
    if not PLACEHOLDER.search(text):
        opener.app.post_message(Toast("That text has no placeholders."))
        return
    revealed = await asyncio.to_thread(opener.bench.privacy.reveal, text)
    title = "With real values"
    if unknown := revealed.unknown:  # In the title, so that it is not copied with the text.
        title += f". No value for {', '.join(unknown[:_MAX_NAMED])}"
        title += "…" * (len(unknown) > _MAX_NAMED)
    await opener.app.push_screen(Viewer(title, revealed.content, file_name="revealed.txt"))


async def reveal_pasted(opener: Connected) -> None:
    if text := await opener.app.push_screen_wait(PasteText()):
        await show_revealed(opener, text)


class PasteText(Dialog[str]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [ACCEPT]

    def __init__(self) -> None:
        super().__init__("Paste a text with placeholders", f"{key_of('dialog.accept')} reveal")
        self._area = CodeArea(language=None)
        self._area.show_line_numbers, self._area.soft_wrap = False, True

    def content(self) -> ComposeResult:
        yield self._area
        yield buttons("Reveal")

    def on_button_pressed(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        self.dismiss(self._area.code)
