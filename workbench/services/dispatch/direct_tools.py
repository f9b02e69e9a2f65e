"""Chooses and names the servers' tools that the gateway lists as its own."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.agents.registry import DIRECT_NAME_LENGTH
from workbench.catalog.tools.tool import Tool
from workbench.runs.model import policy
from workbench.servers.model import ServerStatus
from workbench.services.config import ConfigService
from workbench.services.servers import ServerService
from workbench.services.tools import ToolService
from workbench.text import Json

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
# Without `outputSchema`, which a masked or shortened result may not fit and clients enforce, and
# without `execution`, since the gateway runs a task itself.
_KEPT = ("title", "description", "inputSchema", "annotations", "icons", "_meta")
_MAX_STARTED = 8


def direct_name(server: str, tool: str) -> str:
    """Return the tool's id if every agent accepts it, else a name that depends on the id alone."""
    tool_id = f"{server}__{tool}"
    if len(tool_id) <= DIRECT_NAME_LENGTH and not _NOT_IN_NAMES.search(tool_id):
        return tool_id
    digest = hashlib.sha256(tool_id.encode(errors="replace")).hexdigest()[:6]
    room = DIRECT_NAME_LENGTH - len(digest) - 1
    short = f"{server[: max(8, room - len(tool) - 2)]}__{tool}"[:room]
    return f"{_NOT_IN_NAMES.sub('_', short)}_{digest}"


@dataclass
class DirectTools:
    """The tools that match `[gateway] direct` or `globs`. Use it on the core's loop."""

    _tools: ToolService
    _servers: ServerService
    _config: ConfigService
    globs: Sequence[str] = ()  # In addition to those of the settings.

    def __post_init__(self) -> None:
        self._made_from: object = None
        self._by_name: dict[str, Tool] = {}
        self._definitions: list[Json] = []

    def definitions(self) -> list[Json]:
        """Return the definitions by the cached lists: the same object until an input changes."""
        self._update()
        return self._definitions

    def servers(self) -> list[str]:
        """Return the servers that may have direct tools."""
        self._update()
        return self._candidates()

    def id_of(self, name: str) -> str | None:
        """Return the id to call for a direct tool's name. The call path refuses a denied one."""
        self._update()
        if tool := self._by_name.get(name):
            return tool.id
        # A client may remember a tool from a list that this process has not seen yet.
        return name if "__" in name and policy.restricting(self._all_globs(), name) else None

    def listed_as(self, name: str) -> Tool | None:
        """Return the tool that had this name when `id_of` was last called."""
        return self._by_name.get(name)

    async def ensure_listed(self) -> None:
        """Start the servers that may have direct tools and were never listed."""
        self._update()
        states = map(self._servers.state, self._candidates())
        await self._tools.ensure_listed(
            [state.name for state in states if state.status is not ServerStatus.FAILED]
        )

    async def connect(self) -> None:
        """Start the direct tools' servers, if they are few, so that a stale list is corrected."""
        self._update()
        wanted = self._candidates()
        if 0 < len(wanted) <= _MAX_STARTED:
            await self._tools.ensure_listed(wanted, fresh=True)

    def _all_globs(self) -> tuple[str, ...]:
        return (*self.globs, *self._config.settings.gateway.direct)

    def _candidates(self) -> list[str]:
        """Return the servers that a glob can match a tool of, and that are not denied whole."""
        starts = [re.split(r"[*?\[]", glob)[0] for glob in self._all_globs()]
        deny = self._config.settings.policy.deny
        return [
            server
            for module, server in (self._tools.catalog.modules if starts else {}).items()
            if not policy.restricting(deny, f"{server}__*")
            and any(
                prefix.startswith(start) or start.startswith(prefix)
                for prefix in (f"{server}__", f"{module}.")
                for start in starts
            )
        ]

    def _update(self) -> None:
        settings = self._config.settings
        if globs := (*self.globs, *settings.gateway.direct):
            self._config.reload()
        catalog, rules = self._tools.catalog if globs else None, settings.policy
        if (catalog, globs, rules) == self._made_from:
            return
        self._made_from = catalog, globs, rules
        self._by_name = {
            direct_name(tool.server, tool.name): tool
            for tool in sorted(catalog.tools() if catalog else (), key=lambda tool: tool.id)
            if policy.restricting(globs, tool.id)
            and catalog
            and catalog.get(tool.id) is tool  # Two servers can spell the same id.
        }
        self._definitions = [
            {"name": name} | {key: tool.listed[key] for key in _KEPT if key in tool.listed}
            for name, tool in self._by_name.items()
            if not policy.denies(rules, tool.id)
        ]
