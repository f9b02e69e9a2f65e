"""A result as a tree that can be searched, with the tokens of each branch."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Input, Static

from workbench.errors import WorkbenchError
from workbench.runs.model.record import Call
from workbench.runs.output.images import images_in
from workbench.tables.rows import find_rows, require_rows
from workbench.text import compact
from workbench.tui.dialogs.basic import Dialog, Viewer
from workbench.tui.keys import action, hints, key_of
from workbench.tui.runs.branches import Branch, KeyPath, branches_of, matches, root_branch
from workbench.tui.table.dialog import TableDialog
from workbench.tui.text import one_line
from workbench.tui.view import Connected, in_worker, opens_dialog, styles
from workbench.tui.widgets import clipboard
from workbench.tui.widgets.rows import Rows, spread
from workbench.tui.widgets.styled_text import Part, value_part
from workbench.tui.widgets.token_bars import bar

_MAX_MATCHES = 10_000
_MAX_INDENT = 12


@dataclass(eq=False)
class Node:
    branch: Branch
    parent: "Node | None" = None
    depth: int = 0
    children: "list[Node] | None" = None  # Until it is first opened.
    open: bool = False

    async def unfold(self) -> "list[Node]":
        if self.children is None:
            branches = await asyncio.to_thread(branches_of, self.branch)
            self.children = [Node(branch, self, self.depth + 1) for branch in branches]
        self.open = bool(self.children)
        return self.children

    def visible_nodes(self) -> "Iterator[Node]":
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children or ()) if node.open else ()


async def open_call(opener: Connected, run_id: str, call: Call) -> None:
    """Show a journalled call: its arguments, and its result or its error."""
    result = await asyncio.to_thread(opener.bench.runs.result, run_id, call.number, reveal=True)
    others = {"arguments": call.arguments} | ({"error": call.error} if call.error else {})
    title = f"{call.tool} · call {call.number} · {call.status}"
    if rows := await asyncio.to_thread(find_rows, result):
        given = Part(f"Arguments: {compact(call.arguments)}\n" * bool(call.arguments), "dim")
        tree = partial(ResultDialog, title, result, others)
        opener.app.push_screen(TableDialog(title, rows, given, tree=tree))
    else:
        opener.app.push_screen(ResultDialog(title, result, others))


class ResultDialog(Dialog[None]):
    """Shows a value as a tree. `others` are named values to show above it."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Rows"
    BINDINGS = [
        action("result.search", "slash", "Search", "Search a result's keys and values"),
        action("result.next", "n", "Next match", does="match(1)"),
        action("result.previous", "N", "Previous match", does="match(-1)"),
        action("result.unfold", "right", "Open a branch"),
        action("result.fold", "left", "Close a branch"),
        action("result.read", "v", "Read", "Read this branch as text"),
        action("result.table", "0", "Table", "Show this branch's rows as a table"),
        action("result.image", "p", "Image", "Show this branch's images"),
        action("result.copy", "y", "Copy", "Copy this branch"),
        action("result.export", "w", "Export", "Write this branch to a file"),
    ]

    def __init__(self, title: str, value: Any, others: dict[str, Any] | None = None) -> None:
        names = ("search", "read", "image" if images_in(value) else "table", "copy", "export")
        hint = hints({f"result.{name}": name for name in names})
        super().__init__(title, f"←→ fold · {hint}", "large")
        self._values = {**(others or {}), "result": value}
        self._roots: list[Node] = []
        self._query = ""
        self._matches: list[tuple[Node, KeyPath]] = []
        self._at = 0
        self._lock = asyncio.Lock()
        self._rows: Rows[Node] = Rows(self._line)
        self._rows.empty = "Counting tokens…"
        self._path = Static(id="path")
        self._search = Input(placeholder="Text in a key or a value", compact=True)

    def content(self) -> Iterable[Widget]:
        yield Static("tokens", id="heading")
        yield self._rows
        yield self._path
        yield self._search

    def on_rows_moved(self) -> None:
        if node := self._rows.current:
            total = f"{len(self._matches):,}{'+' * (len(self._matches) == _MAX_MATCHES)}"
            place = f"match {self._at + 1:,} of {total} · {key_of('result.next')} next"
            status = "" if not self._query else place if self._matches else "no match"
            line = spread(one_line(node.branch.path), Text(status, "yellow"), self._rows.size.width)
            self._path.update(line, layout=False)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if not event.item.branch.has_children:
            self.action_read()
        elif event.item.open:
            self.action_fold()
        else:
            self.action_unfold()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._leave_search()
        self._find(event.value)

    @in_worker()
    async def _find(self, query: str) -> None:
        async with self._lock:
            paths = ((top, key) for top in self._roots for key in matches(top.branch.value, query))
            self._path.update("Searching…")
            self._matches = await asyncio.to_thread(list, islice(paths, _MAX_MATCHES * bool(query)))
            self._query, self._at = query, 0
        self.action_match(0)

    def action_cancel(self) -> None:
        if self._search.display:
            self._leave_search()
        else:
            super().action_cancel()

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    @in_worker()
    async def action_match(self, by: int) -> None:
        async with self._lock:
            self._at = (self._at + by) % max(len(self._matches), 1)
            self._draw(await unfold_to(*self._matches[self._at]) if self._matches else None)

    @in_worker()
    async def action_unfold(self) -> None:
        async with self._lock:
            if node := self._rows.current:
                await node.unfold()
                self._draw(self._rows.current)

    def action_fold(self) -> None:
        if node := self._rows.current:
            was_open, node.open = node.open, False
            self._draw(node if was_open else node.parent or node)

    @in_worker()
    async def action_read(self) -> None:
        if (node := self._rows.current) and (part := await self._part()):
            self.app.push_screen(Viewer(node.branch.path, part))

    async def action_image(self) -> None:
        node = self._rows.current
        if images := (node and images_in(node.branch.value)) or images_in(self._values):
            await self.shell.show_images(images)

    @opens_dialog
    async def action_table(self) -> None:
        if node := self._rows.current:
            rows = await asyncio.to_thread(require_rows, node.branch.value)
            if not rows.rows:
                raise WorkbenchError("That list is empty.")
            await self.app.push_screen(TableDialog(node.branch.path, rows))

    @in_worker()
    async def action_copy(self) -> None:
        if part := await self._part():
            clipboard.copy(self, part.text)

    @opens_dialog
    async def action_export(self) -> None:
        if (node := self._rows.current) and (part := await self._part()):
            name = "result.json" if part.language else "result.txt"
            await self.shell.export(part.text, name, node.branch.value)

    async def _part(self) -> Part | None:
        node = self._rows.current
        return await asyncio.to_thread(value_part, node.branch.value) if node else None

    @in_worker()
    async def on_mount(self) -> None:
        """Build the tree, and unfold the path to the branch that has most of the tokens."""
        async with self._lock:
            roots = (Node(root_branch(*named)) for named in self._values.items())
            self._roots = await asyncio.to_thread(list, roots)
            node = self._roots[-1]
            self._draw(node)
            while node.depth < _MAX_INDENT and (children := await node.unfold()):
                heaviest = max(children, key=lambda child: child.branch.tokens)
                if node.branch.rows or heaviest.branch.tokens * 2 < node.branch.tokens:
                    break
                node = heaviest
            self._draw(self._rows.current)

    def _leave_search(self) -> None:
        self.set_focus(self._rows)
        self._search.display = False

    def _draw(self, cursor: Node | None) -> None:
        nodes = [node for root in self._roots for node in root.visible_nodes()]
        self._rows.show(nodes, nodes.index(cursor) if cursor in nodes else None)
        self.on_rows_moved()

    def _line(self, node: Node, width: int) -> Text:
        branch, whole = node.branch, max(sum(root.branch.tokens for root in self._roots), 1)
        summary = branch.rows or branch.start is not None
        left = Text.assemble(
            "  " * min(node.depth, _MAX_INDENT),
            ("▼ " if node.open else "▶ " if branch.has_children else "  ", "bright_black"),
            one_line(branch.label, "italic cyan" if summary else "blue", 60),
            "  ",
            one_line(branch.preview, "bright_black" if branch.has_children else ""),
        )
        if self._query:
            left.highlight_words([self._query], "reverse yellow", case_sensitive=False)
        share = min(branch.tokens, whole)
        percent = Text(f"{share / whole:>4.0%} ", "bright_black")
        drawn = Text(bar(share, whole, 11).ljust(12), "yellow")
        return spread(left, Text.assemble(f"{branch.tokens:>9,} ", percent, drawn), width)


async def unfold_to(node: Node, key_path: KeyPath) -> Node:
    for key in key_path:
        children = await node.unfold()
        while within := next((child for child in children if child.branch.holds(key)), None):
            children = await within.unfold()
        node = next(child for child in children if child.branch.key == key)
    return node
