"""The dialog that draws a table's columns as bars, a line, a scatter or a histogram."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from workbench.errors import WorkbenchError
from workbench.tables.chart import Bar, Bars, Chart, ChartKind, figures
from workbench.tables.rows import Table
from workbench.tui.dialogs.basic import Dialog
from workbench.tui.keys import action, hints
from workbench.tui.table.plot import BarScale, colour_of, plot
from workbench.tui.text import one_line
from workbench.tui.view import in_worker, styles
from workbench.tui.widgets.rows import Rows


class ChartDialog(Dialog[None]):
    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "Rows"
    BINDINGS = [
        *(
            action(f"chart.{kind}", str(at), f"Draw it as {kind}", does=f"kind('{kind}')")
            for at, kind in enumerate(ChartKind, 1)
        ),
        action("chart.next", "right", "Chart by the next column", priority=True, does="by(1)"),
        action("chart.previous", "left", "Chart by the one before", priority=True, does="by(-1)"),
    ]

    def __init__(self, table: Table, chart: Chart) -> None:
        kinds = hints({f"chart.{kind}": kind for kind in ChartKind})
        super().__init__("Chart", f"{kinds} · ←→ by column", "large")
        self._table = table
        self._chart = chart
        self._scale: BarScale | None = None
        self._legend = Static(id="legend")
        self._lines: Rows[Bar | Text] = Rows(self._line)

    def content(self) -> Iterable[Widget]:
        yield from (self._legend, self._lines)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_kind(self, kind: str) -> None:
        self._chart = replace(self._chart, kind=ChartKind(kind))
        self._draw()

    def action_by(self, step: int) -> None:
        chart = self._chart
        names = [*(name for name in self._table.columns if name not in chart.values), None]
        by = names[(names.index(chart.by) + step) % len(names)]
        kind = ChartKind.BARS if chart.kind is ChartKind.HISTOGRAM else chart.kind
        self._chart = replace(chart, kind=kind, by=by)
        self._draw()

    @in_worker("draw")
    async def _draw(self) -> None:
        chart = self._chart
        try:
            drawn = await asyncio.to_thread(figures, self._table, chart)
        except WorkbenchError as error:
            self.retitle(chart.kind.capitalize())
            self._legend.update("")
            self._lines.empty = one_line(error).plain
            self._lines.show([])
            return
        lines: Iterable[Bar | Text]
        if isinstance(drawn, Bars):
            self._scale, lines = await asyncio.to_thread(BarScale, drawn), drawn.bars
        else:
            lines = await asyncio.to_thread(
                plot, drawn, *self._lines.scrollable_content_region.size
            )
        self.retitle(f"{chart.kind.capitalize()}: {drawn.title}")
        names = (one_line(f"■ {name}", colour_of(at), 30) for at, name in enumerate(drawn.series))
        self._legend.update(Text("  ").join(names if len(drawn.series) > 1 else ()))
        self._lines.set_class(not isinstance(drawn, Bars), "plot")
        self._lines.show(list(lines), 0)

    def _line(self, item: Bar | Text, width: int) -> Text:
        if isinstance(item, Text):
            return item
        assert self._scale is not None
        return self._scale.draw(item, width)
