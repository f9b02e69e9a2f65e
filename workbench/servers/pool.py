"""All of a project's servers behind one object. Each starts when it is first needed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from workbench.errors import CallError, NotFoundError, WorkbenchError
from workbench.project.settings.model import Limits
from workbench.servers.client.connection import Progress
from workbench.servers.client.errors import Undelivered
from workbench.servers.client.tap import Wire
from workbench.servers.config.model import ServerConfig, Transport, forget_login
from workbench.servers.launcher import load_sdk
from workbench.servers.model import (
    Change,
    ElicitationHandler,
    InputHandler,
    InputRequest,
    ListKind,
    ServerInfo,
    ServerState,
)
from workbench.servers.supervisor import PoolContext, Supervisor
from workbench.servers.tool_cache import Listing
from workbench.text import Json, did_you_mean

if TYPE_CHECKING:
    from workbench.servers.client.session import Session

T = TypeVar("T")

_MAX_LINKS = 10_000


class ServerPool:
    """The supervisors of all servers. A workbench owns one pool, and uses it on one event loop.

    Making a pool needs no loop, starts nothing and imports no SDK. `close` ends every process that
    it started.
    """

    def __init__(
        self, configs: Sequence[ServerConfig], limits: Limits, redact: Callable[[str], str] = str
    ) -> None:
        self.on_question: ElicitationHandler | None = None  # Asks this process's user.
        self.ask_elsewhere: InputHandler | None = None  # Used if there is no such user.
        self.on_change: list[Callable[[Change], None]] = []  # For what is not a tool.
        self.before_start: Callable[[], Awaitable[None]] | None = None  # Of any server.
        self.wire = Wire()
        self._sampling: Json | None = None
        self.revision = 0  # Goes up whenever a listing or the set of servers changes.
        self._limits = limits
        self._servers: dict[str, Supervisor] = {}
        self._wanted: set[str] = set()
        self._links: dict[str, str] = {}  # The server by a resource's URI, oldest first.
        self._subscribers: list[Callable[[str], None]] = []
        self._stopping: set[asyncio.Task[None]] = set()
        self._context = PoolContext(
            lambda: self._limits,
            self.ask_person,
            lambda: self._sampling,
            self._announce,
            redact,
            self._changed,
            self.wire,
            self._before_start,
        )
        self.configure(configs, limits)

    def configure(self, configs: Sequence[ServerConfig], limits: Limits) -> None:
        """Replace the set of servers. Those that did not change keep their connection."""
        self._limits = limits
        before, now = self._servers, {}
        for config in configs:
            server = before.get(config.name)
            if server and replace(server.config, source=config.source) == config:
                server.config = config
            else:
                server = Supervisor(config, self._context)
            now[config.name] = server
        self._servers = now
        for name in before | now:
            if before.get(name) is not now.get(name):
                if name in before:
                    self._track_stopping(before[name].retire("Its config has changed. Try again."))
                self._changed(name, True)

    def names(self) -> list[str]:
        return list(self._servers)

    def states(self) -> list[ServerState]:
        return [server.state() for server in self._servers.values()]

    def state(self, name: str) -> ServerState:
        return self._server(name).state()

    def listing(self, name: str) -> Listing | None:
        """Return the last known tools; None for a server never listed, untrusted or disabled."""
        return self._server(name).listing()

    def previous_listing(self, name: str) -> Listing | None:
        """Return the tools as they were before this process last saw them change."""
        return self._server(name).previous

    def config(self, name: str) -> ServerConfig:
        return self._server(name).config

    def info(self, name: str) -> ServerInfo | None:
        """Return what the server last said of itself, if that is known."""
        return self._server(name).info()

    def entries(self, name: str, kind: ListKind) -> list[Json] | None:
        """Return a list as last fetched, or None if it never was."""
        return self._server(name).entries(kind)

    def is_current(self, name: str) -> bool:
        """Whether `connect` would have nothing to do."""
        return name in self._wanted and self._server(name).is_current

    def responsive(self) -> list[str]:
        """Return all servers except those that timed out recently and have no cached tools."""
        return [name for name, server in self._servers.items() if not server.timed_out_recently()]

    def log(self, name: str) -> list[str]:
        return self._server(name).log.lines()

    def last_output(self, name: str) -> list[str]:
        return self._server(name).log.last_output()

    def subscribe(self, changed: Callable[[str], None]) -> None:
        """Call `changed` with a server's name when its state or tools change, or it is removed."""
        self._subscribers.append(changed)

    async def connect(self, name: str) -> Listing:
        """Start the server if need be, fetch any announced change, and return its tools."""
        self._wanted.add(name)
        return await self._connect(name)

    async def list_and_stop(self, name: str) -> Listing:
        """Connect, then stop the server again unless something else has asked for it."""
        listing = await self._connect(name)
        if name not in self._wanted:
            self._track_stopping(self._server(name).drop())
        return listing

    async def _connect(self, name: str) -> Listing:
        server = self._server(name)
        with _labelled_errors(server):
            await server.session()
        return _listing_of(server)

    async def refresh(self, name: str) -> Listing:
        self._wanted.add(name)
        server = self._server(name)
        with _labelled_errors(server):
            await server.refresh()
        return _listing_of(server)

    async def restart(self, name: str) -> None:
        """Stop it and start it again with no backoff. Raises as `connect` does."""
        await self._server(name).stop_to_restart()
        await self.connect(name)

    async def renew(self, name: str) -> Listing:
        """Restart it, but leave it running only if something has asked for it."""
        await self._server(name).stop_to_restart()
        return await self.list_and_stop(name)

    async def raw_tools(self, name: str) -> list[object]:
        """Connect, and return the entries of the server's list of tools as it sent them."""
        await self.connect(name)
        return (await self._server(name).session()).connection.raw_tools

    async def call_tool(
        self,
        name: str,
        tool: str,
        arguments: Json,
        *,
        on_progress: Progress | None = None,
        on_input: InputHandler | None = None,
    ) -> Json:
        """Call a tool and return the MCP result, `isError` or not. Cancelling tells the server.

        `on_input` answers what the server asks meanwhile; by default, `ask_person` does.
        """
        result = await self._use(
            name, lambda session: session.call_tool(tool, arguments, on_progress, on_input)
        )
        self._note_links(name, result["content"])
        return result

    def linked_by(self, uri: str) -> str | None:
        """Return the server that last named this resource in a result or a prompt."""
        name = self._links.get(uri)
        return name if name in self._servers else None

    def _note_links(self, name: str, blocks: list[Json]) -> None:
        for block in blocks:
            match block:
                case {"uri": str(uri)} | {"resource": {"uri": str(uri)}}:
                    self._links.pop(uri, None)
                    self._links[uri] = name
                    if len(self._links) > _MAX_LINKS:
                        del self._links[next(iter(self._links))]

    async def list_entries(self, name: str, kind: ListKind) -> list[Json]:
        """Fetch a list of prompts, resources or templates, and cache it."""
        server = self._server(name)
        return await self._use(name, lambda session: server.list_entries(session, kind))

    async def cache_entries(self, name: str, *, keep_running: bool) -> None:
        """Fetch those three lists. Unless something else wants the server, it may stop again."""
        server = self._server(name)
        if keep_running:
            self._wanted.add(name)
        try:
            session = await server.session()
            for kind in ListKind:
                try:
                    await server.list_entries(session, kind)
                except CallError as error:
                    server.log.note(f"could not list its {kind}: {error}")
        finally:
            if name not in self._wanted and server.is_unused:
                self._track_stopping(server.drop())

    async def list_skills(self, name: str) -> list[Json]:
        """Fetch the entries of the skills extension, or none from a server that lacks it."""
        return await self._use(name, lambda session: session.list_skills())

    async def read_resource(
        self, name: str, uri: str, on_input: InputHandler | None = None
    ) -> Json:
        return await self._use(name, lambda session: session.read_resource(uri, on_input))

    async def get_prompt(
        self,
        name: str,
        prompt: str,
        arguments: dict[str, str],
        on_input: InputHandler | None = None,
    ) -> Json:
        result = await self._use(
            name, lambda session: session.get_prompt(prompt, arguments, on_input)
        )
        self._note_links(name, [message["content"] for message in result["messages"]])
        return result

    async def complete(self, name: str, params: Json) -> Json:
        return await self._use(name, lambda session: session.complete(params))

    async def watch_resource(self, name: str, uri: str, *, wanted: bool = True) -> None:
        """Have a resource's changes reported to `on_change`, or stop that."""
        subscriptions = self._server(name).subscriptions
        subscriptions.discard(uri)
        await self._use(name, lambda session: session.subscribe(uri, wanted=wanted))
        if wanted:
            subscriptions.add(uri)

    async def ask_person(self, request: InputRequest) -> Json | None:
        """Put a server's request to a person. Return None if there is nobody to ask."""
        if self.on_question:
            return request.result(await self.on_question(request.question()))
        return await self.ask_elsewhere(request) if self.ask_elsewhere else None

    def offer_sampling(self, capability: Json) -> None:
        """Declare sampling to servers from now on.

        A 2025 server learns of it only in the handshake, so one that is connected and has served
        no call is restarted.
        """
        if self._sampling is None:
            self._sampling = capability
            for server in self._servers.values():
                if server.can_renegotiate:
                    server.reconnect()

    async def login(self, name: str, show_url: Callable[[str], None]) -> None:
        """Sign in with OAuth and connect. `show_url` gets the page to open, and must not block."""
        server = self._server(name)
        if server.config.transport is Transport.STDIO:
            raise WorkbenchError(f'"{name}" is a local program, and has no login.')
        with _labelled_errors(server):
            try:
                await server.refresh()  # Its challenge says where to log in, and for which scopes.
            except CallError:
                if server.blocked_reason():
                    raise
            await load_sdk()
            from workbench.servers.client.oauth import Credentials

            await Credentials(server.config).log_in(show_url)
        await self.restart(name)

    def logout(self, name: str) -> None:
        server = self._server(name)
        self._track_stopping(server.drop())
        forget_login(server.config)

    async def close(self) -> None:
        self._subscribers.clear()
        self.on_change.clear()
        for server in self._servers.values():
            self._track_stopping(server.retire("The workbench is closing."))
        if self._stopping:
            await asyncio.wait(self._stopping)
        await self._context.launcher.close()

    async def _use(self, name: str, request: Callable[["Session"], Awaitable[T]]) -> T:
        self._wanted.add(name)
        server = self._server(name)
        with _labelled_errors(server):
            try:
                result = await request(await server.session())
            except Undelivered:
                result = await request(await server.session())
        server.record_success()
        return result

    def _server(self, name: str) -> Supervisor:
        if name not in self._servers:
            raise NotFoundError(f'There is no server "{name}".{did_you_mean(name, self._servers)}')
        return self._servers[name]

    def _track_stopping(self, task: asyncio.Task[None] | None) -> None:
        if task:
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)

    async def _before_start(self) -> None:
        if self.before_start:
            await self.before_start()

    def _announce(self, change: Change) -> None:
        for listener in self.on_change:
            listener(change)

    def _changed(self, name: str, listing: bool) -> None:
        self.revision += listing
        for changed in self._subscribers:
            try:
                changed(name)
            except Exception as error:  # A front's bug must not take a connection down.
                if server := self._servers.get(name):
                    server.log.note(f"could not show a change: {error!r}")


@contextmanager
def _labelled_errors(server: Supervisor) -> Iterator[None]:
    """Prefix a CallError with the server's name, and redact it."""
    try:
        yield
    except CallError as error:
        error.args = (server.redact(f"{server.config.name}: {error}"),)
        raise error from None


def _listing_of(server: Supervisor) -> Listing:
    listing = server.listing()
    assert listing is not None
    return listing
