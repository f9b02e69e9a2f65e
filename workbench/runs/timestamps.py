"""Tells which parts of a call's arguments only say what time it was."""

import contextlib
import json
import re
import time
from datetime import UTC, datetime

from workbench.text import Json

# To the second at least: a time that a person chose, such as a meeting's, is seldom that exact.
_STAMP = re.compile(
    r"(?P<iso>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)"
    r"|(?<![\d.])(?P<epoch>\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"
)


def undated(arguments: Json, since: float) -> str | None:
    """The arguments as text, less each time between `since` and now. None if they hold none."""
    now = time.time()

    def blank(found: re.Match[str]) -> str:
        with contextlib.suppress(ValueError, OverflowError):
            if int(since) <= _seconds(found) <= now:
                return "\0"
        return found[0]

    text = _STAMP.sub(blank, json.dumps(arguments, sort_keys=True))
    return text if "\0" in text else None


def _seconds(found: re.Match[str]) -> float:
    if found["epoch"]:
        return int(found["epoch"])
    moment = datetime.fromisoformat(found["iso"])
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
