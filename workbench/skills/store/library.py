"""The skills of a project and the bundled ones, and which of them an agent may see."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.catalog.search.index import Document
from workbench.catalog.tools.tool import Detail, Entry, Tool
from workbench.errors import NotFoundError
from workbench.project.folders import Project, bundled
from workbench.project.trust import Trust
from workbench.registry import SkillCode
from workbench.skills.model.folder import Stamp, is_settled, lay_out, stamp_of
from workbench.skills.model.skill import Skill, SkillStatus, module_of
from workbench.skills.model.summary import SkillSummary
from workbench.skills.store.entries import document_of, entry_of
from workbench.skills.store.layout import Layout
from workbench.skills.store.summary_cache import SummaryCache
from workbench.skills.store.transaction import KIND, Transactions
from workbench.text import did_you_mean

DRAFTED_BY = "drafted-by"
_EDITS_SHOW_WITHIN = 1.0  # Seconds, for a person's search. An agent's never sees an edit.

Matches = list[Tool | Document]


@dataclass(frozen=True)
class _SearchIndex:
    """One caller's search documents, and what they were made from."""

    documents: tuple[Document, ...]
    summaries: Mapping[str, SkillSummary]
    folders: Mapping[str, str]
    approvals: Mapping[str, str]
    edited: Sequence[SkillSummary]  # Changed since approval. Undoing that approves them again.
    made: float


