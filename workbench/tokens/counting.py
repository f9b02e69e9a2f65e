"""Counts tokens, in this process or, for one that lives long, in a child process."""

import contextlib
import logging
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from workbench.text import well_formed
from workbench.tokens import tokenizer
from workbench.tokens.tokenizer import ENCODING as ENCODING

if TYPE_CHECKING:
    from workbench.tokens.process import TokenizerProcess

# Loading takes a core, so a gateway's background work leaves this long for the first lists.
START_SECONDS = 0.5

_loading = threading.Lock()
_loaded = threading.Event()
_wants_child = False
_child: "TokenizerProcess | None" = None

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def in_child_process() -> Iterator[None]:
    """Count in a child process during this block, so that `unload` can free its memory."""
    global _wants_child
    _wants_child = True
    _loaded.clear()
    try:
        yield
    finally:
        _wants_child = False
        unload()


def is_loaded() -> bool:
    return _loaded.is_set()


def load() -> None:
    """Load the tables. It takes a few tenths of a second, so call it early in a thread."""
    _loaded_child()


def _loaded_child() -> "TokenizerProcess | None":
    """Load the tables if need be. Return the child that has them, or None if this process does."""
    global _child
    with _loading:  # A thread that comes meanwhile waits, and finds them loaded.
        if not _loaded.is_set():
            _child = _start_child() if _wants_child else None
            if _child is None:  # For good: a child could not free the tables once they are here.
                tokenizer.count_each([])
            _loaded.set()
        return _child


def _start_child() -> "TokenizerProcess | None":
    from workbench.tokens.process import TokenizerProcess

    try:
        return TokenizerProcess()
    except (OSError, EOFError):
        _log.warning("Could not start the tokenizer's process", exc_info=True)
        return None


def unload() -> None:
    """Stop the child process, if there is one. The next count starts another."""
    global _child
    with _loading:
        child, _child = _child, None
        if child:
            _loaded.clear()
            child.stop()


def count(text: str) -> int:
    return count_each([text])[0] if text else 0


def count_each(texts: Iterable[str]) -> list[int]:
    """Count several texts. With a child process, that is quicker than one at a time."""
    whole = [well_formed(text) for text in texts]
    if not whole:
        return []
    for _ in range(2):  # A child that has ended is replaced once.
        if (child := _loaded_child()) is None:
            break
        try:
            return child.count_each(whole)
        except (OSError, EOFError):
            _log.info("The tokenizer's process has ended", exc_info=True)
            if child is _child:
                unload()
    return tokenizer.count_each(whole)
