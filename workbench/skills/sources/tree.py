"""A source's files, listed at once and read on demand. `FolderTree` is that of a local folder."""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from workbench.errors import WorkbenchError
from workbench.threads import in_thread

MAX_ENTRIES = 200_000
NOT_SEARCHED = frozenset({".git", ".venv", ".mcp-workbench", "node_modules", "__pycache__"})


class FileInfo(NamedTuple):
    mode: int  # As `stat` gives it, with the kind of file.
    size: int


@dataclass
class Tree:
    source: str  # As the lock file names it.
    name: str  # For a skill at its top that does not name itself.
    files: Mapping[str, FileInfo] = field(repr=False)  # By path, links included.
    commit: str | None = None
    ref: str | None = None

    async def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        """Return each file's content, and each link's target."""
        raise NotImplementedError


class FolderTree(Tree):
    def __init__(self, source: str, root: Path, commit: str | None) -> None:
        super().__init__(source, root.name, _walk(root), commit)
        self._root = root

    async def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        return await in_thread(lambda: {path: self._read(path) for path in paths})

    def _read(self, path: str) -> bytes:
        try:
            if stat.S_ISLNK(self.files[path].mode):
                return os.fsencode(os.readlink(self._root / path))
            return (self._root / path).read_bytes()
        except OSError as error:
            raise WorkbenchError(f"Cannot read {error.filename}: {error.strerror}.") from None


def too_many_files(source: str) -> WorkbenchError:
    return WorkbenchError(
        f"{source} holds more than {MAX_ENTRIES:,} files. Give the folder that has the skills."
    )


def _walk(root: Path) -> dict[str, FileInfo]:
    files, folders = {}, [""]
    try:
        for folder in folders:
            with os.scandir(root / folder) as entries:
                for entry in (entry for entry in entries if entry.name not in NOT_SEARCHED):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    else:
                        info = entry.stat(follow_symlinks=False)
                        files[folder + entry.name] = FileInfo(info.st_mode, info.st_size)
            if len(files) + len(folders) > MAX_ENTRIES:
                raise too_many_files(str(root))
    except OSError as error:
        raise WorkbenchError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return files
