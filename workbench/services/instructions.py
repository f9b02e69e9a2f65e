"""Gives an agent its servers' instructions, without raising the gateway's fixed cost."""

from collections.abc import Collection
from dataclasses import dataclass

from workbench.runs.model import policy
from workbench.runs.output import gateway_tools
from workbench.services.config import ConfigService
from workbench.services.servers import ServerService
from workbench.services.tools import ToolService
from workbench.tokens.budget import shorten_text
from workbench.tokens.cache import cached_count
from workbench.tokens.counting import count

_FIXED_TOKENS = 890  # Of the gateway's own tools and instructions together.
_LEAST_TOKENS = 50
_READ_CHARACTERS = 2048  # Claude Code cuts instructions there.


@dataclass
class ServerInstructions:
    """Decides when an agent gets them. A dispatcher has one, used on the core's loop.

    The instructions of servers with direct tools are part of the gateway's own, as are others while
    they fit its fixed cost. The rest come with the first search that finds their server.
    """

    _tools: ToolService
    _servers: ServerService
    _config: ConfigService

    def __post_init__(self) -> None:
        self._unknown: set[str] = set()  # Not yet started when the agent got its instructions.
        self._given_to_all: set[str] = set()
        self._given: set[tuple[str | None, str]] = set()  # By agent and server.

    def for_gateway(self, direct: Collection[str]) -> str:
        """Return the gateway's instructions. Forget which ones agents were given before."""
        modules = self._tools.catalog.modules
        text, room = gateway_tools.instructions(tuple(modules)), None
        self._given_to_all, self._given = set(), set()
        self._unknown = {server for server in direct if self._servers.info(server) is None}
        for server in sorted(modules.values(), key=lambda server: server not in direct):
            if not (section := self._section(server)):
                continue
            if server not in direct:
                if room is None:
                    room = _FIXED_TOKENS - gateway_tools.tokens(tuple(modules))
                if (tokens := cached_count(section)) > room:
                    continue
                room -= tokens
            text += section
            if len(text) <= _READ_CHARACTERS:
                self._given_to_all.add(server)
        return text

    def add_to(self, answer: str, server: str, agent: str | None, *, again: bool = False) -> str:
        """Append a server's instructions within the output budget, unless the agent has them."""
        known = server in self._given_to_all or (agent, server) in self._given
        if (known and not again) or not (section := self._section(server)):
            return answer
        room = self._config.settings.limits.output_tokens - count(answer) - 2
        if room < _LEAST_TOKENS:
            return answer
        self._given.add((agent, server))
        return answer + shorten_text(section, room)

    def missed(self, server: str, agent: str | None) -> str:
        """Return, once, the instructions of a direct tool's server that started too late."""
        if server not in self._unknown or (agent, server) in self._given:
            return ""
        self._given.add((agent, server))
        return shorten_text(
            self._section(server).strip(), self._config.settings.limits.output_tokens
        )

    def _is_denied(self, server: str) -> bool:
        """Whether the policy leaves the agent nothing of the server, not even a prompt."""
        rules = self._config.settings.policy
        return all(policy.denies(rules, f"{server}__{name}") for name in ("*", "prompts/get"))

    def _section(self, server: str) -> str:
        info = self._servers.info(server) if server in self._servers.names() else None
        if not (info and info.instructions) or self._is_denied(server):
            return ""
        return f"\n\nInstructions of the server {server}:\n{info.instructions}"
