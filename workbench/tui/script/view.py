"""The Script view: a tab for each open script, and the tools beside them."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from textual.containers import Container
from textual.widget import Widget

from workbench.project.folders import Project
from workbench.text import Json
from workbench.tui.messages import Notice, OpenInEditor, OpenSkill
from workbench.tui.script.document import Script
from workbench.tui.script.keymap import KEYS
from workbench.tui.script.open_files import STARTER, OpenFiles
from workbench.tui.script.tab import CellMode, RunMode, ScriptTab
from workbench.tui.view import View, in_worker, opens_dialog, styles
from workbench.tui.widgets.tab_strip import TabClicked

_SIDEBAR_FROM = 100
_SIDE_BY_SIDE_FROM = 160  # Columns. With fewer, the editor would be too narrow.


class ScriptView(View):
    DEFAULT_CSS = styles(__file__)
    SCOPED_CSS = False
    BINDINGS = KEYS

    def __init__(self, project: Project, file: Path | None) -> None:
        super().__init__()
        self.open_files = OpenFiles(project, file)
        self.tab = ScriptTab(self.open_files.first)
        self._tabs = {self.tab.script: self.tab}
        self._sidebar = Container(id="sidebar", classes="pane")
        self._sidebar.border_title = "Tools"
        self._shown_problems = ""

    def compose(self) -> Iterable[Widget]:
        yield from (self._sidebar, self.tab)

    def on_mount(self) -> None:
        self.enter()
        self.set_interval(0.5, self._sync)
        if self.open_files.is_new:
            self._fit_example_to_servers()

    def on_unmount(self) -> None:
        self.tab.editor.sync()
        self.open_files.keep(self.tab.script)
        self.open_files.drafts.close()

    def on_resize(self) -> None:
        self.set_class(self.size.width >= _SIDE_BY_SIDE_FROM, "side-by-side")
        self._retitle()
        if self.size.width >= _SIDEBAR_FROM and not self._sidebar.children:
            self._fill_sidebar()

    def on_text_area_changed(self) -> None:
        self._retitle()

    def enter(self) -> None:
        self.tab.enter()

    def back(self) -> bool:
        """Move the focus between the editor and the results, or the debugger."""
        if self.screen.focused is not self.tab.visible_code:
            self.tab.edit()
        elif self.tab.debugging:
            self.tab.enter()
        else:
            self.tab.results.take_focus()
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "on_tab":
            action = str(parameters[0])
        if action in ("run_cells", "variables", "restart"):
            return self.tab.editor.has_cells  # Otherwise their keys edit the text.
        if action in ("tool", "external", "complete", "replace", "new_cell"):
            return not self.tab.editor.read_only
        if action in ("run", "promote") and self.tab.busy:
            return False
        return action != "stop" or self.tab.busy

    async def show(self, script: Script) -> None:
        """Switch to a script's tab, opening it if need be."""
        script = self.open_files.add(script)
        self.tab.editor.sync()
        if script not in self._tabs:
            self._tabs[script] = ScriptTab(script)
            await self.mount(self._tabs[script])
        self.tab = self._tabs[script]
        for tab in self._tabs.values():
            tab.display = tab is self.tab
        self._retitle()
        self.enter()

    async def open_code(self, request: OpenInEditor) -> None:
        script = Script(request.title, request.code, request.code, args=request.args)
        script.recording, script.cursor = request.run_id, (request.line - 1, 0)
        await self.show(script)

    async def open_skill(self, request: OpenSkill) -> None:
        script = self.open_files.add(Script.from_file(request.path))
        script.skill, script.case, script.args = request.name, request.case, request.args
        await self.show(script)

    async def run_code(self, code: str, title: str, args: Json) -> None:
        """Run code in the tab where it last ran, or in a new one if that is edited or busy."""
        busy = [tab.script for tab in self._tabs.values() if tab.busy]
        self.tab.editor.sync()
        same = (
            script
            for script in self.open_files.scripts
            if (script.title, script.code) == (title, code)
        )
        script = next((script for script in same if script not in busy), Script(title, code, code))
        script.args = args
        await self.show(script)
        self.action_run()

    def insert_call(self, tool_id: str, arguments: Json | None) -> None:
        from workbench.tui.script import actions

        self.attempt(lambda: actions.insert_call(self.tab, tool_id, arguments))

    async def on_tab_clicked(self, message: TabClicked) -> None:
        await self.show(self.open_files.scripts[message.index])

    def action_run(self, mode: str = "") -> None:
        self._sync()
        self.tab.start(RunMode(mode))

    async def action_run_cells(self, mode: str) -> None:
        await self._with_tab(lambda tab: tab.run_cells(CellMode(mode)))

    def action_stop(self) -> None:
        self.tab.stop()

    def action_breakpoint(self) -> None:
        code = self.tab.visible_code
        code.toggle_breakpoint(code.line)

    def action_complete(self) -> None:
        self.tab.autocomplete.suggest(asked=True)

    async def action_on_tab(self, name: str) -> None:
        from workbench.tui.script.actions import BY_NAME

        await self._with_tab(BY_NAME[name])

    async def action_new(self) -> None:
        await self.show(Script(self.open_files.fresh_title()))

    async def action_step(self, by: int) -> None:
        scripts = self.open_files.scripts
        await self.show(scripts[(scripts.index(self.tab.script) + by) % len(scripts)])

    async def action_open(self) -> None:
        from workbench.tui.script import file_dialogs

        async def work(_: ScriptTab) -> None:
            if script := await file_dialogs.script_to_open(self, self.open_files.scripts):
                await self.show(script)

        await self._with_tab(work)

    async def action_save(self, ask: bool = False) -> None:
        from workbench.tui.script import file_dialogs

        await self._with_tab(lambda tab: file_dialogs.save(self, tab.script, ask=ask))

    async def action_close(self) -> None:
        from workbench.tui.script import file_dialogs

        async def work(tab: ScriptTab) -> None:
            tab.require_idle()
            if await file_dialogs.may_close(self, tab.script):
                await tab.restart_cells()
                await self.show(self.open_files.remove(tab.script))
                await self._tabs.pop(tab.script).remove()

        await self._with_tab(work)

    @opens_dialog
    async def _with_tab(self, work: Callable[[ScriptTab], Awaitable[object]]) -> None:
        """Run an action on the current tab, with the drafts up to date before and after it."""
        self._sync()
        await work(self.tab)
        self._sync()

    @in_worker()
    async def _fit_example_to_servers(self) -> None:
        """Swap the first example, which needs the demo, for one that runs on any servers."""
        states = await self.bridge.ask(self.bench.servers.states)
        editor = self._tabs[self.open_files.first].editor
        if (
            not any(state.source == "demo" for state in states)
            and editor.code == editor.script.saved
        ):
            editor.load_text(STARTER)
            editor.script.title, editor.script.saved = "first_look", STARTER

    @in_worker("sidebar")
    async def _fill_sidebar(self) -> None:
        from workbench.tui.tools.tree import ToolTree

        if not self._sidebar.children:
            await self._sidebar.mount(ToolTree(brief=True))

    def _sync(self) -> None:
        """Write the drafts, and reload a file that another program has changed."""
        editor = self.tab.editor
        editor.sync()
        if not self.tab.busy and (newer := self.open_files.newer_text(editor.script)) is not None:
            editor.replace_all(newer)
            editor.script.saved = editor.script.code
        self.open_files.keep(editor.script)
        if self._shown_problems != self.open_files.problems:
            self._shown_problems = self.open_files.problems
            self.post_message(Notice(self._shown_problems, error=True, topic="drafts"))
        self._retitle()

    def _retitle(self) -> None:
        if self.tab.script in (scripts := self.open_files.scripts):
            self.tab.show_tabs(scripts)
