"""The worker process: holds one guest instance at a time, and may be killed at any moment."""

import json
import marshal
import os
import resource
import select
import shutil
import signal
import socket
import sys
import time
from collections import deque
from functools import partial
from typing import Any

import wasmtime
from wasmtime import component

from workbench.sandbox.engine import make_engine
from workbench.sandbox.framing import HEADER, FrameKind
from workbench.sandbox.host_functions import add_function
from workbench.sandbox.process import die_with_parent
from workbench.sandbox.protocol import MAX_CLOCK_READINGS

# The version is the host's, not the guest's. Any other is silently ignored.
_WALL_CLOCK = "wasi:clocks/wall-clock@0.2.12"
_MAX_OPEN_FILES = 512


class WallClock:
    """Plays back recorded readings before real ones, and records every reading it gives."""

    def __init__(self, recorded: list[int], *, virtual: bool) -> None:
        self._recorded = deque(recorded)
        self._virtual = virtual
        self._offset = 0
        self._count = 0
        self.unsent: list[int] = []
        self.recording = True

    def read(self) -> int:
        now = time.time_ns() + self._offset
        if not self.recording:
            return now
        if self._recorded:
            now = self._recorded.popleft()
            if self._virtual:
                self._offset = now - time.time_ns()
        self._count += 1
        if self._count <= MAX_CLOCK_READINGS:
            self.unsent.append(now)
        return now

    def drop_recorded(self) -> None:
        self._recorded.clear()

    def skip(self, seconds: float) -> None:
        if self._virtual:
            self._offset += int(min(seconds, 1e9) * 1e9)


