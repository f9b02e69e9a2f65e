"""Counts the sequences of calls that keep recurring, in bounded memory."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from workbench.audit.events import CallEvent, decoded
from workbench.audit.model import Chain, Link, Route, Step
from workbench.text import compact

MAX_LENGTH = 6
MAX_TALLIES = 20_000
_MAX_REPORTED = 100
_MAX_VALUE = 500  # The characters of an argument that an example keeps.
_MAX_SEARCHED = 500  # The values of a result among which an argument's source is looked for.

Tools = tuple[str, ...]


@dataclass(slots=True)
class _Tally:
    count: int = 0
    tokens: int = 0
    example: tuple[Step, ...] = ()
    session: str = ""


class _Streak:
    """Consecutive calls to one tool. They count as one step, whatever the loop's length."""

    def __init__(self, first: CallEvent) -> None:
        self.first = first
        self.calls = 1
        self.tokens = self.latest_tokens = first.tokens
        self.ends: dict[Tools, _Tally] = {}  # The occurrences that end here.
        self.step: Step | None = None

    @cached_property
    def routes(self) -> dict[int, Route]:
        """Map each value of the first call's result, by fingerprint, to its shallowest path."""
        routes: dict[int, Route] = {}
        queue: list[tuple[Route, Any]] = [((), decoded(self.first.result))]
        for route, value in queue:
            if isinstance(value, dict | list):
                children = value.items() if isinstance(value, dict) else enumerate(value)
                room = max(_MAX_SEARCHED - len(queue), 0)
                queue += [((*route, key), child) for key, child in islice(children, room)]
            if len(route) < 2 or not isinstance(value, dict | list):
                routes.setdefault(_fingerprint(value), route)
        return routes


class RecentSteps:
    """The latest steps of one session."""

    def __init__(self) -> None:
        self.streaks: deque[_Streak] = deque(maxlen=MAX_LENGTH)

    @property
    def tokens(self) -> int:
        return sum(streak.first.tokens for streak in self.streaks)

    def example(self, length: int) -> tuple[Step, ...]:
        streaks = list(self.streaks)
        steps = []
        for at, streak in list(enumerate(streaks))[-length:]:
            streak.step = streak.step or _step(streak.first, streaks[:at])
            steps.append(replace(streak.step, repeated=True) if streak.calls > 1 else streak.step)
        return tuple(steps)


class ChainCounter:
    """Counts each sequence of 2 to `MAX_LENGTH` steps, over all sessions."""

    def __init__(self) -> None:
        self._tallies: dict[Tools, _Tally] = {}
        self.pruned = False  # Rare sequences were forgotten, so counts may be low.

    def add(self, recent: RecentSteps, call: CallEvent) -> None:
        if recent.streaks and recent.streaks[-1].first.tool == call.tool:
            self._repeat(recent, call)
            return
        recent.streaks.append(_Streak(call))
        streaks = list(recent.streaks)
        tools: Tools = (call.tool,)
        tokens = call.tokens
        for length, streak in enumerate(reversed(streaks[:-1]), start=2):
            tools, tokens = (streak.first.tool, *tools), tokens + streak.tokens
            overlaps = any(tools in streak.ends for streak in streaks[-length:-1])
            if not overlaps:
                streaks[-1].ends[tools] = self._count(tools, tokens, recent, length)

    def _repeat(self, recent: RecentSteps, call: CallEvent) -> None:
        streak = recent.streaks[-1]
        streak.calls += 1
        streak.tokens += call.tokens
        for tools, tally in streak.ends.items():
            tally.tokens += call.tokens
            if streak.calls == 2 and tally.count > 1:
                tally.example, tally.session = recent.example(len(tools)), call.session
        if streak.calls % 2 == 0:
            self._count((call.tool, call.tool), streak.latest_tokens + call.tokens, recent, 1)
        streak.latest_tokens = call.tokens

    def _count(self, tools: Tools, tokens: int, recent: RecentSteps, steps: int) -> _Tally:
        if tools not in self._tallies:
            if len(self._tallies) >= MAX_TALLIES:
                common = sorted(self._tallies.items(), key=lambda item: item[1].count)
                self._tallies, self.pruned = dict(common[MAX_TALLIES // 2 :]), True
            self._tallies[tools] = _Tally()
        tally = self._tallies[tools]
        tally.count += 1
        tally.tokens += tokens
        if tally.count == 2:
            tally.example, tally.session = recent.example(steps), recent.streaks[-1].first.session
        return tally

    def chains(self) -> tuple[Chain, ...]:
        """Return the heaviest repeated chains, except those that a more frequent one implies."""
        repeated = [(tools, tally) for tools, tally in self._tallies.items() if tally.count > 1]
        repeated.sort(key=lambda pair: (-pair[1].count, -len(pair[0])))
        explained: dict[Tools, int] = {}
        chains = []
        for tools, tally in repeated:
            if tally.count > explained.get(tools, 0):
                chains.append(Chain(tools, tally.count, tally.tokens, tally.example, tally.session))
                for implied, count in _implied(tools, tally.count):
                    explained[implied] = max(count, explained.get(implied, 0))
        chains.sort(key=lambda chain: (-chain.tokens, -chain.count, chain.tools))
        return tuple(chains[:_MAX_REPORTED])


def _implied(tools: Tools, count: int) -> list[tuple[Tools, int]]:
    """Return the parts, rotations and doublings that a chain implies, with their highest counts."""
    cycle = tools * MAX_LENGTH
    return [
        (cycle[start : start + length], count if length <= len(tools) else (count + 1) // 2)
        for start in range(len(tools))
        for length in range(2, MAX_LENGTH + 1)
    ]


def _step(call: CallEvent, earlier: list[_Streak]) -> Step:
    arguments, links = {}, {}
    for name, value in call.arguments.items():
        arguments[name] = value if len(compact(value)) <= _MAX_VALUE else ...
        if value is None or isinstance(value, bool) or value in ("", [], {}):
            continue
        fingerprint = _fingerprint(value)
        for steps_back, streak in enumerate(reversed(earlier), start=1):
            route = streak.routes.get(fingerprint)
            if route is not None and _plausible(name, value, route):
                links[name] = Link(steps_back, route)
                break
    return Step(call.tool, arguments, links)


def _fingerprint(value: Any) -> int:
    return hash(value if isinstance(value, str) else ("json", repr(value)))


def _plausible(name: str, value: Any, route: Route) -> bool:
    """Reject a short value, which can match by chance, unless its key resembles the argument."""
    key = next((k for k in reversed(route) if isinstance(k, str)), "").lower().removesuffix("s")
    return len(str(value)) >= 8 or (bool(key) and (key in name.lower() or name.lower() in key))
