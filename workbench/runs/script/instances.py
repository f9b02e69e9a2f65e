"""Gets guest instances from the worker pool, configured for the project."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import StorageError, WorkbenchError
from workbench.files import read_bytes
from workbench.project.folders import Project
from workbench.project.settings.model import Settings
from workbench.runs.active.state import RunState
from workbench.runs.model.debug import SCRIPT
from workbench.sandbox.instance import Instance, InstanceConfig, WorkerExited
from workbench.sandbox.pool import WorkerPool
from workbench.sandbox.protocol import CheckJob, JobResult, Placeholders
from workbench.sandbox.workspace_copy import WorkspaceCopy
from workbench.threads import in_thread

if TYPE_CHECKING:
    from workbench.packages.install import Installed

# Characters. No time limit applies until the run starts, and a longer script would gain little.
_MAX_COMPILED_AHEAD = 16_000


class Instances:
    """A workbench has one. The time spent here does not count as a script's."""

    def __init__(
        self, project: Project, settings: Callable[[], Settings], workers: WorkerPool
    ) -> None:
        self._project = project
        self._settings = settings
        self._workers = workers
        self._installed: tuple[bytes, Installed] | None = None  # With the lock file that gave it.

    def compile_ahead(self, code: str) -> None:
        """Have a spare guest compile a script while the host sets its run up."""
        if len(code) <= _MAX_COMPILED_AHEAD:
            self._workers.compile_ahead({"op": "compile", "filename": SCRIPT, "code": code})

    @contextlib.asynccontextmanager
    async def lease(self, run: RunState) -> AsyncIterator[Instance | None]:
        """Lend a run an instance with the workspace that it needs; None if it is aborted first."""
        instance = await self.acquire(run, real_workspace=run.writes_workspace)
        try:
            if instance is None or run.writes_workspace:
                yield instance
            else:
                async with self._copying_workspace(run, instance.workspace):
                    yield instance
        finally:
            if instance:
                self.release(instance)

    async def acquire(self, run: RunState, *, real_workspace: bool) -> Instance | None:
        """Return an instance for the caller to release, or None if the run is aborted first."""
        with run.stopwatch.held():
            return await run.unless_aborted(
                lambda: self._acquire(run.limits.memory_mb, real_workspace, run)
            )

    def release(self, instance: Instance) -> None:
        self._workers.release(instance)

    async def build_runtime(self) -> Path:
        native: tuple[Path, ...] = ()
        with contextlib.suppress(WorkbenchError):  # A run reports what is wrong with the packages.
            native = packages.native if (packages := await self._packages()) else ()
        return (await self._workers.ready(native)).folder

    def native_packages(self) -> list[str]:
        """Return the names of the native packages that scripts can import now."""
        if self._project.packages_file.exists():
            from workbench.packages.install import native_names

            with contextlib.suppress(WorkbenchError):  # A run reports it.
                return native_names(self._project)
        return []

    async def analyze(self, code: str, placeholders: Placeholders | None = None) -> JobResult:
        """Have a guest parse a script and list its uses of tools. The host may be too old to."""
        instance = await self._acquire_default()
        try:
            job: CheckJob = {"op": "check", "filename": SCRIPT, "code": code}
            job["placeholders"] = placeholders
            instance.start(job, cpu_seconds=30, message_mb=self._settings().limits.message_mb)
            # Shielded, because a check that a key press cancels should not cost a worker.
            reading = asyncio.create_task(instance.receive())
            try:
                result, _ = await asyncio.shield(reading)
            except asyncio.CancelledError:
                await asyncio.wait([reading], timeout=0.2)
                reading.cancel()
                raise
            if result["op"] == "result" and result["status"] != "memory":
                return result
        except WorkerExited as exited:
            logging.getLogger(__name__).info("A check ended its worker: %s", exited.cause.name)
        finally:
            self.release(instance)
        raise WorkbenchError("The script is too large or too deeply nested to be read.")

    async def _acquire_default(self) -> Instance:
        """Acquire an instance like a plain run's, so that each can use the other's spare one."""
        memory_mb = self._settings().limits.memory_mb
        return await self._acquire(memory_mb, self._project.workspace.is_dir())

    async def _packages(self) -> "Installed | None":
        """Return the project's packages, from memory while the lock file is unchanged."""
        if not (path := self._project.packages_file).exists():
            return None
        pins = read_bytes(path, limit_mb=1)
        if not (self._installed and self._installed[0] == pins and self._installed[1].is_complete):
            from workbench.packages.install import installed

            self._installed = pins, await in_thread(installed, self._project)
        return self._installed[1]

    async def _acquire(
        self, memory_mb: int, real_workspace: bool, run: RunState | None = None
    ) -> Instance:
        settings, project = run.settings if run else self._settings(), self._project
        packages, inode = await self._packages(), 0
        if run and packages and packages.advice:
            run.note(packages.advice)
        if real_workspace:
            try:
                if not project.workspace.is_dir():
                    project.workspace.mkdir(exist_ok=True)
                inode = project.workspace.stat().st_ino
            except OSError as error:
                raise StorageError(f"Cannot use {project.workspace}: {error.strerror}.") from None
        config = InstanceConfig(
            memory_mb=memory_mb,
            # Prints go to a file too, and have a limit of their own.
            largest_file_mb=max(settings.limits.disk_mb, settings.limits.printed_mb + 1),
            env=tuple(settings.env.items()),
            packages=packages.wheels if packages else None,
            native=packages.native if packages else (),
            workspace=project.workspace if real_workspace else None,
            workspace_inode=inode,
        )
        return await self._workers.acquire(config, run.request.code if run else None)

    @contextlib.asynccontextmanager
    async def _copying_workspace(self, run: RunState, scratch: Path) -> AsyncIterator[None]:
        """Give a run its copy of the workspace, and afterwards tell it which files it changed.

        A dry run gets each part when it asks. A replay gets all at once, like the run it repeats.
        """
        copy = WorkspaceCopy(self._project.workspace, scratch, run.source.absent_files())
        if run.source.is_real:
            run.on_demand = copy
        elif run.source.copies_workspace:
            with run.stopwatch.held():
                await in_thread(copy.copy_all)
        yield
        if run.source.parent or run.request.dry_run:
            with run.stopwatch.held():
                run.discarded = await in_thread(copy.changed)
