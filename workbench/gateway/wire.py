"""Fits servers' definitions and results to a client's protocol revision.

The SDK refuses to send a whole answer over one odd field, and servers send many.
"""

from mcp.types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CompleteResult,
    Completion,
    ErrorData,
    GetPromptResult,
    ListToolsResult,
    ReadResourceResult,
)
from mcp_types.methods import serialize_server_result
from pydantic import ValidationError

from workbench.errors import CallError, CallErrorKind, NotFoundError, WorkbenchError
from workbench.servers.model import ErrorAnswer, ListKind
from workbench.services.dispatch.quirks import structured_as_text
from workbench.services.dispatch.reply import Reply, text_block
from workbench.text import Json, compact

_MAX_VALUES = 100  # Of a completion, by the protocol.
_CONTENTS = ("uri", "mimeType", "text", "blob")
_COMPLETE = {"resultType": "complete"}
_UNCACHED = {**_COMPLETE, "ttlMs": 0, "cacheScope": "private"}


def tool_list(tools: list[Json], version: str) -> ListToolsResult:
    """Return the answer to `tools/list`, without the fields that the revision does not allow."""

    def valid(tools: list[Json]) -> bool:
        return _is_valid("tools/list", version, {"tools": tools, **_UNCACHED})

    def repaired(tool: Json) -> Json:
        bare = {"name": tool["name"], "inputSchema": {"type": "object"}}
        schema = tool["inputSchema"]
        if "properties" in schema:  # `true` is a schema too, but not to the 2025 revisions.
            named: Json = {
                key: {} if part is True else part for key, part in schema["properties"].items()
            }
            schema = schema | {
                "properties": {k: part for k, part in named.items() if part is not False}
            }
        fields = tool | {"inputSchema": schema}
        return bare | {key: value for key, value in fields.items() if valid([bare | {key: value}])}

    if not valid(tools):
        tools = [tool if valid([tool]) else repaired(tool) for tool in tools]
    return ListToolsResult.model_validate({"tools": tools})


def call_result(reply: Reply, version: str) -> Json:
    """Return the answer to `tools/call`. What the revision does not allow is sent as text."""

    def valid(**fields: object) -> bool:
        return _is_valid("tools/call", version, {"content": [], **_COMPLETE, **fields})

    if reply.structured is not None and not valid(structuredContent=reply.structured):
        reply = structured_as_text(reply)
    fields = {
        "content": [_block(block, version) for block in reply.content],
        "isError": reply.is_error,
        "structuredContent": reply.structured,
        "_meta": reply.meta,
    }
    return {name: value for name, value in fields.items() if value is not None} | _COMPLETE


def entries(kind: ListKind, listed: list[Json], version: str) -> Json:
    """Return the answer to a request for prompts, resources or templates, repaired likewise."""

    def valid(listed: list[Json]) -> bool:
        return _is_valid(kind.method, version, {kind.value: listed, **_UNCACHED})

    def repaired(entry: Json) -> Json:
        bare = {"name": entry[kind.key], kind.key: entry[kind.key]}
        return bare | {key: value for key, value in entry.items() if valid([bare | {key: value}])}

    if not valid(listed):
        listed = [entry if valid([entry]) else repaired(entry) for entry in listed]
    return {kind.value: listed}


def prompt_result(result: Json, version: str) -> GetPromptResult:
    messages = [
        message | {"content": _block(message["content"], version)} for message in result["messages"]
    ]
    return GetPromptResult.model_validate(result | {"messages": messages})


def resource_result(result: Json, uri: str, version: str) -> ReadResourceResult:
    def valid(item: Json) -> bool:
        return _is_valid("resources/read", version, {"contents": [item], **_UNCACHED})

    def repaired(item: Json) -> Json:
        plain = {
            key: value for key, value in item.items() if key in _CONTENTS and isinstance(value, str)
        }
        plain = {"uri": uri} | plain
        return plain if valid(plain) else plain | {"text": compact(item.get("text", item))}

    contents = [item if valid(item) else repaired(item) for item in result["contents"]]
    return ReadResourceResult.model_validate(result | {"contents": contents})


def completion(found: Json) -> CompleteResult:
    values, total = found["values"], found.get("total")
    more = True if len(values) > _MAX_VALUES else found.get("hasMore")
    return CompleteResult(
        completion=Completion(
            values=values[:_MAX_VALUES],
            total=total if type(total) is int else None,
            has_more=more if isinstance(more, bool) else None,
        )
    )


def error_data(error: WorkbenchError, message: str) -> ErrorData:
    """Return a failure as a JSON-RPC error, with the server's own code and data if it sent any."""
    if isinstance(error, ErrorAnswer):
        return ErrorData(code=error.code, message=message, data=error.data)
    if not isinstance(error, CallError):
        code = INVALID_PARAMS if isinstance(error, NotFoundError) else INTERNAL_ERROR
        return ErrorData(code=code, message=message)
    refused = error.kind in (CallErrorKind.INVALID, CallErrorKind.DENIED)
    return ErrorData(
        code=INVALID_PARAMS if refused else INTERNAL_ERROR, message=message, data=error.data
    )


def _block(block: Json, version: str) -> Json:
    """Return a content block, or as text one that the revision does not allow."""

    def valid(block: Json) -> bool:
        return _is_valid("tools/call", version, {"content": [block], **_COMPLETE})

    if block.keys() == {"type", "text"} or valid(block):
        return block
    plain = {key: value for key, value in block.items() if key not in ("annotations", "_meta")}
    if valid(plain):
        return plain
    return text_block(compact({key: value for key, value in plain.items() if key != "data"})[:2000])


def _is_valid(method: str, version: str, result: Json) -> bool:
    try:
        serialize_server_result(method, version, result)
    except ValidationError:
        return False
    return True
