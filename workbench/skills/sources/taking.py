"""Adds a source's skills to the project as drafts, and updates them."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.files import MB
from workbench.skills.model.origin import Added, Incoming, Offer, Origin, Update, UpdateState
from workbench.skills.model.results import Changes
from workbench.skills.model.skill import Skill
from workbench.skills.sources import reading
from workbench.skills.sources.tree import Tree
from workbench.skills.store import lockfile, writes
from workbench.skills.store.diff import changes_between
from workbench.skills.store.library import Library
from workbench.skills.store.transaction import KIND

_MAX_TOTAL_MB = 512
_MAX_NAMED = 10


async def plan_add(
    library: Library,
    tree: Tree,
    offers: Sequence[Offer],
    *,
    named: bool,
    replacing: bool,
    keep_going: bool,
) -> Added:
    """Read the offers, and raise if any is refused. An invalid one that nobody named is skipped."""
    locked = lockfile.read(library.project)
    taken: dict[str, Incoming] = {}
    refused: list[str] = []
    invalid: list[str] = []
    size = 0
    for offer in offers:
        label, problem = f"{offer.name} ({offer.path or '.'})", offer.problem
        try:
            new = None if problem else await reading.read_skill(tree, offer, library.project.skills)
            if new is None or (problem := new.skill.problem):
                (refused if named else invalid).append(f"{label}: {problem}")
                continue
            if twin := taken.get(offer.name):
                if twin.skill.digest != new.skill.digest:
                    raise WorkbenchError(
                        f"{twin.origin.path} has that name too. Choose one with --skill PATH."
                    )
                continue
            if (old := library.find(offer.name)) and not replacing:
                raise _name_taken(old, locked.get(old.name), tree.source)
            taken[offer.name] = replace(new, replaces=old)
            size += sum(map(len, new.skill.files.values()))
        except WorkbenchError as error:
            refused.append(f"{label}: {error}")
        if size > _MAX_TOTAL_MB * MB:
            raise WorkbenchError(f"The skills hold over {_MAX_TOTAL_MB} MB. Choose with --skill.")
    if not taken or (refused and not keep_going):
        hint = " Choose skills with --skill, or take the rest with --keep-going." * bool(taken)
        reasons = refused or invalid
        more = [f"... and {len(reasons) - _MAX_NAMED:,} more"] * (len(reasons) > _MAX_NAMED)
        raise WorkbenchError("\n".join([f"Nothing was added.{hint}", *reasons[:_MAX_NAMED], *more]))
    return Added(tuple(taken.values()), (*refused, *invalid))


def _name_taken(old: Skill, origin: Origin | None, source: str) -> WorkbenchError:
    advice = "--replace puts this one in its place."
    if origin and origin.source == source:
        advice = "`mcp-workbench skills update` brings its newer version."
    kind = "bundled skill" if old.bundled else "skill"
    return WorkbenchError(f'A {kind} "{old.name}" exists already. {advice}')


async def plan_updates(
    library: Library, tree: Tree, offers: Sequence[Offer], origins: Mapping[str, Origin]
) -> list[Update]:
    """Compare these skills, which all came from one source, with what it has now."""
    updates = []
    for name, origin in origins.items():
        try:
            same_place = [offer for offer in offers if offer.path == origin.path]
            offer, *others = same_place or reading.choose(offers, [name], tree.source)
            if others or offer.problem or offer.name != name:
                moved = "It has another name there now, or shares its name. Add it again."
                raise WorkbenchError(offer.problem or moved)
            new = await reading.read_skill(tree, offer, library.project.skills)
            updates.append(_compared(library, origin, new))
        except WorkbenchError as error:
            updates.append(Update(name, UpdateState.FAILED, error=str(error)))
    return updates


def _compared(library: Library, origin: Origin, new: Incoming) -> Update:
    skill = new.skill.valid()
    old = library.find(skill.name)
    new = replace(new, replaces=old)
    if old is None or not library.owns(old):  # Its folder is gone, or was never committed.
        return Update(skill.name, UpdateState.AVAILABLE, new, Changes("Its folder is missing."))
    if skill.digest in (origin.digest, old.digest):
        return Update(skill.name, UpdateState.CURRENT, new)
    state = UpdateState.AVAILABLE if old.digest == origin.digest else UpdateState.EDITED
    return Update(skill.name, state, new, changes_between(old, skill))


def write(library: Library, skills: Sequence[Incoming]) -> None:
    """Write all the skills and their lock entries, or on any error none.

    A replaced skill's approval stays with its old content, which `writes.revert` brings back.
    """
    with library.transactions.locked(), contextlib.ExitStack() as written:
        for new in skills:
            written.enter_context(writes.writing(library, new.skill, new.replaces))
        lockfile.change(library.project, {new.skill.name: new.origin for new in skills})


def forget_approvals(library: Library, skills: Sequence[Incoming]) -> None:
    """Drop the approvals left by skills of these names whose folders were removed by hand."""
    for new in skills:
        if new.replaces is None and library.trust.approved(KIND, new.skill.name):
            library.trust.revoke(KIND, new.skill.name)


def repin(library: Library, new: Incoming) -> None:
    """Update the lock entry of a skill that is current, unless only the commit has changed."""
    with library.transactions.locked():
        old = lockfile.read(library.project).get(new.skill.name)
        if old and replace(old, commit=new.origin.commit) != new.origin:
            lockfile.change(library.project, {new.skill.name: new.origin})
