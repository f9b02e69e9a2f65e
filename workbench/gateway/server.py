"""Serves the dispatcher's tools, the skills, and the servers' prompts and resources."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult

from workbench.catalog.tools.schemas import as_dict
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.gateway import wire
from workbench.gateway.activity import Activity
from workbench.gateway.agent_inputs import Context
from workbench.gateway.changes import Changes
from workbench.gateway.pending_runs import Params, PendingRuns, client_name
from workbench.gateway.prompts import Prompts
from workbench.gateway.recording import Recording
from workbench.gateway.resources import Resources
from workbench.gateway.server_lists import ServerLists
from workbench.gateway.skills import Skills
from workbench.gateway.tool_list import ToolList
from workbench.project.folders import APP
from workbench.runs.model.request import RunRequest
from workbench.version import __version__

# Instructions cannot be corrected later, so they wait for direct tools' servers never listed.
_INSTRUCTIONS_SECONDS = 2.5


class Gateway:
    """`bench` must be opened for an agent. Runs are made as `agent`, or else as each client."""

    def __init__(
        self,
        bench: Workbench,
        agent: str | None = None,
        dry_run: bool = False,
        *,
        direct: Sequence[str] = (),
        answer_within: float | None = None,
    ) -> None:
        if bench.options.agent is None:
            raise ValueError("The gateway needs a workbench that was opened for an agent.")
        self._dispatcher = bench.dispatcher
        self._dispatcher.direct.globs = direct
        self._dispatcher.answer_within = answer_within
        self._agent = agent
        self._dry_run = dry_run
        self._pending = PendingRuns(self._dispatcher)
        self._servers = bench.servers
        self._recorder = bench.recorder
        self.changes = Changes()
        self._activity = Activity(self._release_memory)
        self._tools = ToolList(self._dispatcher, self.changes, self._activity)
        self._lists = ServerLists(bench.servers, self.changes, self._activity)
        self._prompts = Prompts(bench.servers, self._lists)
        self._skills = Skills(bench.skills)
        self._resources = Resources(bench.servers, self._lists, self.changes, self._skills.has)
        self.server: Server[Any] = Server(
            APP,
            version=__version__,
            lifespan=self._lifespan,
            on_list_tools=self._tools.answer,
            on_call_tool=self._call_tool,
            on_list_prompts=self._prompts.answer,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._resources.answer,
            on_list_resource_templates=self._resources.answer_templates,
            on_read_resource=self._read_resource,
            on_subscribe_resource=self._resources.subscribe,
            on_unsubscribe_resource=self._resources.unsubscribe,
            on_subscriptions_listen=self._resources.listen,
            on_completion=self._complete,
            get_tool_input_schema=lambda _: None,  # No argument is mirrored in an HTTP header.
        )
        self._skills.register(self.server)
        # In place of the SDK's tracing.
        self.server.middleware = [
            Recording(bench.recorder, agent, bench.options.agent),
            self._activity,
            self._explain_errors,
            self._offer_sampling,
            self.changes.greet,
            self._add_instructions,
        ]

    @contextlib.asynccontextmanager
    async def _lifespan(self, server: object) -> AsyncIterator[None]:
        watching = asyncio.create_task(self._activity.watch())
        try:
            async with self._tools.following(), self._lists.following():
                yield
        finally:
            watching.cancel()

    async def _release_memory(self) -> None:
        await self._recorder.flush()  # Or it would load the tokenizer again.
        self._dispatcher.release_memory()

    async def _explain_errors(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        try:
            return await call_next(ctx)
        except WorkbenchError as error:
            message = self._dispatcher.text_reply(str(error)).text
            raise MCPError.from_error_data(wire.error_data(error, message)) from None

    async def _offer_sampling(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Offer servers sampling as soon as a client does, since some have tools only for that."""
        if ctx.method == "initialize":  # The session learns of them only afterwards.
            offered = as_dict(as_dict(ctx.params).get("capabilities"))
        elif (known := ctx.session.client_capabilities) and known.sampling is not None:
            offered = known.model_dump(include={"sampling"}, exclude_none=True)
        else:
            offered = {}
        if isinstance(sampling := offered.get("sampling"), dict):
            self._servers.offer_sampling(
                {key: {} for key in ("context", "tools") if key in sampling}
            )
        return await call_next(ctx)

    async def _add_instructions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Write the instructions for each client, since the servers change over time."""
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            await self._tools.first_listed(_INSTRUCTIONS_SECONDS)
            result["instructions"] = self._dispatcher.instructions()
        return result

    # The SDK types a handler by its method's result, and `PendingRuns` serves three methods.

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Any:
        if _is_repeated(params):
            return await self._pending.continue_request(context, params)
        if params.name == "wait_for_run" and self._dispatcher.answer_within:
            return await self._pending.wait_for_run(context, params)
        return await self._pending.begin(context, params, self._options(context))

    async def _get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> Any:
        if _is_repeated(params):
            return await self._pending.continue_request(context, params)
        start = partial(self._prompts.start, params)
        result = partial(self._prompts.result, version=context.protocol_version)
        return await self._pending.begin_read(
            context, params, self._options(context), start, result
        )

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> Any:
        if _is_repeated(params):
            return await self._pending.continue_request(context, params)
        if file := await self._skills.read(params.uri):
            return file
        start = partial(self._resources.start, params)
        result = partial(self._resources.result, uri=params.uri, version=context.protocol_version)
        return await self._pending.begin_read(
            context, params, self._options(context), start, result
        )

    async def _complete(
        self, context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        if isinstance(params.ref, types.PromptReference):
            server, name = await self._prompts.locate(params.ref.name)
            ref = {"type": "ref/prompt", "name": name}
        else:
            server, uri = await self._resources.locate(params.ref.uri)
            ref = {"type": "ref/resource", "uri": uri}
        given = params.model_dump(by_alias=True, exclude_none=True)
        found = await self._servers.complete(server, ref, given["argument"], given.get("context"))
        return wire.completion(found)

    def _options(self, context: Context) -> RunRequest:
        return RunRequest("", agent=self._agent or client_name(context), dry_run=self._dry_run)


def _is_repeated(params: Params) -> bool:
    return params.request_state is not None or bool(params.input_responses)
