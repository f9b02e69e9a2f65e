"""Adapts real servers' messages to the SDK's client, which is stricter than they are."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from workbench.catalog.tools.schemas import as_dict
from workbench.servers.client.connection import Connection, current_request
from workbench.servers.client.http import status_error
from workbench.servers.model import ListChanged, ListKind, ResourceChanged, ServerInfo
from workbench.text import Json, compact, well_formed

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_OPTIONAL = {
    "title": str,
    "description": str,
    "annotations": dict,
    "outputSchema": dict,
    "execution": dict,
    "icons": list,
    "_meta": dict,
}


def repair_tools(entries: Iterable[Any], note: Callable[[str], None]) -> list[Json]:
    """Return the usable tools: distinct names, an object schema each, and well-typed fields."""
    tools: dict[str, Json] = {}
    for entry in entries:
        name = entry.get("name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not name:
            note("dropped a tool that has no name")
            continue
        tool = json.loads(compact(_repair(entry)))  # `compact` replaces lone surrogates.
        if tool["name"] in tools:
            note(f'dropped a second tool named "{name}"')
            continue
        if tool != entry:
            note(f'repaired the definition of "{name}"')
        tools[tool["name"]] = tool
    return list(tools.values())


def _repair(entry: Json) -> Json:
    tool = {
        key: item for key, item in entry.items() if isinstance(item, _OPTIONAL.get(key, object))
    }
    schema = entry.get("inputSchema") or entry.get("input_schema") or entry.get("parameters")
    return tool | {"inputSchema": _object_schema(schema)}


def _object_schema(given: Any) -> Json:
    if isinstance(given, str):
        with suppress(ValueError):
            given = json.loads(given)
    schema = (given if isinstance(given, dict) else {}) | {"type": "object"}
    if not isinstance(schema.get("$schema", ""), str):
        del schema["$schema"]
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {name: _property(one) for name, one in properties.items()}
    else:
        schema.pop("properties", None)
    if isinstance(required := schema.get("required"), str):
        required = [required]
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    else:
        schema.pop("required", None)
    return schema


def _property(given: Any) -> Json | bool:
    if isinstance(given, dict | bool):
        return given
    return {"type": given} if given in _TYPES else {}


# A server that is merely slow loses nothing by these: it refuses the handshake and is asked again.
STDIO_PROBE_SECONDS = 0.3
HTTP_PROBE_SECONDS = 3

# The SDK rejects a whole result for one odd field. So it is given a blank result, with the real
# one in `_meta`, which it does not validate. `raw_result` takes it out again.
_RAW = "mcp-workbench/raw"
_DONE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_BLANKS: dict[str, Json] = {
    "tools/call": {"content": [], "resultType": "complete"},
    "tools/list": {"tools": [], **_DONE},
    "resources/list": {"resources": [], **_DONE},
    "resources/templates/list": {"resourceTemplates": [], **_DONE},
    "resources/read": {"contents": [], **_DONE},
    "prompts/list": {"prompts": [], **_DONE},
    "prompts/get": {"messages": [], "resultType": "complete"},
    "completion/complete": {"completion": {"values": []}, "resultType": "complete"},
    "skills/list": {"resultType": "complete"},
    "ping": {},
    "resources/subscribe": {},
    "resources/unsubscribe": {},
    **{f"tasks/{verb}": {} for verb in ("get", "result", "update", "cancel")},
}
_TASKS_EXTENSION = "io.modelcontextprotocol/tasks"


class CompatMiddleware:
    """Middleware for the SDK: `intercept` for requests, and `on_notification`."""

    def __init__(self, connection: Connection, modern: Callable[[], bool], *, local: bool) -> None:
        self._connection = connection
        self._modern = modern
        self._probe_seconds: float | None = STDIO_PROBE_SECONDS if local else HTTP_PROBE_SECONDS
        self._probe_timed_out = False

    async def intercept(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        message = self._with_capabilities(message)
        if message.method == "server/discover":
            return self._note_info(await self._probe(send(message)))
        if message.method == "initialize":
            return _initialize_result(self._note_info(await self._handshake(send(message))))
        result = await send(message)
        if message.method not in _BLANKS or result.get("resultType") == "input_required":
            return result
        if message.method == "tools/list":
            earlier = self._connection.raw_tools if (message.params or {}).get("cursor") else []
            self._connection.raw_tools = earlier + items_of(result, "tools")
            if self._modern():
                return self._list_for_headers(result)
        return {**_BLANKS[message.method], "_meta": {_RAW: result}}

    def _with_capabilities(self, message: Any) -> Any:
        """Declare what is on offer now. The SDK declares every callback that it was given."""

        def offered(declared: Json, **more: Json) -> Json:
            roots: Json | None = {} if self._connection.config.roots else None
            merged = {**declared, "roots": roots, "sampling": self._connection.sampling(), **more}
            return {name: options for name, options in merged.items() if options is not None}

        if message.method == "initialize":
            self._connection.sent_handshake = True
            capabilities = offered(message.params["capabilities"])
            return replace(message, params={**message.params, "capabilities": capabilities})
        if (declared := message.meta.get(types.CLIENT_CAPABILITIES_META_KEY)) is None:
            return message
        capabilities = offered(declared, extensions={_TASKS_EXTENSION: {}})
        return message.with_meta({types.CLIENT_CAPABILITIES_META_KEY: capabilities})

    def _note_info(self, result: Json) -> Json:
        """Keep what the server says of itself, in the answer to the probe or the handshake."""
        stamp = as_dict(result.get("_meta")).get(types.SERVER_INFO_META_KEY)
        version = as_dict(result.get("serverInfo", stamp)).get("version")
        text = result.get("instructions")
        redact = self._connection.config.redact
        self._connection.info = ServerInfo(
            version=well_formed(str(version or "")),
            capabilities=json.loads(compact(as_dict(result.get("capabilities")))),
            instructions=redact(well_formed(text)).strip() if isinstance(text, str) else "",
        )
        return result

    async def _handshake(self, sending: Awaitable[Json]) -> Json:
        """Have the SDK probe again if a server that was too slow for the probe refuses this."""
        try:
            return await sending
        except MCPError as error:
            if not self._probe_timed_out or isinstance(error, ConnectionClosedError):
                raise
            self._probe_timed_out = False
            data = {"supported": list(MODERN_PROTOCOL_VERSIONS), "requested": ""}
            raise MCPError(types.UNSUPPORTED_PROTOCOL_VERSION, error.message, data) from None

    async def _probe(self, sending: Awaitable[Json]) -> Json:
        """Time-limit the probe. On any `MCPError` the SDK falls back on the 2025 handshake."""
        seconds, self._probe_seconds = self._probe_seconds, None
        try:
            async with asyncio.timeout(seconds):
                return await sending
        except TimeoutError:
            self._probe_timed_out = True
            raise MCPError(types.METHOD_NOT_FOUND, "No answer to the probe") from None
        except MCPError:
            if current_request.get().status == 401:
                raise status_error(self._connection, 401) from None
            raise

    def _list_for_headers(self, page: Json) -> Json:
        """Give the SDK the schemas: on 2026-07-28 it copies marked arguments into headers."""
        tools = []
        for tool in repair_tools(items_of(page, "tools"), self._connection.log.note):
            if problem := find_invalid_x_mcp_header(tool["inputSchema"]):
                self._connection.log.note(f'dropped "{tool["name"]}": {problem}')
            else:
                tools.append(tool)
        cursor = page.get("nextCursor")
        return {
            "tools": [{key: tool[key] for key in ("name", "inputSchema")} for tool in tools],
            **({"nextCursor": str(cursor)} if cursor else {}),
            "_meta": {_RAW: {**page, "tools": tools}},
            **_DONE,
        }

    def on_notification(self, message: Any) -> Any:
        """Handle notifications in arrival order, so a tool change precedes the next result."""
        server, on_change = self._connection.config.name, self._connection.on_change
        if message.method == "notifications/tools/list_changed":
            self._connection.tools_changed()
        elif message.method.endswith("/list_changed"):
            for kind in ListKind:
                if message.method == f"notifications/{kind.capability}/list_changed":
                    on_change(ListChanged(server, kind))
        elif message.method == "notifications/resources/updated":
            on_change(ResourceChanged(server, str(message.params.get("uri"))))
        elif message.method == "notifications/message":
            data = message.params.get("data")
            text = data if isinstance(data, str) else compact(data)
            self._connection.log.write(
                f"{message.params.get('level')}: {text}\n".encode(errors="replace")
            )
            return None
        return message


async def raw_result(request: Awaitable[types.Result]) -> Json:
    """Await an SDK request, and return its result as the server sent it."""
    result: Json = ((await request).meta or {})[_RAW]
    return result


def items_of(result: Json, key: str) -> list[Any]:
    items = result.get(key)
    if items is None:
        return []
    return items if isinstance(items, list) else [items]


def _initialize_result(result: Json) -> Json:
    """Keep only the part of the handshake's result that the SDK uses; servers get others wrong."""
    return {
        "protocolVersion": result.get("protocolVersion"),
        "capabilities": {},
        "serverInfo": {"name": "", "version": ""},
    }
