"""One session's timeline: a row for each request, with its outcome, its waste and its tokens."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from workbench.runs.model.session import Session, Step, StepStatus
from workbench.runs.output import timeline
from workbench.text import plural
from workbench.tui.text import one_line, status_colour
from workbench.tui.view import Connected
from workbench.tui.widgets.rows import Rows, fitted, spread
from workbench.tui.widgets.token_bars import bar

_FIRST_READ = 100  # Steps. The latest are shown at once, and the earlier ones follow.
_READ = 1000


class Timeline(Vertical, Connected):
    """Lists a session's steps. On the last row, the cursor follows new ones."""

    @dataclass
    class Highlighted(Message):
        """The cursor is on another step, or its step has changed."""

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.session: Session | None = None
        self.rows: Rows[Step] = Rows(self._line)
        self._largest = 1
        self._announced: tuple[str, Step | None] | None = None
        self._earliest = 1  # The steps before this one have not been read yet.

    def compose(self) -> ComposeResult:
        yield self.rows

    def show(self, session: Session | None) -> None:
        """Open a session, or bring the open one up to date."""
        if session == self.session:
            return
        if session is None or self.session is None or session.id != self.session.id:
            self._earliest = max(session.steps - _FIRST_READ, 0) + 1 if session else 1
            self._largest = 1
            self.rows.show((), 0)
            self._announce()
        self.session = session
        self.border_title = self.border_subtitle = ""
        self.attempt(self._read, "timeline")

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()
        self._announce()

    async def _read(self) -> None:
        if (session := self.session) is None:
            return
        self.border_title = one_line(f"{session.agent}, {timeline.period(session)}")
        self.border_subtitle = one_line(timeline.totals(session))
        read, known = self.bench.sessions.steps, self.rows.items
        running = (step.number for step in known if step.status is StepStatus.RUNNING)
        first = next(running, known[-1].number + 1 if known else self._earliest)
        latest = await asyncio.to_thread(read, session, first)
        self._place([*(step for step in known if step.number < first), *latest], latest)
        while self._earliest > 1:
            first = max(self._earliest - _READ, 1)
            earlier = await asyncio.to_thread(read, session, first, self._earliest - 1)
            self._earliest = first if earlier else 1
            self._place([*earlier, *self.rows.items], earlier, len(earlier))
        if self.rows.items and (pruned := self.rows.items[0].number - 1):
            totals = f"{timeline.totals(session)}; {plural(pruned, 'early one')} pruned"
            self.border_subtitle = one_line(totals)

    def _place(self, steps: Sequence[Step], new: Sequence[Step], above: int = 0) -> None:
        rows, top = self.rows, self.rows.scroll_offset.y
        following = rows.cursor >= len(rows.items) - 1
        self._largest = max([self._largest, *(step.tokens for step in new)])
        rows.show(steps, len(steps) if following else rows.cursor + above)
        if above:
            rows.scroll_to(y=top + above, animate=False, force=True, immediate=True)
        rows.reveal()
        self._announce()

    def _announce(self) -> None:
        now = (self.session.id, self.rows.current) if self.session else None
        if now != self._announced:
            self._announced = now
            self.post_message(self.Highlighted())

    def _line(self, step: Step, width: int) -> Text:
        wide, digits = width >= 98, len(str(self.session.steps if self.session else 0))
        colour = "yellow" if step.waste and step.status is StepStatus.OK else ""
        colour = colour or ("" if step.status is StepStatus.OK else status_colour(step.status))
        left = Text.assemble(
            (f" {step.number:>{digits}} {timeline.clock(step.started)} ", "bright_black"),
            (f"{step.kind:<8} ", "cyan"),
            one_line(step.subject),
        )
        length = 16 if wide else 6
        right = Text.assemble(
            fitted(one_line(timeline.outcome_with_waste(step), colour), 26 if wide else 19),
            f"{step.tokens:>7,} ",
            (
                (bar(step.tokens, self._largest, length) if step.tokens else "").ljust(length),
                "yellow" if step.waste else "blue",
            ),
        )
        return spread(left, right, width)
