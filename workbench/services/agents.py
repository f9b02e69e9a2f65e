"""`bench.agents`: registers the gateway with agents, removes it, and imports their servers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workbench.agents.import_servers import ServerImport, find_imports, import_servers
from workbench.agents.install import Installation, Plan
from workbench.agents.registry import agent_named, agents
from workbench.errors import ConfigError
from workbench.project.folders import Project
from workbench.project.options import Options
from workbench.servers.config.secrets import describe
from workbench.servers.config.user_file import user_list_path
from workbench.services.caller import Caller
from workbench.text import one_line, plural


@dataclass(frozen=True)
class ConfigChange:
    """A change to an agent's config, to review and then pass to `AgentService.apply`."""

    plan: Plan
    replan: Callable[[], Plan]
    write: Callable[[Plan], Path | None]


@dataclass
class AgentService:
    """Needs no open workbench, so it works while the project's settings are broken."""

    _options: Options
    _caller: Caller

    @staticmethod
    def names() -> list[str]:
        return [agent.name for agent in agents()]

    def plan_install(
        self,
        name: str,
        *,
        user: bool = False,
        move: bool = False,
        direct: Sequence[str] | None = None,
    ) -> ConfigChange:
        installation = self._installation(name, user)
        plan = partial(installation.plan_install, move=move, direct=direct)
        return ConfigChange(plan(), plan, installation.install)

    def plan_uninstall(self, name: str, *, user: bool = False) -> ConfigChange:
        installation = self._installation(name, user)
        plan = installation.plan_uninstall
        return ConfigChange(plan(), plan, installation.uninstall)

    def apply(self, change: ConfigChange) -> Path | None:
        """Write a change, unless the servers changed since it was planned. Return the backup."""
        self._caller.require_person("change an agent's config")
        if (current := change.replan()) != change.plan:
            path = current.file.path
            raise ConfigError(f"The servers in {path} changed meanwhile. Run the command again.")
        return change.write(current)

    def find_imports(self, names: Sequence[str] = ()) -> tuple[list[ServerImport], list[str]]:
        """Return the agents' servers that the user's list lacks, and notes on those left out."""
        self._caller.require_person("import servers")
        chosen = [agent_named(name) for name in names] or agents()
        return find_imports(chosen, Project.find(self._options.project).root)

    def import_servers(self, servers: Sequence[ServerImport]) -> Path:
        """Add servers from `find_imports` to the user's list, and return its path."""
        self._caller.require_person("import servers")
        import_servers(servers)
        return user_list_path()

    def _installation(self, name: str, user: bool) -> Installation:
        self._caller.require_person("change an agent's config")
        return Installation(agent_named(name), self._options, user=user)


def describe_import(server: ServerImport) -> str:
    """Describe a server from `find_imports` in one line, without its secrets."""
    scope = f"{server.agent}, this project only" if server.root else server.agent
    scope += f", off in {plural(len(server.disabled_in), 'project')}" if server.disabled_in else ""
    return one_line(f"{server.name} ({scope}): {describe(server.entry)}")
