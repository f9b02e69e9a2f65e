"""The fields of a form for a JSON Schema, apart from any screen.

A form gives back exactly the value that it was filled with. Whatever no field of the schema's type
can hold goes into a field of JSON.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final

from workbench.catalog.tools import schemas
from workbench.catalog.tools.schemas import as_dict, json_type
from workbench.catalog.tools.validation import Validator
from workbench.errors import WorkbenchError
from workbench.text import Json, compact

UNSET: Final[Any] = object()  # The value of a field that is left out.
_MAX_DEPTH = 12
_MAX_ITEMS = 50
_MAX_FIELDS = 500  # Made in one step. References can make a small schema need millions.


class FieldError(WorkbenchError):
    def __init__(self, field: "Field", problem: str) -> None:
        super().__init__(f"{field.path} {problem}")
        self.field = field


@dataclass(frozen=True)
class Place:
    """Where a field is in its form."""

    name: str
    required: bool
    root: Json
    parent: "Field | None" = None
    depth: int = 0


class Field:
    """One row of a form, with the rows below it."""

    def __init__(self, place: Place, schema: Json) -> None:
        self.place = place
        self.schema = schema
        self.keywords = _keywords(schema, place.root)

    @property
    def children(self) -> list["Field"]:
        return []

    @property
    def label(self) -> str:
        parent = self.place.parent
        in_list = isinstance(parent, ListField) and self in parent.children
        return f"[{parent.children.index(self)}]" if parent and in_list else self.place.name

    @property
    def path(self) -> str:
        outer = self.place.parent.path if self.place.parent else ""
        dot = "." if outer and self.place.name else ""
        return f"{outer}{dot}{self.label}"

    def rows(self, indent: int = 0) -> Iterator[tuple["Field", int]]:
        """Yield each field below this one, with its level of indentation."""
        for child in self.children:
            yield child, indent
            yield from child.rows(indent + 1)

    def value(self, *, check: bool = True) -> Any:
        """Return the value, or UNSET. Raise FieldError for the first field that is wrong.

        Without `check`, only text that cannot be read as its type is wrong.
        """
        value = self._read(check)
        if check and value is UNSET and self.place.required:
            raise FieldError(self, "is required.")
        checked = check and value is not UNSET and self.place.parent
        if checked and (violation := Validator(self.schema, self.place.root).violation(value)):
            keys = "".join(f"[{compact(key)}]" for key in violation.path[:8])
            raise FieldError(self, f"{keys} {violation.message}".lstrip())
        return value

    def _read(self, check: bool) -> Any:
        raise NotImplementedError

    def _inner(self, name: str, *, required: bool) -> Place:
        return Place(name, required, self.place.root, self, self.place.depth + 1)


class TextField(Field):
    """A value that is typed: a string, a number, or else JSON. It is unset while it is blank."""

    def __init__(self, place: Place, schema: Json, kind: str, value: Any) -> None:
        super().__init__(place, schema)
        self.kind = kind  # string, integer, number or json.
        self.sends_blank = value == "" and kind == "string"
        self.text = "" if value is UNSET else value if kind == "string" else _json_text(value)

    def _read(self, check: bool) -> Any:
        if self.kind == "string":
            return self.text if self.text or self.sends_blank else UNSET
        if not self.text.strip():
            return UNSET
        try:
            value = json.loads(self.text, parse_constant=int)  # `int` refuses NaN and Infinity.
            json.dumps(value, allow_nan=False)  # And this, what overflows to it.
        except (ValueError, RecursionError):
            value = UNSET
        if self.kind != "json" and json_type(value) not in (self.kind, "integer"):
            raise FieldError(self, f"must be a {'whole ' * (self.kind == 'integer')}number.")
        if value is UNSET:
            raise FieldError(self, 'must be JSON, such as "text", 5 or {"key": true}.')
        return value


class ChoiceField(Field):
    """One of a few values: an enum, a constant or a boolean."""

    def __init__(self, place: Place, schema: Json, choices: list[Any], value: Any) -> None:
        super().__init__(place, schema)
        self.choices = choices
        self.labels = [choice if isinstance(choice, str) else compact(choice) for choice in choices]
        self.chosen = _index_of(value, choices)
        if self.chosen is None and place.required and len(choices) == 1:
            self.chosen = 0

    def choose(self, index: int | None) -> None:
        self.chosen = index

    def _read(self, check: bool) -> Any:
        return UNSET if self.chosen is None else self.choices[self.chosen]


class UnionField(Field):
    """A choice among schemas, followed by the fields of the chosen one."""

    def __init__(
        self, place: Place, schema: Json, branches: list[Json], value: Any, factory: "_FieldFactory"
    ) -> None:
        super().__init__(place, schema)
        self.labels = [type_label(branch, place.root) for branch in branches]
        self.chosen: int | None = None
        self._branches = branches
        self._made: dict[int, Field] = {}  # Kept, so that what was typed survives a change of mind.
        if value is not UNSET or place.required:
            self.chosen = 0 if value is UNSET else _best_branch(branches, place.root, value)
            self._make(self.chosen, value, factory)

    @property
    def children(self) -> list[Field]:
        return [] if self.chosen is None else [self._made[self.chosen]]

    def rows(self, indent: int = 0) -> Iterator[tuple[Field, int]]:
        for child in self.children:
            if isinstance(child, ObjectField):  # Its own row would say nothing more.
                yield from child.rows(indent)
            else:
                yield from super().rows(indent)

    def choose(self, index: int | None) -> None:
        self.chosen = index
        if index is not None and index not in self._made:
            self._make(index, UNSET, _FieldFactory())

    def _make(self, index: int, value: Any, factory: "_FieldFactory") -> None:
        self._made[index] = factory.field(
            self._inner("", required=True), self._branches[index], value
        )

    def _read(self, check: bool) -> Any:
        return self.children[0].value(check=check) if self.children else UNSET


class ObjectField(Field):
    """An object with named keys. An optional one has no fields until it is added."""

    def __init__(
        self, place: Place, schema: Json, value: Any, factory: "_FieldFactory", *, open_ended: bool
    ) -> None:
        super().__init__(place, schema)
        self.present = False
        self._open_ended = open_ended
        self._fields: dict[str, Field] = {}
        self._others: Field | None = None
        if value is not UNSET or place.required:
            self._fill(as_dict(value), factory)

    @property
    def children(self) -> list[Field]:
        fields = [*self._fields.values(), *filter(None, [self._others])]
        return fields if self.present else []

    def add(self) -> None:
        if not (self._fields or self._others):
            self._fill({}, _FieldFactory())
        self.present = True

    def _fill(self, value: Json, factory: "_FieldFactory") -> None:
        self.present = True
        known = schemas.fields_of(self.schema, self.place.root, alternatives=True)
        for key in sorted(known.schemas, key=lambda key: key not in known.required):
            place = self._inner(key, required=key in known.required)
            self._fields[key] = factory.field(place, known.schemas[key], value.get(key, UNSET))
        others = {key: item for key, item in value.items() if key not in known.schemas}
        if others or self._open_ended:
            schema = {"type": "object", "description": "Keys that the schema does not name."}
            place = self._inner("(other keys)", required=False)
            self._others = TextField(place, schema, "json", others or UNSET)

    def _read(self, check: bool) -> Any:
        if not self.present:
            return UNSET
        values = {key: field.value(check=check) for key, field in self._fields.items()}
        given = {key: value for key, value in values.items() if value is not UNSET}
        if self._others is None or (others := self._others.value()) is UNSET:
            return given
        if twice := [key for key in others if key in self._fields]:
            raise FieldError(self._others, f"has {compact(twice[0])}, which has its own field.")
        return given | others


class ListField(Field):
    """A list of like items. A required one starts with a blank item."""

    def __init__(self, place: Place, schema: Json, value: Any, factory: "_FieldFactory") -> None:
        super().__init__(place, schema)
        self._items: list[Field] = []
        self._sends_empty = place.required or value == []
        for item in [UNSET] * place.required if value is UNSET else value:
            self._append(item, factory)

    @property
    def children(self) -> list[Field]:
        return self._items

    def add(self) -> None:
        self._append(UNSET, _FieldFactory())

    def _append(self, value: Any, factory: "_FieldFactory") -> None:
        schema = as_dict(self.keywords.get("items"))
        self._items.append(factory.field(self._inner("", required=False), schema, value, item=True))

    def _read(self, check: bool) -> Any:
        values = [item.value(check=check) for item in self._items]
        given = [value for value in values if value is not UNSET]
        return given if given or self._sends_empty else UNSET


def form_for(schema: Json, arguments: Json, *, open_ended: bool) -> ObjectField:
    """Make the form for a tool's input schema, filled with `arguments`."""
    return ObjectField(
        Place("", True, schema), schema, arguments, _FieldFactory(), open_ended=open_ended
    )


