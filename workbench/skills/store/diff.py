"""Compares two versions of a skill: their files, and what would break callers."""

import contextlib
import difflib
import re

from workbench.errors import WorkbenchError
from workbench.skills.model import signature
from workbench.skills.model.cases import read_case
from workbench.skills.model.results import Changes
from workbench.skills.model.skill import Skill
from workbench.text import encoding_of

_LARGEST_COMPARED = 256 * 1024


def changes_between(old: Skill, new: Skill) -> Changes:
    parts = []
    for name in sorted({*old.files, *new.files}, key=lambda file: (file != new.script, file)):
        before, after = old.files.get(name), new.files.get(name)
        if before == after:
            continue
        verb = "added" if before is None else "removed" if after is None else "changed"
        parts += _diff(name, before or b"", after or b"") or [f"{name}: {verb}"]
    breaking = [] if new.problem else signature.breaking_changes(old.signature, new.signature)
    breaking += [f'run() no longer returns the key "{key}".' for key in _keys_gone(old, new)]
    return Changes("\n".join(parts), tuple(breaking))


def _diff(name: str, before: bytes, after: bytes) -> list[str]:
    """Return the lines of a unified diff: none for a test, or a large or binary file."""
    if name.startswith("tests/") or len(before) + len(after) > _LARGEST_COMPARED:
        return []
    was, now = (data.decode(encoding_of(data), "replace") for data in (before, after))
    if "\0" in was + now:
        return []
    lines = was.splitlines(), now.splitlines()
    return list(difflib.unified_diff(*lines, f"a/{name}", f"b/{name}", lineterm=""))


def _keys_gone(old: Skill, new: Skill) -> list[str]:
    """Return the keys of its tests' values that the old code names and the new code does not."""
    if not (old.source and new.source) or old.source == new.source:
        return []
    keys: set[str] = set()
    for name in old.cases:
        with contextlib.suppress(WorkbenchError):
            value = read_case(old, name).expected.get("value")
            rows = value[:1] if isinstance(value, list) else [value]
            keys.update(key for row in rows if isinstance(row, dict) for key in row)
    return sorted(
        key
        for key in keys
        if re.search(rf"""["']{re.escape(key)}["']\s*:""", old.source)
        and not re.search(rf"(?<!\w){re.escape(key)}(?!\w)", new.source)
    )
