"""Every change to skills/, and to what the user has approved, goes through here."""

import contextlib
import difflib
import json
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import StorageError, WorkbenchError
from workbench.files import write_atomically
from workbench.project.editing import locked
from workbench.project.folders import user_data
from workbench.skills import folder, signature
from workbench.skills.folder import Files
from workbench.skills.library import KIND, Library
from workbench.skills.skill import Skill

_COPY_VERSION = 1
_LARGEST_COMPARED = 256 * 1024


@dataclass(frozen=True)
class Changes:
    diff: str = ""
    breaking: tuple[str, ...] = ()


def changes(old: Skill, new: Skill) -> Changes:
    parts = []
    for name in sorted({*old.files, *new.files}, key=lambda it: (it != new.script, it)):
        before, after = old.files.get(name), new.files.get(name)
        if before == after:
            continue
        if name.startswith("tests/") or len(before or b"") + len(after or b"") > _LARGEST_COMPARED:
            verb = "added" if before is None else "removed" if after is None else "changed"
            parts.append(f"{name}: {verb}")
        else:
            was, now = ((it or b"").decode(errors="replace").splitlines() for it in (before, after))
            parts += difflib.unified_diff(was, now, f"a/{name}", f"b/{name}", lineterm="")
    breaking = [] if new.problem else signature.breaking_changes(old.signature, new.signature)
    return Changes("\n".join(parts), tuple(breaking))


def add(library: Library, name: str, files: Files, *, approved: bool, over: Skill | None) -> Skill:
    """Write a whole skill. `over` is what the caller saw under that name, and agreed to replace."""
    path = library.project.skills / name
    with _locked(library):
        now = library.find(name)
        if (now and now.digest) != (over and over.digest) or (not now and os.path.lexists(path)):
            raise WorkbenchError(f'"{name}" has just been taken or changed. Look at it first.')
        replacing = os.path.lexists(path)
        if over and library.owns(over):
            if over.name != name:
                raise WorkbenchError(f'"{name}" would be imported as "{over.name}" is. Rename one.')
            _keep_former(library, over)
        folder.write_folder(path, files, replacing=replacing)
        if approved:
            approve(library, Skill.of(path, files))
        else:
            library.trust.revoke(KIND, name)
    return library.get(name)


def update(library: Library, skill: Skill, changed: Files, *, approved: bool) -> Skill:
    """Write some of a skill's files, unless it has changed since it was read."""
    require_own(library, skill)
    with _locked(library):
        if library.get(skill.name).digest != skill.digest:
            raise WorkbenchError(
                f'"{skill.name}" was changed meanwhile. Look at it, and try again.'
            )
        for name in changed:
            if not (skill.path / name).parent.resolve().is_relative_to(skill.path.resolve()):
                raise WorkbenchError(f"{skill.path / name} leads out of the skill's folder.")
        for name, content in changed.items():
            write_atomically(skill.path / name, content)
        if approved:
            approve(library, Skill.of(skill.path, {**skill.files, **changed}))
    return library.get(skill.name)


def move(library: Library, skill: Skill, name: str, changed: Files, gone: str) -> Skill:
    """Rename the folder with all that it holds, hidden files and links included."""
    require_own(library, skill)
    path = library.project.skills / name
    with _locked(library):
        if library.find(name) not in (None, skill) or os.path.lexists(path):
            raise WorkbenchError(f'A skill "{name}" exists already. Choose another name.')
        _keep_former(library, skill)
        try:
            skill.path.rename(path)
            for each, content in changed.items():
                write_atomically(path / each, content)
            if gone not in changed:
                (path / gone).unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot rename {skill.path}: {error.strerror}.") from None
        kept = {each: it for each, it in skill.files.items() if each != gone}
        if skill.approved:
            approve(library, Skill.of(path, {**kept, **changed}))
        library.trust.revoke(KIND, skill.name)
    return library.get(name)


def remove(library: Library, skill: Skill) -> Path:
    """Gives the place of a copy."""
    require_own(library, skill)
    with _locked(library):
        kept = _former_path(library, skill)
        try:
            kept.parent.mkdir(exist_ok=True)
            shutil.move(skill.path, kept)
        except OSError as error:
            raise StorageError(f"Cannot delete {skill.path}: {error.strerror}.") from None
        library.trust.revoke(KIND, skill.name)
    return kept


def approve(library: Library, skill: Skill) -> None:
    """The approval is for this content alone. A copy is kept, to show later what has changed."""
    texts = {name: it.decode("latin-1") for name, it in skill.files.items()}
    copy = json.dumps({"version": _COPY_VERSION, "files": texts})
    write_atomically(_copy_path(library, skill), copy, private=True)
    library.trust.approve(KIND, skill.name, skill.digest)


def as_approved(library: Library, skill: Skill) -> Skill | None:
    """The skill as it was when last approved."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        texts = json.loads(_copy_path(library, skill).read_bytes())["files"]
        copy = Skill.of(skill.path, {name: it.encode("latin-1") for name, it in texts.items()})
        if copy.digest == library.trust.approved(KIND, skill.name):
            return copy
    return None


def require_own(library: Library, skill: Skill) -> None:
    if not library.owns(skill):
        raise WorkbenchError(
            f'"{skill.name}" is bundled with mcp-workbench. To change it, first make it the '
            f"project's own: `mcp-workbench skills copy {skill.name}`."
        )


def _locked(library: Library) -> contextlib.AbstractContextManager[None]:
    return locked(f"skills-{library.project.key}")


def _copy_path(library: Library, skill: Skill) -> Path:
    return user_data() / "approved-skills" / library.project.key / f"{skill.name}.json"


def _former_path(library: Library, skill: Skill) -> Path:
    moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return library.project.state() / "former-skills" / f"{skill.name}-{moment}"


def _keep_former(library: Library, skill: Skill) -> None:
    try:
        shutil.copytree(skill.path, _former_path(library, skill), symlinks=True)
    except OSError as error:
        raise StorageError(f"Cannot keep a copy of {skill.path}: {error}.") from None