class Library:
    """Finds and reads skills, and caches each until one of its files changes.

    The Workbench owns it, and any thread may use it.
    """

    def __init__(self, project: Project, trust: Trust | None = None) -> None:
        self.project = project
        self.trust = trust or Trust(project)
        self.transactions = Transactions(project, self.trust)
        self._shipped = bundled("skills")
        self._shipped_folders: dict[str, str] | None = None
        self._shipped_summaries: dict[str, SkillSummary] = {}
        self._layout: Layout | None = None
        self._all_folders: dict[str, str] = {}
        self._by_module: dict[str, str] = {}
        self._read: dict[str, tuple[Stamp | None, Skill]] = {}
        self._summaries = SummaryCache(project)
        self._indexes: dict[bool, _SearchIndex] = {}  # By whether the caller is an agent.
        self._entries: dict[tuple[str, Detail], tuple[str, Entry]] = {}  # With the skill's digest.
        self._lock = threading.Lock()

    def all(self, *, agent: bool = False) -> list[Skill]:
        """Return the project's skills, then the bundled ones whose names are not taken."""
        skills = (self._skill(*named) for named in self._folders(anew=True).items())
        return [skill for skill in skills if not agent or (skill.approved and not skill.problem)]

    def own(self, *, agent: bool = False) -> list[Skill]:
        return [skill for skill in self.all(agent=agent) if self.owns(skill)]

    def summaries(self, *, agent: bool = False, own: bool = False) -> list[SkillSummary]:
        """Like `all` or `own`, but read only the skills that have changed since any process did."""
        folders, approvals = self._folders(anew=True), self.trust.approvals(KIND)
        listed = [self._summary(name, folder, approvals) for name, folder in folders.items()]
        self._summaries.save(folders.values())
        inside = f"{self.project.skills}/" if own else ""
        return [
            skill
            for skill in listed
            if skill.path.startswith(inside)
            and not (agent and (skill.problem or not skill.approved))
        ]

    def owns(self, skill: Skill) -> bool:
        return skill.path.is_relative_to(self.project.skills)

    def find(self, name: str) -> Skill | None:
        """Look a skill up by its name or its module's name."""
        folders = self._folders()
        if name not in folders:
            if not self._by_module:
                self._by_module = {module_of(other): other for other in reversed(folders)}
            name = self._by_module.get(module_of(name), "")
        return self._skill(name, folders[name]) if name in folders else None

    def get(self, name: str, *, agent: bool = False) -> Skill:
        skill = self.find(name)
        if skill is None:
            names = (other.name for other in self.summaries(agent=agent))
            known = [module_of(other) if "_" in name else other for other in names]
            hint = "" if agent else " `mcp-workbench skills list` shows them."
            raise NotFoundError(f'There is no skill "{name}".{did_you_mean(name, known) or hint}')
        if agent and not skill.approved:
            raise NotFoundError(
                f'There is no approved skill "{name}". A draft waits until the user approves it, '
                "in the app or with `mcp-workbench skills approve`."
            )
        return skill

    def modules(self, *, agent: bool) -> list[str]:
        return [module_of(skill.name) for skill in self.summaries(agent=agent) if skill.has_script]

    def code(self, module: str, *, agent: bool) -> SkillCode:
        return self.get(module, agent=agent).valid().code()

    def export(self, folder: Path, *, agent: bool) -> None:
        for skill in self.all(agent=agent):
            lay_out(folder / skill.name, skill.published)

    def documents(self, *, agent: bool) -> list[Document]:
        return list(self._new_index(agent).documents)

    def count(self, *, agent: bool) -> int:
        return len((self._indexes.get(agent) or self._new_index(agent)).documents)

    def document(self, name: str, *, agent: bool) -> Document:
        skill = self.get(name, agent=agent)
        return document_of(self._summary(skill.name, str(skill.path), {}))

    def search(self, rank: Callable[[Sequence[Document]], Matches], *, agent: bool) -> Matches:
        """Rank the skills as last read, and look on disk only at those that match."""
        index = self._indexes.get(agent)
        if index and self._is_current(index, agent):
            matches = rank(index.documents)
            if len(self._unchanged(index, matches)) == len(matches):
                return matches
        index = self._new_index(agent)
        return self._unchanged(index, rank(index.documents))

    def entry(self, document: Document, detail: Detail) -> Entry:
        """Format a skill that `search` or `document` has just returned."""
        name, detail = document.name, Detail(detail)
        skill = self._summaries.last(self._all_folders.get(name, "")) or self.get(name).summary
        digest, entry = self._entries.get((name, detail), ("", None))
        if entry is None or digest != skill.digest:
            entry = entry_of(skill, detail, self.get)
            self._entries[name, detail] = skill.digest, entry
        return entry

    def _new_index(self, agent: bool) -> _SearchIndex:
        approvals, made, every = self.trust.approvals(KIND), time.monotonic(), self.summaries()
        wanted = (SkillStatus.ACTIVE,) if agent else (SkillStatus.ACTIVE, SkillStatus.DRAFT)
        found = {skill.name: skill for skill in every if skill.status in wanted}
        edited = [skill for skill in every if skill.name in approvals and not skill.approved]
        documents = tuple(map(document_of, found.values()))
        index = _SearchIndex(documents, found, self._all_folders, approvals, edited, made)
        self._indexes[agent] = index
        return index

    def _is_current(self, index: _SearchIndex, agent: bool) -> bool:
        """Return whether the index lacks no skill. It may still hold one that has changed."""
        folders, approvals = self._folders(), self.trust.approvals(KIND)
        if index.folders is not folders or index.approvals is not approvals:
            return False
        if agent:
            return all(map(self._is_unchanged, index.edited))
        return time.monotonic() - index.made < _EDITS_SHOW_WITHIN

    def _unchanged(self, index: _SearchIndex, matches: Matches) -> Matches:
        known = index.summaries
        return [m for m in matches if isinstance(m, Tool) or self._is_unchanged(known[m.name])]

    def _is_unchanged(self, summary: SkillSummary) -> bool:
        return self._summary(summary.name, summary.path, {}).digest == summary.digest

    def _summary(self, name: str, folder: str, approvals: Mapping[str, str]) -> SkillSummary:
        if folder in self._shipped_summaries:
            return self._shipped_summaries[folder]
        stamp = stamp_of(folder)
        summary = self._summaries.get(folder, stamp)
        if summary is None or summary.name != name:
            summary = self._skill(name, folder).summary
            self._summaries.put(stamp, summary)
        if summary.bundled and name in (self._shipped_folders or ()):
            self._shipped_summaries[folder] = summary  # It changes only with the installation.
        approved = summary.bundled or approvals.get(name) == summary.digest
        return summary if approved == summary.approved else summary._replace(approved=approved)

    def _folders(self, *, anew: bool = False) -> dict[str, str]:
        """Return the folders by name: the same object until a skill comes or goes."""
        self.transactions.recover()
        with self._lock:
            if self._shipped_folders is None:
                same = self._shipped == self.project.skills
                self._shipped_folders = {} if same else Layout.read(str(self._shipped)).folders
            if anew or not (self._layout and self._layout.is_current()):
                self._layout = Layout.read(str(self.project.skills))
                own = self._layout.folders
                folders = own | {k: v for k, v in self._shipped_folders.items() if k not in own}
                if folders != self._all_folders:
                    self._all_folders, self._by_module = folders, {}
            return self._all_folders

    def _skill(self, name: str, folder: str) -> Skill:
        with self._lock:
            stamp, skill = self._read.get(folder, (None, None))
            if skill and skill.bundled and skill.name in (self._shipped_folders or ()):
                return skill  # It changes only with the installation.
            now = stamp_of(folder)
            if skill is None or stamp != now or skill.name != name:
                stamp = now if all(is_settled(file[1]) for file in now) else None
                skill = self._load(name, Path(folder))
            approved = skill.bundled or self.trust.approved(KIND, name) == skill.digest
            if approved != skill.approved:
                skill = replace(skill, approved=approved)
            self._read[folder] = stamp, skill
            return skill

    def _load(self, name: str, folder: Path) -> Skill:
        if name != folder.name:
            problem = f'Another folder has a skill "{folder.name}" too. Rename or delete one.'
            return Skill(name, folder, problem=problem)
        skill = Skill.load(folder)
        # In a checkout, an agent's draft lands among the bundled skills.
        shipped = folder.parent == self._shipped and DRAFTED_BY not in skill.manifest.metadata
        return replace(skill, bundled=shipped and not skill.problem)
