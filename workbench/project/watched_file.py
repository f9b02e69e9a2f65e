"""A value read from files, and read again only when one of them changes."""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")
Stamp = tuple[int, int, int] | None

# File times advance in ticks, so a file this fresh may change again and keep its stamp.
_TICK_NS = 20_000_000
# Within `checking_once`: the caches that have been checked. Empty once the block has ended.
_checked: ContextVar[set[object]] = ContextVar("checked")


@contextlib.contextmanager
def checking_once() -> Iterator[None]:
    """Look at each file only once in this block, for a request that reads the config often."""
    token = _checked.set(checked := {object()})
    try:
        yield
    finally:
        checked.clear()  # A task that was started in the block has inherited the set.
        _checked.reset(token)


class Watched(Generic[T]):
    """A thread-safe cache. `get` costs one stat a file, and keeps the object while it is equal."""

    def __init__(self, paths: Sequence[Path], read: Callable[[], T]) -> None:
        self._paths = [os.fspath(path) for path in paths]
        self._read = read
        self._lock = threading.Lock()
        self._stamps: list[Stamp] | None = None
        self._value: T | None = None

    def get(self) -> T:
        if checked := _checked.get(None):
            if self in checked and self._value is not None:
                return self._value
            checked.add(self)
        with self._lock:
            stamps = [_stamp(path) for path in self._paths]
            if self._value is None or stamps != self._stamps:
                now = time.time_ns()
                value = self._read()
                fresh = any(stamp and abs(now - stamp[0]) < _TICK_NS for stamp in stamps)
                self._stamps = None if fresh else stamps
                if self._value is None or value != self._value:
                    self._value = value
            return self._value


def _stamp(path: str) -> Stamp:
    try:
        info = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(info.st_mode):
        return (0, 0, 0)
    return (info.st_ctime_ns, info.st_size, info.st_ino)
