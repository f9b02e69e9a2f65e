"""Starts runs, and takes each to its finished record."""

import asyncio
import contextlib
import functools
import getpass
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from workbench.config import ProjectConfig
from workbench.errors import InternalError, OutputWithheldError, StorageError, WorkbenchError
from workbench.frozen import replace
from workbench.privacy.redactor import Redactor
from workbench.privacy.vault_file import without_blocking
from workbench.project.settings.model import JournalSettings, Limits, PrivacyMode
from workbench.registry import ToolRegistry
from workbench.runs.active.recorder import LARGE, RunRecorder, offload_if_large
from workbench.runs.active.state import RunState
from workbench.runs.calls.pipeline import CallPipeline
from workbench.runs.calls.recall import Recall
from workbench.runs.calls.targets import TargetResolver
from workbench.runs.finalize import Finalizer
from workbench.runs.journal.backlog import save_when_unlocked
from workbench.runs.journal.database import LOCK_SECONDS, JournalLockedError
from workbench.runs.journal.writer import Journal
from workbench.runs.masking.records import RunMasking
from workbench.runs.model import results
from workbench.runs.model.debug import SCRIPT
from workbench.runs.model.events import Finished, Listener, Started
from workbench.runs.model.record import Outcome, RunError, RunKind, RunRecord, RunStatus, digest_of
from workbench.runs.model.request import (
    CallRequest,
    CallTarget,
    RunLimits,
    RunRequest,
    clean_code,
    plain_arguments,
)
from workbench.runs.script.execution import Execution
from workbench.runs.script.guest_queries import GuestQueries
from workbench.runs.script.instances import Instances
from workbench.runs.script.limits import LimitErrors, full_disk_note
from workbench.sandbox.instance import Instance
from workbench.servers.pool import ServerPool
from workbench.text import Json, plural, well_formed
from workbench.threads import in_thread
from workbench.tokens import counting

_MAX_MEMORY_MB = 4096  # All that 32-bit WebAssembly can address.
_BEAT_SECONDS = 0.1
_ANSWER_SECONDS = 0.002  # Left free for sending an early answer.
_STRICTNESS = list(PrivacyMode)

Work = Callable[[RunState, RunRecorder], Awaitable[Outcome]]

_log = logging.getLogger(__name__)


