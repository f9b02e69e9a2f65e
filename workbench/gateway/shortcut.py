"""Serves a stdio client's tool calls without the SDK's dispatcher, to answer them sooner.

The SDK serves every other message, and decides who the client is. A call takes the shortcut only
if it is well formed, and names the same revision, client and capabilities as a request that the SDK
has just served. It passes through the same middleware and the same handler either way.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pydantic_core
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.context import CallNext, HandlerResult
from mcp.server.runner import modern_error_data
from mcp.server.session import ServerSession
from mcp.shared.dispatcher import CallOptions, coerce_request_id
from mcp.shared.jsonrpc_dispatcher import (
    cancelled_request_id_from_params,
    progress_token_from_params,
)
from mcp_types.methods import serialize_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel

from workbench.catalog.tools.schemas import as_dict
from workbench.gateway.agent_inputs import Context
from workbench.gateway.batches import Streams
from workbench.services.dispatch.content import PROTOCOL_META
from workbench.text import Json

_CALL = "tools/call"
_PARAMS = {"name", "arguments", "_meta"}
_CLOSED = types.ErrorData(code=types.CONNECTION_CLOSED, message="Connection closed")
_LAST_ANSWER_SECONDS = 1

_log = logging.getLogger(__name__)


class Shortcut:
    """A client's streams, less the calls that it serves itself. One connection has one."""

    def __init__(self, client: Streams, server: Server[Any]) -> None:
        self.write, self.flush = client.write, client.flush
        self._client = client
        self._server = server
        self._stamp = {types.SERVER_INFO_META_KEY: server.server_info_stamp}
        self._known: tuple[Json, Connection] | None = None  # The envelope that the SDK last served.
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: dict[types.RequestId, asyncio.Task[None]] = {}
        self._serve: CallNext = self._handle
        for middleware in reversed(server.middleware):
            self._serve = partial(middleware, call_next=self._serve)
        server.middleware = [self._learn_client, *server.middleware]

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._client:
            if not self.take(line):
                yield line
        await self.close()

    async def close(self) -> None:
        """Cancel the calls under way, and tell the client."""
        self._known = None
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _learn_client(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.request_id is not None and ctx.method not in ("initialize", "ping"):
            connection = ctx.session._connection  # noqa: SLF001 (it has no public name)
            self._known = _envelope(ctx.params), connection
        return result

    def take(self, line: str) -> bool:
        """Start to serve a message. Return False if it is for the SDK."""
        try:
            message = pydantic_core.from_json(line)
        except ValueError:
            return False
        match message:
            case {"method": "notifications/cancelled", "params": dict(params)}:
                cancelled = cancelled_request_id_from_params(params)
                if cancelled is not None and (
                    task := self._unanswered.pop(coerce_request_id(cancelled), None)
                ):
                    task.cancel()
            case {"jsonrpc": "2.0", "method": "tools/call", "params": dict(params), "id": key}:
                known = self._known
                if known and len(message) == 4 and _is_plain(key, params, known[0]):
                    task = asyncio.create_task(self._answer(key, params, known[1]))
                    self._unanswered[coerce_request_id(key)] = task
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
                    return True
        return False

    async def _answer(self, key: types.RequestId, params: Json, connection: Connection) -> None:
        channel = _Channel(connection, progress_token_from_params(params))
        session = ServerSession(cast(Any, channel), connection)
        context = Context(
            session=session,
            lifespan_context=None,
            protocol_version=connection.protocol_version,
            method=_CALL,
            params=params,
            request_id=key,
        )
        try:
            answer = _encoded(key, result=await self._serve(context))
        except Exception as error:
            answer = _encoded(key, error=modern_error_data(error))
        except asyncio.CancelledError:
            if self._unanswered.pop(coerce_request_id(key), None):  # The client still waits.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(
                        self.write(_encoded(key, error=_CLOSED)), _LAST_ANSWER_SECONDS
                    )
            raise
        self._unanswered.pop(coerce_request_id(key), None)
        await self.write(answer)

    async def _handle(self, context: Context) -> HandlerResult:
        """Call the handler, and give its result the form that the SDK would."""
        given, version = as_dict(context.params), context.protocol_version
        params = types.CallToolRequestParams(name=given["name"], arguments=given.get("arguments"))
        entry = self._server.get_request_handler(_CALL)
        assert entry is not None
        result = await entry.handler(context, params)
        if isinstance(result, BaseModel):
            result = result.model_dump(by_alias=True, mode="json", exclude_none=True)
        sent = as_dict(result)
        if not _is_only_text(sent):
            try:
                sent = serialize_server_result(_CALL, version, sent)
            except pydantic_core.ValidationError:
                _log.exception("A tool call's result is not valid")
                raise MCPError(types.INTERNAL_ERROR, "Handler returned an invalid result") from None
        if version not in MODERN_PROTOCOL_VERSIONS:
            return {name: value for name, value in sent.items() if name != "resultType"}
        return sent | {"_meta": sent.get("_meta", {}) | self._stamp}


@dataclass
class _Channel:
    """A request's way back to the client, which on stdio is the connection's own."""

    connection: Connection
    progress_token: types.ProgressToken | None

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> Json:
        return await self.connection.send_raw_request(method, params, opts)

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        if self.progress_token is not None:
            report = {"progress": progress, "total": total, "message": message}
            params = {name: value for name, value in report.items() if value is not None}
            await self.connection.notify(
                "notifications/progress", {"progressToken": self.progress_token, **params}
            )


def _envelope(params: Mapping[str, Any] | None) -> Json:
    """Return what a request says of the revision and the client. With a 2025 one, nothing."""
    meta = as_dict(as_dict(params).get("_meta"))
    return {name: value for name, value in meta.items() if name.startswith(PROTOCOL_META)}


def _is_plain(key: object, params: Json, envelope: Json) -> bool:
    meta = params.get("_meta", {})
    return (
        type(key) in (int, str)
        and params.keys() <= _PARAMS
        and isinstance(params.get("name"), str)
        and isinstance(params.get("arguments", {}), dict)
        and isinstance(meta, dict)
        and type(meta.get("progressToken", 0)) in (int, str)
        and _envelope(params) == envelope
    )


def _is_only_text(result: Json) -> bool:
    """Return whether a result is one that every revision takes as it is."""
    return result.keys() == {"content", "isError", "resultType"} and all(
        block.keys() == {"type", "text"} for block in result["content"]
    )


def _encoded(key: types.RequestId, **fields: object) -> str:
    message = {"jsonrpc": "2.0", "id": key, **fields}
    return pydantic_core.to_json(message, exclude_none=True, inf_nan_mode="null").decode() + "\n"
