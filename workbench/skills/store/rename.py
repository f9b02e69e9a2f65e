"""Renames a skill, also in the project's other skills."""

import re

from workbench.errors import WorkbenchError
from workbench.skills.model.manifest import checked_name
from workbench.skills.model.results import EditResult
from workbench.skills.model.skill import Skill, case_file, module_of, script_of
from workbench.skills.store import writes
from workbench.skills.store.library import Library
from workbench.skills.store.writes import Edit
from workbench.text import decode, encode_like


def rename(library: Library, skill: Skill, name: str) -> EditResult:
    """Rename a skill, and update the project's skills that import it or name it as replacement."""
    old, new = skill.module, module_of(checked_name(name))
    named = rf"(?m)(?:(?<=^# )|(?<=skills run )){re.escape(skill.name)}(?![\w-])"
    body = re.sub(named, name, skill.manifest.body)
    body = re.sub(rf"(?<=from skills import ){old}\b|\b{old}(?=\.run\b)", new, body)
    own: dict[str, bytes | None] = {
        **skill.manifest_with({}, name=name, body=body),
        **_reimported(skill, old, new, tests_only=True),
    }
    if skill.source is not None and script_of(name) != skill.script:
        if script_of(name) in skill.files:
            raise WorkbenchError(f'"{skill.name}" holds a {script_of(name)}. Choose another name.')
        own |= {script_of(name): skill.files[skill.script], skill.script: None}
    callers = []
    for other in (s for s in library.own() if s.name != skill.name and not s.problem):
        changed = _reimported(other, old, new, tests_only=False)
        if other.replacement == skill.name:
            changed |= other.manifest_with({"replaced-by": name})
        callers += [Edit(other, other.name, changed)] if changed else []
    moved = writes.move(library, Edit(skill, name, own), callers)
    return EditResult(moved, tuple(f'"{caller.name}" now uses the new name.' for caller in callers))


def _reimported(skill: Skill, old: str, new: str, *, tests_only: bool) -> dict[str, bytes]:
    """Rewrite the skill's imports. The old name stays as an alias, so no other line changes."""

    def in_import(match: re.Match[str]) -> str:
        aliased = re.sub(rf"(?<!as )\b{old}\b(?! +as\b)", f"{new} as {old}", match[2])
        return match[1] + re.sub(rf"(?<!as )\b{old}(?= +as\b)", new, aliased)

    changed: dict[str, bytes] = {}
    names = [case_file(case) for case in skill.cases]
    names += [] if tests_only or skill.source is None else [skill.script]
    for name in names:
        try:
            before = decode(skill.files[name], name)
        except WorkbenchError:  # A test that cannot be read, as `skills check` reports.
            continue
        after = re.sub(r"(from skills import )(\([^)]*|[\w, ]*)", in_import, before)
        after = re.sub(rf"\bskills\.{old}\b", f"skills.{new}", after)
        changed |= {name: encode_like(skill.files[name], after)} if after != before else {}
    return changed
