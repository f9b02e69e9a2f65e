"""Holds a skill against the servers' current tools, and against the other skills."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.catalog.arguments import to_wire, validate
from workbench.catalog.names import python_name
from workbench.catalog.tool import Tool
from workbench.errors import CallError, WorkbenchError
from workbench.runs.check import Severity
from workbench.runs.directory import no_server
from workbench.skills import pins, shelving
from workbench.skills.library import Library
from workbench.skills.pins import ANY, Unreadable, Use
from workbench.skills.promotion import told_kind
from workbench.skills.recorded import scrubber_for
from workbench.skills.rig import Rig
from workbench.skills.skill import Skill
from workbench.skills.testing import read_case
from workbench.text import Json, did_you_mean

ERROR, WARNING = Severity.ERROR, Severity.WARNING
Found = Iterator[tuple[Severity, int | None, str]]


@dataclass(frozen=True)
class Finding:
    skill: str
    severity: Severity
    message: str  # It starts with the line, where there is one.
    line: int | None = None

    def to_json(self) -> Json:
        return dict(vars(self))


async def check(rig: Rig, skill: Skill, *, connect: bool = True) -> list[Finding]:
    """Without `connect`, it goes by the servers' lists as last seen."""
    try:
        found = (
            [(ERROR, None, skill.problem)] if skill.problem else await _check(rig, skill, connect)
        )
    except Unreadable as error:
        found = [(ERROR, error.line, str(error))]
    return [
        Finding(skill.name, severity, f"line {line}: {message}" if line else message, line)
        for severity, line, message in sorted(set(found), key=lambda it: (it[0], it[1] or 0, it[2]))
    ]


async def _check(rig: Rig, skill: Skill, connect: bool) -> list[tuple[Severity, int | None, str]]:
    if skill.source is None:
        return []
    directory = rig.parts.directory
    uses = await pins.read_uses(rig.parts, skill.source)
    if connect:
        named = [it.tool for it in pins.tool_uses(uses, directory.catalog)] + list(skill.pins)
        await directory.complete({s for it in named for s in directory.servers_of(it)}, fresh=True)
    found = [*_upkeep(rig, skill), *_imports(rig.library, skill, uses)]
    for use in _with_pinned(skill, pins.tool_uses(uses, directory.catalog)):
        if tool := directory.catalog.get(use.tool):
            found += _Drift(skill, tool, use).found()
        if not tool or connect:
            found += _missing(rig, skill, use, connect)
    return found


def _upkeep(rig: Rig, skill: Skill) -> Found:
    if not skill.cases:
        yield WARNING, None, f"It has no test. Add one with `skills record {skill.name}`."
    if skill.signature is None:
        yield WARNING, None, f"{skill.script} defines no run()."
    if skill.warning and skill.replacement and not rig.library.find(skill.replacement):
        yield WARNING, None, f'Its replacement "{skill.replacement}" is gone. Deprecate it anew.'
    for name in skill.cases:
        try:
            read_case(skill, name)
        except WorkbenchError as error:
            yield ERROR, None, str(error)
    if skill.bundled:
        return
    for it in scrubber_for(rig.parts).findings(skill.source or ""):
        yield WARNING, it.line, f"The code holds {told_kind(it.kind)}."
    if not skill.approved and (old := shelving.as_approved(rig.library, skill)):
        for change in shelving.changes(old, skill).breaking:
            yield WARNING, None, f"It has changed in a way that breaks callers. {change}"


def _imports(library: Library, skill: Skill, uses: list[Json]) -> Found:
    first = {it["skill"]: it["line"] for it in reversed(uses) if "skill" in it}
    for module, line in first.items():
        try:
            other = library.usable(module)
            other.code()
        except WorkbenchError as error:
            yield ERROR, line, str(error)
            continue
        if circle := _path(library, other, skill, set()):
            told = " -> ".join([skill.name, *circle])
            yield ERROR, line, f"Skills import each other in a cycle: {told}. Remove one import."
        if other.warning:
            yield WARNING, line, other.warning
        elif skill.approved and not other.approved:
            yield WARNING, line, f'"{other.name}" is a draft, so agents cannot run this skill.'


def _path(library: Library, start: Skill, goal: Skill, seen: set[str]) -> list[str]:
    if start.name == goal.name:
        return [goal.name]
    seen.add(start.name)
    for other in filter(None, map(library.find, sorted(start.imports))):
        if other.name not in seen and (rest := _path(library, other, goal, seen)):
            return [start.name, *rest]
    return []


