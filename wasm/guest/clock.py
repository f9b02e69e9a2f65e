"""The monotonic clock and sleeping: recorded in a live run, and played back in a replay.

The wall clock is read from C, by `datetime.now` for one, so the worker records that.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import wit_world

from guest import channel

MOST_READINGS = 200_000

_real = time.monotonic_ns


class Clock:
    def __init__(self) -> None:
        self.start(None, virtual=False)

    def start(
        self, readings: list[int] | None, *, virtual: bool, lasted: float | None = None
    ) -> None:
        """`lasted` is how long the recorded run had, if it was cut short."""
        self._taped = len(readings or ())
        spent = (readings[-1] - readings[0]) / 1e9 if readings else 0
        self._left = math.inf if lasted is None else lasted - spent  # Once the tape has ended.
        self.virtual = virtual  # Waiting takes no time.
        self.fresh: list[int] = []  # Readings that the host does not have yet.
        self.count = 0
        self._playing = iter(readings or ())
        self._offset = 0
        self._taping = True

    def read(self) -> int:
        if not self._taping:
            return _real() + self._offset
        reading = next(self._playing, None)
        if reading is None:
            reading = _real() + self._offset
        else:
            self._offset = reading - _real()
        self.count += 1
        if self.count <= MOST_READINGS:
            self.fresh.append(reading)
        return reading

    def peek(self) -> float:
        """The time in seconds, for the sandbox's own use: it is not recorded."""
        return (_real() + self._offset) / 1e9

    def skip(self, seconds: float) -> None:
        if seconds > 0:
            self._left -= seconds if self.count >= self._taped else 0
            if self._left < 0 and self.count >= self._taped:
                channel.stay()
            self._offset += int(seconds * 1e9) + 1
            wit_world.skip(seconds)

    @contextmanager
    def untaped(self) -> Iterator[None]:
        was, self._taping = self._taping, False
        wit_world.taping(False)
        try:
            yield
        finally:
            self._taping = was
            wit_world.taping(was)


clock = Clock()


def seconds() -> float:
    return clock.read() / 1e9


def nanoseconds() -> int:
    return clock.read()


def sleep(duration: float, /) -> None:
    """`time.sleep`, waiting on the host so that a pause or an interrupt gets through."""
    if not duration >= 0:
        raise ValueError("sleep length must be non-negative")
    end = clock.peek() + duration
    channel.checkpoint(None)
    if clock.virtual:
        clock.skip(duration)
    while (left := end - clock.peek()) > 0:
        channel.pump(left)
        if channel.controls:
            channel.checkpoint("")


def install() -> None:
    vars(time)["sleep"] = sleep
    vars(os)["times"] = lambda: os.times_result((now := seconds(), 0.0, 0.0, 0.0, now))
    for name in ("monotonic", "perf_counter", "process_time"):
        vars(time).update({name: seconds, f"{name}_ns": nanoseconds})
