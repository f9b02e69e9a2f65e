"""Follows a run for an MCP client: sends progress, asks questions, and returns the result.

A question is a call's approval, or a server's own request. With a 2025 protocol revision, it is
sent during the client's request. With 2026-07-28, the question is the result, and the client
repeats the request with the answer while the run waits.

With `--answer-within`, a request may end before its run, and `wait_for_run` follows it further.
"""

import asyncio
import contextlib
import logging
import math
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import Any

from mcp import MCPError
from mcp.types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    ElicitRequest,
    ElicitResult,
    ErrorData,
    GetPromptRequestParams,
    GetPromptResult,
    InputRequiredResult,
    ReadResourceRequestParams,
    ReadResourceResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from workbench.errors import WorkbenchError
from workbench.frozen import replace
from workbench.gateway import approval_form, wire
from workbench.gateway.agent_inputs import AgentInputs, Context
from workbench.gateway.progress import Progress
from workbench.runs.model.approval import Approver, Decision
from workbench.runs.model.events import Waiting
from workbench.runs.model.request import RunRequest
from workbench.services.dispatch.arguments import validated
from workbench.services.dispatch.dispatcher import Dispatcher
from workbench.services.dispatch.observed import observed
from workbench.services.dispatch.reply import Reply
from workbench.services.runs import RunHandle
from workbench.text import Json, plural, visible

Params = CallToolRequestParams | GetPromptRequestParams | ReadResourceRequestParams
Content = GetPromptResult | ReadResourceResult
Result = Json | Content | InputRequiredResult
Outcome = Reply | Content | ErrorData

_PROGRESS_SECONDS = 1
_JOURNAL_POLL_SECONDS = 0.25
_MAX_NAME_LENGTH = 64
_KEEP_SECONDS = 3600  # How long after its run has ended a client may come back for the result.
_MAX_KEPT = 100
_MAX_ROUNDS = 10  # The official clients give up on a request after that many.
_STATE = re.compile(r"(?P<ticket>[\w-]{22})(\.\d+)?")  # With the round, so that each differs.
_UNKNOWN_TICKET = (
    "This answer fits no run that the gateway still knows; it may have restarted. "
    "Nothing was run again. The user can see what was done with "
    "`mcp-workbench runs list`, and give you that run's id for resume."
)

_log = logging.getLogger(__name__)


