"""Reads JSON Schemas as servers really write them: any part may be missing or malformed."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from workbench.text import Json

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    tuple: "array",
    dict: "object",
    type(None): "null",
}
PYTHON_TYPES = {kind: python.__name__ for python, kind in _JSON_TYPES.items()}
PYTHON_TYPES |= {"array": "list", "null": "None"}


def json_type(value: object) -> str | None:
    return _JSON_TYPES.get(type(value))


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def types_of(schema: Json) -> list[str]:
    """Return the types that a schema allows: none if it names none, or an unknown one."""
    named = schema.get("type")
    types: list[Any] = named if isinstance(named, list) else [named]
    if not all(isinstance(kind, str) and kind in PYTHON_TYPES for kind in types):
        return []
    return [*types, "null"] if types and schema.get("nullable") is True else types


def choices_of(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else as_list(schema.get("enum"))


def alternatives_of(schema: Json) -> list[Any]:
    return as_list(schema.get("anyOf")) + as_list(schema.get("oneOf"))


def referred(schema: Json, root: Json) -> Json | None:
    """Return the target of the schema's `$ref` inside `root`. Nothing is ever fetched."""
    pointer = schema.get("$ref")
    if not isinstance(pointer, str) or not (pointer == "#" or pointer.startswith("#/")):
        return None
    node: Any = root
    for step in unquote(pointer).split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = as_dict(node).get(step.replace("~1", "/").replace("~0", "~"))
    return node if isinstance(node, dict) else None


def parts_of(schema: Json, root: Json, *, alternatives: bool = False) -> list[Json]:
    """Return the schema and all that it includes through `$ref` and `allOf`, each once."""
    parts, seen = [schema], {id(schema)}
    for part in parts:
        linked = [referred(part, root), *as_list(part.get("allOf"))]
        for other in linked + (alternatives_of(part) if alternatives else []):
            if isinstance(other, dict) and id(other) not in seen:
                seen.add(id(other))
                parts.append(other)
    return parts


@dataclass(frozen=True)
class Fields:
    """The keys of an object."""

    schemas: dict[str, Json]
    required: tuple[str, ...]
    closed: bool  # No other key is allowed.


def fields_of(schema: Json, root: Json, *, alternatives: bool = False) -> Fields:
    """Return an object's keys. With `alternatives`, add those of `anyOf` branches as optional."""
    always = parts_of(schema, root)
    parts = parts_of(schema, root, alternatives=True) if alternatives else always
    by_key: dict[str, list[Json]] = {}
    for part in parts:
        for key, field in as_dict(part.get("properties")).items():
            if as_dict(field) not in by_key.setdefault(key, []):
                by_key[key].append(as_dict(field))
    required = [
        key for part in always for key in as_list(part.get("required")) if isinstance(key, str)
    ]
    joint = "anyOf" if len(parts) > len(always) else "allOf"
    schemas = {
        key: found[0] if len(found) == 1 else {joint: found} for key, found in by_key.items()
    }
    return Fields(
        schemas | {key: {} for key in required if key not in schemas},
        tuple(dict.fromkeys(required)),
        any(part.get("additionalProperties") is False for part in always)
        and not any("patternProperties" in part for part in parts),
    )
