"""Notices which files a script touches.

The host fills /servers and /skills only when a script looks there, and keeps the state of the
workspace files that a run read, so that it can tell when a replay would see something else.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from guest import channel

_MOST_NOTED = 2000
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "os.chdir", "sqlite3.connect"})
_GROWING = frozenset({"os.mkdir", "os.truncate", "os.link", "os.symlink"})
_stat = os.stat

_filled: set[str] = set()
_touched: set[str] = set()
read: dict[str, list[int] | None] = {}  # Size and time of change when first read; None if absent.
wrote = False


def _notice(path: Any, *, reading: bool, listing: bool = False) -> None:
    if not isinstance(path, str | bytes | os.PathLike):
        return
    full = os.path.abspath(os.fsdecode(path))
    top, _, inner = full[1:].partition("/")
    if top in ("servers", "skills") and top not in _filled:
        _filled.add(top)
        channel.ask("fill", folder=top)
    elif top == "workspace" and inner not in _touched and len(_touched) < _MOST_NOTED:
        if inner.startswith("<") or (listing and _importing()):
            return  # Python itself, looking for the text of "<string>" or for a module.
        _touched.add(inner)
        if reading:
            read[inner] = None
            with contextlib.suppress(OSError, ValueError):
                found = _stat(full)
                read[inner] = [found.st_size, found.st_mtime_ns]
                if not listing and found.st_mode & 0o040000:
                    # That a folder exists says nothing about what it holds.
                    del read[inner]
                    _touched.discard(inner)


def _importing() -> bool:
    return sys._getframe(3).f_code.co_filename.startswith("<frozen importlib")


def _audit(event: str, args: tuple[Any, ...]) -> None:
    global wrote
    if event == "open":
        wrote = wrote or bool(args[2] & (os.O_WRONLY | os.O_CREAT))
        _notice(args[0], reading=not args[2] & os.O_TRUNC)
    elif event in _EVENTS:
        wrote = wrote or event == "sqlite3.connect"
        _notice("." if args[0] is None else args[0], reading=True, listing=event != "os.chdir")
    elif event in _GROWING:
        wrote = True


def _noticing(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def noticing(path: Any, *args: Any, **more: Any) -> Any:
        _notice(path, reading=True)
        return function(path, *args, **more)

    return noticing


def install() -> None:
    sys.addaudithook(_audit)
    for name in ("stat", "lstat", "access"):  # These raise no audit event.
        plain = getattr(os, name)
        setattr(os, name, noticing := _noticing(plain))
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if plain in supported:
                supported.add(noticing)
