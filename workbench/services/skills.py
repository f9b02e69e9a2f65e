"""`bench.skills`: list, promote, test, check, curate and install skills."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import NotFoundError, WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.registry import ToolRegistry
from workbench.runs.journal.reader import JournalReader
from workbench.runs.model.record import RunRecord, RunStats, RunStatus
from workbench.runs.model.request import RunRequest
from workbench.runs.runner import Runner
from workbench.runs.script.instances import Instances
from workbench.servers.pool import ServerPool
from workbench.services.caller import Caller
from workbench.services.config import ConfigService
from workbench.services.runs import RunService
from workbench.skills.model.cases import Case, read_case
from workbench.skills.model.folder import Files
from workbench.skills.model.manifest import checked_name, next_version
from workbench.skills.model.origin import Origin
from workbench.skills.model.results import (
    Changes,
    EditResult,
    Finding,
    Proposal,
    TestResult,
    TestUpdate,
    Trial,
)
from workbench.skills.model.skill import INSTALL_FOLDERS, PINS, Skill, SkillStatus, case_file
from workbench.skills.model.summary import SkillSummary
from workbench.skills.store import approvals, export, lockfile, writes
from workbench.skills.store.diff import changes_between
from workbench.skills.store.library import Library
from workbench.text import Json
from workbench.threads import in_thread

if TYPE_CHECKING:  # These load slowly, and listing skills does not need them.
    from workbench.privacy.scrub import Scrubber
    from workbench.services.skill_sources import SkillSources
    from workbench.skills.promote.promotion import Promotion as Promotion
    from workbench.skills.testing.from_run import CaseRecorder
    from workbench.skills.testing.runner import SkillTestRunner

_ENDED = (RunStatus.OK, RunStatus.ERROR)
_RUNS_SEARCHED = 200


@dataclass
class SkillService:
    """Manages skills for one caller.

    The Workbench owns it. Await its coroutines on the core's loop; call the rest from any thread.
    An agent sees only approved skills, and can add only a draft. A method takes a skill's name,
    or the `Skill` that a person was shown: an edit fails if the files have changed since.
    """

    _caller: Caller
    _library: Library
    _registry: ToolRegistry
    _pool: ServerPool
    _journal: JournalReader
    _redactor: Redactor
    _runner: Runner
    _instances: Instances
    _config: ConfigService
    _runs: RunService

    def __post_init__(self) -> None:
        self._served: dict[str, tuple[object, Files]] = {}

    @cached_property
    def sources(self) -> SkillSources:
        from workbench.services.skill_sources import SkillSources

        return SkillSources(self._caller, self._library, self._pool, self._config)

    def list(self, *, bundled: bool = True) -> Sequence[Skill]:
        """Return the project's own skills, then the bundled ones."""
        listing = self._library.all if bundled else self._library.own
        return listing(agent=self._caller.is_agent)

    def summaries(self, *, bundled: bool = True) -> Sequence[SkillSummary]:
        """Like `list`, but quick for many skills: only those that have changed are read."""
        return self._library.summaries(agent=self._caller.is_agent, own=not bundled)

    def get(self, skill: Skill | str) -> Skill:
        """Return a skill that the caller may see. It may be invalid."""
        if isinstance(skill, str):
            return self._library.get(skill, agent=self._caller.is_agent)
        return self.get(skill.name) if self._caller.is_agent else skill

    def editable(self, skill: Skill | str, action: str = "change a skill") -> Skill:
        """Return the skill if the caller may change it: a person, and not a bundled skill."""
        self._caller.require_person(action)
        if not self.owns(skill := self.get(skill)):
            raise WorkbenchError(
                f'"{skill.name}" is bundled with mcp-workbench. To change it, first make it the '
                f"project's own: `mcp-workbench skills copy {skill.name}`."
            )
        return skill

    def owns(self, skill: Skill) -> bool:
        return self._library.owns(skill)

    def changes(self, skill: Skill | str) -> Changes | None:
        """Compare a draft with its last approved version, if it has one."""
        return approvals.since_approval(self._library, self.get(skill))

    def origins(self) -> dict[str, Origin]:
        """Return where `skills add` took each skill from."""
        return {} if self._caller.is_agent else lockfile.origins(self._library.project)

    def importer_notes(self, skill: Skill) -> tuple[str, ...]:
        importers = (other for other in self.list() if skill.module in other.imports)
        return tuple(f'"{other.name}" imports it.' for other in importers)

    def stats(self, *, agents_only: bool = False) -> dict[str, RunStats]:
        """Return the totals of the runs that imported each skill, replays aside."""
        stats = self._journal.skill_stats(agents_only=agents_only)
        if self._caller.is_agent and stats:
            return {
                skill.name: stats[skill.name] for skill in self.summaries() if skill.name in stats
            }
        return stats

    def runs_of(self, skill: Skill) -> Sequence[RunRecord]:
        """Return the recent runs that could become a test of the skill."""
        self.editable(skill)
        journal = self._journal
        ended = (journal.record(r.id) for r in journal.runs(_RUNS_SEARCHED) if r.status in _ENDED)
        return [record for record in ended if skill.name in record.skills]

    async def test(self, skill: Skill | str) -> Sequence[TestResult]:
        from workbench.skills.testing.compare import run_tests

        return await run_tests(self._tester(), self.get(skill))

    def case(self, skill: Skill | str, name: str | None) -> Case:
        """Return one of a skill's test cases, or for None a case with nothing recorded."""
        skill = self.get(skill)
        if name is not None and name not in skill.cases:
            raise NotFoundError(f'"{skill.name}" has no test "{name}".')
        return Case() if name is None else read_case(skill, name)

    async def trial(self, name: str, case: str | None, code: str, args: Json) -> Trial:
        """Prepare to run `code` in place of a skill's script, offline, on a case's recording."""
        self._caller.require_person("try a change to a skill")
        skill, tester = self.get(name).valid(), self._tester()
        request = tester.trial(replace(skill.code(), source=code), self.case(skill, case), args)
        return Trial(request, await tester.analyze("locate", "first_line", code=code))

    async def test_edited(
        self, name: str, case: str | None, code: str, args: Json
    ) -> TestResult | None:
        """Run a test on `code` in place of the script. Return None unless `args` are the test's."""
        from workbench.skills.testing.compare import run_test

        self._caller.require_person("try a change to a skill")
        skill = self.get(name).valid()
        if case is None or args != self.case(skill, case).args:
            return None
        return await run_test(self._tester(), replace(skill, source=code), case)

    async def check(self, skill: Skill | str, *, connect: bool = True) -> Sequence[Finding]:
        """Look for drift. Without `connect`, use the servers' cached tool lists."""
        from workbench.skills.drift.check import DriftChecker

        self._config.reload()
        registry, pool = self._registry, self._pool
        checker = DriftChecker(self._library, self._tester(), registry, pool, self._scrubber)
        return await checker.check(self.get(skill), connect)

    def promotion(self, run_id: str) -> Promotion:
        """Begin a promotion that a person previews. `save` writes one of its proposals."""
        self._caller.require_person("replace or preview a skill")
        return self._promotion(run_id, None)

    def save(self, proposal: Proposal) -> Skill:
        self._caller.require_person("approve a skill")
        skill, approved = proposal.skill, proposal.approved
        return writes.add(self._library, skill, approved=approved, over=proposal.replaces)

    async def promote(
        self,
        run_id: str,
        name: str,
        description: str,
        constants: Collection[str] = (),
        *,
        replacing: bool = False,
        preview: bool = False,
    ) -> EditResult:
        """Make a skill from a successful run: an approved one, or a draft for an agent."""
        if not (replacing or preview):
            if agent := self._caller.agent:
                return await self.save_draft(run_id, name, description, constants, agent)
            if old := self._library.find(name):
                raise WorkbenchError(
                    f'A {"bundled " * old.bundled}skill "{old.name}" exists already. Choose '
                    "another name, see the difference with --preview, or make a new version with "
                    "--replace."
                )
        proposal = await self.promotion(run_id).propose(name, description, constants)
        skill, changes = proposal.skill if preview else self.save(proposal), proposal.changes
        return EditResult(skill, (*proposal.notes, *changes.warnings), changes.diff)

    async def save_draft(
        self,
        run_id: str,
        name: str,
        description: str,
        constants: Collection[str] = (),
        by: str = "",
    ) -> EditResult:
        """Promote a run for an agent: the skill replaces nothing, and awaits approval."""
        record = self._journal.record(run_id)
        author = by or record.agent or "an agent"
        masks = self._redactor.masks(agent=True, recorded=record.privacy)
        mask: Callable[[str], str] = self._redactor.masker.mask_text if masks else str
        try:
            proposal = await self._promotion(run_id, author).propose(name, description, constants)
        except WorkbenchError as error:
            summary, newline, diff = str(error).partition("\n")  # A diff holds the run's values.
            raise WorkbenchError(summary + newline + mask(diff)) from None
        draft = writes.add(self._library, proposal.skill, approved=False, over=None)
        masked = {**draft.files, draft.script: mask(draft.source or "").encode()}
        return EditResult(Skill.of(draft.path, masked), proposal.notes)

    def approve(self, skill: Skill | str) -> EditResult:
        """Approve exactly this content: files that have changed since stay a draft."""
        self._caller.require_person("approve a skill")
        skill = self.get(skill).valid()
        changes = self.changes(skill) or Changes()
        approvals.approve(self._library, skill)
        return EditResult(self.get(skill.name), changes.warnings, changes.diff)

    def revert(self, skill: Skill | str) -> EditResult:
        """Replace a draft with its last approved version. The draft is backed up."""
        draft = self.editable(skill, "revert a skill")
        restored = writes.revert(self._library, draft)
        return EditResult(restored, diff=changes_between(draft, restored).diff)

    def copy(self, skill: Skill | str) -> Skill:
        """Copy a bundled skill into the project."""
        self._caller.require_person("copy a skill")
        if self.owns(skill := self.get(skill).valid()):
            raise WorkbenchError(f'"{skill.name}" is the project\'s own already.')
        return writes.add(self._library, skill, approved=True, over=skill)

    async def edit(self, skill: Skill | str, file: str, text: str) -> EditResult:
        """Save one of a skill's files. A changed script makes a new version."""
        skill, changed = self.editable(skill, "edit a skill"), {file: text.encode()}
        new = Skill.of(skill.path, {**skill.files, **changed})
        if new.problem and not skill.problem:
            raise WorkbenchError(new.problem)
        changes = changes_between(skill, new)
        notes: Sequence[str] = ()
        if file == skill.script and new.source != skill.source and not new.problem:
            await self._tester().read_uses(text)  # Raises for a syntax error.
            version = next_version(skill.version, bool(changes.breaking))
            changed |= skill.manifest_with({"version": version})
            followed, notes = await self._follow(skill, changed)
            changed |= followed
        return EditResult(writes.update(self._library, skill, changed), (*changes.warnings, *notes))

    async def test_update(self, skill: Skill | str) -> TestUpdate:
        """Run the tests, and prepare to expect what failing ones now give. `accept` saves it."""
        from workbench.skills.testing.accept import accepted

        skill = self.editable(skill, "change a skill's tests").valid()
        tried = [await accepted(self._tester(), skill, case) for case in skill.cases]
        cases = {result.case: content for result, content in tried if content}
        files = {case_file(case): content for case, content in cases.items()}
        followed, notes = await self._follow(skill, files)
        diff = changes_between(skill, Skill.of(skill.path, {**skill.files, **followed})).diff
        results, notes = tuple(result for result, _ in tried), notes if cases else ()
        return TestUpdate(skill, results, tuple(cases), {**files, **followed}, diff, tuple(notes))

    def accept(self, update: TestUpdate) -> EditResult:
        skill = self.editable(update.skill, "change a skill's tests")
        return EditResult(writes.update(self._library, skill, update.files), update.notes)

    async def add_test(
        self, skill: Skill | str, run_id: str, case: str, *, replacing: bool = False
    ) -> EditResult:
        """Keep a run as a test: of the skill, of a script that imports it, or of its origin."""
        return await self._add_test(self._for_test(skill, case, replacing), run_id, case)

    async def record_test(
        self, skill: Skill, case: str, request: RunRequest, expected: RunStatus, *, replacing: bool
    ) -> EditResult | RunRecord:
        """Run the request and keep it as a test. With another status, only return its record."""
        from workbench.skills.testing.from_run import workspace_files

        skill = self._for_test(skill, case, replacing)
        before = workspace_files(self._library.project.workspace)
        run = await (await self._runs.start(request)).wait()
        return await self._add_test(skill, run.id, case, before) if run.status is expected else run

    def remove_test(self, skill: Skill | str, case: str) -> EditResult:
        skill = self.editable(skill, "change a skill's tests")
        if case not in skill.cases:
            raise WorkbenchError(f'"{skill.name}" has no test "{case}".')
        return EditResult(writes.update(self._library, skill, {case_file(case): None}))

    def deprecate(self, skill: Skill | str, replacement: str | None = None) -> EditResult:
        skill = self.editable(skill, "deprecate a skill")
        other = self.get(replacement).valid() if replacement else None
        if other and (other.name == skill.name or other.status is SkillStatus.DEPRECATED):
            raise WorkbenchError(
                f'"{other.name}" cannot replace it. Name a skill that stays in use.'
            )
        name = other.name if other else None
        changed = skill.manifest_with({"deprecated": "true", "replaced-by": name})
        return EditResult(writes.update(self._library, skill, changed), self.importer_notes(skill))

    def restore(self, skill: Skill | str) -> EditResult:
        """Undo `deprecate`."""
        skill = self.editable(skill, "deprecate a skill")
        changed = skill.manifest_with({"deprecated": None, "replaced-by": None})
        return EditResult(writes.update(self._library, skill, changed))

    def rename(self, skill: Skill | str, name: str) -> EditResult:
        from workbench.skills.store.rename import rename

        skill = self.editable(skill, "rename a skill").valid()
        notes = export.leftover_notes(self._library, skill)
        if origin := self.origins().get(skill.name):
            notes += (f"`skills update` no longer follows its source, {origin.source}.",)
        result = rename(self._library, skill, name)
        return replace(result, notes=result.notes + notes)

    def delete(self, skill: Skill | str) -> tuple[Path, tuple[str, ...]]:
        """Remove a skill. Return the path of its backup, and notes for the user."""
        skill = self.editable(skill, "delete a skill")
        return writes.remove(self._library, skill), export.leftover_notes(self._library, skill)

    def install(
        self,
        skill: Skill | str,
        places: Collection[str] = (),
        *,
        user: bool = False,
        force: bool = False,
    ) -> Sequence[Path]:
        """Copy an approved skill to agents' folders: to all, or to these `INSTALL_FOLDERS`."""
        if force:
            self._caller.require_person("replace a skill")
        skill, places = self.get(skill).valid(), places or INSTALL_FOLDERS
        return export.install(self._library, skill, places, user=user, force=force)

    def served_files(self, name: str) -> Files:
        """Return an approved skill's files for a gateway, masked.

        They are the same object until the skill or the masking changes, so their digests hold.
        """
        skill, redactor = self._library.find(name), self._redactor
        if not (skill and skill.valid().approved and skill.name == name):
            raise NotFoundError(f'There is no approved skill "{name}".')
        made_from = skill.digest, self._config.settings.privacy, redactor.secrets
        if name not in self._served or self._served[name][0] != made_from:
            if not skill.bundled:
                mask = partial(redactor.text_for, agent=True)
                skill = Skill.of(skill.path, export.masked(skill.published, mask)).valid()
            self._served[name] = made_from, export.served_files(skill)
        return self._served[name][1]

    def outdated_copies(self, skill: Skill | str) -> Sequence[Path]:
        return export.outdated(self._library, self.get(skill))

    def _for_test(self, skill: Skill | str, case: str, replacing: bool) -> Skill:
        skill = self.editable(skill, "change a skill's tests").valid()
        if checked_name(case, "A test's") in skill.cases and not replacing:
            raise WorkbenchError(f'"{skill.name}" has a test "{case}" already. Pass --replace.')
        return skill

    async def _add_test(
        self, skill: Skill, run_id: str, case: str, before: Files | None = None
    ) -> EditResult:
        from workbench.skills.drift import pins

        record = await in_thread(self._journal.record, run_id)
        if record.status not in _ENDED:
            raise WorkbenchError(f"Run {run_id} has the status {record.status}, so it is no test.")
        imports_it = skill.name in record.skills and record.code.strip() != skill.call().strip()
        recorder = await in_thread(self._recorder, record, before)
        recorded = await recorder.make(
            skill.code(), record.args, record.code if imports_it else None
        )
        uses = await self._tester().read_uses(skill.source or "")
        pinned = pins.updated(skill.pins, uses, record, self._registry.catalog)
        changed = {case_file(case): recorded.case.encoded()}
        changed |= {PINS: pins.encoded(pinned)} if pinned != skill.pins else {}
        changed |= (await self._follow(skill, changed))[0]
        return EditResult(writes.update(self._library, skill, changed), recorded.notes)

    async def _follow(self, skill: Skill, changed: Files) -> tuple[Files, Sequence[str]]:
        """Return SKILL.md as it should be after these changes, if it differs, and any notes."""
        from workbench.skills.promote.follow import ManifestFollower

        catalog, scrub = self._registry.catalog, self._scrubber().scrub
        follower = ManifestFollower(self._library, self._tester(), catalog, scrub)
        return await follower.follow(skill, Skill.of(skill.path, {**skill.files, **changed}))

    def _promotion(self, run_id: str, author: str | None) -> Promotion:
        from workbench.skills.promote.promotion import Promotion

        record, catalog = self._journal.record(run_id), self._registry.catalog
        return Promotion(
            record, author, self._library, catalog, self._tester(), self._scrubber(), self._recorder
        )

    def _recorder(self, record: RunRecord, before: Files | None = None) -> CaseRecorder:
        from workbench.skills.testing.from_run import CaseRecorder

        recording, env = self._journal.recording(record.id), self._config.settings.env
        workspace = self._library.project.workspace if before is None else before
        masker, scrubber = self._redactor.masker, self._scrubber()
        return CaseRecorder(self._tester(), record, recording, env, workspace, masker, scrubber)

    def _scrubber(self) -> Scrubber:
        from workbench.privacy.scrub import Scrubber

        return Scrubber(self._redactor.masker, self._redactor.secrets)

    def _tester(self) -> SkillTestRunner:
        from workbench.skills.testing.runner import SkillTestRunner

        return SkillTestRunner(self._runner, self._instances, self._library, self._registry)
