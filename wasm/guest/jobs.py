"""Does what the host asks of an instance: check a script, or run it."""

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
from typing import Any

from guest import (
    advice,
    api,
    calls,
    chance,
    channel,
    debugger,
    failures,
    files,
    frames,
    loop,
    printing,
    trail,
    uses,
)
from guest.channel import Message
from guest.clock import clock
from guest.compiling import Program, compile_script, parse
from guest.modules import Finder
from guest.rehearsal import rehearse
from guest.requests import requests
from guest.values import as_value

_main = sys.modules["__main__"] = ModuleType("__main__")
_sandbox = sys.modules["sandbox"] = ModuleType("sandbox")
vars(_main).update(api.BOUND)
vars(_sandbox).update(api.IMPORTABLE)
sys.meta_path.insert(0, Finder())
tempfile.tempdir = "/tmp"
for _part in (advice, calls, loop, files, debugger, trail):
    _part.install()

_loop = loop.Loop()  # One for the instance, so that the prompt's entries can share its objects.
_reserve = [bytearray(512 * 1024)]  # Given up to have room for reporting a MemoryError.
_OUT_OF_MEMORY = channel.encode(
    {"status": "memory", "error": {"type": "", "message": "", "line": None, "traceback": ""}}
)


def warm() -> None:
    """In the build: the interpreter specialises code that has run a few times."""
    for _ in range(20):
        rehearse(run)


def boot() -> None:
    os.chdir("/workspace")
    sys.argv = ["script"]
    printing.start()
    files.wrote = False
    rehearse(run)


def run() -> str:
    job = channel.next_message(channel.FOREVER)
    assert job is not None
    channel.controls.clear()
    frames.script = job["filename"]
    frames.register(frames.script, job["code"])
    try:
        return channel.encode(_check(job) if job["op"] == "check" else _run(job))
    except MemoryError:
        return _OUT_OF_MEMORY
    finally:
        printing.finish()


def _compile(job: Message) -> tuple[Program, list[Message]]:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        tree = parse(job["code"], frames.script)
        found = uses.find(tree, job["code"])
        return compile_script(tree, job["code"], frames.script), found


def _check(job: Message) -> Message:
    try:
        return {"uses": _compile(job)[1]}
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"error": failures.describe(error)}


def _run(job: Message) -> Message:
    try:
        program, found = _compile(job)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"status": "rejected", "error": failures.describe(error)}
    if found and job["check"] and not channel.ask("check", uses=found):
        return {"status": "rejected"}
    _begin(job)
    calls.strict = bool(found)
    trail.follow(program.code)
    outcome: Message
    try:
        outcome = {"status": "ok", "value": _execute(program, keep=job["keep"])}
    except BaseException as error:
        _reserve.clear()
        outcome = _failed(error)
    debugger.debugger.finish()
    if not job["keep"] and outcome["status"] != "memory":
        _close_files()
    return outcome | {"tape": requests.tape(), "read": files.read, "wrote": files.wrote}


def _begin(job: Message) -> None:
    tape = job["tape"]
    clock.start(tape and tape["readings"], virtual=job["virtual"], lasted=job.get("lasted"))
    requests.start(tape, replaying=job["replaying"])
    chance.start(job["seed"])
    vars(logging)["_startTime"] = job["started"]
    _sandbox.args = job["args"]  # type: ignore[attr-defined]
    vars(_main).setdefault("args", job["args"])
    asyncio.set_event_loop(_loop)
    debugger.debugger.start(job["trap"], interruptible=job["keep"])


def _execute(program: Program, *, keep: bool) -> Any:
    namespace = vars(_main)
    try:
        started = program.start(namespace)
        value = program.value(_await(started) if program.is_async else started, namespace)
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
        value = None
    converted = as_value(value, consume=not keep)
    for task in asyncio.all_tasks(_loop) if keep else ():  # A later entry may await it.
        calls.excuse(task)
    if forgotten := calls.never_awaited():
        raise forgotten
    if inspect.iscoroutine(value):
        value.close()
        last_line = frames.sources[frames.script].rstrip().count("\n") + 1
        raise calls.NeverAwaited(value.__qualname__, last_line)
    if not keep:
        calls.note_unstarted()
    if forgotten := calls.never_awaited():
        raise forgotten
    if keep and value is not None:
        namespace["_"] = value
    return converted


def _await(script: Any) -> Any:
    task = _loop.create_task(script, name="script")
    task.add_done_callback(lambda _: calls.note_abandoned())
    try:
        return _loop.run_until_complete(task)
    finally:
        if left := asyncio.all_tasks(_loop):
            for each in left:
                each.cancel()
            _loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
        if task.done() and not task.cancelled():
            task.exception()  # Marks it as seen, or asyncio would log it.


def _failed(error: BaseException) -> Message:
    if isinstance(error, MemoryError):
        described = failures.describe(error)
        error.__traceback__ = None
        return {"status": "memory", "error": described}
    said = error.args[0] if error.args and isinstance(error.args[0], str) else ""
    if blamed := "coroutine" in said or said == "no running event loop":
        calls.note_unstarted()
    forgotten = calls.never_awaited()
    hint = f"On line {forgotten.line}, {forgotten}" if forgotten and blamed else ""
    described = failures.describe(error, hint)
    debugger.debugger.on_failure(error)
    return {"status": "error", "error": described}


def _close_files() -> None:
    """An instance is dropped, not shut down, so nothing else would flush a file left open."""
    if files.wrote:
        for each in gc.get_objects():
            if isinstance(each, io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
                with contextlib.suppress(OSError, ValueError):
                    each.flush()
