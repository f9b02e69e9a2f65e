"""Runs the host's jobs in an instance: checking a script, or running it."""

import ast
import asyncio
import contextlib
import gc
import inspect
import io
import logging
import os
import sys
import tempfile
import warnings
from types import ModuleType
from typing import Any, cast

from guest import (
    api,
    calls,
    channel,
    files,
    frames,
    inspecting,
    lazy_workspace,
    line_tracker,
    modules,
    seeded_random,
    stdout,
)
from guest.clock import clock
from guest.compiling import Program, compile_script
from guest.debugger import debugger
from guest.loop import Loop
from guest.placeholders import find_misuse, restore
from guest.requests import requests
from guest.static_analysis import find_uses
from guest.tracebacks import describe
from guest.values import as_value
from guest.warmup import run_sample_job
from workbench.sandbox.protocol import (
    CheckJob,
    Compile,
    Job,
    JobResult,
    Placeholders,
    Queries,
    RunJob,
    Use,
)

_main = sys.modules["__main__"] = ModuleType("__main__")
_sandbox = sys.modules["sandbox"] = ModuleType("sandbox")
vars(_main).update(api.BOUND)
vars(_sandbox).update(api.IMPORTABLE, __all__=api.STAR_NAMES)
sys.meta_path.insert(0, modules.Finder())
tempfile.tempdir = "/tmp"

_loop = Loop()  # One for the instance, so that REPL entries can share its objects.
_reserve = [bytearray(512 * 1024)]  # Freed to make room for reporting a MemoryError.
_given_args: str | None = None  # Of the latest REPL entry.
_compiled_ahead: dict[tuple[str, str], tuple[Program, list[Use]]] = {}  # By filename and code.
_COMPILE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_OUT_OF_MEMORY = channel.encode(JobResult(op="result", status="memory"))


class _Misused(Exception):
    """The script misuses a placeholder. Its argument describes the error."""


def boot() -> None:
    os.chdir("/workspace")
    sys.argv = ["script"]
    stdout.start()
    files.wrote = False


def warm_up() -> None:
    run_sample_job(run)


def run() -> str:
    job = cast("Compile | Job | None", channel.receive(channel.FOREVER))
    if job and job["op"] == "compile":
        with contextlib.suppress(*_COMPILE_ERRORS):  # The job meets it again, and reports it.
            _compiled_ahead[job["filename"], job["code"]] = _compile(job["code"], job["filename"])
        job = cast("Job | None", channel.receive(channel.FOREVER))
    if job is None:
        return ""  # The host has discarded this spare instance.
    channel.controls.clear()
    try:
        if job["op"] == "list_variables":
            return channel.encode(_list_variables())
        frames.script = job["filename"]
        frames.register(frames.script, job["code"])
        return channel.encode(_do_job(job))
    except MemoryError:
        return _OUT_OF_MEMORY
    finally:
        stdout.finish()


def _list_variables() -> JobResult:
    own = {name: value for name, value in vars(_main).items() if name != "_"}
    if type(own.get("args")) is dict and not own["args"]:
        del own["args"]
    return {"op": "result", "status": "ok", "variables": inspecting.variables_in(own)}