class PendingRun:
    """One client request's run, from its start until the client has the result."""

    run: RunHandle
    reply: asyncio.Task[Outcome]

    def __init__(self, dispatcher: Dispatcher, context: Context, params: Params) -> None:
        self.requests = [_identity(params)]  # Those that a client may repeat.
        self.is_tool = isinstance(params, CallToolRequestParams)
        self.outlived = False  # Whether a request was answered while the run went on.
        self._dispatcher = dispatcher
        self._rounds = 0
        self._asked = False
        self._changed = asyncio.Event()  # It has a question, progress or its reply.
        self._followers: list[Context] = []  # The open requests that wait for the run.
        self._followed = asyncio.Event()
        self._inputs = AgentInputs(context, self.open_request, self._ask)
        is_script = isinstance(params, CallToolRequestParams) and params.name == "run_script"
        self._progress = Progress(self._changed.set, one_call=not is_script)

    @cached_property
    def ticket(self) -> str:
        return secrets.token_urlsafe(16)

    def begin(self, run: RunHandle, reply: Coroutine[Any, Any, Outcome]) -> None:
        self.run, self.reply = run, asyncio.create_task(reply)
        self.reply.add_done_callback(lambda _: self._changed.set())

    def options(self, context: Context, given: RunRequest) -> RunRequest:
        """Return the run's options, with the ways to reach this client."""
        approver, report = self.approver(context), self._progress.receive
        return replace(given, approver=approver, on_input=self._inputs.ask, on_progress=report)

    def approver(self, context: Context) -> Approver | None:
        """Return the way to ask this client's user, if the client can show forms."""

        async def ask_now(waiting: Waiting) -> Decision | None:
            question = self._dispatcher.approval_question(self.run, waiting)
            request = await self.open_request()
            try:
                answer = await request.session.elicit_form(
                    question, approval_form.SCHEMA, request.request_id
                )
            except (MCPError, ValidationError):
                _log.info("The client did not answer an approval form", exc_info=True)
                return None
            return approval_form.decision(answer)

        async def ask_by_result(_: Waiting) -> None:
            self._ask()

        if not approval_form.has_forms(context.session.client_capabilities):
            return None
        return ask_by_result if context.protocol_version in MODERN_PROTOCOL_VERSIONS else ask_now

    async def open_request(self) -> Context:
        """Wait until a request follows the run, since a question needs one to travel with."""
        while not self._followers:
            self._followed.clear()
            await self._followed.wait()
        return self._followers[-1]

    def join(self, params: CallToolRequestParams) -> None:
        """Count a `wait_for_run` as a request for this run, with questions of its own."""
        self._rounds = 0
        if _identity(params) not in self.requests:
            self.requests.append(_identity(params))
        self.apply_answer(params)

    def apply_answer(self, params: Params) -> None:
        """Apply the client's answers to what is waiting now. The rest is asked again."""
        self._inputs.answer(params.input_responses or {})
        if waiting := self.run.waiting:
            answer = (params.input_responses or {}).get(self._key(waiting))
            if isinstance(answer, ElicitResult):
                with contextlib.suppress(WorkbenchError):  # A watcher answered first.
                    self.run.approve(approval_form.decision(answer), waiting.call.number)
                    self._asked = False
            else:
                self._ask()
        if self._inputs.waiting:
            self._ask()

    async def follow(self, context: Context, deadline: float, *, owner: bool = True) -> Result:
        """Wait until the run ends or has a question, or until the deadline.

        Cancelling the request that owns the run cancels the run.
        """
        observed().follows(self.run)
        self._followers.append(context)
        self._followed.set()
        try:
            await asyncio.sleep(0)  # A new run sends its call or its job first.
            while not self.reply.done():
                if (left := deadline - time.monotonic()) <= 0:
                    self.outlived = True
                    return _result(context, _goes_on(self.run.id, _progress(self.run)))
                if not await self._wait_for_change(min(left, _PROGRESS_SECONDS)):
                    urgent = self.run.waiting is not None
                    await self._progress.heartbeat(context, _progress(self.run), urgent=urgent)
                await self._progress.send_reports(context)
                if self._asked and (question := self._question(context)):
                    return question
            await self._progress.send_reports(context)
        except BaseException:
            if owner:
                self.run.cancel()
            raise
        finally:
            self._followers[:] = [other for other in self._followers if other is not context]
        return _result(context, self.reply.result())

    def _key(self, waiting: Waiting) -> str:
        """Name a question. An answer given before a patch must fit no call after it."""
        return f"call-{waiting.call.number}" + "-patched" * (len(self.run.ids) - 1)

    async def _wait_for_change(self, seconds: float) -> bool:
        if not (self._asked or self._progress.has_reports):
            self._changed.clear()
        try:
            async with asyncio.timeout(seconds):
                return await self._changed.wait()
        except TimeoutError:
            return False

    def _ask(self) -> None:
        """Have a request return the open questions as its result."""
        self._asked = True
        self._changed.set()

    def _question(self, context: Context) -> InputRequiredResult | None:
        self._asked = False
        has_forms = approval_form.has_forms(context.session.client_capabilities)
        by_result = has_forms and context.protocol_version in MODERN_PROTOCOL_VERSIONS
        waiting = self.run.waiting if by_result else None
        requests = dict(self._inputs.waiting)
        if not (waiting or requests) or context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return None
        self._rounds += 1
        if self._rounds > _MAX_ROUNDS:
            advice = ' The user can answer "this run" to be asked once for each tool.'
            limit = f"The client takes only {_MAX_ROUNDS} questions in one run."
            self.run.note(limit + advice if waiting else limit)
            self._inputs.answer(dict.fromkeys(requests))
            return None
        if waiting:
            form = approval_form.form(self._dispatcher.approval_question(self.run, waiting))
            requests[self._key(waiting)] = ElicitRequest(params=form)
        state = f"{self.ticket}.{self._rounds}"
        return InputRequiredResult(input_requests={**requests}, request_state=state)


