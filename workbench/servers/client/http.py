"""The SDK's message streams over HTTP, with bounded answers and one-line causes."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from workbench.errors import CallError, CallErrorKind
from workbench.servers.client import batches, network
from workbench.servers.client.connection import (
    TOO_LARGE,
    Connection,
    ConnectMode,
    RequestState,
    current_request,
)
from workbench.servers.client.errors import Undelivered, Unreachable, WrongMode
from workbench.servers.client.process import Lines
from workbench.servers.config.model import ServerConfig
from workbench.servers.model import Direction
from workbench.threads import in_thread
from workbench.version import __version__

if TYPE_CHECKING:
    from workbench.servers.client.oauth import Credentials

CLOSE_SECONDS = 1


class _HttpClient(httpx2.AsyncClient):
    """Records HTTP statuses and challenges, which the SDK hides, and limits a body's size."""

    def __init__(
        self, connection: Connection, mode: ConnectMode, disconnect: Callable[[CallError], None]
    ) -> None:
        self._connection, self._mode, self._disconnect = connection, mode, disconnect
        config, self._tap = connection.config, connection.log.tap
        self._credentials = credentials_of(config)
        headers = httpx2.Headers({"User-Agent": f"mcp-workbench/{__version__}"})
        for name, value in config.headers.items():
            if not ((name + value).isascii() and (name + value).isprintable()):
                raise Unreachable(
                    f'Header "{name}" in {config.source} has a character that HTTP forbids.'
                )
            headers[name] = value.strip()
        network.build_client(
            config.url,
            super().__init__,
            headers=headers,
            auth=self._credentials.auth(),
            # Each request has the session's own time limit; a stream may be silent for days.
            timeout=httpx2.Timeout(None, connect=connection.limits().connect_seconds),
            event_hooks={"response": [self._record_response]},
        )

    async def _record_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" or self._mode is ConnectMode.SSE:
            current = current_request.get(RequestState())
            current.status = response.status_code
            current.retry_after = _seconds_until(response.headers.get("retry-after"))
            current.delivered |= response.is_success
            self._credentials.note_challenge(response)
            if self._tap.listeners and response.is_error:
                self._tap.line(f"[workbench] HTTP {response.status_code} {response.reason_phrase}")
        self._tap.note_authorization(response.request.headers.get("authorization", ""))

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "DELETE":
            async with asyncio.timeout(CLOSE_SECONDS):
                return await super().send(request, **options)
        if self._tap.listeners and request.method == "POST":
            self._tap.message(Direction.SENT, request.content)
        if self._mode is ConnectMode.SSE and request.method == "POST":
            return await self._post_to_stream(request, options)
        response = await super().send(request, **options)
        kind = response.headers.get("content-type", "").lower()
        if response.is_success and kind.startswith("text/event-stream"):
            response = _with_body(response, stream=_TappedEvents(response, self._connection))
        may_batch = request.headers.get("mcp-protocol-version") == batches.REVISION
        if may_batch and kind.startswith("text/event-stream"):
            events = batches.UnbatchedEvents(response, self._connection.message_bytes())
            return _with_body(response, stream=events)
        if response.is_redirect or not kind.startswith("application/json"):
            return response
        return await self._read_bounded(response)

    async def _post_to_stream(self, request: httpx2.Request, options: Any) -> httpx2.Response:
        """Post, and disconnect on failure: the SDK would silently stop sending."""
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            self._disconnect(network_failure(self._connection, error))
            raise
        if response.is_error:
            self._disconnect(status_error(self._connection, response.status_code))
        return response

    async def _read_bounded(self, response: httpx2.Response) -> httpx2.Response:
        body = bytearray()
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > self._connection.message_bytes():
                    raise httpx2.SSEError(f"The answer {TOO_LARGE} limit.")
        content = bytes(body)
        if self._tap.listeners and content and (response.is_success or b'"jsonrpc"' in content):
            self._tap.message(Direction.RECEIVED, content)
        if response.is_success and batches.is_batch(content):
            response.headers["content-type"] = "text/event-stream"
            content = batches.as_events(content)
        return _with_body(response, content=content)


