"""Requests that are out with the host, and the moments at which their answers reach the script."""

import asyncio
import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from guest import channel, trail
from guest.channel import FOREVER, Message
from guest.clock import MOST_READINGS, clock


@dataclass
class Pending:
    future: asyncio.Future[Message]
    task: asyncio.Task[Any] | None
    label: str
    line: int | None
    sent: float


class _Held(NamedTuple):
    """An answer that is kept back. They sort in the order of delivery."""

    recorded: bool
    turn: float  # Infinite if it is not known.
    place: int
    when: float
    number: int


class Requests:
    """Answers are delivered only in a turn of the event loop, so the turn's number fixes when."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self.pending: dict[int, Pending] = {}
        self.start(None, replaying=False)

    def start(self, tape: Message | None, *, replaying: bool) -> None:
        self._replaying = replaying
        self._turn = 0
        self._lead: float = 0  # How many turns the recording is ahead by.
        self._fresh: list[tuple[int, list[int]]] = []
        self._planned: dict[int, list[int]] = dict(tape["deliveries"]) if tape else {}
        self._planned_turns: int = tape["turns"] if tape else 0

    def tape(self) -> Message:
        """What has been recorded since the last time that this was asked."""
        piece = {
            "readings": clock.fresh,
            "deliveries": self._fresh,
            "turns": self._turn,
            "overflowed": clock.count > MOST_READINGS,
        }
        clock.fresh, self._fresh = [], []
        return piece

    async def make(self, message: Message, label: str, line: int | None) -> Message:
        number = next(self._numbers)
        future: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        trail.mark(line)
        channel.send({**message, "id": number, "line": line, "tape": self.tape()})
        self.pending[number] = Pending(future, asyncio.current_task(), label, line, clock.peek())
        try:
            return await future
        finally:
            channel.live.discard(number)
            if self.pending.pop(number, None) and channel.answers.pop(number, None) is None:
                channel.send({"op": "cancel", "id": number})

    def turn(self, timeout: float | None) -> None:
        """Wait as the event loop asks, then deliver what is due."""
        self._turn += 1
        channel.checkpoint(None)
        if self._turn <= self._planned_turns:
            due = self._as_recorded()
        elif self._replaying:
            due = self._in_recorded_order(timeout)
        else:
            due = self._as_they_come(timeout)
        if due:
            self._fresh.append((self._turn, due))
        for number in due:
            answer, waiting = channel.answers.pop(number), self.pending.pop(number, None)
            if answer.get("cut"):
                channel.stay()
            if waiting and not waiting.future.done():
                waiting.future.set_result(answer)

    def _wait(self, timeout: float) -> bool:
        came = channel.pump(timeout)
        if channel.controls:
            channel.checkpoint("")
        return came

    def _as_they_come(self, timeout: float | None) -> list[int]:
        if timeout == 0 and not self.pending and self._turn % 64:
            return []
        if not channel.answers:
            self._wait(FOREVER if timeout is None else timeout)
        while len(channel.answers) < len(self.pending) and self._wait(0):
            pass
        return list(channel.answers)

    def _as_recorded(self) -> list[int]:
        due = [it for it in self._planned.get(self._turn, ()) if it in self.pending]
        for number in due:
            while number not in channel.answers:
                self._wait(FOREVER)
        return due

    def _in_recorded_order(self, timeout: float | None) -> list[int]:
        """For a script that may have been edited, or goes on live from where a recording ends.

        Recorded answers come in the order, and seem to take the time, that they did. Tasks then
        draw the same uuids and counts as before, and their writes are recognised.
        """
        while self.pending.keys() - channel.answers.keys() - channel.live:
            self._wait(FOREVER)
        held = sorted(self._held(it) for it in self.pending if it not in channel.live)
        if not held:
            return self._idle(timeout)
        first, left = held[0], held[0].when - clock.peek()
        if timeout == 0:  # Other tasks have work to do, and may have done it first last time too.
            if first.turn - self._lead > self._turn if first.turn < math.inf else left > 0:
                return []
        elif len(held) == len(self.pending):  # A live call's time must be real.
            clock.skip(left if timeout is None else min(left, timeout))
            if timeout is not None and left > timeout:
                return []
        if first.turn == math.inf:
            return [first.number]
        self._lead = first.turn - self._turn
        return [it.number for it in held if it.turn == first.turn]

    def _held(self, number: int) -> _Held:
        answer = channel.answers[number]
        # One that was not recorded with a delay, such as a search's, has nothing to wait for.
        turn, place = answer.get("arrival") or (math.inf, 0)
        when = self.pending[number].sent + answer.get("delay", 0)
        return _Held("delay" in answer, turn, place, when, number)

    def _idle(self, timeout: float | None) -> list[int]:
        if not clock.virtual:
            return self._as_they_come(timeout)
        if timeout is None:
            self._wait(FOREVER)
        clock.skip(timeout or 0)
        return []


requests = Requests()
