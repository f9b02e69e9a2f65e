"""One MCP session on the SDK's client, made tolerant of what real servers send."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.client import NotificationFilter
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from workbench import __version__
from workbench.errors import CallError, Fault
from workbench.servers.direct import DirectCalls
from workbench.servers.failures import explain
from workbench.servers.link import Exchange, Link, Progress, exchange
from workbench.servers.process import Child
from workbench.servers.questions import Question
from workbench.servers.remote import http_streams, refusal
from workbench.servers.repair import repair_tools
from workbench.servers.state import LoginNeeded, Route, Undelivered, Unreachable, WrongRoute
from workbench.servers.stdio import stdio_streams
from workbench.text import Json, compact

# A server that is merely slow loses nothing by these: it refuses the handshake and is asked again.
STDIO_PROBE_SECONDS = 0.3
HTTP_PROBE_SECONDS = 3
MAX_PAGES = 1000

# The SDK rejects a whole answer for one odd field, so it is shown these, and the real one is kept.
_DONE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_BLANKS: dict[str, Json] = {
    "tools/call": {"content": [], "resultType": "complete"},
    "tools/list": {"tools": [], **_DONE},
    "resources/list": {"resources": [], **_DONE},
    "resources/read": {"contents": [], **_DONE},
}


class Session:
    """`opened` must be entered and left by one task; any task may make requests meanwhile."""

    def __init__(self, link: Link, route: Route, child: Child | None) -> None:
        self.link = link
        self._route = route
        self._probe_seconds: float | None = STDIO_PROBE_SECONDS if child else HTTP_PROBE_SECONDS
        self._closed = asyncio.Event()
        self._direct: DirectCalls | None = None  # Only a local server has them.
        if child:
            self._direct = DirectCalls(link, child.write)
            streams = stdio_streams(link, child, self._direct)
        else:
            streams = http_streams(link, route)
        self._client = Client(
            streams,
            mode="auto" if route is Route.PROBE else "legacy",
            client_info=types.Implementation(name="mcp-workbench", version=__version__),
            elicitation_callback=self._ask,
            middleware=[self._intercept, NotificationFilter(self._notice)],
            validate_tool_results=False,
            cache=None,
        )
        self.protocol = ""

    @property
    def route(self) -> Route:
        """The quickest route to this server, as far as this session shows."""
        return Route.HANDSHAKE if self._route is Route.PROBE and not self._modern else self._route

    @property
    def _modern(self) -> bool:
        return self.protocol in MODERN_PROTOCOL_VERSIONS

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        opening = Exchange()
        exchange.set(opening)
        try:
            async with self._client, asyncio.TaskGroup() as tasks:
                self.protocol = self._client.protocol_version
                subscribed = asyncio.Event()
                following = tasks.create_task(self._follow_changes(subscribed))
                with suppress(TimeoutError):
                    await asyncio.wait_for(subscribed.wait(), 1)
                yield
                following.cancel()
        except Exception as error:
            cause = explain(error, self.link, opening.status)
            if isinstance(self.link.cause, LoginNeeded):
                cause = self.link.cause
            elif not isinstance(cause, Unreachable):
                cause = (Unreachable if self.protocol else WrongRoute)(str(cause))
            self.link.cause = type(cause)(str(cause))
            raise cause from None
        finally:
            self._closed.set()

    async def list_tools(self) -> list[Json]:
        try:
            entries = await self._pages("tools", self._client.list_tools)
        except CallError as error:
            if error.kind is Fault.INVALID and self._client.server_capabilities.tools is None:
                return []
            raise
        return repair_tools(entries, self.link.log.note)

    async def list_resources(self) -> list[Json]:
        if self._client.server_capabilities.resources is None:
            return []
        entries = await self._pages("resources", self._client.list_resources)
        return [it for it in entries if isinstance(it, dict) and isinstance(it.get("uri"), str)]

    async def read_resource(self, uri: str) -> Json:
        self._check_sendable(uri)
        result = await self._request(self._client.read_resource(uri), "call_seconds")
        return {"contents": [it for it in _items(result, "contents") if isinstance(it, dict)]}

    async def call_tool(self, tool: str, arguments: Json, on_progress: Progress | None) -> Json:
        def report(progress: float, total: float | None, message: str | None) -> None:
            if on_progress:
                on_progress(progress, total, message and self.link.config.redact(message))

        async def report_for_sdk(progress: float, total: float | None, message: str | None) -> None:
            report(progress, total, message)

        self._check_sendable(arguments)
        call: Awaitable[object]
        if self._direct and not self._modern:
            call = self._direct.call(tool, arguments, on_progress and report)
        else:
            call = self._client.call_tool(tool, arguments, None, on_progress and report_for_sdk)
        result = await self._request(call, "call_seconds")
        result.pop("resultType", None)
        result["content"] = [_block(it) for it in _items(result, "content")]
        return result

    def _check_sendable(self, value: Any) -> None:
        """The SDK would lose the connection over a lone surrogate, and send NaN as null."""
        try:
            size = len(json.dumps(value, ensure_ascii=False, allow_nan=False).encode())
        except UnicodeEncodeError:
            problem = "hold a lone surrogate, which is not text. Remove or replace it"
        except (ValueError, TypeError, RecursionError) as error:
            problem = f"are not JSON: {error}"
        else:
            if size <= self.link.message_bytes():
                return
            megabytes = self.link.limits().message_mb
            problem = f"are larger than {megabytes} MB. Send less, or raise limits.message_mb"
        raise CallError(Fault.INVALID, f"The arguments {problem}.")

    async def _pages(self, key: str, fetch: Callable[..., Awaitable[object]]) -> list[Any]:
        entries: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            page = await self._request(fetch(cursor=cursors[-1]), "connect_seconds")
            entries += _items(page, key)
            cursor = page.get("nextCursor")
            if cursor is None or cursor == "":
                return entries
            if str(cursor) in cursors:
                break
            cursors.append(str(cursor))
        self.link.log.note(f"its list of {key} never ends; kept the first {len(cursors)} pages")
        return entries

    async def _request(self, sending: Awaitable[object], limit: str) -> Json:
        seconds = getattr(self.link.limits(), limit)
        token = exchange.set(mine := Exchange())
        try:
            async with asyncio.timeout(seconds):
                await sending
        except TimeoutError:
            message = f"No answer within {seconds:g} s (limits.{limit})."
            raise CallError(Fault.UNKNOWN, message) from None
        except Exception as error:
            if self._route is Route.SSE and isinstance(error, ConnectionClosedError):
                with suppress(TimeoutError):  # Only the task that owns the stream learns why.
                    await asyncio.wait_for(self._closed.wait(), 2)
            failure = explain(error, self.link, mine.status)
            if self._is_fatal(failure, mine.status):
                self.link.end(failure)
            if mine.taken and failure.kind is Fault.UNAVAILABLE:  # As when resuming is refused.
                failure = CallError(Fault.UNKNOWN, str(failure))
            elif self._direct and not mine.taken and isinstance(error, ConnectionClosedError):
                failure = Undelivered(str(failure))
            raise failure from None
        finally:
            exchange.reset(token)
        return mine.result

    def _is_fatal(self, failure: CallError, status: int) -> bool:
        if status == 400:  # How many servers of 2025 say that they no longer know the session.
            return not self._modern and failure.kind is not Fault.INVALID
        # A missing scope, or a rate limit, concerns one call.
        return isinstance(failure, Unreachable) and status in (0, 401, 404)

    async def _intercept(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        if message.method == "server/discover":
            return await self._probe(send(message))
        result = await send(message)
        if message.method == "initialize":
            return _greeting(result)
        if message.method not in _BLANKS or result.get("resultType") == "input_required":
            return result
        if message.method == "tools/list" and self._modern:
            return self._list_for_headers(result)
        exchange.get().result = result
        return _BLANKS[message.method]

    async def _probe(self, sending: Awaitable[Json]) -> Json:
        """The SDK answers any `MCPError` from here with the handshake of 2025."""
        seconds, self._probe_seconds = self._probe_seconds, None
        try:
            async with asyncio.timeout(seconds):
                return await sending
        except TimeoutError:
            raise MCPError(types.METHOD_NOT_FOUND, "No answer to the probe") from None
        except MCPError:
            if exchange.get().status == 401:
                raise refusal(self.link, 401) from None
            raise

    def _list_for_headers(self, page: Json) -> Json:
        """On 2026-07-28 the SDK copies marked arguments into headers, so it needs the schemas."""
        tools = []
        for tool in repair_tools(_items(page, "tools"), self.link.log.note):
            if problem := find_invalid_x_mcp_header(tool["inputSchema"]):
                self.link.log.note(f'dropped "{tool["name"]}": {problem}')
            else:
                tools.append(tool)
        # The SDK lists by itself, inside a call, when the server finds a header missing.
        exchange.get().result = {**page, "tools": tools}
        cursor = page.get("nextCursor")
        return {
            "tools": [{"name": it["name"], "inputSchema": it["inputSchema"]} for it in tools],
            **({"nextCursor": str(cursor)} if cursor else {}),
            **_DONE,
        }

    def _notice(self, message: Any) -> Any:
        """Runs in the order of arrival, so a change is known before the result that follows it."""
        if message.method == "notifications/tools/list_changed":
            self.link.tools_changed()
        elif message.method == "notifications/message":
            data = message.params.get("data")
            said = data if isinstance(data, str) else compact(data)
            self.link.log.write(f"{message.params.get('level')}: {said}\n".encode(errors="replace"))
            return None
        return message

    async def _follow_changes(self, subscribed: asyncio.Event) -> None:
        """On 2026-07-28 changes are announced only to a subscriber. `_notice` sees them."""
        tools = self._client.server_capabilities.tools
        pause = 1
        while self._modern and tools and tools.list_changed:
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as events:
                    if subscribed.is_set():
                        self.link.tools_changed()  # Nothing is replayed after a gap.
                    subscribed.set()
                    async for _ in events:
                        pause = 1
            subscribed.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, 60)
        subscribed.set()

    async def _ask(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        name = self.link.config.name
        if isinstance(params, types.ElicitRequestURLParams):
            question = Question(name, params.message, None, params.url)
        else:
            question = Question(name, params.message, dict(params.requested_schema), None)
        asker = self.link.asker()
        try:
            answer = await asker(question) if asker else None
            if answer is None:
                self.link.log.note(f"declined its question: {question.message}")
                return types.ElicitResult(action="decline")
            content = None if question.url else question.defaults() | answer
            return types.ElicitResult(action="accept", content=content)
        except Exception as error:  # The SDK would send the server this error's text.
            self.link.log.note(f"could not answer its question ({type(error).__name__})")
            return types.ElicitResult(action="cancel")


def _items(result: Json, key: str) -> list[Any]:
    items = result.get(key)
    if items is None:
        return []
    return items if isinstance(items, list) else [items]


def _block(item: Any) -> Json:
    if isinstance(item, dict):
        return item
    return {"type": "text", "text": item if isinstance(item, str) else compact(item)}


def _greeting(result: Json) -> Json:
    """What is used of the answer to the handshake, without the parts that servers get wrong."""
    offered = result.get("capabilities")
    offered = offered if isinstance(offered, dict) else {}
    return {
        "protocolVersion": result.get("protocolVersion"),
        "capabilities": {it: {} for it in ("tools", "resources") if offered.get(it) is not None},
        "serverInfo": {"name": "", "version": ""},
    }
