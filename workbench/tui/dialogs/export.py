"""Writes text or a value to a file that the user names in a dialog."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.tables.export import ENDINGS, Export, prepare
from workbench.tui.dialogs.basic import AskText, Confirm
from workbench.tui.messages import Toast
from workbench.tui.view import Connected

_TEXT_ENDINGS = (".txt", ".log")
_FORMATS = f"The ending sets the format: {' '.join(ENDINGS)}"


async def export_text(node: Connected, text: str, suggested: str, value: Any = None) -> None:
    """Ask for a path, and write the text there. Await it in a worker.

    `value` is the data that the text shows. It is written instead if the path names a format.
    """

    def prepared(path: Path) -> Export:
        ending = path.suffix.lower()
        as_shown = ending in (Path(suggested).suffix, *_TEXT_ENDINGS)
        if as_shown or (value is None and (ending == ".md" or ending not in ENDINGS)):
            return Export(path, lambda: text)
        return prepare(text if value is None else value, path)

    await _export(node, suggested, prepared, "" if value is None else f"{_FORMATS} .txt")


async def export_value(node: Connected, value: Any, suggested: str) -> None:
    """Ask for a path, and write a value or a `Table` in its format. Await it in a worker."""
    await _export(node, suggested, lambda path: prepare(value, path), _FORMATS)


async def _export(
    node: Connected, suggested: str, prepared: Callable[[Path], Export], formats: str
) -> None:
    if path := await ask_for_path(node, "Export to", suggested, prepared, formats):
        node.app.post_message(Toast(await asyncio.to_thread(lambda: prepared(path).write())))


def path_from(root: Path, typed: str) -> Path:
    """Resolve a path typed in a dialog, and check that it can name a file."""
    if not typed.strip() or "\0" in typed:
        raise WorkbenchError("Give a file's name.")
    path = Path(os.path.realpath(root / os.path.expanduser(typed.strip())))
    if typed.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
        raise WorkbenchError(f"{typed} is not a file. Add a file's name.")
    return path


async def ask_for_path(
    node: Connected,
    title: str,
    suggested: str,
    check: Callable[[Path], object] = str,
    more: str = "",
) -> Path | None:
    """Ask for a path that is free, or whose file the user agrees to replace.

    A name with no suffix gets the suggestion's, since Open lists files by their suffix.
    `check` may refuse a path with a `WorkbenchError`. `more` is added to the dialog's text.
    """
    app, suffix = node.app, Path(suggested).suffix
    root, detail = node.bench.project.root, f"A path, from the project's folder.\n{more}"

    def completed(typed: str) -> str:
        typed = typed.strip()
        is_bare = "." not in Path(typed).name and not os.path.exists(path_from(root, typed))
        return typed + suffix * is_bare

    def checked(typed: str) -> None:
        check(path_from(root, completed(typed)))

    while typed := await app.push_screen_wait(AskText(title, suggested, detail.strip(), checked)):
        suggested = completed(typed)
        path = path_from(root, suggested)
        question = Confirm("Replace the file?", f"{suggested} exists already.", "Replace")
        if not os.path.exists(path):
            return path
        if await app.push_screen_wait(question):
            return path
    return None
