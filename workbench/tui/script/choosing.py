"""What the Script view asks the user: which file, which tool, which arguments."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.catalog.signatures import first_sentence
from workbench.demo.examples import examples
from workbench.errors import WorkbenchError
from workbench.tui.script.document import Script
from workbench.tui.view import Connected
from workbench.tui.widgets.dialogs import Choose
from workbench.tui.widgets.picker import Choice, Picker, matching
from workbench.tui.widgets.sharing import ask_where, path_from

_MOST_FOLDERS = 2000
_SKIPPED = ("node_modules", "__pycache__", "site-packages")


async def script_picker(
    node: Connected, root: Path, opened: Sequence[Script]
) -> Picker[Script | Path]:
    """An open script, a file of the project, an example, or whatever path is typed."""
    paths = {it.path for it in opened}
    files = [it for it in await asyncio.to_thread(list, _scripts(root)) if it not in paths]
    choices: list[Choice[Script | Path]] = [Choice(it, it.title, key="open") for it in opened]
    demo = any(it.source == "demo" for it in await node.bridge.ask(node.bench.servers.states))
    kind = "example" if demo else "example for --demo"
    for it in examples():
        choices.append(Choice(Script(it.name, it.code, it.code), it.name, it.title, kind))
    choices += [Choice(it, str(it.relative_to(root))) for it in files]

    def find(query: str) -> list[Choice[Script | Path]]:
        found = matching(choices, query)
        try:
            typed = path_from(root, query)
        except WorkbenchError:
            return found
        return [Choice(typed, query, key="file"), *found] if os.path.isfile(typed) else found

    return Picker("Open a script, an example or a path", find)


def _scripts(root: Path) -> Iterator[Path]:
    walk = zip(range(_MOST_FOLDERS), os.walk(root), strict=False)
    for _, (folder, inner, names) in walk:
        kept = [it for it in inner if not it.startswith(".") and it not in _SKIPPED]
        inner[:] = sorted(kept, key=lambda it: (it != "workspace", it))
        yield from (Path(folder, it) for it in sorted(names) if it.lower().endswith(".py"))


def tool_picker(node: Connected) -> Picker[str]:
    def find(query: str) -> list[Choice[str]]:
        tools = node.bench.catalog.search(query, limit=50)
        return [Choice(it.id, it.path, first_sentence(it.description)) for it in tools]

    return Picker("Insert a call", find)


async def where_to_save(node: Connected, script: Script, *, ask: bool) -> Path | None:
    """None if the user thinks better of it."""
    if script.path and not ask:
        try:
            unchanged = script.on_disk() in (None, script.saved, script.code)
        except WorkbenchError:
            unchanged = False
        if unchanged:
            return script.path
        detail = f"{script.title} has changed on disk since you opened it."
        question = Choose("Save over it?", detail, "Cancel", "Save as", "Overwrite")
        answer = await node.app.push_screen_wait(question)
        if answer != "Save as":
            return script.path if answer == "Overwrite" else None
    name = "_".join(script.title.removesuffix(".py").replace("/", " ").split())
    return await ask_where(node, "Save as", f"workspace/{name}.py")
