"""Runs a native build's steps in order. An interrupted build goes on from the step it was in."""

import errno
import hashlib
import math
import shutil
import sys
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from workbench.files import MB, private_folder
from workbench.packages.native import store, toolchain
from workbench.packages.native.folder import BuildFolder, StepError
from workbench.packages.native.meson import MesonBuild
from workbench.packages.native.model import TOOLCHAIN_REVISION, BuildPlan, BuildProgress, Recipe
from workbench.packages.wheels import PackageError

_DISK_MB = 1500
_LINK_SECONDS = 150  # The sandbox is built again afterwards.


@dataclass(frozen=True)
class Step:
    title: str
    seconds: float  # On two cores.
    run: Callable[[], None]
    marker: Path  # Exists when the step is done.


def plan(recipes: Sequence[Recipe]) -> BuildPlan:
    """Return what it will cost to build these, counting only the steps that are not done."""
    work = _folder()
    steps = _steps(work, recipes)
    left = [step for step in steps if not step.marker.exists()]
    return BuildPlan(
        packages=tuple(f"{recipe.name} {recipe.version}" for recipe in recipes),
        download_mb=toolchain.DOWNLOAD_MB + sum(recipe.download_mb for recipe in recipes),
        disk_mb=_DISK_MB,
        minutes=math.ceil((sum(step.seconds for step in left) + _LINK_SECONDS) / 60),
        resumed=len(left) < len(steps),
    )


def build(recipes: Sequence[Recipe], progress: Callable[[BuildProgress], None]) -> None:
    """Build those that are not built yet, then remove the tools. One process builds at a time."""
    lock = FileLock(private_folder(store.root()) / "build.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(BuildProgress("Waiting for another process's build", 0))
        lock.acquire()
    except OSError as error:
        raise PackageError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from None
    try:
        if missing := [recipe for recipe in recipes if not store.is_built(recipe)]:
            work = _folder()
            _clear_leftovers(work)
            _require_space(work)
            run_steps(work, _steps(work, missing), progress)
            shutil.rmtree(work.root, ignore_errors=True)
    finally:
        lock.release()


def run_steps(
    work: BuildFolder, steps: Sequence[Step], progress: Callable[[BuildProgress], None]
) -> None:
    total, done = sum(step.seconds for step in steps), 0.0

    def report(step: Step, fraction: float) -> None:
        progress(BuildProgress(step.title, (done + fraction * step.seconds) / total))

    for step in steps:
        if not step.marker.exists():
            work.on_progress = partial(report, step)
            report(step, 0)
            try:
                work.root.mkdir(exist_ok=True)
                with work.log.open("a", encoding="utf-8") as log:
                    log.write(f"# {step.title}\n")
                step.run()
                if not step.marker.exists():
                    step.marker.touch()
            except (StepError, OSError, tarfile.TarError) as error:
                full = isinstance(error, OSError) and error.errno == errno.ENOSPC
                cause = "the disk is full" if full else str(error).rstrip(".")
                raise PackageError(
                    f"{step.title} failed: {cause}. The log is {work.log}. The project is "
                    "unchanged, and the same command goes on from this step."
                ) from None
        done += step.seconds


def _folder() -> BuildFolder:
    """Return the work folder. Its name changes with what the finished steps in it depend on."""
    inputs = repr((TOOLCHAIN_REVISION, sys.executable, sys.version, str(toolchain.HERE)))
    name = f"work-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    return BuildFolder(store.root() / name, store.root() / "build.log")


def _clear_leftovers(work: BuildFolder) -> None:
    for folder in store.root().glob("work-*"):
        if folder != work.root:
            shutil.rmtree(folder, ignore_errors=True)
    if not work.root.exists():
        work.log.unlink(missing_ok=True)


def _require_space(work: BuildFolder) -> None:
    free = shutil.disk_usage(store.root()).free // MB
    if free < _DISK_MB and not work.root.exists():
        raise PackageError(
            f"The build needs {_DISK_MB:,} MB of disk, and {store.root()} has {free:,} MB free. "
            "Free some, or set XDG_CACHE_HOME."
        )


def _steps(work: BuildFolder, recipes: Sequence[Recipe]) -> list[Step]:
    """List the steps. The downloads come first, so that the long part needs no network."""

    def step(title: str, seconds: float, run: Callable[[], None], key: str = "") -> Step:
        return Step(title, seconds, run, work.root / f"done {title} {key}".strip())

    builds = [(recipe, MesonBuild(work, recipe)) for recipe in recipes]
    steps = [
        step("Downloading the tools", 25, partial(toolchain.install_tools, work)),
        step("Downloading CPython's headers", 5, partial(toolchain.fetch_headers, work)),
        *(
            step(f"Downloading {recipe.name}", 8, meson.fetch, recipe.key)
            for recipe, meson in builds
        ),
        step("Probing the sandbox", 10, partial(toolchain.probe_guest, work)),
        step("Setting up the compiler", 10, partial(toolchain.build_support_library, work)),
    ]
    for recipe, meson in builds:
        steps += [
            step(f"Configuring {recipe.name}", recipe.seconds / 10, meson.configure, recipe.key),
            Step(
                f"Compiling {recipe.name}", recipe.seconds, meson.compile, store.folder_of(recipe)
            ),
        ]
    return steps
