"""Reads and writes the lock file, which says where each added skill came from. It is untrusted."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from workbench.errors import ConfigError
from workbench.files import write_atomically
from workbench.project.documents import parse_jsonc, read_config
from workbench.project.folders import Project
from workbench.skills.model.manifest import is_name
from workbench.skills.model.origin import Origin

NAME = "mcp-workbench-skills.lock"
VERSION = 1

_log = logging.getLogger(__name__)


def read(project: Project) -> dict[str, Origin]:
    path = project.root / NAME
    if not path.exists():
        return {}
    match parse_jsonc(read_config(path, limit_mb=8), NAME):
        case {"version": int(version)} if version > VERSION:
            raise ConfigError(f"{NAME} is from a newer mcp-workbench. Upgrade this one.")
        case {"version": int(), "skills": dict(skills)}:
            return {name: parse_entry(name, entry) for name, entry in skills.items()}
    raise ConfigError(f'{NAME} needs "version" and "skills". Restore it or delete it.')


def origins(project: Project) -> dict[str, Origin]:
    """Like `read`, but empty for a damaged file, which `add` and `update` report."""
    try:
        return read(project)
    except ConfigError as error:
        _log.info("Cannot read the skills' lock file: %s", error)
        return {}


def parse_entry(name: str, entry: Any) -> Origin:
    match entry:
        case {"source": str(source), "path": str(path), "digest": str(digest)} if is_name(name):
            ref, commit = entry.get("ref"), entry.get("commit")
            if source and isinstance(ref, str | None) and isinstance(commit, str | None):
                return Origin(source, ref, commit, path, digest)
    raise ConfigError(
        f'{NAME}: the entry "{name[:100]}" needs a skill\'s name, and text for "source", "path" '
        'and "digest". Restore it or delete it.'
    )


def change(project: Project, origins: Mapping[str, Origin | None]) -> None:
    """Set these entries. None removes one. The caller holds the lock on the skills."""
    before = read(project)
    after = {name: origin for name, origin in sorted({**before, **origins}.items()) if origin}
    if after != before:
        skills = {name: origin.to_json() for name, origin in after.items()}
        text = json.dumps({"version": VERSION, "skills": skills}, indent=2)
        write_atomically(project.root / NAME, text + "\n")
