"""Turns a stream of events into a report, in one pass and in bounded memory."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from workbench.agents.registry import plain_name
from workbench.audit.chains import ChainCounter, RecentSteps
from workbench.audit.copies import RecentResults
from workbench.audit.events import CallEvent, Caveat, Event, Skipped, UnknownFormat
from workbench.audit.model import (
    AuditCancelled,
    Copy,
    Definition,
    Progress,
    Report,
    Scope,
    ToolUse,
    Totals,
)
from workbench.catalog.tools.tool import Tool, definition_text
from workbench.text import compact, plural
from workbench.tokens.counting import count

_MAX_SESSIONS = 64
_MAX_HELD_TOKENS = 4_000_000  # Of the results that are kept for sessions other than the newest.
_CAVEATS = {
    Caveat.REPORTED: "The tokens of {} are the log's own figures.",
    Caveat.SAVED_TO_FILE: "For {}, the agent saved the result to a file. Only the notice that the"
    " model got instead is counted, and not what it then read from the file.",
    Caveat.NO_RESULT: "For {}, the log holds no result.",
}


def audit(
    events: Iterable[Event],
    *,
    scope: Scope | None = None,
    tools: Iterable[Tool] = (),
    price: float | None = None,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Analyse calls. It blocks, and can run in any thread.

    `tools` are those on offer, among which to find the unused; `price` is for a million tokens.
    """
    scope = scope or Scope()
    definitions = _definitions(tools)
    before, after, skipped, undated = _Analysis(), _Analysis(), 0, 0
    first_skipped = None
    unknown: list[str] = []
    for event in events:
        if cancel and cancel.is_set():
            raise AuditCancelled("The audit was cancelled.")
        if isinstance(event, Progress):
            if progress:
                progress(event)
        elif isinstance(event, Skipped):
            skipped, first_skipped = skipped + event.lines, first_skipped or event
        elif isinstance(event, UnknownFormat):
            unknown.append(event.file)
        elif scope == Scope():
            after.add(event)
        elif event.time is None:
            undated += 1
        elif scope.includes(event.time):
            (before if scope.split is not None and event.time < scope.split else after).add(event)
    report = after.report(definitions, price)
    notes = []
    if first_skipped:
        place = f"line {first_skipped.line} of {first_skipped.file}"
        notes += [
            f"Skipped {plural(skipped, 'line')} that could not be read; the first is {place}."
        ]
    if unknown:
        files = plural(len(unknown), "file")
        notes += [f"Left out {files} in a format that is not known; the first is {unknown[0]}."]
    if undated:
        notes += [f"Left out {plural(undated, 'call')} with no timestamp."]
    earlier = None if scope.split is None else before.report(definitions, price)
    return replace(report, skipped=skipped, notes=(*notes, *report.notes), before=earlier)


def _definitions(tools: Iterable[Tool]) -> list[Definition]:
    definitions = [Definition(tool.id, count(definition_text(tool.listed))) for tool in tools]
    return sorted(definitions, key=lambda d: (-d.tokens, d.tool))


@dataclass
class _Session:
    recent: RecentSteps = field(default_factory=RecentSteps)
    results: RecentResults = field(default_factory=RecentResults)
    turn: str | None = None
    held: int = 0


class _Analysis:
    def __init__(self) -> None:
        self._tools: dict[str, ToolUse] = {}
        self._copies: Counter[tuple[str, str, str]] = Counter()
        self._copied_tokens: Counter[tuple[str, str, str]] = Counter()
        self._chains = ChainCounter()
        self._sessions: OrderedDict[str, _Session] = OrderedDict()
        self._held = self._round_trips = 0
        self._caveats: Counter[Caveat | None] = Counter()

    def add(self, call: CallEvent) -> None:
        session = self._sessions[call.session] = self._sessions.pop(call.session, _Session())
        self._round_trips += call.turn is None or call.turn != session.turn
        session.turn = call.turn
        self._caveats[call.caveat] += 1
        self._tally(call)
        for source, argument, tokens in session.results.copied_into(call):
            self._copies[source, call.tool, argument] += 1
            self._copied_tokens[source, call.tool, argument] += tokens
        session.results.add(call)
        self._chains.add(session.recent, call)
        self._forget_old_sessions(session)

    def _tally(self, call: CallEvent) -> None:
        # A log's own total is taken to cover the arguments too.
        counted = call.arguments and call.caveat is not Caveat.REPORTED
        written = count(compact(call.arguments)) if counted else 0
        use = self._tools.get(call.tool) or ToolUse(call.tool, 0, 0, 0, 0)
        tokens, arguments = use.tokens + call.tokens, use.argument_tokens + written
        largest = max(use.largest, call.tokens)
        self._tools[call.tool] = ToolUse(call.tool, use.calls + 1, tokens, arguments, largest)

    def _forget_old_sessions(self, newest: _Session) -> None:
        self._held -= newest.held
        newest.held = newest.recent.tokens + newest.results.tokens
        while len(self._sessions) > _MAX_SESSIONS or self._held > _MAX_HELD_TOKENS:
            self._held -= self._sessions.popitem(last=False)[1].held
        self._held += newest.held

    def report(self, definitions: list[Definition], price: float | None) -> Report:
        tools = sorted(self._tools.values(), key=lambda use: (-use.tokens, -use.calls, use.tool))
        results = sum(use.tokens for use in tools)
        arguments = sum(use.argument_tokens for use in tools)
        used = {plain_name(tool) for tool in self._tools}
        return Report(
            totals=Totals(
                calls=sum(use.calls for use in tools),
                round_trips=self._round_trips,
                result_tokens=results,
                argument_tokens=arguments,
                tokens=results + arguments,
                cost=None if price is None else round((results + arguments) * price / 1e6, 6),
            ),
            tools=tuple(tools),
            unused=tuple(d for d in definitions if plain_name(d.tool) not in used),
            copies=tuple(
                Copy(*key, self._copies[key], tokens)
                for key, tokens in self._copied_tokens.most_common()
            ),
            chains=self._chains.chains(),
            skipped=0,
            notes=tuple(self._notes()),
        )

    def _notes(self) -> Iterator[str]:
        for caveat, note in _CAVEATS.items():
            if self._caveats[caveat]:
                yield note.format(plural(self._caveats[caveat], "call"))
        if self._chains.pruned:
            yield "There were too many different chains to keep, so their counts may be low."
