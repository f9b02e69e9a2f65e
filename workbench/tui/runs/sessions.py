"""Agents' sessions in the Runs view: their list, the chosen one's timeline, and one step of it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from workbench.runs.model.session import Exchange, Session, Step, StepKind
from workbench.runs.output import timeline
from workbench.text import plural
from workbench.tui.dialogs.basic import Viewer
from workbench.tui.keys import action, key_of
from workbench.tui.messages import SearchTools
from workbench.tui.runs.timeline import Timeline
from workbench.tui.text import one_line
from workbench.tui.view import Connected, in_worker, opens_dialog, styles
from workbench.tui.widgets import clipboard
from workbench.tui.widgets.rows import Rows, fitted, spread
from workbench.tui.widgets.styled_text import Part, value_part
from workbench.tui.widgets.text_pane import TextPane

_POLL_SECONDS = 0.5  # A search is no run, so no event tells of it.
_LISTED = 500
_SCRIPTS = (StepKind.SCRIPT, StepKind.RESUME, StepKind.WAIT)


@dataclass(frozen=True)
class _Row:
    session: Session
    leads: bool  # Whether it is the first of its agent's.


class _SessionRows(Rows[_Row]):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(_line)
        self._timeline = timeline

    def action_choose(self) -> None:
        # At once, since the keys typed ahead would overtake a message.
        self.screen.set_focus(self._timeline.rows)


class Sessions(Vertical, Connected):
    """Lists the sessions above a timeline. On the top row, the cursor follows new ones."""

    DEFAULT_CSS = styles(__file__)
    BINDINGS = [
        action("sessions.read", "o", "Read", "Read this step's request and answer", show=True),
        action("sessions.export", "w", "Export", "Write this timeline as Markdown", show=True),
        action("sessions.copy", "y", "Copy", "Copy this timeline as Markdown", show=True),
    ]

    @dataclass
    class RunChosen(Message):
        run_id: str
        is_script: bool

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline()
        self.rows = _SessionRows(self.timeline)
        self.step = TextPane("The request and the answer of the step under the cursor.")
        self._list = Vertical(self.rows, id="sessions", classes="pane")
        self._in_timeline = False

    def compose(self) -> ComposeResult:
        yield from (self._list, self.timeline, self.step)

    def on_mount(self) -> None:
        self.step.add_class("pane")
        self._list.border_title = "Sessions"
        self._polling = self.set_interval(_POLL_SECONDS, self.reload, pause=True)

    def on_show(self) -> None:
        self._polling.resume()

    def on_hide(self) -> None:
        self._polling.pause()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._in_timeline = event.widget is not self.rows

    def take_focus(self) -> None:
        self.screen.set_focus(self.timeline.rows if self._in_timeline else self.rows)

    def back(self) -> bool:
        """Move the focus up by one pane. Return False if it is on the top one."""
        if self.screen.focused is self.rows:
            return False
        self._in_timeline = self.screen.focused is self.step
        self.take_focus()
        return True

    def reload(self) -> None:
        if not self.is_working("sessions"):
            self.attempt(self._read, "sessions")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (self.timeline.rows.current if action == "read" else self.rows.current) is not None

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()
        self._show_timeline()

    def on_timeline_highlighted(self) -> None:
        self._show_step()
        self.refresh_bindings()

    async def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        if event.item.kind is StepKind.SEARCH:
            self._search_tools(event.item)
        elif event.item.run:
            self.post_message(self.RunChosen(event.item.run, event.item.kind in _SCRIPTS))
        else:
            await self.action_read()

    @opens_dialog
    async def action_read(self) -> None:
        if step := self.timeline.rows.current:
            parts = _parts(await self._exchange(step))
            await self.app.push_screen(Viewer(timeline.heading(step), *parts))

    @opens_dialog
    async def action_export(self) -> None:
        if session := self.timeline.session:
            text = await asyncio.to_thread(self.bench.sessions.markdown, session)
            await self.shell.export(text, f"session-{session.id}.md")

    @in_worker()
    async def action_copy(self) -> None:
        if session := self.timeline.session:
            clipboard.copy(self, await asyncio.to_thread(self.bench.sessions.markdown, session))

    async def _read(self) -> None:
        rows = list(_by_agent(await asyncio.to_thread(self.bench.sessions.list, _LISTED)))
        self.rows.empty = "No agent has connected yet. `mcp-workbench install AGENT` sets one up."
        if rows != self.rows.items:
            was, following = self.rows.current, self.rows.cursor == 0 and self.rows.has_focus
            ids = [row.session.id for row in rows]
            kept = was and not following and was.session.id in ids
            self.rows.show(rows, ids.index(was.session.id) if was and kept else 0)
            self._list.styles.height = max(len(rows), 1) + 2
            self._list.border_subtitle = f"the latest {_LISTED}" * (len(rows) == _LISTED)
            self._show_timeline()

    def _show_timeline(self) -> None:
        self.timeline.show(self.rows.current.session if self.rows.current else None)

    @in_worker("step")
    async def _show_step(self) -> None:
        step = self.timeline.rows.current
        parts = _parts(await self._exchange(step)) if step else []
        self.step.border_title = one_line(timeline.heading(step) if step else "")
        self.step.border_subtitle = one_line(_hint(step) if step else "")
        self.step.show(*parts)

    @in_worker()
    async def _search_tools(self, step: Step) -> None:
        arguments = (await self._exchange(step)).arguments
        self.post_message(SearchTools(str(arguments.get("query") or arguments.get("server") or "")))

    async def _exchange(self, step: Step) -> Exchange:
        session = self.timeline.session
        assert session is not None  # It has a step.
        read = self.bench.sessions.exchange
        return await asyncio.to_thread(read, session, step.number, reveal=True)


def _by_agent(sessions: Sequence[Session]) -> Iterator[_Row]:
    """Group sessions that come newest first. The agent with the newest leads."""
    groups: dict[str, list[Session]] = {}
    for session in sessions:
        groups.setdefault(session.agent, []).append(session)
    for group in groups.values():
        yield from (_Row(session, session is group[0]) for session in group)


def _line(row: _Row, width: int) -> Text:
    session = row.session
    left = Text.assemble(
        " ",
        fitted(one_line(session.agent if row.leads else "", "bold"), 12),
        (f" {timeline.period(session)}", "cyan" if session.live else ""),
    )
    right = Text.assemble(
        (f"{session.wasteful:,} waste" if session.wasteful else "", "yellow"),
        f"{plural(session.steps, 'request'):>14}{plural(session.tokens, 'token'):>16} ",
    )
    return spread(left, right, width)


def _hint(step: Step) -> str:
    if step.kind is StepKind.SEARCH:
        return "Enter searches in Tools"
    if step.run:
        return "Enter debugs it" if step.kind in _SCRIPTS else "Enter opens its run"
    return f"{key_of('sessions.read')} enlarges"


def _parts(exchange: Exchange) -> list[Part]:
    """Return the request, and below it the answer as the agent got it."""
    request = timeline.request_parts(exchange)
    parts = [Part(f"{text}\n", language=language) for text, language in request]
    if exchange.result is None:
        return parts
    is_text = exchange.step.kind not in (StepKind.CONNECT, StepKind.LIST, StepKind.OTHER)
    answer = value_part(timeline.answer_text(exchange) if is_text else exchange.result)
    return [*parts, Part("Answer:\n", "bright_black"), answer]