def remove(field: Field) -> None:
    """Take an item out of its list, or leave out an optional object, union or choice."""
    parent = field.place.parent
    if isinstance(parent, ListField):
        parent.children.remove(field)
    elif isinstance(field, ObjectField) and not field.place.required:
        field.present = False
    elif isinstance(field, ChoiceField | UnionField):
        field.choose(None)


def type_label(schema: Json, root: Json) -> str:
    """Name a schema in a few words: its title, the constant that marks it, its keys or its type."""
    keywords = _keywords(schema, root)
    fields = schemas.fields_of(schema, root)
    constants = [schemas.choices_of(_keywords(field, root)) for field in fields.schemas.values()]
    if marks := [choices[0] for choices in constants if len(choices) == 1]:
        return str(marks[0])
    if fields.schemas:
        return str(keywords.get("title") or f"{{{', '.join(list(fields.schemas)[:4])}}}")
    if choices := schemas.choices_of(keywords):
        return " | ".join(compact(choice) for choice in choices[:4]) + " | …" * (len(choices) > 4)
    kinds = " or ".join(schemas.types_of(keywords)) or "any"
    return kinds.replace("array", "list") + (
        f" ({form})" if (form := keywords.get("format")) else ""
    )


class _FieldFactory:
    """Chooses the kind of each field, and counts them."""

    def __init__(self) -> None:
        self._left = _MAX_FIELDS

    def field(self, place: Place, schema: Json, value: Any, *, item: bool = False) -> Field:
        self._left -= 1
        if value is UNSET and place.required:
            default = _keywords(schema, place.root).get("default")
            value = UNSET if default is None else default
        typed = self._left > 0 and place.depth <= _MAX_DEPTH and self._typed(place, schema, value)
        if item and value is UNSET and isinstance(typed, ObjectField | UnionField):
            typed.add() if isinstance(typed, ObjectField) else typed.choose(0)
        return typed or TextField(place, schema, "json", value)

    def _typed(self, place: Place, schema: Json, value: Any) -> Field | None:
        """Return a field of the schema's type, or None if there is none that holds the value."""
        keywords = _keywords(schema, place.root)
        kinds = [kind for kind in schemas.types_of(keywords) if kind != "null"]
        branches = _branches(keywords, kinds, place.root)
        if choices := _choices(keywords, kinds, branches, place.root):
            fits = value is UNSET or _index_of(value, choices) is not None
            return ChoiceField(place, schema, choices, value) if fits else None
        if branches and value is not None:
            return UnionField(place, schema, branches, value, self)
        kind = kinds[0] if kinds else _implied_type(keywords)
        if value is not UNSET and json_type(value) not in (kind, "integer" * (kind == "number")):
            return None
        if kind == "object" and schemas.fields_of(schema, place.root, alternatives=True).schemas:
            others = (
                as_dict(keywords.get("additionalProperties")) or "patternProperties" in keywords
            )
            return ObjectField(place, keywords | schema, value, self, open_ended=bool(others))
        if kind == "array" and as_dict(keywords.get("items")) and "prefixItems" not in keywords:
            short = value is UNSET or len(value) <= _MAX_ITEMS
            return ListField(place, schema, value, self) if short else None
        if kind in ("string", "integer", "number"):
            return TextField(place, schema, kind, value)
        return None


