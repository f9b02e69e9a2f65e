"""The Script view's actions on the current tab, most of which open a dialog."""

from collections.abc import Awaitable, Callable
from functools import partial

from workbench.catalog.tools.arguments import call_snippet
from workbench.catalog.tools.signatures import first_sentence
from workbench.errors import WorkbenchError
from workbench.text import Json
from workbench.tui.debug.breakpoint_forms import ask_condition
from workbench.tui.dialogs import find_replace
from workbench.tui.dialogs.basic import EditJson
from workbench.tui.dialogs.picker import Choice, Picker
from workbench.tui.messages import Toast
from workbench.tui.script.editor import read_only_message
from workbench.tui.script.tab import RunMode, ScriptTab
from workbench.tui.shell.external_editor import edit_code
from workbench.tui.widgets import clipboard
from workbench.tui.widgets.code_area import CodeArea


async def args(tab: ScriptTab) -> None:
    detail = "The script reads these as `args`. They are kept."
    given = await tab.app.push_screen_wait(EditJson("Arguments", tab.script.args, detail, "Run"))
    if given is not None:
        tab.script.args = given
        tab.start(RunMode.RUN)


async def condition(tab: ScriptTab) -> None:
    code = tab.visible_code
    line = code.line
    given = await tab.app.push_screen_wait(ask_condition(line, code.breakpoints.get(line, "")))
    if given is not None:
        code.set_breakpoint(line, given.strip())


async def copy(tab: ScriptTab) -> None:
    clipboard.copy(tab, tab.editor.code)


async def external(tab: ScriptTab) -> None:
    tab.editor.replace_all(edit_code(tab.app, tab.editor.code))


async def new_cell(tab: ScriptTab) -> None:
    tab.edit()
    tab.editor.insert_cell()


async def restart(tab: ScriptTab) -> None:
    await tab.restart_cells()
    tab.post_message(Toast("The variables are gone. The next cell starts afresh."))


async def variables(tab: ScriptTab) -> None:
    from workbench.tui.script.cells.variables import VariableList

    tab.require_idle()
    listed = await (await tab.cell_runner()).variables()
    if name := await tab.app.push_screen_wait(VariableList(listed)):
        await tab.show_variable(name)


async def _in_editor(dialog: Callable[[CodeArea], Awaitable[None]], tab: ScriptTab) -> None:
    tab.edit()
    await dialog(tab.editor)


async def promote(tab: ScriptTab) -> None:
    from workbench.tui.skills.promote import PromoteDialog

    path = tab.script.path
    await tab.app.push_screen(PromoteDialog(tab.promotable_run_id(), path.name if path else ""))


async def tool(tab: ScriptTab) -> None:
    def search(query: str) -> list[Choice[str]]:
        tools = tab.bench.catalog.search(query, limit=50)
        return [Choice(tool.id, tool.path, first_sentence(tool.description)) for tool in tools]

    if tool_id := await tab.app.push_screen_wait(Picker("Insert a call", search)):
        await insert_call(tab, tool_id)


async def insert_call(tab: ScriptTab, tool_id: str, arguments: Json | None = None) -> None:
    if tab.editor.read_only:
        raise WorkbenchError(read_only_message())
    resolved = tab.bench.catalog.resolve(tool_id)
    tab.editor.insert_call(resolved.module, call_snippet(resolved, arguments))
    tab.edit()


BY_NAME: dict[str, Callable[[ScriptTab], Awaitable[None]]] = {
    **{action.__name__: action for action in (args, condition, copy, external, promote, tool)},
    **{action.__name__: action for action in (new_cell, restart, variables)},
    "find": partial(_in_editor, find_replace.find),
    "line": partial(_in_editor, find_replace.go_to_line),
    "replace": partial(_in_editor, find_replace.replace),
}
