"""Applies an agent's own permissions to the servers and the policy that the gateway gives it."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.agents.install_log import MovedServer, log_path, read_log
from workbench.agents.permissions.model import Permissions, Rule
from workbench.agents.permissions.readers import AgentSettings
from workbench.agents.registry import Agent
from workbench.errors import WorkbenchError
from workbench.project.settings.model import AgentRule, PolicySettings, Settings, ToolHints
from workbench.project.watched_file import Watched
from workbench.servers.config.model import ServerConfig

_NOT_A_TOOL = re.compile(r"(?:resources|prompts|completion)/.*")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Server:
    permissions: Permissions
    allowed: tuple[str, ...] = ()  # The patterns that the user confirmed when it was moved.


@dataclass(frozen=True)
class _AgentPolicy(PolicySettings):
    servers: dict[str, _Server] = field(default_factory=dict, hash=False)

    def agent_rule(self, tool_id: str, hints: ToolHints) -> AgentRule | None:
        names = [name for name in self.servers if tool_id.startswith(f"{name}__")]
        rules = [self._rule(self.servers[name], tool_id[len(name) + 2 :], hints) for name in names]
        # With servers "a" and "a__b", an id is ambiguous, and the strictest reading counts.
        order = ["deny", "ask", None, "allow"]
        return min(rules, key=lambda rule: order.index(rule and rule.action), default=None)

    def _rule(self, server: _Server, tool: str, hints: ToolHints) -> AgentRule | None:
        permissions = server.permissions
        if permissions.refusal:
            return AgentRule("deny", f"the agent's own settings: its server {permissions.refusal}")
        if _NOT_A_TOOL.fullmatch(tool) or (rule := permissions.rule_for(tool, hints)) is None:
            return None
        # A project's files can grant the agent anything, so a grant must have been confirmed.
        confirmed = any(permissions.matches(pattern, tool) for pattern in server.allowed)
        return AgentRule(rule.action, rule.origin) if rule.action != "allow" or confirmed else None


class AgentLimits:
    """Follows one agent's settings for a workbench's whole life. Any thread may use it.

    While a file is broken, the last good reading applies; without one, every call needs approval.
    """

    def __init__(self, agent: Agent, root: Path) -> None:
        self.problem: str | None = None
        self._agent = agent
        self._root = root
        self._good: tuple[AgentSettings, dict[str, MovedServer]] | None = None
        self._state = Watched([*AgentSettings(agent, root).paths(), log_path()], self._read)
        self._applied: (
            tuple[tuple[object, ...], tuple[Settings, tuple[ServerConfig, ...]]] | None
        ) = None

    def apply(
        self, settings: Settings, servers: tuple[ServerConfig, ...]
    ) -> tuple[Settings, tuple[ServerConfig, ...]]:
        """Return the settings with the agent's rules, and the servers with those it refuses off."""
        inputs, applied = (self._state.get(), settings, servers), self._applied
        if applied is None or any(
            new is not old for new, old in zip(inputs, applied[0], strict=True)
        ):
            own = {server.name: self._server(server.name) for server in servers}
            policy = _AgentPolicy(**vars(settings.policy), servers=own)
            limited = tuple(
                replace(server, disabled=True) if own[server.name].permissions.refusal else server
                for server in servers
            )
            applied = self._applied = inputs, (replace(settings, policy=policy), limited)
        return applied[1]

    def _read(self) -> object:
        try:
            settings = AgentSettings(self._agent, self._root)
            own = set(map(str, settings.paths()))
            moved = {
                server.name: server
                for path, record in read_log().items()
                for server in record.moved
                if path in own and server.is_for(self._root)
            }
            settings.entries  # noqa: B018  # Reads the files, which raises if one is broken.
            self._good, self.problem = (settings, moved), None
        except WorkbenchError as error:
            self.problem = f"Cannot read {self._agent.name}'s own permissions. {error}"
            _log.warning("Cannot read the settings of %s", self._agent.name)
        return object()  # Unequal to the last, so that `apply` sees a change.

    def _server(self, name: str) -> _Server:
        unreadable = Rule("*", "ask", f"{self._agent.name}'s settings, which cannot be read")
        if self._good is None:
            return _Server(Permissions(rules=(unreadable,)))
        settings, moved = self._good
        try:
            if server := moved.get(name):
                # The user's own list now says whether it is switched off.
                written = server.written | {"enabled": True, "disabled": False}
                return _Server(settings.permissions(server.keys[-1], written), server.allowed)
            # `servers import` adds the agent's name to a server whose own is taken.
            own = re.sub(rf"-{self._agent.name}(?:-\d+)?$", "", name)
            return _Server(settings.permissions(name if name in settings.entries else own))
        except WorkbenchError:
            _log.warning("Cannot read the rules of %s for a server", self._agent.name)
            return _Server(Permissions(rules=(unreadable,)))
