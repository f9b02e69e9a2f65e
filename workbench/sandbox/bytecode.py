"""Compiles the standard library of a new runtime, in a process that no command waits for.

Until it has ended, a script that imports a module compiles that module itself, which is slower.
"""

import asyncio
import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workbench.sandbox.instance import Instance, InstanceConfig
from workbench.sandbox.protocol import RunJob
from workbench.sandbox.runtime import Runtime
from workbench.system import helper_options, main_options

_DONE = "bytecode.done"
_POLL_SECONDS = 0.1
# Only the sandbox's Python can write its bytecode. `compileall` fails there on a file over 64 KB,
# so this writes the unchecked form of PEP 552 itself. Each file appears whole.
_SCRIPT = """
import importlib.util as util, marshal, pathlib
for path in pathlib.Path().rglob("*.py"):
    if not (target := pathlib.Path(util.cache_from_source(path))).exists():
        source = path.read_bytes()
        code = compile(source, f"/python/{path}", "exec", dont_inherit=True)
        head = util.MAGIC_NUMBER + (1).to_bytes(4, "little") + util.source_hash(source)
        target.parent.mkdir(exist_ok=True)
        target.with_suffix(".part").write_bytes(head + marshal.dumps(code))
        target.with_suffix(".part").replace(target)
"""


def start(folder: Path) -> None:
    """Start compiling, unless that is done or under way, or the runtime's folder is read-only."""
    if (folder / _DONE).exists():
        return
    with contextlib.suppress(OSError), _locked(folder) as lock:
        command = [sys.executable, *main_options(__name__), str(folder)]
        subprocess.run(  # The process inherits the lock, and the shell leaves it to itself.
            ["/bin/sh", "-c", '"$@" &', "sh", *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock],
            **helper_options(),
        )


async def wait(folder: Path) -> None:
    """Wait until no process is compiling."""
    while not (folder / _DONE).exists():
        try:
            with _locked(folder):
                return
        except BlockingIOError:
            await asyncio.sleep(_POLL_SECONDS)
        except OSError:  # The folder is read-only.
            return


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[int]:
    with (folder / "bytecode.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield file.fileno()


async def _compile(runtime: Runtime, scratch: Path) -> None:
    instance = Instance(runtime, scratch)
    try:
        await instance.connect()
        instance.prepare(InstanceConfig(1024, 64, workspace=runtime.library))
        job: RunJob = {
            "op": "run",
            "filename": "<bytecode>",
            "code": _SCRIPT,
            "args": {},
            "repl": False,
            "seed": "",
            "stop_conditions": None,
            "check": False,
            "start_time_ns": 0,
        }
        instance.start(job, cpu_seconds=600, message_mb=16)
        while instance.busy:
            message, _ = await instance.receive()
            if message["op"] == "result" and message["status"] == "ok":
                (runtime.folder / _DONE).touch()
    finally:
        await instance.close()


def main() -> None:
    os.nice(10)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(_compile(Runtime(Path(sys.argv[1])), Path(scratch, "worker")))
