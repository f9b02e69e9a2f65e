"""The Audit view: where tokens go, by the journal or by agents' logs."""

import asyncio
import threading

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from workbench.audit import output
from workbench.audit.model import AuditCancelled, Progress, Report
from workbench.text import plural
from workbench.tui.audit.findings import Line, lines_of
from workbench.tui.audit.sources import Sources, sources_form
from workbench.tui.dialogs.basic import Choose
from workbench.tui.keys import action, key_of
from workbench.tui.messages import OpenInEditor
from workbench.tui.text import one_line
from workbench.tui.view import View, in_worker, opens_dialog, styles
from workbench.tui.widgets import clipboard
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.token_bars import bar

_EXPORTS = {"Markdown": (output.markdown, "audit.md"), "CSV": (output.spreadsheet, "audit.csv")}
_METER = 30


class AuditView(View):
    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("audit.draft", "e", "Draft", "Turn this chain into a draft script", show=True),
        action(
            "audit.choose", "l", "Logs, compare", "Audit logs, or compare two periods", show=True
        ),
        action("audit.export", "w", "Export", "Write the audit to a file", show=True),
        action("audit.again", "r", "Refresh", "Audit the same again", show=True),
        action("audit.copy", "y", "Copy", "Copy the audit as Markdown", show=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.report: Report | None = None
        self._sources = Sources()
        self._audited = Sources(by=None)
        self._form: dict[str, str] = {}
        self._unfolded: set[str] = set()
        self._cancel: threading.Event | None = None  # While an audit is under way.
        self._box = Vertical(classes="pane")
        self._summary = Static(id="summary")
        self._rows: Rows[Line] = Rows(lambda line, width: Text.assemble(" ", line.text))

    def compose(self) -> ComposeResult:
        with self._box:
            yield from (self._summary, self._rows)

    def enter(self) -> None:
        self.screen.set_focus(self._rows)
        if self._cancel is None and not (self._sources.logs or self._sources.before):
            self.action_again()

    def back(self) -> bool:
        if self._cancel:
            self._cancel.set()
        return self._cancel is not None

    def on_resize(self) -> None:
        self._draw()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if event.item.chain:
            self.action_draft()
        elif event.item.more_of:
            self._unfolded.add(event.item.more_of)
            self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "draft":
            return bool(self.report and self.report.chains)
        return self.report is not None or action not in ("export", "copy")

    def action_again(self) -> None:
        self.attempt(self._audit, "audit")

    async def action_choose(self) -> None:
        def chosen(sources: Sources | None) -> None:
            if sources:
                self._sources = self._audited = sources
                self._form, self.report = form.values, None
                self._unfolded.clear()
                self.action_again()

        form = sources_form(self.bench.project.root, self._form, self.bench.audit.log_folders())
        await self.app.push_screen(form, chosen)

    @in_worker()
    async def action_draft(self) -> None:
        """Open a draft script of the chain under the cursor, or else of the heaviest."""
        if self.report and self.report.chains:
            line = self._rows.current
            chain = (line and line.chain) or self.report.chains[0]
            code = await asyncio.to_thread(self.bench.audit.draft, chain)
            self.post_message(OpenInEditor(code, "draft"))

    def action_copy(self) -> None:
        if self.report:
            clipboard.copy(self, output.markdown(self.report))

    @opens_dialog
    async def action_export(self) -> None:
        form = await self.app.push_screen_wait(Choose("Export the audit as", "", *_EXPORTS))
        if form and self.report:
            write, name = _EXPORTS[form]
            await self.shell.export(write(self.report), name)

    async def _audit(self) -> None:
        sources, latest = self._sources, [Progress(0, None)]
        self._cancel = cancel = threading.Event()

        def note(progress: Progress) -> None:
            latest[0] = progress

        self._draw()
        self._summary.update(_meter(latest[0]))
        clock = self.set_interval(0.2, lambda: self._summary.update(_meter(latest[0])))
        try:
            agents = () if sources.logs else await asyncio.to_thread(self.bench.runs.agents)
            self._audited = sources = sources.narrowed(agents)
            asked = sources.logs, sources.scope, sources.before, note, cancel, sources.by
            self.report = await asyncio.to_thread(self.bench.audit.report, *asked)
        except AuditCancelled:
            pass
        finally:
            cancel.set()  # Or the thread would outlive the app, or the audit that replaced it.
            clock.stop()
            if self._cancel is cancel and self.is_running:
                self._cancel = None
                self._draw()

    def on_keys_rebound(self) -> None:
        self._draw()

    def _draw(self) -> None:
        report = self.report
        self._box.border_title = one_line(f"Where the tokens go: {self._audited.name}")
        width = (self.size.width or self.app.size.width) - 5
        self._rows.show(list(lines_of(report, self._unfolded, width)) if report else ())
        if self._cancel is None:
            again, logs = key_of("audit.again"), key_of("audit.choose")
            unfinished = f"The audit did not finish. {again} tries again, {logs} chooses logs."
            summary = one_line(output.summary(report), "blue") if report else Text(unfinished)
            self._summary.update(summary)
        self.refresh_bindings()


def _meter(progress: Progress) -> Text:
    cancel = (f"  {key_of('app.back')} cancels", "bright_black")
    if not progress.total:
        calls = plural(progress.done, "call") if progress.done else ""
        return Text.assemble(f"Reading… {calls}", cancel)
    done = bar(progress.done, progress.total, _METER).ljust(_METER, "·")
    read = f" {progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB"
    return Text.assemble((done, "blue"), read, cancel)
