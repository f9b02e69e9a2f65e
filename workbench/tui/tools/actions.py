"""The Tools view's actions: trying a tool, and managing a server."""

import asyncio
from collections.abc import Callable
from functools import partial

from workbench.catalog.tools.tool import Tool
from workbench.errors import WorkbenchError
from workbench.runs.model.record import RunRecord
from workbench.services.config import Rule
from workbench.text import Json, plural
from workbench.tui.dialogs.basic import Confirm, Dialog, Viewer
from workbench.tui.keys import key_of
from workbench.tui.messages import InsertCall, Notice, Toast
from workbench.tui.runs.result_tree import ResultDialog
from workbench.tui.runs.summary import beside_table, rows_or_ending
from workbench.tui.schema_form.dialog import SchemaForm
from workbench.tui.shell.trust import ask_for_trust
from workbench.tui.table.dialog import TableDialog
from workbench.tui.text import duration
from workbench.tui.view import Connected
from workbench.tui.widgets.clipboard import open_url
from workbench.tui.widgets.styled_text import Part

Rules = dict[str, Rule | None]  # By tool id.


async def try_tool(node: Connected, tool: Tool, last_arguments: dict[str, Json]) -> None:
    """Ask for arguments, starting from the last ones used, and call the tool or write its call."""
    bench = node.bench
    if tool.id not in last_arguments:
        last_arguments[tool.id] = await asyncio.to_thread(bench.runs.last_arguments, tool.id)
    form = SchemaForm(tool, last_arguments[tool.id], partial(last_arguments.__setitem__, tool.id))
    if (filled := await node.app.push_screen_wait(form)) is None:
        return
    if filled.as_script:
        node.post_message(InsertCall(tool.id, filled.arguments))
        return
    node.post_message(Toast(f"Calling {tool.path}. The Runs view can cancel it."))
    record = await node.bridge.call(bench.call(tool.id, filled.arguments))
    title = f"{tool.path}: {record.status}, {duration(record.ms)}, {returned(record)}"
    node.post_message(Toast(""))
    await node.app.push_screen(await result_dialog(title, record, f"{tool.function}.json"))


async def result_dialog(title: str, record: RunRecord, file_name: str) -> Dialog[None]:
    """Make a table for a result that is rows, and a viewer of its text for any other."""
    rows, parts = await asyncio.to_thread(rows_or_ending, record)
    if rows:
        tree = partial(ResultDialog, title, record.value)
        return TableDialog(title, rows, *beside_table(record), tree=tree)
    viewer = Viewer(title, *parts, file_name=file_name)
    viewer.pane.value = record.value
    return viewer


def returned(record: RunRecord) -> str:
    return f"returned {plural(record.tokens.results, 'token')}"


async def login(node: Connected, server: str) -> None:
    """Show the login URL, and wait for the login. Closing the dialog cancels it."""
    dialog = Viewer(f"Log in to {server}", Part("Asking the server where to log in…", "dim"))

    def show(url: str) -> None:
        dialog.call_later(dialog.pane.show, url)
        dialog.call_later(open_url, node, url)

    def give_up(_: None) -> None:
        task.cancel()

    await node.app.push_screen(dialog, give_up)
    logging_in = node.bridge.call(node.bench.servers.login(server, show))
    task: asyncio.Task[None] = asyncio.create_task(logging_in)
    await asyncio.wait([task])
    if dialog.is_active:
        await dialog.dismiss()
    if not task.cancelled():
        task.result()
        node.post_message(Toast(f"Logged in to {server}."))


async def set_rules(
    node: Connected, target: Tool | str, rule: Rule | None, on_undo: Callable[[Rules], object]
) -> None:
    """Set the rule of a tool, or of each of a server's tools. `on_undo` gets the old rules."""
    new_rule = (rule or "no rule").replace("_", "-")
    if isinstance(target, Tool):
        tools, name = [target], target.path
    else:
        tools = list(await asyncio.to_thread(lambda: node.bench.catalog.tools(target)))
        if not tools:
            raise WorkbenchError(f'"{target}" lists no tools.')
        name = f"{plural(len(tools), 'tool')} of {target}"
        detail = "Their own rules are replaced. A tool that it lists later is not covered."
        if not await node.app.push_screen_wait(
            Confirm(f"Set {name} to {new_rule}?", detail, "Set")
        ):
            return
    before: Rules = {}
    try:
        for tool in tools:
            old = await node.bridge.ask(node.bench.config.rule, tool.id)
            await node.bridge.ask(node.bench.config.set_rule, tool.id, rule)
            before[tool.id] = old
    finally:
        if before:
            on_undo(before)
    done = f"Set {name} to {new_rule} in the settings. {key_of('tools.undo')} undoes it."
    node.post_message(Toast(done))


async def restore_rules(node: Connected, rules: Rules) -> None:
    for tool_id, rule in rules.items():
        await node.bridge.ask(node.bench.config.set_rule, tool_id, rule)
    node.post_message(Toast(f"Undid the change to {plural(len(rules), 'rule')}."))


async def restart(node: Connected, server: str) -> None:
    """Restart a server everywhere. An edited config needs trust first, or the old one would run."""
    source = (await node.bridge.ask(node.bench.servers.state, server)).source
    pending = await node.bridge.ask(node.bench.config.pending)
    if edited := [file for file in pending if str(file.path) == source]:
        await ask_for_trust(node, edited)
    outcome = await node.bridge.call(node.bench.server_dev.restart(server))
    if outcome.failed:
        raise WorkbenchError(outcome.problem)
    others = f", and restarted for {', '.join(other.process for other in outcome.elsewhere)}"
    node.post_message(Notice("", topic=f"restart {server}"))
    node.post_message(Toast(f"{server} is ready{others * bool(outcome.elsewhere)}."))


async def refresh(node: Connected, server: str) -> None:
    state = await node.bridge.call(node.bench.servers.refresh(server))
    node.post_message(Toast(f"{server} lists {plural(state.tools, 'tool')}."))


async def log(node: Connected, server: str) -> None:
    lines = await node.bridge.ask(node.bench.servers.log, server)
    viewer = Viewer(f"Log of {server}", "\n".join(lines), file_name="server.log")
    await node.app.push_screen(viewer)
    viewer.pane.action_scroll_end()
