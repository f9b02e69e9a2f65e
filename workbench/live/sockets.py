"""Connects a project's processes, over Unix sockets that only their owner can open.

A socket's path is limited to about 100 bytes, so each lives in a short private folder, and a file
in the project's private state says where. That also holds when two processes disagree about
XDG_RUNTIME_DIR, as they do when an agent starts its gateway with a bare environment.
"""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any

from workbench.errors import StorageError
from workbench.files import MB, private_folder, write_atomically
from workbench.project.folders import Project
from workbench.text import Json

PROTOCOL = 1
_PREFIX = "mcp-workbench-"
_MAX_LINE = 512 * MB
_MAX_UNSENT = 128 * MB

_log = logging.getLogger(__name__)


class Peer:
    """A connection to another process, carrying lines of JSON."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.name = ""
        self.ready = asyncio.Event()  # Set once it has greeted this process, or has gone.
        self._reader = reader
        self._writer = writer

    @property
    def backlog(self) -> int:
        return self._writer.transport.get_write_buffer_size()

    def send(self, message: Json) -> None:
        """Send without waiting. A peer that has stopped reading is dropped, so it delays no run."""
        if self.backlog > _MAX_UNSENT:
            self._writer.transport.abort()
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def messages(self) -> AsyncIterator[Json]:
        try:
            while line := await self._reader.readline():
                yield json.loads(line)
        except (ConnectionError, ValueError) as error:
            _log.info("Lost a connection: %s", type(error).__name__)

    def close(self) -> None:
        self._writer.close()


async def wait_until_ready(peers: Iterable[Peer], seconds: float) -> None:
    """Wait for each peer's greeting, but no longer than this, since a process may be suspended."""
    try:
        async with asyncio.timeout(seconds):
            for peer in peers:
                await peer.ready.wait()
    except TimeoutError:
        _log.warning("A process did not answer within %s s", seconds)


Serve = Callable[[Peer], Coroutine[Any, Any, None]]


class Endpoint:
    """One process's socket. It listens and then dials the other role, so either may start first."""

    def __init__(self, project: Project, role: str, serve: Serve) -> None:
        self.name = f"{role}{PROTOCOL}-{os.getpid()}-{os.urandom(4).hex()}"
        self._project = project
        self._address_dir = project.private("live")
        self._address = self._address_dir / self.name
        self._serve = serve
        self._server: asyncio.Server | None = None
        self._folder: Path | None = None
        self._restoring: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None  # Until `_restoring` begins.
        self._serving: dict[Peer, asyncio.Task[None]] = {}

    async def listen(self) -> None:
        places = (os.environ.get("XDG_RUNTIME_DIR", ""), tempfile.gettempdir(), "/tmp")
        place = next(path for path in places if 0 < len(path) < 60 and os.access(path, os.W_OK))
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
        path = self._folder / "socket"

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._adopt(reader, writer)

        self._server = await asyncio.start_unix_server(accept, path, limit=_MAX_LINE)
        path.chmod(0o600)
        self._advertise(self._folder)

    async def restore(self, role: str) -> list[Peer]:
        """If the file with this address was deleted, as by `git clean`, write it and dial again."""
        if self._folder is None or os.path.exists(self._address) or not self._project.root.is_dir():
            return []
        try:
            self._advertise(self._folder)
        except StorageError:
            _log.info("Could not restore an address", exc_info=True)
            return []
        return await self.dial(role)

    def _advertise(self, folder: Path) -> None:
        self._project.state()
        private_folder(self._address_dir)
        write_atomically(self._address, str(folder / "socket"), private=True)

    async def dial(self, role: str, *, without: str = "") -> list[Peer]:
        peers = []
        for address_file in self._address_dir.glob(f"{role}{PROTOCOL}-*"):
            try:
                if address_file.name != without and (peer := await self._dial(address_file)):
                    peers.append(peer)
            except (OSError, ValueError) as error:
                _log.info("Could not connect to %s: %s", address_file.name, error)
        return peers

    def keep_restoring(self, role: str, seconds: float, needed: Callable[[], object]) -> None:
        """Call `restore` at intervals, for as long as it is needed."""

        async def repeat() -> None:
            while needed():
                await self.restore(role)
                await asyncio.sleep(seconds)

        def begin() -> None:
            self._timer = None
            self._restoring = asyncio.create_task(repeat())

        # A timer comes first, since most runs have ended by then and a task costs more.
        if self._folder and not self._timer and (self._restoring is None or self._restoring.done()):
            self._timer = asyncio.get_running_loop().call_later(seconds, begin)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._restoring and self._restoring.cancel():
            await asyncio.wait([self._restoring])
        if self._server:
            self._server.close()
        if self._folder:
            with contextlib.suppress(OSError):
                self._address.unlink()
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None
        for peer, task in self._serving.items():
            peer.close()
            task.cancel()
        if self._serving:
            await asyncio.wait(self._serving.values())

    async def _dial(self, address_file: Path) -> Peer | None:
        path = Path(address_file.read_text())
        try:
            folder = path.parent.lstat()
            private = folder.st_uid == os.getuid() and not folder.st_mode & 0o077
            if not (private and path.parent.name.startswith(_PREFIX) and path.name == "socket"):
                return None
            return self._adopt(*await asyncio.open_unix_connection(path, limit=_MAX_LINE))
        except (FileNotFoundError, ConnectionRefusedError) as error:  # Its process was killed.
            address_file.unlink()
            if isinstance(error, ConnectionRefusedError):
                path.unlink()
                path.parent.rmdir()
            return None

    def _adopt(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Peer:
        peer = Peer(reader, writer)

        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                _log.error("A connection failed", exc_info=error)
            peer.ready.set()
            peer.close()
            del self._serving[peer]

        self._serving[peer] = asyncio.create_task(self._serve(peer))
        self._serving[peer].add_done_callback(ended)
        return peer
