"""Finds the skills' folders under `skills/`, in category folders too."""

import logging
import os
from dataclasses import dataclass, field

from workbench.skills.model.folder import is_settled
from workbench.skills.model.skill import MANIFEST

_MAX_DEPTH = 4  # Of categories, one inside another.
_MAX_SEARCHED = 2000  # Folders that are no skill. A link may lead to a whole disk.

_log = logging.getLogger(__name__)


@dataclass
class Layout:
    """The folders as they were at one moment.

    A skill is named after its folder. One whose name is taken by a skill nearer the top is listed
    under its whole path, such as `finance/report`.
    """

    folders: dict[str, str] = field(default_factory=dict)  # Paths, by name.
    _changed: dict[str, int] = field(default_factory=dict)  # Of each folder that was searched.
    _settled: bool = True

    @classmethod
    def read(cls, root: str) -> "Layout":
        layout = cls()
        for path in sorted(layout._search(root, 0), key=lambda path: (path.count("/"), path)):
            name = path.rpartition("/")[2]
            layout.folders[path[len(root) + 1 :] if name in layout.folders else name] = path
        layout.folders = dict(sorted(layout.folders.items()))
        return layout

    def is_current(self) -> bool:
        """Return whether no skill has come or gone, at the cost of one stat for each category."""
        return self._settled and all(_changed(path) == ns for path, ns in self._changed.items())

    def _search(self, parent: str, depth: int) -> list[str]:
        self._changed[parent] = changed = _changed(parent)
        self._settled &= is_settled(changed)
        try:
            with os.scandir(parent) as listing:
                entries = list(listing)
            folders = [entry for entry in entries if entry.name[0] not in "._" and entry.is_dir()]
        except OSError as error:
            _log.debug("Skipped a folder of skills: %s", error.strerror)
            return []
        if depth and any(entry.name.lower() == MANIFEST.lower() for entry in entries):
            return [parent]
        found = []
        for folder in folders:
            if os.access(f"{folder.path}/{MANIFEST}", os.F_OK):
                found.append(folder.path)
                continue
            within_limits = depth <= _MAX_DEPTH and len(self._changed) < _MAX_SEARCHED
            inner = self._search(folder.path, depth + 1) if within_limits else []
            # A top folder with no skill in it is listed, so that its owner learns what it lacks.
            found += inner or ([] if depth else [folder.path])
        return found


def _changed(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
