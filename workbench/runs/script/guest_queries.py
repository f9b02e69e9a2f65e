"""Answers what a script asks about servers, tools and skills. None of it calls a tool."""

import json
import shutil
from collections.abc import Awaitable, Callable
from typing import Any

from workbench.catalog.catalog import Catalog
from workbench.catalog.tools.tool import Detail
from workbench.errors import CallError, CallErrorKind, NotFoundError, WorkbenchError
from workbench.registry import ToolRegistry, no_function, no_server
from workbench.runs.active.state import RunState
from workbench.runs.model.problem import Problem, Severity
from workbench.runs.script.check import Checker
from workbench.sandbox.instance import Instance
from workbench.sandbox.protocol import Checked, FunctionLookup, Lookup, Queries, SkillLookup, Use
from workbench.text import Json
from workbench.threads import in_thread

_RECORDED = frozenset({"search", "describe", "servers", "functions", "skills", "skill"})
_MAX_WARNINGS = 3


class GuestQueries(Queries):
    """Serves one run. Its replies are recorded, since they may have changed by a replay."""

    def __init__(self, run: RunState, registry: ToolRegistry, instance: Instance) -> None:
        self.errors: list[Problem] = []  # What the check found.
        self._run = run
        self._registry = registry
        self._root = instance.root
        self._agent = run.limits.for_agent
        self._offline = run.source.offline
        self._filled: set[str] = set()

    @property
    def _catalog(self) -> Catalog:
        return self._registry.catalog.visible_to(agent=self._agent)

    async def answer(self, topic: str, details: Json) -> Any:
        key = json.dumps([topic, details]) if topic != "check" else ""
        reply: Any = self._run.source.lookup_reply(topic, key)
        if reply is None:
            reply = await _HANDLERS[topic](self, **details)
        if topic in _RECORDED or (isinstance(reply, dict) and "error" in reply):
            self._run.recording.replies[key] = reply
        if topic == "skill" and "name" in reply:
            self._run.skills.append(reply["name"])
        return reply

    async def _list(self, servers: list[str] | None, *, fresh: bool = False) -> None:
        if not self._offline:
            with self._run.stopwatch.held():
                await self._registry.ensure_listed(servers, fresh=fresh)

    async def check(self, uses: list[Use]) -> Checked:
        checker = Checker(self._registry, self._agent, self._run.request.skills)
        with self._run.stopwatch.held():
            problems = await checker.problems(uses, connect=True)
        self.errors = [problem for problem in problems if problem.severity is Severity.ERROR]
        warnings = [problem for problem in problems if problem not in self.errors]
        for warning in warnings[:_MAX_WARNINGS]:
            self._run.note(f"Warning: {warning}")
        return {"passed": not self.errors, "functions": self._functions_in(uses)}

    def _functions_in(self, uses: list[Use]) -> dict[str, dict[str, FunctionLookup]]:
        found: dict[str, dict[str, FunctionLookup]] = {}
        for use in uses:
            if "function" in use and (lookup := self._listed(use["module"], use["function"])):
                found.setdefault(use["module"], {})[use["function"]] = lookup
        return found

    def _listed(self, module: str, name: str) -> FunctionLookup | None:
        catalog = self._catalog
        tool = catalog.functions(catalog.server_of(module) or "").get(name)
        return {"id": tool.id, "doc": tool.description} if tool else None

    async def servers(self) -> list[str]:
        return list(self._catalog.modules)

    async def server(self, module: str) -> Lookup:
        if self._offline or self._catalog.server_of(module):
            return {}
        return {"error": no_server(module, self._catalog.modules)}

    async def functions(self, module: str) -> list[str]:
        server = self._catalog.server_of(module)
        await self._list([server] if server else [])
        return list(self._catalog.functions(server or ""))

    async def function(self, module: str, name: str) -> FunctionLookup:
        server = self._catalog.server_of(module)
        if server and name not in self._catalog.functions(server):
            await self._list([server], fresh=True)
        if lookup := self._listed(module, name):
            return lookup
        if self._offline or server is None or not self._registry.is_listed(server):
            return {"id": f"{server or module}__{name}"}  # The call will say what is wrong.
        return {"error": no_function(self._catalog, module, name)}

    async def skills(self) -> list[str]:
        return self._registry.skills.modules(agent=self._agent)

    async def skill(self, module: str) -> SkillLookup:
        code = self._run.request.skills.get(module)
        try:
            code = code or self._registry.skills.code(module, agent=self._agent)
        except WorkbenchError as error:
            return {"error": str(error)}
        found = SkillLookup(
            name=code.name, path=code.path, source=code.source, warning=code.warning
        )
        if values := self._run.codec.read_skill(code.source):
            found["values"] = values
        return found

    async def fill(self, folder: str) -> None:
        if folder in self._filled:
            return
        self._filled.add(folder)
        with self._run.stopwatch.held():
            if folder == "servers":
                await self._list(None)
                await in_thread(self._copy_stubs)
            elif folder == "skills":
                export = self._registry.skills.export
                await in_thread(export, self._root / "skills", agent=self._agent)

    async def copy(self, path: str, listing: bool, tree: bool) -> bool:
        """Copy part of a dry run's workspace. Return whether all of it is there now."""
        if (copy := self._run.on_demand) and not copy.is_complete:
            with self._run.stopwatch.held():
                await in_thread(copy.copy_path, str(path), listing=listing, tree=tree)
        return copy is None or copy.is_complete

    def _copy_stubs(self) -> None:
        from workbench.catalog.editor.stubs import stub_tree

        tree = stub_tree(self._catalog)
        shutil.copytree(tree, self._root / "servers", dirs_exist_ok=True)

    async def search(self, query: Any, detail: Any, server: Any, limit: Any) -> list[Json]:
        if detail not in list(Detail):
            raise CallError(CallErrorKind.INVALID, 'detail is "name", "summary" or "full".')
        if not isinstance(limit, int | None):
            raise CallError(CallErrorKind.INVALID, "limit is a whole number, or None for all.")
        asked = (str(query), Detail(detail), server and str(server), limit)
        try:
            if self._offline:
                entries = self._registry.search_listed(*asked, agent=self._agent)
            else:
                with self._run.stopwatch.held():
                    entries = await self._registry.search(*asked, agent=self._agent)
        except NotFoundError as error:
            raise CallError(CallErrorKind.INVALID, str(error)) from None
        return [entry.to_json() for entry in entries]

    async def describe(self, id: Any) -> Json:
        entries = await self.search(id, "full", None, 1)
        if entries and entries[0]["id"] == id:  # It may be a skill's.
            return entries[0]
        catalog = self._catalog
        return catalog.entry(catalog.resolve(str(id)), Detail.FULL).to_json()


_HANDLERS: dict[str, Callable[..., Awaitable[Any]]] = {
    "check": GuestQueries.check,
    "servers": GuestQueries.servers,
    "server": GuestQueries.server,
    "functions": GuestQueries.functions,
    "function": GuestQueries.function,
    "skills": GuestQueries.skills,
    "skill": GuestQueries.skill,
    "fill": GuestQueries.fill,
    "copy": GuestQueries.copy,
    "search": GuestQueries.search,
    "describe": GuestQueries.describe,
}
