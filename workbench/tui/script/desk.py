"""One open script at work: its editor, its results, and the ways to run it."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING

from textual.containers import Container, Vertical
from textual.widget import Widget

from workbench.errors import WorkbenchError
from workbench.tui.keys import key_of
from workbench.tui.messages import Notice
from workbench.tui.script.assistant import Assistant, Offers
from workbench.tui.script.document import Script
from workbench.tui.script.editor import Editor
from workbench.tui.script.results import Results
from workbench.tui.text import plain
from workbench.tui.view import Connected
from workbench.tui.widgets.parts import Part
from workbench.tui.widgets.token_bars import TokenBars

if TYPE_CHECKING:
    from workbench.runs.record import RunRecord
    from workbench.runs.request import RunRequest
    from workbench.tui.script.running import Running
    from workbench.tui.widgets.calls_table import CallsTable


class How(StrEnum):
    RUN = ""
    DEBUG = "debug"
    DRY = "dry run"
    REPLAY = "replay"
    LIVE = "live replay"
    RESUME = "resumed"


class Desk(Widget, Connected):
    def __init__(self, script: Script) -> None:
        super().__init__(classes="fresh")
        self.script = script
        self.editor = Editor(script)
        self.offers = Offers()
        self.assistant = Assistant(self.editor, self.offers)
        self.frame = Vertical(self.editor, self.assistant, classes="pane frame")
        self.frame.auto_links = False
        self.results = Results()
        self.bars = TokenBars()
        self.panes = Container(self.frame, Vertical(self.results, classes="side"), classes="panes")
        self.busy = False
        self.record: RunRecord | None = None
        self._ran = ""  # The code of `record`, unmasked.
        self._current: Running | None = None

    def compose(self) -> Iterable[Widget]:
        yield from (self.panes, self.bars, self.offers)

    def on_mount(self) -> None:
        self.assistant.edited()

    def on_text_area_changed(self) -> None:
        self.assistant.edited()

    def on_text_area_selection_changed(self) -> None:
        self.assistant.moved()

    def on_descendant_blur(self) -> None:
        self.assistant.dismiss()

    def on_editor_breakpoints_changed(self) -> None:
        if self._current:
            self.attempt(self._current.update_trap)

    def on_calls_table_chosen(self, message: "CallsTable.Chosen") -> None:
        from workbench.tui.runs.result_tree import open_call

        run = self._current and self._current.run
        if record := run.opening if run else self.record:
            self.attempt(lambda: open_call(self, record.id, message.call))

    def edit(self) -> None:
        self.panes.remove_class("zoomed")
        self.screen.set_focus(self.editor)

    def enter(self) -> None:
        """Focus the debugger if there is one, and else the editor."""
        if panels := self.query("DebugPanel"):
            panels.first().focus()
        else:
            self.edit()

    def start(self, how: How) -> None:
        self.editor.sync()
        self.assistant.dismiss()
        if self.busy:
            self.post_message(Notice(f"It is still running. {key_of('script.stop')} stops it."))
        elif how in (How.REPLAY, How.LIVE, How.RESUME) and not self.script.recording:
            self.post_message(Notice(f"It has no run to go by. {key_of('script.run')} makes one."))
        else:
            self._set_busy(True)
            self.results.begin()
            self.remove_class("fresh")
            self.bars.show(None)
            self.results.show_status(plain("starting", "cyan"))
            self.editor.annotate("run", {})
            code = self.script.code
            self.attempt(lambda: self._run(code, how), "run")

    def stop(self) -> None:
        if self._current and self._current.run:
            self.attempt(self._current.cancel)
        elif self.busy:
            self.workers.cancel_group(self, "run")
            self.results.show_status(plain("cancelled", "dim"))
            self._set_busy(False)

    def promotable(self) -> str:
        """The id of the successful run of the script as it stands."""
        record, key = self.record, key_of("script.run")
        if record is None or self._ran != self.editor.code or record.status != "ok":
            raise WorkbenchError(f"A skill is made from a successful run. {key} runs the script.")
        return record.id

    async def _run(self, code: str, how: How) -> None:
        from workbench.tui.script import report
        from workbench.tui.script.running import Running

        running = self._current = Running(self.editor, self.results, how)
        await self.mount(running)
        self.record = None
        try:
            request = await asyncio.to_thread(self._request, code, how)
            record = await running.perform(request, first_line=how is How.DEBUG)
            if how in (How.REPLAY, How.LIVE) and (earlier := self.script.recording):

                def compare() -> list[Part]:
                    before = self.bench.shown(self.bench.journal.record(earlier))
                    return list(report.comparison(before, record))

                if not record.error:
                    await self.results.show_comparison(await asyncio.to_thread(compare))
            elif how is not How.DRY and (record.calls or record.status == "ok"):
                self.script.recording = record.id
            self.record, self._ran = record, code
            price = self.bench.settings.prices.input_per_million
            self.bars.show(record.tokens, price)
            self.bars.display = record.compares
        except WorkbenchError as error:
            self.results.output.append(Part(f"{error}\n", "red"))
            self.results.show_status(plain("failed", "red"))
            await self.results.select("Output")
        finally:
            self._current = None
            if self.app.is_running:
                running.remove()
                self._set_busy(False)

    def _request(self, code: str, how: How) -> "RunRequest":
        from workbench.runs.request import RunRequest

        script, earlier = self.script, self.script.recording or ""
        if how in (How.REPLAY, How.LIVE):
            request = self.bench.replay(earlier, code, live=how is How.LIVE)
            return replace(request, args=script.args) if script.args else request
        request = RunRequest(code, script.args, dry_run=how is How.DRY)
        return self.bench.resume(earlier, request) if how is How.RESUME else request

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self.refresh_bindings()