class PendingRuns:
    """Keeps the runs that clients will come back for: with an answer, or with `wait_for_run`."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._kept: dict[str, PendingRun] = {}

    async def begin(
        self, context: Context, params: CallToolRequestParams, options: RunRequest
    ) -> Result:
        pending, deadline = PendingRun(self._dispatcher, context, params), self._deadline()
        options = pending.options(context, options)
        started = await self._dispatcher.start(params.name, params.arguments or {}, options)
        if isinstance(started, Reply):
            return _result(context, started)
        finishing = self._dispatcher.finish(started, params.name, client_name(context), early=True)
        pending.begin(started, finishing)
        return await self._follow_new(context, pending, deadline)

    async def begin_read(
        self,
        context: Context,
        params: Params,
        options: RunRequest,
        start: Callable[[RunRequest], Awaitable[RunHandle]],
        result: Callable[[RunHandle], Awaitable[Content]],
    ) -> Result:
        """Get a prompt or read a resource. Unlike a tool, it fails with a JSON-RPC error."""

        async def finish() -> Outcome:
            try:
                return await result(pending.run)
            except WorkbenchError as error:
                return wire.error_data(error, str(error))

        pending = PendingRun(self._dispatcher, context, params)
        pending.begin(await start(pending.options(context, options)), finish())
        return await self._follow_new(context, pending, math.inf)

    async def _follow_new(self, context: Context, pending: PendingRun, deadline: float) -> Result:
        result = await pending.follow(context, deadline)
        if isinstance(result, InputRequiredResult) or pending.outlived:
            self._kept[pending.ticket] = pending
            pending.reply.add_done_callback(lambda _: self._expire_later(pending.ticket))
        return result

    async def continue_request(self, context: Context, params: Params) -> Result:
        """Handle a repeated request. It never starts a run, however often it comes."""
        state = _STATE.fullmatch(params.request_state or "")
        if params.request_state and not state:
            raise MCPError(INVALID_PARAMS, "requestState is not one that the gateway gave out.")
        pending = self._kept.get(state["ticket"]) if state else None
        if pending is None or _identity(params) not in pending.requests:
            if not isinstance(params, CallToolRequestParams):
                raise MCPError(INVALID_PARAMS, "This answer fits no open request. Ask again.")
            return _result(context, Reply.of(_UNKNOWN_TICKET, is_error=True))
        pending.apply_answer(params)
        deadline = self._deadline() if pending.is_tool else math.inf
        return await pending.follow(context, deadline, owner=not pending.outlived)

    async def wait_for_run(self, context: Context, params: CallToolRequestParams) -> Result:
        """Follow a run further. One that this process does not hold is read from the journal."""
        deadline = self._deadline()
        try:
            run_id = validated(params.name, params.arguments or {})["run_id"].strip()
            for pending in self._kept.values():
                if run_id in pending.run.ids and pending.is_tool:
                    pending.join(params)
                    return await pending.follow(context, deadline, owner=False)
            while (reply := await self._dispatcher.journalled_reply(run_id)) is None:
                if (left := deadline - time.monotonic()) <= 0:
                    return _result(context, _goes_on(run_id, f"run {run_id}: running"))
                await asyncio.sleep(min(left, _JOURNAL_POLL_SECONDS))
            observed().run_id = run_id
        except WorkbenchError as error:
            reply = self._dispatcher.text_reply(str(error), is_error=True)
        return _result(context, reply)

    def _deadline(self) -> float:
        return time.monotonic() + (self._dispatcher.answer_within or math.inf)

    def _expire_later(self, ticket: str) -> None:
        asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._kept.pop, ticket, None)
        ended = [key for key, pending in self._kept.items() if pending.reply.done()]
        for key in ended[:-_MAX_KEPT]:
            del self._kept[key]


def client_name(context: Context) -> str | None:
    """Return the name that the client gives itself, as one short line."""
    client = context.session.client_params
    name = " ".join(client.client_info.name.split()) if client else ""
    return visible(name)[:_MAX_NAME_LENGTH] or None


def _result(context: Context, outcome: Outcome) -> Result:
    if isinstance(outcome, ErrorData):
        raise MCPError.from_error_data(outcome)
    if isinstance(outcome, Reply):
        return wire.call_result(outcome, context.protocol_version)
    return outcome


def _identity(params: Params) -> object:
    """Return what a client's repetition of a request has in common with the first."""
    if isinstance(params, ReadResourceRequestParams):
        return params.uri
    return type(params), params.name, params.arguments


def _goes_on(run_id: str, progress: str) -> Reply:
    advice = f'It is still running. Do not start it again: call wait_for_run(run_id="{run_id}").'
    return Reply.of(f"{advice}\n[{progress}]")


def _progress(run: RunHandle) -> str:
    if waiting := run.waiting:
        return (
            f"{waiting.call.tool} waits for approval, in the app or with: "
            f"mcp-workbench runs approve {run.id}"
        )
    return f"run {run.id}: {run.status}, {plural(run.call_count, 'call')} so far"
