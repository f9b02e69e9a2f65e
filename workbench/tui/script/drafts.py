"""Keeps the open scripts on disk, so that neither quitting nor a crash loses one.

Each app writes its own file, and locks it while it runs. At start-up it takes over the files of
apps that have ended. A clean exit removes the lock file, so that the next app can draw its first
frame without importing `filelock`, which is slow to load.
"""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import private_folder, read_store, write_atomically
from workbench.project.folders import Project, user_data
from workbench.text import Json
from workbench.tui.script.document import Script

VERSION = 1


class Drafts:
    def __init__(self, project: Project) -> None:
        self.problems: list[str] = []
        self._project = project
        self._name = f"{os.urandom(6).hex()}.json"
        self._locks = contextlib.ExitStack()
        self._locked: set[Path] = set()
        self._adopted: list[Path] = []
        self._written = ""

    @property
    def folder(self) -> Path:
        return private_folder(user_data() / "drafts" / self._project.key)

    def restore(self) -> list[Script]:
        """Return the scripts of apps that have ended, the most recent app's first."""
        restored: list[Script] = []
        for path in sorted(self.folder.glob("*.json"), key=_newest_first):
            if path.with_suffix(".lock").exists() and not self._lock(path):
                continue
            try:
                scripts = read_store(path, VERSION, _scripts, "Mend these drafts, or delete them.")
            except StorageError as error:
                self.problems.append(str(error))
                continue
            if scripts is None:  # Another app has just taken it over.
                continue
            self._adopted.append(path)
            seen = {(script.path or script.title, script.code) for script in restored}
            restored += [
                script
                for script in scripts
                if (script.path or script.title, script.code) not in seen
            ]
        return restored

    def keep(self, scripts: Sequence[Script]) -> None:
        text = json.dumps({"version": VERSION, "scripts": [_stored(script) for script in scripts]})
        if text != self._written:
            path = self.folder / self._name
            self._lock(path)
            write_atomically(path, text, private=True)
            self._written = text
        while self._adopted:  # Their scripts are safe in this app's file by here.
            old = self._adopted.pop()
            _remove(old)
            _remove(old.with_suffix(".lock"))

    def close(self) -> None:
        self._locks.close()
        self._locked.clear()

    def _lock(self, path: Path) -> bool:
        """Lock a drafts file until `close`. Return False if another app has it."""
        from filelock import FileLock, Timeout

        if path not in self._locked:
            lock_file = path.with_suffix(".lock")
            try:
                self._locks.enter_context(FileLock(lock_file, timeout=0, mode=0o600))
            except Timeout:
                return False
            except OSError as error:
                raise StorageError(f"Cannot keep drafts at {path}: {error.strerror}.") from None
            self._locks.callback(_remove, lock_file)
            self._locked.add(path)
        return True


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # A file left behind is taken over again, and merged.
        path.unlink()


def _newest_first(path: Path) -> float:
    try:
        return -path.stat().st_mtime
    except OSError:
        return 0


def _stored(script: Script) -> Json:
    return vars(script) | {"path": script.path and str(script.path)}


def _scripts(stored: Json) -> list[Script]:
    return [_script(entry) for entry in stored["scripts"]]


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
        data.get("skill"),
        data.get("case"),
    )
