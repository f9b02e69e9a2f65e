"""A stdio server's process: starts it in its own group, reads its lines, and stops it."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from workbench.servers.client import reaper
from workbench.servers.client.errors import Unreachable
from workbench.servers.client.log import ServerLog
from workbench.servers.config.model import ServerConfig
from workbench.servers.model import Direction
from workbench.system import enlarge_pipe, helper_options, main_options

_log = logging.getLogger(__name__)

EXIT_SECONDS = 0.5  # To exit once its input is closed, and twice that after SIGTERM.
DRAIN_SECONDS = 0.25  # For the pipes of an exited server, which a grandchild may hold open.
QUEUED_CHUNKS = 4  # With this many unread, stdout is paused, so a flood slows only its sender.
_EDGE = 256
_PIPE_BYTES = 64 * 1024  # What a pipe holds at first.


@dataclass(frozen=True)
class Oversized:
    """The two ends of a line past the size limit: enough to find the id of the request."""

    head: bytes
    tail: bytes


class Lines:
    """Splits a stream into lines in linear time, and never holds much more than the limit."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0
        self._head: bytes | None = None

    @property
    def is_empty(self) -> bool:
        return not self._parts

    def feed(self, data: bytes) -> list[bytes | Oversized]:
        lines: list[bytes | Oversized] = []
        start = 0
        while (end := data.find(b"\n", start)) >= 0:
            self._append(data[start:end])
            line = b"".join(self._parts)
            lines.append(line if self._head is None else Oversized(self._head, line))
            self._parts, self._size, self._head = [], 0, None
            start = end + 1
        if start < len(data):
            self._append(data[start:])
        return lines

    def _append(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._head is not None or self._size > self._limit():
            kept = b"".join(self._parts)
            self._head = self._head or kept[:_EDGE]
            self._parts = [kept[-_EDGE:]]


class Reaper:
    """The host's end of `reaper.py`: a process that kills the servers if the host is killed."""

    def __init__(self) -> None:
        self._prefix = os.urandom(8).hex()
        self._process: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """Start the reaper if need be, and return a mark for one server's environment."""
        self._process = self._process or subprocess.Popen(
            [sys.executable, *main_options(reaper.__name__), self._prefix],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **helper_options(),
        )
        return f"{self._prefix}-{os.urandom(4).hex()}"

    def send(self, line: str) -> None:
        try:
            if self._process and self._process.stdin:
                self._process.stdin.write(f"{line}\n".encode())
        except OSError as error:
            _log.warning("cannot reach the reaper: %s", error.strerror)

    def close(self) -> None:
        """Block until the reaper has killed what the servers left behind, and has exited."""
        process, self._process = self._process, None
        if process:
            with process, suppress(subprocess.TimeoutExpired):
                try:
                    process.communicate(timeout=3)
                finally:
                    process.kill()  # A fork of the host may be holding its pipe open.


class ServerProcess(asyncio.SubprocessProtocol):
    """One run of a stdio server. Its supervisor's task starts and stops it, on the event loop."""

    def __init__(self, log: ServerLog, reaper: Reaper, on_activity: Callable[[], None]) -> None:
        self._log = log
        self._reaper = reaper
        self._on_activity = on_activity  # It printed to stdout, exited, or could not be started.
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue()  # An empty chunk marks the end.
        self._take: Callable[[bytes], bool] | None = None  # Set while `lines` waits for a line.
        self._exited = asyncio.Event()

    async def start(self, config: ServerConfig) -> None:
        try:
            self._mark = self._reaper.new_mark()
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                config.command,
                *config.args,
                env={**config.environment(), "MCP_WORKBENCH_CHILD": "1", reaper.MARK: self._mark},
                cwd=config.cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._on_activity()
            raise Unreachable(_why_not_started(config, error)) from None

    async def lines(
        self, limit: Callable[[], int], take: Callable[[bytes], bool]
    ) -> AsyncIterator[bytes | Oversized]:
        """Yield the lines of stdout until it closes or the process exits.

        A line that arrives whole, with nothing unread before it, is offered to `take` at once.
        """
        splitter = Lines(limit)
        while True:
            self._take = take if splitter.is_empty else None
            chunk, self._take = await self._chunks.get(), None
            if not chunk:
                return
            self._stdout.resume_reading()
            for line in splitter.feed(chunk):
                yield line
                await asyncio.sleep(0)  # A flood of lines must not starve other servers.

    def exit_reason(self) -> str:
        code = self._transport.get_returncode()
        if code is None:
            how = "closed its output"
        elif code < 0:
            how = f"was ended by signal {-code}"
        else:
            how = f"exited with code {code}"
        message = self._log.last_message()
        return f"The server {how}: {message}" if message else f"The server {how}."

    def write(self, data: bytes) -> bool:
        """Write to stdin. Return False if it is certain that the server will never read it."""
        if self._stdin.is_closing() or self._is_gone():
            return False
        self._stdin.write(data)
        if self._log.tap.listeners:
            self._log.tap.message(Direction.SENT, data)
        return not self._stdin.is_closing()

    async def stop(self) -> None:
        try:
            self._stdin.close()
            if not await self._exits_within(EXIT_SECONDS):
                self._signal(signal.SIGTERM)
                await self._exits_within(2 * EXIT_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._reaper.send(f"- {self._mark} {self._pid}")
            try:
                await self._exits_within(EXIT_SECONDS)
            finally:
                self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))
        self._pid = self._transport.get_pid()
        self._reaper.send(f"+ {self._mark} {self._pid}")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._log.write(data)
            return
        self._on_activity()
        # Only a pipe that has filled up, since all of a user's pipes may hold only 64 MB.
        if len(data) == _PIPE_BYTES and not self._stdout.is_closing():
            enlarge_pipe(self._stdout.get_extra_info("pipe").fileno())
        is_next_line = self._chunks.empty() and data.find(b"\n") == len(data) - 1
        if self._take and is_next_line and self._take(data[:-1]):
            return
        self._chunks.put_nowait(data)
        if self._chunks.qsize() >= QUEUED_CHUNKS:
            self._stdout.pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            asyncio.get_running_loop().call_later(4 * DRAIN_SECONDS, self._end)

    def process_exited(self) -> None:
        self._exited.set()
        self._on_activity()
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self._end)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end()

    def _end(self) -> None:
        self._chunks.put_nowait(b"")

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        return self._exited.is_set()

    def _is_gone(self) -> bool:
        """Ask the system whether the process is gone, since the loop learns of an exit later."""
        try:
            os.kill(self._pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return self._exited.is_set()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, number)


def _why_not_started(config: ServerConfig, error: OSError | ValueError) -> str:
    if config.cwd and not config.cwd.is_dir():
        return f'Its working folder {config.cwd} does not exist. Correct "cwd" in {config.source}.'
    if isinstance(error, FileNotFoundError):
        return (
            f'The program "{config.command}" was not found. '
            f'Install it, or correct "command" in {config.source}.'
        )
    return f'Cannot run "{config.command}": {getattr(error, "strerror", error)}.'
