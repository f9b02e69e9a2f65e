"""Checks a skill against the servers' current tools, and against the other skills."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from workbench.catalog.catalog import Catalog
from workbench.catalog.tools.names import python_name
from workbench.errors import WorkbenchError
from workbench.privacy.placeholders import PLACEHOLDER
from workbench.privacy.scrub import Scrubber, describe_kind
from workbench.registry import ToolRegistry, no_server
from workbench.sandbox import protocol
from workbench.servers.pool import ServerPool
from workbench.skills.drift import aliases, literal_args, packages, pins
from workbench.skills.drift.issue import ERROR, WARNING, Issue
from workbench.skills.drift.literal_args import UNKNOWN
from workbench.skills.drift.pins import Use
from workbench.skills.drift.tool_drift import ToolDrift
from workbench.skills.model.cases import read_case
from workbench.skills.model.results import Finding
from workbench.skills.model.skill import Skill
from workbench.skills.store import approvals, export
from workbench.skills.store.library import Library
from workbench.skills.testing.runner import ScriptSyntaxError, SkillTestRunner
from workbench.text import Json, did_you_mean


@dataclass
class DriftChecker:
    """Runs every check on a skill. It holds no state; await it on the core's loop."""

    _library: Library
    _runner: SkillTestRunner
    _registry: ToolRegistry
    _pool: ServerPool
    _new_scrubber: Callable[[], Scrubber]

    async def check(self, skill: Skill, connect: bool) -> list[Finding]:
        if skill.problem:
            return [Finding(skill.name, ERROR, skill.problem)]
        try:
            issues = set() if skill.source is None else await self._issues(skill, connect)
        except ScriptSyntaxError as error:
            return [Finding(skill.name, ERROR, str(error), error.line)]
        try:
            export.served_files(skill)
        except WorkbenchError as error:
            issues.add(Issue(WARNING, None, f"The gateway cannot list it as a skill. {error}"))
        ordered = sorted(issues, key=lambda issue: (issue.severity, issue.line or 0, issue.message))
        return [issue.finding(skill.name) for issue in ordered]

    async def _issues(self, skill: Skill, connect: bool) -> set[Issue]:
        registry, analyze, source = self._registry, self._runner.analyze, skill.source or ""
        uses = await self._runner.read_uses(source)
        if connect:
            ids = [use.tool for use in pins.tool_uses(uses, registry.catalog)] + list(skill.pins)
            await registry.ensure_listed(
                {s for id in ids for s in registry.servers_of(id)}, fresh=True
            )
        calls = await analyze("literals", "calls", code=source, unknown=UNKNOWN) if uses else []
        issues = {*self._own_issues(skill), *_imports(self._library, skill, uses)}
        issues.update(_skills_called(self._library, skill, calls))
        used = literal_args.with_arguments(pins.tool_uses(uses, registry.catalog), calls)
        used = _with_pinned(skill, used, registry.catalog)
        issues.update(await self._suggest_aliases(skill, used, connect))
        issues.update(await packages.issues(skill, self._runner, self._library.project))
        for use in used:
            if tool := registry.catalog.get(use.tool):
                same_tool = [other for other in used if other.tool == use.tool]
                issues.update(ToolDrift(skill, tool, use, same_tool).issues())
            if not tool or connect:
                issues.update(self._missing(skill, use, connect))
        return issues

    async def _suggest_aliases(self, skill: Skill, uses: list[Use], connect: bool) -> list[Issue]:
        """For each server that the project lacks, name the one whose tools match."""
        lacking: dict[str, list[Use]] = defaultdict(list)
        for use in uses:
            if "__" in use.tool and not self._registry.servers_of(use.tool):
                lacking[use.tool.partition("__")[0]].append(use)
        if lacking and connect:
            await self._registry.ensure_listed()
        issues: list[Issue] = []
        for name, used in lacking.items():
            if match := aliases.best_match(name, used, skill.pins, self._registry.catalog):
                line = min(use.line for use in used)
                issues.append(Issue(WARNING, line, match.advice, (name, match.server)))
        return issues

    def _own_issues(self, skill: Skill) -> Iterator[Issue]:
        """Check what depends on no server: its tests, its replacement and its literals."""
        if not skill.cases:
            yield Issue(
                WARNING, None, f"It has no test. Add one with `skills record {skill.name}`."
            )
        if skill.signature is None:
            yield Issue(WARNING, None, f"{skill.script} defines no run().")
        if skill.warning and skill.replacement and not self._library.find(skill.replacement):
            gone = f'Its replacement "{skill.replacement}" is gone. Deprecate it anew.'
            yield Issue(WARNING, None, gone)
        for name in skill.cases:
            try:
                read_case(skill, name)
            except WorkbenchError as error:
                yield Issue(ERROR, None, str(error))
        if skill.bundled:
            return
        for finding in self._new_scrubber().findings(skill.source or ""):
            yield Issue(WARNING, finding.line, f"The code holds {describe_kind(finding.kind)}.")
        for number, line in enumerate((skill.source or "").split("\n"), 1):
            if match := PLACEHOLDER.search(line.partition("#")[0]):
                yield Issue(
                    WARNING, number, f"{match[0]} works only in its own project, with privacy on."
                )
        if changes := approvals.since_approval(self._library, skill):
            for change in changes.breaking:
                yield Issue(WARNING, None, f"It has changed in a way that breaks callers. {change}")

    def _missing(self, skill: Skill, use: Use, connect: bool) -> Iterator[Issue]:
        registry, pool = self._registry, self._pool
        catalog, servers = registry.catalog, registry.servers_of(use.tool)
        if not servers:
            reason = no_server(use.tool.partition("__")[0], catalog.listings)
            yield Issue(
                WARNING if skill.bundled else ERROR, use.line, f"{use.tool} is missing. {reason}"
            )
        elif connect and (error := pool.state(servers[-1]).error):
            yield Issue(ERROR, use.line, f"{use.tool} cannot be checked. {error}")
        elif pool.listing(servers[-1]) and not catalog.get(use.tool):
            hint = did_you_mean(
                catalog.real_id(use.tool), [tool.id for tool in catalog.tools(servers[-1])]
            )
            yield Issue(ERROR, use.line, f"The tool {use.tool} is gone.{hint}")


