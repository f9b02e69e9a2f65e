"""What lists and searches need to know of a skill, and a skill's status."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from workbench.text import Json


class SkillStatus(StrEnum):
    DRAFT = "draft"
    ACTIVE = "active"
    DEPRECATED = "deprecated"
    INVALID = "invalid"


class SkillSummary(NamedTuple):
    """A skill without its files. It holds only JSON values, so that it can be cached on disk."""

    name: str
    path: str
    digest: str
    description: str
    version: str
    deprecated: bool
    replacement: str | None
    problem: str | None
    has_script: bool
    signature: str | None
    parameters: Sequence[str]  # An optional one ends in "?".
    tools: Sequence[str]
    cases: Sequence[str]
    bundled: bool
    approved: bool

    @property
    def status(self) -> SkillStatus:
        if self.problem:
            return SkillStatus.INVALID
        if self.deprecated:
            return SkillStatus.DEPRECATED
        return SkillStatus.ACTIVE if self.approved else SkillStatus.DRAFT

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "description": self.description,
            "version": self.version,
            "status": self.status,
            "tools": list(self.tools),
            "path": self.path,
            "bundled": self.bundled,
            "approved": self.approved,
            "error": self.problem,
            "replaced_by": self.replacement,
            "signature": self.signature,
            "cases": list(self.cases),
        }
