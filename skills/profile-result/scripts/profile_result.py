"""Describes each field of a big result, without its rows."""

from collections import Counter
from contextlib import suppress
from typing import Any

from sandbox import decode

from skills import load_rows

_DEEPEST = 6
_FEW = 12  # Distinct values, up to which a field counts as a category.


async def run(
    *, source: list[Any] | dict[str, Any] | str, limit: int | None = 50
) -> dict[str, Any]:
    value = load_rows.at(*await load_rows.fetch_value(source))
    found: dict[str, list[Any]] = {}
    _collect(value, "", 0, found)
    return {
        "count": len(found),
        "fields": {path or ".": _describe(values) for path, values in list(found.items())[:limit]},
    }


def _collect(value: Any, path: str, depth: int, found: dict[str, list[Any]]) -> None:
    if isinstance(value, str) and path in ("", "result", "content"):
        with suppress(ValueError):
            value = data if isinstance(data := decode(value), list | dict) else value
    if isinstance(value, dict) and value and depth < _DEEPEST:
        for key, part in value.items():
            _collect(part, f"{path}.{key}" if path else key, depth + 1, found)
        return
    found.setdefault(path, []).append(value)
    if isinstance(value, list) and depth < _DEEPEST:
        for part in value:
            _collect(part, f"{path}[]", depth + 1, found)


def _describe(values: list[Any]) -> dict[str, Any]:
    kinds = Counter("null" if value is None else type(value).__name__ for value in values)
    facts: dict[str, Any] = {"types": dict(kinds.most_common())}
    if numbers := [value for value in values if type(value) in (int, float) and value == value]:
        facts["range"] = [min(numbers), max(numbers)]
    if lengths := [len(value) for value in values if isinstance(value, str | list)]:
        facts["length"] = [min(lengths), max(lengths)]
    seen = Counter(load_rows.text_of(value) for value in values if isinstance(value, str | bool))
    if seen and len(seen) <= _FEW and len(seen) < seen.total() and max(map(len, seen)) <= 60:
        facts["values"] = dict(seen.most_common())
    elif seen:
        facts |= {"distinct": len(seen), "example": next(iter(seen))[:60]}
    return facts
