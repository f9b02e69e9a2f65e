"""All that came into a run from outside, which is what it takes to repeat it."""

import hashlib
import json
from dataclasses import dataclass, field

from workbench.catalog.names import python_name
from workbench.errors import Fault
from workbench.runs.record import CallStatus
from workbench.runs.tape import Arrival
from workbench.text import Json

LACKING = "The recording lacks the call "
CUT_SHORT = "the run was cut short"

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


def key_of(name: str, arguments: Json) -> str:
    """The same for a call by id and by Python name, so a replay needs no catalog."""
    server, separator, tool = name.partition("__" if "__" in name or "." not in name else ".")
    spelled = {python_name(key): value for key, value in arguments.items()}
    names = [python_name(server), python_name(tool) if separator else ""]
    text = _canonical([names, spelled])
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
