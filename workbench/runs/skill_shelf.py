"""What a run needs from the skills. An agent is shown only those that a person approved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from workbench.catalog.search import Document
from workbench.catalog.tool import Detail, Entry


@dataclass(frozen=True)
class SkillCode:
    name: str
    path: str  # As a script sees it: /skills/<name>/scripts/<module>.py
    source: str
    warning: str | None = None  # Printed when it is imported.


class SkillShelf(Protocol):
    def modules(self, *, agent: bool) -> list[str]:
        """The names that `from skills import` takes."""

    def code(self, module: str, *, agent: bool) -> SkillCode:
        """Raises a WorkbenchError that says why it cannot be imported."""

    def export(self, folder: Path, *, agent: bool) -> None:
        """Copy the skills into the empty folder that a script sees as /skills."""

    def documents(self, *, agent: bool) -> list[Document]:
        """For search."""

    def entry(self, document: Document, detail: Detail) -> Entry: ...
