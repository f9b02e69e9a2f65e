"""The pane of a script's latest run: its table, output, calls and tokens."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.text import Text
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widget import Widget

from workbench.privacy.placeholders import PLACEHOLDER
from workbench.tui.keys import action, key_of
from workbench.tui.view import Connected, in_worker, opens_dialog
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.tab_strip import tab_strip
from workbench.tui.widgets.text_pane import TextPane
from workbench.tui.widgets.token_bars import TokenBars

if TYPE_CHECKING:
    from workbench.runs.model.record import Call, RunRecord
    from workbench.tables.rows import Table
    from workbench.tui.table.panel import TablePanel

_FIXED_TABS = ("Output", "Calls", "Tokens", "Agent")


def _step(id: str, key: str, label: str, by: int) -> BindingType:
    help = f"{label} of results"
    return action(id, key, label, help, show=by > 0, priority=True, does=f"step({by})")


def _tab(name: str, key: str, help: str) -> BindingType:
    return action(f"results.{name.lower()}", key, name, help, does=f"named_tab('{name}')")


class Results(Widget, Connected):
    """The tabs under the editor. Each tab's widget is created when it is first shown."""

    BINDINGS = [
        _step("results.next", "right", "Next tab", 1),
        _step("results.previous", "left", "Previous tab", -1),
        _tab("Table", "0", "Show the value's rows as a table"),
        _tab("Output", "1", "Show the output"),
        _tab("Calls", "2", "Show the calls"),
        _tab("Tokens", "3", "Show the tokens"),
        _tab("Agent", "4", "Show the output as an agent gets it"),
        _tab("Diff", "5", "Show how a replay differs from its run"),
        action("results.reveal", "m", "Reveal", "Reveal this output's masked values", show=True),
        action("results.explore", "v", "Value", "Explore the value as a tree", show=True),
        action("results.zoom", "z", "Zoom", "Give the results the whole view", show=True),
    ]

    class Zoomed(Message):
        """The user has toggled between the full-size results and the editor."""

    def __init__(self, *, recorded: bool) -> None:
        super().__init__(classes="pane")
        self.auto_links = False
        self._recorded = recorded
        self.output = TextPane(self._empty_hint)
        self.current = "Output"
        self._tabs: dict[str, Widget] = {"Output": self.output}
        self._calls: list[Call] = []
        self._record: RunRecord | None = None
        self._price: float | None = None
        self._masked = False
        self._status = Text()
        self._panel: TablePanel | None = None  # Kept between runs, with its sort and filter.
        self._rows: Table | None = None  # Of the latest run.
        self._lacks_value = False  # Rows are formatted as text only when Output is shown.

    @property
    def names(self) -> list[str]:
        names = dict.fromkeys(["Table", *_FIXED_TABS, *self._tabs])
        return [name for name in names if name != "Table" or self._rows]

    def compose(self) -> Iterable[Widget]:
        yield self.output

    def on_mount(self) -> None:
        self._retitle()

    def _empty_hint(self) -> str:
        run, replay, resume = (key_of(f"script.{name}") for name in ("run", "replay", "resume"))
        if self._recorded:
            hint = f"{run} runs it afresh. {replay} replays its last run. {resume} repeats no call."
        else:
            hint = f"{run} runs the script. {key_of('script.open')} has more examples."
        return f"{hint}\n{key_of('app.back')} moves between the editor and this pane."

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "step":  # In a table, the arrows move between columns.
            return not (self._panel and self._panel.has_focus_within)
        if action == "named_tab":
            return parameters[0] in self.names
        if action == "reveal":
            return self._record is not None and self._masked
        return action != "explore" or (self._record is not None and self._record.value is not None)

    def begin(self) -> None:
        self.output.empty, self.output.value = "", None
        self.output.show()
        self._calls, self._record, self._rows, self._lacks_value = [], None, None, False
        self.workers.cancel_group(self, "value")
        if self.current == "Table":
            self._switch("Output")
        if diff := self._tabs.pop("Diff", None):
            if self.current == "Diff":
                self._switch("Output")
            diff.remove()
        self._fill()

    def show_calls(self, calls: "Iterable[Call]") -> None:
        self._calls = list(calls)
        self._fill()

    def show_record(self, record: "RunRecord", price: float | None) -> None:
        self._record, self._price, self.output.value = record, price, record.value
        self._masked = any(map(PLACEHOLDER.search, (record.output, self.output.text)))
        self.show_calls(record.calls)
        self.refresh_bindings()

    async def show_table(self, record: "RunRecord", rows: "Table") -> None:
        """Show the rows of the record's value, under its prints. Call it after `show_record`."""
        from workbench.tui.runs.summary import beside_table
        from workbench.tui.table.panel import TablePanel

        if self._panel is None:
            self._panel = TablePanel()
            await self._add("Table", self._panel)
        if not self._panel.is_attached:  # The app is closing.
            return
        self._rows, self._lacks_value = rows, True
        self._masked = self._masked or self.bench.runs.masks(record)
        self._panel.show(rows, *beside_table(record))
        self._switch("Table" if self.current == "Output" else self.current)
        self.refresh_bindings()

    def show_status(self, status: Text) -> None:
        self._status = status
        self._show_subtitle()

    def on_table_panel_changed(self) -> None:
        self._show_subtitle()

    async def show_comparison(self, parts: list[Part]) -> None:
        await self._add("Diff", pane := TextPane())
        pane.show(*parts)

    async def _add(self, name: str, widget: Widget) -> None:
        widget.display = False
        self._tabs[name] = widget
        await self.mount(widget)
        self._retitle()

    async def select(self, name: str, *, focus: bool = False) -> None:
        if name not in self._tabs:
            await self._add(name, self._create_tab(name))
        self._switch(name)
        if focus:
            self.take_focus()

    def take_focus(self) -> None:
        tab = self._tabs[self.current]
        inside = (child for child in tab.walk_children(Widget, with_self=True) if child.focusable)
        self.screen.set_focus(next(inside, None))

    async def action_tab(self, at: int) -> None:
        await self.select(self.names[at], focus=True)

    async def action_named_tab(self, name: str) -> None:
        await self.select(name, focus=True)

    async def action_step(self, by: int) -> None:
        await self.action_tab((self.names.index(self.current) + by) % len(self.names))

    def action_explore(self) -> None:
        from workbench.tui.runs.result_tree import ResultDialog

        if self._record:
            self.app.push_screen(ResultDialog("The value", self._record.value))

    @opens_dialog
    async def action_reveal(self) -> None:
        from workbench.tui.dialogs.reveal import show_revealed
        from workbench.tui.table.reveal import show_revealed_table

        if self.current == "Table" and self._record:
            await show_revealed_table(self, self._record)
        else:
            pane = self._agent_output if self.current == "Agent" else self.output
            await show_revealed(self, pane.text)

    def action_zoom(self) -> None:
        self.post_message(self.Zoomed())

    def _switch(self, name: str) -> None:
        focused, self.current = self.has_focus_within, name
        self._tabs[name].display = True
        if focused:
            self.take_focus()
        for other, widget in self._tabs.items():
            widget.display = other == name
        self._fill()

    def _create_tab(self, name: str) -> Widget:
        if name == "Calls":
            from workbench.tui.widgets.calls_table import CallsTable

            self._table: CallsTable = CallsTable()
            return self._table
        if name == "Tokens":
            self._bars = TokenBars()
            return VerticalScroll(self._bars)
        hint = "What an agent would read. {} runs the script."
        self._agent_output = TextPane(lambda: hint.format(key_of("script.run")))
        return self._agent_output

    def _fill(self) -> None:
        record = self._record
        if self.current == "Calls":
            self._table.show(self._calls)
        elif self.current == "Tokens":
            self._bars.show(record, self._price)
        elif self.current == "Agent":
            self._agent_output.show(record.output if record else "")
        elif self.current == "Output" and self._lacks_value and record:
            self._lacks_value = False
            self._append_value(record)
        self._retitle()
        self._show_subtitle()

    @in_worker("value")
    async def _append_value(self, record: "RunRecord") -> None:
        from workbench.tui.runs.summary import ending

        self.output.append(*await asyncio.to_thread(list, ending(record)), follow=False)

    def _show_subtitle(self) -> None:
        rows = [self._panel.status] if self._panel and self.current == "Table" else []
        self.border_subtitle = Text(" · ").join([*rows, self._status])

    def _retitle(self) -> None:
        count = f" {len(self._calls):,}" if self._calls else ""
        labels = [name + count * (name == "Calls") for name in self.names]
        self.border_title = tab_strip(labels, self.names.index(self.current), "tab", 200)
