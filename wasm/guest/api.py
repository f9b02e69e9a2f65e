"""The names that every script has, also importable from `sandbox`."""

import base64
import inspect
import json as json_module
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from guest.calls import ToolError, request
from guest.values import Blob, as_arguments

Call = Coroutine[Any, Any, Any]


def _call(target: str, **details: Any) -> dict[str, Any]:
    return {"op": "call", "target": target, **details}


def _server_name(server: Any) -> str:
    return str(getattr(server, "__name__", server)).removeprefix("servers.")


@inspect.markcoroutinefunction
def call_tool(
    id: str, arguments: Mapping[str, Any] | None = None, raw: bool = False, blocks: bool = False
) -> Call:
    """Call a tool by its id, with arguments as its schema spells them."""
    if not isinstance(arguments, Mapping | None):
        raise ToolError("call_tool(): arguments must be a dict.", str(id), "invalid")
    form = "raw" if raw else "blocks" if blocks else "value"
    message = _call("tool", name=str(id), arguments=arguments or {}, form=form)
    return request("call_tool", message, tool=str(id))


@inspect.markcoroutinefunction
def search_tools(
    query: str = "", detail: str = "summary", server: str | None = None, limit: int = 10
) -> Call:
    """The best tools and skills for a query, at the detail name, summary or full."""
    where = _server_name(server) if server else None
    details = {"query": query, "detail": detail, "server": where, "limit": limit}
    return request("search_tools", {"op": "look", "topic": "search", "details": details})


@inspect.markcoroutinefunction
def describe_tool(id: str) -> Call:
    """One tool at full detail."""
    return request("describe_tool", {"op": "look", "topic": "describe", "details": {"id": id}})


@inspect.markcoroutinefunction
def list_resources(server: str) -> Call:
    """A server's resources."""
    return request("list_resources", _call("resources", name=_server_name(server), arguments={}))


@inspect.markcoroutinefunction
def read_resource(server: str, uri: str) -> Call:
    """A resource, decoded like a tool's result."""
    message = _call("resource", name=_server_name(server), arguments={"uri": uri})
    return request("read_resource", message)


class Headers(dict[str, str]):
    """Found whatever the letter case."""

    def __missing__(self, name: str) -> str:
        if name.lower() == name:
            raise KeyError(name)
        return self[name.lower()]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name.lower(), default)


@dataclass(frozen=True)
class Response:
    status: int
    url: str
    headers: Headers
    content: bytes = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.status < 400

    @property
    def text(self) -> str:
        _, _, charset = self.headers.get("content-type", "").lower().partition("charset=")
        try:
            return self.content.decode(charset.split(";")[0].strip('" ') or "utf-8", "replace")
        except LookupError:
            return self.content.decode(errors="replace")

    def json(self) -> Any:
        return json_module.loads(self.text.removeprefix("\ufeff"))


def _response(answer: dict[str, Any] | None) -> Response | None:
    if answer is None:  # Skipped in a dry run.
        return None
    body = answer["text"].encode() if "text" in answer else base64.b64decode(answer["base64"])
    return Response(answer["status"], answer["url"], Headers(answer["headers"]), body)


@inspect.markcoroutinefunction
def fetch(
    url: str,
    method: str = "GET",
    *,
    headers: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
    body: str | bytes | None = None,
    json: Any = None,
) -> Call:
    """An HTTP request to a host on the project's allow-list."""
    sent = {str(name).lower(): str(value) for name, value in (headers or {}).items()}
    if params:
        url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
    arguments: dict[str, Any] = {"url": url, "method": method.upper()}
    if json is not None:
        body = json_module.dumps(as_arguments(json))
        sent.setdefault("content-type", "application/json")
    if isinstance(body, bytes | bytearray):
        arguments["base64"] = base64.b64encode(body).decode()
    elif body is not None:
        arguments["text"] = body
    if sent:
        arguments["headers"] = sent
    return request("fetch", _call("fetch", name="fetch", arguments=arguments), _response)


FUNCTIONS = (call_tool, search_tools, describe_tool, list_resources, read_resource, fetch)
BOUND: dict[str, Any] = {**{it.__name__: it for it in FUNCTIONS}, "ToolError": ToolError}
IMPORTABLE: dict[str, Any] = {**BOUND, "Blob": Blob, "Response": Response}