def _compile(
    code: str, filename: str, table: Placeholders | None = None, args: dict[str, Any] | None = None
) -> tuple[Program, list[Use]]:
    """Compile a script with real values in place of its placeholders, and list its uses."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        tree = ast.parse(code, filename)
        uses = find_uses(tree, code, vars(_main))
        if table:
            if misuse := find_misuse(tree, table, args or {}):
                raise _Misused(misuse)
            restore(tree, table["values"])
        return compile_script(tree, code, filename), uses


def _do_job(job: CheckJob | RunJob) -> JobResult:
    code, table = job["code"], job.get("placeholders")
    compiled = _compiled_ahead.pop((frames.script, code), None)
    try:
        if table or not compiled:
            compiled = _compile(
                code, frames.script, table, job["args"] if job["op"] == "run" else {}
            )
    except _Misused as misused:
        return {"op": "result", "status": "rejected", "error": misused.args[0]}
    except _COMPILE_ERRORS as error:
        return {"op": "result", "status": "rejected", "error": describe(error)}
    program, uses = compiled
    if job["op"] == "check":
        return {"op": "result", "status": "ok", "uses": uses}
    modules.checked = {}
    if uses and job["check"]:
        checked = channel.query(Queries.check, uses=uses)
        if not checked["passed"]:
            return {"op": "result", "status": "rejected"}
        modules.checked = checked["functions"]
    if job.get("lazy_workspace"):
        lazy_workspace.begin()
    _start_run(job)
    calls.script_makes_calls = bool(uses)
    line_tracker.follow(program.code)
    result: JobResult
    try:
        result = {"op": "result", "status": "ok", "value": _execute(program, repl=job["repl"])}
    except BaseException as error:
        _reserve.clear()
        result = _failed(error)
    debugger.start(None, interruptible=False)
    if not job["repl"] and result["status"] != "memory":
        _flush_files()
    result |= {"tape": requests.take_tape(), "files_read": files.read, "wrote_files": files.wrote}
    return result


def _start_run(job: RunJob) -> None:
    tape, virtual = job.get("tape"), job.get("virtual_time", False)
    clock.start(tape["readings"] if tape else [], virtual, job.get("recorded_seconds"))
    requests.start(tape, replaying=job.get("replaying", False))
    seeded_random.start(job["seed"])
    vars(logging)["_startTime"] = job["start_time_ns"]
    _sandbox.args = job["args"]  # type: ignore[attr-defined]
    _bind_args(job)
    asyncio.set_event_loop(_loop)
    debugger.start(job["stop_conditions"], interruptible=job["repl"])


def _bind_args(job: RunJob) -> None:
    """Set `args`, unless a REPL entry has the same ones as the last, which may have changed it."""
    global _given_args
    given = repr(job["args"]) if job["repl"] else None
    if _given_args is not None and given != _given_args:
        vars(_main).pop("args", None)
    vars(_main).setdefault("args", job["args"])
    _given_args = given


def _execute(program: Program, *, repl: bool) -> Any:
    namespace = vars(_main)
    try:
        started = program.start(namespace)
        value = program.value(_await(started) if program.is_async else started, namespace)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
        value = None
    converted = as_value(value, consume=not repl)
    for task in asyncio.all_tasks(_loop) if repl else ():  # A later entry may await it.
        calls.ignore_calls_of(task)
    if unawaited := calls.take_never_awaited():
        raise unawaited
    if inspect.iscoroutine(value):
        value.close()
        last_line = frames.sources[frames.script].rstrip().count("\n") + 1
        raise calls.NeverAwaited(value.__qualname__, last_line)
    if not repl:
        calls.note_unstarted()
    if unawaited := calls.take_never_awaited():
        raise unawaited
    if repl and value is not None:
        namespace["_"] = value
    return converted


def _await(script: Any) -> Any:
    task = _loop.create_task(script, name="script")
    task.add_done_callback(lambda _: calls.note_abandoned())
    try:
        return _loop.run_until_complete(task)
    finally:
        if remaining := asyncio.all_tasks(_loop):
            for other in remaining:
                other.cancel()
            _loop.run_until_complete(asyncio.gather(*remaining, return_exceptions=True))
        if task.done() and not task.cancelled():
            task.exception()  # Marks it as seen, or asyncio would log it.


def _failed(error: BaseException) -> JobResult:
    if isinstance(error, MemoryError):
        described = describe(error)
        error.__traceback__ = None
        return {"op": "result", "status": "memory", "error": described}
    message = error.args[0] if error.args and isinstance(error.args[0], str) else ""
    if about_coroutine := "coroutine" in message or message == "no running event loop":
        calls.note_unstarted()
    unawaited = calls.take_never_awaited()
    hint = f"On line {unawaited.line}, {unawaited}" if unawaited and about_coroutine else ""
    described = describe(error, hint)
    debugger.on_failure(error)
    return {"op": "result", "status": "error", "error": described}


def _flush_files() -> None:
    """Flush files left open. An instance is dropped, not shut down, so nothing else would."""
    if files.wrote:
        for value in gc.get_objects():
            if isinstance(value, io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
                with contextlib.suppress(OSError, ValueError):
                    value.flush()
