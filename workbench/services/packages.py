"""`bench.packages`: pins and unpins the packages that scripts may import."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from workbench.packages import install
from workbench.packages.lockfile import Pin as Pin
from workbench.packages.lockfile import read_pins
from workbench.packages.native import store
from workbench.packages.native.model import BuildPlan, BuildProgress, Recipe
from workbench.packages.native.pack import install_pack, write_pack
from workbench.packages.native.pins import is_usable, pinned_recipes
from workbench.packages.pip import Index
from workbench.packages.wheels import PackageError
from workbench.project.folders import Project
from workbench.sandbox import runtime
from workbench.services.caller import Caller

_COMPILING = 0.85  # Of the progress bar. The rest is for building the sandbox.


class BuildDeclinedError(PackageError):
    """A package must be built from source, and the caller did not agree to that."""


@dataclass
class PackageService:
    """Manages a project's packages. Its methods block, and work without a workbench."""

    _project: Project
    _caller: Caller
    _notice: Callable[[str], None]

    def pins(self) -> list[Pin]:
        return list(read_pins(self._project.packages_file).values())

    def unbuilt(self) -> list[str]:
        """Return the names of the pinned packages that this machine has yet to build."""
        return [recipe.name for recipe in pinned_recipes(self.pins()) if not is_usable(recipe)]

    def add(
        self,
        requirements: Sequence[str],
        find_links: Sequence[Path] = (),
        *,
        pack: Path | None = None,
        agree: Callable[[BuildPlan], bool] = lambda plan: False,
        progress: Callable[[BuildProgress], None] = lambda progress: None,
    ) -> list[Pin]:
        """Pin requirements or wheel files, with their dependencies. Return the changed pins.

        numpy and pandas are taken from the user's cache or from `pack`. Failing that they are
        built from source, if `agree` returns True. That blocks for minutes.
        """
        self._caller.require_person("add packages")

        def provide(wanted: Sequence[Recipe], pinned: Sequence[Recipe]) -> None:
            if pack:
                install_pack(pack, wanted)
            if missing := [recipe for recipe in wanted if not store.is_built(recipe)]:
                _build(missing, agree, progress)
            native = tuple(store.folder_of(recipe) for recipe in pinned if is_usable(recipe))
            if not runtime.locate(native).is_built:
                progress(BuildProgress("Building the sandbox", _COMPILING if missing else 0))
                _build_sandbox(native)

        index = Index(find_links)
        return install.add(self._project, requirements, index, self._notice, provide)

    def remove(self, names: Sequence[str]) -> list[Pin]:
        """Unpin packages and whatever only they needed. Return the removed pins."""
        self._caller.require_person("remove packages")
        return install.remove(self._project, names)

    def pack(self, path: Path) -> list[Pin]:
        """Write the project's built packages to a file for `add`. Return their pins."""
        self._caller.require_person("pack packages")
        pins = self.pins()
        if not (recipes := pinned_recipes(pins)):
            raise PackageError(
                "There is nothing to pack: the project has neither numpy nor pandas."
            )
        if unbuilt := self.unbuilt():
            raise PackageError(install.unbuilt_advice(unbuilt))
        write_pack(path, recipes)
        return [pin for pin in pins if pin.name in {recipe.name for recipe in recipes}]


def _build(
    recipes: Sequence[Recipe],
    agree: Callable[[BuildPlan], bool],
    progress: Callable[[BuildProgress], None],
) -> None:
    from workbench.packages.native import build

    if not agree(plan := build.plan(recipes)):
        raise BuildDeclinedError(f"Nothing changed: {' and '.join(plan.packages)} must be built.")
    build.build(recipes, lambda now: progress(BuildProgress(now.step, now.fraction * _COMPILING)))


def _build_sandbox(native: tuple[Path, ...]) -> None:
    """Build the runtime on a loop of its own, since the caller's thread may be running one."""
    done: Future[object] = Future()

    def run() -> None:
        try:
            done.set_result(asyncio.run(runtime.ensure(lambda line: None, native)))
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # A daemon, so that Ctrl+C does not wait.
    done.result()
