"""The Tools view: search tools, see their cost, set their rules, and manage servers."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rich.text import Text
from textual.binding import BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from workbench.catalog.tools.tool import Detail, Tool
from workbench.errors import NotFoundError, WorkbenchError
from workbench.servers.model import ServerStatus
from workbench.servers.output.changes import ServerChanges
from workbench.servers.output.details import short_path
from workbench.services.config import Rule
from workbench.services.server_config import StoredServer
from workbench.services.server_dev import WireViewer
from workbench.text import Json, plural
from workbench.tui.keys import action, key_of
from workbench.tui.messages import Notice, Toast
from workbench.tui.text import one_line
from workbench.tui.tools import actions, content, details, server_actions
from workbench.tui.tools.tree import ToolTree
from workbench.tui.tools.wire import WireDialog
from workbench.tui.typeahead import wait_for_dialog
from workbench.tui.view import View, in_worker, opens_dialog, styles
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.tab_strip import TabbedPane, TabClicked, tab_strip
from workbench.tui.widgets.text_pane import TextPane

_LEVELS = list(Detail)
_ON_SERVER = {
    task.__name__: task
    for task in (
        actions.login,
        actions.restart,
        actions.refresh,
        actions.log,
        content.resources,
        content.prompts,
        server_actions.lint,
    )
}


class Details(TextPane, TabbedPane):
    """The tool or server under the cursor. Its tabs are the levels of detail."""

    class Resized(Message):
        """A server's facts are wrapped to the pane's width, and so must be written again."""

    def on_resize(self) -> None:
        self.post_message(self.Resized())


def _rule(rule: Rule | None, key: str, label: str, help: str) -> BindingType:
    id = f"tools.{rule or 'unset'}"
    return action(id, key, label, f"Rule: {help}", show=True, does=f"rule({rule!r})")


def _on_server(name: str, key: str, label: str, help: str, *, yields: bool = False) -> BindingType:
    does = f"on_server('{name}')"
    return action(f"tools.{name}", key, label, help, show=True, does=does, yields=yields)


class ToolsView(View):
    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("tools.search", "slash", "Search", "Search the tools", show=True),
        action("tools.try", "t", "Try", "Try this tool directly", show=True),
        action("tools.add", "plus", "Add", "Add a server", show=True, yields=True),
        action("tools.wire", "W", "Wire", "Watch this server's messages", show=True, yields=True),
        action("tools.name", "1", "Name", "Detail: the name", does="level(0)"),
        action("tools.summary", "2", "Summary", "Detail: the summary", does="level(1)"),
        action("tools.full", "3", "Full", "Detail: the full signature", does="level(2)"),
        _rule("allow", "a", "Allow", "allow this tool"),
        _rule("ask", "question_mark", "Ask", "ask before this tool"),
        _rule("deny", "d", "Deny", "deny this tool"),
        _rule("read_only", "o", "Read-only", "this tool only reads"),
        _rule(None, "u", "Unset", "none for this tool"),
        action(
            "tools.undo", "ctrl+z", "Undo", "Undo the last change of rules or servers", show=True
        ),
        _on_server("restart", "r", "Restart", "Restart this server"),
        _on_server("log", "l", "Log", "Show this server's log"),
        _on_server("resources", "e", "Resources", "Browse this server's resources"),
        _on_server("refresh", "f", "Refresh", "Refresh this server's tools"),
        _on_server("login", "i", "Log in", "Log in to this server"),
        _on_server("prompts", "P", "Prompts", "Browse this server's prompts", yields=True),
        _on_server("lint", "L", "Lint", "Lint this server's tools", yields=True),
        action("tools.watch", "R", "Watch", "Restart this server on each save", yields=True),
        action("tools.remove", "minus", "Remove", "Remove this server", yields=True),
        action("tools.import", "I", "Import", "Import your agents' servers", yields=True),
        ("down", "move('cursor_down')"),
        ("up", "move('cursor_up')"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tools = ToolTree()
        self.about = Details(id="about", classes="pane")
        self._search = Input(compact=True, id="search")
        self._browser = Vertical(self._search, self.tools, id="browser", classes="pane")
        self._level = Detail.FULL
        self._last_arguments: dict[str, Json] = {}
        self._parts: list[Part] = []
        self._undo: list[actions.Rules | StoredServer] = []  # What was there before each change.
        self._wire: WireViewer | None = None
        self._watched: dict[str, Path] = {}  # The source on whose saves each server restarts.
        self._changes: dict[str, ServerChanges] = {}
        self._lists_fetched: set[str] = set()  # Since each server was last seen to start.

    @property
    def server(self) -> str:
        item = self.tools.item
        return item.server if isinstance(item, Tool) else item or ""

    def compose(self) -> Iterable[Widget]:
        yield from (self._browser, self.about)

    def on_mount(self) -> None:
        self.bridge.subscribe(self)
        self.on_servers_changed()
        self.on_keys_rebound()

    def on_details_resized(self) -> None:
        self._describe()

    def on_keys_rebound(self) -> None:
        self._search.placeholder = f"{key_of('tools.search')} to search"
        self.tools.reload()

    def enter(self) -> None:
        self.screen.set_focus(self.tools)
        self.tools.reload()

    def back(self) -> bool:
        if self.screen.focused is not self.tools:
            self.screen.set_focus(self.tools)
        elif self._search.value:
            self._search.value = ""
        else:
            return False
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "undo":
            return bool(self._undo)
        if action == "try":
            return isinstance(self.tools.item, Tool)
        state = self.tools.states.get(self.server)
        if action == "rule":
            return state is not None and state.tools > 0
        if action == "watch":
            return state is not None and state.transport == "stdio"
        if parameters == ("login",):
            return state is not None and state.transport != "stdio"
        return action not in ("on_server", "remove") or bool(self.server)

    def search_for(self, query: str) -> None:
        self._search.value = one_line(query).plain

    def on_input_changed(self) -> None:
        self.tools.search(self._search.value)

    def on_input_submitted(self) -> None:
        self.tools.action_select_cursor()

    async def wait_for_rows(self) -> None:
        self.tools.search(self._search.value)  # Its Changed message may still be on its way.
        await self.tools.searched.wait()

    def on_tool_tree_changed(self) -> None:
        tree, states = self.tools, self.tools.states.values()
        tools, tokens = sum(state.tools for state in states), sum(state.tokens for state in states)
        self._browser.border_title = f"{plural(len(states), 'server')}, {plural(tools, 'tool')}"
        results = f"{len(tree.root.children)} best, Enter inserts"
        total = f"{tokens:,} tokens as JSON"
        self._browser.border_subtitle = results if tree.search_text else total
        self.refresh_bindings()
        self._describe()

    def on_tab_clicked(self, message: TabClicked) -> None:
        self.action_level(message.index)

    def action_search(self) -> None:
        self.screen.set_focus(self._search)

    async def action_move(self, move: str) -> None:
        await self.tools.run_action(move)

    def action_level(self, at: int) -> None:
        self._level = _LEVELS[at]
        self._describe()

    @opens_dialog
    async def action_rule(self, rule: Rule | None) -> None:
        """Set a rule, and move to the next tool, so that each takes one key."""
        if isinstance(item := self.tools.item, Tool):
            self.tools.action_cursor_down()
        try:
            if item:
                await actions.set_rules(self, item, rule, self._undo.append)
        finally:
            self.refresh_bindings()
            self.tools.reload()

    @opens_dialog
    async def action_undo(self) -> None:
        before = self._undo.pop()
        self.refresh_bindings()
        try:
            if isinstance(before, StoredServer):
                await server_actions.restore(self, before)
            else:
                await actions.restore_rules(self, before)
        finally:
            self.tools.reload()

    @opens_dialog
    async def action_try(self) -> None:
        if isinstance(tool := self.tools.item, Tool):
            await actions.try_tool(self, tool, self._last_arguments)

    async def action_on_server(self, name: str) -> None:
        if server := self.server:
            worker = self.attempt(lambda: _ON_SERVER[name](self, server))
            if name not in (
                "restart",
                "refresh",
            ):  # Or a word meant for the dialog would set rules.
                await wait_for_dialog(worker)

    @opens_dialog
    async def action_add(self) -> None:
        if name := await server_actions.add(self, self._undo.append):
            self._search.value = self.tools.search_text = ""
            self.tools.select_server(name)

    @opens_dialog
    async def action_remove(self) -> None:
        await server_actions.remove(self, self.server, self._undo.append)

    @opens_dialog
    async def action_import(self) -> None:
        await server_actions.import_servers(self)

    @opens_dialog
    async def action_wire(self) -> None:
        self._wire = self._wire or await self.bridge.call(self.bench.server_dev.watch_wire())
        await self.app.push_screen(WireDialog(self._wire, self.server))

    async def action_watch(self) -> None:
        async def watch() -> None:
            if source := await server_actions.choose_source(self, server):
                self._watched[server] = source
                self._describe()
                try:
                    await server_actions.restart_on_save(self, server, source)
                finally:
                    self._watched.pop(server, None)

        server = self.server
        if self._watched.pop(server, None):
            self.workers.cancel_group(self, f"watch {server}")
            self.post_message(Toast(f"{server} no longer restarts on a save."))
            self._describe()
        else:
            await wait_for_dialog(self.attempt(watch, f"watch {server}"))

    @in_worker("changes")
    async def on_servers_changed(self) -> None:
        """Announce each change to a server's tools, whichever process restarted it."""
        changes = await self.bridge.call(self.bench.server_dev.last_changes())
        known, self._changes = self._changes, changes
        for name, change in changes.items():
            if change != known.get(name):
                self.post_message(Notice(f"{name}: {change.summary()}", topic=f"changes {name}"))
        if changes != known:
            self._describe()

    @in_worker()
    async def _fetch_lists(self, server: str) -> None:
        try:
            await self.bridge.call(self.bench.servers.cache_entries(server, keep_running=False))
        except WorkbenchError:  # Its state has the cause.
            return
        self._describe()

    @in_worker("describe")
    async def _describe(self) -> None:
        item, about = self.tools.item, self.about
        title, subtitle = Text(), ""  # Set with the text, or the border would flicker.
        if isinstance(item, Tool):
            labels, parts = await asyncio.to_thread(self._tool_details, item)
            title = tab_strip(labels, _LEVELS.index(self._level), "tab", 200)
            subtitle = "tokens at each level"
        elif item in self.tools.states:
            parts = await self._server_details(item)
            title = one_line(item, "bold")
        elif self.tools.search_text:
            parts = [Part("No tool matches. Esc goes back to the servers.", "dim")]
        else:
            parts = await self._welcome(demo=False)
        about.border_title, about.border_subtitle = title or "", subtitle
        if parts != self._parts:
            self._parts = parts
            about.show(*parts)

    async def _server_details(self, server: str) -> list[Part]:
        servers = self.bench.servers
        try:
            known = await self.bridge.call(servers.details(server))
            log = await self.bridge.ask(servers.log, server)
        except NotFoundError:  # It has just been removed, and the tree is about to follow.
            return []
        if known.state.status is not ServerStatus.READY:
            self._lists_fetched.discard(server)
        elif server not in self._lists_fetched:
            self._lists_fetched.add(server)
            self._fetch_lists(server)
        root, source = self.bench.project.root, self._watched.get(server)
        known = replace(
            known, state=replace(known.state, source=short_path(known.state.source, root))
        )
        watched = short_path(str(source), root) if source else None
        parts = details.of_server(
            known, log, self._changes.get(server), watched, self.about.size.width - 2
        )
        is_first_use = await self.bridge.ask(lambda: self.bench.config.falls_back_on_demo)
        return [*(await self._welcome(demo=True) if is_first_use else ()), *parts]

    async def _welcome(self, *, demo: bool) -> list[Part]:
        found, _ = await asyncio.to_thread(self.bench.agents.find_imports)
        return list(details.welcome([server.name for server in found], demo=demo))

    def _tool_details(self, tool: Tool) -> tuple[list[str], list[Part]]:
        entries = {level: self.bench.catalog.entry(tool, level) for level in _LEVELS}
        labels = [f"{key_of(f'tools.{at}')} {at} ({text.tokens:,})" for at, text in entries.items()]
        rule = self.bench.config.agent_policy()(tool)
        return labels, list(details.of_tool(tool, entries[self._level].text, rule))
