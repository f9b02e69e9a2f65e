"""Keeps one server connected: starts it when needed, follows its tools, restarts it on a crash."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from workbench.errors import CallError
from workbench.project.settings.model import Limits
from workbench.servers.client.connection import Connection, ConnectMode
from workbench.servers.client.errors import LoginNeeded, Unreachable, WrongMode
from workbench.servers.client.log import ServerLog
from workbench.servers.client.tap import Tap, Wire
from workbench.servers.config.model import ServerConfig, Transport
from workbench.servers.launcher import Launcher, load_sdk
from workbench.servers.model import (
    Change,
    InputHandler,
    ListChanged,
    ListKind,
    ServerInfo,
    ServerState,
    ServerStatus,
)
from workbench.servers.tool_cache import Listing, ToolCache, make_listing
from workbench.text import Json, plural, visible
from workbench.threads import in_thread

if TYPE_CHECKING:
    from workbench.servers.client.session import Session

_log = logging.getLogger(__name__)

RELIST_PAUSE_SECONDS = 0.2
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 10
STEADY_SECONDS = 30  # Running this long resets the backoff.
MAX_AUTO_RESTARTS = 5
RESTART_GRACE_SECONDS = 5  # For the calls under way.


class Backoff:
    """Counts a server's failures, and doubles the pause before each new start."""

    def __init__(self) -> None:
        self._failures = 0
        self._retry_at = 0.0

    @property
    def seconds_left(self) -> float:
        return self._retry_at - time.monotonic()

    @property
    def given_up(self) -> bool:
        """Whether automatic restarts have stopped. A request still starts the server."""
        return self._failures > MAX_AUTO_RESTARTS

    def failed(self, *, served_seconds: float, hung: bool) -> None:
        if served_seconds > STEADY_SECONDS:
            self.reset()
        pause = min(FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 10), LONGEST_PAUSE_SECONDS)
        self._failures += 1
        self._retry_at = time.monotonic() + (LONGEST_PAUSE_SECONDS if hung else pause)

    def reset(self) -> None:
        self._failures = 0

    def skip_wait(self) -> None:
        self._retry_at = 0


_TIMED_OUT = "It gave no answer when last started. `mcp-workbench servers` tries it again."
_MODES = {
    Transport.STDIO: (ConnectMode.PROBE, ConnectMode.HANDSHAKE),
    Transport.HTTP: (ConnectMode.PROBE, ConnectMode.HANDSHAKE, ConnectMode.SSE),
    Transport.SSE: (ConnectMode.SSE, ConnectMode.PROBE),
}


@dataclass(frozen=True)
class PoolContext:
    """What a pool shares with its supervisors."""

    limits: Callable[[], Limits]
    ask_person: InputHandler
    sampling: Callable[[], Json | None]
    on_change: Callable[[Change], None]
    redact: Callable[[str], str]
    changed: Callable[[str, bool], None]  # The server's name, and whether its listing changed.
    wire: Wire
    before_start: Callable[[], Awaitable[None]]
    launcher: Launcher = field(default_factory=Launcher)