def _with_pinned(skill: Skill, uses: list[Use]) -> list[Use]:
    """With the tools that it was seen to call, although its code does not plainly name them."""
    source, spelled = skill.source or "", {python_name(it): it for it in skill.pins}
    uses = [
        Use(spelled.get(python_name(it.tool), it.tool), it.line, it.keywords, it.complete)
        for it in uses
    ]
    for tool in skill.pins.keys() - {it.tool for it in uses}:
        near = re.search(re.escape(tool.rpartition("__")[2]), source) or re.search(
            r"def run\b", source
        )
        uses.append(Use(tool, source.count("\n", 0, near.start() if near else 0) + 1))
    return uses


def _missing(rig: Rig, skill: Skill, use: Use, connect: bool) -> Found:
    directory, pool = rig.parts.directory, rig.parts.pool
    catalog, servers = directory.catalog, directory.servers_of(use.tool)
    if not servers:
        said = no_server(use.tool.partition("__")[0], catalog.listings)
        yield WARNING if skill.bundled else ERROR, use.line, f"{use.tool} is missing. {said}"
    elif connect and (error := pool.state(servers[-1]).error):
        yield ERROR, use.line, f"{use.tool} cannot be checked. {error}"
    elif pool.listing(servers[-1]) and not catalog.get(use.tool):
        hint = did_you_mean(use.tool, [it.id for it in catalog.tools(servers[-1])])
        yield ERROR, use.line, f"The tool {use.tool} is gone.{hint}"


class _Drift:
    """One use of a tool that still exists."""

    def __init__(self, skill: Skill, tool: Tool, use: Use) -> None:
        self._skill, self._tool, self._use = skill, tool, use
        self._now = pins.pin(tool)
        self._then = skill.pins.get(tool.id)
        known = {*tool.fields.schemas, *(self._then["parameters"] if self._then else ())}
        self._wire = {python_name(it): it for it in known} | {it: it for it in known}
        self._recorded = list(self._recorded_arguments())
        given = [*use.keywords, *(() if use.complete else (k for it in self._recorded for k in it))]
        self._given = {self._wire.get(it, it) for it in given}

    def found(self) -> Found:
        said = [*self._parameters(), *self._types()]
        if not any(severity is ERROR for severity, _ in said):
            said += self._recorded_calls()
        for severity, message in (*said, *self._result()):
            yield severity, self._use.line, message

    def _recorded_arguments(self) -> Iterator[Json]:
        for name in self._skill.cases:
            with contextlib.suppress(WorkbenchError):
                for call in read_case(self._skill, name).calls:
                    if call["tool"] == self._tool.id and "error" not in call:
                        given = call.get("arguments", {}).items()
                        yield to_wire(self._tool, {self._wire.get(k, k): v for k, v in given})

    def _parameters(self) -> Iterator[tuple[Severity, str]]:
        tool, now, then = self._tool, self._now, self._then
        for name in self._given - now["parameters"].keys():
            if not tool.open_ended or (then and name in then["parameters"]):
                hint = did_you_mean(name, now["parameters"])
                yield ERROR, f'{tool.id} has no parameter "{name}" any more.{hint}'
        for name in set(now["required"]) - self._given:
            if self._use.complete or (then and name not in then["required"]):
                yield ERROR, f'{tool.id} now requires the parameter "{name}".'

    def _types(self) -> Iterator[tuple[Severity, str]]:
        then, now = (self._then or self._now)["parameters"], self._now["parameters"]
        for name in self._given & then.keys() & now.keys():
            fitting = [_fits(it, now[name]) for it in then[name].split("|") if it != "null"]
            if all(fitting) or then[name] == ANY:
                continue
            said = f'"{name}" of {self._tool.id} was {then[name]} and is now {now[name]}.'
            # Where only some of the types went, the recorded calls show whether it matters.
            yield WARNING if any(fitting) else ERROR, f"The parameter {said}"

    def _recorded_calls(self) -> Iterator[tuple[Severity, str]]:
        """They show what types cannot: a choice that went, a nested key, a tighter range."""
        if self._then and self._then["schema"] == self._now["schema"]:
            return
        for arguments in self._recorded:
            if self._use.complete and not arguments.keys() <= self._given:
                continue  # Made by another line.
            try:
                validate(self._tool, arguments)
            except CallError as error:
                yield ERROR, f"A recorded call no longer fits. {error}"
                return

    def _result(self) -> Iterator[tuple[Severity, str]]:
        for key in self._then["returns"] if self._then and self._now["returns"] else ():
            read = re.search(rf"[\"']{re.escape(key)}[\"']", self._skill.source or "")
            if read and key not in self._now["returns"]:
                yield WARNING, f'The result of {self._tool.id} no longer declares "{key}".'


def _fits(kind: str, allowed: str) -> bool:
    wider = {kind, ANY, kind.replace("integer", "number")}
    if kind.startswith("array"):
        wider |= {f"array of {ANY}"}
    unknown_items = kind == f"array of {ANY}" and "array" in allowed
    return unknown_items or bool(wider & set(allowed.split("|")))
