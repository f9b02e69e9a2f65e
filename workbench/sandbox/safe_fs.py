"""File operations on folders that a script can write to. None of them follows a link."""

import contextlib
import functools
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from workbench.errors import StorageError

OUTPUTS = ".outputs"
MIN_FILE_SIZE = 4096  # Even an empty file takes room.
_UNMEASURABLE = 1 << 62
_KEEP_OUTPUTS = 200
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY


def _walk(folder: Path | str) -> Iterator[tuple[str, int, str, os.stat_result]]:
    """Yield each entry's folder, that folder's descriptor, the entry's name and its status."""
    for parent, folders, files, descriptor in os.fwalk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                yield parent, descriptor, name, status


def usage(folder: Path) -> int:
    """Return the bytes that a folder holds. A sparse file counts at its full length."""
    try:
        entries = _walk(f"{folder}/")  # The slash follows a link that the folder itself is.
        return sum(max(status.st_size, MIN_FILE_SIZE) for _, _, _, status in entries)
    except (FileNotFoundError, NotADirectoryError):
        return 0
    except RecursionError:
        return _UNMEASURABLE


def contents(folder: Path) -> list[tuple[str, int]]:
    """Return the name and size of each entry at the top of a folder."""
    statuses = {path: path.lstat() for path in folder.iterdir()} if folder.is_dir() else {}
    return sorted(
        (path.name, usage(path) if stat.S_ISDIR(status.st_mode) else status.st_size)
        for path, status in statuses.items()
    )


def sizes_of_changed(workspace: Path, since: float) -> dict[str, int]:
    """Return the size of each file changed since a time, by its path. Outputs are left out."""
    sizes, root = {}, workspace.resolve()
    with contextlib.suppress(OSError, RecursionError):
        for parent, _, name, status in _walk(root):
            if stat.S_ISREG(status.st_mode) and status.st_mtime >= since:
                sizes[str(Path(parent, name).relative_to(root))] = status.st_size
    return {path: size for path, size in sizes.items() if not path.startswith(f"{OUTPUTS}/")}


def remove(path: Path) -> None:
    if not os.path.lexists(path):
        return
    try:
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        else:
            shutil.rmtree(path)
    except RecursionError:
        subprocess.run(["rm", "-rf", "--", path], check=False)
    except OSError as error:
        raise StorageError(f"Cannot remove {path}: {error.strerror}.") from None


def parts_of(name: str) -> list[str]:
    """Split a path that a script gave. No part leads out of the workspace."""
    return [part for part in name.split("/") if part not in ("", ".", "..")]


@contextlib.contextmanager
def opened_folder(workspace: Path, name: str) -> Iterator[int]:
    """Yield the descriptor of a folder in the workspace."""
    folder = os.open(workspace, _OPEN_FOLDER)
    try:
        for part in parts_of(name):
            outer, folder = folder, os.open(part, _OPEN_FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


@contextlib.contextmanager
def _parent(workspace: Path, name: str) -> Iterator[tuple[int, str]]:
    """Open the folder of a workspace file, and yield its descriptor and the file's own name."""
    *folders, last = parts_of(name) or ["."]
    with opened_folder(workspace, "/".join(folders)) as folder:
        yield folder, last


def file_states(folder: Path) -> dict[str, tuple[int, int]]:
    """Return the size and modification time of every file in a folder, by its path there."""
    root, states = folder.resolve(), {}
    with contextlib.suppress(FileNotFoundError, RecursionError):
        for parent, _, name, status in _walk(root):
            if not stat.S_ISDIR(status.st_mode):
                path = f"{parent}/{name}".removeprefix(f"{root}/")
                states[path] = status.st_size, status.st_mtime_ns
    return states


def file_state(workspace: Path, name: str) -> list[int] | None:
    """Return a file's size and modification time, as the guest records them, or None."""
    try:
        with _parent(workspace, name) as (folder, last):
            status = os.stat(last, dir_fd=folder, follow_symlinks=False)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def read(workspace: Path, name: str, limit: int) -> bytes | None:
    """Return up to `limit` bytes of a file, or None if it cannot be read."""
    with contextlib.suppress(OSError, ValueError), _parent(workspace, name) as (folder, last):

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

        with open(last, "rb", opener=opener) as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
    return None


def save_output(workspace: Path, name: str, text: str, *, room: int) -> str:
    """Save a long output and return its path. The oldest ones past `room` bytes are deleted."""
    workspace.mkdir(exist_ok=True)
    outputs = workspace / OUTPUTS
    if outputs.is_symlink() or outputs.is_file():
        outputs.unlink()
    outputs.mkdir(exist_ok=True)
    folder = os.open(outputs, _OPEN_FOLDER | os.O_NOFOLLOW)
    try:
        for replaced in (name, ".gitignore"):
            with contextlib.suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                os.unlink(replaced, dir_fd=folder)
        _trim(folder, room, always_kept=0)
        opener = functools.partial(os.open, mode=0o666, dir_fd=folder)
        with contextlib.suppress(FileExistsError), open(".gitignore", "x", opener=opener) as file:
            file.write("*\n")
        with open(name, "x", encoding="utf-8", errors="replace", opener=opener) as file:
            file.write(text)
    finally:
        os.close(folder)
    return f"/workspace/{OUTPUTS}/{name}"


def trim_outputs(workspace: Path, room: int) -> int:
    """Delete the oldest outputs past `room` bytes, but not the newest. Return the bytes left."""
    try:
        folder = os.open(workspace / OUTPUTS, _OPEN_FOLDER | os.O_NOFOLLOW)
        try:
            return _trim(folder, room, always_kept=1)
        finally:
            os.close(folder)
    except OSError:  # There are none, or a script has put something else in the folder's place.
        return 0


def _trim(folder: int, room: int, *, always_kept: int) -> int:
    with os.scandir(folder) as entries:
        files = [e for e in entries if not e.is_dir() and e.name != ".gitignore"]
        old = [(entry.stat(follow_symlinks=False), entry.name) for entry in files]
    old.sort(key=lambda entry: -entry[0].st_mtime_ns)
    kept = 0
    for index, (status, name) in enumerate(old):
        room -= status.st_size
        if index < always_kept or (room >= 0 and index < _KEEP_OUTPUTS):
            kept += status.st_size
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
    return kept
