"""The form that says what to audit, and what to compare it with."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from workbench.audit.analysis import Scope
from workbench.errors import WorkbenchError
from workbench.tui.widgets.form import Field, Form

_FIELDS = (
    Field("logs", "Logs", "files or folders; the journal if empty"),
    Field("before", "Earlier logs", "to compare with"),
    Field("split", "Or compare at", "a time, such as 2025-06-01"),
    Field("since", "Since", "a time"),
    Field("until", "Until", "a time"),
)


@dataclass(frozen=True)
class Sources:
    logs: tuple[Path, ...] = ()
    before: tuple[Path, ...] = ()
    scope: Scope = field(default_factory=Scope)

    @property
    def name(self) -> str:
        return ", ".join(it.name for it in self.logs) or "the journal"


def sources_form(root: Path, values: Mapping[str, str]) -> Form[Sources]:
    lead = "Agents' transcripts or hook logs, such as those in ~/.claude/projects."
    return Form("What to audit", lead, _FIELDS, lambda it: read_sources(root, it), values)


def read_sources(root: Path, values: Mapping[str, str]) -> Sources:
    if values["before"] and values["split"]:
        raise WorkbenchError("Compare either with earlier logs or at a time, not both.")
    scope = Scope(*(_time(values[it]) for it in ("since", "until", "split")))
    return Sources(_paths(root, values["logs"]), _paths(root, values["before"]), scope)


def _paths(root: Path, written: str) -> tuple[Path, ...]:
    """One path, spaces and all, or several as a shell takes them."""
    whole = written and os.path.exists(root / os.path.expanduser(written))
    try:
        words = [written] if whole else shlex.split(written)
    except ValueError:
        raise WorkbenchError(f"A quote is left open in {written}.") from None
    paths = tuple(root / os.path.expanduser(it) for it in words)
    for word, path in zip(words, paths, strict=True):
        if not os.path.exists(path):
            raise WorkbenchError(f"There is no {word}. A path starts from the project's folder.")
    return paths


def _time(written: str) -> float | None:
    try:
        return datetime.fromisoformat(written).timestamp() if written else None
    except (ValueError, OverflowError):
        raise WorkbenchError("Write a time like 2025-06-01 or 2025-06-01T14:30.") from None
