"""Defines a server's tool, and the levels of detail at which it is shown."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from workbench.catalog.tools.names import python_names
from workbench.catalog.tools.schemas import Fields, as_dict, fields_of
from workbench.catalog.tools.validation import Validator
from workbench.text import Json, compact


class Detail(StrEnum):
    NAME = "name"
    SUMMARY = "summary"
    FULL = "full"


def definition_text(listed: Json) -> str:
    """Return the JSON that a model reads for this tool when it calls tools directly."""
    description, schema = listed.get("description") or "", listed.get("inputSchema") or {}
    return compact({"name": listed["name"], "description": description, "inputSchema": schema})


def is_app_only(listed: Json) -> bool:
    """Return whether the server means a tool for its own user interface, and not for a model."""
    visibility = as_dict(as_dict(listed.get("_meta")).get("ui")).get("visibility")
    return isinstance(visibility, list) and "model" not in visibility


@dataclass(frozen=True, eq=False)
class Tool:
    server: str  # As the config spells it.
    name: str  # As the server spells it.
    module: str  # The server's name in Python.
    function: str  # The tool's name in Python.
    listed: Json = field(repr=False)  # The entry of the server's list, in the protocol's form.

    @property
    def id(self) -> str:
        return f"{self.server}__{self.name}"

    @property
    def path(self) -> str:
        """The tool's name in a script: `drive.get_sheet`."""
        return f"{self.module}.{self.function}"

    @property
    def description(self) -> str:
        return str(self.listed.get("description") or "")

    @property
    def input_schema(self) -> Json:
        return as_dict(self.listed.get("inputSchema"))

    @cached_property
    def fields(self) -> Fields:
        """The parameters, as the schema spells them."""
        return fields_of(self.input_schema, self.input_schema, alternatives=True)

    @cached_property
    def parameters(self) -> dict[str, str]:
        """Each parameter's spelling in the schema, by its spelling in Python."""
        return {python: wire for wire, python in python_names(self.fields.schemas).items()}

    @cached_property
    def validator(self) -> Validator:
        """Validates the arguments' values. `arguments.validate` checks their names."""
        schema = self.input_schema | {"type": "object"}  # Whatever type the root declares.
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]
        return Validator(schema, self.input_schema)

    @property
    def open_ended(self) -> bool:
        """Whether the schema expects parameters that it does not name."""
        schema = self.input_schema
        if self.fields.closed:
            return False
        has_extras = "additionalProperties" in schema or "patternProperties" in schema
        return has_extras or not (self.parameters or "properties" in schema)

    @property
    def output_schema(self) -> Json | None:
        return self.listed.get("outputSchema")

    @property
    def read_only(self) -> bool:
        return self._hint("readOnlyHint") is True

    @property
    def destructive(self) -> bool | None:
        """The server's `destructiveHint`, or None if it gives none."""
        hint = self._hint("destructiveHint")
        return hint if isinstance(hint, bool) else None

    @property
    def open_world(self) -> bool | None:
        """The server's `openWorldHint`, or None if it gives none."""
        hint = self._hint("openWorldHint")
        return hint if isinstance(hint, bool) else None

    def _hint(self, name: str) -> object:
        return as_dict(self.listed.get("annotations")).get(name)


@dataclass(frozen=True)
class Entry:
    """A tool or a skill as an agent sees it, at one level of detail."""

    id: str
    server: str
    name: str
    text: str
    tokens: int
    detail: Detail
    input_schema: Json | None = None
    output_schema: Json | None = None

    def to_json(self) -> Json:
        schemas = () if self.detail is Detail.FULL else ("input_schema", "output_schema")
        return {key: value for key, value in vars(self).items() if key not in ("detail", *schemas)}
