"""Reads Gemini CLI's chats: a message on each line, or one object that holds them all."""

import re
from collections.abc import Iterator
from typing import Any

from workbench.audit.events import Event
from workbench.audit.formats.pairing import Log, first, joined_tool_id, logged_call, objects_in
from workbench.catalog.tools.schemas import as_dict
from workbench.text import Json

_DISPLAY_NAME = re.compile(r"(\S+) \((.+) MCP Server\)")


def matches(record: Json) -> bool:
    return "projectHash" in record or record.get("type") == "gemini"


def read(log: Log, line: int, record: Json) -> Iterator[Event]:
    if "projectHash" in record:
        log.session = str(record.get("sessionId") or log.name)
    for message in (record, *objects_in(record.get("messages"))):
        for entry in objects_in(message.get("toolCalls")):
            yield from _read_call(log, entry, turn=str(message.get("id")))


def _read_call(log: Log, entry: Json, turn: str) -> Iterator[Event]:
    """Read one state of a call. The whole message is logged again whenever a call in it changes."""
    tool, key = _tool_id(log, entry), f"{turn}/{entry.get('id')}"
    if tool is None:
        return
    if not log.seen.has_seen((log.session, key)):
        call = logged_call(log.session, tool, entry.get("args"), entry.get("timestamp"), turn)
        yield from log.open(key, call)
    if key in log.waiting and entry.get("result") is not None:
        yield from log.answer(key, _result(entry["result"]))


def _tool_id(log: Log, entry: Json) -> str | None:
    if shown := _DISPLAY_NAME.fullmatch(str(entry.get("displayName"))[:500]):
        return f"{shown[2]}__{shown[1]}"
    name = str(entry.get("name"))  # A tool that it was not offered has no display name.
    return joined_tool_id(name[4:], log.servers) if name.startswith("mcp_") else None


def _result(parts: Any) -> Any:
    if not isinstance(parts, list):
        return parts
    responses = (
        as_dict(as_dict(part.get("functionResponse")).get("response")) or part
        for part in objects_in(parts)
    )
    texts = (first(response, "output", "error", "text") for response in responses)
    return "\n".join(str(text) for text in texts if text is not None)
