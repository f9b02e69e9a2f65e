"""Calls tools on a stdio server with a 2025 protocol revision, bypassing the SDK's dispatcher.

Such a call is one line out and one line back, and the SDK's layers cost three times what it does.
Everything else on the connection is still the SDK's.
"""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from workbench.busy_poll import BusyPoll
from workbench.servers.client.connection import Connection, Progress, current_request
from workbench.text import Json, compact

_FIRST_ID = 10**9  # The SDK counts its own from one. These still fit 32 bits.


class _PendingCall(NamedTuple):
    answer: asyncio.Future[Json | types.JSONRPCError | None]
    on_progress: Progress | None


class DirectCalls:
    def __init__(self, connection: Connection, write: Callable[[bytes], bool]) -> None:
        self._connection = connection
        self._write = write
        self._ids = itertools.count(_FIRST_ID)
        # By the id as text, as some servers send it back.
        self._pending: dict[str, _PendingCall] = {}
        self._ended = False
        self._poll = BusyPoll()

    async def call(self, tool: str, arguments: Json, on_progress: Progress | None) -> Json:
        """Return the tool's result, or raise what the SDK would."""
        number, request = next(self._ids), current_request.get()
        params: Json = {"name": tool, "arguments": arguments}
        if on_progress:
            params["_meta"] = {"progressToken": number}
        answer = None
        if not self._ended:
            call = _PendingCall(asyncio.get_running_loop().create_future(), on_progress)
            self._pending[str(number)] = call
            try:
                request.delivered = self._send(id=number, method="tools/call", params=params)
                self._poll.sent()
                answer = await call.answer
                self._poll.received()
            except asyncio.CancelledError:
                self._send(method="notifications/cancelled", params={"requestId": number})
                raise
            finally:
                del self._pending[str(number)]
        if answer is None:
            raise ConnectionClosedError(code=types.CONNECTION_CLOSED, message="Connection closed")
        if isinstance(answer, dict):
            return answer
        raise MCPError.from_error_data(answer.error)

    def take_result(self, line: bytes) -> bool:
        """Handle a line if it is a direct call's well-formed result, and return whether it is."""
        with suppress(ValueError, RecursionError, KeyError, asyncio.InvalidStateError):
            match json.loads(line.decode()) if self._pending else None:
                case {"jsonrpc": "2.0", "id": int(key), "result": dict(result), **rest} if not rest:
                    self._pending[str(key)].answer.set_result(result)
                    return True
        return False

    def take(self, message: types.JSONRPCMessage) -> bool:
        """Handle a message that concerns a direct call. Return False if it is for the SDK."""
        if not self._pending:
            return False
        match message:
            case types.JSONRPCResponse() | types.JSONRPCError() if str(message.id) in self._pending:
                answer = message.result if isinstance(message, types.JSONRPCResponse) else message
                with suppress(asyncio.InvalidStateError):  # Cancelled, or answered twice.
                    self._pending[str(message.id)].answer.set_result(answer)
            case types.JSONRPCNotification(method="notifications/progress", params=dict(params)):
                self._report(params)
            case types.JSONRPCNotification(method="notifications/tools/list_changed"):
                self._connection.tools_changed()  # Via the SDK, the next result would come first.
            case _:
                return False
        return True

    def end(self) -> None:
        self._ended = True
        for call in self._pending.values():
            if not call.answer.done():
                call.answer.set_result(None)

    def _send(self, **fields: Any) -> bool:
        return self._write(compact({"jsonrpc": "2.0", **fields}).encode() + b"\n")

    def _report(self, params: Json) -> None:
        call = self._pending.get(str(params.get("progressToken")))
        done, message = _number(params.get("progress")), params.get("message")
        if call and call.on_progress and done is not None:
            total = _number(params.get("total"))
            call.on_progress(done, total, message if isinstance(message, str) else None)


def _number(value: Any) -> float | None:
    with suppress(OverflowError):
        return float(value) if type(value) in (int, float) else None
    return None