class _TappedEvents(httpx2.AsyncByteStream):
    """A response's event stream, unchanged. While anyone listens, its messages are reported."""

    def __init__(self, response: httpx2.Response, connection: Connection) -> None:
        self._response = response
        self._tap = connection.log.tap
        self._lines = Lines(connection.message_bytes)
        self._data: list[bytes] = []

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            for line in self._lines.feed(chunk) if self._tap.listeners else ():
                if isinstance(line, bytes):
                    self._read(line.rstrip(b"\r"))
            yield chunk

    def _read(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self._data.append(line[5:])
        elif not line:
            data, self._data = b"\n".join(self._data).strip(), []
            if data.startswith((b"{", b"[")):  # SSE's first event is a URL with the session's id.
                self._tap.message(Direction.RECEIVED, data)

    async def aclose(self) -> None:
        await self._response.aclose()


def _with_body(response: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = response.headers.copy()
    headers.pop("content-encoding", None)
    return httpx2.Response(response.status_code, headers=headers, request=response.request, **body)


def _seconds_until(retry_after: str | None) -> int | None:
    """Read a Retry-After header, which holds seconds or a date."""
    if retry_after is None:
        return None
    with suppress(ValueError, OverflowError):
        return max(0, math.ceil(float(retry_after)))
    with suppress(ValueError, OverflowError):
        return max(0, math.ceil(parsedate_to_datetime(retry_after).timestamp() - time.time()))
    return None


@asynccontextmanager
async def http_streams(connection: Connection, mode: ConnectMode) -> AsyncIterator[Any]:
    url, limit = connection.config.url, connection.message_bytes()

    def disconnect(cause: CallError) -> None:
        connection.end(cause)
        to_sdk.close()

    client = await in_thread(_HttpClient, connection, mode, disconnect)  # It loads certificates.
    if mode is not ConnectMode.SSE:
        async with (
            client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=limit, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams
        return

    def same_client(headers: Any = None, timeout: Any = None, auth: Any = None) -> _HttpClient:
        return client

    to_sdk, incoming = anyio.create_memory_object_stream[Any]()

    async def relay(source: Any) -> None:
        """Forward messages, then disconnect: the SDK does not report the stream's end."""
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in source:
                await to_sdk.send(message)
            disconnect(WrongMode(f"{host_of(connection)} closed the connection."))

    async with (
        to_sdk,
        incoming,
        sse_client(url, httpx_client_factory=same_client, max_sse_event_size=limit) as (
            read,
            write,
        ),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(relay, read)
        yield incoming, write
        tasks.cancel_scope.cancel()


def host_of(connection: Connection) -> str:
    """Return the URL's host and port. The rest of it may be secret."""
    return urlsplit(connection.config.url).netloc.rpartition("@")[2]


def status_error(connection: Connection, status: int) -> CallError:
    """Turn an HTTP error status into a CallError."""
    reason = httpx2.codes.get_reason_phrase(status)
    summary = f"{host_of(connection)} answered HTTP {status} {reason}."
    if status in (407, 502, 503, 504) and (advice := network.proxy_advice(connection.config.url)):
        summary += f" {advice}"
    if status == 407:
        return Unreachable(summary)
    if status in (401, 403):
        credentials = credentials_of(connection.config)
        if credentials.login_may_help(status):
            return credentials.login_needed()
        return Unreachable(f"{summary} Check its credentials in {connection.config.source}.")
    if status >= 500:
        return CallError(CallErrorKind.UNKNOWN, summary)
    if status == 429:
        return Unreachable(f"{summary} Try again later.")
    return WrongMode(f'{summary} Check "url" in {connection.config.source}.')


def network_failure(connection: Connection, error: Exception) -> CallError:
    """Turn an HTTP library error into a CallError, without its text: that may quote a header."""
    host = host_of(connection)
    if isinstance(error, httpx2.HTTPStatusError):
        return status_error(connection, error.response.status_code)
    if isinstance(error, httpx2.SSEError):
        if TOO_LARGE in str(error):
            return connection.too_large()
        return WrongMode(f'{host} sent no event stream. Check "url" in {connection.config.source}.')
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        reason = network.connection_failure(connection.config.url, error)
        return Unreachable(f"Cannot connect to {host}: {reason}")
    if isinstance(error, httpx2.UnsupportedProtocol | httpx2.InvalidURL):
        return Unreachable(f'"url" in {connection.config.source} is not an http or https address.')
    if isinstance(error, httpx2.LocalProtocolError):
        return Unreachable(
            f"A header in {connection.config.source} has a character that HTTP forbids."
        )
    return CallError(
        CallErrorKind.UNKNOWN, f"The connection to {host} broke ({type(error).__name__})."
    )


def session_expired(connection: Connection) -> Unreachable:
    return Undelivered(f"{host_of(connection)} has ended the session.")


def credentials_of(config: ServerConfig) -> "Credentials":
    from workbench.servers.client.oauth import Credentials  # 2 MB that local servers never need.

    return Credentials(config)
