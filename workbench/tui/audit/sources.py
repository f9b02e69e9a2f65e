"""The form that says what to audit, and what to compare it with."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from pathlib import Path
from time import localtime, strftime
from typing import Self

from workbench.audit.model import Scope
from workbench.errors import WorkbenchError
from workbench.runs.model.record import ANY_AGENT
from workbench.tui.dialogs.form import Field, Form

_EVERYONE = "everyone"
_FIELDS = (
    Field("logs", "Logs", "files or folders; the journal if empty"),
    Field("before", "Earlier logs", "to compare with"),
    Field("split", "Or compare at", "a time, such as 2025-06-01, or 14:30 today"),
    Field("since", "Since", "a time"),
    Field("until", "Until", "a time"),
    Field("by", "Journal, by", f"an agent, or {_EVERYONE}; every agent if empty"),
)


@dataclass(frozen=True)
class Sources:
    logs: tuple[Path, ...] = ()
    before: tuple[Path, ...] = ()
    scope: Scope = field(default_factory=Scope)
    by: str | None = ANY_AGENT  # Whose part of the journal. None includes a person's own trials.

    def narrowed(self, agents: Sequence[str]) -> Self:
        """Drop `by` where it has no use: for logs, and for a journal with no agent in it."""
        return (
            replace(self, by=None) if self.logs or (self.by == ANY_AGENT and not agents) else self
        )

    @property
    def name(self) -> str:
        """The title. It names the times and the earlier logs, which the figures do not show."""
        parts = [path.name for path in self.logs] or ["the journal"]
        if self.by and not self.logs:
            parts.append("by agents" if self.by == ANY_AGENT else f"by {self.by}")
        if self.before:
            parts.append(f"against {', '.join(path.name for path in self.before)}")
        scope = self.scope
        times = {"since": scope.since, "until": scope.until, "before and after": scope.split}
        parts += [f"{word} {_format_time(at)}" for word, at in times.items() if at is not None]
        return ", ".join(parts)


def sources_form(
    root: Path, values: Mapping[str, str], folders: Mapping[str, Path]
) -> Form[Sources]:
    """Return the form. `folders` says where each agent keeps its logs."""
    places = [f"{agent}: {_from_home(folder)}" for agent, folder in folders.items()]
    lead = "\n".join(places) or "An agent's transcripts or hook logs. None were found here."
    return Form("What to audit", lead, _FIELDS, lambda given: read_sources(root, given), values)


def _from_home(path: Path) -> Path:
    return "~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path


def read_sources(root: Path, values: Mapping[str, str]) -> Sources:
    if values["before"] and values["split"]:
        raise WorkbenchError("Compare either with earlier logs or at a time, not both.")
    scope = Scope(*(_time(values[key]) for key in ("since", "until", "split")))
    times = [stamp for stamp in (scope.since, scope.split, scope.until) if stamp is not None]
    if times != sorted(set(times)):
        raise WorkbenchError("The times must be in order: since, the one to compare at, until.")
    if values["logs"] and values["by"]:
        raise WorkbenchError("Only the journal can be narrowed to an agent, not a log.")
    by = None if values["by"].lower() == _EVERYONE else values["by"] or ANY_AGENT
    return Sources(_paths(root, values["logs"]), _paths(root, values["before"]), scope, by)


def _paths(root: Path, text: str) -> tuple[Path, ...]:
    """Parse one path, which may hold spaces, or several with a shell's quoting."""
    whole = text and os.path.exists(root / os.path.expanduser(text))
    try:
        words = [text] if whole else shlex.split(text)
    except ValueError:
        raise WorkbenchError(f"A quote is left open in {text}.") from None
    paths = tuple(root / os.path.expanduser(word) for word in words)
    for word, path in zip(words, paths, strict=True):
        if not os.path.exists(path):
            raise WorkbenchError(f"There is no {word}. A path starts from the project's folder.")
    return paths


def _time(text: str) -> float | None:
    try:
        if re.fullmatch(r"\d?\d:\d\d", text):
            today = datetime.now().date()
            return datetime.combine(today, time.fromisoformat(text.zfill(5))).timestamp()
        return datetime.fromisoformat(text).timestamp() if text else None
    except (ValueError, OverflowError):
        raise WorkbenchError("Write a time like 2025-06-01, 2025-06-01T14:30 or 14:30.") from None


def _format_time(moment: float) -> str:
    return strftime("%Y-%m-%d %H:%M", localtime(moment)).removesuffix(" 00:00")
