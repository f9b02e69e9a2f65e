"""The host's end of one worker process, and of the guest instance that it holds."""

import asyncio
import codecs
import contextlib
import itertools
import json
import logging
import marshal
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, cast

from workbench.busy_poll import BusyPoll
from workbench.errors import StorageError
from workbench.files import MB, private_folder
from workbench.sandbox import safe_fs
from workbench.sandbox.framing import HEADER, FrameKind
from workbench.sandbox.process import spawn
from workbench.sandbox.protocol import Compile, GuestMessage, HostMessage, Job
from workbench.sandbox.runtime import Runtime
from workbench.text import well_formed

_MOUNT_POINTS = ("workspace", "tmp", "servers", "skills", "python", "packages")
_MAX_INLINE_BYTES = 16 * 1024
_NATIVE_MOUNT = "1"  # As wasm/guest/snapshot.py explains.
_parse = json.JSONDecoder(parse_constant=str).decode
_NATIVE_FRAME = re.compile(r"^ *\d+: +0x[0-9a-f]+ - (\w{1,80})\.cpython-[\w-]+\.so!", re.MULTILINE)
_LINE_MARK = re.compile(r"\0([1-9][0-9]{0,8})\0")  # As wasm/guest/line_tracker.py writes it.


@dataclass(frozen=True)
class InstanceConfig:
    """The settings of an instance. A spare instance serves the next run if they are equal."""

    memory_mb: int
    largest_file_mb: int
    env: tuple[tuple[str, str], ...] = ()
    packages: Path | None = None
    native: tuple[Path, ...] = ()  # Built packages. They decide which runtime the worker loads.
    workspace: Path | None = None  # None gives an empty scratch folder.
    workspace_inode: int = 0  # The folder may have been replaced since a spare opened it.


class ExitCause(Enum):
    TIME = auto()
    MEMORY = auto()
    STACK = auto()
    FILE = auto()
    MESSAGE = auto()
    UNLOADABLE = auto()
    NATIVE = auto()
    OTHER = auto()


class WorkerExited(Exception):
    """The instance has died, and its worker cannot be used again."""

    def __init__(self, cause: ExitCause, detail: str = "") -> None:
        super().__init__(detail)
        self.cause = cause


