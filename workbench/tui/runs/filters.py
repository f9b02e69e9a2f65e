"""The ways to narrow the list of runs."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from workbench.core import Workbench
from workbench.errors import StorageError
from workbench.runs.model.record import RunFilter, RunStatus
from workbench.tui.dialogs.picker import Choice, Picker, matching

_INCIDENTS = {
    "failed": "failed in any way",
    "denied": "had a call denied",
    "fetch": "had a fetch refused",
    "limit": "hit a limit",
}


def described(only: RunFilter) -> str:
    phrases = [
        only.agent is not None and f"by {only.agent or 'a person'}",
        only.status and f"status {only.status}",
        only.incident and _INCIDENTS[only.incident],
        only.tool and f"called {only.tool}",
        only.text and f'with "{only.text}"',
    ]
    return " · ".join(phrase for phrase in phrases if phrase)


def filter_picker(bench: Workbench, only: RunFilter) -> Picker[RunFilter]:
    """Make a picker in which each choice turns one part of the filter on or off."""

    def choice(**part: Any) -> Choice[RunFilter]:
        label = described(RunFilter(**part))
        on = all(getattr(only, name) == value for name, value in part.items())
        changed = replace(only, **dict.fromkeys(part) if on else part)
        return Choice(changed, label, key="on" * on)

    def fixed_choices() -> Iterator[Choice[RunFilter]]:
        if only != RunFilter():
            yield Choice(RunFilter(), "all runs", "clears the filter")
        yield from (choice(incident=incident) for incident in _INCIDENTS)
        with contextlib.suppress(StorageError):  # The list of runs shows that error.
            yield from (choice(agent=agent) for agent in bench.runs.agents())
        yield choice(agent="")
        yield from (choice(status=status) for status in RunStatus)
        tools = [tool.id for tool in bench.catalog.tools()]
        yield from (choice(tool=id) for id in dict.fromkeys([only.tool, *tools]) if id)

    listed = functools.cache(lambda: list(fixed_choices()))  # In the picker's thread.

    def find(typed: str) -> list[Choice[RunFilter]]:
        word = typed.strip()
        typed_choices = [choice(tool=word), choice(text=word)] if word else []
        return matching(listed(), word) + typed_choices

    return Picker("Show only runs that", find)
