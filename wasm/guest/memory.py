"""Keeps the collector's work linear, and a fresh instance cheap."""

import gc

_LEAST_BETWEEN_COLLECTIONS = gc.get_threshold()[0]
_RUN = 4000  # This many neighbours in a row mean that no small gap is left.

_live = 0
_ballast: list[object] = [None] * 400_000


def _pace(phase: str, info: dict[str, int]) -> None:
    """Collect when the heap has grown by half.

    At its fixed pace CPython 3.14.0 marks the whole heap again and again: building 500,000 lists
    took more than six seconds.
    """
    global _live
    if phase == "start":
        _live += gc.get_count()[0]
        return
    _live = max(0, _live - info["collected"])
    gc.set_threshold(min(max(_LEAST_BETWEEN_COLLECTIONS, _live // 2), 1_000_000))


def seal() -> None:
    """An instance copies each page of the snapshot that it writes to, at several µs a page."""
    gc.collect()
    gc.freeze()  # Or the collector would write to every one.
    gc.callbacks.append(_pace)
    # With the heap's gaps filled, new objects lie side by side and not one to a page.
    neighbours = 0
    for place in range(1, len(_ballast)):
        _ballast[place] = object()
        near = abs(id(_ballast[place]) - id(_ballast[place - 1])) <= 128
        neighbours = neighbours + 1 if near else 0
        if neighbours == _RUN:
            break
