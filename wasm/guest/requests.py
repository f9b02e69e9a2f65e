"""Tracks the requests that await the host, and decides when their answers reach the script."""

import asyncio
import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from guest import channel, files, line_tracker
from guest.channel import FOREVER
from guest.clock import clock
from workbench.sandbox.protocol import MAX_CLOCK_READINGS, Answer, Call, Query, Tape

_FIRST_ID = 42  # Stored recordings hold ids that start here.


@dataclass
class Pending:
    future: asyncio.Future[Answer]
    task: asyncio.Task[Any] | None
    label: str
    line: int | None
    sent: float


class _HeldAnswer(NamedTuple):
    """A recorded answer that is held back. These sort in the order of delivery."""

    recorded: bool
    turn: float  # Infinite if it is not known.
    place: int
    when: float
    id: int


class Requests:
    """Delivers answers only in a turn of the event loop, so a turn's number fixes the timing."""

    def __init__(self) -> None:
        self.pending: dict[int, Pending] = {}
        self.reset_ids()
        self.start(None, replaying=False)

    def reset_ids(self) -> None:
        self._ids = itertools.count(_FIRST_ID)

    def start(self, tape: Tape | None, *, replaying: bool) -> None:
        self._replaying = replaying
        self._turn = self._files_sent = 0
        self._lead: float = 0  # How many turns the recording is ahead by.
        self._unsent: list[tuple[int, list[int]]] = []
        self._recorded: dict[int, list[int]] = dict(tape["deliveries"]) if tape else {}
        self._recorded_turns: int = tape["turns"] if tape else 0

    def take_tape(self) -> Tape:
        """Return what has been recorded since the previous call."""
        tape: Tape = {
            "readings": clock.unsent,
            "deliveries": self._unsent,
            "turns": self._turn,
            "overflowed": clock.count > MAX_CLOCK_READINGS,
        }
        clock.unsent, self._unsent = [], []
        return tape

    async def send(self, message: Call | Query, label: str, line: int | None) -> Answer:
        id = message["id"] = next(self._ids)
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        line_tracker.mark(line)
        message["line"], message["tape"] = line, self.take_tape()
        if len(files.read) != self._files_sent:  # They may be where a placeholder came from.
            message["files_read"], self._files_sent = files.read, len(files.read)
        channel.send(message)
        self.pending[id] = Pending(future, asyncio.current_task(), label, line, clock.peek())
        try:
            return await future
        finally:
            channel.live.discard(id)
            if self.pending.pop(id, None) and channel.answers.pop(id, None) is None:
                channel.send({"op": "cancel", "id": id})

    def turn(self, timeout: float | None) -> None:
        """Wait for up to the event loop's timeout, then deliver the answers that are due."""
        self._turn += 1
        channel.checkpoint(None)
        if self._turn <= self._recorded_turns:
            due = self._as_recorded()
        elif self._replaying:
            due = self._in_recorded_order(timeout)
        else:
            due = self._as_they_arrive(timeout)
        if due:
            self._unsent.append((self._turn, due))
        for id in due:
            answer, pending = channel.answers.pop(id), self.pending.pop(id, None)
            ended: bool = answer.get("recording_ended", False)  # Typed, so mypy checks the key.
            if ended:
                channel.wait_for_end()
            if pending and not pending.future.done():
                pending.future.set_result(answer)

    def _wait(self, timeout: float) -> bool:
        received = channel.poll(timeout)
        if channel.controls:
            channel.checkpoint("")
        return received

    def _as_they_arrive(self, timeout: float | None) -> list[int]:
        if timeout == 0 and not self.pending and self._turn % 64:
            return []
        if not channel.answers:
            self._wait(FOREVER if timeout is None else timeout)
        while len(channel.answers) < len(self.pending) and self._wait(0):
            pass
        return list(channel.answers)

    def _as_recorded(self) -> list[int]:
        due = [id for id in self._recorded.get(self._turn, ()) if id in self.pending]
        for id in due:
            while id not in channel.answers:
                self._wait(FOREVER)
        return due

    def _in_recorded_order(self, timeout: float | None) -> list[int]:
        """Return the answers due in an edited or resumed script, which cannot follow the tape.

        Recorded answers come in the order, and seem to take the time, that they did. Tasks then
        draw the same uuids and counts as before, and their writes are recognised.
        """
        while self.pending.keys() - channel.answers.keys() - channel.live:
            self._wait(FOREVER)
        held = sorted(self._held(id) for id in self.pending if id not in channel.live)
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
            return [first.id]
        self._lead = first.turn - self._turn
        return [answer.id for answer in held if answer.turn == first.turn]

    def _held(self, id: int) -> _HeldAnswer:
        answer = channel.answers[id]
        # An answer without a recorded delay, such as a search's, is due at once.
        turn, place = answer.get("delivery") or (math.inf, 0)
        when = self.pending[id].sent + answer.get("delay", 0)
        return _HeldAnswer("delay" in answer, turn, place, when, id)

    def _idle(self, timeout: float | None) -> list[int]:
        if not clock.virtual:
            return self._as_they_arrive(timeout)
        if timeout is None:
            self._wait(FOREVER)
        clock.skip(timeout or 0)
        return []


requests = Requests()