class Supervisor:
    """Keeps one server connected. Its pool owns it until the config changes, on the event loop."""

    def __init__(self, config: ServerConfig, context: PoolContext) -> None:
        self.config = config
        self.log = ServerLog(self.redact, Tap(config.name, context.wire))
        self.previous: Listing | None = None  # Its tools before they last changed.
        self.subscriptions: set[str] = set()  # Of resources. They are renewed on each connection.
        self._context = context
        self._status = ServerStatus.IDLE
        self._failure: Unreachable | None = None
        self._backoff = Backoff()
        self._retired: Unreachable | None = None
        self._task: asyncio.Task[None] | None = None
        self._dropped = False  # The SDK's task groups can swallow the cancellation that says so.
        self._state_changed = asyncio.Event()
        self._connection: Connection | None = None
        self._session: Session | None = None
        self._listing_lock = asyncio.Lock()
        self._stopping_to_restart = 0  # While above zero, new requests wait for the next process.
        self._listed_changes = -1  # `Connection.changes` when the tools were last listed.

    @cached_property
    def _cache(self) -> ToolCache:
        return ToolCache(self.config)

    def redact(self, text: str) -> str:
        """Hide what the pool's owner hides, and always this server's own secrets."""
        return self.config.redact(self._context.redact(text))

    def _limits(self) -> Limits:
        return self.config.limits(self._context.limits())

    def listing(self) -> Listing | None:
        return self._cache.listing if self.config.trusted and not self.config.disabled else None

    def info(self) -> ServerInfo | None:
        return self._cache.info if self.listing() else None

    def entries(self, kind: ListKind) -> list[Json] | None:
        return [] if self.blocked_reason() else self._cache.entries(kind)

    async def list_entries(self, session: "Session", kind: ListKind) -> list[Json]:
        entries = await session.list_entries(kind)
        self._cache.store_entries(kind, entries)
        return entries

    @property
    def is_unused(self) -> bool:
        """Whether it is connected, and would lose nothing by a restart."""
        session = self._session
        return bool(session and not session.used and not session.connection.requests)

    @property
    def can_renegotiate(self) -> bool:
        """Whether it has had our capabilities in a handshake, and a restart would lose nothing."""
        connection = self._connection
        if not (self._task and connection and connection.sent_handshake and not connection.cause):
            return False
        return self._session is None or self.is_unused

    def timed_out_recently(self) -> bool:
        return not self.blocked_reason() and self._cache.timed_out_recently(
            self._limits().connect_seconds
        )

    def state(self) -> ServerState:
        status, failure = self.blocked_reason() or (self._status, self._failure)
        if status is ServerStatus.IDLE and self.timed_out_recently():
            status, failure = ServerStatus.FAILED, Unreachable(_TIMED_OUT)
        listing, config = self.listing(), self.config
        return ServerState(
            name=config.name,
            transport=config.transport,
            source=config.source,
            status=status,
            tools=len(listing.tools) if listing else 0,
            tokens=listing.tokens if listing else 0,
            error=self._one_line(failure) if failure and not config.disabled else None,
            protocol=self._session.protocol if self._session else None,
        )

    @property
    def is_current(self) -> bool:
        connection = self._session and self._session.connection
        return bool(
            connection and connection.cause is None and self._listed_changes >= connection.changes
        )

    async def session(self) -> "Session":
        """Return the open session with its tools listed, starting the server if need be."""
        if blocked := self.blocked_reason():
            raise blocked[1]
        started = False
        while self._stopping_to_restart:
            await self._state_changed.wait()
        while not (self._session and self._session.connection.cause is None):
            if self._retired:
                raise Unreachable(str(self._retired))
            if self._task is None:
                # Fail at once while a server that would not start is in backoff.
                in_backoff = self._backoff.seconds_left > 1 and self._status is ServerStatus.FAILED
                if self._failure and (started or in_backoff):
                    raise type(self._failure)(self._one_line(self._failure), self._failure.data)
                self._task = asyncio.create_task(self._run(), context=contextvars.Context())
            started = True
            await self._state_changed.wait()
        session = self._session
        if self._listed_changes < session.connection.changes:
            await self._relist(session)
            if session.connection.cause:
                raise Unreachable(str(session.connection.cause))
        return session

    async def refresh(self) -> None:
        self._backoff.skip_wait()
        before = self._session
        session = await self.session()
        if session is before:
            session.connection.changes += 1
            await self._list(session)

    def record_success(self) -> None:
        self._backoff.reset()

    def reconnect(self) -> None:
        """Disconnect, and connect again in the background."""

        def start(_: object) -> None:
            if self._task is None and not self._retired:
                self._task = asyncio.create_task(self._run(), context=contextvars.Context())

        if task := self.drop():
            task.add_done_callback(start)

    async def stop_to_restart(self) -> None:
        """Let the requests under way finish, for a few seconds at most, and then disconnect."""
        self._stopping_to_restart += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(RESTART_GRACE_SECONDS):
                    while self._session and self._session.connection.requests:
                        await asyncio.sleep(0.02)
            if task := self.drop("The server was restarted before it answered."):
                await asyncio.wait([task])
        finally:
            self._stopping_to_restart -= 1
            self._wake()

    def drop(self, cause: str = "The server was stopped.") -> asyncio.Task[None] | None:
        """Start to disconnect, and reset the backoff. Return the task that is stopping."""
        task = self._task
        if self._connection:
            self._connection.end(Unreachable(cause))
        if task and not self._dropped:
            self._dropped = True
            task.cancel()
            task.add_done_callback(self._finish)  # It may not have begun to run.
        self._backoff = Backoff()
        self._set(ServerStatus.IDLE)
        return task

    def retire(self, cause: str) -> asyncio.Task[None] | None:
        self._retired = Unreachable(cause)
        return self.drop()

    def blocked_reason(self) -> tuple[ServerStatus, Unreachable] | None:
        config = self.config
        if config.disabled:
            return ServerStatus.DISABLED, Unreachable(f"It is disabled in {config.source}.")
        if not config.trusted:
            cause = f"{config.source} is not trusted yet. Run `mcp-workbench trust`."
            return ServerStatus.UNTRUSTED, Unreachable(cause)
        return (ServerStatus.FAILED, Unreachable(config.problem)) if config.problem else None

    async def _run(self) -> None:
        """Connect, and reconnect after a crash. The SDK needs one task to own a connection."""
        task = asyncio.current_task()
        assert task is not None
        try:
            await self._context.before_start()
            while True:
                await asyncio.sleep(self._backoff.seconds_left)
                self.log.note("starting")
                self._set(ServerStatus.STARTING)
                began = time.monotonic()
                cause, was_ready = await self._connect()
                if self._dropped:
                    return
                self._fail(cause, was_ready, time.monotonic() - began)
                if not was_ready or isinstance(cause, LoginNeeded) or self._backoff.given_up:
                    return
        finally:
            self._finish(task)

    def _finish(self, task: asyncio.Task[None]) -> None:
        if self._task is task:
            self._task, self._dropped = None, False
            self._wake()

    def _fail(self, cause: Unreachable, was_ready: bool, seconds: float) -> None:
        self.log.note(str(cause))
        if isinstance(cause, LoginNeeded):
            self._set(ServerStatus.NEEDS_LOGIN, cause)
            return
        hung = not was_ready and seconds >= self._limits().connect_seconds
        self._backoff.failed(served_seconds=seconds if was_ready else 0, hung=hung)
        self._set(ServerStatus.FAILED, cause)

    async def _connect(self) -> tuple[Unreachable, bool]:
        """Serve in the first mode that works. Return why it ended, and whether it got ready."""
        modes = sorted(_MODES[self.config.transport], key=lambda mode: mode is not self._cache.mode)
        context = self._context
        failures: list[Unreachable] = []
        for mode in modes:
            if failures:
                self.log.note(f"starting again in the mode {mode}, after: {failures[-1]}")
            self.log.tap.new_connection()
            connection = Connection(
                self.config,
                self.log,
                self._limits,
                context.ask_person,
                context.sampling,
                context.on_change,
            )
            self._connection, self._listed_changes = connection, -1
            try:
                await self._serve(connection, mode)
            except Unreachable as error:
                connection.cause = error
            except Exception as error:
                connection.end(Unreachable(f"{type(error).__name__}: {error}"))
            finally:
                self._session = None
            assert connection.cause is not None
            was_ready = self._listed_changes >= 0
            if self._dropped or was_ready or not isinstance(connection.cause, WrongMode):
                return connection.cause, was_ready
            failures.append(connection.cause)
        # For stdio report the last failure, since the probe may have caused the first. For HTTP
        # report the first.
        return failures[-1 if self.config.transport is Transport.STDIO else 0], False

    async def _serve(self, connection: Connection, mode: ConnectMode) -> None:
        async with AsyncExitStack() as stack:
            process = None
            if self.config.transport is Transport.STDIO:
                process = await self._context.launcher.start(self.config, self.log)
                stack.push_async_callback(process.stop)
            await load_sdk()
            from workbench.servers.client.session import Session

            session = Session(connection, mode, process)
            seconds = connection.limits().connect_seconds
            try:
                async with asyncio.timeout(seconds) as deadline, session.opened():
                    await self._list(session)
                    deadline.reschedule(None)
                    await session.settle()
                    if connection.cause is None:
                        await self._follow_changes(session)
            except TimeoutError:
                unprobed = process and not session.protocol  # The probe may be what silenced it.
                self._cache.store_timeout(seconds, ConnectMode.HANDSHAKE if unprobed else mode)
                said = self.log.last_message()
                hint = f"It last said: {said}" if said else "Check that it is an MCP server."
                cause = f"No answer within {seconds:g} s (limits.connect_seconds). {hint}"
                raise Unreachable(cause) from None

    async def _follow_changes(self, session: "Session") -> None:
        connection = session.connection
        self._session = session
        count = len(self._cache.listing.tools) if self._cache.listing else 0
        self.log.note(f"ready on {session.protocol} with {plural(count, 'tool')}")
        self._set(ServerStatus.READY)
        for kind in ListKind:
            self._context.on_change(ListChanged(self.config.name, kind, announced=False))
        for uri in list(self.subscriptions):
            try:
                await session.subscribe(uri)
            except CallError as error:
                self.log.note(f"could not subscribe to a resource again: {error}")
        while connection.cause is None:
            await connection.updated.wait()
            connection.updated.clear()
            if connection.cause is None:
                await self._relist(session)
                await asyncio.sleep(RELIST_PAUSE_SECONDS)  # Some announce a change on each listing.

    async def _relist(self, session: "Session") -> None:
        wanted = session.connection.changes
        try:
            await self._list(session)
        except CallError as error:
            self.log.note(f"kept the last list of tools: {error}")
            if session.connection is self._connection:
                self._listed_changes = max(self._listed_changes, wanted)

    async def _list(self, session: "Session") -> None:
        wanted = session.connection.changes
        async with self._listing_lock:
            if self._listed_changes >= wanted:
                return
            seen, known = session.connection.changes, self._cache.listing
            tools = await session.list_tools()
            listing = await in_thread(make_listing, self.config, tools, known)
            self._cache.store(listing, session.mode, session.connection.info)
            if session.connection is self._connection:
                self._listed_changes = seen
        if listing is not known:
            self.previous = known
            self._context.changed(self.config.name, True)

    def _set(self, status: ServerStatus, failure: Unreachable | None = None) -> None:
        before = self._status, self._failure
        self._status, self._failure = status, failure
        self._wake()
        if before != (status, failure):
            _log.debug("server %s is %s", self.config.name, status)
            self._context.changed(self.config.name, False)

    def _wake(self) -> None:
        self._state_changed.set()
        self._state_changed = asyncio.Event()

    def _one_line(self, failure: Exception) -> str:
        return visible(" ".join(self.redact(str(failure)).split()))[:600]
