"""The one path that every call takes, whoever makes it."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.catalog.tools.result_shapes import Shapes
from workbench.config import ProjectConfig
from workbench.errors import CallError, CallErrorKind, NotFoundError, StorageError, WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.privacy.vault_file import without_blocking
from workbench.project.settings.model import PrivacyMode
from workbench.runs.active.recorder import LARGE, CallState, RunRecorder, offload_if_large
from workbench.runs.active.state import RunState
from workbench.runs.calls import recall
from workbench.runs.calls.relay import CallRelay
from workbench.runs.calls.targets import Target, TargetResolver
from workbench.runs.model import policy, results
from workbench.runs.model.approval import ApprovalScope
from workbench.runs.model.policy import PolicyAction, PolicyDecision
from workbench.runs.model.record import Call, CallStatus, Outcome, RunError, RunKind, RunStatus
from workbench.runs.model.recording import RecordedCall, replay_key
from workbench.runs.model.request import CallRequest, CallTarget, ResultForm
from workbench.runs.model.source import USER_DENIED, WriteInDoubt
from workbench.servers.model import ErrorAnswer
from workbench.servers.pool import ServerPool
from workbench.text import Json
from workbench.threads import in_thread

_MAX_ERROR_LENGTH = 8000
_SAMPLED = 10  # A run learns a tool's shape from its first ten results, then from every tenth.
_STATUSES = {CallErrorKind.DENIED: CallStatus.DENIED, CallErrorKind.UNKNOWN: CallStatus.UNKNOWN}

_log = logging.getLogger(__name__)


@dataclass
class CallPipeline:
    """Makes one run's calls: replay, privacy, policy, approval and the journal all apply here."""

    _run: RunState
    _recorder: RunRecorder
    _config: ProjectConfig
    _pool: ServerPool
    _targets: TargetResolver
    _shapes: Shapes
    _redactor: Redactor
    _reload: Callable[[], None]

    def __post_init__(self) -> None:
        self._mode = self._run.initial_record.privacy
        self._codec = self._run.codec
        self._results: defaultdict[str, int] = defaultdict(int)  # How many each tool has given.

    async def call(
        self, request: CallRequest, on_live: Callable[[], None] | None = None
    ) -> CallState:
        """Resolve, authorise, journal and send one call. A failure is returned, not raised.

        `on_live` is called when a replayed or resumed run falls through to the server.
        """
        run, number = self._run, len(self._run.calls) + 1
        if request.target is CallTarget.FETCH:
            request = replace(request, arguments=self._codec.encode_fetch(request.arguments))
        tool_id = self._targets.guess_id(request)
        call = Call(number, tool_id, request.arguments, CallStatus.RUNNING, request.line)
        run.calls[number] = call
        state = CallState(call, replay_key(request.label, request.arguments))
        try:
            if recorded := run.source.lookup(call, state.replay_key):
                self._answer_from(recorded, state)
            else:
                if on_live and run.source.parent:
                    on_live()
                await self._call_server(request, state)
        except WriteInDoubt as doubt:
            await self._stop(state, doubt)
        except CallError as error:
            if isinstance(error, ErrorAnswer):
                state.result = results.error_result(error.data, error.code)
            elif error.data is not None:
                state.result = results.error_result(error.data)
            self._fail(state, error.kind, str(error))
        except (StorageError, NotFoundError) as error:  # Or its server has left the config.
            self._fail(state, CallErrorKind.UNAVAILABLE, f"Not sent. {error}")
        except Exception:  # It ends the run, whose record must not show the call as running.
            kind = CallErrorKind.UNKNOWN if state.sent else CallErrorKind.UNAVAILABLE
            self._fail(state, kind, "mcp-workbench failed during this call.")
            raise
        except asyncio.CancelledError:
            if state.sent:
                self._fail(state, CallErrorKind.UNKNOWN, "Cancelled after it was sent.")
            else:
                self._fail(state, CallErrorKind.UNAVAILABLE, "Cancelled before it was sent.")
            raise
        else:
            await self._succeed(request, state)
        _log.debug("Run %s: call %d is %s", run.id, number, state.call.status)
        return state

    async def _stop(self, state: CallState, doubt: WriteInDoubt) -> None:
        """End the run once the calls in flight have answered. The script gets no error to catch."""
        if self._run.in_flight.closed:
            self._fail(state, CallErrorKind.UNAVAILABLE, "Not sent: the run was ending.")
        else:
            self._fail(state, doubt.kind, str(doubt))
            try:
                await self._run.in_flight.close()
            finally:
                error = RunError(type(doubt).__name__, str(doubt))
                self._run.abort(Outcome(RunStatus.ERROR, error=error))
        await asyncio.Future()  # The run's end cancels it.

    async def _call_server(self, request: CallRequest, state: CallState) -> None:
        async def connect(server: str) -> None:
            if self._pool.listing(server):  # A denied tool starts no server.
                self._authorise(state.call.tool)
            with self._run.stopwatch.held():
                await self._pool.connect(server)

        target, arguments = await self._targets.resolve(request, connect)
        if self._codec.needs_files(arguments, files := self._run.recording.files):
            await in_thread(self._codec.note_files, files)
        state.update(tool=target.id, arguments=self._restore(target, arguments))
        decision = self._authorise(
            target.id, target.read_only, target.destructive, target.open_world
        )
        for source in sorted(target.sources):
            if (inherited := self._authorise(source, read_only=True)).action is PolicyAction.ASK:
                decision = inherited
        state.read_only = decision.read_only
        if not state.read_only:
            self._codec.require_comparable()
        target.validate(state.call.arguments)
        if recorded := self._run.source.lookup_resolved(state.call, read_only=state.read_only):
            self._answer_from(recorded, state)
        elif self._run.request.dry_run and not state.read_only:
            state.update(status=CallStatus.SKIPPED)
        else:
            again = self._run.source.user_denied(state.call)
            if again or decision.action is PolicyAction.ASK:
                await self._get_approval(state, target, decision, again=again)
            async with self._run.in_flight:
                await self._send(state, target)

    def _restore(self, target: Target, arguments: Json, before: Json | None = None) -> Json:
        """Put real values in place of placeholders, for the tools that `restore` names."""

        def allowed() -> bool:
            globs = self._config.settings().privacy.restore
            return target.server is not None and policy.matching(globs, target.id) is not None

        return self._codec.decode(arguments, target.id, allowed, before)

    def _authorise(
        self,
        tool_id: str,
        read_only: bool = False,
        destructive: bool | None = None,
        open_world: bool | None = None,
    ) -> PolicyDecision:
        """Apply the policy as it is now, and raise if it denies the tool."""
        decision = policy.decide(
            self._config.settings().policy,
            tool_id,
            read_only=read_only,
            destructive=destructive,
            open_world=open_world,
            agent=self._run.limits.for_agent or self._run.source.was_denied(tool_id),
        )
        if decision.action is PolicyAction.DENY:
            raise CallError(CallErrorKind.DENIED, decision.denial(tool_id))
        return decision

    async def _get_approval(
        self, state: CallState, target: Target, why: PolicyDecision, *, again: bool
    ) -> None:
        call = await self._recorder.begin_call(state)
        seconds = self._config.settings().policy.ask_seconds
        with self._run.stopwatch.held():
            decision = await self._run.approvals.ask(call, seconds, again=again)
        if decision is None and again:
            raise CallError(
                CallErrorKind.DENIED,
                f"{USER_DENIED} {target.id} in an earlier run, and has not approved it since. "
                "They can answer in the mcp-workbench app or with `mcp-workbench runs approve`.",
            )
        if decision is None:
            raise CallError(
                CallErrorKind.DENIED,
                f"{target.id} was not called: it needs the user's approval, and none came in "
                f"{seconds:g} s. Try again once the user has {why.remedy(target.id)}, "
                "or is ready to answer in the mcp-workbench app "
                "or with `mcp-workbench runs approve`.",
            )
        if not decision.allow:
            reason = f": {decision.reason}" if decision.reason else ". Ask before trying it again."
            raise CallError(CallErrorKind.DENIED, f"{USER_DENIED} {target.id}{reason}")
        self._reload()  # The server may have been removed while the call waited.
        if decision.scope is ApprovalScope.ALWAYS:
            self._always_allow(target.id)
        if decision.arguments is not None:
            state.update(arguments=self._restore(target, decision.arguments, state.call.arguments))
            target.validate(state.call.arguments)
            self._run.note(f"The user edited the arguments of call {call.number}.")

    def _always_allow(self, tool_id: str) -> None:
        try:
            self._config.set_rule(tool_id, "allow")
            if rule := policy.restricting(self._config.settings().policy.ask, tool_id):
                raise WorkbenchError(f'"{rule}" in [policy] ask still matches it.')
            if origin := self._authorise(tool_id, read_only=True).origin:
                raise WorkbenchError(f"It needs approval because of {origin}.")
        except WorkbenchError as error:
            self._run.note(f"{tool_id} is allowed for this run only. {error}")

    async def _send(self, state: CallState, target: Target) -> None:
        restore, settings = partial(self._restore, target, before={}), self._config.settings
        relay = CallRelay(
            self._run, state.call.number, settings, self._redactor, restore, self._pool.ask_person
        )
        await self._recorder.begin_call(state, sending=True)
        if not state.read_only:
            self._run.source.note_write()
            self._run.writes.append(state.call.number)
        state.sent, began = True, time.perf_counter()
        try:
            state.result = result = await target.send(state.call.arguments, relay)
        finally:
            state.update(ms=round((time.perf_counter() - began) * 1000, 1))
        if result.get("isError"):
            text = results.text_blocks_of(result) or results.text_of(result) or "It gave no reason."
            raise CallError(CallErrorKind.TOOL, f"{target.id}: {text[:_MAX_ERROR_LENGTH]}")
        state.update(status=CallStatus.OK)

    def _answer_from(self, recorded: RecordedCall, state: CallState) -> None:
        state.update(tool=recorded.tool, arguments=recorded.arguments)
        state.recorded, state.result = recorded, recorded.result
        state.read_only = recorded.read_only
        if self._run.source.is_real:
            self._authorise(recorded.tool, recorded.read_only)
        if recorded.kind:
            raise CallError(recorded.kind, recorded.error or "")
        skipped = recorded.status is CallStatus.SKIPPED
        state.update(status=CallStatus.SKIPPED if skipped else CallStatus.REPLAYED)
        if not (skipped or recorded.read_only):
            self._run.writes.append(state.call.number)

    def _fail(self, state: CallState, kind: CallErrorKind, message: str) -> None:
        masker, message = self._redactor.masker, self._redactor.redact(message)
        result = self._redactor.redact(state.result)
        if not state.recorded:  # A recorded message already has the data.
            message = results.with_error_data(message, result)[: 2 * _MAX_ERROR_LENGTH]
        state.update(status=_STATUSES.get(kind, CallStatus.ERROR), error=message, kind=kind)
        state.text = message if state.result else ""
        self._recorder.end_call(state)
        state.error_data = data = results.error_data(result)
        if result and self._mode is PrivacyMode.OUTPUT:
            said = [results.text_blocks_of(result), data]
            self._recorder.spawn(without_blocking(masker.learn, said))
        elif self._mode is PrivacyMode.STRICT:
            state.error_data = masker.mask_result(data)
        state.error = message
        if result:
            self._codec.note_result(message, redacted=True)
        if self._mode is PrivacyMode.STRICT:  # Only a server's message can hold look-alikes.
            state.error = masker.mask_result(message) if result else masker.mask_text(message)

    async def _succeed(self, request: CallRequest, state: CallState) -> None:
        state.text = results.text_of(state.result) if state.result else ""
        self._recorder.end_call(state)
        if state.result is None:
            return
        state.decoded = asyncio.Event() if len(state.text) >= LARGE else None
        try:
            if state.decoded:
                await asyncio.sleep(0)  # Counting starts first: it releases the GIL.
            # Parsing holds the GIL, so a thread would not free the loop. It does for masking.
            masked = len(state.text) if self._mode is PrivacyMode.STRICT else 0
            state.value = await offload_if_large(masked, self._decode, request, state)
        finally:
            if state.decoded:
                state.decoded.set()
        if self._run.initial_record.kind is RunKind.CALL:  # Its runner calls `learn_shape`.
            await offload_if_large(len(state.text), self._learn_personal_data, state.value)
        else:  # While the script works on it.
            self._recorder.spawn(offload_if_large(len(state.text), self._learn, request, state))

    def _decode(self, request: CallRequest, state: CallState) -> Any:
        value = results.decode(state.result or {}, request.form)
        recalled, masker = request.target is CallTarget.RECALL, self._redactor.masker
        standing = recall.placeholders_in(state.result or {}) if recalled else []
        own = self._codec.note_result(
            state.text, redacted=recalled, replayed=bool(state.recorded), standing=standing
        )
        if self._mode is not PrivacyMode.STRICT or isinstance(value, tuple):
            return value
        mask = partial(masker.mask_result, own_secret_mark=own, standing=standing)
        if results.is_binary(value):
            return [block if isinstance(block, tuple) else mask(block) for block in value]
        return mask(value)

    def _learn(self, request: CallRequest, state: CallState) -> None:
        self.learn_shape(request, state)
        self._learn_personal_data(state.value)

    def learn_shape(self, request: CallRequest, state: CallState) -> None:
        """Remember the shape of a tool's result, for its signature."""
        is_tool = request.target in (CallTarget.TOOL, CallTarget.FUNCTION)
        is_json = request.form is ResultForm.VALUE and not results.is_binary(state.value)
        if state.sent and is_tool and is_json:
            self._results[tool := state.call.tool] += 1
            if self._results[tool] <= _SAMPLED or not self._results[tool] % _SAMPLED:
                self._shapes.learn(tool, state.value)

    def _learn_personal_data(self, value: Any) -> None:
        if self._mode is not PrivacyMode.OUTPUT:
            return
        if results.is_binary(value):
            blocks = value if isinstance(value, list) else []
            value = [block for block in blocks if not isinstance(block, tuple)]
        self._redactor.masker.learn(value)
