"""Brings a skill's SKILL.md up to date with its code and its tests."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from workbench.catalog.catalog import Catalog
from workbench.catalog.tools.names import python_name
from workbench.errors import WorkbenchError
from workbench.skills.drift import packages, pins
from workbench.skills.model.cases import Case, read_case
from workbench.skills.model.folder import Files
from workbench.skills.model.manifest import Manifest
from workbench.skills.model.skill import PACKAGES, Skill
from workbench.skills.promote import skill_md
from workbench.skills.promote.skill_md import PARAMETERS, RETURNS, Parts
from workbench.skills.store import approvals
from workbench.skills.store.library import Library
from workbench.skills.testing.runner import SkillTestRunner
from workbench.text import Json

_MAX_CASES_TRIED = 5


@dataclass
class ManifestFollower:
    _library: Library
    _runner: SkillTestRunner
    _catalog: Catalog
    _scrub: Callable[[str], str]

    async def follow(self, old: Skill, new: Skill) -> tuple[Files, list[str]]:
        """Return the new SKILL.md by its file name, unless it stays the same, and any notes."""
        if new.problem or new.source is None:
            return {}, []
        manifest, notes = new.manifest, list[str]()
        if skill_md.sections_of(manifest.body).keys() & {PARAMETERS, RETURNS, skill_md.EXAMPLE}:
            manifest, notes = rewritten(self._library, old, manifest, await self._parts(new))
        if new.source != old.source:
            imports = await packages.imports_of(new.source, self._runner)
            if listed := packages.to_declare(new, imports, self._library.project):
                same = listed == manifest.value_of(PACKAGES)
                manifest = manifest if same else manifest.with_metadata({PACKAGES: listed})
        if manifest == new.manifest:
            return {}, notes
        return new.manifest_with(manifest.metadata, body=manifest.body), notes

    async def _parts(self, skill: Skill) -> Parts:
        """Write the parts from the first case for which the code returns a value."""
        cases = _plain_cases(skill)
        args = cases[0].args if cases else {}
        outcome: Json | None = None
        called = [call["tool"] for case in cases[:1] for call in case.calls]
        for case in cases[:_MAX_CASES_TRIED]:
            result = await self._runner.run_case(skill.code(), case, lenient=True)
            if not (result.error or result.missing or result.value in ([], {})):
                args, outcome = case.args, result.outcome(case)
                called = [call["tool"] for call in result.calls]
                break
        uses = pins.tool_uses(await self._runner.read_uses(skill.source or ""), self._catalog)
        tools = tool_list(self._catalog, (use.tool for use in uses), called, skill.pins)
        return skill_md.parts_for(skill.name, skill.signature, args, outcome, tools, self._scrub)


def tool_list(
    catalog: Catalog, named: Iterable[str], called: Iterable[str], pinned: Iterable[str] = ()
) -> list[str]:
    """List each tool once: by its id as called, else as pinned, else as the code spells it."""

    def key(tool: str) -> str:
        return python_name(catalog.real_id(tool))

    spelled = {key(tool): tool for tool in pinned}
    listed = {key(tool): spelled.get(key(tool), tool) for tool in named}
    return sorted((listed | {key(tool): tool for tool in called}).values())


def rewritten(
    library: Library, old: Skill, manifest: Manifest, parts: Parts
) -> tuple[Manifest, list[str]]:
    """Put these parts in place of the generated ones. A note names what may now be out of date."""
    earlier = earlier_hashes(library, old)
    generated = skill_md.generated_parts(manifest, earlier)
    notes = []
    for title in sorted({PARAMETERS, RETURNS} & skill_md.sections_of(manifest.body).keys()):
        if title in generated and title not in parts:
            notes.append(
                f'No test gets a result from the code, so "{title}" in SKILL.md is as before.'
            )
        elif title in parts and title not in generated:  # noqa: SIM102
            if not skill_md.hashes_of({title: parts[title]}) <= earlier:
                notes.append(f'"{title}" in SKILL.md was written by hand. Check that it holds.')
    return skill_md.rewritten(manifest, parts, earlier), notes


def earlier_hashes(library: Library, old: Skill) -> set[str]:
    """Hash what promotion writes for the earlier code. The first release stored no hashes."""
    hashes = set()
    for skill in filter(None, [old, approvals.last_approved(library, old)]):
        hashes |= skill_md.hashes_of(skill_md.run_parts(skill.description, None))
        for case in _plain_cases(skill) or [Case()]:
            outcome = case.expected or None
            parts = skill_md.parts_for(skill.name, skill.signature, case.args, outcome, skill.tools)
            hashes |= skill_md.hashes_of(parts)
    return hashes


def _plain_cases(skill: Skill) -> Sequence[Case]:
    """Return the cases that call run() and expect no error. That of the last promotion is first."""

    def order(name: str) -> tuple[list[int], bool]:
        version = re.fullmatch(r"version((?:-\d{1,9})+)", name)
        return [*map(int, version[1].split("-")[1:])] if version else [], name == "first-run"

    cases = []
    for name in sorted(skill.cases, key=order, reverse=True):
        with contextlib.suppress(WorkbenchError):
            cases.append(read_case(skill, name))
    return [case for case in cases if case.script is None and "error" not in case.expected]
