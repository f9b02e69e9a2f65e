"""Reads and writes whole files, with errors that name the file."""

import json
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from workbench.errors import StorageError, WorkbenchError
from workbench.text import decode

T = TypeVar("T")

MB = 1024 * 1024
MAX_SCRIPT_MB = 4


def read_text(path: Path, *, limit_mb: int = 16) -> str:
    return decode(read_bytes(path, limit_mb=limit_mb), str(path))


def read_bytes(path: Path, *, limit_mb: int) -> bytes:
    """Read a file. One past the limit is refused without being read whole."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mb * MB + 1)
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit_mb * MB:
        raise WorkbenchError(f"{path} is larger than the limit of {limit_mb} MB.")
    return data


def read_store(path: Path, version: int, parse: Callable[[Any], T], if_damaged: str) -> T | None:
    """Read a versioned JSON file of our own through `parse`. Return None if there is none."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > version:
            raise StorageError(f"{path} is from a newer mcp-workbench. Upgrade this one.")
        return parse(stored)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise StorageError(f"{path} is damaged. {if_damaged}") from None


def write_atomically(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """Replace a file so that a reader, or a crash, finds the old content or the new, whole.

    A link at `path` is replaced, never followed. An existing file keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(partial, flags, 0o600 if private else 0o666), "wb") as file:
            if not private and path.is_file() and not path.is_symlink():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            file.write(data)
        partial.replace(path)
    except OSError as error:
        if os.path.lexists(partial):
            partial.unlink()
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    except OSError as error:
        raise StorageError(f"Cannot create {path}: {error.strerror}.") from None
    return path
