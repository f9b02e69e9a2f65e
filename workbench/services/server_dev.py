"""`bench.server_dev`: restarts servers, reports their changes and messages, and lints them."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.catalog.tools.names import python_name
from workbench.errors import CallError, WorkbenchError
from workbench.live.server_host import ServerHost
from workbench.live.server_remote import Restarted, restart_elsewhere
from workbench.live.server_remote import WireViewer as WireViewer
from workbench.privacy.redactor import Redactor
from workbench.project.folders import Project
from workbench.registry import ToolRegistry
from workbench.servers import source_watch
from workbench.servers.config.model import Transport
from workbench.servers.lint import lint_server, unreachable
from workbench.servers.model import ServerState
from workbench.servers.output.changes import BrokenSkill, ChangeKind, ServerChanges, compare_tools
from workbench.servers.output.findings import Finding
from workbench.servers.pool import ServerPool
from workbench.servers.supervisor import RESTART_GRACE_SECONDS
from workbench.servers.tool_cache import Listing
from workbench.services.caller import Caller
from workbench.services.config import ConfigService
from workbench.text import Json
from workbench.threads import in_thread

if TYPE_CHECKING:
    from workbench.services.skills import SkillService


@dataclass(frozen=True)
class Restart:
    """The outcome of restarting a server in every process of the project."""

    state: ServerState
    error: str | None  # In this process.
    elsewhere: tuple[Restarted, ...]
    changes: ServerChanges | None  # None if it failed, or had never listed its tools.

    @property
    def failed(self) -> bool:
        return bool(self.problem)

    @property
    def problem(self) -> str:
        """Why it failed, or "" if it did not."""
        return self.error or "\n".join(
            f"Not restarted for {other.process}: {other.error}"
            for other in self.elsewhere
            if other.error
        )

    def to_json(self) -> Json:
        others = {"processes": [vars(other) for other in self.elsewhere]}
        return self.state.to_json() | others | (self.changes or ServerChanges()).to_json()


@dataclass
class ServerDevService:
    """Use it on the core's loop. An agent may only lint, and gets the findings masked."""

    _caller: Caller
    _project: Project
    _pool: ServerPool
    _registry: ToolRegistry
    _redactor: Redactor
    _config: ConfigService
    _host: ServerHost
    _skills: Callable[[], "SkillService"]

    def __post_init__(self) -> None:
        self._changes: dict[str, tuple[tuple[str, str], ServerChanges]] = {}  # With both digests.
        self._viewers: list[WireViewer] = []

    async def restart(self, name: str) -> Restart:
        """Restart a server in the project's other processes, and then in this one."""
        self._caller.require_person("restart a server")
        self._config.reload()
        before, error = self._pool.listing(name), None
        connect = self._pool.config(name).limits(self._config.settings.limits).connect_seconds
        elsewhere = await restart_elsewhere(
            self._project,
            name,
            own_host=self._host.name,
            seconds=RESTART_GRACE_SECONDS + 3 * connect,  # It may try three ways to connect.
        )
        try:
            await self._pool.restart(name)
        except CallError as failure:
            error = str(failure)
        changes = None
        if before and not error:
            changes = await self._compare(name, before, self._pool.listing(name)) or ServerChanges()
        return Restart(self._pool.state(name), error, tuple(elsewhere), changes)

    async def last_changes(self) -> dict[str, ServerChanges]:
        """Return how each server's tools last changed, for those that this process saw change."""
        self._caller.require_person("see what changed in a server")
        pool = self._pool
        lists = {name: (pool.previous_listing(name), pool.listing(name)) for name in pool.names()}
        found = {name: await self._compare(name, *pair) for name, pair in lists.items()}
        return {name: changes for name, changes in found.items() if changes and changes.tools}

    def sources(self, name: str, paths: Sequence[Path] = ()) -> list[Path]:
        """Return what to watch: the paths given, or else a guess from the command."""
        self._caller.require_person("watch a server's source")
        config = self._pool.config(name)
        if config.transport is not Transport.STDIO:
            raise WorkbenchError(f'"{name}" is a remote server, so it has no source to watch here.')
        return [path.resolve() for path in paths] or [source_watch.source_of(config)]

    @staticmethod
    def check_sources(paths: Sequence[Path]) -> None:
        source_watch.check_sources([path.resolve() for path in paths])

    async def restart_on_save(
        self, name: str, paths: Sequence[Path], ready: Callable[[], None]
    ) -> AsyncGenerator[tuple[list[Path], Restart], None]:
        """Restart the server at each save, and yield the files saved with the outcome."""
        self.check_sources(paths := self.sources(name, paths))
        async with aclosing(source_watch.saves(paths, self._project)) as saves:
            async for saved in saves:
                if saved:
                    yield saved, await self.restart(name)
                else:
                    ready()

    async def watch_wire(self) -> WireViewer:
        """Start to collect the messages of every process's servers."""
        self._caller.require_person("watch the servers' messages")
        await self._host.open()
        self._viewers.append(viewer := WireViewer(self._project))
        await viewer.open()
        return viewer

    async def close(self) -> None:
        for viewer in self._viewers:
            await viewer.close()

    async def lint(self, names: Sequence[str] = ()) -> list[Finding]:
        """Review the tools of these servers, or of all that are switched on, as they are now."""
        self._config.reload()
        states = [self._pool.state(name) for name in dict.fromkeys(names)] or [
            state for state in self._pool.states() if state.status.may_start
        ]

        async def fetch(name: str) -> list[object] | CallError:
            try:
                return await self._pool.raw_tools(name)
            except CallError as error:
                return error

        lists = await asyncio.gather(*(fetch(state.name) for state in states))
        catalog, findings = self._registry.catalog, []
        for state, raw in zip(states, lists, strict=True):
            if isinstance(raw, CallError):
                findings.append(unreachable(state.name, str(raw)))
            else:
                findings += await in_thread(lint_server, state.name, raw, catalog)
        return await in_thread(lambda: [self._masked(finding) for finding in findings])

    def _masked(self, finding: Finding) -> Finding:
        message = self._redactor.text_for(finding.message, agent=self._caller.is_agent)
        return replace(finding, message=message)

    async def _compare(
        self, name: str, before: Listing | None, after: Listing | None
    ) -> ServerChanges | None:
        if before is None or after is None or before.digest == after.digest:
            return None
        digests = before.digest, after.digest
        if name not in self._changes or self._changes[name][0] != digests:
            tools = await in_thread(compare_tools, before.tools, after.tools)
            touched = [change.name for change in tools if change.kind is not ChangeKind.ADDED]
            broken = await self._broken_skills(name, touched) if touched else ()
            self._changes[name] = digests, ServerChanges(tools, broken)
        return self._changes[name][1]

    async def _broken_skills(self, server: str, tools: list[str]) -> tuple[BrokenSkill, ...]:
        """Check the skills that use these tools, and return the errors that concern them."""
        service, ids = self._skills(), {f"{server}__{tool}" for tool in tools}
        names = [re.escape(spelled) for tool in tools for spelled in (tool, python_name(tool))]
        mentioned = re.compile(rf"(?:__|\.)(?:{'|'.join(names)})(?![\w-])")
        broken = []
        for skill in await in_thread(service.list):
            if service.owns(skill) or ids.intersection(skill.tools):
                findings = await service.check(skill, connect=False)
                broken += [
                    BrokenSkill(skill.name, finding.message)
                    for finding in findings
                    if finding.is_error and mentioned.search(finding.message)
                ]
        return tuple(broken)
