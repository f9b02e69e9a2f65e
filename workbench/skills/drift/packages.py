"""Compares the packages that a skill declares or imports with those that the project has."""

import re
import shlex
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

from workbench.errors import WorkbenchError
from workbench.packages.lockfile import canonical, read_pins
from workbench.packages.resolver import applies
from workbench.project.folders import Project
from workbench.skills.drift.issue import ERROR, Issue
from workbench.skills.model.skill import PACKAGES, Skill
from workbench.skills.testing.runner import SkillTestRunner

# Names with extras and versions, separated by commas or spaces: `a>=1,<2 b[c], d == 3`.
_LISTED = re.compile(r"[^\s,<>=!~\[]+(?:\[[^\]]*\])?(?:[\s,]*[<>=!~]+\s*[^\s,]+)*")
_SCRIPT_BLOCK = re.compile(r"(?m)^# /// script\n((?:#(?: .*)?\n)*?)# ///$")  # PEP 723
_IMPORTED = re.compile(r"\bfrom\s+(\w+)[\w.]*\s+import\b|\bimport\s+([\w., ]+)")
_ALWAYS_THERE = {*sys.stdlib_module_names, "sandbox", "servers", "skills"}
_PACKAGE_OF = {  # Well-known packages that are not named after their module.
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "markdown_it": "markdown-it-py",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Import:
    module: str
    line: int
    found: bool  # The sandbox can import it.
    packages: list[str]  # Those of the project that hold it.


async def imports_of(source: str, runner: SkillTestRunner) -> list[Import]:
    """Return what the code needs from outside the standard library."""
    named = (one or several for one, several in _IMPORTED.findall(source))
    modules = (re.split(r"[. ]", item.strip())[0] for names in named for item in names.split(","))
    if _ALWAYS_THERE.issuperset(modules):  # Most skills need no sandbox to tell.
        return []
    return [Import(**fields) for fields in await runner.analyze("imports", "packages", code=source)]


def to_declare(skill: Skill, imports: list[Import], project: Project) -> str | None:
    """Return the skill's list of packages, with those added that its code now imports."""
    listed = skill.manifest.value_of(PACKAGES)
    known = {canonical(re.split(r"[^\w.-]", text)[0]) for text in _declared(skill)}
    pinned = read_pins(project.packages_file) if imports else {}
    names = (canonical(name) for needed in imports for name in needed.packages or [needed.module])
    new = sorted({name for name in names if name in pinned} - known)
    return " ".join([listed, *new]).strip() or None


async def issues(skill: Skill, runner: SkillTestRunner, project: Project) -> list[Issue]:
    try:
        imports, declared = await imports_of(skill.source or "", runner), _declared(skill)
        return list(_issues(skill, imports, declared, project))
    except WorkbenchError as error:
        return [Issue(ERROR, None, f"Its packages cannot be checked. {error}")]


def _issues(
    skill: Skill, imports: list[Import], declared: list[str], project: Project
) -> Iterator[Issue]:
    pinned = read_pins(project.packages_file) if declared else {}
    lacking = set()
    for text in declared:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            yield Issue(ERROR, None, f'It declares "{text[:100]}", which is not a package\'s name.')
            continue
        name, pin = canonical(wanted.name), pinned.get(canonical(wanted.name))
        if not applies(wanted):
            continue
        if pin is None or not wanted.specifier.contains(pin.version, prereleases=True):
            lacking.add(name)
            wanted.url = wanted.marker = None  # A skill must not choose where a wheel comes from.
            state = f"the project has {pin.version}" if pin else "the project lacks it"
            yield Issue(ERROR, None, f"It needs the package {wanted}, but {state}. {_add(wanted)}")
    yield from _undeclared(skill, imports, lacking)


def _undeclared(skill: Skill, imports: list[Import], lacking: set[str]) -> Iterator[Issue]:
    for needed in (needed for needed in imports if not needed.found):
        name = _PACKAGE_OF.get(needed.module, canonical(needed.module))
        if f"scripts/{needed.module}.py" in skill.files:
            own = f"It imports its own {needed.module}.py, but only one script is loaded."
            yield Issue(ERROR, needed.line, own)
        elif name not in lacking:
            unless = " A package that it declares may hold it, though." * bool(lacking)
            lack = f"It imports {needed.module}, which the project lacks."
            yield Issue(ERROR, needed.line, f"{lack} {_add(name)}{unless}")


def _declared(skill: Skill) -> list[str]:
    """Return the requirements in SKILL.md's metadata, and in the script's inline metadata."""
    declared: list[str] = _LISTED.findall(skill.manifest.value_of(PACKAGES))
    if block := _SCRIPT_BLOCK.search(skill.source or ""):
        try:
            listed = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1][:10_000])).get(
                "dependencies", []
            )
        except (ValueError, RecursionError) as error:
            raise WorkbenchError(f"The `/// script` block is not valid TOML: {error}.") from None
        declared += map(str, listed if isinstance(listed, list) else [listed])
    return declared


def _add(requirement: object) -> str:
    return f"Run `mcp-workbench packages add {shlex.quote(str(requirement))}`."
