"""Renders JSON Schemas as Python types, so that no text from a server can become code."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from workbench.catalog.tools import schemas
from workbench.catalog.tools.names import python_name, unique_name, words
from workbench.catalog.tools.schemas import PYTHON_TYPES, as_dict, as_list
from workbench.text import Json, visible

TYPING = ("Any", "Literal", "NotRequired", "Required", "TypedDict")
_MAX_DEPTH = 40  # Well inside the limits of Python's parser and its stack.
_LIMITS = {
    "minimum": ">= {}",
    "maximum": "<= {}",
    "exclusiveMinimum": "> {}",
    "exclusiveMaximum": "< {}",
    "minLength": "len >= {}",
    "maxLength": "len <= {}",
    "minItems": "len >= {}",
    "maxItems": "len <= {}",
    "multipleOf": "multiple of {}",
    "format": "{}",
    "pattern": "matches {}",
}


def literal(value: Any, depth: int = 0) -> str:
    """Render a JSON value as Python source."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if depth > _MAX_DEPTH:
        return "..."
    if isinstance(value, list):
        return f"[{', '.join(literal(item, depth + 1) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{literal(key)}: {literal(item, depth + 1)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    return repr(value)


def docstring(text: str) -> str:
    text = visible(text).strip()
    if text.endswith(('"', "\\")):
        text += " "
    for quotes in ('"""', "'''"):
        if quotes not in text and not text.endswith(quotes[0]):
            return ("r" if "\\" in text else "") + quotes + text + quotes
    return '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'


@dataclass
class Member:
    """A parameter, key or result: its type, and the descriptions and limits in its schema."""

    annotation: str = "Any"
    descriptions: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)

    @property
    def note(self) -> str:
        limits = [f"({', '.join(dict.fromkeys(self.limits))})"] if self.limits else []
        return visible(" ".join([*dict.fromkeys(self.descriptions), *limits]))

    def line(self, name: str, code: str, docs: list[str]) -> str:
        """Return the code with its note as a comment. A multi-line note goes to `docs` instead."""
        note = self.note
        if "\n" in note:
            docs.append(f"{name}: {note}")
        return f"\t{code} # {note}" if note and "\n" not in note else f"\t{code}"


class Types:
    """Renders the types of one signature, and collects the TypedDicts they need in `classes`."""

    def __init__(self, reserved: str) -> None:
        self.classes: list[str] = []
        self._taken = {*TYPING, reserved, "None", "True", "False", "NotImplementedError"}
        self._names: dict[int, str] = {}  # By the identity of a schema.
        self._recursive: set[str] = set()
        self._bodies: dict[str, str] = {}
        self._referred: dict[int, Member] = {}
        self._keep_alive: list[Json] = []  # An identity is only unique while its object lives.

    def member(self, schema: object, root: Json, name: str, depth: int = 0) -> Member:
        """Render one schema. At depth 0 (a parameter), the caller shows the default."""
        member = Member()
        member.annotation = " | ".join(self._union(schema, root, name, member, depth))
        return member

    def _union(self, schema: object, root: Json, name: str, out: Member, depth: int) -> list[str]:
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return ["Any"]
        _collect_notes(schema, out, with_default=depth > 0)
        if choices := schemas.choices_of(schema):
            return [f"Literal[{', '.join(map(literal, choices))}]"]
        types: list[str] = []
        parts = as_list(schema.get("allOf"))
        merged = schemas.parts_of(schema, root) if len(parts) > 1 else [schema]
        is_record = any(as_dict(part.get("properties")) for part in merged)
        if is_record:
            for part in schemas.parts_of(schema, root)[1:]:
                _collect_notes(part, out, with_default=True)
            types.append(self._typed_dict(schema, root, name, depth))
        elif (target := schemas.referred(schema, root)) is not None:
            shared = self._reference(target, root, schema["$ref"].rpartition("/")[2], depth)
            out.descriptions += shared.descriptions
            out.limits += shared.limits
            types.append(shared.annotation)
        else:
            for part in parts + schemas.alternatives_of(schema):
                types += self._union(part, root, name, out, depth + 1)
        types = [kind for kind in types if kind != "Any"] if parts or "type" in schema else types
        kinds = schemas.types_of(schema) or ["array"] * ("items" in schema)
        if types:
            kinds = [kind for kind in kinds if kind == "null" or (is_record and kind != "object")]
        for kind in kinds:
            types.append(self._simple_type(kind, schema, root, name, out, depth + 1))
        return sorted(dict.fromkeys(types), key=lambda kind: kind == "None") or ["Any"]

    def _simple_type(
        self, kind: str, schema: Json, root: Json, name: str, out: Member, depth: int
    ) -> str:
        def inner(*parts: object) -> str:
            types = (
                rendered for part in parts for rendered in self._union(part, root, name, out, depth)
            )
            return " | ".join(dict.fromkeys(types)) or "Any"

        if kind == "array":
            items = schema.get("items")
            listed = as_list(schema.get("prefixItems")) + as_list(items)
            return f"list[{inner(*listed, *[items] * isinstance(items, dict))}]"
        if kind == "object":
            return f"dict[str, {inner(*_other_values(schema))}]"
        return PYTHON_TYPES[kind]

    def _reference(self, target: Json, root: Json, name: str, depth: int) -> Member:
        key = id(target)
        if key in self._names:
            self._recursive.add(self._names[key])
            return Member(self._names[key])
        if key not in self._referred:
            self._referred[key] = Member()  # A cycle with no class in it renders as Any.
            member = self.member(target, root, name, depth + 1)
            if len(member.annotation) > 200:  # Repeated in place, it could grow exponentially.
                alias = self._class_name(name)
                self.classes.append(f"{alias} = {literal(member.annotation)}")
                member.annotation = alias
            self._referred[key] = member
        return self._referred[key]

    def _class_name(self, hint: str) -> str:
        name = "".join(word[0].upper() + word[1:] for word in words(hint[:60]))
        return unique_name(python_name(name or "Item"), self._taken)

    def _typed_dict(self, schema: Json, root: Json, hint: str, depth: int) -> str:
        if id(schema) in self._names:
            self._recursive.add(self._names[id(schema)])
            return self._names[id(schema)]
        self._keep_alive.append(schema)
        name = self._names[id(schema)] = self._class_name(hint)
        fields = schemas.fields_of(schema, root, alternatives=True)
        total = 2 * len(fields.required) >= len(fields.schemas)
        as_class = all(key == python_name(key) and key[:2] != "__" for key in fields.schemas)
        docs: list[str] = []
        lines = []
        for key, part in fields.schemas.items():
            member = self.member(part, root, key, depth + 1)
            shown = member.annotation
            if (key in fields.required) != total:
                shown = f"{'NotRequired' if total else 'Required'}[{shown}]"
            code = f"{key}: {shown}" if as_class else f"{literal(key)}: {shown!r},"
            lines.append(member.line(key, code, docs))
        for part in _other_values(schema):
            other = self.member(part, root, f"{hint} value", depth + 1)
            docs.append(f"Other keys: {other.annotation} {other.note}".strip())
        doc = [docstring("\n".join(docs))] if docs else []
        option = "" if total else ", total=False"
        if as_class:
            body = "\n".join([f"(TypedDict{option}):", *(f"\t{line}" for line in doc), *lines])
        else:
            body = "\n".join(["{", *lines, f"}}{option})", *doc])
        if body in self._bodies and name not in self._recursive:
            self._taken.discard(name)
            name = self._names[id(schema)] = self._bodies[body]
        else:
            self._bodies[body] = name
            head = f"class {name}" if as_class else f'{name} = TypedDict("{name}", '
            self.classes.append(head + body)
        return name


