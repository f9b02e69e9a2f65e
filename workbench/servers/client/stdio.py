"""The SDK's message streams over a server process that may print anything."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.shared.message import SessionMessage

from workbench.large_json import parse_json
from workbench.message_writer import MessageWriter
from workbench.servers.client.batches import split_batch
from workbench.servers.client.connection import TOO_LARGE, Connection, RequestState, current_request
from workbench.servers.client.direct import DirectCalls
from workbench.servers.client.errors import WrongMode
from workbench.servers.client.process import Oversized, ServerProcess
from workbench.servers.model import Direction

QUEUED_MESSAGES = 100

_lenient = json.JSONDecoder(strict=False).decode  # Real servers send raw tabs.

# A response's id stands before its result or after it, never inside.
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_ID = rb'"id"\s*:\s*"?(\d{1,18})"?\s*'
_ID_FIRST = re.compile(
    rb'\s*\{\s*(?:%b\s*,\s*)?%b,\s*(?:%b\s*,\s*)?"(?:result|error)"' % (_VERSION, _ID, _VERSION)
)
_ID_LAST = re.compile(rb"%b(?:,\s*%b\s*)?\}\s*$" % (_ID, _VERSION))
_ANSWER_FIRST = re.compile(rb'\s*\{\s*(?:%b\s*,\s*)?"(?:result|error)"' % _VERSION)


def read_messages(line: bytes | Oversized) -> list[types.JSONRPCMessage]:
    """Parse a line, which on revision 2025-03-26 may hold a batch."""
    parts = split_batch(line) if isinstance(line, bytes) else [line]
    return [message for part in parts if (message := read_message(part))]


def read_message(line: bytes | Oversized) -> types.JSONRPCMessage | None:
    """Parse a line. An unreadable response becomes an error for its id; other text gives None."""
    if isinstance(line, Oversized):
        return _error_response(line.head, line.tail, f"The answer {TOO_LARGE} limit.")
    start = line.find(b"{")  # A banner with no line end may come first.
    if start < 0:
        return None
    body = line[start:]
    try:
        value = parse_json(body.decode(errors="replace"), _lenient)
        return types.jsonrpc_message_adapter.validate_python(value, by_name=False)
    except (ValueError, RecursionError):
        return _error_response(
            body[:256], body[-256:], "The server's answer is not valid JSON-RPC."
        )


def _error_response(head: bytes, tail: bytes, message: str) -> types.JSONRPCError | None:
    match = _ID_FIRST.match(head) or (_ANSWER_FIRST.match(head) and _ID_LAST.search(tail))
    if not match:
        return None
    error = types.ErrorData(code=types.PARSE_ERROR, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=int(match[1]), error=error)


@asynccontextmanager
async def stdio_streams(
    connection: Connection, process: ServerProcess, direct: DirectCalls
) -> AsyncIterator[Any]:
    to_sdk, incoming = anyio.create_memory_object_stream[SessionMessage](QUEUED_MESSAGES)
    tap = connection.log.tap

    async def write(line: str) -> None:
        if process.write(line.encode()):
            current_request.get(RequestState()).delivered = True

    def take(line: bytes) -> bool:
        """Give a direct call its result without waking `read` first."""
        return not tap.listeners and direct.take_result(line)

    async def read() -> None:
        async for line in process.lines(connection.message_bytes, take):
            if messages := read_messages(line):
                if tap.listeners and isinstance(line, bytes):
                    tap.message(Direction.RECEIVED, line)
                for message in messages:
                    if not direct.take(message):
                        with suppress(anyio.BrokenResourceError):  # The session is closing.
                            await to_sdk.send(SessionMessage(message))
            elif isinstance(line, Oversized):
                connection.log.note("dropped a line of output larger than limits.message_mb")
            elif line.strip():
                connection.log.write(line + b"\n")
        connection.end(WrongMode(process.exit_reason()))
        direct.end()
        to_sdk.close()

    async with to_sdk, incoming, anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        try:
            yield incoming, MessageWriter(write)
        finally:
            direct.end()
            tasks.cancel_scope.cancel()
