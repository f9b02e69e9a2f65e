"""Turns a successful run into a skill, and runs its first test before anything is written."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from workbench.catalog.catalog import Catalog
from workbench.catalog.tools.annotations import literal
from workbench.errors import WorkbenchError
from workbench.privacy.placeholders import PLACEHOLDER
from workbench.privacy.scrub import Scrubber, describe_kind
from workbench.project.settings.model import PrivacyMode
from workbench.registry import SkillCode
from workbench.runs.model.record import RunKind, RunRecord, RunStatus
from workbench.skills.drift import packages, pins
from workbench.skills.model import signature
from workbench.skills.model.cases import Case
from workbench.skills.model.manifest import (
    Manifest,
    checked_description,
    checked_name,
    next_version,
)
from workbench.skills.model.results import Candidate, Changes, Proposal
from workbench.skills.model.skill import MANIFEST, PACKAGES, PINS, Skill, case_file, script_of
from workbench.skills.promote import follow, parameters, skill_md
from workbench.skills.promote.parameters import Survey
from workbench.skills.promote.skill_md import Parts
from workbench.skills.store import approvals
from workbench.skills.store.diff import changes_between
from workbench.skills.store.library import DRAFTED_BY, Library
from workbench.skills.testing.compare import run_test
from workbench.skills.testing.from_run import CaseRecorder, ReplayMismatch
from workbench.skills.testing.runner import SkillTestRunner
from workbench.text import HIDDEN
from workbench.threads import in_thread

_FIRST_VERSION = "1.0.0"
_TYPES = {"str", "int", "float", "bool", "list", "dict", "tuple", "set", "bytes"}
_SHARED = "Its variables had to stay global, so two calls of run() at once would share them."


@dataclass(frozen=True)
class _Verified:
    source: str
    case: Case
    notes: tuple[str, ...]
    tools: list[str]
    scrubber: Scrubber
    imports: list[packages.Import]


class Promotion:
    """Proposes skills from one run. It caches the test, so a new name or description is quick."""

    def __init__(
        self,
        record: RunRecord,
        author: str | None,
        library: Library,
        catalog: Catalog,
        runner: SkillTestRunner,
        scrubber: Scrubber,
        new_recorder: Callable[[RunRecord], CaseRecorder],
    ) -> None:
        """`author` is the agent that asks for it, or None for a person."""
        self.record, self._author = _promotable(record), author
        self._library, self._catalog, self._runner = library, catalog, runner
        self._scrubber, self._new_recorder = scrubber, new_recorder
        self._survey: Survey | None = None
        self._verified: dict[tuple[Candidate, ...], _Verified] = {}

    async def survey(self) -> Survey:
        if self._survey is None:
            code, args = self.record.code, self.record.args
            self._survey = await parameters.survey(self._runner, code, args, self._scrubber)
        return self._survey

    async def propose(
        self, name: str, description: str, constants: Collection[str] = ()
    ) -> Proposal:
        name, description = checked_name(name), checked_description(description)
        old = self._library.find(name)
        if old and self._author:
            raise WorkbenchError(f'The name "{name}" is taken. Choose another.')
        if name in self.record.skills:
            raise WorkbenchError(f'The script imports "{name}" itself. Choose another name.')
        chosen = (await self.survey()).chosen(constants)
        if tuple(chosen) not in self._verified:
            self._verified[tuple(chosen)] = await self._verify(name, chosen)
        verified = self._verified[tuple(chosen)]
        notes = list(verified.notes)
        if verified.scrubber.findings(description):
            notes.append("The description holds personal data or a secret. Take it out.")
        pinned = pins.encoded(pins.pins_for(verified.tools, self._catalog))
        files = {script_of(name): verified.source.encode(), PINS: pinned}
        path, case = self._library.project.skills / name, "first-run"
        path = old.path.with_name(name) if old and self._library.owns(old) else path
        manifest = Manifest(name, description, metadata={"version": _FIRST_VERSION})
        parts = self._parts(name, description, verified)
        manifest = skill_md.draft(manifest, parts).with_metadata({DRAFTED_BY: self._author})
        new, approved = Skill.of(path, files | {MANIFEST: manifest.text().encode()}), True
        listed = packages.to_declare(new, verified.imports, self._library.project)
        if old:
            version = next_version(old.version, bool(changes_between(old, new).breaking))
            manifest, approved = self._over(old, manifest, parts, notes)
            dropped = dict.fromkeys(("deprecated", "replaced-by", DRAFTED_BY))
            manifest = manifest.with_metadata({**dropped, "version": version})
            listed = packages.to_declare(old, verified.imports, self._library.project)
            files = await self._inherited(old, new, notes) | files
            case = f"version-{version.replace('.', '-')}"
        manifest = manifest.with_metadata({PACKAGES: listed})
        files |= {MANIFEST: manifest.text().encode(), case_file(case): verified.case.encoded()}
        skill = Skill.of(path, files, old.modes if old else None)
        if diff := (await run_test(self._runner, skill, case)).diff:
            raise WorkbenchError(f"The skill fails its first test, so it was not saved.\n{diff}")
        changes = changes_between(old, skill) if old else Changes()
        if old and changes.breaking:
            importers = (other.name for other in self._library.all() if old.module in other.imports)
            notes += [f'"{other}" imports it, and may need fixing.' for other in importers]
        return Proposal(skill, case_file(case), tuple(notes), old, changes, approved)

    def _parts(self, name: str, description: str, verified: _Verified) -> Parts:
        case, tools, run = verified.case, verified.tools, signature.read(verified.source)
        outcome = case.expected | {"value": case.expected.get("value") or self.record.value}
        parts = skill_md.parts_for(name, run, case.args, outcome, tools, verified.scrubber.scrub)
        return parts | skill_md.run_parts(description, self.record if tools else None)

    def _over(
        self, old: Skill, fresh: Manifest, parts: Parts, notes: list[str]
    ) -> tuple[Manifest, bool]:
        """Keep what a person wrote in the old SKILL.md. Also return whether to approve it."""
        library = self._library
        last = old if old.approved else approvals.last_approved(library, old)
        unread = not (last and last.manifest == old.manifest)
        kept = replace(old.manifest, name=fresh.name, description=fresh.description)
        generated = skill_md.generated_parts(kept, follow.earlier_hashes(library, old))
        if generated or not (unread or old.bundled):
            kept, more = follow.rewritten(library, old, kept, parts)
            notes += more
        else:  # None of it is known to describe this code.
            kept = skill_md.draft(kept, parts)
        if unread and (kept.extra or set(kept.body.split("\n")) - set(fresh.body.split("\n"))):
            notes.append("SKILL.md keeps text that you have not approved, so the skill is a draft.")
            return kept, False
        return kept, True

    async def _verify(self, name: str, chosen: list[Candidate]) -> _Verified:
        try:
            return await self._attempt(name, chosen, shared=False)
        except ReplayMismatch:
            return await self._attempt(name, chosen, shared=True)

    async def _attempt(self, name: str, chosen: list[Candidate], *, shared: bool) -> _Verified:
        record, survey = self.record, await self.survey()
        wanted = [
            {"name": c.name, "constant": c.is_constant and c.origin, "inline": c.omitted}
            for c in chosen
        ]
        options = {"parameters": wanted, "prelude": parameters.prelude(survey), "shared": shared}
        text = await self._runner.analyze("wrap_in_run", "wrap", code=record.code, **options)

        def source(returns: str) -> str:
            run = parameters.header(chosen, survey.open_ended, returns)
            empty = not re.search(r"(?m)^\s*[^\s#]", text["body"])
            body = f"{text['body']}\n    pass".lstrip("\n") if empty else text["body"]
            return f"{text['head']}\n\n\n{run}\n{body}\n".lstrip("\n")

        recorder = await in_thread(self._new_recorder, record)
        code = SkillCode(name, f"/skills/{name}/{script_of(name)}", source("object"))
        recorded = await recorder.make(code, parameters.arguments_for(chosen, record.args))
        kind = recorded.type
        final = source("None" if kind == "NoneType" else kind if kind in _TYPES else "object")
        named = pins.tool_uses(await self._runner.read_uses(code.source), self._catalog)
        named_ids = [use.tool for use in named]
        # The case names a server as the code does, which may be by an alias.
        called = [call.tool for call in record.calls] + [c["tool"] for c in recorded.case.calls]
        tools = follow.tool_list(self._catalog, named_ids, called, named_ids)
        flags = [*[_SHARED] * text["shared"], *_privacy_notes(final, recorder.scrubber, record)]
        notes, imports = (*recorded.notes, *flags), await packages.imports_of(final, self._runner)
        return _Verified(final, recorded.case, notes, tools, recorder.scrubber, imports)

    async def _inherited(self, old: Skill, new: Skill, notes: list[str]) -> dict[str, bytes]:
        """Return the old version's other files, without the tests that the new one fails."""
        files = {k: v for k, v in old.files.items() if k.lower() != MANIFEST.lower()}
        if not old.approved:  # Nobody has read them, and the new version will be approved.
            files = {k: v for k, v in files.items() if k.startswith("tests/")}
        trial = Skill.of(new.path, {**files, **new.files})
        for case in trial.cases:
            if not (await run_test(self._runner, trial, case)).passed:
                del files[case_file(case)]
                notes.append(f'The new version fails the test "{case}", which is left out.')
        return files


def _promotable(record: RunRecord) -> RunRecord:
    if record.status is not RunStatus.OK:
        raise WorkbenchError(
            f"Run {record.id} has the status {record.status}. Promote a successful run."
        )
    if record.kind is not RunKind.CALL:
        return record
    [call] = record.calls
    items = ", ".join(f"{literal(key)}: args[{literal(key)}]" for key in call.arguments)
    code = f"await call_tool({literal(call.tool)}, {{{items}}})"
    return replace(record, code=code, args=call.arguments)


def _privacy_notes(source: str, scrubber: Scrubber, record: RunRecord) -> Iterator[str]:
    for finding in scrubber.findings(source):
        kind = describe_kind(finding.kind)
        yield f"line {finding.line}: the code holds {kind}. Take it out before you commit."
    for number, line in enumerate(source.split("\n"), 1):
        if HIDDEN in line:
            yield f"line {number}: a server's secret was replaced by [secret]."
        if record.privacy is not PrivacyMode.OFF and (match := PLACEHOLDER.search(line)):
            yield f"line {number}: {match[0]} works only in this project, with privacy on."
