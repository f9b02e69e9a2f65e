"""The events that an audit reads, from the journal or from a log."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any

from workbench.audit.model import Progress
from workbench.text import Json, compact

_BLOCKS = {
    "text": ("text",),
    "input_text": ("text",),
    "input_image": ("image_url",),
    "image": ("source", "data"),
    "audio": ("source", "data"),
    "document": ("source",),
    "resource": ("resource",),
    "resource_link": ("uri",),
    "tool_reference": ("tool_name",),
}


class Caveat(Enum):
    """Why a call's tokens are not those of its whole result."""

    REPORTED = auto()  # They are the log's own figure, in an encoding that it doesn't name.
    SAVED_TO_FILE = auto()  # They are those of the notice that the agent gave the model instead.
    NO_RESULT = auto()


@dataclass(frozen=True)
class CallEvent:
    session: str  # A conversation or a run. Chains and copies are looked for within one.
    tool: str  # The id.
    arguments: Json
    result: Any  # Text or a JSON value; None if the log lacks it.
    tokens: int  # Of the result.
    time: float | None = None  # Seconds since the epoch.
    turn: str | None = None  # Calls that a model asked for at once share it.
    caveat: Caveat | None = None


@dataclass(frozen=True)
class Skipped:
    """Lines that could not be read."""

    file: str
    line: int
    lines: int = 1


@dataclass(frozen=True)
class UnknownFormat:
    """A file that is not a log of any known kind."""

    file: str


Event = CallEvent | Skipped | UnknownFormat | Progress


def decoded(value: Any) -> Any:
    """Parse text that holds a JSON object or array, as a script would. Else return it as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def result_text(result: Any) -> str:
    """Return the text that a model reads of a string, content blocks, or any JSON value."""
    if isinstance(result, dict) and _are_blocks(result.get("content")):
        result = result["content"] or result.get("structuredContent")
    if _are_blocks(result):
        # Images and sound are priced by their size, not as their base64, so they are left out.
        texts = (block.get("resource", block) for block in result)
        return "\n".join(str(b["text"]) for b in texts if isinstance(b, dict) and "text" in b)
    if result is None:
        return ""
    return result if isinstance(result, str) else compact(result)


def _are_blocks(value: Any) -> bool:
    """Detect content blocks by type and keys: rows of data may have the type "image" too."""
    return isinstance(value, list) and all(
        isinstance(b, dict) and any(key in b for key in _BLOCKS.get(str(b.get("type")), ()))
        for b in value
    )


def parse_timestamp(stamp: Any) -> float | None:
    """Parse a timestamp: ISO 8601, local unless it has a zone; or s, ms, µs or ns since 1970."""
    try:
        if isinstance(stamp, str) and not stamp.replace(".", "", 1).isdigit():
            return datetime.fromisoformat(re.sub(r" ?(UTC|GMT|z)$", "Z", stamp.strip())).timestamp()
        seconds = float(stamp)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return next((seconds / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= seconds / unit < 1e11), None)
