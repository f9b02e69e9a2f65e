"""Keeps a project's skill summaries on disk, so that a new process parses only what has changed.

The file is in the user's cache, where no commit can write. No code is ever run from it.
"""

import hashlib
import json
import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import write_atomically
from workbench.project.folders import Project, user_cache
from workbench.skills.model.folder import Stamp, is_settled
from workbench.skills.model.summary import SkillSummary
from workbench.version import __version__

_FORMAT = f"{__version__}/1"

_log = logging.getLogger(__name__)


class SummaryCache:
    """Maps folders to summaries, read on first use. A library owns it; any thread may use it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._unsaved = False

    def get(self, folder: str, stamp: Stamp) -> SkillSummary | None:
        key, summary = self._rows.get(folder, ("", None))
        return summary if key == _key(stamp) else None

    def last(self, folder: str) -> SkillSummary | None:
        """Return the summary as it was last read, whatever is on disk now."""
        return self._rows.get(folder, ("", None))[1]

    def put(self, stamp: Stamp, summary: SkillSummary) -> None:
        # A skill may be invalid for a reason that its stamp does not show.
        lasting = not summary.problem and all(is_settled(file[1]) for file in stamp)
        self._rows[summary.path] = _key(stamp) if lasting else "", summary
        self._unsaved |= lasting

    def save(self, folders: Iterable[str]) -> None:
        """Write these folders' summaries, if any is new."""
        if not self._unsaved:
            return
        self._unsaved = False
        rows = {folder: self._rows[folder] for folder in folders if folder in self._rows}
        try:
            text = json.dumps({"format": _FORMAT, "skills": rows})
            write_atomically(self._path(), text, private=True)
        except StorageError as error:
            _log.info("Could not cache the skill summaries: %s", error)

    @cached_property
    def _rows(self) -> dict[str, tuple[str, SkillSummary]]:
        """The key of each folder's stamp, and its summary."""
        try:
            stored = json.loads(self._path().read_bytes())
            rows = stored["skills"] if stored["format"] == _FORMAT else {}
            return {folder: (key, SkillSummary(*row)) for folder, (key, row) in rows.items()}
        except (OSError, StorageError, ValueError, LookupError, TypeError, AttributeError) as error:
            _log.debug("No cached skill summaries: %s", type(error).__name__)
            return {}

    def _path(self) -> Path:
        return user_cache() / "skills" / f"{self._project.key}.json"


def _key(stamp: Stamp) -> str:
    return hashlib.blake2b(ascii(stamp).encode(), digest_size=12).hexdigest()
