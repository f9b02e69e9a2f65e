"""Approves skills, and keeps a copy of each approved version to compare with or go back to."""

import json
import logging
from pathlib import Path

from workbench.errors import ConfigError
from workbench.files import write_atomically
from workbench.project.folders import user_data
from workbench.skills.model.origin import Origin
from workbench.skills.model.results import Changes
from workbench.skills.model.skill import Skill
from workbench.skills.store import lockfile
from workbench.skills.store.diff import changes_between
from workbench.skills.store.library import Library
from workbench.skills.store.transaction import KIND

_log = logging.getLogger(__name__)
_COPY_VERSION = 1


def approve(library: Library, skill: Skill) -> None:
    """Approve this content only. Keep a copy, to show later what has changed."""
    keep_copy(library, skill)
    library.trust.approve(KIND, skill.name, skill.digest)


def since_approval(library: Library, skill: Skill) -> Changes | None:
    """Compare a draft with the copy that was kept when it was last approved, if there is one."""
    if skill.approved:
        return None
    old = last_approved(library, skill)
    return changes_between(old, skill) if old else None


def last_approved(library: Library, skill: Skill) -> Skill | None:
    """Return the version that the user last approved, if its copy is whole."""
    return approved_copy(library, skill)[0]


def approved_copy(library: Library, skill: Skill) -> tuple[Skill | None, Origin | None]:
    """Return the last approved version, and the lock file's entry as it was then."""
    try:
        stored = json.loads(_copy_path(library, skill).read_bytes())
        files = {name: text.encode("latin-1") for name, text in stored["files"].items()}
        old = Skill.of(skill.path, files, stored.get("modes", skill.modes))
        origin = stored.get("origin") and lockfile.parse_entry(skill.name, stored["origin"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError, ConfigError) as error:
        _log.debug("No approved copy of %s: %s", skill.name, type(error).__name__)
        return None, None
    return (old, origin) if old.digest == library.trust.approved(KIND, skill.name) else (None, None)


def keep_copy(library: Library, skill: Skill) -> None:
    texts = {name: data.decode("latin-1") for name, data in skill.files.items()}
    copy = {"version": _COPY_VERSION, "files": texts, "modes": skill.modes}
    if origin := lockfile.origins(library.project).get(skill.name):
        copy["origin"] = origin.to_json()
    write_atomically(_copy_path(library, skill), json.dumps(copy), private=True)


def _copy_path(library: Library, skill: Skill) -> Path:
    return user_data() / "approved-skills" / library.project.key / f"{skill.name}.json"
