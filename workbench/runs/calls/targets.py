"""Resolves what a call is aimed at: a tool, prompts, resources, `recall` or `fetch`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from workbench.catalog.tools.arguments import to_wire, validate
from workbench.catalog.tools.coercion import coerce
from workbench.catalog.tools.schemas import as_dict
from workbench.catalog.tools.tool import Tool
from workbench.errors import CallError, CallErrorKind, NotFoundError
from workbench.project.settings.model import Settings
from workbench.registry import ToolRegistry, no_function
from workbench.runs.calls import recall
from workbench.runs.calls.relay import CallRelay
from workbench.runs.model import policy
from workbench.runs.model.request import CallRequest, CallTarget
from workbench.servers.model import ListKind
from workbench.servers.pool import ServerPool
from workbench.text import Json, compact
from workbench.threads import in_thread

_LISTS = {
    CallTarget.PROMPTS: ListKind.PROMPTS,
    CallTarget.RESOURCES: ListKind.RESOURCES,
    CallTarget.RESOURCE_TEMPLATES: ListKind.TEMPLATES,
}


@dataclass(frozen=True)
class Target:
    """Something that can be called. The pipeline treats every kind alike."""

    id: str
    server: str | None
    read_only: bool
    send: Callable[[Json, CallRelay], Awaitable[Json]]
    validate: Callable[[Json], None] = lambda arguments: None
    destructive: bool | None = None
    open_world: bool | None = None
    sources: frozenset[str] = frozenset()  # Other tools whose rules apply, as it gives their data.


@dataclass
class TargetResolver:
    _registry: ToolRegistry
    _pool: ServerPool
    _settings: Callable[[], Settings]
    _recall: recall.Recall
    for_agent: bool = field(default=False, kw_only=True)  # Then app-only tools do not exist.

    def guess_id(self, request: CallRequest) -> str:
        """Return the tool's id by the cached lists, for a call that is not resolved yet."""
        catalog = self._registry.catalog
        if request.target is not CallTarget.FUNCTION:
            by_path = catalog.at_path(request.label)
            return by_path.id if by_path else catalog.real_id(request.label)
        module, _, function = request.name.partition(".")
        server = catalog.server_of(module) or module
        tool = catalog.functions(server).get(function)
        return tool.id if tool else f"{server}__{function}"

    async def resolve(
        self, request: CallRequest, connect: Callable[[str], Awaitable[None]]
    ) -> tuple[Target, Json]:
        """Return the target by the server's live list, and the arguments as its schema names them.

        `connect` is called with a server that must be started first.
        """
        if request.target is CallTarget.RECALL:
            return await self._recalled(request.arguments), request.arguments
        server = self._server_of(request)
        if server and not self._pool.is_current(server):
            await connect(server)
        try:
            return self._find(request)
        except CallError:  # The server may have a new tool, and its notification may be late.
            if server:
                await self._pool.refresh(server)
            return self._find(request)

    def _server_of(self, request: CallRequest) -> str | None:
        catalog, name = self._registry.catalog, request.name
        if request.target is CallTarget.FETCH:
            return None
        if request.target is CallTarget.TOOL:
            tool = catalog.get(name)
            return tool.server if tool else next(iter(self._registry.servers_of(name)), None)
        if request.target is CallTarget.FUNCTION:
            name = name.partition(".")[0]
            if name in catalog.modules:
                return catalog.modules[name]
        try:
            return self._registry.server_named(name)
        except NotFoundError as error:
            raise CallError(CallErrorKind.INVALID, str(error)) from None

    def _find(self, request: CallRequest) -> tuple[Target, Json]:
        catalog = self._registry.catalog.visible_to(agent=self.for_agent)
        arguments = request.arguments
        if request.target is CallTarget.TOOL:
            named = catalog.resolve(request.name)
            return self._tool(named), coerce(named, arguments)
        if (server := self._server_of(request)) is None:
            return self._fetch(arguments), arguments
        if request.target is not CallTarget.FUNCTION:
            return self._content(server, request), arguments
        module, _, function = request.name.partition(".")
        if tool := catalog.functions(server).get(function):
            return self._tool(tool), coerce(tool, to_wire(tool, arguments))
        raise CallError(CallErrorKind.INVALID, no_function(catalog, module, function))

    def _tool(self, tool: Tool) -> Target:
        def send(arguments: Json, relay: CallRelay) -> Awaitable[Json]:
            return self._pool.call_tool(
                tool.server, tool.name, arguments, on_progress=relay.progress, on_input=relay.ask
            )

        def check(arguments: Json) -> None:
            validate(tool, arguments)

        return Target(
            tool.id, tool.server, tool.read_only, send, check, tool.destructive, tool.open_world
        )

    def _content(self, server: str, request: CallRequest) -> Target:
        """Return the target for one of a server's lists, prompts or resources."""

        async def send(arguments: Json, relay: CallRelay) -> Json:
            if request.target is CallTarget.RESOURCE:
                return await self._pool.read_resource(server, str(arguments.get("uri")), relay.ask)
            value: object
            if request.target is CallTarget.PROMPT:
                name, given = str(arguments.get("name")), _as_texts(arguments.get("arguments"))
                value = await self._pool.get_prompt(server, name, given, relay.ask)
            else:
                value = await self._pool.list_entries(server, _LISTS[request.target])
            return {"structuredContent": {"result": value}}

        named: frozenset[str] = frozenset()
        if request.target is CallTarget.PROMPT:
            rules = self._settings().policy
            named = frozenset(policy.prompt_ids(rules, server, request.arguments.get("name")))
        return Target(replace(request, name=server).label, server, True, send, sources=named)

    async def _recalled(self, given: Json) -> Target:
        found = await in_thread(self._recall.read, given, self.for_agent)

        async def send(arguments: Json, relay: CallRelay) -> Json:
            return found.result

        return Target(recall.ID, None, True, send, sources=found.tools)

    def _fetch(self, given: Json) -> Target:
        from workbench.runs.calls import fetch

        def send(arguments: Json, relay: CallRelay) -> Awaitable[Json]:
            return fetch.fetch(arguments, self._settings)

        def check(arguments: Json) -> None:
            fetch.require_allowed(arguments.get("url"), self._settings().network.allow)

        return Target("fetch", None, given.get("method") in ("GET", "HEAD"), send, check)


def _as_texts(arguments: object) -> dict[str, str]:
    """Return a prompt's arguments as the protocol wants them: as text, and without nulls."""
    given = as_dict(arguments).items()
    return {
        key: value if isinstance(value, str) else compact(value)
        for key, value in given
        if value is not None
    }
