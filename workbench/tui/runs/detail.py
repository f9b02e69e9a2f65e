"""One run, live or finished: its code, and its table, output, calls and tokens."""

import asyncio
import time

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from workbench.privacy.placeholders import PLACEHOLDER
from workbench.runs.model import events
from workbench.runs.model.debug import SCRIPT
from workbench.runs.model.record import CallStatus, RunRecord
from workbench.tables.rows import find_rows
from workbench.text import compact
from workbench.tui.debug.source import SourceView
from workbench.tui.keys import action, key_of
from workbench.tui.runs import summary
from workbench.tui.runs.result_tree import open_call
from workbench.tui.table.panel import TablePanel
from workbench.tui.text import duration, one_line, progress_text, status_colour
from workbench.tui.view import Connected, in_worker, styles
from workbench.tui.widgets.calls_table import CallsTable
from workbench.tui.widgets.tab_strip import TabbedPane, TabClicked, tab_strip
from workbench.tui.widgets.text_pane import TextPane
from workbench.tui.widgets.token_bars import TokenBars

PAGES = {
    "table": "Table",
    "output": "Output",
    "calls": "Calls",
    "tokens": "Tokens",
    "seen": "Agent saw",
}
PAGE_KEYS: list[BindingType] = [
    action(f"runs.{name}", str(at), label, f"Show a run's page: {label}", does=f"page('{name}')")
    for at, (name, label) in enumerate(PAGES.items())
]
_DEBOUNCE = 0.04  # Seconds, so that a run which the cursor only passes is not read.
_ROOM_BESIDE = 100  # Columns.
_ROOM_ABOVE = 15  # Rows.


