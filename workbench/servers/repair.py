"""Mends the entries of a tool list where their meaning is plain, and drops the rest."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from workbench.text import Json, compact

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_OPTIONAL = {
    "title": str,
    "description": str,
    "annotations": dict,
    "outputSchema": dict,
    "execution": dict,
    "icons": list,
    "_meta": dict,
}


def repair_tools(entries: Iterable[Any], note: Callable[[str], None]) -> list[Json]:
    """Entries with distinct names, an object schema each, and fields of the right types."""
    tools: dict[str, Json] = {}
    for entry in entries:
        name = entry.get("name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not name:
            note("dropped a tool that has no name")
            continue
        tool = json.loads(compact(_repair(entry)))  # `compact` replaces lone surrogates.
        if tool["name"] in tools:
            note(f'dropped a second tool named "{name}"')
            continue
        if tool != entry:
            note(f'repaired the definition of "{name}"')
        tools[tool["name"]] = tool
    return list(tools.values())


def _repair(entry: Json) -> Json:
    tool = {key: it for key, it in entry.items() if isinstance(it, _OPTIONAL.get(key, object))}
    schema = entry.get("inputSchema") or entry.get("input_schema") or entry.get("parameters")
    return tool | {"inputSchema": _object_schema(schema)}


def _object_schema(given: Any) -> Json:
    if isinstance(given, str):
        with suppress(ValueError):
            given = json.loads(given)
    schema = (given if isinstance(given, dict) else {}) | {"type": "object"}
    if not isinstance(schema.get("$schema", ""), str):
        del schema["$schema"]
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {name: _property(it) for name, it in properties.items()}
    else:
        schema.pop("properties", None)
    if isinstance(required := schema.get("required"), str):
        required = [required]
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    else:
        schema.pop("required", None)
    return schema


def _property(given: Any) -> Json | bool:
    if isinstance(given, dict | bool):
        return given
    return {"type": given} if given in _TYPES else {}
