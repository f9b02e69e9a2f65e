"""All that came into a run from outside, which is what it takes to repeat it."""

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from workbench.catalog.names import python_name
from workbench.errors import Fault
from workbench.runs.record import CallStatus
from workbench.text import Json

_canonical = json.JSONEncoder(sort_keys=True).encode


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
            if call := self._unused.pop(places.popleft(), None):
                return call
        return None

    @property
    def unused(self) -> list[RecordedCall]:
        return list(self._unused.values())