class Worker:
    def __init__(self, channel: socket.socket, compiled: str) -> None:
        self._channel = channel
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)
        self._clock = WallClock([], virtual=False)
        self._store: wasmtime.Store | None = None
        self._failure = ""
        self._has_job = False
        self._next_config: dict[str, Any] | None = None
        self._engine = make_engine()
        try:
            self._component = component.Component.deserialize_file(self._engine, compiled)
        except wasmtime.WasmtimeError as error:
            self._fail(FrameKind.UNLOADABLE, str(error))
        self._linker = self._link()
        self._write(FrameKind.READY, b"")

    def _link(self) -> component.Linker:
        # WASI's sockets are linked too, but a store is granted no address, so each one fails.
        linker = component.Linker(self._engine)
        linker.add_wasip2()
        linker.allow_shadowing = True
        with linker.root() as root:
            send = partial(self._relay, FrameKind.GUEST)
            add_function(root, "send", send, component.String())
            add_function(root, "receive", self._receive, component.F64(), component.String())
            root.add_func("skip", lambda _, seconds: self._clock.skip(seconds))
            root.add_func("set-recording", lambda _, on: setattr(self._clock, "recording", on))
            with root.add_instance(_WALL_CLOCK) as clock:
                clock.add_func("now", lambda _: _datetime(self._clock.read()))
                clock.add_func("resolution", lambda _: _datetime(1))
        return linker

    def serve(self) -> None:
        while True:
            if self._next_config is not None:
                config, self._next_config = self._next_config, None
                self._prepare(config)
                if not self._failure:
                    self._run()  # Entering the guest is slow, so it waits for its job in there.
            else:
                self._read_between_jobs()
                if self._has_job:
                    self._run()

    def _read_between_jobs(self) -> bytearray | None:
        """Wait for a job, a request for a fresh instance, or a `compile`, which is returned."""
        while True:
            kind, body = self._read()
            if kind == FrameKind.COMPILE:
                return body
            if kind == FrameKind.PREPARE:
                self._next_config = marshal.loads(body)
                return None
            if kind == FrameKind.RUN:
                self._begin_job(marshal.loads(body))
                return None
            # Any other frame is for a guest that has ended. It is dropped, so no later run sees it.

    def _begin_job(self, options: dict[str, Any]) -> None:
        if self._failure:  # The workspace may have been missing for a moment, as it was cleaned.
            self._prepare(self._config)
        if self._failure:
            self._fail(FrameKind.TRAPPED, self._failure)
        self._clock = WallClock(options["wall_readings"], virtual=options["virtual_time"])
        self._max_message_bytes = options["max_message_bytes"]
        # The host stops its own clock while a run waits for a person; this one never stops.
        signal.setitimer(signal.ITIMER_PROF, options["cpu_seconds"])
        self._has_job = True

    def _prepare(self, config: dict[str, Any]) -> None:
        if self._store is not None:
            self._store.close()
        self._config = config
        self._clock = WallClock([], virtual=False)
        self._store = store = wasmtime.Store(self._engine)
        store.set_limits(memory_size=config["memory"])
        _set_limit(resource.RLIMIT_FSIZE, config["max_file_bytes"])
        try:
            wasi = wasmtime.WasiConfig()
            wasi.env = config["env"]
            wasi.stdout_file = config["stdout"]
            wasi.inherit_stderr()
            for path, guest_path, writable in config["mounts"]:
                wasi.preopen_dir(path, guest_path, writable)
            store.set_wasi(wasi)
            self._instance = self._linker.instantiate(store, self._component)
            self._call("boot")
            if config["warm_up"]:
                self._call("warm-up")
            self._failure = ""
        except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
            self._failure = str(error)

    def _run(self) -> None:
        try:
            result = self._call("run")
        except Exception as error:
            self._fail(FrameKind.TRAPPED, str(error))
        if self._has_job:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._relay(FrameKind.ENDED, result)
            self._has_job = False

    def _call(self, name: str) -> Any:
        assert self._store is not None
        function = self._instance.get_func(self._store, name)
        assert function is not None
        result = function(self._store)
        function.post_return(self._store)
        return result

    def _relay(self, kind: FrameKind, message: str) -> None:
        if len(message) > self._max_message_bytes:
            self._fail(FrameKind.TOO_LARGE, "")
        if self._clock.unsent:
            self._write(FrameKind.WALL_CLOCK, json.dumps(self._clock.unsent).encode())
            self._clock.unsent = []
        self._write(kind, message.encode())

    def _receive(self, timeout: float) -> str:
        if not self._has_job:
            script = self._read_between_jobs()
            if not self._has_job:
                return script.decode("latin-1") if script else ""
        if timeout >= 0 and not self._poll.poll(min(timeout, 3600) * 1000):
            return ""
        kind, body = self._read()
        if kind == FrameKind.WALL_CLOCK:
            self._clock.drop_recorded()
            return self._receive(timeout)
        if kind == FrameKind.GUEST_FILE:
            os.replace(bytes(body), self._config["inbox"])
            return "@"
        return body.decode("latin-1")

    def _read(self) -> tuple[int, bytearray]:
        kind, size = HEADER.unpack(self._read_exactly(HEADER.size))
        return kind, self._read_exactly(size)

    def _read_exactly(self, size: int) -> bytearray:
        data = bytearray(size)
        view = memoryview(data)
        while view:
            try:
                received = self._channel.recv_into(view)
            except OSError:
                received = 0
            if not received:
                _wait_to_be_killed()
            view = view[received:]
        return data

    def _write(self, kind: FrameKind, body: bytes) -> None:
        try:
            self._channel.sendall(HEADER.pack(kind, len(body)) + body)
        except OSError:
            _wait_to_be_killed()

    def _fail(self, kind: FrameKind, reason: str) -> None:
        self._write(kind, reason.encode(errors="replace"))
        _wait_to_be_killed()


def _wait_to_be_killed() -> None:
    """Block until the host kills this process. If the host died, `die_with_parent` exits."""
    while True:
        signal.pause()


def _datetime(nanoseconds: int) -> component.Record:
    record = component.Record()
    vars(record).update(seconds=nanoseconds // 10**9, nanoseconds=nanoseconds % 10**9)
    return record


def _set_limit(kind: int, limit: int) -> None:
    _, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


def main() -> None:
    descriptor, compiled, scratch = sys.argv[1:]
    die_with_parent(lambda: shutil.rmtree(scratch, ignore_errors=True))
    # Python ignores this signal, which would leave the guest a vague I/O error to catch.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    _set_limit(resource.RLIMIT_CORE, 0)
    _set_limit(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES)
    Worker(socket.socket(fileno=int(descriptor)), compiled).serve()
