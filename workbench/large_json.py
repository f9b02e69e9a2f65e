"""Parses, writes and measures JSON that may be large, such as a tool's result."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

_LARGE = 64 * 1024  # Characters. Less is not worth importing pydantic-core for.


def parse_json(text: str, standard: Callable[[str], Any] = json.loads) -> Any:
    """Return what `standard` gives for the text, or raise what it raises.

    pydantic-core is faster, and gives equal strings as one object, which halves the sandbox's time
    to load them. But it refuses lone surrogates and deep nesting.
    """
    if len(text) >= _LARGE:
        import pydantic_core

        with contextlib.suppress(ValueError, TypeError):
            return pydantic_core.from_json(text)
    return standard(text)


def dump_large(value: Any) -> str:
    """Return JSON that reads back like `json.dumps`'s. pydantic-core writes it far faster."""
    import pydantic_core

    try:
        return pydantic_core.to_json(value, inf_nan_mode="constants").decode()
    except ValueError:  # A lone surrogate, or deep nesting.
        return json.dumps(value)


def is_small(value: object, characters: int = _LARGE) -> bool:
    """Return whether a value is roughly within a size. It never looks at more than that."""
    room, stack = characters, [value]
    while stack and room > 0:
        part = stack.pop()
        room -= 20 + (len(part) if isinstance(part, str | list | dict) else 0)
        if isinstance(part, list | dict) and room > 0:
            stack += part.values() if isinstance(part, dict) else part
    return room > 0
