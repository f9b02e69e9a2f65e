"""Compares two lists of a server's tools: those added, removed and changed, and their tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from workbench.catalog.tools.schemas import as_dict, fields_of
from workbench.catalog.tools.tool import definition_text
from workbench.text import Json, plural
from workbench.tokens.counting import count

_PARTS = {"description": "description", "annotations": "annotations", "outputSchema": "result"}


class ChangeKind(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


@dataclass(frozen=True)
class ToolChange:
    name: str
    kind: ChangeKind
    tokens: int  # The difference that it makes.
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        details = f": {', '.join(self.details)}" if self.details else ""
        return f"{self.kind} {self.name} ({self.tokens:+,} tokens){details}"


@dataclass(frozen=True)
class BrokenSkill:
    skill: str
    message: str

    def __str__(self) -> str:
        return f"{self.skill}: {self.message}"


@dataclass(frozen=True)
class ServerChanges:
    tools: tuple[ToolChange, ...] = ()
    broken: tuple[BrokenSkill, ...] = ()

    def summary(self) -> str:
        """Summarise in a line: `1 tool added, 2 changed, +40 tokens. That breaks weekly-report.`"""
        if not self.tools:
            return "Its tools have not changed."
        counts = [(sum(tool.kind is kind for tool in self.tools), kind) for kind in ChangeKind]
        (number, kind), *rest = [pair for pair in counts if pair[0]]
        parts = [f"{plural(number, 'tool')} {kind}", *(f"{n:,} {label}" for n, label in rest)]
        skills = ", ".join(dict.fromkeys(broken.skill for broken in self.broken))
        text = f"{', '.join(parts)}, {sum(tool.tokens for tool in self.tools):+,} tokens."
        return f"{text} That breaks {skills}." if skills else text

    def to_json(self) -> Json:
        return {"changes": list(map(vars, self.tools)), "broken": list(map(vars, self.broken))}


def compare_tools(before: Sequence[Json], after: Sequence[Json]) -> tuple[ToolChange, ...]:
    old, new = ({tool["name"]: tool for tool in tools} for tools in (before, after))
    changes = []
    for name in new | old:
        if name not in old:
            changes.append(ToolChange(name, ChangeKind.ADDED, _tokens(new[name])))
        elif name not in new:
            changes.append(ToolChange(name, ChangeKind.REMOVED, -_tokens(old[name])))
        elif old[name] != new[name]:
            tokens = _tokens(new[name]) - _tokens(old[name])
            details = tuple(_details(old[name], new[name]))
            changes.append(ToolChange(name, ChangeKind.CHANGED, tokens, details))
    return tuple(changes)


def _tokens(tool: Json) -> int:
    return count(definition_text(tool))


def _details(old: Json, new: Json) -> Iterator[str]:
    schemas = [as_dict(tool.get("inputSchema")) for tool in (old, new)]
    then, now = (fields_of(schema, schema, alternatives=True) for schema in schemas)
    for name in then.schemas | now.schemas:
        required = name in now.required
        if name not in now.schemas:
            yield f'"{name}" is gone'
        elif name not in then.schemas:
            yield f'"{name}" is new' + " and required" * required
        elif required != (name in then.required):
            yield f'"{name}" is now {"required" if required else "optional"}'
        elif then.schemas[name] != now.schemas[name]:
            yield f'"{name}" has changed'
    if then == now and schemas[0] != schemas[1]:
        yield "its schema"
    yield from (f"its {word}" for key, word in _PARTS.items() if old.get(key) != new.get(key))
