"""Compares one use of a tool in a skill with the tool's current schema."""

import contextlib
import re
from collections.abc import Iterator
from itertools import islice

from workbench.catalog.tools.arguments import to_wire, validate
from workbench.catalog.tools.names import python_name
from workbench.catalog.tools.tool import Tool
from workbench.errors import CallError, WorkbenchError
from workbench.runs.model.problem import Severity
from workbench.skills.drift import literal_args, pins
from workbench.skills.drift.issue import ERROR, WARNING, Issue
from workbench.skills.drift.pins import ANY, Use
from workbench.skills.model.cases import read_case
from workbench.skills.model.skill import Skill
from workbench.text import Json, did_you_mean


class ToolDrift:
    """Finds the issues of `use`. `uses` are all the skill's uses of that tool."""

    def __init__(self, skill: Skill, tool: Tool, use: Use, uses: list[Use]) -> None:
        self._skill, self._tool, self._use = skill, tool, use
        self._current = pins.pin(tool)
        self._pinned = skill.pins.get(use.tool)
        known = {*tool.fields.schemas, *(self._pinned["parameters"] if self._pinned else ())}
        self._wire = {python_name(name): name for name in known} | {name: name for name in known}
        self._written = self._on_wire(use.written or {})
        answered = list(self._recorded_arguments(failed=False))
        fitting = [args for args in answered if self._could_make(use, args)]
        others = [other for other in uses if other is not use and other.written is not None]
        alone = [a for a in fitting if not any(self._could_make(other, a) for other in others)]
        # Such as the import of a tool that other lines call.
        self._only_names_it = use.written is None and bool(others) and not alone
        self._recorded = fitting if use.complete else alone or fitting
        self._given = self._keywords(use) | {name for args in self._recorded for name in args}

    def issues(self) -> Iterator[Issue]:
        if self._only_names_it:
            return
        issues = [*self._parameters(), *self._keys(), *self._types()]
        changed = not self._pinned or self._pinned["schema"] != self._current["schema"]
        if changed and not any(severity is ERROR for severity, _ in issues):
            issues += islice(self._violations(), 1)
        for severity, message in (*issues, *self._result()):
            yield Issue(severity, self._use.line, message)

    def _keywords(self, use: Use) -> set[str]:
        return {self._wire.get(name, name) for name in use.keywords}

    def _on_wire(self, arguments: Json) -> Json:
        return to_wire(self._tool, {self._wire.get(k, k): v for k, v in arguments.items()})

    def _could_make(self, use: Use, arguments: Json) -> bool:
        """Return whether the use could make this call, by names: recorded values may be fake."""
        certain = literal_args.literals(self._on_wire(use.written or {})).keys()
        possible = self._keywords(use) if use.complete else arguments.keys()
        return certain <= arguments.keys() <= possible

    def _recorded_arguments(self, *, failed: bool) -> Iterator[Json]:
        ids = python_name(self._tool.id), python_name(self._use.tool)
        for name in self._skill.cases:
            with contextlib.suppress(WorkbenchError):
                for call in read_case(self._skill, name).calls:
                    if python_name(call["tool"]) in ids and ("error" in call) is failed:
                        yield self._on_wire(call.get("arguments", {}))

    def _parameters(self) -> Iterator[tuple[Severity, str]]:
        tool, now, then = self._tool, self._current, self._pinned
        for name in self._given - now["parameters"].keys():
            if not tool.open_ended or (then and name in then["parameters"]):
                hint = did_you_mean(name, now["parameters"])
                yield ERROR, f'{tool.id} has no parameter "{name}" any more.{hint}'
        for name in set(now["required"]) - self._given:
            if self._use.complete or (then and name not in then["required"]):
                yield ERROR, f'{tool.id} now requires the parameter "{name}".'

    def _paths(self) -> set[str]:
        return {path for a in (self._written, *self._recorded) for path in literal_args.paths(a)}

    def _keys(self) -> Iterator[tuple[Severity, str]]:
        """Report nested keys that are gone. A server may ignore them, so no call would fail."""
        now = self._current["keys"]
        declaring = {path.rpartition(".")[0] for path in now}
        for path in self._paths() & (self._pinned or self._current)["keys"].keys() - now.keys():
            if path.rpartition(".")[0] in declaring and len(now) < pins.MOST_KEYS:
                hint = did_you_mean(path, now)
                yield ERROR, f'{self._tool.id} has no parameter "{path}" any more.{hint}'

    def _types(self) -> Iterator[tuple[Severity, str]]:
        pinned = self._pinned or self._current
        then, now = (pin["parameters"] | pin["keys"] for pin in (pinned, self._current))
        for name in (self._given | self._paths()) & then.keys() & now.keys():
            fitting = [_fits(kind, now[name]) for kind in then[name].split("|") if kind != "null"]
            if all(fitting) or then[name] == ANY:
                continue
            change = f'"{name}" of {self._tool.id} was {then[name]} and is now {now[name]}.'
            # Where only some of the types went, the calls show whether it matters.
            yield WARNING if any(fitting) else ERROR, f"The parameter {change}"

    def _violations(self) -> Iterator[tuple[Severity, str]]:
        """Validate the values, which shows what types cannot: a removed choice, a tighter range."""
        tool = self._tool
        refused = self._written in self._recorded_arguments(failed=True)  # It never did fit.
        for name in () if refused else sorted(self._written.keys() & tool.fields.schemas.keys()):
            value, schema = self._written[name], tool.fields.schemas[name]
            for violation in literal_args.violations(value, schema, tool.input_schema, name):
                yield ERROR, f"The call no longer fits. {tool.path}(): {violation}"
        # Another line may have made a recorded call, with literals of its own.
        literals = {} if refused else literal_args.literals(self._written)
        for arguments in self._recorded:
            try:
                validate(tool, arguments | literals)
            except CallError as error:
                yield ERROR, f"A recorded call no longer fits. {error}"

    def _result(self) -> Iterator[tuple[Severity, str]]:
        for key in self._pinned["returns"] if self._pinned and self._current["returns"] else ():
            read = re.search(rf"[\"']{re.escape(key)}[\"']", self._skill.source or "")
            if read and key not in self._current["returns"]:
                yield WARNING, f'The result of {self._tool.id} no longer declares "{key}".'


def _fits(kind: str, allowed: str) -> bool:
    wider = {kind, ANY, kind.replace("integer", "number")}
    if kind.startswith("array"):
        wider |= {f"array of {ANY}"}
    unknown_items = kind == f"array of {ANY}" and "array" in allowed
    return unknown_items or bool(wider & set(allowed.split("|")))
