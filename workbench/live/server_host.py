"""Lets the project's other processes restart this one's servers, and watch their messages."""

import asyncio
import logging
import os
from collections.abc import Callable

from workbench.errors import NotFoundError, WorkbenchError
from workbench.files import MB
from workbench.live.sockets import Endpoint, Peer
from workbench.project.folders import STATE, Project
from workbench.servers.model import WireEvent
from workbench.servers.pool import ServerPool
from workbench.text import Json

HOST, VIEWER = "host", "wire"  # The roles of the two ends.
_MAX_BACKLOG = 4 * MB  # A viewer that is further behind misses messages.

_log = logging.getLogger(__name__)


class ServerHost:
    """Serves restarts and the wire. A workbench has one, on its loop, listening from `open` on."""

    def __init__(
        self, project: Project, pool: ServerPool, agent: str | None, reload: Callable[[], None]
    ) -> None:
        self._project = project
        self._pool = pool
        self._reload = reload
        self._process = f"{agent or 'you'} {os.getpid()}"
        self._endpoint = Endpoint(project, HOST, self._serve)
        self._opening: asyncio.Task[None] | None = None
        self._closed = False
        self._viewers: set[Peer] = set()
        self._published = 0

    @property
    def name(self) -> str:
        return self._endpoint.name

    async def open(self) -> None:
        """Start to listen, or restore the address if its file was deleted."""
        if self._closed:
            return
        self._opening = self._opening or asyncio.create_task(self._open())
        if not self._opening.done():
            await asyncio.shield(self._opening)
        else:
            for peer in await self._endpoint.restore(VIEWER):
                self._add_viewer(peer)

    async def open_if_in_use(self) -> None:
        """Open only in a project that has state already, so that browsing creates none."""
        if (self._project.root / STATE).is_dir():
            await self.open()

    async def close(self) -> None:
        self._closed = True
        if self._opening:
            await asyncio.wait([self._opening])
        await self._endpoint.close()

    async def _open(self) -> None:
        try:
            await self._endpoint.listen()
            for peer in await self._endpoint.dial(VIEWER):
                self._add_viewer(peer)
        except (OSError, WorkbenchError):  # Servers work without it.
            _log.warning("Could not offer the servers to other processes", exc_info=True)

    def _add_viewer(self, peer: Peer) -> None:
        if not self._viewers:
            self._pool.wire.listeners.append(self._publish)
        self._viewers.add(peer)

    async def _serve(self, peer: Peer) -> None:
        try:
            async for message in peer.messages():
                if "watch" in message:
                    self._add_viewer(peer)
                    peer.send({"watched": True})
                elif "restart" in message:
                    peer.send({"process": self._process, "restarting": True})
                    peer.send(await self._restart(message["restart"]))
        finally:
            if self._viewers == {peer}:
                self._pool.wire.listeners.remove(self._publish)
            self._viewers.discard(peer)

    async def _restart(self, name: str) -> Json:
        try:
            self._reload()
            await self._pool.renew(name)
        except NotFoundError:
            return {"unknown": True}
        except WorkbenchError as error:
            return {"error": str(error)}
        return {"error": None}

    def _publish(self, event: WireEvent) -> None:
        from workbench.servers.output.wire import WireMessage

        self._published += 1
        fields = vars(WireMessage.of(event, self._process))
        for peer in self._viewers:
            if peer.backlog < _MAX_BACKLOG:
                peer.send({"host": self.name, "number": self._published, "fields": fields})
