"""What one of the checks reports, before it becomes a `Finding` of a skill."""

from typing import NamedTuple

from workbench.runs.model.problem import Severity
from workbench.skills.model.results import Finding

ERROR, WARNING = Severity.ERROR, Severity.WARNING


class Issue(NamedTuple):
    severity: Severity
    line: int | None
    message: str
    alias: tuple[str, str] | None = None  # The entry of [aliases] that would fix it.

    def finding(self, skill: str) -> Finding:
        message = f"line {self.line}: {self.message}" if self.line else self.message
        return Finding(skill, self.severity, message, self.line, self.alias and dict([self.alias]))
