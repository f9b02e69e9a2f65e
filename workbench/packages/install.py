"""Adds and removes a project's packages, and unpacks the wheels that it pins."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from workbench.errors import NotFoundError, StorageError
from workbench.files import MB, private_folder, write_atomically
from workbench.packages.lockfile import Pin, canonical, pins_text, read_pins, unpacked_path
from workbench.packages.native import pins as native
from workbench.packages.native import store
from workbench.packages.native.model import Recipe
from workbench.packages.native.recipes import RECIPES
from workbench.packages.pip import Index
from workbench.packages.resolver import applies, resolve
from workbench.packages.wheels import (
    LIMIT_MB,
    PackageError,
    Wheel,
    cache_wheel,
    cached,
    sha256_of,
    unpack,
)
from workbench.project.folders import Project
from workbench.project.locks import locked
from workbench.text import did_you_mean, encode_like

# Makes the first recipes' packages available. The second are all that the project will pin.
Provide = Callable[[Sequence[Recipe], Sequence[Recipe]], None]


@dataclass(frozen=True)
class Installed:
    """A project's packages on this machine."""

    wheels: Path | None = None  # The folder of unpacked wheels, to mount read-only.
    native: tuple[Path, ...] = ()  # The folders of the built packages.
    advice: str = ""  # What to do about pinned packages that are not built.

    @property
    def is_complete(self) -> bool:
        folders = filter(None, (self.wheels, *self.native))
        return not self.advice and all(folder.is_dir() for folder in folders)


def installed(project: Project) -> Installed:
    """Return the pinned packages. It blocks to fetch missing wheels, and never builds anything."""
    pins = list(read_pins(project.packages_file).values())
    recipes = native.pinned_recipes(pins)
    unbuilt = [recipe.name for recipe in recipes if not native.is_usable(recipe)]
    return Installed(
        unpack_pins(project, pins, Index()),
        tuple(store.folder_of(recipe) for recipe in recipes if recipe.name not in unbuilt),
        unbuilt_advice(unbuilt) if unbuilt else "",
    )


def native_names(project: Project) -> list[str]:
    """Return the names of the native packages that the project's scripts can import now."""
    recipes = native.pinned_recipes(read_pins(project.packages_file).values())
    return [recipe.name for recipe in recipes if native.is_usable(recipe)]


def unbuilt_advice(names: Sequence[str]) -> str:
    """Say how to build these packages. Adding the last one builds the others too."""
    return (
        f"The project pins {' and '.join(names)}, which this machine has not built yet. "
        f"A person can build with `mcp-workbench packages add {names[-1]}`."
    )


def add(
    project: Project,
    specs: Sequence[str],
    index: Index,
    progress: Callable[[str], None],
    provide: Provide = lambda wanted, pinned: None,
) -> list[Pin]:
    """Pin these requirements or wheel files, all or none. Return the pins that changed."""

    def fetch(name: str, versions: SpecifierSet) -> Wheel:
        if name in local:
            raise PackageError(f"{local[name].path.name} does not fit {name}{versions}.")
        if supplied := native.for_requirement(name, versions):
            return supplied
        progress(f"Fetching {name}{versions}")
        wheel = index.fetch(name, versions)
        if not versions:
            _refuse_outdated(wheel, index)
        return wheel

    with locked(f"packages-{project.key}"):
        pins = read_pins(project.packages_file)
        wanted = {name: _requirement(pin.added) for name, pin in pins.items() if pin.added}
        files = {pin.sha256: pin.file for pin in pins.values()}
        local: dict[str, Wheel] = {}
        named = set()
        for spec in specs:
            if spec.lower().endswith(".whl") and "://" not in spec:
                wheel = cache_wheel(Path(spec))
                local[wheel.name] = wheel
                files[wheel.sha256] = _relative_path(project, Path(spec).resolve())
                spec = wheel.name
            requirement = _requirement(spec)
            wanted[canonical(requirement.name)] = requirement
            named.add(canonical(requirement.name))
        kept = {
            name: native.for_pin(pin) or _pinned_wheel(project, pin, index)
            for name, pin in pins.items()
            if name not in named and not _is_superseded(pin, named)
        }
        new = [
            Pin(
                name=wheel.name,
                version=str(wheel.version),
                sha256=wheel.sha256,
                added=str(wanted.get(wheel.name, "")),
                via=tuple(sorted(need.via)),
                file=files.get(wheel.sha256, ""),
            )
            for wheel, need in resolve(list(wanted.values()), kept | local, fetch)
        ]
        # A package that was pinned before is built only when it is named.
        asked = [pin for pin in new if pin.name in named or pin.name not in kept]
        if recipes := native.pinned_recipes(asked):
            provide(recipes, native.pinned_recipes(new))
        unpack_pins(project, new, index)
        _write(project, new)
    return [pin for pin in new if pin != pins.get(pin.name)]


