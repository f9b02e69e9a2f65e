"""Reads Codex's session files, `rollout-*.jsonl`."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.audit.events import Event
from workbench.audit.formats.pairing import Log, logged_call, prefixed_tool_id
from workbench.catalog.tools.schemas import as_dict
from workbench.text import Json


def matches(record: Json) -> bool:
    return record.get("type") in ("session_meta", "response_item", "event_msg")


def read(log: Log, line: int, record: Json) -> Iterator[Event]:
    """Take each result from `function_call_output`, which is what the model was given."""
    payload = as_dict(record.get("payload"))
    key = str(payload.get("call_id"))
    match payload.get("type"):
        case "function_call":
            parts = (payload.get("namespace"), payload.get("name"))
            tool = prefixed_tool_id("__".join(str(p).removesuffix("__") for p in parts if p))
            if tool is not None and not log.seen.is_repeat(key):
                arguments, time = payload.get("arguments"), record.get("timestamp")
                yield from log.open(
                    key, logged_call(log.name, tool, arguments, time, str(log.turn))
                )
        case "function_call_output":
            log.turn += 1
            yield from log.answer(key, payload.get("output"))
        case "item_completed":
            # This has the real names. In those that the model sees, `-` has become `_`.
            item = as_dict(payload.get("item"))
            key = str(item.get("id"))
            if item.get("type") == "McpToolCall" and key in log.waiting:
                tool = f"{item.get('server')}__{item.get('tool')}"
                log.waiting[key] = replace(log.waiting[key], tool=tool)
