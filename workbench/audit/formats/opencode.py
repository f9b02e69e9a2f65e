"""Reads OpenCode's sessions, from its database or from what `opencode export` writes."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from workbench.audit.events import Event, Skipped
from workbench.audit.formats.pairing import (
    Log,
    answered,
    first,
    joined_tool_id,
    logged_call,
    objects_in,
)
from workbench.catalog.tools.schemas import as_dict
from workbench.errors import WorkbenchError
from workbench.text import Json

# An MCP tool is named `<server>_<tool>`. These of its own tools have that form too.
_BUILT_IN = (
    "apply_patch",
    "list_mcp_resource_templates",
    "list_mcp_resources",
    "plan_enter",
    "plan_exit",
    "read_mcp_resource",
)


def matches(record: Json) -> bool:
    return "info" in record and "messages" in record


def read(log: Log, line: int, record: Json) -> Iterator[Event]:
    for message in objects_in(record["messages"]):
        for part in objects_in(message.get("parts")):
            yield from _read_part(log, part)


def _read_part(log: Log, part: Json) -> Iterator[Event]:
    name, state = str(part.get("tool")), as_dict(part.get("state"))
    if part.get("type") != "tool" or "_" not in name or name in _BUILT_IN:
        return
    if log.seen.is_repeat(part.get("callID")):
        return
    call = logged_call(
        str(part.get("sessionID")),
        joined_tool_id(name, log.servers),
        state.get("input"),
        as_dict(state.get("time")).get("start"),
        str(part.get("messageID")),
    )
    result = first(state, "output", "error")
    yield call if result is None else answered(call, result)


def database_records(path: Path) -> Iterator[tuple[int, Json] | Skipped]:
    """Yield each part of a message as an export of its own, or nothing for another database."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            columns = {row[1] for row in database.execute("PRAGMA table_info(part)")}
            if not columns >= {"id", "session_id", "message_id", "data"}:
                return
            rows = database.execute("SELECT session_id, message_id, data FROM part ORDER BY id")
            for number, (session, message, data) in enumerate(rows, start=1):
                try:
                    part = {**json.loads(data), "sessionID": session, "messageID": message}
                except (TypeError, ValueError, RecursionError):
                    yield Skipped(str(path), number)
                else:
                    yield number, {"info": {}, "messages": [{"parts": [part]}]}
    except sqlite3.Error as error:
        raise WorkbenchError(f"Cannot read the database {path}: {error}.") from None
