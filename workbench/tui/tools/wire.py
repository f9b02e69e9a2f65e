"""The wire view: the live JSON-RPC messages of every process's servers, and their stderr."""

import asyncio
import json
import time
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input

from workbench.servers.model import Direction
from workbench.servers.output.wire import WireMessage, WireRow
from workbench.services.server_dev import WireViewer
from workbench.text import format_size, plural
from workbench.tui.dialogs.basic import Dialog, Viewer
from workbench.tui.keys import action, hints, key_of
from workbench.tui.text import duration, one_line
from workbench.tui.view import in_worker, styles
from workbench.tui.widgets.rows import Rows, fitted, spread
from workbench.tui.widgets.styled_text import Part, value_part
from workbench.tui.widgets.text_pane import TextPane

_POLL_SECONDS = 0.2
_ARROWS = {Direction.SENT: "→", Direction.RECEIVED: "←", Direction.LOG: "·"}
_WIDE = 96  # From this width, a process is shown with its id.


class WireDialog(Dialog[None]):
    """Lists the messages above the selected one. On the last row, the cursor follows new ones."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Rows"
    BINDINGS = [
        action("wire.filter", "slash", "Filter", "Filter the messages", yields=True),
        action("wire.all", "asterisk", "All", "Show all servers, or only this one", yields=True),
        action("wire.record", "space", "Stop", "Stop or start recording", yields=True),
        action("wire.restart", "r", "Restart", "Restart it, to see its handshake", yields=True),
        action("wire.clear", "delete", "Clear", "Forget the messages so far", yields=True),
        ("up", "move(-1)"),
        ("down", "move(1)"),
    ]

    def __init__(self, viewer: WireViewer, server: str) -> None:
        keys = {"filter": "filter", "all": "all", "record": "stop/start", "restart": "restart"}
        super().__init__("", hints({f"wire.{name}": label for name, label in keys.items()}))
        self._viewer = viewer
        self._server = server
        self._all = not server
        self._filter = Input(placeholder="Words to match, such as: error -stderr", compact=True)
        self.rows: Rows[WireRow] = Rows(self._line)
        self.detail = TextPane()
        self.detail.file_name = "message.json"
        self._shown_for: object = None
        self._detail_for: object = None

    def content(self) -> ComposeResult:
        yield from (self._filter, self.rows, self.detail)

    def on_mount(self) -> None:
        self._filter.display = False
        self._poll()
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._poll()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.set_focus(self.rows)

    def on_rows_moved(self) -> None:
        self._show_detail()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        viewer = Viewer(_label(event.item).plain, *_parts(event.item), file_name="message.json")
        self.app.push_screen(viewer)

    def action_move(self, by: int) -> None:
        self.rows.action_move(by)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_cancel(self) -> None:
        if self._filter.display:
            self._filter.value, self._filter.display = "", False
            self.set_focus(self.rows)
        else:
            self.dismiss(None)

    def action_all(self) -> None:
        self._all = not (self._all and self._server)
        self._poll()

    @in_worker()
    async def action_record(self) -> None:
        viewer = self._viewer
        await self.bridge.call(viewer.close() if viewer.is_open else viewer.open())

    @in_worker()
    async def action_clear(self) -> None:
        await self.bridge.ask(self._viewer.clear)

    @in_worker()
    async def action_restart(self) -> None:
        row = self.rows.current
        if server := row.first.server if self._all and row else self._server:
            await self.bridge.call(self.bench.server_dev.restart(server))

    def _poll(self) -> None:
        wanted = self._viewer.revision, self._viewer.is_open, self._filter.value, self._all
        if wanted != self._shown_for and not self.is_working("rows"):
            self._shown_for = wanted
            self.attempt(self._load, "rows")

    async def _load(self) -> None:
        viewer, query = self._viewer, self._filter.value.strip()
        rows = await self.bridge.ask(viewer.rows)
        rows = [row for row in rows if self._all or row.first.server == self._server]
        total = len(rows)
        if query:
            rows = await asyncio.to_thread(lambda: [row for row in rows if row.matches(query)])
        was, following = self.rows.current, self.rows.cursor >= len(self.rows.items) - 1
        kept = not following and was is not None and was in rows
        self.rows.empty = "Nothing matches." if total else self._empty_text()
        self.rows.show(rows, rows.index(was) if was and kept else len(rows) - 1)
        facts = [
            f"{len(rows):,} of " * bool(query) + plural(total, "row"),
            "recording" if viewer.is_open else "stopped",
            f"{viewer.missed:,} missed" if viewer.missed else "",
        ]
        scope = "all servers" if self._all else self._server
        self.retitle(f"Wire of {scope}: {', '.join(filter(None, facts))}")
        self._show_detail()

    def _empty_text(self) -> str:
        if not self._viewer.is_open:
            return f"{key_of('wire.record')} starts recording."
        return "Calls from now on appear here, an agent's too, also while this is closed."

    def _show_detail(self) -> None:
        row = self.rows.current
        if (wanted := (row, row and row.answer)) != self._detail_for:
            self._detail_for = wanted
            self.detail.show(*(_parts(row) if row else ()))

    def _line(self, row: WireRow, width: int) -> Text:
        first, wide = row.first, width >= _WIDE
        who = first.process if wide else first.process.rpartition(" ")[0]
        left = Text.assemble(
            (f"{_clock(first)} ", "dim"),
            fitted(one_line(who, "dim"), 18 if wide else 7),
            fitted(one_line(first.server, "bold"), 11) if self._all else "",
            f" {_ARROWS[first.direction]} ",
            _label(row),
        )
        if first.direction is Direction.LOG:
            return left
        sizes = " ".join(f"{format_size(message.size):>7}" for message in row.messages)
        right = Text.assemble(
            ("error " * row.failed, "red"), _outcome(row), (f" {sizes:<15}", "dim")
        )
        return spread(left, right, width)


def _clock(message: WireMessage) -> str:
    return time.strftime("%H:%M:%S", time.localtime(message.time))


def _label(row: WireRow) -> Text:
    first = row.first
    if first.direction is Direction.LOG:
        return one_line(first.text, "dim", 300)
    name = one_line(first.method or f"answer to {first.id}", "" if row.is_request else "cyan")
    return Text.assemble(name, " ", one_line(first.subject, "blue"))


def _outcome(row: WireRow) -> Text:
    if row.ms is not None:
        return Text(duration(row.ms))
    if row.first.method == "subscriptions/listen":  # It is answered only when it ends.
        return Text("listening", "dim")
    return Text("no answer" if row.is_request else "", "yellow")


def _parts(row: WireRow) -> Iterator[Part]:
    for message in row.messages:
        kind = "logged" if message.direction is Direction.LOG else message.direction
        size = format_size(message.size) + ", of which this is the start" * message.cut
        yield Part(f"{kind} at {_clock(message)} ({message.process}), {size}\n", "bright_black")
        if message.direction is Direction.LOG or message.cut:
            yield Part(message.text)
        else:
            yield value_part(json.loads(message.text))
        yield Part("\n")
