"""Makes every change to skills/, with a backup of what it replaces."""

import logging
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import StorageError, WorkbenchError
from workbench.skills.model import folder
from workbench.skills.model.skill import Skill
from workbench.skills.store import lockfile
from workbench.skills.store.approvals import approve, approved_copy, keep_copy
from workbench.skills.store.library import Library
from workbench.skills.store.transaction import KIND, Change

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Edit:
    """A skill's next name, and new content for some of its files. None deletes a file."""

    skill: Skill
    name: str
    changed: Mapping[str, bytes | None]

    def result(self) -> Skill:
        files = {k: v for k, v in {**self.skill.files, **self.changed}.items() if v is not None}
        return Skill.of(self.skill.path.with_name(self.name), files, self.skill.modes)


def add(library: Library, skill: Skill, *, approved: bool, over: Skill | None) -> Skill:
    """Write a whole skill. `over` is the version that the caller agreed to replace, if any."""
    with library.transactions.locked(), writing(library, skill, over):
        if approved:
            approve(library, skill)
        elif not over:
            library.trust.revoke(KIND, skill.name)
    return library.get(skill.name)


def writing(library: Library, skill: Skill, over: Skill | None) -> AbstractContextManager[None]:
    """Write a skill's folder, and undo that if the block raises. The caller holds the lock."""
    name, now, path = skill.name, library.find(skill.name), library.project.skills / skill.name
    if (now and now.digest) != (over and over.digest):
        raise WorkbenchError(f'"{name}" has just been taken or changed. Look at it first.')
    if over and library.owns(over):
        if over.name != name:
            raise WorkbenchError(f'"{name}" would be imported as "{over.name}" is. Rename one.')
        _keep_former(library, over)
        path = over.path
    elif os.path.lexists(path):
        raise WorkbenchError(f"{path} exists already. Move it, or choose another name.")
    editable = {file: mode | 0o600 for file, mode in skill.modes.items()}
    return folder.writing_folder(path, skill.files, editable, keep_hidden=True)


def update(library: Library, skill: Skill, changed: Mapping[str, bytes | None]) -> Skill:
    """Write some of a skill's files, or delete one given None. It stays approved if it was."""
    with library.transactions.locked():
        _rewrite(library, [Edit(skill, skill.name, changed)])
    return library.get(skill.name)


def move(library: Library, renamed: Edit, callers: Sequence[Edit]) -> Skill:
    """Rename the folder, hidden files and links included, and change its callers with it."""
    skill, name = renamed.skill, renamed.name
    with library.transactions.locked():
        if library.find(name) not in (None, skill) or os.path.lexists(skill.path.with_name(name)):
            raise WorkbenchError(f'A skill "{name}" exists already. Choose another name.')
        lockfile.read(library.project)  # It raises, if at all, before anything has changed.
        _keep_former(library, skill)
        _rewrite(library, [renamed, *callers])
        lockfile.change(library.project, {skill.name: None})
    return library.get(name)


def _rewrite(library: Library, edits: Sequence[Edit]) -> None:
    for edit in edits:
        _check_editable(library, edit)
    approved = [edit.result() for edit in edits if edit.skill.approved]
    moved = [edit for edit in edits if edit.name != edit.skill.name]
    revoked = {name: None for edit in moved for name in (edit.skill.name, edit.name)}
    files = {edit.skill.path / name: new for edit in edits for name, new in edit.changed.items()}
    moves = {edit.skill.path: edit.skill.path.with_name(edit.name) for edit in moved}
    approvals = revoked | {skill.name: skill.digest for skill in approved}
    library.transactions.commit(Change(files, moves, approvals))
    for skill in approved:
        try:
            keep_copy(library, skill)
        except StorageError:  # The change stands; a later one shows no diff.
            _log.info("Cannot keep the approved copy of %s", skill.name)


def _check_editable(library: Library, edit: Edit) -> None:
    skill = edit.skill
    if library.get(skill.name).digest != skill.digest:
        raise WorkbenchError(f'"{skill.name}" was changed meanwhile. Look at it, and try again.')
    for name in edit.changed:
        if not (skill.path / name).parent.resolve().is_relative_to(skill.path.resolve()):
            raise WorkbenchError(f"{skill.path / name} leads out of the skill's folder.")


def remove(library: Library, skill: Skill) -> Path:
    """Move a skill to the project's backups, and return its path there."""
    with library.transactions.locked():
        lockfile.read(library.project)  # It raises, if at all, before anything has changed.
        kept = _former_path(library, skill)
        try:
            kept.parent.mkdir(exist_ok=True)
            shutil.move(skill.path, kept)
        except OSError as error:
            raise StorageError(f"Cannot delete {skill.path}: {error.strerror}.") from None
        library.trust.revoke(KIND, skill.name)
        lockfile.change(library.project, {skill.name: None})
    return kept


def revert(library: Library, skill: Skill) -> Skill:
    """Put the last approved version back, with the lock file's entry as it was then."""
    old, origin = approved_copy(library, skill)
    if skill.approved:
        raise WorkbenchError(f'"{skill.name}" is the approved version already.')
    if old is None:
        raise WorkbenchError(f'"{skill.name}" has no approved version to go back to.')
    with library.transactions.locked(), writing(library, old, skill):
        lockfile.change(library.project, {skill.name: origin})
    return library.get(skill.name)


def _former_path(library: Library, skill: Skill) -> Path:
    moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return library.project.state() / "former-skills" / f"{skill.path.name}-{moment}"


def _keep_former(library: Library, skill: Skill) -> None:
    try:
        shutil.copytree(skill.path, _former_path(library, skill), symlinks=True)
    except OSError as error:
        raise StorageError(f"Cannot keep a copy of {skill.path}: {error}.") from None
