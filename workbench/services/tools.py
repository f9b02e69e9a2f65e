"""`bench.tools`: list and search tools."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from workbench.catalog.catalog import Catalog
from workbench.catalog.search.index import Document
from workbench.catalog.tools.tool import Detail, Entry, Tool
from workbench.registry import ToolRegistry
from workbench.services.caller import Caller


@dataclass
class ToolService:
    """Finds tools, which `bench.runs.start_call` calls. Await it on the core's loop."""

    _caller: Caller
    _registry: ToolRegistry
    _reload: Callable[[], None]

    @property
    def catalog(self) -> Catalog:
        """The caller's tools, as last listed. It starts no server; any thread may use it."""
        return self._registry.catalog.visible_to(agent=self._caller.is_agent)

    async def ensure_listed(
        self, servers: Iterable[str] | None = None, *, fresh: bool = False
    ) -> None:
        """Start the servers whose tools are not known yet, or with `fresh` all, to list them."""
        await self._registry.ensure_listed(servers, fresh=fresh)

    async def find(self, tool_id: str) -> Tool | None:
        """Return the tool with this id or Python path, listing its server's tools if need be."""
        await self.ensure_listed(self._registry.servers_of(tool_id))
        return self.catalog.get(tool_id) or self.catalog.at_path(tool_id)

    async def search(
        self,
        query: str = "",
        detail: Detail = Detail.SUMMARY,
        server: str | None = None,
        limit: int | None = 10,
    ) -> list[Entry]:
        """Search the tools, and the skills that the caller may see."""
        self._reload()
        agent = self._caller.is_agent
        return await self._registry.search(query, detail, server, limit, agent=agent)

    def count(self, server: str | None = None) -> int:
        """Return how many entries a search with no query has, by the lists as last read."""
        return self._registry.count(server, agent=self._caller.is_agent)

    def entry(self, found: Entry, detail: Detail) -> Entry:
        """Return a search's result at another level of detail."""
        if tool := self.catalog.get(found.id):
            return self.catalog.entry(tool, detail)
        return self._registry.skills.entry(self.skill(found), detail)

    def skill(self, found: Entry) -> Document:
        """Return the skill that a search's result stands for."""
        return self._registry.skills.document(found.name, agent=self._caller.is_agent)

    def warm_up(self) -> None:
        """Build the search index. It blocks, and starts no server."""
        self._registry.search_listed("any", Detail.NAME, None, 1, agent=self._caller.is_agent)
