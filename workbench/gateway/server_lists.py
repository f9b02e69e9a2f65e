"""Keeps the servers' prompts, resources and templates at hand, and announces their changes."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator

from mcp.server.subscriptions import PromptsListChanged, ResourcesListChanged

from workbench.errors import WorkbenchError
from workbench.gateway.activity import Activity
from workbench.gateway.changes import Changes
from workbench.servers.model import Change, ListChanged, ListKind, ServerStatus
from workbench.services.servers import ServerService
from workbench.text import Json

Entries = list[tuple[str, Json]]  # Each with its server's name, in the order of the config.

_POLL_SECONDS = 1
_PAUSE_SECONDS = 0.2  # Some servers announce a change whenever they are listed.
# Some agents ignore announcements, so an answer waits for a fetch until it is this old.
_FIRST_LIST_SECONDS = 15
_REFRESH_SECONDS = 3
_MAX_STARTED = 8
_USABLE = (ServerStatus.IDLE, ServerStatus.STARTING, ServerStatus.READY)

_log = logging.getLogger(__name__)


class ServerLists:
    """A gateway has one. No server is started for it until a client asks for one of these lists."""

    def __init__(self, servers: ServerService, changes: Changes, activity: Activity) -> None:
        self._activity = activity
        self._servers = servers
        self._changes = changes
        self._known: dict[ListKind, tuple[object, Entries]] = {}  # As last listed or announced.
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._fetched: dict[str, float] = {}  # When each server's last fetch began.
        self._stale: set[str] = set()
        self._announced: set[ListKind] = set()
        self._wake = asyncio.Event()
        servers.on_change(self._on_change)

    async def answer(self, kind: ListKind) -> Entries:
        """Return a list for a client, who is told of its changes from now on."""
        self._servers.lists_version(kind)  # Reads the config again.
        for name in self._start_fetching(kind, again=True):
            cached = self._servers.is_cached(name, kind)
            seconds = _REFRESH_SECONDS if cached else _FIRST_LIST_SECONDS
            if task := self._fetching.get(name):
                await asyncio.wait([task], timeout=self._fetched[name] + seconds - time.monotonic())
        self._known[kind] = self._servers.lists_version(kind), await self.cached(kind)
        return self._known[kind][1]

    async def cached(self, kind: ListKind) -> Entries:
        servers = self._servers
        return [
            (name, entry)
            for name in servers.names()
            for entry in await servers.cached_entries(name, kind)
        ]

    async def fetch_missing(self, kind: ListKind) -> None:
        """Wait for the lists that were never fetched, for as long as their servers may take."""
        self._servers.lists_version(kind)
        if names := self._start_fetching(kind, again=False):
            await asyncio.wait([self._fetching[name] for name in names])

    @contextlib.asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        polling = asyncio.create_task(self._poll())
        try:
            yield
        finally:
            for task in (polling, *self._fetching.values()):
                task.cancel()

    def _start_fetching(self, kind: ListKind, *, again: bool) -> list[str]:
        """Return the servers to wait for. If they are few, idle ones are checked too."""
        servers, awaited = self._servers, []
        wanted = [
            state
            for state in servers.states()
            if state.status in _USABLE
            and not servers.is_hidden(state.name, kind)
            and servers.may_offer(state.name, kind)
        ]
        few = len(wanted) <= _MAX_STARTED
        for state in wanted:
            name = state.name
            missing, running = not servers.is_cached(name, kind), state.status is ServerStatus.READY
            if (again and running) or (name not in self._fetched and (missing or few)):
                self._start(name, keep_running=few)
            if name in self._fetching and (missing or running):
                awaited.append(name)
        return awaited

    def _start(self, name: str, *, keep_running: bool) -> None:
        async def fetch() -> None:
            try:
                await self._servers.cache_entries(name, keep_running=keep_running)
            except WorkbenchError:  # The server's state has the cause.
                _log.info("Could not list the prompts and resources of %s", name)
            finally:
                del self._fetching[name]
                self._wake.set()

        if name not in self._fetching:
            self._fetched[name] = time.monotonic()
            self._fetching[name] = asyncio.create_task(fetch())

    def _on_change(self, change: Change) -> None:
        if not isinstance(change, ListChanged):
            return
        if change.announced or (self._known and change.server not in self._fetching):
            self._stale.add(change.server)
            self._wake.set()
        if (
            change.announced
            and change.kind not in self._known
            and change.kind is not ListKind.TEMPLATES
        ):
            self._announced.add(change.kind)  # There is nothing to compare the new list with.

    async def _poll(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._activity.interval(_POLL_SECONDS))
            self._wake.clear()
            try:
                await self._follow()
            except WorkbenchError:  # The request that needs the config reports its problem.
                _log.debug("Could not follow the servers' lists", exc_info=True)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _follow(self) -> None:
        servers = self._servers
        for name in self._stale - self._fetching.keys():
            self._stale.remove(name)
            if name in servers.names() and servers.state(name).status is ServerStatus.READY:
                self._start(name, keep_running=False)
        changed, self._announced = self._announced, set()
        for kind, (version, entries) in list(self._known.items()):
            if (now := servers.lists_version(kind)) != version:
                self._known[kind] = now, await self.cached(kind)
                changed |= {kind} if self._known[kind][1] != entries else set()
                self._start_fetching(kind, again=False)  # A server may be new.
        if ListKind.PROMPTS in changed:
            await self._changes.announce(PromptsListChanged())
        if changed - {ListKind.PROMPTS}:
            await self._changes.announce(ResourcesListChanged())
