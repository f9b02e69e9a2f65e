"""All that came into a run from outside, which is what it takes to repeat it."""

import hashlib
import json
import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.catalog.names import python_name
from workbench.errors import Fault
from workbench.runs.record import CallStatus
from workbench.runs.timestamps import undated
from workbench.text import Json

LACKING = "The recording lacks the call "
CUT_SHORT = "the run was cut short"

_canonical = json.JSONEncoder(sort_keys=True).encode


class Arrival(NamedTuple):
    """When an answer reached its script."""

    turn: int  # Of the event loop.
    place: int  # Among those of that turn.
    seconds: float  # After the call, with any wait for a server to start or for approval.


@dataclass(frozen=True)
class RecordedCall:
    tool: str
    arguments: Json
    result: Json | None = None  # In the protocol's form.
    status: CallStatus = CallStatus.OK
    error: str | None = None
    kind: Fault | None = None
    ms: float = 0
    written: str = ""  # The key of the call as the script wrote it, placeholders and all.
    read_only: bool = False
    arrival: Arrival | None = None


@dataclass(frozen=True)
class Recording:
    calls: tuple[RecordedCall, ...] = ()
    seed: str = ""  # Of all its randomness.
    wall: tuple[int, ...] = ()  # Each reading of the wall clock, in nanoseconds.
    tape: Json | None = None  # The monotonic clock, and the loop's turn at which each answer came.
    replies: Json = field(default_factory=dict)  # To its searches, and its imports of skills.
    files: Json = field(default_factory=dict)  # The state of the workspace files that it read.
    build: str = ""
    flaws: tuple[str, ...] = ()  # Why it cannot be repeated exactly.
    timeout: float | None = None
    memory_mb: int | None = None


def arrivals(tape: Json | None) -> dict[int, Arrival]:
    """By the number of the call. A run whose process was killed has no tape."""
    if not tape:
        return {}
    try:
        delivered = {
            request: (int(turn), place)
            for turn, requests in tape["deliveries"]
            for place, request in enumerate(requests)
        }
        return {
            number: Arrival(*delivered[request], seconds)
            for number, request, seconds in tape.get("calls", ())
            if request in delivered
        }
    except (TypeError, ValueError):  # The deliveries are the guest's word.
        return {}


def key_of(name: str, arguments: Json) -> str:
    """The same for a call by id and by Python name, so a replay needs no catalog."""
    server, separator, tool = name.partition("__" if "__" in name or "." not in name else ".")
    spelled = {python_name(key): value for key, value in arguments.items()}
    names = [python_name(server), python_name(tool) if separator else ""]
    text = _canonical([names, spelled])
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


class Playback:
    """Hands out each recorded call once; equal calls come in their recorded order."""

    def __init__(self, calls: Iterable[RecordedCall]) -> None:
        self._unused = dict(enumerate(calls))
        self._by_key: defaultdict[str, deque[int]] = defaultdict(deque)
        for place, call in self._unused.items():
            for key in {call.written, key_of(call.tool, call.arguments)} - {""}:
                self._by_key[key].append(place)

    def take(self, key: str) -> RecordedCall | None:
        places = self._by_key.get(key)
        while places:
            if (place := places.popleft()) in self._unused and self._holds(place):
                return self._hand_out(place)
        return None

    def note_write(self) -> None:
        """A write that the recording lacks is being made."""

    def take_redated(self, tool: str, arguments: Json) -> RecordedCall | None:
        """A write that differs from this one only in saying what time it is."""
        return None

    @property
    def unused(self) -> list[RecordedCall]:
        return [call for place, call in self._unused.items() if self._holds(place)]

    def _holds(self, place: int) -> bool:
        return True

    def _hand_out(self, place: int) -> RecordedCall:
        return self._unused.pop(place)


class Resumption(Playback):
    """Holds back a read that a write has overtaken, so that the script sees what it has written.

    Not while a later recorded write is still to come: that may have been worked out from the read,
    and with other arguments it would be made a second time.
    """

    def __init__(self, calls: Iterable[RecordedCall], since: float | None = None) -> None:
        """`since` is when the first attempt first read the clock."""
        super().__init__(calls)
        self._since = since
        self._writes = [place for place, it in self._unused.items() if not it.read_only]
        self._overtaken: float = 0  # The reads before this place.

    def note_write(self) -> None:
        self._overtaken = math.inf

    def take_redated(self, tool: str, arguments: Json) -> RecordedCall | None:
        """The clock's readings are replayed in order, so a repair that adds one shifts the rest."""
        if self._since is None or not self._writes:
            return None
        if (wanted := undated(arguments, self._since)) is None:
            return None
        for place in self._writes:
            call = self._unused.get(place)
            if call and call.tool == tool and undated(call.arguments, self._since) == wanted:
                return self._hand_out(place)
        return None

    def _holds(self, place: int) -> bool:
        return place >= self._overtaken or bool(self._writes and self._writes[-1] >= place)

    def _hand_out(self, place: int) -> RecordedCall:
        call = super()._hand_out(place)
        if not call.read_only:
            self._overtaken = max(self._overtaken, place)
        while self._writes and self._writes[-1] not in self._unused:
            self._writes.pop()
        return call
