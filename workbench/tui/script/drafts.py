"""Keeps the open scripts on disk, so that neither quitting nor a crash loses one.

Each app writes a file of its own, and holds a lock on it while it lives. At its start it takes
over the files whose apps have gone.
"""

import fcntl
import json
import os
from collections.abc import Sequence
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import private_folder, write_atomically
from workbench.project.folders import Project, user_data
from workbench.text import Json
from workbench.tui.script.document import Script

VERSION = 1


class Drafts:
    def __init__(self, project: Project) -> None:
        self.problems: list[str] = []
        self._project = project
        self._name = f"{os.urandom(6).hex()}.json"
        self._locks: dict[Path, int] = {}
        self._adopted: list[Path] = []
        self._written = ""

    @property
    def folder(self) -> Path:
        return private_folder(user_data() / "drafts" / self._project.key)

    def restore(self) -> list[Script]:
        """Those of the app that ended last come first."""
        found: list[Script] = []
        for path in sorted(self.folder.glob("*.json"), key=_age):
            if not self._lock(path):
                continue
            try:
                data = json.loads(path.read_bytes())
                if data["version"] != VERSION:
                    self.problems.append(f"{path} holds drafts of a newer version. Upgrade.")
                    continue
                scripts = [_script(it) for it in data["scripts"]]
            except FileNotFoundError:  # Another app has just taken it over.
                continue
            except (OSError, ValueError, LookupError, TypeError, AttributeError):
                self.problems.append(f"Cannot read the drafts in {path}. Mend or delete it.")
                continue
            self._adopted.append(path)
            seen = {(it.path or it.title, it.code) for it in found}
            found += [it for it in scripts if (it.path or it.title, it.code) not in seen]
        return found

    def keep(self, scripts: Sequence[Script]) -> None:
        text = json.dumps({"version": VERSION, "scripts": [_stored(it) for it in scripts]})
        if text != self._written:
            path = self.folder / self._name
            self._lock(path)
            write_atomically(path, text, private=True)
            self._written = text
        while self._adopted:  # Only now, when their scripts are safe in this app's file.
            old = self._adopted.pop()
            old.unlink(missing_ok=True)
            old.with_suffix(".lock").unlink(missing_ok=True)

    def close(self) -> None:
        while self._locks:
            os.close(self._locks.popitem()[1])

    def _lock(self, path: Path) -> bool:
        if path not in self._locks:
            try:
                handle = os.open(path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
            except OSError as error:
                raise StorageError(f"Cannot keep drafts at {path}: {error.strerror}.") from None
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(handle)
                return False
            self._locks[path] = handle
        return True


def _age(path: Path) -> float:
    try:
        return -path.stat().st_mtime
    except OSError:
        return 0


def _stored(script: Script) -> Json:
    return vars(script) | {"path": script.path and str(script.path)}


def _script(data: Json) -> Script:
    row, column = data["cursor"]
    return Script(
        str(data["title"]),
        str(data["code"]),
        str(data["saved"]),
        Path(data["path"]) if data["path"] else None,
        dict(data["args"]),
        {int(line): str(condition) for line, condition in data["breakpoints"].items()},
        (int(row), int(column)),
        data["recording"],
        bool(data.get("in_sight")),
    )
