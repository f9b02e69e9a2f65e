"""The app: shows one view at a time, and routes the messages that views post."""

import asyncio
import gc
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Input, TextArea

from workbench.errors import WorkbenchError
from workbench.project.folders import Project
from workbench.project.options import Options
from workbench.text import visible
from workbench.tui import keys, messages, preferences, themes
from workbench.tui.bridge import Bridge
from workbench.tui.keys import action
from workbench.tui.script.view import ScriptView
from workbench.tui.shell.bars import KeyBar, TopBar
from workbench.tui.shell.notices import NoticeLine
from workbench.tui.shell.signals import exit_on_signals
from workbench.tui.shell.views import VIEWS, view_class
from workbench.tui.textual_internals import PatchedApp
from workbench.tui.typeahead import drain, takes_text, wait_for_bubbling, wait_for_dialog
from workbench.tui.view import View

if TYPE_CHECKING:
    from workbench.runs.output.images import Image

_LEAVING_A_FIELD = ("up", "down", "enter")  # These act on the list under a search field.


def _go_to(view: str, key: str) -> BindingType:
    label = f"Go to {view.capitalize()}"
    return action(f"app.{view}", key, label, priority=True, does=f"view('{view}')")


class WorkbenchApp(PatchedApp, inherit_bindings=False):
    """Owns the views and the `Bridge` to the core. It runs on the main thread until it quits."""

    TITLE = "mcp-workbench"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
    BINDINGS = [
        *map(_go_to, VIEWS, ("f2", "f3", "f4", "f6", "f7")),
        action("app.palette", "ctrl+p", "Commands", "Find any action", priority=True),
        action("app.help", "f1", "Help", "Help: every key", priority=True),
        action("app.quit", "ctrl+q", "Quit", "Quit, keeping the drafts", priority=True),
        action("app.back", "escape", "Back", "Go back, or dismiss a notice"),
        action("app.theme", "", "Theme", "Switch theme: light or dark", does="switch_theme"),
        action("app.rebind", "", "Rebind", "Rebind keys in $EDITOR"),
        action("app.trust", "", "Trust", "Trust the project's files"),
        action("app.reveal", "", "Reveal", "Reveal pasted text: real values for placeholders"),
        ("ctrl+c", "help_quit"),
        *keys.ARROW_LETTERS,
    ]

    def __init__(self, options: Options, file: Path | None = None) -> None:
        super().__init__()
        self.bridge = Bridge(options, self._core_notice)
        self.failure: WorkbenchError | None = None  # Why the project could not be opened.
        self.opened = asyncio.Event()
        self.script = ScriptView(Project.find(options.project), file)
        self.views: dict[str, View] = {"script": self.script}
        self.view: View = self.script
        self.view_name = "script"
        self._top, self._notices = TopBar(), NoticeLine()
        self._switching = asyncio.Lock()
        self._sandbox_ready = False
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = themes.DARK_COLOURS, themes.LIGHT_COLOURS
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self._preference_errors = self.load_preferences()
        self._styled_for = self.theme
        self.stylesheet.set_variables(self.get_css_variables())

    def compose(self) -> ComposeResult:
        yield self._top
        yield Container(self.script, id="views")
        yield self._notices
        yield KeyBar()

    def on_ready(self) -> None:
        gc.enable()
        self.bridge.open()
        self.run_worker(self._connect())
        self.run_worker(asyncio.to_thread(import_module, "filelock"))  # Drafts need it; it is slow.
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            exit_on_signals(self.exit)

    async def on_unmount(self) -> None:
        await self.bridge.close()

    def refresh_css(self, animate: bool = True) -> None:
        # Textual would parse every style again for the theme that the app starts with.
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def load_preferences(self) -> list[str]:
        """Apply the theme and keys of `app.toml`, and return that file's errors."""
        try:
            loaded = preferences.load()
        except WorkbenchError as error:
            loaded, errors = preferences.Preferences(), [str(error)]
        else:
            errors = []
        self.theme = loaded.theme
        if loaded.keys != keys.REBOUND:
            keys.REBOUND.clear()
            keys.REBOUND.update(loaded.keys)
            for screen in self.screen_stack[:1]:  # There is none yet at the start.
                for widget in screen.walk_children(Widget):
                    widget.post_message(messages.KeysRebound())
                    widget.refresh()
        self.set_keymap(keys.keymap())
        return errors

    async def export(self, text: str, file_name: str, value: Any = None) -> None:
        """Ask for a path, and write the text, or the value that it shows. Await it in a worker."""
        from workbench.tui.dialogs.export import export_text

        await export_text(self.view, text, file_name, value)

    async def show_images(self, images: "Sequence[Image]") -> None:
        from workbench.tui.dialogs.image import ImageDialog

        await self.push_screen(ImageDialog(images))

    async def _connect(self) -> None:
        try:
            await self.bridge.ready()
        except WorkbenchError as error:
            self.failure = error
            self.exit()
            return
        from workbench.tui.approvals.banner import ApprovalBanner
        from workbench.tui.shell.project_monitor import ProjectMonitor

        self._top.connect()
        self._monitor, self._banner = ProjectMonitor(self._preference_errors), ApprovalBanner()
        await self.screen_stack[0].mount(self._monitor, after=self._top)
        await self.screen_stack[0].mount(self._banner, after=self._top)
        if not self.is_headless:
            gc.freeze()  # Otherwise each full collection delays a key while it walks the modules.
        self.opened.set()

    def _core_notice(self, line: str) -> None:
        self.post_message(messages.Notice(line, topic="core", lasting=not self._sandbox_ready))

    async def show_view(self, name: str) -> Any:
        """Switch to a view, mounting it on first use, and return it."""
        async with self._switching:
            if name not in self.views:
                await self.opened.wait()
                self.views[name] = view_class(name)()
                await self.screen_stack[0].get_child_by_id("views").mount(self.views[name])
            for other, view in self.views.items():
                view.display = other == name
            if name != self.view_name:
                self.screen_stack[0].set_focus(None)
            self.view, self.view_name = self.views[name], name
            self._top.refresh()
            self.view.enter()
            return self.view

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            await self._handle_key(event)
        else:
            await super().on_event(event)

    async def _handle_key(self, event: events.Key) -> None:
        """Handle one key completely, so that the keys typed after it meet its effects.

        Textual runs a binding only once the key has bubbled back to the app, behind later keys.
        So the app runs it at once, or leaves that to a text area, which sees its keys first.
        """
        field = self.focused if takes_text(self.focused) else None
        if field and not event.is_printable:
            await drain(field)
        if not self.screen.is_modal and (not field or event.key in _LEAVING_A_FIELD):
            await self.view.wait_for_rows()
        self.act_at_once = not (field and (event.is_printable or isinstance(field, TextArea)))
        await super().on_event(event)
        if event.key == "enter" and isinstance(field, Input) and field.is_attached:
            await wait_for_bubbling(field)  # Or the next keys would be typed into it.
        elif isinstance(field, TextArea) and not event.is_printable:
            await drain(field)  # The key may move the focus, as Esc does.

    async def run_action(self, action: Any, *args: Any, **kwargs: Any) -> bool:
        if self._notices.display and action in (key.action for key in keys.ACTIONS.values()):
            self._notices.expire_reply()
        return await super().run_action(action, *args, **kwargs)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.screen.is_modal or action not in ("view", "palette", "help")

    async def action_view(self, name: str) -> None:
        await self.show_view(name)

    async def action_back(self) -> None:
        if not (self._notices.dismiss() or self.view.back()):
            await self.show_view("script")

    async def action_as_key(self, key: str) -> None:
        """Do what another key would do now. `simulate_key` would queue it behind later keys."""
        if bound := self.screen.active_bindings.get(key):
            await self.run_action(bound.binding.action, bound.node)

    async def action_answer(self, how: str) -> None:
        await self._banner.action_answer(how)

    async def action_palette(self) -> None:
        from workbench.tui.shell.palette import open_palette

        await open_palette(self.view)

    def action_help(self) -> None:
        from workbench.tui.shell.help import Help

        self.push_screen(Help(self.view_name))

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"
        try:
            preferences.save_theme(self.theme)
        except WorkbenchError as error:
            self._notices.show(messages.Notice(str(error), error=True))

    async def action_rebind(self) -> None:
        await self.opened.wait()
        self._monitor.rebind()

    async def action_trust(self) -> None:
        await self.opened.wait()
        self._monitor.review_trust()

    async def action_reveal(self) -> None:
        from workbench.tui.dialogs.reveal import reveal_pasted

        await wait_for_dialog(self.view.attempt(lambda: reveal_pasted(self.view)))

    def action_help_quit(self) -> None:
        self.post_message(messages.Toast(f"{keys.key_of('app.quit')} quits."))

    async def on_show_skill(self, message: messages.ShowSkill) -> None:
        (await self.show_view("skills")).show_skill(message.name)

    async def on_search_tools(self, message: messages.SearchTools) -> None:
        (await self.show_view("tools")).search_for(message.query)

    async def on_open_in_editor(self, message: messages.OpenInEditor) -> None:
        await self.show_view("script")
        await self.script.open_code(message)

    async def on_open_skill(self, message: messages.OpenSkill) -> None:
        await self.show_view("script")
        await self.script.open_skill(message)

    async def on_run_script(self, message: messages.RunScript) -> None:
        await self.show_view("script")
        await self.script.run_code(message.code, message.title, message.args)

    async def on_insert_call(self, message: messages.InsertCall) -> None:
        await self.show_view("script")
        self.script.insert_call(message.tool_id, message.arguments)

    def on_project_monitor_sandbox_ready(self) -> None:
        self._sandbox_ready = True
        self._notices.show(messages.Notice("", topic="core"))

    def on_toast(self, message: messages.Toast) -> None:
        self.call_later(self.clear_notifications)  # In the queue, where `notify` puts a toast.
        if message.text:
            self.notify(visible(message.text), markup=False, timeout=3)

    def on_notice(self, message: messages.Notice) -> None:
        if not self.is_running:  # The core may report something while the screens close.
            return
        if self.screen.is_modal and message.error:  # The dialog hides the notice line.
            self.notify(visible(message.text), markup=False, severity="error", timeout=10)
        else:
            self._notices.show(message)
