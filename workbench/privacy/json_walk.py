"""Visits and rewrites the strings, numbers and keys of a JSON value, however deeply it nests."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

Leaf = str | int | float

_PLAIN_LEAVES = frozenset({str, int, float})  # Most items, and a far quicker test than isinstance.
_KEY_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")


def split_words(text: str) -> list[str]:
    """Split a key into lower-case words: `billingAddress2` gives `billing`, `address`."""
    return [word.lower() for word in _KEY_WORDS.findall(text)]


@lru_cache(maxsize=4096)
def words_of(key: str) -> tuple[str, ...]:
    return tuple(split_words(key[-80:]))


def leaves(value: Any) -> Iterator[tuple[str, Leaf]]:
    """Yield each string, number and key in reading order, with its parent key (or "")."""
    stack: list[tuple[str, Any]] = [("", value)]
    while stack:
        key, item = stack.pop()
        if type(item) in _PLAIN_LEAVES:
            yield key, item
        elif isinstance(item, dict):
            for name, inner in reversed(item.items()):
                stack += (str(name), inner), ("", name)
        elif isinstance(item, list | tuple):
            stack += [(key, inner) for inner in reversed(item)]
        elif isinstance(item, Leaf) and not isinstance(item, bool):
            yield key, item


def strings(value: Any) -> list[str]:
    """Return the strings and keys among the `leaves`, in any order. It is far quicker."""
    found: list[str] = []
    items = [value]
    for item in items:
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict):
            items += item
            items += item.values()
        elif isinstance(item, (list, tuple)):
            items += item
    return found


def rewrite(value: Any, change: Callable[[str, Any], Any]) -> Any:
    """Return a copy with `change(key, leaf)` in place of each of the value's `leaves`."""
    unfilled: list[tuple[str, Any, Any]] = []

    def copy(key: str, item: Any) -> Any:
        if isinstance(item, Leaf):
            return item if isinstance(item, bool) else change(key, item)
        if not isinstance(item, dict | list | tuple):
            return item
        empty: Any = {} if isinstance(item, dict) else []
        unfilled.append((key, item, empty))
        return empty

    result = copy("", value)
    while unfilled:
        key, source, target = unfilled.pop()
        if isinstance(source, dict):
            for name, inner in source.items():
                new_name = str(change("", name)) if isinstance(name, str) else name
                while new_name in target:  # Two keys became one, and neither may be lost.
                    new_name = f"{new_name}_"
                target[new_name] = copy(str(name), inner)
        else:
            target += [copy(key, inner) for inner in source]
    return result