class RunDetail(Container, Connected):
    DEFAULT_CSS = styles(__file__)

    def __init__(self) -> None:
        super().__init__()
        self.run_id: str | None = None
        self.record: RunRecord | None = None  # Once it has been read.
        self._page = "output"
        self._chosen = "table"  # The page to show. A run that has no rows shows its output instead.
        self._has_rows = False
        self._tabled: str | None = None  # The ended run whose rows have been looked for.
        self._table = TablePanel()
        self._progress: events.CallProgressed | None = None
        self._code = SourceView(id="code", classes="pane")
        self._box = TabbedPane(id="pages", classes="pane")
        self._output, self._seen, self._real = TextPane(), TextPane(), TextPane()
        self._calls = CallsTable()
        self._bars, self._facts = TokenBars(), Static(id="facts")
        self._pages: dict[str, Widget] = {
            "table": self._table,
            "output": self._output,
            "calls": self._calls,
            "tokens": VerticalScroll(self._bars, self._facts, id="tokens"),
            "seen": Horizontal(self._seen, self._real, id="seen"),
        }

    def compose(self) -> ComposeResult:
        yield self._code
        with self._box:
            yield from self._pages.values()

    def on_mount(self) -> None:
        self.show_page(self._chosen)

    def on_resize(self) -> None:
        self._arrange()

    def on_calls_table_chosen(self, event: CallsTable.Chosen) -> None:
        if record := self.record:
            self.attempt(lambda: open_call(self, record.id, event.call), "call")

    def on_tab_clicked(self, message: TabClicked) -> None:
        self.show_page(self._names[message.index])

    def take_focus(self) -> None:
        inner = {"seen": self._seen, "table": self._table.grid}
        self.screen.set_focus(inner.get(self._page, self._pages[self._page]))

    def on_table_panel_changed(self) -> None:
        self._retitle()

    @property
    def _names(self) -> list[str]:
        return [name for name in PAGES if name != "table" or self._has_rows]

    def show_page(self, page: str) -> None:
        self._chosen, page = page, page if page in self._names else "output"
        if (page == "seen") != (self._page == "seen"):
            self.call_later(lambda: self.show(self.run_id))
        focused, self._page = self.has_focus_within, page
        for name, widget in self._pages.items():
            widget.display = name == page
        if focused:
            self.take_focus()
        self._retitle()
        self._arrange()

    def show(self, run_id: str | None) -> None:
        if run_id != self.run_id:
            self.run_id, self.record, self._progress = run_id, None, None
        self.visible = run_id is not None
        if run_id:
            self._load(run_id)

    def follow(self, batch: list[events.Event]) -> None:
        for event in batch:
            if isinstance(event, events.CallProgressed) and event.run_id == self.run_id:
                self._progress = event
        if any(event.run_id == self.run_id for event in batch):
            self.show(self.run_id)

    async def read(self, run_id: str) -> tuple[RunRecord, int | None]:
        """Return a run's current record, and the line to mark."""

        def live() -> tuple[RunRecord, int | None] | None:
            if (run := self.bridge.watcher.runs.get(run_id)) is None:
                return None
            own = [at.line for at in run.stop.stack if at.file == SCRIPT] if run.stop else []
            return run.record(), own[-1] if own else run.line

        if snapshot := await self.bridge.ask(live):
            return snapshot
        await asyncio.sleep(_DEBOUNCE)
        record = await asyncio.to_thread(self.bench.runs.get, run_id, reveal=True)
        return record, record.error.line if record.error else None

    @in_worker("load")
    async def _load(self, run_id: str) -> None:
        record, line = await self.read(run_id)
        live = record.status.live
        await self._show_rows(record)
        dense = self._page == "seen"
        parts = [] if live else await asyncio.to_thread(summary.outcome, record, dense=dense)
        previous, self.record = self.record, record
        self._code.read(record.code)
        self._code.mark(line, status_colour(record.status))
        self._calls.show(record.calls)
        self._output.value = self._real.value = record.value
        self._output.empty = "Nothing printed yet." if live else "It gave no output."
        self._seen.empty = self._real.empty = "It is answered when the run ends." if live else ""
        if live:
            shown = self._output.text if previous else None
            if shown is None or not record.stdout.startswith(shown):
                self._output.show()
            self._output.append(record.stdout[self._output.length :])
        else:
            self._output.show(*parts)
            if record.error:
                self._output.action_scroll_end()
        self._seen.show(*summary.as_seen(record.output))
        self._real.show(*parts)
        self._seen.border_title = one_line(
            f"{record.agent or 'an agent'}, privacy {record.privacy}"
        )
        price = self.bench.settings.prices.input_per_million
        self._bars.show(None if live else record, price)
        self._facts.update(_facts(record))
        self._retitle()
        self._arrange()

    async def _show_rows(self, record: RunRecord) -> None:
        if record.status.live or record.id != self._tabled:
            rows = await asyncio.to_thread(find_rows, record.value) if record.value else None
            self._has_rows = rows is not None
            self._tabled = None if record.status.live else record.id
            if rows:
                self._table.show(rows, *summary.beside_table(record))
            if self._chosen == "table" and (self._page == "table") != self._has_rows:
                self.show_page("table")

    def on_keys_rebound(self) -> None:
        self._retitle()

    def _retitle(self) -> None:
        record = self.record
        calls = f" ({len(record.calls):,})" if record and record.calls else ""
        labels = [
            f"{key_of(f'runs.{name}')} {label}{calls * (name == 'calls')}"
            for name, label in PAGES.items()
            if name in self._names
        ]
        masked = record and PLACEHOLDER.search(record.output)
        hint = f" · {key_of('runs.reveal')} reveal" if masked else ""
        self._real.border_title = one_line(f"the real thing{hint}")
        self._box.border_title = tab_strip(labels, self._names.index(self._page), "tab", 76)
        if record:
            self._code.border_title = one_line(f"{record.agent or record.user}'s {record.kind}")
            self._box.border_subtitle = self._state(record)

    def _state(self, record: RunRecord) -> Text:
        state = Text.assemble(f"{record.id} · ", (record.status, status_colour(record.status)))
        if not record.status.live:
            rows = [self._table.status] * (self._page == "table")
            return Text(" · ").join([*rows, state + Text(f", {duration(record.ms)}")])
        running = [call for call in record.calls if call.status is CallStatus.RUNNING]
        progress, doing = self._progress, running[-1].tool if running else ""
        for call in running:
            if progress and progress.number == call.number:
                done = progress_text(progress.done, progress.total)
                doing = f"{call.tool} {done} {progress.message or ''}"
        return state + Text(" · ") + one_line(doing, width=50) if doing else state

    def _arrange(self) -> None:
        """Hide the code if room is short, unless the run is live."""
        beside = self.size.width >= _ROOM_BESIDE and self._page == "output"
        live = self.record is not None and self.record.status.live
        self.set_class(beside, "beside")
        has_room = beside or self.size.height >= _ROOM_ABOVE
        self._code.display = self._page != "seen" and (has_room or live)


def _facts(record: RunRecord) -> Text:
    facts = {
        "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.started)),
        "by": " for ".join(filter(None, [record.agent, record.user])),
        "sha256": record.sha256,
        "args": record.args and compact(record.args),
        "skills": ", ".join(record.skills),
        "follows": record.parent and f"run {record.parent}",
        "dry run": record.dry_run and "only calls marked read-only were made",
    }
    return Text("\n").join(
        Text.assemble((f"{name:<8}", "dim"), one_line(fact, width=300))
        for name, fact in facts.items()
        if fact
    )
