"""Asks which script to open, where to save one, and whether to close it."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.services.examples import examples
from workbench.tui.dialogs.basic import Choose
from workbench.tui.dialogs.export import ask_for_path, path_from
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.messages import Toast
from workbench.tui.script import skill_trial
from workbench.tui.script.document import Script
from workbench.tui.view import Connected

_MAX_FOLDERS = 2000
_SKIPPED = ("node_modules", "__pycache__", "site-packages")


async def script_to_open(node: Connected, opened: Sequence[Script]) -> Script | None:
    """Let the user pick an open script, a project file or an example, or type a path."""
    root, paths = node.bench.project.root, {script.path for script in opened}
    files = [file for file in await asyncio.to_thread(list, _scripts(root)) if file not in paths]
    choices: list[Choice[Script | Path]] = [
        Choice(script, script.title, key="open") for script in opened
    ]
    demo = any(state.source == "demo" for state in await node.bridge.ask(node.bench.servers.states))
    kind = "example" if demo else "example for --demo"
    for example in examples():
        script = Script(example.name, example.code, example.code)
        choices.append(Choice(script, example.name, example.title, kind))
    choices += [Choice(file, str(file.relative_to(root))) for file in files]

    def find(query: str) -> list[Choice[Script | Path]]:
        matches = matching(choices, query)
        try:
            typed = path_from(root, query)
        except WorkbenchError:
            return matches
        return [Choice(typed, query, key="file"), *matches] if os.path.isfile(typed) else matches

    chosen = await node.app.push_screen_wait(Picker("Open a script, an example or a path", find))
    return Script.from_file(chosen) if isinstance(chosen, Path) else chosen


def _scripts(root: Path) -> Iterator[Path]:
    walk = zip(range(_MAX_FOLDERS), os.walk(root), strict=False)
    for _, (folder, inner, names) in walk:
        kept = [name for name in inner if not name.startswith(".") and name not in _SKIPPED]
        inner[:] = sorted(kept, key=lambda name: (name != "workspace", name))
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(".py"))


async def _where_to_save(node: Connected, script: Script, *, ask: bool) -> Path | None:
    """Return the path to save to, asking if need be. Return None if the user cancels."""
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
    return await ask_for_path(node, "Save as", f"workspace/{name}.py")


async def save(node: Connected, script: Script, *, ask: bool = False) -> bool:
    if path := await _where_to_save(node, script, ask=ask):
        if script.skill and path == script.path:
            return await skill_trial.save(node, script)
        script.save(path)
        node.post_message(Toast(f"Saved {script.title}."))
    return path is not None


async def may_close(node: Connected, script: Script) -> bool:
    if not script.modified:
        return True
    detail = f"{script.title} has changes that are not saved."
    question = Choose("Close it?", detail, "Save", "Discard", "Cancel")
    answer = await node.app.push_screen_wait(question)
    return answer == "Discard" or (answer == "Save" and await save(node, script))
