"""Serves one client on standard input and output.

The SDK's own transport uses a thread for every read and write, and a signal cannot end its reads.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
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
        # Is offered each line as it arrives, unless earlier ones wait. True means that it took it.
        self.take: Callable[[str], bool] | None = None
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._begun: list[bytes] = []
        self._unsent = bytearray()
        self._may_block = can_wait_for(self._incoming)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        if not os.isatty(self._outgoing):  # The shell shares a terminal's flags.
            os.set_blocking(self._outgoing, False)

    async def __aiter__(self) -> AsyncIterator[str]:
        if not self._may_block:
            while chunk := self._read():
                for text in self._split(chunk):
                    yield text
            return
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

        def receive() -> None:
            if not (chunk := self._read()):
                lines.put_nowait(None)
            for text in self._split(chunk):
                if not (self.take and lines.empty() and self.take(text)):
                    lines.put_nowait(text)

        loop.add_reader(self._incoming, receive)
        try:
            while line := await lines.get():
                yield line
        finally:
            loop.remove_reader(self._incoming)

    def _split(self, chunk: bytes) -> list[str]:
        """Return the lines that a chunk completes, except blank ones."""
        *ended, rest = chunk.split(b"\n")
        if ended:
            ended[0], self._begun = b"".join([*self._begun, ended[0]]), []
        self._begun.append(rest)
        texts = (line.decode(errors="replace").removeprefix("\ufeff") for line in ended)
        return [text for text in texts if text.strip()]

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
    streams = streams or StdioStreams()
    client = Shortcut(Unbatched(streams), server)
    if isinstance(streams, StdioStreams):
        streams.take = client.take
    file = cast("anyio.AsyncFile[str]", client)
    try:
        async with stdio_server(file, file) as (incoming, refusals), refusals:
            await server.run(
                incoming, MessageWriter(client.write), server.create_initialization_options()
            )
    finally:
        await client.close()
