"""Splits a client's JSON-RPC batches, which revision 2025-03-26 allows and the SDK refuses."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workbench.text import Json

_MAX_MESSAGES = 1000
_EVENT_STREAM = (b"content-type", b"text/event-stream")


class Streams(Protocol):
    """A client's lines, and the way to answer them."""

    def __aiter__(self) -> AsyncIterator[str]: ...
    async def write(self, text: str) -> None: ...
    async def flush(self) -> None: ...


def split(text: str) -> list[Json] | None:
    """Return a batch's messages, or None for anything else, which the SDK then judges."""
    if not text.lstrip().startswith("["):
        return None
    try:
        items: list[Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not all(isinstance(item, dict) and item.get("jsonrpc") == "2.0" for item in items):
        return None
    ids = [str(item["id"]) for item in items if _is_request(item)]  # The SDK compares them as text.
    return items if 0 < len(items) <= _MAX_MESSAGES and len(ids) == len(set(ids)) else None


def _is_request(message: Json) -> bool:
    return isinstance(message.get("method"), str) and type(message.get("id")) in (int, str)


@dataclass
class _Batch:
    unanswered: set[str]  # The ids' reprs.
    answers: list[str] = field(default_factory=list)


class Unbatched:
    """Streams on which a batch arrives message by message, and is answered by a batch."""

    def __init__(self, client: Streams) -> None:
        self._client = client
        self._open: dict[str, _Batch] = {}  # By each unanswered id.
        self._writing = asyncio.Lock()

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._client:
            messages = split(line)
            batch = _Batch({repr(part["id"]) for part in messages or () if _is_request(part)})
            self._open |= dict.fromkeys(batch.unanswered, batch)
            for part in map(json.dumps, messages) if messages else [line]:
                yield part
                match self._parse(part):  # A cancelled request gets no answer.
                    case {"method": "notifications/cancelled", "params": {"requestId": cancelled}}:
                        await self._close(repr(cancelled), None)

    async def write(self, text: str) -> None:
        match self._parse(text):
            case {"id": key, **rest} if "method" not in rest and repr(key) in self._open:
                await self._close(repr(key), text.strip())
            case _:
                await self._write(text)

    async def flush(self) -> None:
        await self._client.flush()

    def _parse(self, text: str) -> Any:
        """Parse a message, but only while a batch is open."""
        try:
            return json.loads(text) if self._open else None
        except (ValueError, RecursionError):
            return None

    async def _close(self, key: str, answer: str | None) -> None:
        if batch := self._open.pop(key, None):
            batch.unanswered.remove(key)
            batch.answers += [answer] if answer else []
            if batch.answers and not batch.unanswered:
                await self._write(f"[{','.join(batch.answers)}]\n")

    async def _write(self, text: str) -> None:
        async with self._writing:
            await self._client.write(text)


async def serve_body(app: ASGIApp, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    """Serve a POST whose body has been read. A batch is answered on one event stream."""
    messages = split(body.decode(errors="replace"))
    if messages is None:
        await _post(app, body, scope, receive, send)
        return
    statuses: list[int] = []
    started, lock = False, asyncio.Lock()

    async def serve_one(message: Json) -> None:
        is_stream = False

        async def forward(part: Message) -> None:
            nonlocal is_stream, started
            if part["type"] == "http.response.start":
                statuses.append(part["status"])
                is_stream = any(value.startswith(_EVENT_STREAM[1]) for _, value in part["headers"])
            elif is_stream and part.get("body"):
                async with lock:
                    if not started:
                        started = True
                        await send(_start(200, [_EVENT_STREAM]))
                    await send({**part, "more_body": True})

        await _post(app, json.dumps(message).encode(), scope, receive, forward)

    await asyncio.gather(*map(serve_one, messages))
    if not started:  # It had only notifications and answers, or was refused.
        await send(_start(max(statuses, default=400), []))
    await send({"type": "http.response.body"})


def _start(status: int, headers: list[tuple[bytes, bytes]]) -> Message:
    return {"type": "http.response.start", "status": status, "headers": headers}


async def _post(app: ASGIApp, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    await app(scope, replay, send)
