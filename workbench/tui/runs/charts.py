"""Runs, failures and tokens saved over time, as bars."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from workbench.runs.model.record import RunFilter, RunStats
from workbench.runs.output.meter import total_saved
from workbench.text import plural
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.keys import action, hints
from workbench.tui.runs.filters import described
from workbench.tui.view import in_worker, styles
from workbench.tui.widgets.rows import spread

_REFRESH_SECONDS = 5


@dataclass(frozen=True)
class Period:
    name: str
    bars: int
    step: int  # Seconds.
    step_name: str


PERIODS = (
    Period("hour", 30, 120, "2 minutes"),
    Period("day", 24, 3600, "hour"),
    Period("month", 30, 86400, "day"),
)


def columns(values: Sequence[int], height: int, cell: int, colour: str) -> list[Text]:
    """Draw bars, top row first. Any non-zero value shows, and a negative one is red."""
    most = max(map(abs, values), default=0) or 1
    eighths = [value and max(round(8 * height * abs(value) / most), 1) for value in values]
    rows = []
    for level in reversed(range(height)):
        row = Text()
        for value, size in zip(values, eighths, strict=True):
            block = " ▁▂▃▄▅▆▇█"[min(max(size - 8 * level, 0), 8)]
            style = colour if value > 0 else "red" if value else "bright_black"
            mark = "·".center(cell - 1) if not value and not level else block * (cell - 1)
            row.append(f"{mark} ", style)
        rows.append(row)
    return rows


class _Bars(Widget):
    DEFAULT_CSS = styles(__file__)
    tallies: Sequence[RunStats] = ()
    period = PERIODS[1]

    def render(self) -> Text:
        width, period, tallies = self.size.width, self.period, self.tallies
        cell, height = max(width // period.bars, 2), max((self.size.height - 1) // 3 - 2, 1)
        runs, failed = [tally.runs for tally in tallies], [tally.failures for tally in tallies]
        saved = [tally.lean_saved for tally in tallies]
        lines: list[Text] = []
        for words, values, colour in (
            (plural(sum(runs), "run"), runs, "blue"),
            (f"{sum(failed):,} failed", failed, "red"),
            (total_saved(sum(saved)), saved, "green"),
        ):
            figure, _, name = words.partition(" ")
            total = Text.assemble(
                (figure, f"bold {colour if sum(values) >= 0 else 'red'}"), " ", name
            )
            peak = Text(f"peak {max(values, key=abs, default=0):,}", "bright_black")
            heading = spread(total, peak, cell * period.bars)
            lines += [heading, *columns(values, height, cell, colour), Text()]
        since = Text(f"a{'n' * (period.name == 'hour')} {period.name} ago", "bright_black")
        lines[-1] = spread(since, Text("now", "bright_black"), cell * period.bars)
        legend = f"A bar for each {period.step_name}."
        lines.append(Text(legend, "bright_black"))
        return Text("\n", no_wrap=True).join(lines)


class Charts(Dialog[None]):
    BINDINGS = [
        action(
            f"charts.{period.name}",
            str(at + 1),
            f"Chart the last {period.name}",
            does=f"period({at})",
        )
        for at, period in enumerate(PERIODS)
    ]

    def __init__(self, only: RunFilter) -> None:
        hint = hints({f"charts.{period.name}": period.name for period in PERIODS})
        super().__init__(f"Runs over time {described(only)}", hint, "large")
        self._only = only
        self._period = PERIODS[1]
        self._bars = _Bars()

    def content(self) -> ComposeResult:
        yield self._bars

    def on_mount(self) -> None:
        self._read()
        self.set_interval(_REFRESH_SECONDS, self._read)

    def action_period(self, at: int) -> None:
        self._period = PERIODS[at]
        self._read()

    @in_worker("tallies")
    async def _read(self) -> None:
        period = self._period
        # Without the extra second, the moment of the query would start one more bar.
        since = time.time() - period.bars * period.step + 1
        stats = await asyncio.to_thread(self.bench.runs.stats, since, period.step, self._only)
        self._bars.tallies, self._bars.period = stats[: period.bars], period
        self._bars.refresh()
