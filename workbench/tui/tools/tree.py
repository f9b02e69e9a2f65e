"""The tree of servers and their tools; or, during a search, the best tools first."""

import asyncio

from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from workbench.catalog.tools.tool import Tool
from workbench.errors import WorkbenchError
from workbench.servers.model import ServerState, ServerStatus
from workbench.tui.keys import action
from workbench.tui.messages import InsertCall
from workbench.tui.text import one_line, status_colour
from workbench.tui.view import Connected, in_worker, styles

Item = Tool | str  # A string is a server's name.

_MAX_UNFOLDED = 80  # With more tools than this, the servers start folded.
_MAX_RESULTS = 50
_INSERT_HELP = "Insert a call to this tool"


class ToolTree(Tree[Item], Connected):
    """Lists the servers and their tools. `brief` leaves out the rules."""

    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("tools.insert", "enter", "Insert", _INSERT_HELP, show=True, does="select_cursor"),
        ("left", "fold"),
        ("right", "unfold"),
    ]

    class Changed(Message):
        """The cursor has moved, or the item under it has changed."""

    def __init__(self, *, brief: bool = False) -> None:
        super().__init__("")
        self.show_root = self.show_guides = False
        self.guide_depth = 2
        self.states: dict[str, ServerState] = {}
        self.search_text = ""
        self.searched = asyncio.Event()  # Set while the tree shows the results of `search_text`.
        self._brief = brief
        self._to_select: str | None = None
        self._built_from: tuple[object, str] = (None, "")
        self._folded: dict[Item | None, bool] = {}

    @property
    def item(self) -> Item | None:
        return self.cursor_node.data if self.cursor_node else None

    def on_mount(self) -> None:
        self.bridge.subscribe(self)
        self.reload()

    def on_servers_changed(self) -> None:
        self.reload()

    def select_server(self, name: str) -> None:
        """Move the cursor to a server, and show its tools, as soon as the tree has it."""
        self._to_select, self._folded[name] = name, False
        self._built_from = (None, "")
        self.reload()

    def search(self, query: str) -> None:
        if query.strip() != self.search_text:
            self.search_text = query.strip()
            self.searched.clear()
            self.reload()

    @in_worker("reload")
    async def reload(self) -> None:
        query = self.search_text
        try:
            states = await self.bridge.ask(self.bench.servers.states)
            catalog = await asyncio.to_thread(lambda: self.bench.catalog)
            self.states = {state.name: state for state in states}
            self._policy = self.bench.config.agent_policy()
            if (catalog, query) != self._built_from:
                limit = _MAX_RESULTS if query else None
                tools = await asyncio.to_thread(catalog.search, query, limit=limit)
                self._rebuild(tools, keep_place=query == self._built_from[1])
                self._built_from = (catalog, query)
        except WorkbenchError as error:
            self.show_error(error)
        self.notify_style_update()  # Drops the cached labels, whose states and rules are old.
        self.searched.set()
        self.post_message(self.Changed())

    def _rebuild(self, tools: list[Tool], *, keep_place: bool) -> None:
        previous = self._to_select or (_name(self.item) if keep_place else None)
        self._to_select = None
        self.clear()
        self.root.expand()
        if self.search_text:
            nodes = [self.root.add_leaf("", tool) for tool in tools]
        else:
            servers = {}
            for name in self.states:
                folded = self._folded.get(name, len(tools) > _MAX_UNFOLDED)
                servers[name] = self.root.add("", name, expand=not folded)
            nodes = [*servers.values()]
            listed = (tool for tool in tools if tool.server in servers)
            nodes += [servers[tool.server].add_leaf("", tool) for tool in listed]
        self.cursor_line = -1
        if self.last_line >= 0:
            here = next((node for node in nodes if _name(node.data) == previous), nodes[0])
            self.cursor_line = max(here.line, 0)
            self.scroll_to_line(self.cursor_line, animate=False)

    def get_label_width(self, node: TreeNode[Item]) -> int:
        return 1  # Labels are cut to fit, and measuring 1,300 of them is slow.

    def render_label(self, node: TreeNode[Item], base_style: Style, style: Style) -> Text:
        item, width = node.data, self.size.width - 2
        if isinstance(item, Tool):
            width -= 0 if self.search_text else self.guide_depth
            left = Text.assemble(" ", one_line(item.path if self.search_text else item.function))
            rule = self._policy(item)
            quiet = rule.rule is None and rule.action == "allow"
            colour = "dim" if quiet else status_colour(rule.action)
            right = Text("" if self._brief else rule.action, colour)
        elif state := self.states.get(item or ""):
            arrow = "▾ " if node.is_expanded else "▸ ", Style(dim=True, meta={"toggle": True})
            left = Text.assemble(arrow, one_line(item, "bold"))
            healthy = state.status in (ServerStatus.READY, ServerStatus.IDLE)
            summary = f"{state.tools:,}" if healthy else state.status
            colour = status_colour(state.status)
            dot = "○" if state.status is ServerStatus.IDLE else "●"
            right = Text.assemble((f"{summary} ", "dim" if healthy else colour), (dot, colour))
        else:
            return Text()
        left.truncate(max(width - right.cell_len - 1, 4), overflow="ellipsis", pad=True)
        label = Text.assemble(left, " ", right, " ")
        label.stylize_before(style)
        return label

    def on_tree_node_highlighted(self) -> None:
        self.post_message(self.Changed())

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Item]) -> None:
        self._folded[event.node.data] = False

    def on_tree_node_collapsed(self, event: Tree.NodeCollapsed[Item]) -> None:
        self._folded[event.node.data] = True

    def on_click(self, event: events.Click) -> None:
        """Highlight a tool on a single click, so that only a double click inserts it."""
        node = self.get_node_at_line(event.style.meta.get("line", self.last_line + 1))
        if node and isinstance(node.data, Tool) and event.chain == 1:
            event.prevent_default()
            self.move_cursor(node)

    def on_tree_node_selected(self, event: Tree.NodeSelected[Item]) -> None:
        if isinstance(event.node.data, Tool):
            self.post_message(InsertCall(event.node.data.id))

    def action_fold(self) -> None:
        if (node := self.cursor_node) and not self.search_text:
            server = node.parent if isinstance(node.data, Tool) and node.parent else node
            self.move_cursor(server)
            server.collapse()

    def action_unfold(self) -> None:
        if self.cursor_node:
            self.cursor_node.expand()


def _name(item: Item | None) -> object:
    return (item.id,) if isinstance(item, Tool) else item