class Instance:
    """One worker process and its current guest. `prepare` replaces the guest with a fresh one.

    The `WorkerPool` owns it until it dies or is idle too long, and lends it to one run at a time.
    It is used on the event loop only; its own thread deletes folders and waits for the process.
    """

    def __init__(self, runtime: Runtime, scratch: Path) -> None:
        self.runtime = runtime
        self.config: InstanceConfig | None = None
        self.busy = False  # In the middle of a job.
        self.reserved_for: str | None = None  # The script that its spare guest has been shown.
        self.wall_readings: list[int] = []  # Of the current job.
        self._home = private_folder(scratch)
        self.root = self._home / "root"  # The guest's read-only `/`, with `servers` and `skills`.
        self._errors = self._home / "stderr"
        self._numbers = itertools.count()
        self._folder = scratch / "none"
        self._stdout: int | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._max_message_bytes = MB
        self._poll = BusyPoll()
        self._thread = ThreadPoolExecutor(1)  # One thread, so `close` comes after earlier work.
        for name in (*_MOUNT_POINTS, *[_NATIVE_MOUNT] * bool(runtime.native)):
            (self.root / name).mkdir(parents=True)
        self._socket, worker_socket = socket.socketpair()
        with worker_socket, self._errors.open("ab") as errors:
            self._process = spawn(
                "workbench.sandbox.worker",
                str(worker_socket.fileno()),
                str(runtime.compiled),
                str(scratch),
                pass_fds=[worker_socket.fileno()],
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )

    async def connect(self) -> None:
        self._reader, self._writer = await asyncio.open_connection(sock=self._socket, limit=MB)
        await self._read_frame()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def tmp(self) -> Path:
        return self._folder / "tmp"

    @property
    def workspace(self) -> Path:
        return (self.config and self.config.workspace) or self._folder / "workspace"

    def prepare(self, config: InstanceConfig, *, warm_up: bool = False) -> None:
        """Discard the guest and its files, and make a fresh one.

        Warming it up takes more time than it then saves its job, so it is for idle moments.
        """
        self._close_stdout()
        previous, self.config, self.reserved_for = self._folder, config, None
        try:
            if config.workspace and self._folder_is_clean():
                (previous / "stdout").unlink()
            else:
                self._folder = self._home / str(next(self._numbers))
                self.tmp.mkdir(parents=True)
                if config.workspace is None:
                    self.workspace.mkdir()
            self._stdout = os.open(self._folder / "stdout", os.O_RDONLY | os.O_CREAT, 0o600)
            (self.root / ".inbox").unlink(missing_ok=True)
            for name in ("servers", "skills"):
                if os.listdir(self.root / name):
                    safe_fs.remove(self.root / name)
                    (self.root / name).mkdir()
        except OSError as error:
            raise self._unwritable(error) from None
        self._stdout_offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        mounts = [
            (self.root, "/", False),
            (self.workspace, "/workspace", True),
            (self.tmp, "/tmp", True),
            (self.runtime.library, "/python", False),
            *([(config.packages, "/packages", False)] if config.packages else []),
        ]
        if self.runtime.native:
            mounts.append((self.runtime.native_library, f"/{_NATIVE_MOUNT}", False))
        settings = {
            "memory": config.memory_mb * MB,
            "max_file_bytes": config.largest_file_mb * MB,
            "env": list(config.env),
            "mounts": [(str(path), name, writable) for path, name, writable in mounts],
            "stdout": str(self._folder / "stdout"),
            "warm_up": warm_up,
            "inbox": str(self.root / ".inbox"),
        }
        self._write(_pack(FrameKind.PREPARE, settings))
        if previous != self._folder and previous.exists():
            self._thread.submit(_discard, previous)

    def _folder_is_clean(self) -> bool:
        try:
            return not os.listdir(self.tmp) and len(os.listdir(self._folder)) == 2
        except FileNotFoundError:
            return False

    def compile_ahead(self, message: Compile) -> None:
        """Have the spare guest compile a script. No other script may run in it afterwards."""
        self.reserved_for = message["code"]
        self._write(_pack(FrameKind.COMPILE, message))

    def start(
        self, job: Job, *, cpu_seconds: float, message_mb: int, wall: tuple[int, ...] = ()
    ) -> None:
        self.busy, self.wall_readings, self.reserved_for = True, [], None
        with contextlib.suppress(OSError):
            os.truncate(self._errors, 0)
        self._max_message_bytes = message_mb * MB
        options = {
            "cpu_seconds": cpu_seconds,
            "max_message_bytes": self._max_message_bytes,
            "wall_readings": wall,
            "virtual_time": job.get("virtual_time", False),
        }
        # In one write, so that the worker wakes once.
        self._write(_pack(FrameKind.RUN, options) + self._for_guest(job))
        self._poll.sent()

    def send(self, message: HostMessage) -> None:
        if self.busy:
            self._write(self._for_guest(message))
            self._poll.sent()

    def use_real_clock(self) -> None:
        """Drop the job's unused recorded readings of the wall clock. Send a message after it."""
        if self.busy:
            self._write(_pack(FrameKind.WALL_CLOCK, {}))

    async def receive(self) -> tuple[GuestMessage, int]:
        """Return the guest's next message and its size. After the job's result, `busy` is false."""
        while True:
            kind, body = await self._read_frame()
            self._poll.received()
            try:
                message = _parse(body.decode())
                if b"\\ud" in body:  # It may hold a lone surrogate.
                    message = _parse(well_formed(json.dumps(message, ensure_ascii=False)))
            except (ValueError, RecursionError):
                raise WorkerExited(ExitCause.OTHER, "it sent a message that is not JSON") from None
            if kind == FrameKind.WALL_CLOCK:
                self.wall_readings += message
            elif isinstance(message, dict):
                self.busy = kind != FrameKind.ENDED
                return cast(GuestMessage, message), len(body)
            else:
                raise WorkerExited(ExitCause.OTHER, "it sent a message of the wrong form")

    def read_output(self, limit: int) -> tuple[str, int]:
        """Return what the guest printed since the last call, up to `limit` bytes, and its size."""
        if self._stdout is None:
            return "", 0
        unread = os.lseek(self._stdout, 0, os.SEEK_END) - self._stdout_offset
        if unread <= 0:
            return "", 0
        data = os.pread(self._stdout, min(unread, limit), self._stdout_offset)
        self._stdout_offset += unread  # Skips any excess, or the REPL's next entry would get it.
        return self._decoder.decode(data, final=unread > limit), len(data)

    def last_line(self) -> int | None:
        """Return the script's line that the guest last waited on, or first reached."""
        marks = _LINE_MARK.findall(self._stderr())
        return int(marks[-1]) if marks else None

    def kill(self) -> None:
        self.busy, self.config = False, None
        self._process.kill()

    async def close(self) -> None:
        self.kill()
        self._close_stdout()
        if self._writer is None:
            self._socket.close()
        else:
            self._writer.transport.abort()
        await asyncio.wrap_future(self._thread.submit(self._process.communicate))
        await asyncio.wrap_future(self._thread.submit(_discard, self._home))
        self._thread.shutdown()

    def _close_stdout(self) -> None:
        if self._stdout is not None:
            os.close(self._stdout)
            self._stdout = None

    def _for_guest(self, message: HostMessage) -> bytes:
        """Return a message's frame. A large one goes in a file, which is quicker."""
        body = marshal.dumps(cast(Any, message), 4)
        if len(body) <= _MAX_INLINE_BYTES:
            return _frame(FrameKind.GUEST, body)
        file = self._folder / f"message-{next(self._numbers)}"
        try:
            file.write_bytes(body)
        except OSError as error:
            raise self._unwritable(error) from None
        return _frame(FrameKind.GUEST_FILE, bytes(file))

    def _unwritable(self, error: OSError) -> StorageError:
        return StorageError(f"Cannot write to {self._home}: {error.strerror}.")

    def _write(self, frames: bytes) -> None:
        if self._writer is not None and not self._writer.is_closing():
            self._writer.write(frames)

    async def _read_frame(self) -> tuple[int, bytes]:
        try:
            kind, size = HEADER.unpack(await self._reader.readexactly(HEADER.size))
            if kind == FrameKind.TOO_LARGE or (
                kind != FrameKind.WALL_CLOCK and size > 4 * self._max_message_bytes
            ):
                raise WorkerExited(ExitCause.MESSAGE)
            body = await self._reader.readexactly(size)
        except (asyncio.IncompleteReadError, ConnectionError):
            raise await self._exit_reason() from None
        if kind == FrameKind.UNLOADABLE:
            raise WorkerExited(ExitCause.UNLOADABLE, body.decode(errors="replace"))
        if kind == FrameKind.TRAPPED:
            raise _trap_reason(body.decode(errors="replace"), self._stderr())
        return kind, body

    async def _exit_reason(self) -> WorkerExited:
        if (status := self._process.poll()) is None:
            status = await asyncio.wrap_future(self._thread.submit(self._process.wait))
        if status == -signal.SIGPROF:
            return WorkerExited(ExitCause.TIME)
        if status == -signal.SIGXFSZ:
            return WorkerExited(ExitCause.FILE)
        if status < 0:
            return WorkerExited(ExitCause.OTHER, f"its worker was killed by signal {-status}")
        last = _LINE_MARK.sub("", self._stderr()).strip().rpartition("\n")[2]
        return WorkerExited(ExitCause.OTHER, f"its worker exited with status {status}: {last}")

    def _stderr(self) -> str:
        with contextlib.suppress(OSError), self._errors.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 4000))
            return file.read().decode(errors="replace")
        return ""


def _pack(kind: FrameKind, message: Any) -> bytes:
    return _frame(kind, marshal.dumps(message, 4))


def _frame(kind: FrameKind, body: bytes) -> bytes:
    return HEADER.pack(kind, len(body)) + body


def _trap_reason(report: str, stderr: str) -> WorkerExited:
    if any(sign in report + stderr for sign in ("MemoryError", "memory alloc", "memory limits")):
        return WorkerExited(ExitCause.MEMORY)
    trap = report.strip().rpartition("\n")[2].strip()
    if (frame := _NATIVE_FRAME.search(report)) and "call stack exhausted" not in report:
        what = "aborted" if "unreachable" in trap else f"crashed ({trap})"
        return WorkerExited(ExitCause.NATIVE, f"The native module {frame[1]} {what}")
    # The C stack lies at the bottom of memory, so running off it reads as out of bounds.
    if "call stack exhausted" in report or "out of bounds memory" in report:
        return WorkerExited(ExitCause.STACK)
    return WorkerExited(ExitCause.OTHER, trap)


def _discard(folder: Path) -> None:
    try:
        safe_fs.remove(folder)
    except StorageError:
        logging.getLogger(__name__).warning("Cannot remove the scratch folder %s", folder.name)
