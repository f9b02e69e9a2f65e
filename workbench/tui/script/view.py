"""The Script view: the open scripts, one of them in sight, and the tools beside it."""

import asyncio
import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType
from textual.containers import Container
from textual.widget import Widget

from workbench.errors import WorkbenchError
from workbench.project.folders import Project
from workbench.text import Json, compact
from workbench.tui.keys import key_of
from workbench.tui.messages import Confirmed, Notice, Promote
from workbench.tui.script.desk import Desk, How
from workbench.tui.script.document import Script
from workbench.tui.script.keymap import KEYS
from workbench.tui.script.shelf import STARTER, Shelf
from workbench.tui.text import one_line
from workbench.tui.view import View, styles
from workbench.tui.widgets.opening import opened
from workbench.tui.widgets.tab_strip import tab_strip

_SIDEBAR_FROM = 100
_SIDE_BY_SIDE_FROM = 160  # Columns. With fewer, the editor would be too narrow.


class ScriptView(View):
    DEFAULT_CSS = styles(__file__)
    SCOPED_CSS = False
    BINDINGS: ClassVar[list[BindingType]] = KEYS

    def __init__(self, project: Project, file: Path | None) -> None:
        super().__init__()
        self.shelf = Shelf(project, file)
        self.desk = Desk(self.shelf.scripts[0])
        self._root = project.root
        self._desks = {self.desk.script: self.desk}
        self._sidebar = Container(id="sidebar", classes="pane")
        self._sidebar.border_title = "Tools"
        self._sought = ""
        self._shown: object = None

    def compose(self) -> Iterable[Widget]:
        yield from (self._sidebar, self.desk)

    def on_mount(self) -> None:
        self.enter()
        self.set_interval(0.5, self._tend)
        if self.shelf.is_new:
            self.attempt(self._suit_the_example)

    def on_unmount(self) -> None:
        self.keep_drafts()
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
        if not self.desk.editor.has_focus:
            self.desk.edit()
        elif self.desk.has_class("debugging"):
            self.desk.enter()
        else:
            self.desk.results.take_focus()
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("tool", "external", "complete"):
            return not self.desk.editor.read_only
        if action in ("run", "promote") and self.desk.busy:
            return False
        return action != "stop" or self.desk.busy

    def keep_drafts(self) -> None:
        self.desk.editor.sync()
        self.shelf.keep(self.desk.script)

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

    async def open_code(self, code: str, title: str, args: Json, run_id: str | None = None) -> None:
        await self.show(Script(title, code, code, args=args, recording=run_id))

    def insert_call(self, tool_id: str) -> None:
        async def work() -> None:
            from workbench.catalog.arguments import call_snippet

            if self.desk.editor.read_only:
                raise WorkbenchError("The script cannot be edited while it is being debugged.")
            tool = self.bench.catalog.resolve(tool_id)
            self.desk.editor.insert_call(tool.module, call_snippet(tool))
            self.desk.edit()

        self.attempt(work)

    def action_run(self, how: str = "") -> None:
        # In the editor's queue, behind any keys that it has yet to take.
        self.desk.editor.call_later(self._tend)
        self.desk.editor.call_later(self.desk.start, How(how))

    def action_stop(self) -> None:
        self.desk.stop()

    def action_args(self) -> None:
        from workbench.tui.widgets.dialogs import EditJson

        async def work() -> None:
            script, detail = self.desk.script, "The script reads these as `args`. They are kept."
            args = await self.app.push_screen_wait(
                EditJson("Arguments", script.args, detail, "Run")
            )
            if args is not None:
                script.args = args
                self.action_run()

        self.attempt(work)

    async def action_promote(self) -> None:
        try:
            # Not posted, which would queue it behind the keys of the skill's name.
            await self.app._dispatch_message(Promote(self.desk.promotable()))
        except WorkbenchError as error:
            self.post_message(Notice(str(error)))

    def action_breakpoint(self) -> None:
        self.desk.editor.toggle_breakpoint(self.desk.editor.cursor_location[0] + 1)

    async def action_condition(self) -> None:
        from workbench.tui.widgets.dialogs import AskText

        editor = self.desk.editor
        line = editor.cursor_location[0] + 1

        def settle(condition: str | None) -> None:
            if condition is not None:
                editor.set_breakpoint(line, condition.strip())

        before = editor.script.breakpoints.get(line, "")
        await self.app.push_screen(AskText(f"Stop at line {line} if", before), settle)

    async def action_find(self) -> None:
        from workbench.tui.widgets.dialogs import AskText

        def find(wanted: str | None) -> None:
            self._sought = wanted or self._sought
            if wanted and not self.desk.editor.find(wanted):
                self.post_message(Confirmed(f'"{wanted}" is not in the script.'))

        self.desk.edit()
        await self.app.push_screen(AskText("Find", self._sought), find)

    def action_complete(self) -> None:
        self.desk.assistant.complete()

    def action_copy(self) -> None:
        from workbench.tui.widgets.sharing import copy

        copy(self, self.desk.editor.code)

    def action_external(self) -> None:
        from workbench.tui.shell.external_editor import edit_code

        try:
            self.keep_drafts()
            self.desk.editor.replace_all(edit_code(self.app, self.desk.editor.code))
        except WorkbenchError as error:
            self.failed(error)

    async def action_tool(self) -> None:
        """It waits for the dialog, so that no key typed ahead reaches the script."""
        from workbench.tui.script.choosing import tool_picker

        def insert(tool_id: str | None) -> None:
            if tool_id:
                self.insert_call(tool_id)

        with contextlib.suppress(WorkbenchError):  # The app ends, and says why.
            await self.bridge.ready()
            await self.app.push_screen(tool_picker(self), insert)

    async def action_new(self) -> None:
        await self.show(Script(self.shelf.fresh_title()))

    async def action_step(self, by: int) -> None:
        scripts = self.shelf.scripts
        await self.action_tab((scripts.index(self.desk.script) + by) % len(scripts))

    async def action_tab(self, at: int) -> None:
        await self.show(self.shelf.scripts[at])

    async def action_open(self) -> None:
        from workbench.tui.script.choosing import script_picker

        async def open_one(chosen: Script | Path | None) -> None:
            try:
                if chosen:
                    await self.show(
                        Script.from_file(chosen) if isinstance(chosen, Path) else chosen
                    )
            except WorkbenchError as error:
                self.failed(error)

        with contextlib.suppress(WorkbenchError):
            await self.bridge.ready()
            picker = await script_picker(self, self._root, self.shelf.scripts)
            await self.app.push_screen(picker, open_one)

    async def action_save(self, ask: bool = False) -> None:
        async def work() -> None:
            typed = asyncio.Event()  # The editor has taken the keys that came before.
            self.desk.editor.call_later(typed.set)
            await typed.wait()
            await self._save(ask=ask)

        await opened(self.attempt(work))

    def action_close(self) -> None:
        from workbench.tui.widgets.dialogs import Choose

        async def work() -> None:
            desk = self.desk
            desk.editor.sync()
            if desk.busy:
                raise WorkbenchError(f"It is still running. {key_of('script.stop')} stops it.")
            if desk.script.modified:
                detail = f"{desk.script.title} has changes that are not saved."
                question = Choose("Close it?", detail, "Save", "Discard", "Cancel")
                answer = await self.app.push_screen_wait(question)
                if not (answer == "Discard" or (answer == "Save" and await self._save())):
                    return
            await self.show(self.shelf.remove(desk.script))
            await self._desks.pop(desk.script).remove()

        self.attempt(work)

    async def _save(self, *, ask: bool = False) -> bool:
        from workbench.tui.script.choosing import where_to_save

        self.desk.editor.sync()
        script = self.desk.script
        if path := await where_to_save(self, script, ask=ask):
            script.save(path)
            self._tend()
            self.post_message(Confirmed(f"Saved {script.title}."))
        return path is not None

    async def _suit_the_example(self) -> None:
        """The first example needs the demo servers, so a user with their own gets another."""
        states = await self.bridge.ask(self.bench.servers.states)
        editor = self._desks[self.shelf.scripts[0]].editor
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
        if problems := self.shelf.take_problems():
            self.post_message(Notice("\n".join(problems), error=True))
        self._retitle()

    def _retitle(self) -> None:
        scripts, frame, args = self.shelf.scripts, self.desk.frame, self.desk.script.args
        labels = [it.title + " *" * it.modified for it in scripts]
        shown = (labels, self.desk, frame.size.width, compact(args))
        if shown != self._shown and self.desk.script in scripts:
            self._shown = shown
            at = scripts.index(self.desk.script)
            frame.border_title = tab_strip(labels, at, "app.script_tab", frame.size.width or 78)
            frame.border_subtitle = one_line(f"args {compact(args)}" if args else "", width=60)
