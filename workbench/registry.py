"""Keeps the catalog of tools current, and starts the servers that it needs lists from."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from workbench.catalog.catalog import Catalog
from workbench.catalog.search.index import Document
from workbench.catalog.tools.names import names_in
from workbench.catalog.tools.result_shapes import Shapes
from workbench.catalog.tools.tool import Detail, Entry, Tool
from workbench.errors import CallError, NotFoundError
from workbench.project.folders import Project
from workbench.project.settings.model import SearchSettings
from workbench.servers.pool import ServerPool
from workbench.text import did_you_mean
from workbench.threads import in_thread


@dataclass(frozen=True)
class SkillCode:
    name: str
    path: str  # As a script sees it: /skills/<name>/scripts/<module>.py
    source: str
    warning: str | None = None  # Printed when it is imported.


class SkillProvider(Protocol):
    """What runs and searches need from the skills. An agent gets only the approved ones."""

    def modules(self, *, agent: bool) -> list[str]:
        """Return the names that `from skills import` takes."""

    def code(self, module: str, *, agent: bool) -> SkillCode:
        """Return a skill's code, or raise a WorkbenchError that says why it cannot be imported."""

    def export(self, folder: Path, *, agent: bool) -> None:
        """Copy the skills into the empty folder that a script sees as /skills."""

    def search(
        self, rank: Callable[[Sequence[Document]], list[Tool | Document]], *, agent: bool
    ) -> list[Tool | Document]:
        """Call `rank` with the skills' search documents, and return its matches."""

    def count(self, *, agent: bool) -> int:
        """Return the number of search documents, as last read."""

    def document(self, name: str, *, agent: bool) -> Document: ...

    def entry(self, document: Document, detail: Detail) -> Entry: ...


_SKILLS = "skills"
_MAX_LEFT_RUNNING = 8  # Of servers that were started together only to list their tools.

_log = logging.getLogger(__name__)


class ToolRegistry:
    """Holds a workbench's catalog, and searches it with the skills.

    Its coroutines need the core's loop; the rest works on any thread.
    """

    def __init__(self, project: Project, pool: ServerPool, skills: SkillProvider) -> None:
        self.shapes = Shapes(project)
        self._root = project.root
        self._pool = pool
        self.search_settings = SearchSettings()
        self.aliases: Mapping[str, str] = {}
        self.skills = skills
        self._lock = threading.Lock()
        self._made_from: object = None
        self._catalog = Catalog({})
        self._definition_tokens = 0

    @property
    def catalog(self) -> Catalog:
        """The tools as last listed. Reading it starts no server."""
        with self._lock:
            inputs = (self._pool.revision, self.search_settings, self.aliases)
            if inputs != self._made_from:
                listings = {name: self._pool.listing(name) for name in self._pool.names()}
                tools = {name: listed.tools if listed else () for name, listed in listings.items()}
                self._definition_tokens = sum(
                    listed.tokens for listed in listings.values() if listed
                )
                search = inputs[1]
                if (folder := self._root / search.model).is_dir():
                    search = replace(search, model=str(folder))
                self._catalog = Catalog(tools, self.shapes, search, inputs[2])
                self._made_from = inputs
            return self._catalog

    @property
    def definition_tokens(self) -> int:
        """What every configured tool's definition costs, as last listed."""
        return self._definition_tokens if self.catalog else 0

    def is_listed(self, server: str) -> bool:
        return self._pool.listing(server) is not None

    def server_named(self, name: str) -> str:
        """Return a server's name, given that, its name in Python or an alias."""
        catalog = self.catalog
        if name in catalog.listings:
            return name
        if server := catalog.server_of(name) or catalog.aliases.get(name):
            return server
        raise NotFoundError(no_server(name, catalog.listings))

    def servers_of(self, tool_id: str) -> list[str]:
        """Return the servers that an id or a Python path could belong to, longest name first."""
        tool_id = self.catalog.real_id(tool_id) if self.aliases else tool_id
        names = [name for name in self._pool.names() if tool_id.startswith(f"{name}__")]
        module, dot, _ = tool_id.partition(".")
        if dot and not names and (server := self.catalog.server_of(module)):
            return [server]
        return sorted(names, key=len, reverse=True)

    async def ensure_listed(
        self, servers: Iterable[str] | None = None, *, fresh: bool = False
    ) -> None:
        """Get the missing tool lists, or with `fresh` all lists. A server's failure is ignored."""

        async def connect(name: str) -> None:
            try:
                many = len(wanted) > _MAX_LEFT_RUNNING and not fresh
                await (self._pool.list_and_stop if many else self._pool.connect)(name)
            except (CallError, NotFoundError):  # Its state has the cause.
                _log.info("Could not list the tools of %s", name)

        everyone = self._pool.names if fresh else self._pool.responsive
        names = everyone() if servers is None else servers
        if wanted := [name for name in names if fresh or not self.is_listed(name)]:
            await asyncio.gather(*map(connect, wanted))

    async def search(
        self, query: str, detail: Detail, server: str | None, limit: int | None, *, agent: bool
    ) -> list[Entry]:
        """Search tools and skills. With no query and no server, list the tools alone."""
        if server and server != _SKILLS:
            server = self.server_named(server)
        if server != _SKILLS or server in self.catalog.listings:
            await self.ensure_listed([server] if server else self._servers_named_in(query))
        return await in_thread(self.search_listed, query, detail, server, limit, agent=agent)

    def count(self, server: str | None, *, agent: bool) -> int:
        """Return how many entries `search` has for no query."""
        skills = self.skills.count(agent=agent) if server == _SKILLS else 0
        name = self.server_named(server) if server and server != _SKILLS else server
        return len(self.catalog.visible_to(agent=agent).tools(name)) + skills

    def _servers_named_in(self, query: str) -> set[str] | None:
        """Return the servers named, if the query holds only ids and paths."""
        owners = [self.servers_of(name) for name in names_in(query)]
        return {name for names in owners for name in names} if owners and all(owners) else None

    def search_listed(
        self, query: str, detail: Detail, server: str | None, limit: int | None, *, agent: bool
    ) -> list[Entry]:
        """Like `search`, but start no server."""
        catalog = self.catalog.visible_to(agent=agent)
        rank = partial(catalog.search_with, query, server=server, limit=limit)
        with_skills = query.strip() or server == _SKILLS

        def entry(hit: Tool | Document) -> Entry:
            if isinstance(hit, Tool):
                return catalog.entry(hit, detail)
            return self.skills.entry(hit, detail)

        return list(map(entry, self.skills.search(rank, agent=agent) if with_skills else rank(())))


def no_server(name: str, known: Iterable[str]) -> str:
    names = list(known)
    few = f" The servers are: {', '.join(names)}." if len(names) <= 12 else ""
    hint = did_you_mean(name, names) or (few if names else " None is configured.")
    return f'There is no server "{name}".{hint}'


def no_function(catalog: Catalog, module: str, name: str) -> str:
    hint = did_you_mean(name, catalog.functions(catalog.server_of(module) or ""))
    return f'{module} has no tool "{name}".{hint}'