def _keywords(schema: Json, root: Json) -> Json:
    """Merge a schema with what it refers to. "This or null" is read as "this"."""
    keywords: Json = {}
    parts, seen = schemas.parts_of(schema, root), set()
    for part in parts:
        if id(part) not in seen:
            seen.add(id(part))
            branches = _not_null(schemas.alternatives_of(part))
            single = len(branches) == 1
            parts += schemas.parts_of(branches[0], root) if single else []
            skipped = ("anyOf", "oneOf") if single else ()
            keywords = {key: part[key] for key in part if key not in skipped} | keywords
    return keywords


def _not_null(branches: list[Any]) -> list[Json]:
    usable = [branch for branch in branches if isinstance(branch, dict)]
    # zod writes an optional value as a choice between it and `{"not": {}}`.
    return [branch for branch in usable if branch.get("type") != "null" and branch.get("not") != {}]


def _branches(keywords: Json, kinds: list[str], root: Json) -> list[Json]:
    if "properties" in keywords:  # Its alternatives only say which keys go together.
        return []
    if len(kinds) > 1:
        plain = {key: keywords[key] for key in keywords if key not in ("$ref", "allOf", "default")}
        return [plain | {"type": kind} for kind in kinds]
    branches = _not_null(schemas.alternatives_of(keywords))
    typed = any(type_label(branch, root) != "any" for branch in branches)
    return branches if typed or not kinds else []


def _choices(keywords: Json, kinds: list[str], branches: list[Json], root: Json) -> list[Any]:
    if own := schemas.choices_of(keywords):
        return own
    by_branch = [schemas.choices_of(_keywords(branch, root)) for branch in branches]
    if by_branch and all(by_branch):
        return [choice for choices in by_branch for choice in choices]
    return [True, False] if kinds == ["boolean"] else []


def _implied_type(keywords: Json) -> str:
    return "object" if "properties" in keywords else "array" if "items" in keywords else ""


def _best_branch(branches: list[Json], root: Json, value: Any) -> int:
    """Return the branch that the value fits, or else the one that it is nearest to."""

    def nearness(index: int) -> tuple[bool, bool, int]:
        keywords = _keywords(branches[index], root)
        fields = schemas.fields_of(branches[index], root).schemas
        fitting = [
            key
            for key, item in as_dict(value).items()
            if key in fields and not Validator(fields[key], root).violation(item)
        ]
        same_type = json_type(value) in (*schemas.types_of(keywords), _implied_type(keywords))
        return not Validator(branches[index], root).violation(value), same_type, len(fitting)

    return max(range(len(branches)), key=nearness)


def _index_of(value: Any, choices: list[Any]) -> int | None:
    if value is UNSET:
        return None
    texts = [compact(choice) for choice in choices]  # To Python, True is 1.
    return texts.index(compact(value)) if compact(value) in texts else None


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
