"""The Script view: the open scripts, one of them in sight, and the tools beside it."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType
from textual.containers import Container
from textual.widget import Widget

from workbench.project.folders import Project
from workbench.text import Json
from workbench.tui.messages import Notice, OpenInEditor
from workbench.tui.script.desk import Desk, How
from workbench.tui.script.document import Script
from workbench.tui.script.keymap import KEYS
from workbench.tui.script.shelf import STARTER, Shelf
from workbench.tui.typeahead import opened
from workbench.tui.view import View, styles

_SIDEBAR_FROM = 100
_SIDE_BY_SIDE_FROM = 160  # Columns. With fewer, the editor would be too narrow.


class ScriptView(View):
    DEFAULT_CSS = styles(__file__)
    SCOPED_CSS = False
    BINDINGS: ClassVar[list[BindingType]] = KEYS

    def __init__(self, project: Project, file: Path | None) -> None:
        super().__init__()
        self.shelf = Shelf(project, file)
        self.desk = Desk(self.shelf.first)
        self._desks = {self.desk.script: self.desk}
        self._sidebar = Container(id="sidebar", classes="pane")
        self._sidebar.border_title = "Tools"
        self._told = ""

    def compose(self) -> Iterable[Widget]:
        yield from (self._sidebar, self.desk)

    def on_mount(self) -> None:
        self.enter()
        self.set_interval(0.5, self._tend)
        if self.shelf.is_new:
            self.attempt(self._suit_the_example)

    def on_unmount(self) -> None:
        self.desk.editor.sync()
        self.shelf.keep(self.desk.script)
        self.shelf.drafts.close()

    def on_resize(self) -> None:
        self.set_class(self.size.width >= _SIDE_BY_SIDE_FROM, "side-by-side")
        self._retitle()
        if self.size.width >= _SIDEBAR_FROM and not self._sidebar.children:
            self.attempt(self._fill_sidebar, "sidebar")

    def on_text_area_changed(self) -> None:
        self._retitle()

    def enter(self) -> None:
        self.desk.enter()

    def back(self) -> bool:
        """Esc goes to and fro between the editor and the results, or the debugger."""
        if self.screen.focused is not self.desk.code_in_sight:
            self.desk.edit()
        elif self.desk.debugging:
            self.desk.enter()
        else:
            self.desk.results.take_focus()
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "errand":
            action = str(parameters[0])
        if action in ("tool", "external", "complete", "replace"):
            return not self.desk.editor.read_only
        if action in ("run", "promote") and self.desk.busy:
            return False
        return action != "stop" or self.desk.busy

    async def show(self, script: Script) -> None:
        """Bring a script into sight, opening it if need be."""
        script = self.shelf.add(script)
        self.desk.editor.sync()
        if script not in self._desks:
            self._desks[script] = Desk(script)
            await self.mount(self._desks[script])
        self.desk = self._desks[script]
        for desk in self._desks.values():
            desk.display = desk is self.desk
        self._retitle()
        self.enter()

    async def open_code(self, asked: OpenInEditor) -> None:
        script = Script(asked.title, asked.code, asked.code, args=asked.args)
        script.recording, script.cursor = asked.run_id, (asked.line - 1, 0)
        await self.show(script)

    async def run_code(self, code: str, title: str, args: Json) -> None:
        """In the tab where it last ran, unless that has been edited or is still at work."""
        busy = [it.script for it in self._desks.values() if it.busy]
        self.desk.editor.sync()
        alike = (it for it in self.shelf.scripts if (it.title, it.code) == (title, code))
        script = next((it for it in alike if it not in busy), Script(title, code, code))
        script.args = args
        await self.show(script)
        self.action_run()

    def insert_call(self, tool_id: str) -> None:
        from workbench.tui.script import errands

        self.attempt(lambda: errands.insert_call(self.desk, tool_id))

    async def on_desk_tab_chosen(self, message: Desk.TabChosen) -> None:
        await self.show(self.shelf.scripts[message.at])

    def action_run(self, how: str = "") -> None:
        self._tend()
        self.desk.start(How(how))

    def action_stop(self) -> None:
        self.desk.stop()

    def action_breakpoint(self) -> None:
        code = self.desk.code_in_sight
        code.toggle_breakpoint(code.line)

    def action_complete(self) -> None:
        self.desk.assistant.complete()

    async def action_errand(self, name: str) -> None:
        from workbench.tui.script import errands

        await self._in_turn(getattr(errands, name))

    async def action_new(self) -> None:
        await self.show(Script(self.shelf.fresh_title()))

    async def action_step(self, by: int) -> None:
        scripts = self.shelf.scripts
        await self.show(scripts[(scripts.index(self.desk.script) + by) % len(scripts)])

    async def action_open(self) -> None:
        from workbench.tui.script import filing

        async def work(_: Desk) -> None:
            if script := await filing.script_to_open(self, self.shelf.scripts):
                await self.show(script)

        await self._in_turn(work)

    async def action_save(self, ask: bool = False) -> None:
        from workbench.tui.script import filing

        await self._in_turn(lambda desk: filing.saved(self, desk.script, ask=ask))

    async def action_close(self) -> None:
        from workbench.tui.script import filing

        async def work(desk: Desk) -> None:
            desk.require_idle()
            if await filing.may_close(self, desk.script):
                await self.show(self.shelf.remove(desk.script))
                await self._desks.pop(desk.script).remove()

        await self._in_turn(work)

    async def _in_turn(self, work: Callable[[Desk], Awaitable[object]]) -> None:
        """On the script as it stands, and before any key that is typed ahead."""

        async def tended() -> None:
            self._tend()
            await work(desk)
            self._tend()

        desk = self.desk
        await opened(self.attempt(tended))

    async def _suit_the_example(self) -> None:
        """The first example needs the demo servers, so a user with their own gets another."""
        states = await self.bridge.ask(self.bench.servers.states)
        editor = self._desks[self.shelf.first].editor
        if not any(it.source == "demo" for it in states) and editor.code == editor.script.saved:
            editor.load_text(STARTER)
            editor.script.title, editor.script.saved = "first_look", STARTER

    async def _fill_sidebar(self) -> None:
        from workbench.tui.tools.tree import ToolTree

        if not self._sidebar.children:
            await self._sidebar.mount(ToolTree(brief=True))

    def _tend(self) -> None:
        """Keep the drafts, and take up a file that another program has changed."""
        editor = self.desk.editor
        editor.sync()
        if not self.desk.busy and (newer := self.shelf.newer_text(editor.script)) is not None:
            editor.replace_all(newer)
            editor.script.saved = editor.script.code
        self.shelf.keep(editor.script)
        if self._told != self.shelf.problems:
            self._told = self.shelf.problems
            self.post_message(Notice(self._told, error=True, topic="drafts"))
        self._retitle()

    def _retitle(self) -> None:
        if self.desk.script in (scripts := self.shelf.scripts):
            self.desk.show_tabs(scripts)
