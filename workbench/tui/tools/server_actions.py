"""The Tools view's actions that add, remove and develop a server."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from workbench.servers.output.findings import Finding, Severity, findings_total, grouped
from workbench.services.agents import describe_import
from workbench.services.server_config import StoredServer
from workbench.text import plural
from workbench.tui.dialogs.basic import AskText, Confirm, Viewer
from workbench.tui.keys import key_of
from workbench.tui.messages import Notice, Toast
from workbench.tui.tools.add_form import AddServer
from workbench.tui.view import Connected
from workbench.tui.widgets.styled_text import Part

OnUndo = Callable[[StoredServer], object]


async def add(node: Connected, on_undo: OnUndo) -> str | None:
    """Show the form, and return the name of the server that was added."""
    if not (added := await node.app.push_screen_wait(AddServer())):
        return None
    on_undo(added.undo)
    server = added.server
    notes = [
        f"Its secret is written as ${{{name}}}, which holds it here." for name in server.exported
    ]
    if other := await node.bridge.ask(node.bench.server_config.shadowed_by, server):
        notes.append(f'In this project, the "{server.name}" of {other} is used in its place.')
    node.post_message(Notice("\n".join(notes), topic="project"))
    node.post_message(Toast(f"Added {server.name} to {server.path.name}. {_undo_hint()}"))
    return server.name


async def remove(node: Connected, server: str, on_undo: OnUndo) -> None:
    service = node.bench.server_config
    stored = await node.bridge.ask(service.find, server)
    detail = f"It {service.describe(stored)}\n\nIt is defined in {stored.path}."
    if await node.app.push_screen_wait(Confirm(f"Remove {server}?", detail, "Remove")):
        on_undo(await node.bridge.ask(service.remove, stored))
        node.post_message(Toast(f"Removed {server} from {stored.path.name}. {_undo_hint()}"))


async def restore(node: Connected, stored: StoredServer) -> None:
    await node.bridge.ask(node.bench.server_config.restore, stored)
    node.post_message(Toast(f"Undid the change to {stored.name} in {stored.path.name}."))


async def import_servers(node: Connected) -> None:
    agents = node.bench.agents
    found, notes = await asyncio.to_thread(agents.find_imports)
    if not found:
        node.post_message(Notice("\n".join(["Your agents have no servers that are new.", *notes])))
        return
    lead = "They are copied to your own list, which every project reads.\n"
    detail = "\n".join([lead, *map(describe_import, found), *notes])
    count = plural(len(found), "server")
    if await node.app.push_screen_wait(Confirm(f"Import {count}?", detail, "Import")):
        await asyncio.to_thread(agents.import_servers, found)
        await node.bridge.ask(node.bench.config.reload)
        node.post_message(Notice("", topic="project"))
        node.post_message(Toast(f"Imported {count}. {key_of('tools.remove')} removes one."))


async def lint(node: Connected, server: str) -> None:
    findings = await node.bridge.call(node.bench.server_dev.lint([server]))
    title = f"Lint of {server}: {findings_total(findings)}"
    await node.app.push_screen(Viewer(title, *_finding_parts(findings), file_name="lint.txt"))


async def choose_source(node: Connected, server: str) -> Path | None:
    """Ask what to watch for a server, starting from a guess."""
    root, dev = node.bench.project.root, node.bench.server_dev
    [guess] = await node.bridge.ask(dev.sources, server)

    def path_of(typed: str) -> Path:
        return root / os.path.expanduser(typed.strip())

    detail = "Its source: a file, or a folder. The restart reaches agents' gateways too."
    shown = guess.relative_to(root) if guess.is_relative_to(root) else guess
    dialog = AskText(
        f"Restart {server} on each save",
        str(shown),
        detail,
        lambda typed: dev.check_sources([path_of(typed)]),
    )
    typed = await node.app.push_screen_wait(dialog)
    return None if typed is None else path_of(typed)


async def restart_on_save(node: Connected, server: str, source: Path) -> None:
    """Restart the server at each save, until this is cancelled."""

    def ready() -> None:
        node.post_message(Toast(f"{server} restarts on each save. {key_of('tools.watch')} stops."))

    async def follow() -> None:
        async with contextlib.aclosing(saves):
            async for _, outcome in saves:
                node.post_message(Notice(outcome.problem, error=True, topic=f"restart {server}"))
                node.post_message(Toast("" if outcome.failed else f"Restarted {server}."))

    saves = node.bench.server_dev.restart_on_save(server, [source], ready)
    await node.bridge.call(follow())


def _undo_hint() -> str:
    return f"{key_of('tools.undo')} undoes it."


def _finding_parts(findings: list[Finding]) -> Iterator[Part]:
    for severity, tools, message in grouped(findings):
        yield Part(f"{severity} ", "red" if severity is Severity.ERROR else "yellow")
        yield from (Part(f"{tools}\n", "bold"), Part(f"{message}\n\n"))
