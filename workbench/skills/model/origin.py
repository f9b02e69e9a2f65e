"""Where a skill came from, what a source offers, and what taking or updating a skill returns."""

from dataclasses import dataclass
from enum import StrEnum

from workbench.skills.model.results import Changes
from workbench.skills.model.skill import Skill
from workbench.text import Json

SERVER_PREFIX = "mcp:"  # Of a source that is a configured server.


@dataclass(frozen=True)
class Origin:
    """A skill's entry in the lock file."""

    source: str  # A git URL without credentials, a folder, or `mcp:SERVER`.
    ref: str | None  # The branch, tag or commit that was asked for.
    commit: str | None
    path: str  # Of the skill's folder in the source.
    digest: str  # Of the files as they were taken.

    @property
    def label(self) -> str:
        return self.source + (f" at {self.commit[:10]}" if self.commit else "")

    def to_json(self) -> Json:
        return dict(vars(self))


@dataclass(frozen=True)
class Offer:
    """A skill that a source has, as far as its SKILL.md tells."""

    source: str
    name: str
    path: str
    description: str = ""
    problem: str | None = None  # Why its SKILL.md cannot be read.

    def to_json(self) -> Json:
        fields = dict(vars(self))
        return {"error": fields.pop("problem"), **fields}


@dataclass(frozen=True)
class Incoming:
    """A skill that has been read from its source, and is not written yet."""

    skill: Skill
    origin: Origin
    notes: tuple[str, ...] = ()
    replaces: Skill | None = None


@dataclass(frozen=True)
class Added:
    skills: tuple[Incoming, ...]
    skipped: tuple[str, ...]  # Each names a skill, and says why.


class UpdateState(StrEnum):
    CURRENT = "current"
    AVAILABLE = "available"
    EDITED = "edited"  # Available, but it would overwrite edits made here.
    UPDATED = "updated"
    FAILED = "failed"


@dataclass(frozen=True)
class Update:
    name: str
    state: UpdateState
    incoming: Incoming | None = None
    changes: Changes = Changes()  # noqa: RUF009 - It is frozen.
    error: str | None = None

    @property
    def notes(self) -> list[str]:
        return [*self.changes.warnings, *(self.incoming.notes if self.incoming else ())]

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "state": self.state,
            "origin": self.incoming and self.incoming.origin.to_json(),
            "diff": self.changes.diff,
            "notes": self.notes,
            "error": self.error,
        }
