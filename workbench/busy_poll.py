"""Busy-polls the event loop while a quick reply from another process is due.

A core that goes idle is slow to wake, above all in a virtual machine. A script's call waits for
two replies, and waking for them took a tenth of its time.
"""

import asyncio
import os
import time

_SECONDS = 0.001


class BusyPoll:
    """Follows the messages to and from one process. Use it on the event loop.

    It polls only if the previous reply came within a millisecond, and never for longer than that.
    So a slow server or a busy machine costs next to no CPU time.
    """

    def __init__(self) -> None:
        self._deadline: float | None = None  # Set while a reply is awaited.
        self._was_quick = False
        self._polling = False

    def sent(self) -> None:
        self._deadline = time.monotonic() + _SECONDS
        if self._was_quick and not self._polling:
            self._polling = True
            asyncio.get_running_loop().call_soon(self._poll)

    def received(self) -> None:
        if self._deadline is not None:
            self._was_quick, self._deadline = time.monotonic() < self._deadline, None

    def _poll(self) -> None:
        self._polling = self._deadline is not None and time.monotonic() < self._deadline
        if self._polling:
            os.sched_yield()  # Any other process that wants this core goes first.
            asyncio.get_running_loop().call_soon(self._poll)
