"""`bench.runs`: start, check, read, replay, resume, watch and debug runs."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.errors import NotFoundError, WorkbenchError
from workbench.live.control_server import ControlServer
from workbench.live.debug_session import DebugSession as DebugSession
from workbench.live.debug_session import Start as Start
from workbench.live.server_host import ServerHost
from workbench.live.watcher import LiveRun as LiveRun
from workbench.live.watcher import Watcher as Watcher
from workbench.privacy.redactor import Redactor
from workbench.project.folders import Project
from workbench.registry import ToolRegistry
from workbench.runs.active.handle import RunHandle as RunHandle
from workbench.runs.journal.reader import JournalReader
from workbench.runs.masking.codec import RunCodec
from workbench.runs.masking.records import RunMasking
from workbench.runs.model import events
from workbench.runs.model.approval import Approver, Decision
from workbench.runs.model.debug import StopConditions
from workbench.runs.model.events import Listener
from workbench.runs.model.problem import Problem
from workbench.runs.model.record import RunFilter, RunKind, RunRecord, RunStats, RunSummary
from workbench.runs.model.request import CallTarget, RunRequest, clean_code
from workbench.runs.repl import Repl as Repl
from workbench.runs.replay.attempts import latest_version
from workbench.runs.replay.requests import replay_request, resume_request
from workbench.runs.replay.resent import refuse_if_resent
from workbench.runs.replay.verdicts import split_reference
from workbench.runs.runner import Runner
from workbench.runs.script.check import Checker
from workbench.runs.script.check_code import check_code
from workbench.runs.script.instances import Instances
from workbench.sandbox import bytecode
from workbench.services.caller import Caller
from workbench.text import Json, plural, well_formed
from workbench.threads import in_thread

_WITHHELD = {"hidden": "until the run ends"}
_CANCEL_SECONDS = 0.002  # For a cancellation that came just before a request to reach its run.
_PATCH_TIMEOUT = 120  # Its check may start servers, and calls in flight are waited for.
_CONTROL_TIMEOUT = 10  # Seconds to wait for the process of a live run.


@dataclass
class RunService:
    """Await its coroutines on the core's loop; call the rest from any thread.

    A masked run stays masked unless a person passes `reveal`, and an agent gets every run masked.
    A listener gets real values, so a front must not show its events to an agent.
    """

    _caller: Caller
    _project: Project
    _runner: Runner
    _instances: Instances
    _registry: ToolRegistry
    _journal: JournalReader
    _redactor: Redactor
    _masking: RunMasking
    _control: ControlServer
    _host: ServerHost
    _reload: Callable[[], None]
    approver: Approver | None = None  # For requests that bring none.

    async def start(
        self,
        request: RunRequest,
        listener: Listener | None = None,
        *,
        reveal: bool = False,
        journal_later: bool = False,
    ) -> RunHandle:
        """Start a script. `journal_later` is for a caller who tells nobody its id at once."""
        await self._prepare(reveal)
        run = self._runner.start(self._as_caller(request), listener, journal_later=journal_later)
        return RunHandle(run, None if reveal else self._mask)

    async def start_call(
        self,
        tool_id: str,
        arguments: Json,
        options: RunRequest | None = None,
        listener: Listener | None = None,
        *,
        reveal: bool = False,
        target: CallTarget = CallTarget.TOOL,
        journal_later: bool = False,
    ) -> RunHandle:
        """Start one direct call, as a run of its own. The code of `options` is not used.

        For a `target` that is a prompt or a resource, `tool_id` is the server's name.
        """
        await self._prepare(reveal)
        options = self._as_caller(options or RunRequest(""))
        run = self._runner.start_call(
            tool_id, arguments, options, listener, target, journal_later=journal_later
        )
        return RunHandle(run, None if reveal else self._mask)

    async def repl(self) -> Repl:
        await self._prepare()
        return Repl(
            self._runner,
            self._instances,
            self._redactor,
            self._prepare,
            self._as_caller,
            self._mask,
        )

    async def check(self, code: str, *, connect: bool = True) -> Sequence[Problem]:
        """Check a script without running it. Without `connect`, use the cached tool lists."""
        self._reload()
        code, mode = clean_code(code), self._redactor.mode(agent=self._caller.is_agent)
        codec = RunCodec(self._redactor, mode, self._project.workspace)
        checker = Checker(self._registry, self._caller.is_agent)
        return await check_code(self._instances, checker, codec, code, connect=connect)

    async def build_sandbox(self, *, complete: bool = False) -> Path:
        """Build the runtime if need be, and return its folder. `complete` awaits its bytecode."""
        folder = await self._instances.build_runtime()
        if complete:
            await bytecode.wait(folder)
        return folder

    def native_packages(self) -> Sequence[str]:
        """Return the names of the native packages that scripts can import now."""
        return self._instances.native_packages()

    def replay(self, run_id: str, code: str | None = None, *, live: bool = False) -> RunRequest:
        """Return the request that replays a run, or tries other code against its results."""
        name, clauses = split_reference(run_id)
        return replay_request(
            self._journal, self.resolve_id(name), code, live=live, clauses=clauses
        )

    def resume(self, run_id: str, request: RunRequest) -> RunRequest:
        """Return the request, changed to reuse the calls that an earlier run completed.

        `ID:send=N` and `ID:done=N` settle a write in doubt, and `ID:afresh` reuses nothing.
        """
        name, clauses = split_reference(run_id)
        workspace = self._project.workspace
        return resume_request(self._journal, self.resolve_id(name), clauses, request, workspace)

    async def refuse_if_resent(self, request: RunRequest) -> None:
        """Raise if an agent's last run of this script was cut off after it had written."""
        agent = request.agent or self._caller.agent
        if agent is None or request.dry_run:
            return
        runs = [run for run in self._runner.live.values() if run.initial_record.agent == agent]
        if runs:
            await asyncio.sleep(_CANCEL_SECONDS)
            if ending := [run.finished for run in runs if run.aborted.done()]:
                await asyncio.wait(ending)
        refuse_if_resent(self._journal, well_formed(agent), request)

    def debugger(self, conditions: StopConditions) -> DebugSession:
        self._caller.require_person("use the debugger")
        return DebugSession(self._journal, self._project.workspace, self.start, conditions)

    async def watch(self) -> Watcher:
        """Follow and control the project's runs in every process. The caller closes it."""
        self._caller.require_person("watch, approve or cancel runs")
        watcher = Watcher(self._project)
        await watcher.open()
        return watcher

    def find_live(self, watcher: Watcher, run_id: str) -> LiveRun:
        """Return a run that is under way, or raise with the reason why it is not."""
        record = latest_version(self._journal, run_id)
        if record.id in watcher.runs:
            return watcher.runs[record.id]
        if record.status.live:
            raise WorkbenchError(f"The process of run {record.id} does not answer.")
        raise NotFoundError(f"Run {record.id} has already ended: {record.status}.")

    async def answer(
        self, run_id: str, decision: Decision, number: int | None = None
    ) -> events.Waiting:
        """Allow or deny the call that a run in any process waits on. `number` must match it."""
        async with self._connect(run_id) as (watcher, run):
            name, waiting = run.initial_record.id, run.waiting
            if waiting is None:
                raise WorkbenchError(f"Run {name} is {run.status}, and waits for no approval.")
            await watcher.answer(name, number or waiting.call.number, decision)
            return waiting

    async def cancel(self, run_id: str) -> RunRecord:
        """Cancel a run in any process, and return its record once it has stopped."""
        async with self._connect(run_id) as (watcher, run):
            ended: asyncio.Future[RunRecord] = asyncio.get_running_loop().create_future()

            def on_event(event: events.Event) -> None:
                if isinstance(event, events.Finished) and event.run_id == run.initial_record.id:
                    ended.set_result(event.record)

            watcher.listeners.append(on_event)
            with contextlib.suppress(WorkbenchError):  # It has just ended; `on_event` gets how.
                await watcher.cancel(run.initial_record.id)
            return await self._mask(await ended)

    async def patch(self, run_id: str, code: str) -> tuple[str, str]:
        """Carry a paused run in any process on with other code. Return its old id and its new."""
        self._caller.require_person("patch a run")
        async with self._connect(run_id, _PATCH_TIMEOUT) as (watcher, run):
            return run.initial_record.id, await watcher.patch(run.initial_record.id, code)

    def latest_id(self, run_id: str) -> str:
        """Return a run's id, or that of the run which carries it on if it was patched."""
        return latest_version(self._journal, self.resolve_id(run_id)).id

    def resolve_id(self, name: str) -> str:
        """Turn `last` into the id of the caller's own newest run. Other names stay as they are."""
        if name != "last":
            return name
        if not (own := self._journal.runs(1, RunFilter(agent=self._caller.agent or ""))):
            raise NotFoundError(
                "You have made no run in this project yet, so there is no last one."
            )
        return own[0].id

    def list(
        self,
        limit: int | None = 50,
        only: RunFilter | None = None,
        offset: int = 0,
        *,
        reveal: bool = False,
    ) -> Sequence[RunSummary]:
        """Return the matching runs, newest first."""
        self._check(reveal, only)
        runs = self._journal.runs(limit, only, offset)
        return runs if reveal else [self.masked_summary(run) for run in runs]

    def last_arguments(self, tool_id: str) -> Json:
        """Return the arguments of a person's latest direct call of a tool, or none."""
        for run in self.list(20, RunFilter(agent="", tool=tool_id)):
            calls = self.get(run.id).calls if run.kind is RunKind.CALL else ()
            if calls and calls[0].tool == tool_id:
                return calls[0].arguments
        return {}

    def get(self, run_id: str, *, reveal: bool = False) -> RunRecord:
        """Return a run, given its id, any unambiguous start of that, or `last`."""
        return self.masked(self._journal.record(self.resolve_id(run_id)), reveal=reveal)

    def result(self, run_id: str, number: int, *, reveal: bool = False) -> Any:
        """Return the decoded result of a run's call, masked as the run is."""
        record = self._journal.record(self.resolve_id(run_id))
        if not any(call.number == number for call in record.calls):
            made = plural(len(record.calls), "call")
            raise NotFoundError(f"Run {record.id} has no call {number}: it made {made}.")
        value = self._journal.result(record.id, number)
        self._check(reveal)
        return value if reveal or not self.masks(record) else self._masking.result(record, value)

    def stats(self, since: float, step: float, only: RunFilter | None = None) -> Sequence[RunStats]:
        """Return the totals for each period of `step` seconds from `since` until now."""
        self._check(False, only)
        return self._journal.stats(since, step, only)

    def agents(self) -> Sequence[str]:
        return self._journal.agents()

    def alert(self) -> str | None:
        """Return a warning to show if runs are failing unusually often."""
        return self._journal.alert()

    def masks(self, run: RunRecord | RunSummary) -> bool:
        """Return whether the caller sees placeholders in this run."""
        return self._redactor.masks(agent=self._caller.is_agent, recorded=run.privacy)

    def masked(self, record: RunRecord, *, reveal: bool = False) -> RunRecord:
        """Return a record with real values as the caller may see it."""
        self._check(reveal)
        if reveal or record.masked or not self.masks(record):
            return record
        return self._masking.for_reader(record)

    def without_values(self, listener: Listener) -> Listener:
        """Wrap one run's listener, to withhold a masked run's prints, arguments and messages.

        They can only be masked once the run has ended. Other events pass unchanged.
        """
        masked = True

        def forward(event: events.Event) -> None:
            nonlocal masked
            match event:
                case events.Started():
                    masked = self.masks(event.record)
                case events.Printed() if masked:
                    return
                case events.CallBegan() | events.CallEnded() if masked:
                    call = replace(event.call, arguments=_WITHHELD, error=None)
                    event = replace(event, call=call)
                case events.CallProgressed() if masked:
                    event = replace(event, message=None)
            listener(event)

        return forward

    def masked_summary(self, run: RunSummary) -> RunSummary:
        mask = self._redactor.masker.mask_text
        return replace(run, title=mask(run.title)) if self.masks(run) else run

    @contextlib.asynccontextmanager
    async def _connect(
        self, run_id: str, seconds: float = _CONTROL_TIMEOUT
    ) -> AsyncIterator[tuple[Watcher, LiveRun]]:
        watcher = await self.watch()
        try:
            async with asyncio.timeout(seconds):
                yield watcher, self.find_live(watcher, run_id)
        except TimeoutError:
            raise WorkbenchError(f"The process of run {run_id} does not answer.") from None
        finally:
            await watcher.close()

    async def _mask(self, record: RunRecord) -> RunRecord:
        return await in_thread(self.masked, record) if self.masks(record) else record

    def _check(self, reveal: bool, only: RunFilter | None = None) -> None:
        if reveal:
            self._caller.require_person("reveal real values")
        if only and only.text:  # Which runs match would give a masked value away.
            self._caller.require_person("search runs by their text")

    def _as_caller(self, request: RunRequest) -> RunRequest:
        agent, approver = request.agent or self._caller.agent, request.approver or self.approver
        unchanged = (agent, approver) == (request.agent, request.approver)
        return request if unchanged else replace(request, agent=agent, approver=approver)

    async def _prepare(self, reveal: bool = False) -> None:
        self._check(reveal)
        self._reload()
        await self._control.open(for_agent=self._caller.is_agent)
        await self._host.open()
