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
    global _child
    if _loaded.is_set():
        return
    with _loading:  # A thread that comes meanwhile waits, and finds them loaded.
        if _wants_child and _child is None:
            from workbench.tokens.process import TokenizerProcess

            try:
                _child = TokenizerProcess()
            except OSError:
                _log.warning("Could not start the tokenizer's process", exc_info=True)
        if _child is None:
            tokenizer.count_each([])
        _loaded.set()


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
    for _ in range(2):
        load()
        if child := _child:
            try:
                return child.count_each(whole)
            except OSError:
                _log.info("The tokenizer's process has ended", exc_info=True)
                if child is _child:
                    unload()
    return tokenizer.count_each(whole)
