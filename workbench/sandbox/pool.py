"""The pool of worker processes, which hands out fresh guest instances."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from workbench.errors import StorageError, WorkbenchError
from workbench.project.folders import user_cache
from workbench.sandbox import bytecode, runtime, safe_fs
from workbench.sandbox.instance import ExitCause, Instance, InstanceConfig, WorkerExited
from workbench.sandbox.protocol import Compile
from workbench.sandbox.runtime import Progress, Runtime, SandboxError
from workbench.threads import in_thread

_MAX_WORKERS = 64
_ANSWER_SECONDS = 0.005  # About what it takes to compose an answer, and for its client to read it.
_SPARE_SECONDS = 0.02  # About how long after a job its worker has a spare instance.
IDLE_SECONDS = 120  # A worker that has had no job for this long is stopped.


class WorkerPool:
    """Gives each run a worker to itself, so that an endless run delays no other.

    The `Workbench` owns one for its lifetime, and uses it on its event loop only.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._runtime: Runtime | None = None
        self._building = asyncio.Lock()
        self._slots = asyncio.Semaphore(_MAX_WORKERS)
        self._idle: dict[Instance, float] = {}
        self._all: set[Instance] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._build: asyncio.Task[Runtime] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._jobs_follow_closely = False
        self._closed = False

    async def ready(self, native: tuple[Path, ...] = ()) -> Runtime:
        """Return the runtime that has these native packages, building it if needed."""
        async with self._building:
            loaded = self._runtime and self._runtime.native == native and self._runtime.is_built
            if not self._closed and not loaded:
                self._build = self._spawn(self._load_runtime(native))
                self._runtime = await self._build
            if self._closed or self._runtime is None:
                raise SandboxError("The workbench is closed.")
            return self._runtime

    async def _load_runtime(self, native: tuple[Path, ...]) -> Runtime:
        built = await runtime.ensure(self._progress, native)
        with contextlib.suppress(OSError):  # Marks it as in use; the folder may be read-only.
            os.utime(built.folder)
        bytecode.start(built.folder)
        self._spawn(in_thread(_remove_stale_scratch, user_cache() / "scratch"))
        return built

    def compile_ahead(self, message: Compile) -> None:
        """Reserve a spare instance, if there is one, for a script that is about to `acquire` it.

        If the script never comes, its worker is stopped like any idle one.
        """
        if spares := [idle for idle in self._idle if idle.config and idle.reserved_for is None]:
            _next_in_turn(spares).compile_ahead(message)

    async def acquire(self, config: InstanceConfig, code: str | None = None) -> Instance:
        """Return a fresh instance, for running `code` if given. The caller must `release` it."""
        await self._slots.acquire()
        try:
            instance = self._take_idle(config, code) or await self._start(config)
            if instance.config != config:
                try:
                    instance.prepare(config)
                except StorageError:
                    self._drop(instance)
                    raise
        except BaseException:
            self._slots.release()
            raise
        return instance

    def release(self, instance: Instance) -> None:
        """Take an instance back. If its job ended normally, its worker makes a spare instance."""
        self._slots.release()
        if instance.busy or instance.config is None or instance not in self._all:
            self._drop(instance)
            return
        # Delayed, so as not to compete with the run's answer. An earlier `acquire` does it itself.
        config, instance.config = instance.config, None
        asyncio.get_running_loop().call_later(_ANSWER_SECONDS, self._make_spare, instance, config)
        self._idle[instance] = time.monotonic()
        if self._expiry is None:
            self._stop_expired()

    def _stop_expired(self) -> None:
        """Stop the workers that have been idle for long, and set a timer for the next one."""
        self._expiry, now = None, time.monotonic()
        for instance, since in list(self._idle.items()):
            if now - since >= IDLE_SECONDS:
                self._drop(instance)
        if self._idle:
            left = min(self._idle.values()) + IDLE_SECONDS - now
            self._expiry = asyncio.get_running_loop().call_later(left, self._stop_expired)

    def _make_spare(self, instance: Instance, config: InstanceConfig) -> None:
        if instance in self._idle and instance.config is None:
            try:
                instance.prepare(config, warm_up=not self._jobs_follow_closely)
            except StorageError:
                self._drop(instance)

    async def close(self) -> None:
        """Stop every worker and any build. No process, thread or open file is left."""
        self._closed = True
        if self._expiry:
            self._expiry.cancel()
        if self._build:
            self._build.cancel()
        for instance in list(self._all):
            self._drop(instance)
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _take_idle(self, config: InstanceConfig, code: str | None) -> Instance | None:
        for instance in list(self._idle):
            if not instance.alive or instance.runtime.native != config.native:
                self._drop(instance)
        usable = [idle for idle in self._idle if idle.reserved_for in (None, code)]
        if not usable:
            return None
        usable = [idle for idle in usable if idle.reserved_for is not None] or usable
        matching = [idle for idle in usable if idle.config == config]
        instance = _next_in_turn(matching) if matching else usable[-1]
        self._jobs_follow_closely = time.monotonic() - self._idle.pop(instance) < _SPARE_SECONDS
        if self._jobs_follow_closely and len(self._all) == 1:
            self._spawn(self._add_worker(config))
        return instance

    async def _add_worker(self, config: InstanceConfig) -> None:
        try:
            instance = await self._start(config)
        except WorkbenchError as error:
            logging.getLogger(__name__).info("No second worker: %s", type(error).__name__)
        else:
            self._idle[instance] = time.monotonic()
            self._make_spare(instance, config)
            if self._expiry is None:
                self._stop_expired()

    async def _start(self, config: InstanceConfig, *, rebuild: bool = True) -> Instance:
        built = await self.ready(config.native)
        scratch = user_cache() / "scratch" / f"{os.getpid()}-{os.urandom(4).hex()}"
        try:
            instance = Instance(built, scratch)
        except OSError as error:
            raise SandboxError(f"Cannot start the sandbox: {error}.") from None
        self._all.add(instance)
        try:
            await instance.connect()
        except BaseException as error:
            self._drop(instance)
            if not isinstance(error, WorkerExited):
                raise
            if error.cause is ExitCause.UNLOADABLE and rebuild:
                built.compiled.unlink(missing_ok=True)
                return await self._start(config, rebuild=False)
            raise SandboxError(f"Cannot start the sandbox: {error}.") from None
        return instance

    def _drop(self, instance: Instance) -> None:
        if instance in self._all:
            self._all.remove(instance)
            self._idle.pop(instance, None)
            instance.kill()
            self._spawn(instance.close())

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _next_in_turn(spares: list[Instance]) -> Instance:
    """Let the last two take turns, so that one makes its spare instance while the other runs."""
    return spares[-2:][0]


def _remove_stale_scratch(scratch: Path) -> None:
    """Remove the folders of workers that could not clean up, as after a power cut."""
    for folder in scratch.glob("*-*"):
        with contextlib.suppress(OSError, ValueError, StorageError):
            if time.time() - folder.stat().st_mtime > 3600:
                try:
                    os.kill(int(folder.name.partition("-")[0]), 0)
                except ProcessLookupError:
                    safe_fs.remove(folder)
