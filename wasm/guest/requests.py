"""Requests that are out with the host, and the moments at which their answers reach the script."""

import asyncio
import itertools
from dataclasses import dataclass
from typing import Any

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


class Requests:
    """Answers are delivered only in a turn of the event loop, so the turn's number fixes when."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self.pending: dict[int, Pending] = {}
        self.start(None)

    def start(self, tape: Message | None) -> None:
        self._turn = 0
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
            if self.pending.pop(number, None) and channel.answers.pop(number, None) is None:
                channel.send({"op": "cancel", "id": number})

    def turn(self, timeout: float | None) -> None:
        """Wait as the event loop asks, then deliver what is due."""
        self._turn += 1
        channel.checkpoint(None)
        if self._turn <= self._planned_turns:
            due = self._as_recorded()
        elif clock.virtual:
            due = self._in_virtual_time(timeout)
        else:
            due = self._as_they_come(timeout)
        if due:
            self._fresh.append((self._turn, due))
        for number in due:
            answer, waiting = channel.answers.pop(number), self.pending.pop(number, None)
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

    def _in_virtual_time(self, timeout: float | None) -> list[int]:
        """Each answer takes as long as it took when recorded, but nobody waits for it."""
        if not self.pending:
            if timeout is None:
                self._wait(FOREVER)
            clock.skip(timeout or 0)
            return []
        while not self.pending.keys() <= channel.answers.keys():
            self._wait(FOREVER)
        when, number = min(
            (it.sent + channel.answers[number].get("delay", 0), number)
            for number, it in self.pending.items()
        )
        left = when - clock.peek()
        if timeout is not None and left > timeout:
            clock.skip(timeout)
            return []
        clock.skip(left)
        return [number]


requests = Requests()