@dataclass
class Runner:
    """Owns the runs that are under way. A workbench has one, used on its event loop."""

    _config: ProjectConfig
    _pool: ServerPool
    _registry: ToolRegistry
    _instances: Instances
    _journal: Journal
    _redactor: Redactor
    _masking: RunMasking
    _finalizer: Finalizer
    _notice: Callable[[str], None]

    def __post_init__(self) -> None:
        self.live: dict[str, RunState] = {}  # The journalled runs, by id.
        self.reload: Callable[[], None] = lambda: None  # Applies a changed config to the servers.
        self.listeners: list[Listener] = []  # They get the events of every journalled run.
        targets = TargetResolver(
            self._registry, self._pool, self._config.settings, Recall(self._journal)
        )
        self._targets = {False: targets, True: replace(targets, for_agent=True)}
        self._tasks: dict[RunState, asyncio.Task[None]] = {}
        self._tokenizer: asyncio.Task[None] | None = None
        self._alerted = 0.0
        self._heartbeat: asyncio.TimerHandle | None = None

    def start(
        self, request: RunRequest, listener: Listener | None = None, *, journal_later: bool = False
    ) -> RunState:
        self._instances.compile_ahead(clean_code(request.code))
        return self.launch(request, listener, self._run_script, RunKind.SCRIPT, journal_later)

    def start_call(
        self,
        tool_id: str,
        arguments: Json,
        options: RunRequest,
        listener: Listener | None = None,
        target: CallTarget = CallTarget.TOOL,
        *,
        journal_later: bool = False,
    ) -> RunState:
        """Start one call, with no sandbox. Its record's code is a script that does the same."""
        arguments = plain_arguments(arguments, "The arguments")
        call = CallRequest(target, well_formed(tool_id), arguments, line=1)
        request, work = replace(options, code=call.code), functools.partial(self._run_call, call)
        return self.launch(request, listener, work, RunKind.CALL, journal_later)

    def launch(
        self,
        request: RunRequest,
        listener: Listener | None,
        work: Work,
        kind: RunKind,
        journal_later: bool = False,
    ) -> RunState:
        """Start `work` as a run. Raises first if the request is invalid or cannot be journalled.

        With `journal_later`, a lone call is saved with its own row, and a script as it goes to the
        guest. Until then no other process can find the run, so call `save_begun` before naming it.
        """
        if not counting.is_loaded() and (self._tokenizer is None or self._tokenizer.done()):
            self._tokenizer = asyncio.create_task(_load_tokenizer())
        code, args = clean_code(request.code), plain_arguments(request.args, "args")
        if code != request.code or args:
            request = replace(request, code=code, args=args)
        source = request.source()
        record = RunRecord(
            id=source.run_id(),
            status=RunStatus.RUNNING,
            kind=kind if source.is_real else RunKind.REPLAY,
            code=self._redactor.redact(code),
            args=self._redactor.redact(args),
            sha256=digest_of(code),
            user=_user(),
            agent=request.agent and well_formed(request.agent),
            started=round(time.time(), 3),
            privacy=self._privacy_mode(request, source.parent),
            dry_run=request.dry_run,
            parent=source.parent,
        )
        settings = self._config.settings()
        limits = _limits(request, settings.limits)
        codec = self._masking.codec(record, direct=kind is RunKind.CALL)
        run = RunState(record, request, limits, settings, source, codec)
        codec.read_script(code, args, exact=source.is_exact).store(run.recording)
        writer = None
        if source.journalled:
            writer = self._journal.begin(record, run.recording, later=journal_later)
        recorder = RunRecorder(run, writer, self._redactor)
        if writer:
            run.listeners += self.listeners
            self.live[run.id] = run
        run.caller_listener = listener
        run.listeners += [listener] if listener else []
        self._tasks[run] = asyncio.create_task(self._complete(run, recorder, work))
        if self._heartbeat is None:
            self._heartbeat = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)
        _log.debug("Run %s: started, as a %s", run.id, record.kind)
        run.emit(Started(run.id, record))
        return run

    def save_begun(self) -> None:
        """Save the runs that were started with `journal_later`, and are not saved yet."""
        self._journal.save_begun()

    async def execute(
        self, run: RunState, recorder: RunRecorder, instance: Instance, filename: str = SCRIPT
    ) -> Outcome:
        """Run the request's code in an instance."""
        if self._tokenizer and not self._tokenizer.done():
            with run.stopwatch.held():
                await self._tokenizer
        calls, queries = self._pipeline(run, recorder), GuestQueries(run, self._registry, instance)
        execution = Execution(run, recorder, instance, calls, queries, self._redactor)
        outcome = await execution.run(filename)
        if outcome.status is RunStatus.ERROR and (note := full_disk_note(instance)):
            run.note(note)
        return outcome

    async def close(self) -> None:
        for run in self._tasks:
            run.cancel()
        if tasks := [*self._tasks.values(), *filter(None, [self._tokenizer])]:
            await asyncio.wait(tasks)
        if self._heartbeat:
            self._heartbeat.cancel()
        await self._save_backlog()

    async def _save_backlog(self) -> None:
        """Give the journal its last chance, without waiting if the process was told to stop."""
        task = asyncio.current_task()
        seconds = 0 if task and task.cancelling() else LOCK_SECONDS
        try:
            await save_when_unlocked(self._journal.backlog.save, time.monotonic() + seconds)
        except StorageError as error:
            runs = plural(len(self._journal.backlog), "run")
            self._notice(f"The record of {runs} is incomplete. {error}")

    def _beat(self) -> None:
        """While any run is under way, keep its time, and see that the journal has it."""
        self._heartbeat = None
        if self._tasks:
            self._heartbeat = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)
            for run in self._tasks:
                run.stopwatch.tick()
            with contextlib.suppress(StorageError):  # The runs' next writes report it.
                self._journal.follow_deletion()
            self._journal.save_begun()

    async def _complete(self, run: RunState, recorder: RunRecorder, work: Work) -> None:
        try:
            try:
                if run.initial_record.privacy is not PrivacyMode.OFF:  # Fail before any call.
                    await without_blocking(self._redactor.vault_file.open)
                outcome = await work(run, recorder)
            except Exception as error:
                outcome = run.outcome_of(error)
            run.stopwatch.hold()
            # Masking a script's output may read its results back from the journal.
            await recorder.drain(finishing=run.initial_record.kind is RunKind.CALL)
            record = await self._finalizer.finalize(run, recorder, outcome)
            try:
                await recorder.confirm_end()
            except StorageError as error:
                note = f"This run is not in the journal yet. {error}"
                record = await without_blocking(self._finalizer.with_note, run, record, note)
        except Exception as error:  # There is no output that is safe to show.
            failure = run.outcome_of(error).error
            failure = failure and replace(failure, message=self._redactor.redact(failure.message))
            record = replace(run.snapshot(), status=RunStatus.ERROR, error=failure)
            run.finished.set_exception(_without_output(record, error))
            try:
                recorder.finish(record)
            except Exception:  # Its listeners must still hear that it has ended.
                _log.exception("Run %s: could not journal its end", run.id)
        else:
            run.finished.set_result(record)
        finally:
            run.answer_early(None)
            del self._tasks[run]
            if run.source.journalled:
                del self.live[run.id]
        _log.debug("Run %s: ended as %s after %g ms", run.id, record.status, record.ms)
        run.emit(Finished(run.id, record))
        if run.source.journalled:
            self._prune_and_alert(record, run.settings.journal)

    async def _answer_early(self, run: RunState, recorder: RunRecorder) -> None:
        """Let a lone call's caller go on, without waiting for the record to be finished."""
        saved = await recorder.wait_for_writes()
        plain = not (run.notes or run.codec.notes or run.source.parent or run.aborted.done())
        if saved and plain and run.answer_early(run.result):
            await asyncio.sleep(_ANSWER_SECONDS)

    async def _run_script(self, run: RunState, recorder: RunRecorder) -> Outcome:
        async with self._instances.lease(run) as instance:
            return await self.execute(run, recorder, instance) if instance else run.aborted.result()

    async def _run_call(self, call: CallRequest, run: RunState, recorder: RunRecorder) -> Outcome:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check_time() -> None:
            nonlocal timer
            if (left := run.limits.timeout - run.stopwatch.seconds) > 0:
                timer = loop.call_later(max(left, 0.01), check_time)
            else:
                run.abort(LimitErrors(run.settings.limits, run.limits).call_time())

        timer = loop.call_later(run.limits.timeout, check_time)
        pipeline = self._pipeline(run, recorder)
        try:
            state = await run.unless_aborted(lambda: pipeline.call(call))
        finally:
            timer.cancel()
        if state is None:
            return run.aborted.result()
        run.result = state.result
        if state.error is not None:
            return Outcome(RunStatus.ERROR, error=RunError("ToolError", state.error))
        if run.early and state.result and len(state.text) < LARGE:
            with run.stopwatch.held():
                await self._answer_early(run, recorder)
        await offload_if_large(len(state.text), pipeline.learn_shape, call, state)
        return Outcome(RunStatus.OK, results.as_json(state.value))

    def _pipeline(self, run: RunState, recorder: RunRecorder) -> CallPipeline:
        targets, shapes = self._targets[run.limits.for_agent], self._registry.shapes
        return CallPipeline(
            run, recorder, self._config, self._pool, targets, shapes, self._redactor, self.reload
        )

    def _privacy_mode(self, request: RunRequest, parent: str | None) -> PrivacyMode:
        default = self._redactor.mode(agent=request.agent is not None)
        if request.privacy and request.agent and parent:
            # A person's unmasked run must not reach an agent by way of its replay.
            return max(request.privacy, default, key=_STRICTNESS.index)
        return request.privacy or default

    def _prune_and_alert(self, record: RunRecord, keep: JournalSettings) -> None:
        if self._journal.backlog:
            return
        try:
            self._journal.prune_if_due(keep)
            due = record.status.failed and time.time() - self._alerted > 60
            if due and (alert := self._journal.alert()):
                self._alerted = time.time()
                self._notice(alert)
        except JournalLockedError:
            pass  # It is still due after the next run.
        except StorageError:
            _log.warning("Could not prune the journal", exc_info=True)


