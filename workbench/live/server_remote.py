"""Reaches the servers of every process in the project: restarts them, and watches their wire."""

import asyncio
from dataclasses import dataclass, fields
from typing import Any

from workbench.errors import WorkbenchError
from workbench.live.server_host import HOST, VIEWER
from workbench.live.sockets import Endpoint, Peer, wait_until_ready
from workbench.project.folders import Project
from workbench.servers.model import Direction
from workbench.servers.output.wire import WireLog, WireMessage, WireRow

_TIMEOUT = 3  # Seconds to wait for a process that may be frozen.
_FIELDS = {field.name for field in fields(WireMessage)}


@dataclass(frozen=True)
class Restarted:
    process: str
    error: str | None


async def restart_elsewhere(
    project: Project, server: str, *, own_host: str, seconds: float
) -> list[Restarted]:
    """Have each other process restart the server, and return the outcome in those that have it."""
    outcomes: list[Restarted] = []
    asking: list[asyncio.Future[None]] = []

    async def ask(peer: Peer) -> None:
        process = "a process"
        peer.send({"restart": server})
        try:
            async with asyncio.timeout(_TIMEOUT) as deadline:
                async for message in peer.messages():
                    if "restarting" in message:
                        process = message["process"]
                        deadline.reschedule(asyncio.get_running_loop().time() + seconds)
                    else:
                        if "unknown" not in message:
                            outcomes.append(Restarted(process, message["error"]))
                        return
        except TimeoutError:
            outcomes.append(Restarted(process, "It did not answer. It may be suspended."))

    async def serve(peer: Peer) -> None:
        asking.append(task := asyncio.ensure_future(ask(peer)))
        await task

    endpoint = Endpoint(project, "restarter", serve)
    try:
        await endpoint.dial(HOST, without=own_host)
        await asyncio.sleep(0)  # Lets the last peer's task start.
        await asyncio.gather(*asking)
    finally:
        await endpoint.close()
    return outcomes


class WireViewer:
    """Collects every process's messages, on the core's loop, from `open` until `close`."""

    def __init__(self, project: Project) -> None:
        self.revision = 0  # Goes up with each message.
        self.missed = 0  # Messages that came faster than this process read them.
        self._log = WireLog()
        self._project = project
        self._endpoint: Endpoint | None = None
        self._latest: dict[str, int] = {}  # Each host's last message, by number.

    @property
    def is_open(self) -> bool:
        return self._endpoint is not None

    def rows(self) -> list[WireRow]:
        return list(self._log.rows)

    def clear(self) -> None:
        self._log, self.missed = WireLog(), 0
        self.revision += 1

    async def open(self) -> None:
        if self._endpoint:
            return
        self._endpoint = endpoint = Endpoint(self._project, VIEWER, self._serve)
        try:
            await endpoint.listen()
        except OSError as error:
            await self.close()
            raise WorkbenchError(f"Cannot make a socket to watch servers: {error}.") from None
        endpoint.keep_restoring(HOST, 1, lambda: True)
        await wait_until_ready(await endpoint.dial(HOST), _TIMEOUT)

    async def close(self) -> None:
        """Disconnect, so that no process reports messages any more. The rows stay."""
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    async def _serve(self, peer: Peer) -> None:
        host = ""
        peer.send({"watch": True})
        try:
            async for message in peer.messages():
                peer.ready.set()
                if "fields" in message:
                    self._receive(host := message["host"], message["number"], message["fields"])
        finally:
            self._latest.pop(host, None)

    def _receive(self, host: str, number: int, given: dict[str, object]) -> None:
        latest = self._latest.get(host, number - 1)
        if number > latest:  # Both sides may have dialled at once, and then each comes twice.
            self._latest[host] = number
            self.missed += number - latest - 1
            known: dict[str, Any] = {key: given[key] for key in given.keys() & _FIELDS}
            known["direction"] = Direction(known["direction"])
            self._log.add(WireMessage(**known))
            self.revision += 1