def _imports(library: Library, skill: Skill, uses: list[protocol.Use]) -> Iterator[Issue]:
    first = {use["skill"]: use["line"] for use in reversed(uses) if "skill" in use}
    for module, line in first.items():
        try:
            other = library.get(module).valid()
            other.code()
        except WorkbenchError as error:
            yield Issue(ERROR, line, str(error))
            continue
        if path := _import_path(library, other, skill, set()):
            cycle = " -> ".join([skill.name, *path])
            yield Issue(
                ERROR, line, f"Skills import each other in a cycle: {cycle}. Remove one import."
            )
        if other.warning:
            yield Issue(WARNING, line, other.warning)
        elif skill.approved and not other.approved:
            yield Issue(
                WARNING, line, f'"{other.name}" is a draft, so agents cannot run this skill.'
            )


def _skills_called(library: Library, skill: Skill, calls: list[Json]) -> Iterator[Issue]:
    for call in calls:
        runs_one = call["name"] == "run" and call["owner"] in skill.imports
        other = library.find(call["owner"]) if runs_one else None
        if not (other and other.signature):
            continue
        given, parameters = call["arguments"].keys(), other.signature.parameters
        names = [p.name for p in parameters]
        for name in () if other.signature.open_ended else given - {*names, UNKNOWN}:
            hint = did_you_mean(name, names)
            yield Issue(
                ERROR, call["line"], f'{other.module}.run() has no parameter "{name}".{hint}'
            )
        for p in parameters if call["by_name"] and UNKNOWN not in given else ():
            if p.default is None and p.name not in given:
                yield Issue(ERROR, call["line"], f'{other.module}.run() requires "{p.name}".')


def _import_path(library: Library, start: Skill, goal: Skill, seen: set[str]) -> list[str]:
    if start.name == goal.name:
        return [goal.name]
    seen.add(start.name)
    for other in filter(None, map(library.find, sorted(start.imports))):
        if other.name not in seen and (rest := _import_path(library, other, goal, seen)):
            return [start.name, *rest]
    return []


def _with_pinned(skill: Skill, uses: list[Use], catalog: Catalog) -> list[Use]:
    """Add the tools that the skill was recorded calling, but that its code does not name."""
    source, spelled = skill.source or "", {python_name(tool): tool for tool in skill.pins}
    spelled = {python_name(catalog.real_id(tool)): tool for tool in skill.pins} | spelled
    names = ((python_name(use.tool), python_name(catalog.real_id(use.tool))) for use in uses)
    uses = [
        replace(use, tool=spelled.get(written) or spelled.get(real, use.tool))
        for use, (written, real) in zip(uses, names, strict=True)
    ]
    for tool in skill.pins.keys() - {use.tool for use in uses}:
        name = re.escape(tool.rpartition("__")[2])
        near = re.search(name, source) or re.search(r"def run\b", source)
        uses.append(Use(tool, source.count("\n", 0, near.start() if near else 0) + 1))
    return uses
