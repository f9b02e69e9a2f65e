"""The Runs view: the list, the chosen run, and what can be done with it."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input, Static
from textual.worker import Worker

from workbench.errors import WorkbenchError
from workbench.runs import events
from workbench.runs.history import RunFilter
from workbench.runs.record import RunRecord, Status
from workbench.runs.stops import Trap
from workbench.tui import messages
from workbench.tui.approvals.asking import ALLOW, DENY, REVIEW
from workbench.tui.approvals.banner import ApprovalBanner
from workbench.tui.debug.desk import DebugDesk
from workbench.tui.debug.wording import where_it_stops
from workbench.tui.keys import action, key_of
from workbench.tui.runs import story
from workbench.tui.runs.charts import Charts
from workbench.tui.runs.detail import PAGE_KEYS, RunDetail
from workbench.tui.runs.filters import filter_picker
from workbench.tui.runs.listing import RunList
from workbench.tui.runs.result_tree import ResultDialog
from workbench.tui.text import one_line
from workbench.tui.view import View, styles
from workbench.tui.widgets import sharing
from workbench.tui.widgets.dialogs import Confirm, Viewer
from workbench.tui.widgets.opening import opened
from workbench.tui.widgets.rows import Rows

_ALERT_SECONDS = 30
_QUIET = events.Printed | events.Reached | events.CallProgressed | events.CallEnded


class RunsView(View):
    DEFAULT_CSS = styles(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [
        ALLOW,
        DENY,
        REVIEW,
        action("runs.arm", "b", "Stop next", "Stop the next agent script, or don't", show=True),
        action("runs.debug", "d", "Debug", "Debug this run: pause it, or replay it", show=True),
        action("runs.edit", "e", "Edit", "Copy this run to the editor", show=True),
        action("runs.filter", "f", "Filter", "Filter runs: agent, tool, status...", show=True),
        action("runs.cancel", "k,f8", "Cancel", "Cancel this run", show=True),
        action("runs.replay", "r", "Replay", "Replay this run from its recording", show=True),
        action("runs.charts", "t", "Charts", "Chart runs, failures and savings", show=True),
        action("runs.search", "slash", "Search", "Search runs' code and output", show=True),
        action("runs.promote", "ctrl+g", "Promote", "Promote this run to a skill", show=True),
        action("runs.trap", "B", "Stop where", "Stop the next agent script at..."),
        action("runs.value", "o", "Value", "Open this run's value as a tree"),
        action("runs.audit", "u", "Audit", "Audit: where do my tokens go?"),
        action("runs.copy", "y", "Copy", "Copy this run's record"),
        action("runs.export", "w", "Export", "Write this run's record to a file"),
        *PAGE_KEYS,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list, self.detail, self.desk = RunList(), RunDetail(), DebugDesk()
        self._news = Static(id="news")
        self._search = Input(
            placeholder="Part of an id, code, output or error", compact=True, id="search"
        )
        self._caught: str | None = None  # Stopped while the user was busy with something else.
        self._alert: str | None = None

    def compose(self) -> ComposeResult:
        yield from (self._news, self._search, self.list, self.detail, self.desk)

    def on_mount(self) -> None:
        self.bridge.subscribe(self)
        self.set_interval(_ALERT_SECONDS, self._catch_up)

    def enter(self) -> None:
        self._take_focus()
        self._catch_up()
        self.detail.show(self.detail.run_id)
        self._open_caught()

    def back(self) -> bool:
        if self.desk.debugger:
            self.attempt(self.desk.leave)
        elif self._search.display:
            self._search.value = ""
            self.on_input_submitted()
        elif self.has_class("zoomed"):
            self.remove_class("zoomed")
            self._take_focus()
        elif self.list.only != RunFilter():
            self.list.narrow_to(RunFilter())
        else:
            return False
        return True

    def show_run(self, run_id: str) -> None:
        self.list.point_at(run_id)
        self.detail.show(run_id)
        self.add_class("zoomed")
        self._take_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "answer":
            return self._banner.asking is not None
        if action == "cancel":
            return self._run_id in self.bridge.watcher.runs
        if self.desk.debugger:
            return action == "edit"
        about_a_run = ("debug", "edit", "replay", "promote", "value", "copy", "export", "page")
        return self._run_id is not None or action not in about_a_run

    def on_run_events(self, message: messages.RunEvents) -> None:
        if self.display:
            self.detail.hear(message.events)
        if not all(isinstance(it, _QUIET) for it in message.events):
            self._catch_up()
        if caught := self.desk.caught(message.events):
            self._caught = caught
            self._open_caught()

    def on_run_list_pointed(self, event: RunList.Pointed) -> None:
        self.detail.show(event.run_id)
        self.refresh_bindings()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if event.rows is self.list.rows:
            self.show_run(event.item.id)

    def on_debug_desk_changed(self) -> None:
        was, debugger = self.has_class("debugging"), self.desk.debugger
        self.set_class(debugger is not None, "debugging")
        if debugger:
            self.list.point_at(debugger.session.run_id)
            self.detail.show(debugger.session.run_id)
        if self.display and (was or debugger):
            self._take_focus()
        self._tell_news()
        self._open_caught()
        self.refresh_bindings()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._search:
            self.list.narrow_to(replace(self.list.only, text=event.value or None))

    def on_input_submitted(self) -> None:
        self._search.display = False
        self._take_focus()

    async def action_answer(self, how: str) -> None:
        await self._banner.action_answer(how)

    def action_arm(self) -> None:
        self.attempt(lambda: self.desk.arm(None if self.bridge.watcher.armed else Trap(True)))

    async def action_trap(self) -> None:
        await self.desk.ask_and_arm()

    def action_page(self, name: str) -> None:
        self.detail.turn_to(name)

    def action_audit(self) -> None:
        self.post_message(messages.ShowView("audit"))

    async def action_charts(self) -> None:
        await self.app.push_screen(Charts(self.list.only))

    def action_search(self) -> None:
        self.remove_class("zoomed")
        self._search.display, self._search.value = True, self.list.only.text or ""
        self.screen.set_focus(self._search)

    async def action_filter(self) -> None:
        def chosen(only: RunFilter | None) -> None:
            if only:
                self.remove_class("zoomed")
                self.list.narrow_to(only)
                self._take_focus()

        await self.app.push_screen(filter_picker(self.bench, self.list.only), chosen)

    def action_debug(self) -> None:
        self._with_run(lambda it: self.desk.open(it.id))

    def action_edit(self) -> None:
        async def work(it: RunRecord) -> None:
            self.post_message(messages.OpenInEditor(it.code, f"run {it.id}", it.args, it.id))

        self._with_run(work)

    async def action_promote(self) -> None:
        from workbench.tui.skills.promote import PromoteDialog

        async def work(it: RunRecord) -> None:
            if it.status is not Status.OK:
                raise WorkbenchError(
                    f"Only a run that succeeded can be promoted, and this one reads {it.status}."
                )
            await self.app.push_screen(PromoteDialog(it.id))

        await opened(self._with_run(work))

    async def action_cancel(self) -> None:
        async def work(it: RunRecord) -> None:
            detail = f"{it.agent or it.user}'s script ends now. Calls that it has made stay made."
            question = Confirm(f"Cancel run {it.id}?", detail, "Cancel it", "Let it run")
            if await self.app.push_screen_wait(question):
                await self.bridge.call(self.bridge.watcher.cancel(it.id))

        await opened(self._with_run(work))

    def action_replay(self) -> None:
        async def work(it: RunRecord) -> None:
            request = await asyncio.to_thread(self.bench.replay, it.id)
            self.post_message(messages.Confirmed(f"Replaying {it.id}."))
            run = await self.bridge.call(self.bench.start(request))
            parts = await asyncio.to_thread(story.replayed, await self.bridge.call(run.wait()))
            if self.display:
                self.app.push_screen(Viewer(f"Replay of {it.id}", *parts))

        self._with_run(work, "replay")

    async def action_value(self) -> None:
        async def work(it: RunRecord) -> None:
            self.app.push_screen(ResultDialog(f"The value of run {it.id}", it.value))

        await opened(self._with_run(work))

    def action_copy(self) -> None:
        async def work(it: RunRecord) -> None:
            sharing.copy(self, await asyncio.to_thread(_as_json, it))

        self._with_run(work)

    async def action_export(self) -> None:
        async def work(it: RunRecord) -> None:
            written = await asyncio.to_thread(_as_json, it)
            await opened(sharing.export(self, written, f"run-{it.id}.json"))

        await opened(self._with_run(work))

    @property
    def _banner(self) -> ApprovalBanner:
        return self.screen.get_child_by_type(ApprovalBanner)

    @property
    def _run_id(self) -> str | None:
        """The detail follows the cursor too late for a key that is typed ahead."""
        pointed = self.list.rows.current if self.list.rows.has_focus else None
        return pointed.id if pointed else self.detail.run_id

    def _with_run(
        self, work: Callable[[RunRecord], Awaitable[None]], group: str = ""
    ) -> Worker[None]:
        """The run is the one chosen now, whichever the list moves on to."""

        async def read_and_work() -> None:
            if run_id:
                await work((await self.detail.read(run_id))[0])

        run_id = self._run_id
        return self.attempt(read_and_work, group)

    def _take_focus(self) -> None:
        if self.desk.debugger:
            self.desk.debugger.focus()
        elif self.has_class("zoomed"):
            self.detail.take_focus()
        else:
            self.screen.set_focus(self.list.rows)

    def _open_caught(self) -> None:
        if (run_id := self._caught) is None:
            return
        busy = self.app.screen.is_modal or self._search.display or self.desk.holds_a_live_run
        if run_id not in self.bridge.watcher.runs:
            self._caught = None
        elif self.display and not busy:
            self._caught = None
            self.post_message(messages.Notice(""))
            self.attempt(lambda: self.desk.open(run_id))
        else:
            hint = f"An agent's script has stopped for you. {key_of('app.runs')} shows it."
            self.post_message(messages.Notice(hint))

    def _catch_up(self) -> None:
        async def look() -> None:
            self._alert = await asyncio.to_thread(self.bench.journal.alert)
            self._tell_news()

        if self.display:
            self.list.reload()
            self.attempt(look, "alert")
            self.refresh_bindings()

    def _tell_news(self) -> None:
        lines = []
        if self._alert:
            lines.append(
                one_line(f"{self._alert} {key_of('runs.filter')} filters for them.", "bold red")
            )
        if trap := self.bridge.watcher.armed:
            said = f"● The next agent script stops {where_it_stops(trap)}."
            keys = f" {key_of('runs.arm')} clears, {key_of('runs.trap')} changes"
            lines.append(Text.assemble(one_line(said, "yellow", 200), (keys, "bright_black")))
        self._news.display = bool(lines) and not self.desk.debugger
        self._news.update(Text("\n").join(lines))


def _as_json(record: RunRecord) -> str:
    return json.dumps(record.to_json(), indent=2, ensure_ascii=False) + "\n"
