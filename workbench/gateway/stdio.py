"""Serves one client on standard input and output.

The SDK's own transport uses a thread for every read and write, and a signal cannot end its reads.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Any, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from workbench.gateway.batches import Streams as Streams
from workbench.gateway.batches import Unbatched
from workbench.gateway.shortcut import Shortcut
from workbench.message_writer import MessageWriter
from workbench.system import can_wait_for


class StdioStreams:
    """Takes over stdin and stdout. Whatever else is printed then goes to stderr."""

    def __init__(self) -> None:
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._unsent = bytearray()
        self._may_block = can_wait_for(self._incoming)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        if not os.isatty(self._outgoing):  # The shell shares a terminal's flags.
            os.set_blocking(self._outgoing, False)

    async def __aiter__(self) -> AsyncIterator[str]:
        begun: list[bytes] = []
        async for chunk in self._chunks():
            *ended, rest = chunk.split(b"\n")
            for end in ended:
                line, begun = b"".join([*begun, end]), []
                if line.strip():
                    yield line.decode("utf-8-sig", "replace")
            begun.append(rest)

    async def _chunks(self) -> AsyncIterator[bytes]:
        if not self._may_block:
            while chunk := self._read():
                yield chunk
            return
        loop, chunks = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        loop.add_reader(self._incoming, lambda: chunks.put_nowait(self._read()))
        try:
            while chunk := await chunks.get():
                yield chunk
        finally:
            loop.remove_reader(self._incoming)

    def _read(self) -> bytes:
        try:
            return os.read(self._incoming, 1 << 16)
        except ConnectionError:
            return b""

    async def write(self, text: str) -> None:
        """If it is cancelled halfway, the rest goes out ahead of the next message."""
        self._unsent += text.encode()
        while self._unsent:
            try:
                del self._unsent[: os.write(self._outgoing, self._unsent)]
            except BlockingIOError:
                await anyio.wait_writable(self._outgoing)
            except ConnectionError:  # The client has gone, and its input is about to end.
                self._unsent.clear()

    async def flush(self) -> None:
        """Do nothing: `write` has sent it."""


async def serve(server: Server[Any], streams: Streams | None = None) -> None:
    """Serve until the client closes its end."""
    client = Shortcut(Unbatched(streams or StdioStreams()), server)
    file = cast("anyio.AsyncFile[str]", client)
    try:
        async with stdio_server(file, file) as (incoming, refusals), refusals:
            await server.run(
                incoming, MessageWriter(client.write), server.create_initialization_options()
            )
    finally:
        await client.close()
