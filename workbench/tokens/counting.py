"""Counts tokens. The choice of tokenizer stays inside this module.

toktok ships its tables in its wheel, so counting needs no network, and it releases the GIL.
"""

import threading
from collections.abc import Iterable

import toktok

from workbench.text import well_formed

ENCODING = "o200k_base"

_loading = threading.Lock()
_loaded = False


def load() -> None:
    """Load the tables, once. It takes a few tenths of a second, so call it early in a thread."""
    global _loaded
    with _loading:
        if not _loaded:
            toktok.batch_count([""], ENCODING, threads=1)
            _loaded = True


def count_each(texts: Iterable[str]) -> list[int]:
    load()
    counts: list[int] = toktok.batch_count([well_formed(it) for it in texts], ENCODING, threads=1)
    return counts


def count(text: str) -> int:
    return count_each([text])[0] if text else 0
