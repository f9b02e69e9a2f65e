"""Hands text to the world outside: the clipboard, a file or a browser."""

import asyncio
import os
import sys
import threading
import webbrowser
from pathlib import Path

from textual.dom import DOMNode

from workbench.errors import WorkbenchError
from workbench.files import write_atomically
from workbench.text import plural, well_formed
from workbench.tui.messages import Confirmed, Notice
from workbench.tui.view import Connected
from workbench.tui.widgets.dialogs import AskText, Confirm

_MOST_COPIED = 700_000  # Bytes. Terminals silently drop a longer clipboard sequence.


def copy(node: DOMNode, text: str) -> None:
    text = well_formed(text)
    if len(text) > _MOST_COPIED or len(text.encode()) > _MOST_COPIED:
        too_much = "That is more than a terminal's clipboard takes. Export it to a file."
        node.app.post_message(Notice(too_much, error=True))
    else:
        node.app.copy_to_clipboard(text)
        node.app.post_message(Confirmed(f"Copied {plural(len(text), 'character')}."))


async def export(node: Connected, text: str, suggested: str) -> None:
    """Asks where, and before it replaces a file. Await it in a worker."""
    if path := await ask_where(node, "Export to", suggested):
        await asyncio.to_thread(lambda: write_atomically(path, well_formed(text)))
        node.app.post_message(Confirmed(f"Wrote {path.name}."))


def offer_page(node: DOMNode, url: str) -> None:
    """Copies a web page's address, and opens it where there is a desktop to do so."""
    node.app.copy_to_clipboard(url)
    node.app.post_message(Confirmed("The address is on the clipboard. Open it in a browser."))
    # Without a desktop, a text browser would take the terminal.
    desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if desktop and url.lower().startswith(("https://", "http://")):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def path_from(root: Path, written: str) -> Path:
    """The file that the user means by a path typed in a dialog."""
    if not written.strip() or "\0" in written:
        raise WorkbenchError("Give a file's name.")
    path = Path(os.path.realpath(root / os.path.expanduser(written.strip())))
    if written.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
        raise WorkbenchError(f"{written} is not a file. Add a file's name.")
    return path


async def ask_where(node: Connected, title: str, suggested: str) -> Path | None:
    """A path that is free, or whose file the user agrees to replace.

    A name with no ending gets that of the suggestion, by which its file is known later.
    """
    app, ending = node.app, Path(suggested).suffix
    root, detail = node.bench.project.root, "A path, from the project's folder."
    while written := await app.push_screen_wait(
        AskText(title, suggested, detail, lambda it: path_from(root, it))
    ):
        written = written.strip()
        if "." not in Path(written).name and not os.path.exists(path_from(root, written)):
            written += ending
        path, suggested = path_from(root, written), written
        question = Confirm("Replace the file?", f"{written} exists already.", "Replace")
        if not os.path.exists(path):
            return path
        if await app.push_screen_wait(question):
            return path
    return None
