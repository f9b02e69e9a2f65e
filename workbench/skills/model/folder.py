"""Reads, hashes and atomically writes the files of a skill's folder."""

import contextlib
import hashlib
import logging
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from workbench.errors import StorageError, WorkbenchError
from workbench.files import MB

Files = Mapping[str, bytes]  # By path inside the folder.
Modes = Mapping[str, int]  # Permission bits, by the same paths.
Stamp = tuple[tuple[str, int, int, int], ...]

MOST_FILES = 2000
LARGEST_MB = 64
_TICK_NS = 20_000_000

_log = logging.getLogger(__name__)


def stamp_of(folder: str) -> Stamp:
    """Return a value that changes whenever a file does, at the cost of one stat for each file."""
    return tuple((name, s.st_ctime_ns, s.st_size, s.st_mode) for name, s in _walk(folder))


def is_settled(changed_ns: int) -> bool:
    """Return whether a stamp can be kept. A file changed in this tick may change again, unseen."""
    return abs(time.time_ns() - changed_ns) >= _TICK_NS


def check_size(count: int, size: int) -> None:
    if count > MOST_FILES or size > LARGEST_MB * MB:
        raise WorkbenchError(f"It holds more than {MOST_FILES:,} files or {LARGEST_MB} MB.")


def read_files(folder: Path) -> tuple[Files, Modes]:
    """Read the regular files. Links are skipped: one could lead to any file of the user's."""
    stamp = stamp_of(str(folder))
    check_size(len(stamp), sum(entry[2] for entry in stamp))
    modes = {name: mode & 0o777 for name, *_, mode in stamp if stat.S_ISREG(mode)}
    try:
        return {name: (folder / name).read_bytes() for name in modes}, modes
    except OSError as error:
        raise WorkbenchError(f"Cannot read {error.filename}: {error.strerror}.") from None


def digest_of(files: Files) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()


def lay_out(folder: Path, files: Files, modes: Modes | None = None) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        if modes and name in modes:
            (folder / name).chmod(modes[name])


@contextlib.contextmanager
def writing_folder(
    folder: Path, files: Files, modes: Modes, *, keep_hidden: bool = False
) -> Iterator[None]:
    """Write or replace a folder atomically, and undo that if the block raises.

    No reader sees a part of it, or a mixture of old and new. With `keep_hidden`, the old folder's
    hidden files and links stay.
    """
    staged = folder.with_name(f".{os.urandom(6).hex()}.partial")
    former = staged.with_suffix(".former")
    with contextlib.ExitStack() as undo:
        try:
            undo.callback(shutil.rmtree, staged, ignore_errors=True)
            lay_out(staged, files, modes)
            if os.path.lexists(folder):
                if keep_hidden:
                    _copy_hidden(folder, staged)
                folder.rename(former)
                undo.callback(former.rename, folder)
            staged.rename(folder)
            undo.callback(folder.rename, staged)
        except OSError as error:
            raise StorageError(f"Cannot write {folder}: {error.strerror or error}.") from None
        yield
        undo.pop_all()
    former.unlink() if former.is_symlink() else shutil.rmtree(former, ignore_errors=True)


def _copy_hidden(old: Path, new: Path) -> None:
    for path in old.iterdir():
        target = new / path.name
        if not (path.is_symlink() or path.name.startswith(".")):
            if path.is_dir() and not (target.is_file() or is_ignored(path.name)):
                _copy_hidden(path, target)
        elif not os.path.lexists(target):
            new.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, target, symlinks=True)
            else:
                shutil.copy2(path, target, follow_symlinks=False)


def is_ignored(name: str) -> bool:
    """Return whether a file or folder is the kind that editors and tools leave behind."""
    return name.startswith(".") or name.endswith(("__pycache__", "~"))


def _walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    waiting, count = [""], 0
    while waiting and count <= MOST_FILES:
        inner = waiting.pop()
        try:
            with os.scandir(f"{folder}/{inner}") as entries:
                for entry in entries:
                    if is_ignored(entry.name):
                        continue
                    count += 1
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{inner}{entry.name}/")
                    else:
                        yield inner + entry.name, entry.stat(follow_symlinks=False)
        except OSError as error:
            _log.debug("Skipped a folder of a skill: %s", error.strerror)
