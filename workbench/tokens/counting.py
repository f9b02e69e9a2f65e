"""Counts tokens. The choice of tokenizer stays inside this module.

toktok ships its tables in its wheel, so counting needs no network, and it releases the GIL.
"""

import threading

import toktok

from workbench.text import well_formed

ENCODING = "o200k_base"
# Loading stalls every thread, so a gateway's background work leaves this long for the first lists.
START_SECONDS = 0.5
_LONG = 64 * 1024  # Characters.

_loading = threading.Lock()
_loaded = threading.Event()


def is_loaded() -> bool:
    return _loaded.is_set()


def load() -> None:
    """Load the tables. It takes a few tenths of a second, so call it early in a thread."""
    if not _loaded.is_set():
        with _loading:  # A thread that comes meanwhile waits, and finds them loaded.
            toktok.batch_count([], ENCODING, threads=1)
            _loaded.set()


def unload() -> None:
    """Free the tables' 60 MB. A count that is under way keeps them until it ends."""
    with _loading:
        _loaded.clear()
        toktok._CACHE.clear()  # toktok has no public way to drop them.


def count(text: str) -> int:
    if not text:
        return 0
    load()
    if len(text) < _LONG:
        # This gives the count too, without the 50 µs that a batch takes to set up its threads.
        return int(toktok.truncate(well_formed(text), _LONG * 4, ENCODING)[1])
    return int(toktok.batch_count([well_formed(text)], ENCODING, threads=1)[0])
