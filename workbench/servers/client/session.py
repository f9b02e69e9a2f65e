"""One MCP session on the SDK's client: its requests, each with a time limit and a clear failure."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.client import NotificationFilter
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from workbench.errors import CallError, CallErrorKind
from workbench.servers.client import callbacks, tasks
from workbench.servers.client.compat import CompatMiddleware, items_of, raw_result, repair_tools
from workbench.servers.client.connection import (
    Connection,
    ConnectMode,
    Progress,
    RequestState,
    current_request,
)
from workbench.servers.client.direct import DirectCalls
from workbench.servers.client.errors import LoginNeeded, Undelivered, Unreachable, WrongMode
from workbench.servers.client.http import http_streams
from workbench.servers.client.process import ServerProcess
from workbench.servers.client.sdk_errors import explain
from workbench.servers.client.stdio import stdio_streams
from workbench.servers.model import InputHandler, ListChanged, ListKind
from workbench.text import Json, compact
from workbench.version import __version__

_log = logging.getLogger(__name__)

MAX_PAGES = 1000
ROOTS_SECONDS = 0.1
PING_SECONDS = 2

_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Session:
    """One MCP session, owned by its supervisor's task, which must enter and leave `opened`.

    Any task on the same event loop may make requests meanwhile.
    """

    def __init__(
        self, connection: Connection, mode: ConnectMode, process: ServerProcess | None
    ) -> None:
        self.connection = connection
        self._mode = mode
        self._closed = asyncio.Event()
        self._direct: DirectCalls | None = None  # Only a local server has them.
        if process:
            self._direct = DirectCalls(connection, process.write)
            streams = stdio_streams(connection, process, self._direct)
        else:
            streams = http_streams(connection, mode)
        compat = CompatMiddleware(connection, lambda: self._modern, local=process is not None)
        roots = connection.config.roots
        self._client = Client(
            streams,
            mode="auto" if mode is ConnectMode.PROBE else "legacy",
            client_info=types.Implementation(name="mcp-workbench", version=__version__),
            elicitation_callback=partial(callbacks.elicit, connection),
            sampling_callback=partial(callbacks.sample, connection),
            list_roots_callback=partial(callbacks.list_roots, connection) if roots else None,
            middleware=[compat.intercept, NotificationFilter(compat.on_notification)],
            validate_tool_results=False,
            cache=None,
        )
        self.protocol = ""
        self.used = False  # Whether the server may hold state from a call.
        self._task_tools: set[str] = set()
        self._listeners: dict[str | None, asyncio.Task[None]] = {}  # By resource; None for lists.

    @property
    def mode(self) -> ConnectMode:
        """The mode to try first next time: the probe is skipped if the server did not know it."""
        return (
            ConnectMode.HANDSHAKE
            if self._mode is ConnectMode.PROBE and not self._modern
            else self._mode
        )

    @property
    def _modern(self) -> bool:
        return self.protocol in MODERN_PROTOCOL_VERSIONS

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        opening = RequestState()
        current_request.set(opening)
        try:
            async with self._client:
                self.protocol = self._client.protocol_version
                self.connection.info = replace(self.connection.info, protocol=self.protocol)
                try:
                    await self._listen_to_lists()
                    yield
                finally:
                    for listener in self._listeners.values():
                        listener.cancel()
        except Exception as error:
            cause = _with_details(explain(error, self.connection, opening.status), opening)
            if isinstance(self.connection.cause, LoginNeeded):
                cause = self.connection.cause
            elif not isinstance(cause, Unreachable):
                cause = (Unreachable if self.protocol else WrongMode)(str(cause), cause.data)
            self.connection.cause = type(cause)(str(cause), cause.data)
            raise cause from None
        finally:
            self._closed.set()

    async def list_tools(self) -> list[Json]:
        try:
            entries = await self._pages("tools", self._client.list_tools)
        except CallError as error:
            if error.kind is CallErrorKind.INVALID and not self.connection.info.offers("tools"):
                return []
            raise
        tools = repair_tools(entries, self.connection.log.note)
        self._task_tools = {tool["name"] for tool in tools if tasks.needs_task(tool)}
        return tools

    async def settle(self) -> None:
        """Give a server that asked for its roots a moment to apply them: it does not say when."""
        if self.connection.sent_roots and not self._modern:
            with suppress(CallError, TimeoutError):  # Its answer shows that it has read them.
                async with asyncio.timeout(PING_SECONDS):
                    await self._request(tasks.send(self._client.session, "ping", {}))
            await asyncio.sleep(ROOTS_SECONDS)

    async def list_entries(self, kind: ListKind) -> list[Json]:
        if not self.connection.info.offers(kind.capability):
            return []
        fetch: dict[ListKind, Callable[..., Awaitable[types.Result]]] = {
            ListKind.PROMPTS: self._client.list_prompts,
            ListKind.RESOURCES: self._client.list_resources,
            ListKind.TEMPLATES: self._client.list_resource_templates,
        }
        try:
            entries = await self._pages(kind, fetch[kind])
        except CallError as error:
            if kind is ListKind.TEMPLATES and error.kind is CallErrorKind.INVALID:
                return []  # Many servers with resources lack this method.
            raise
        return [
            item for item in entries if isinstance(item, dict) and type(item.get(kind.key)) is str
        ]

    async def list_skills(self) -> list[Json]:
        from mcp.extensions.skills.types import EXTENSION_ID, LIST_SKILLS

        def page(cursor: str | None) -> Awaitable[types.Result]:
            params = {"cursor": cursor} if cursor else {}
            request = types.Request[Json, str](method=LIST_SKILLS.name, params=params)
            return self._client.session.send_request(request, types.Result)

        extensions = self.connection.info.capabilities.get("extensions")
        if not (isinstance(extensions, dict) and EXTENSION_ID in extensions):
            return []
        return [item for item in await self._pages("skills", page) if isinstance(item, dict)]

    async def read_resource(self, uri: str, on_input: InputHandler | None) -> Json:
        self._check_sendable(uri)
        result = await self._request(raw_result(self._client.read_resource(uri)), on_input)
        return {
            "contents": [item for item in items_of(result, "contents") if isinstance(item, dict)]
        }

    async def get_prompt(
        self, name: str, arguments: dict[str, str], on_input: InputHandler | None
    ) -> Json:
        self._check_sendable([name, arguments])
        result = await self._request(raw_result(self._client.get_prompt(name, arguments)), on_input)
        messages = [
            {"role": "user", **message, "content": _content_block(block)}
            for message in items_of(result, "messages")
            if isinstance(message, dict)
            for block in items_of(message, "content")
        ]
        about = result.get("description")
        return ({"description": about} if isinstance(about, str) else {}) | {"messages": messages}

    async def complete(self, params: Json) -> Json:
        """Return the server's suggestions for an argument of a prompt or a template."""
        if not self.connection.info.offers("completions"):
            return {"values": []}
        self._check_sendable(params)
        sending = tasks.send(self._client.session, "completion/complete", params)
        found = (await self._request(sending, listing=True)).get("completion")
        return found if isinstance(found, dict) else {"values": []}

    async def subscribe(self, uri: str, *, wanted: bool = True) -> None:
        """Ask the server to report a resource's changes, if it can, or to stop."""
        if not self.connection.info.has("resources", "subscribe"):
            return
        self._check_sendable(uri)
        self.used = True
        if not self._modern:
            method = "resources/subscribe" if wanted else "resources/unsubscribe"
            sending = tasks.send(self._client.session, method, {"uri": uri})
            await self._request(sending, listing=True)
        elif wanted and uri not in self._listeners:
            await self._start_listener(uri, resource_subscriptions=[uri])
        elif not wanted and uri in self._listeners:
            self._listeners.pop(uri).cancel()

    async def call_tool(
        self,
        tool: str,
        arguments: Json,
        on_progress: Progress | None,
        on_input: InputHandler | None,
    ) -> Json:
        def report(progress: float, total: float | None, message: str | None) -> None:
            if on_progress:
                on_progress(progress, total, message and self.connection.config.redact(message))

        self._check_sendable(arguments)
        self.used = True
        if tool in self._task_tools and not self._modern:
            call = self._call_as_task(tool, arguments, report)
        elif self._direct and not self._modern:
            call = self._direct.call(tool, arguments, on_progress and report)
        else:
            call = self._call_by_sdk(tool, arguments, on_progress and report)
        result = await self._request(call, on_input)
        result.pop("resultType", None)
        result["content"] = [_content_block(item) for item in items_of(result, "content")]
        return result

    async def _call_by_sdk(self, tool: str, arguments: Json, report: Progress | None) -> Json:
        async def relay(progress: float, total: float | None, message: str | None) -> None:
            if report:
                report(progress, total, message)

        result = await raw_result(self._client.call_tool(tool, arguments, None, report and relay))
        if result.get("resultType") != "task":
            return result
        return await tasks.Task(self._client.session, result, report).result(modern=True)

    async def _call_as_task(self, tool: str, arguments: Json, report: Progress) -> Json:
        session, lifetime = self._client.session, self.connection.limits().call_seconds
        params = {"name": tool, "arguments": arguments, "task": {"ttl": round(lifetime * 1000)}}
        result = await tasks.send(session, "tools/call", params)
        if not isinstance(result.get("task"), dict):  # It refused, or answered at once.
            return result
        return await tasks.Task(session, result["task"], report).result(modern=False)

    def _check_sendable(self, value: Any) -> None:
        """Refuse bad arguments: the SDK disconnects on a lone surrogate, and sends NaN as null."""
        try:
            size = len(_strict_json(value).encode())
        except UnicodeEncodeError:
            problem = "hold a lone surrogate, which is not text. Remove or replace it"
        except (ValueError, TypeError, RecursionError) as error:
            problem = f"are not JSON: {error}"
        else:
            if size <= self.connection.message_bytes():
                return
            megabytes = self.connection.limits().message_mb
            problem = f"are larger than {megabytes} MB. Send less, or raise limits.message_mb"
        raise CallError(CallErrorKind.INVALID, f"The arguments {problem}.")

    async def _pages(self, key: str, fetch: Callable[..., Awaitable[types.Result]]) -> list[Any]:
        entries: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            page = await self._request(raw_result(fetch(cursor=cursors[-1])), listing=True)
            entries += items_of(page, key)
            cursor = page.get("nextCursor")
            if cursor is None or cursor == "":
                return entries
            if str(cursor) in cursors:
                break
            cursors.append(str(cursor))
        self.connection.log.note(
            f"its list of {key} never ends; kept the first {len(cursors)} pages"
        )
        return entries

    async def _request(
        self,
        sending: Awaitable[Json],
        on_input: InputHandler | None = None,
        *,
        listing: bool = False,
    ) -> Json:
        limits = self.connection.limits()
        seconds = limits.connect_seconds if listing else limits.call_seconds
        token = current_request.set(request := RequestState(on_input=on_input))
        self.connection.requests.append(request)
        try:
            async with asyncio.timeout(seconds):
                return await sending
        except TimeoutError:
            limit = "connect_seconds" if listing else "call_seconds"
            message = f"No answer within {seconds:g} s (limits.{limit})."
            raise CallError(CallErrorKind.UNKNOWN, message) from None
        except Exception as error:
            if self._mode is ConnectMode.SSE and isinstance(error, ConnectionClosedError):
                with suppress(TimeoutError):  # Only the task that owns the stream learns why.
                    await asyncio.wait_for(self._closed.wait(), 2)
            failure = _with_details(explain(error, self.connection, request.status), request)
            if self._is_fatal(failure, request.status):
                self.connection.end(failure)
            # For example when the server refuses to resume the response's stream.
            if request.delivered and failure.kind is CallErrorKind.UNAVAILABLE:
                failure = CallError(CallErrorKind.UNKNOWN, str(failure), failure.data)
            elif (
                self._direct and not request.delivered and isinstance(error, ConnectionClosedError)
            ):
                failure = Undelivered(str(failure))
            raise failure from None
        finally:
            for question in request.asking:
                question.cancel()
            self.connection.requests.remove(request)
            current_request.reset(token)

    def _is_fatal(self, failure: CallError, status: int) -> bool:
        if status == 400:  # On 2025 revisions, many servers report an expired session so.
            return not self._modern and failure.kind is not CallErrorKind.INVALID
        # A missing scope, or a rate limit, concerns one call.
        return isinstance(failure, Unreachable) and status in (0, 401, 404)

    async def _listen_to_lists(self) -> None:
        """Subscribe to the lists' changes, as 2026-07-28 requires."""
        info = self.connection.info
        lists = [
            name for name in ("tools", "prompts", "resources") if info.has(name, "listChanged")
        ]
        if self._modern and lists:
            await self._start_listener(None, **{f"{name}_list_changed": True for name in lists})

    async def _start_listener(self, key: str | None, **wanted: Any) -> None:
        subscribed = asyncio.Event()
        self._listeners[key] = asyncio.create_task(self._listen(subscribed, wanted))
        with suppress(TimeoutError):
            await asyncio.wait_for(subscribed.wait(), 1)

    async def _listen(self, subscribed: asyncio.Event, wanted: Json) -> None:
        """Keep a subscription open. `CompatMiddleware` handles what it delivers."""
        pause, connection = 1, self.connection
        while True:
            try:
                async with self._client.listen(**wanted) as events:
                    if subscribed.is_set():  # Nothing is replayed after a gap.
                        connection.tools_changed()
                        for kind in ListKind:
                            connection.on_change(ListChanged(connection.config.name, kind))
                    subscribed.set()
                    async for _ in events:
                        pause = 1
            except Exception as error:
                _log.debug("a subscription ended: %s", type(error).__name__)
            subscribed.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, 60)


def _with_details(failure: CallError, request: RequestState) -> CallError:
    """Add an HTTP error's status and Retry-After to the error's data."""
    if details := request.http_details():
        data = {} if failure.data is None else failure.data
        failure.data = details | (data if isinstance(data, dict) else {"data": data})
    return failure


def _content_block(item: Any) -> Json:
    if isinstance(item, dict):
        return item
    return {"type": "text", "text": item if isinstance(item, str) else compact(item)}
