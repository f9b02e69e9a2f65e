"""Shrinks a large recording, keeping the items that the script seems to use."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from workbench.privacy.json_walk import leaves
from workbench.skills.model.cases import Case
from workbench.skills.testing.runner import LITERALS

_FOR_EACH_CLUE = 5
_TEXT_PER_ITEM = 200  # Characters.


class CaseShrinker:
    """Cuts a case's lists. It prefers items with a clue: a literal, an argument or a result."""

    def __init__(self, source: str, values: Any) -> None:
        self._clues = {literal.strip("\"'") for literal in LITERALS.findall(source)}
        self._clues |= {str(leaf) for _, leaf in leaves(values)}

    def cut(self, case: Case, most: int) -> Case:
        files = {name: self._cut(text, most).encode() for name, text in case.texts.items()}
        calls = (
            {**call, "result": self._cut(call["result"], most)} if "result" in call else call
            for call in case.calls
        )
        return replace(case, calls=tuple(calls), files={**case.files, **files})

    def _cut(self, value: Any, most: int) -> Any:
        if isinstance(value, list):
            return [self._cut(item, most) for item in self._kept(value, most)]
        if isinstance(value, dict):
            return {key: self._cut(item, most) for key, item in value.items()}
        room = _TEXT_PER_ITEM * most
        if isinstance(value, str) and len(value) > room and value[0] not in "{[":
            return value[: value.rfind("\n", 0, room) + 1 or room]
        return value

    def _kept(self, items: list[Any], most: int) -> list[Any]:
        """Choose `most` items: up to half with a clue, the rarest first, then the list's first."""
        if len(items) <= most:
            return items
        holders = defaultdict(list)
        for place, item in enumerate(items):
            for _, leaf in leaves(item):
                if str(leaf) in self._clues:
                    holders[str(leaf)].append(place)
        relevant = [at for ats in sorted(holders.values(), key=len) for at in ats[:_FOR_EACH_CLUE]]
        chosen = [*dict.fromkeys(relevant)][: (most + 1) // 2]
        return [items[at] for at in sorted([*dict.fromkeys([*chosen, *range(most)])][:most])]
