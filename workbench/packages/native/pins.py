"""Relates the lock file's pins, and the resolver's requirements, to the known recipes."""

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from workbench.packages.lockfile import Pin
from workbench.packages.native import store
from workbench.packages.native.model import Download, Recipe
from workbench.packages.native.recipes import RECIPES
from workbench.packages.wheels import PackageError, Wheel


def pinned_recipes(pins: Iterable[Pin]) -> list[Recipe]:
    """Return the recipes whose source these pin, and those that they need, in building order."""
    downloads = {Download(pin.name, pin.version, pin.sha256) for pin in pins}
    pinned = [recipe for recipe in RECIPES.values() if recipe.source in downloads]
    needed = [need for recipe in pinned for need in recipe.needs]
    return [recipe for recipe in RECIPES.values() if recipe in pinned or recipe in needed]


def is_usable(recipe: Recipe) -> bool:
    return store.is_built(recipe) and all(map(store.is_built, recipe.needs))


def for_pin(pin: Pin) -> Wheel | None:
    """Describe a pinned package to the resolver without a download, if a recipe supplies it."""
    wheel = _supplied().get(pin.name)
    return (
        wheel if wheel and (str(wheel.version), wheel.sha256) == (pin.version, pin.sha256) else None
    )


def for_requirement(name: str, versions: SpecifierSet) -> Wheel | None:
    """Describe a required package to the resolver without a download, if a recipe supplies it."""
    wheel = _supplied().get(name)
    if wheel is None:
        return None
    if name not in RECIPES:  # A pure dependency. It is the recipe's only if that asks for it.
        asked = f"=={wheel.version}" in map(str, versions)
        return wheel if asked and wheel.version in versions else None
    if wheel.version not in versions:
        raise PackageError(
            f"Only {name} {wheel.version} can be built for the sandbox, not {name}{versions}."
        )
    return wheel


def _supplied() -> dict[str, Wheel]:
    wheels = {}
    for recipe in RECIPES.values():
        needs = (*(need.source for need in recipe.needs), *recipe.wheels)
        for download in (recipe.source, *recipe.wheels):
            requires = [
                Requirement(need.requirement) for need in needs if download is recipe.source
            ]
            wheels[download.name] = Wheel(
                store.folder_of(recipe),
                download.name,
                Version(download.version),
                download.sha256,
                (*requires,),
            )
    return wheels
