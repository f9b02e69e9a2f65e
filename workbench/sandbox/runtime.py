"""Finds the compiled runtime in the user's cache, and builds it there on first use."""

import asyncio
import functools
import hashlib
import os
import platform
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.files import private_folder
from workbench.project.folders import bundled, user_cache
from workbench.sandbox.process import spawn

FOLDER_VARIABLE = "MCP_WORKBENCH_RUNTIME_DIR"
_KEEP_UNUSED_SECONDS = 30 * 24 * 3600

Progress = Callable[[str], None]


class SandboxError(WorkbenchError):
    """The sandbox cannot be built or started. A script never runs anywhere else."""


@dataclass(frozen=True)
class Runtime:
    folder: Path

    @property
    def compiled(self) -> Path:
        return self.folder / "guest.cwasm"

    @property
    def library(self) -> Path:
        return self.folder / "python"

    @property
    def is_built(self) -> bool:
        return self.compiled.is_file() and (self.library / "os.py").is_file()

    @functools.cached_property
    def build(self) -> str:
        """Names this very build: the order of a set of strings differs even between twins."""
        return f"{self.folder.name}-{self.compiled.stat().st_mtime_ns:x}"


@functools.cache
def _inputs_digest() -> str:
    digest = hashlib.sha256(f"{platform.system()} {platform.machine()}".encode())
    for package in ("componentize-py", "wasmtime", "tzdata"):
        digest.update(metadata.version(package).encode())
    guest = sorted(it for it in bundled("wasm").rglob("*") if it.suffix in (".py", ".wit"))
    for file in (*guest, *(Path(__file__).with_name(it) for it in ("builder.py", "engine.py"))):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def locate() -> Runtime:
    """Where the runtime is, or would be."""
    parent = os.environ.get(FOLDER_VARIABLE) or user_cache() / "runtime"
    return Runtime(Path(parent).absolute() / _inputs_digest())


async def ensure(progress: Progress) -> Runtime:
    runtime = locate()
    if runtime.is_built:
        return runtime
    from filelock import FileLock, Timeout

    lock = FileLock(private_folder(runtime.folder.parent) / "build.lock", thread_local=False)
    progress("Building the sandbox. This happens once, and takes about half a minute.")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            await asyncio.sleep(0.2)
    try:
        if not runtime.is_built:
            await _build(runtime, progress)
    except OSError as error:
        raise SandboxError(f"Cannot build the sandbox in {runtime.folder}: {error}.") from None
    finally:
        lock.release()
    progress("The sandbox is ready.")
    return runtime


async def _build(runtime: Runtime, progress: Progress) -> None:
    """The folder gets its name only when whole, so an interrupted build is never used."""
    parent = runtime.folder.parent
    for old in parent.glob("*/"):
        stale = time.time() - old.stat().st_mtime > _KEEP_UNUSED_SECONDS
        ours = (old / "guest.cwasm").exists()
        if old == runtime.folder or old.name.startswith("partial-") or (ours and stale):
            shutil.rmtree(old, ignore_errors=True)
    partial = private_folder(parent / f"partial-{os.urandom(4).hex()}")
    said = []
    with spawn(
        "workbench.sandbox.builder", str(partial), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as builder:
        assert builder.stdout is not None
        try:
            while line := await asyncio.to_thread(builder.stdout.readline):
                said.append(line.decode(errors="replace").rstrip())
                if line.startswith(b"step "):
                    progress(f"Building the sandbox: {said[-1]}.")
            await asyncio.to_thread(builder.wait)
        finally:
            builder.kill()
    if builder.returncode != 0:
        shutil.rmtree(partial, ignore_errors=True)
        (log := parent / "build.log").write_text("\n".join(said))
        cause = said[-1] if builder.returncode > 0 and said else "it was killed"
        raise SandboxError(f"Cannot build the sandbox: {cause}. The whole log is in {log}.")
    partial.rename(runtime.folder)