def remove(project: Project, names: Sequence[str]) -> list[Pin]:
    """Unpin these and whatever only they needed, offline. Return the removed pins."""
    with locked(f"packages-{project.key}"):
        pins = read_pins(project.packages_file)
        for name in map(canonical, names):
            if name not in pins:
                raise NotFoundError(f'No package is named "{name}".{did_you_mean(name, pins)}')
            pins[name] = replace(pins[name], added="")
        needed = {name for name, pin in pins.items() if pin.added}
        while more := {name for name, pin in pins.items() if needed & {*pin.via}} - needed:
            needed |= more
        for name in needed.intersection(map(canonical, names)):
            users = ", ".join(user for user in pins[name].via if user in needed)
            raise PackageError(f"{name} is needed by {users}. Remove that too, or first.")
        left = [pins[name] for name in needed]
        _write(project, [replace(pin, via=tuple(sorted(needed & {*pin.via}))) for pin in left])
    return [pin for name, pin in pins.items() if name not in needed]


def unpack_pins(project: Project, pins: Sequence[Pin], index: Index) -> Path | None:
    """Unpack the wheels into a folder atomically, so several processes may do this at once."""
    recipes = native.pinned_recipes(pins)
    supplied = {
        download.sha256 for recipe in recipes for download in (recipe.source, *recipe.wheels)
    }
    if not (pins := [pin for pin in pins if pin.sha256 not in supplied]):
        return None
    folder = unpacked_path(pins)
    if folder.is_dir():
        return folder
    wheels = [_pinned_wheel(project, pin, index) for pin in sorted(pins, key=lambda pin: pin.name)]
    try:
        with tempfile.TemporaryDirectory(dir=private_folder(folder.parent)) as scratch:
            partial = Path(scratch, "packages")
            partial.mkdir()
            for wheel in wheels:
                unpack(wheel, partial)
            partial.rename(folder)
    except OSError as error:
        if not folder.is_dir():
            raise StorageError(f"Cannot write {folder}: {error.strerror}.") from None
    return folder


def _requirement(text: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
    if not requirement or requirement.url or text.endswith((".tar.gz", ".zip")):
        raise PackageError(
            'Give a name, such as "tabulate" or "tabulate>=0.9", or a .whl file. '
            "URLs, folders and source archives cannot be used."
        )
    if not applies(requirement):
        raise PackageError(f'The condition in "{requirement}" is false in the sandbox. Drop it.')
    if requirement.extras and canonical(requirement.name) in RECIPES:
        raise PackageError(
            f"{requirement.name} has no extras here. Add what it needs by name, such as openpyxl."
        )
    requirement.marker = None
    return requirement


def _is_superseded(pin: Pin, named: set[str]) -> bool:
    """Whether a named recipe needs this package, so that the recipe decides its version."""
    needs = (need for name in named & RECIPES.keys() for need in RECIPES[name].needs)
    return any(need.name == pin.name for need in needs)


def _refuse_outdated(wheel: Wheel, index: Index) -> None:
    """Refuse an old pure release of a package that is now native; pip would settle for it."""
    newest = max(index.versions(wheel.name), default=wheel.version)
    if newest > wheel.version:
        raise PackageError(
            f"{wheel.name} {newest} needs native code, or has no pure wheel. The last release "
            f"with one is {wheel.version}: add {wheel.name}=={wheel.version} if that will do."
        )


def _relative_path(project: Project, path: Path) -> str:
    name = path.relative_to(project.root).as_posix() if path.is_relative_to(project.root) else ""
    return name if name.isprintable() and " | " not in name else ""


def _pinned_wheel(project: Project, pin: Pin, index: Index) -> Wheel:
    """Get the wheel with the pinned hash: from the cache, the project or the index."""
    wheel = cached(pin.sha256)
    with suppress(OSError, ValueError):
        path = (project.root / pin.file).resolve()
        usable = not wheel and _relative_path(project, path) and path.is_file()
        if usable and path.stat().st_size <= LIMIT_MB * MB and sha256_of(path) == pin.sha256:
            wheel = cache_wheel(path)
    source = project.packages_file.name
    if not wheel and (recipe := RECIPES.get(pin.name)):
        raise PackageError(
            f"{source} pins a source of {pin.name} {pin.version} that this mcp-workbench cannot "
            f"build. `mcp-workbench packages add {pin.name}` pins {recipe.version} instead."
        )
    try:
        wheel = wheel or index.fetch(pin.name, SpecifierSet(f"=={pin.version}"))
    except (PackageError, InvalidSpecifier) as error:
        raise PackageError(
            f"{source} pins {pin.name}=={pin.version}. {error} "
            "If it came from a wheel file, add that file again."
        ) from None
    if (wheel.sha256, wheel.name) != (pin.sha256, pin.name):
        raise PackageError(
            f"{pin.name} {pin.version} does not have the hash that {source} pins. "
            f"If you trust what the index holds now, run `mcp-workbench packages add {pin.name}`."
        )
    return wheel


def _write(project: Project, pins: Iterable[Pin]) -> None:
    path = project.packages_file
    original = path.read_bytes() if path.exists() else b""
    write_atomically(path, encode_like(original, pins_text(pins)))