def _without_output(record: RunRecord, cause: Exception) -> WorkbenchError:
    """Return the error that stands in for a run's output, and tell of the calls that it made."""
    error = cause if isinstance(cause, WorkbenchError) else InternalError(cause)
    calls = ""
    if record.calls:
        calls = (
            f" Run {record.id} made {plural(len(record.calls), 'call')}, which may have taken "
            "effect: resume it, and do not run it again."
        )
    if isinstance(cause, StorageError):
        return OutputWithheldError(f"There is no output, since it cannot be masked. {error}{calls}")
    return WorkbenchError(f"{error}{calls}") if calls else error


async def _load_tokenizer() -> None:
    """Load the tokenizer after a moment. Loading holds the GIL, so a process is spawned first."""
    await asyncio.sleep(0.005)
    await in_thread(counting.load)


def _limits(request: RunRequest, settings: Limits) -> RunLimits:
    for name in ("timeout", "memory_mb", "output_tokens"):
        asked = getattr(request, name)
        if asked is not None and not (isinstance(asked, int | float) and 0 < asked < math.inf):
            raise WorkbenchError(f"{name} must be a number above zero, not {asked}.")
    timeout = min(request.timeout or settings.timeout_seconds, 10**7)
    memory = min(request.memory_mb or settings.memory_mb, _MAX_MEMORY_MB)
    if request.agent is not None:
        timeout = min(timeout, settings.max_timeout_seconds)
        memory = min(memory, settings.memory_mb)
    output = request.output_tokens or settings.output_tokens
    return RunLimits(timeout, memory, output, for_agent=request.agent is not None)


@functools.cache
def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
