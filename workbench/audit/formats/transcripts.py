"""Reads transcripts of `tool_use` and `tool_result` blocks, such as Claude Code's."""

from collections.abc import Iterator
from typing import Any

from workbench.audit.events import CallEvent, Event
from workbench.audit.formats.pairing import Log, first, logged_call, objects_in, prefixed_tool_id
from workbench.catalog.tools.schemas import as_dict
from workbench.text import Json

_TOOL_BLOCKS = ("tool_use", "tool_result")


def matches(record: Json) -> bool:
    is_turn = record.get("type") in ("user", "assistant") and "message" in record
    is_note = record.get("type") in ("summary", "file-history-snapshot")
    return is_turn or is_note or bool(_blocks(record))


def read(log: Log, line: int, record: Json) -> Iterator[Event]:
    # Claude Code writes each block of one reply on a line of its own, under the reply's id.
    turn = str(_message(record).get("id") or record.get("requestId") or f"line {line}")
    for block in _blocks(record):
        if block["type"] == "tool_result":
            yield from log.answer(str(block.get("tool_use_id")), block.get("content"))
            continue
        tool, key = prefixed_tool_id(block.get("name")), str(block.get("id"))
        if tool is not None and not log.seen.is_repeat(key):
            yield from log.open(key, call_in(log, record, tool, block.get("input"), turn))


def call_in(log: Log, record: Json, tool: str, arguments: Any, turn: str | None) -> CallEvent:
    """Return a call with the session and the time that the record gives."""
    session = first(record, "sessionId", "session_id") or log.name
    subagent = first(record, "agentId", "agent_id", "parent_tool_use_id") or ""
    time = first(record, "timestamp", "ts", "time")
    return logged_call(f"{session}/{subagent}", tool, arguments, time, turn)


def _message(record: Json) -> Json:
    return as_dict(record.get("message")) or record


def _blocks(record: Json) -> list[Json]:
    if record.get("type") in _TOOL_BLOCKS:
        # Other agents' event streams use these types too, with other keys.
        return [record] if "name" in record or "tool_use_id" in record else []
    blocks = objects_in(_message(record).get("content"))
    return [block for block in blocks if block.get("type") in _TOOL_BLOCKS]
