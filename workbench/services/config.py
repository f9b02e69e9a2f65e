"""`bench.config`: the project's settings, trust and policy rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workbench.catalog.tools.names import python_name
from workbench.catalog.tools.tool import Tool
from workbench.config import ProjectConfig
from workbench.demo.launch import demo_commands
from workbench.errors import NotFoundError, WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.project.folders import Project
from workbench.project.options import Options
from workbench.project.settings.edit import Rule as Rule
from workbench.project.settings.edit import own_rule
from workbench.project.settings.loader import PendingTrust as PendingTrust
from workbench.project.settings.loader import TrustNotice as TrustNotice
from workbench.project.settings.model import Settings
from workbench.registry import ToolRegistry, no_server
from workbench.runs.model.policy import PolicyDecision, decide
from workbench.servers.config.model import ServerConfig, Transport
from workbench.servers.pool import ServerPool
from workbench.services.caller import Caller

NO_SERVER = "No server is configured, so the demo servers are used."
DEMO_NOTICE = f"{NO_SERVER} `servers add` adds yours."


@dataclass
class ConfigService:
    """Applies the project's config to the other parts. Call `reload` on the core's loop."""

    _project: Project
    _options: Options
    _config: ProjectConfig
    _pool: ServerPool
    _registry: ToolRegistry
    _redactor: Redactor

    def __post_init__(self) -> None:
        self.closed = False  # Set when the workbench closes, so that nothing starts again.
        self._caller = Caller(self._options.agent)
        self._applied: object = None

    @property
    def settings(self) -> Settings:
        return self._config.settings()

    def call_seconds(self, tool_id: str) -> float:
        """Return how long a call of this tool may take: its server may have a longer timeout."""
        own = (
            server for server in self._config.servers() if tool_id.startswith(f"{server.name}__")
        )
        return max([self.settings.limits.call_seconds, *(server.call_seconds for server in own)])

    @property
    def falls_back_on_demo(self) -> bool:
        """Whether the demo servers are used because no server is configured."""
        options = self._options
        return options.demo_if_empty and not options.demo and not self._config.configured()

    def reload(self) -> None:
        """Apply changes to the configs and the settings. Runs and searches call it themselves."""
        if self.closed:
            raise WorkbenchError("This workbench is closed. Open another.")
        servers, settings = self._config.servers(), self.settings
        demo = self._options.demo or self.falls_back_on_demo
        if (settings, servers, demo) == self._applied:
            return
        self._applied = settings, servers, demo
        self._registry.search_settings = settings.search
        self._registry.aliases = settings.aliases
        secrets = (secret for server in servers for secret in server.secrets)
        self._redactor.configure(settings.privacy, secrets)
        self._pool.configure(self._with_demo(servers) if demo else servers, settings.limits)

    def notices(self) -> list[str]:
        """Return what the user should know about how the project was opened."""
        where = None if self._options.project else self._project.warning()
        demo = DEMO_NOTICE if self.falls_back_on_demo else None
        return list(filter(None, [where, *self._config.notices(), *self._alias_notices(), demo]))

    def broken(self) -> list[str]:
        """Return the error of each config file that cannot be read."""
        return self._config.broken()

    def pending(self) -> list[PendingTrust]:
        """Return the files that wait for trust."""
        return self._config.pending()

    def trust(self, shown: list[PendingTrust]) -> None:
        """Trust exactly the content that was shown."""
        self._caller.require_person("trust files")
        self._config.trust_pending(shown)
        self.reload()

    def agent_policy(self) -> Callable[[Tool], PolicyDecision]:
        """Return a function that says what the current policy does when an agent calls a tool."""
        policy = self.settings.policy
        return lambda tool: decide(
            policy,
            tool.id,
            read_only=tool.read_only,
            destructive=tool.destructive,
            open_world=tool.open_world,
            agent=True,
        )

    def rule(self, tool_id: str) -> Rule | None:
        """Return the rule that `set_rule` would replace."""
        return own_rule(self.settings.policy, tool_id)

    def set_rule(self, tool_id: str, rule: Rule | None) -> None:
        """Put a tool in one list of [policy], or in none."""
        self._caller.require_person("change the policy")
        self._config.set_rule(tool_id, rule)

    def set_alias(self, name: str, server: str | None) -> None:
        """Have a name in scripts and skills stand for one of the servers, or for none."""
        self._caller.require_person("change the aliases")
        self.reload()
        if server is None and name not in self.settings.aliases:
            raise NotFoundError(f'There is no alias "{name}".')
        if server is not None and python_name(name) in self._registry.catalog.modules:
            raise WorkbenchError(f'"{name}" is a server, so it cannot stand for another.')
        self._config.set_alias(name, server and self._registry.server_named(server))
        self.reload()

    def _alias_notices(self) -> Iterator[str]:
        for name, server in self.settings.aliases.items():
            catalog = self._registry.catalog
            if python_name(name) in catalog.modules and name != server:
                yield f'[aliases] {name} has no effect, since "{name}" is a server.'
            elif catalog.server_of(python_name(name)) is None:
                yield f"[aliases] {name} has no effect. {no_server(server, catalog.listings)}"

    def _with_demo(self, servers: tuple[ServerConfig, ...]) -> list[ServerConfig]:
        """Return the demo servers, after the others only if `--config` named those."""
        own = {server.name: server for server in servers} if self._options.configs else {}
        demo = [
            ServerConfig(name, Transport.STDIO, "demo", argv[0], argv[1:], cwd=self._project.root)
            for name, argv in demo_commands(self._project).items()
            if name not in own
        ]
        return [*own.values(), *demo]
