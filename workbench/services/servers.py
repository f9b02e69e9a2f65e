"""`bench.servers`: see, connect, restart and sign in to servers, and read what they offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.live.server_host import ServerHost
from workbench.registry import ToolRegistry
from workbench.servers.model import ElicitationHandler, ListKind, ServerInfo, ServerState
from workbench.servers.output.details import ServerDetails
from workbench.services.server_content import ServerContent
from workbench.text import Json
from workbench.threads import in_thread


@dataclass
class ServerService(ServerContent):
    """Use it on the core's loop. An agent gets servers' errors, logs and instructions masked."""

    _registry: ToolRegistry
    _host: ServerHost

    def names(self) -> list[str]:
        return self._pool.names()

    def states(self) -> list[ServerState]:
        return [self.state(name) for name in self.names()]

    def state(self, name: str) -> ServerState:
        state = self._pool.state(name)
        return replace(state, error=self._mask(state.error)) if state.error else state

    def info(self, name: str) -> ServerInfo | None:
        """Return what a server said of itself when it last connected, or None if it never has."""
        info = self._pool.info(name)
        if info and info.instructions:
            return replace(info, instructions=self._mask(info.instructions))
        return info

    async def details(self, name: str) -> ServerDetails:
        """Return all that is known of a server. It starts none: `cache_entries` fetches it."""
        state, listing = self.state(name), self._pool.listing(name)
        lists = {
            kind: await self.cached_entries(name, kind) if self.is_cached(name, kind) else None
            for kind in ListKind
        }
        info = self.info(name)
        if info:  # Its version and capabilities are the server's own text, too.
            info = replace(
                info,
                version=self._redactor.redact(info.version),
                capabilities=self._hide(info.capabilities),
            )
        return await in_thread(
            ServerDetails.of, state, info, listing.tools if listing else (), lists
        )

    def may_offer(self, name: str, kind: ListKind) -> bool:
        """Whether the server has this kind of list, or has not said yet."""
        info = self._pool.info(name)
        return info is None or info.offers(kind.capability)

    def is_listed(self, name: str) -> bool:
        return self._registry.is_listed(name)

    def log(self, name: str) -> list[str]:
        return self._mask_lines(self._pool.log(name))

    def last_output(self, name: str) -> list[str]:
        """Return the part of the log that the server wrote since it started or got ready."""
        return self._mask_lines(self._pool.last_output(name))

    def subscribe(self, changed: Callable[[str], None]) -> None:
        """Call `changed` with a server's name when its state or tools change, or it is removed."""
        self._pool.subscribe(changed)

    def answer_questions(self, handler: ElicitationHandler) -> None:
        """Send servers' questions for the user to `handler`. Without one, the app is asked."""
        self._caller.require_person("answer a server's questions")
        self._pool.on_question = handler

    def offer_sampling(self, capability: Json) -> None:
        """Tell servers that they may ask for sampling. A run's `on_input` must then answer."""
        self._pool.offer_sampling(capability)

    async def share(self) -> None:
        """Let the project's other processes restart and watch these servers. A run does so too."""
        if self.names():  # Otherwise the project is left as it is.
            await self._host.open()

    async def connect(self, name: str) -> None:
        await self._pool.connect(name)

    async def connect_all(self) -> list[ServerState]:
        """Connect to every server. A failure is in that server's state."""
        self._config.reload()
        await self._registry.ensure_listed(fresh=True)
        return self.states()

    async def refresh(self, name: str) -> ServerState:
        """Fetch a server's list of tools again."""
        await self._pool.refresh(name)
        return self.state(name)

    async def restart(self, name: str) -> None:
        """Restart a server in this process. `server_dev.restart` reaches the others too."""
        self._caller.require_person("restart a server")
        await self._pool.restart(name)

    async def login(self, name: str, show_url: Callable[[str], None]) -> None:
        """Sign in with OAuth and connect. `show_url` gets the page to open, and must not block."""
        self._caller.require_person("sign in to a server")
        await self._pool.login(name, show_url)

    def logout(self, name: str) -> None:
        self._caller.require_person("sign out of a server")
        self._pool.logout(name)

    def _mask_lines(self, lines: list[str]) -> list[str]:
        return self._mask("\n".join(lines)).split("\n") if lines else []

    def _mask(self, text: str) -> str:
        return self._redactor.text_for(text, agent=self._caller.is_agent)
