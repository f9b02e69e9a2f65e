"""Drives one script in a guest: relays its calls, collects its prints, and enforces its limits."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, assert_never, cast

from workbench.errors import CallError, CallErrorKind
from workbench.files import MB
from workbench.frozen import replace
from workbench.privacy.redactor import Redactor
from workbench.runs.active.recorder import RunRecorder
from workbench.runs.active.state import RunState
from workbench.runs.calls.pipeline import CallPipeline
from workbench.runs.model import results
from workbench.runs.model.debug import Stop
from workbench.runs.model.events import Printed, Reached
from workbench.runs.model.record import Outcome, RunError, RunKind, RunStatus
from workbench.runs.model.recording import TRUNCATED, Timeline
from workbench.runs.model.request import CallRequest, CallTarget, ResultForm
from workbench.runs.script.guest_queries import GuestQueries
from workbench.runs.script.limits import DiskMonitor, LimitErrors
from workbench.sandbox import protocol
from workbench.sandbox.instance import ExitCause, Instance, WorkerExited

_TICK = 0.04
_SAVE_SECONDS = 0.5
_GRACE = 2.0  # Seconds that the REPL's guest gets to act on an interrupt before it is killed.
_CANCELLED_KINDS = (CallErrorKind.UNAVAILABLE, CallErrorKind.UNKNOWN)


class Execution:
    """The host's side of one job in a guest. It lives for one run, on the core's event loop."""

    def __init__(
        self,
        run: RunState,
        recorder: RunRecorder,
        instance: Instance,
        pipeline: CallPipeline,
        queries: GuestQueries,
        redactor: Redactor,
    ) -> None:
        self._run = run
        self._recorder = recorder
        self._instance = instance
        self._pipeline = pipeline
        self._queries = queries
        self._redactor = redactor
        self._limits = limits = run.settings.limits
        self._errors = LimitErrors(limits, run.limits)
        self._disk = DiskMonitor(instance, limits.disk_mb, run.on_demand)
        self._repl = run.initial_record.kind is RunKind.PROMPT  # The guest outlives the run.
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._timeline = Timeline()
        self._free_seconds = 0.0
        self._withheld = ""  # The last prints, while they may be the start of a secret.
        self._printed = self._calls = self._lookups = self._held = 0

    async def run(self, filename: str) -> Outcome:
        run = self._run
        self._start(filename)
        self._recorder.save_beginning()  # While the guest works.
        messages = asyncio.create_task(self._message_loop())
        watchdog = asyncio.create_task(self._watchdog())
        try:
            await asyncio.wait([messages, run.aborted], return_when="FIRST_COMPLETED")
            if not messages.done() and self._repl:
                self._instance.send({"op": "interrupt"})
                await asyncio.wait([messages], timeout=_GRACE)
        finally:
            if self._instance.busy:
                self._instance.kill()
            run.debug.disconnect()
            unfinished = [task for task in (messages, *self._serving.values()) if task.cancel()]
            watchdog.cancel()
            if unfinished:
                await asyncio.wait(unfinished)
            self._collect_prints(last=True)
        if not run.aborted.done():
            return messages.result()
        ended = run.aborted.result()
        run.mark_inexact(TRUNCATED)
        line = self._instance.last_line()
        return replace(ended, error=ended.error and replace(ended.error, line=line))

    def _start(self, filename: str) -> None:
        run, build = self._run, self._instance.runtime.build
        run.source.build = build
        run.recording = replace(run.recording, build=build, tape=self._timeline.data)
        args, placeholders = run.codec.for_guest(run.request.args)
        job: protocol.RunJob = {
            "op": "run",
            "filename": filename,
            "code": run.request.code,
            "args": args,
            "repl": self._repl,
            "seed": run.recording.seed,
            "stop_conditions": run.debug.conditions.to_message() if run.debug.conditions else None,
            "placeholders": placeholders,
            "lazy_workspace": run.on_demand is not None,
            **run.source.job_options(),
        }
        self._instance.start(
            job,
            cpu_seconds=run.limits.timeout + _GRACE + 1,
            message_mb=self._limits.message_mb,
            wall=run.source.recording.wall,
        )
        run.wall = self._instance.wall_readings
        run.debug.connect(self._instance.send)

    async def _message_loop(self) -> Outcome:
        message = None
        try:
            while True:
                message, size = await self._instance.receive()
                self._collect_prints()
                self._extend_recording(message)
                if not self._instance.busy:
                    return await self._conclude(cast(protocol.JobResult, message))
                await self._handle(message, size)
        except Exception as error:
            self._collect_prints()
            self._instance.kill()
            self._fail(error, message)
        return self._run.aborted.result()

    def _fail(self, error: BaseException, message: protocol.GuestMessage | None) -> None:
        """End the run. The fault is the host's, unless the guest died or broke the protocol."""
        from workbench.sandbox.conformance import is_well_formed

        if (
            not isinstance(error, WorkerExited)
            and message is not None
            and not is_well_formed(message)
        ):
            error = _garbled(repr(error))
        if isinstance(error, WorkerExited):
            self._run.abort(self._errors.for_exit(error))
        else:
            self._run.fail(error)

    async def _handle(self, message: protocol.GuestMessage, size: int) -> None:
        run = self._run
        if not (isinstance(line := message.get("line"), int) and 0 < line < 2**31):
            line = None
        match message["op"]:
            case "call" | "async_query" if run.aborted.done():
                pass
            case "call":
                self._calls += 1
                self._serve(message, self._call(message, _request(message, line)), size)
            case "async_query":
                self._lookups += 1
                self._serve(message, self._async_query(message), size)
            case "cancel":
                if task := self._serving.get(message["id"]):
                    # A task cancelled before its first step would leave its call out of the record.
                    asyncio.get_running_loop().call_soon(task.cancel)
            case "query":
                value = await self._queries.answer(message["topic"], message["details"])
                self._instance.send({"op": "reply", "id": message["id"], "value": value})
            case "line":
                if line:
                    run.emit(Reached(run.id, line))
            case "recording_ended":
                if run.source.truncation:
                    run.abort(run.source.truncation)
            case "stopped":
                await self._recorder.drain()
                run.debug.stopped(Stop.from_json(message["stop"]))
            case "reply":
                run.debug.inspected(message["id"], message["value"])
            case "result":
                raise _garbled("a result before the job ended")
            case unknown:
                assert_never(unknown)

    def _serve(
        self, message: protocol.Call | protocol.Query, work: Coroutine[Any, Any, None], size: int
    ) -> None:
        if not isinstance(number := message.get("id"), int):
            work.close()
            raise _garbled("a request without an id")

        def done(task: asyncio.Task[None]) -> None:
            del self._serving[number]
            self._held -= size
            if not task.cancelled() and (error := task.exception()):
                self._fail(error, message)

        if max(self._calls, self._lookups) > self._limits.calls:
            self._run.abort(self._errors.calls())
        elif self._held + size > self._run.limits.memory_mb * MB:
            self._run.abort(self._errors.memory())
        elif number not in self._serving:
            self._held += size
            self._serving[number] = task = asyncio.create_task(work)
            task.add_done_callback(done)
            return
        work.close()

    async def _call(self, message: protocol.Call, request: CallRequest) -> None:
        run, began = self._run, time.monotonic()
        answer: protocol.Answer = {"op": "answer", "id": message["id"]}
        state = await self._pipeline.call(
            request, lambda: self._instance.send({"op": "live", "id": message["id"]})
        )
        seconds = time.monotonic() - began
        if recorded := state.recorded:
            if run.source.outlived_clock():
                self._instance.use_real_clock()
            if run.source.is_real:  # Otherwise a run that timed out in its sleeps gets no further.
                self._free_seconds = min(run.stopwatch.seconds, self._limits.max_timeout_seconds)
            delivery = recorded.delivery
            seconds = delivery.seconds if delivery else recorded.ms / 1000
            answer["delay"], answer["delivery"] = seconds, delivery[:2] if delivery else None
            if (
                run.source.truncation
                and not recorded.answered
                and recorded.kind in _CANCELLED_KINDS
            ):
                answer["recording_ended"] = True
        self._timeline.note_answer(state.call.number, message["id"], seconds)
        if state.call.kind:
            answer["error"] = (state.error or "", state.call.tool, state.call.kind.value)
            answer["error_data"] = state.error_data
        else:
            answer |= {"value": state.value, "binary": results.is_binary(state.value)}
        self._instance.send(answer)

    async def _async_query(self, message: protocol.Query) -> None:
        answer: protocol.Answer = {"op": "answer", "id": message["id"]}
        try:
            if message["topic"] not in ("search", "describe"):
                raise CallError(CallErrorKind.INVALID, "There is no such look-up.")
            answer["value"] = await self._queries.answer(message["topic"], message["details"])
        except CallError as error:
            answer["error"] = (str(error), str(message["details"].get("id", "")), error.kind.value)
        self._instance.send(answer)

    async def _conclude(self, result: protocol.JobResult) -> Outcome:
        if await self._disk.exceeded_finally(wrote=result.get("wrote_files", False)):
            return self._errors.disk()
        if errors := self._queries.errors:
            listing = "".join(f"{problem}\n" for problem in errors)
            error = RunError("CheckError", errors[0].message, errors[0].line, listing)
            return Outcome(RunStatus.REJECTED, error=error)
        if result["status"] == "ok":
            return Outcome(RunStatus.OK, result["value"])
        if result["status"] == "memory" and "error" not in result:  # It had no room to describe it.
            return self._errors.memory()
        error = error_from(result["error"])
        if result["status"] == "memory":
            limit = self._errors.memory().error
            assert limit is not None
            return Outcome(
                RunStatus.MEMORY, error=replace(error, type=limit.type, message=limit.message)
            )
        return Outcome(
            RunStatus.REJECTED if result["status"] == "rejected" else RunStatus.ERROR, error=error
        )

    async def _watchdog(self) -> None:
        """Enforce the limits that no message reveals. If that fails, the run ends."""
        run, saved, disk = self._run, time.monotonic(), None
        try:
            while True:
                await asyncio.sleep(_TICK)
                # A task of its own, so that a slow scan does not hold up the time limit.
                disk = disk or asyncio.create_task(self._disk.until_exceeded())
                self._collect_prints()
                if run.stopwatch.seconds - self._free_seconds > run.limits.timeout:
                    run.abort(self._errors.time())
                elif disk.done():
                    disk.result()
                    run.abort(self._errors.disk())
                if time.monotonic() - saved > _SAVE_SECONDS:
                    saved = time.monotonic()
                    self._recorder.save_progress()
        except Exception as error:
            run.fail(error)
        finally:
            if disk:
                disk.cancel()

    def _collect_prints(self, *, last: bool = False) -> None:
        room = self._limits.printed_mb * MB - self._printed
        text, size = self._instance.read_output(max(room + 1, 0))
        self._printed += size
        if text or last:
            text = self._withheld + text
            end = len(text) if last else self._redactor.safe_end(text)
            text, self._withheld = text[:end], text[end:]
        if text:
            self._run.printed.append(text := self._redactor.redact(text))
            self._run.emit(Printed(self._run.id, text))
        if size > room:
            self._run.abort(self._errors.printed())

    def _extend_recording(self, message: protocol.GuestMessage) -> None:
        run = self._run
        if message["op"] == "cancel" or message["op"] == "reply":
            return
        if "files_read" in message:
            run.recording = replace(run.recording, files=dict(message["files_read"]))
        if "tape" in message and not self._timeline.extend(message["tape"]):
            run.mark_inexact(
                f"the run read the clock more than {protocol.MAX_CLOCK_READINGS:,} times"
            )
            run.recording = replace(run.recording, tape=None)


def _garbled(detail: str) -> WorkerExited:
    return WorkerExited(ExitCause.OTHER, f"it sent a message of the wrong form ({detail})")


def error_from(info: protocol.ErrorInfo) -> RunError:
    line = info["line"] if isinstance(info["line"], int) else None
    return RunError(str(info["type"])[:200], str(info["message"]), line, str(info["traceback"]))


def _request(message: protocol.Call, line: int | None) -> CallRequest:
    target, form = CallTarget(message["target"]), ResultForm(message.get("form", "value"))
    return CallRequest(target, str(message["name"])[:1000], dict(message["arguments"]), line, form)