def _other_values(schema: Json) -> list[Json]:
    parts = [schema.get("additionalProperties"), *as_dict(schema.get("patternProperties")).values()]
    return [part for part in parts if isinstance(part, dict) and part]


def _collect_notes(schema: Json, out: Member, *, with_default: bool) -> None:
    if isinstance(description := schema.get("description"), str) and description.strip():
        out.descriptions.append(description.strip())
    if with_default and "default" in schema:
        out.limits.append(f"default {literal(schema['default'])}")
    for word, form in _LIMITS.items():
        limit = schema.get(word)
        # Generators give every integer the bounds of JavaScript's, which say nothing.
        if type(limit) is str or (type(limit) in (int, float) and abs(schema[word]) < 2**53 - 1):
            out.limits.append(form.format(limit))
    if schema.get("deprecated") is True:
        out.limits.append("deprecated")
    if examples := as_list(schema.get("examples")):
        out.limits.append(f"e.g. {', '.join(map(literal, examples[:3]))}")


def sketch(schema: object, root: Json, depth: int = 3) -> str:
    """Render a type on one line, with objects' keys down to `depth`: `list[{"id": int}]`."""
    types = []
    for part in schemas.parts_of(as_dict(schema), root, alternatives=True)[:8]:
        keys = as_dict(part.get("properties"))
        choices = schemas.choices_of(part)
        if choices and len(shown := "|".join(map(literal, choices))) <= 60:
            types.append(shown)
            continue
        for kind in schemas.types_of(part) or ["object"] * bool(keys):
            if kind == "array" and depth >= 0 and as_dict(part.get("items")):
                # A list of rows costs no level, but one that may hold itself must.
                nested = "array" in schemas.types_of(part["items"]) or "type" not in part["items"]
                types.append(f"list[{sketch(part['items'], root, depth - nested)}]")
            elif kind == "object" and depth > 0 and keys:
                pairs = [f"{literal(k)}: {sketch(keys[k], root, depth - 1)}" for k in [*keys][:16]]
                types.append(f"{{{', '.join(pairs + ['...'] * (len(keys) > 16))}}}")
            elif kind == "object" and depth > 0 and (others := _other_values(part)):
                types.append(f"dict[str, {sketch(others[0], root, depth - 1)}]")
            else:
                types.append(PYTHON_TYPES[kind])
    return " | ".join(sorted(dict.fromkeys(types), key=lambda kind: kind == "None")) or "Any"
