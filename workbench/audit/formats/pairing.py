"""Pairs the calls in one log with their results."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from workbench.audit.events import CallEvent, Caveat, decoded, parse_timestamp, result_text
from workbench.catalog.tools.schemas import as_dict, as_list
from workbench.text import Json
from workbench.tokens.counting import count

_MAX_WAITING = 256
_MAX_REMEMBERED = 50_000
# How agents word the notice that stands in for a long result. Their logs mark it in no other way.
_SAVED_NOTICE = re.compile(
    r"<persisted-output>|Output has been saved to|Full output saved to:|For full output see:"
)


class SeenCalls:
    """Detects calls that are logged twice: by a resumed conversation, or also by a hook."""

    def __init__(self) -> None:
        self._ids: OrderedDict[int, None] = OrderedDict()

    def is_repeat(self, call_id: Any) -> bool:
        """Check an id from a model's API. Only its long ids are unique from one log to the next."""
        text = str(call_id)
        return text.startswith(("toolu_", "call_")) and len(text) > 20 and self.has_seen(text)

    def has_seen(self, key: object) -> bool:
        """Remember the key, and return whether it was already known."""
        if hash(key) in self._ids:
            return True
        self._ids[hash(key)] = None
        if len(self._ids) > _MAX_REMEMBERED:
            self._ids.popitem(last=False)
        return False


class Log:
    """The state of reading one file, which the formats share."""

    def __init__(self, name: str, seen: SeenCalls, servers: Sequence[str]) -> None:
        self.name = name
        self.seen = seen
        self.servers = servers  # The project's, for logs that do not mark where a name ends.
        self.session = name  # For formats that name it once, at the start.
        self.turn = 0  # For formats that do not name a model's reply.
        self.waiting: dict[str, CallEvent] = {}  # Calls whose results have not come yet.
        self._early: dict[str, Any] = {}  # Results that came before their calls.

    def open(self, key: str, call: CallEvent) -> Iterator[CallEvent]:
        """Note a call. Yield it if its result is known, and any call that can wait no longer."""
        if key in self.waiting:
            yield self.waiting.pop(key)
        if key in self._early:
            yield answered(call, self._early.pop(key))
            return
        self.waiting[key] = call
        if len(self.waiting) > _MAX_WAITING:
            yield self.waiting.pop(next(iter(self.waiting)))

    def answer(self, key: str, result: Any) -> Iterator[CallEvent]:
        """Yield the call that this result answers, or keep the result until that call is logged."""
        if call := self.waiting.pop(key, None):
            yield answered(call, result)
            return
        self._early[key] = result
        if len(self._early) > 16:  # Most are the results of the agent's own tools.
            del self._early[next(iter(self._early))]


def logged_call(session: str, tool: str, arguments: Any, time: Any, turn: str | None) -> CallEvent:
    """Return a call that has no result yet."""
    return CallEvent(
        session=session,
        tool=tool,
        arguments=as_dict(decoded(arguments)),
        result=None,
        tokens=0,
        time=parse_timestamp(time),
        turn=turn,
        caveat=Caveat.NO_RESULT,
    )


def answered(call: CallEvent, result: Any) -> CallEvent:
    text = result_text(result)
    caveat = Caveat.SAVED_TO_FILE if _SAVED_NOTICE.search(text, 0, 300) else None
    return replace(call, result=text, tokens=count(text), caveat=caveat)


def prefixed_tool_id(name: Any) -> str | None:
    """Return the tool's id in a name of the form `mcp__<server>__<tool>`."""
    prefix, _, tool = str(name).strip().partition("__")
    return tool if prefix == "mcp" and "__" in tool else None


def joined_tool_id(name: str, servers: Sequence[str]) -> str:
    """Return the id for `<server>_<tool>`. An unknown server's name ends at the first `_`."""
    for server in sorted(servers, key=len, reverse=True):
        if name.startswith(f"{server}_"):
            return f"{server}__{name[len(server) + 1 :]}"
    return name.replace("_", "__", 1)


def first(record: Json, *keys: str) -> Any:
    """Return the value of the first of these keys that has one."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def objects_in(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]
