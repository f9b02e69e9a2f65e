"""Swaps personal data for placeholders on the way out, and back on the way to a tool."""

import re
import threading
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench.errors import CallError, Fault
from workbench.privacy.placeholders import LITERAL, PLACEHOLDER, has_placeholder
from workbench.privacy.values import Leaf, rewrite
from workbench.privacy.vault import Vault
from workbench.project.folders import Project
from workbench.project.settings import PrivacySettings

if TYPE_CHECKING:
    from workbench.privacy.finder import Finder
    from workbench.privacy.spans import Span

# Masking one value can lay bare its neighbour, so masking repeats until it finds nothing.
_PASSES = 8


class Privacy:
    """One per process, for any of its threads. It opens and compiles nothing until needed."""

    def __init__(self, project: Project, settings: PrivacySettings) -> None:
        self.settings = settings
        self._vault = Vault(project)
        self._lock = threading.RLock()
        self._recalled = 0
        self._accounted: set[str] = set()  # Placeholders that the vault has issued or holds back.

    def learn(self, value: Any) -> None:
        """Remember what a result's fields mark as personal, to mask it wherever it reappears."""
        with self._lock:
            self._finder.learn(value)
            self._save()

    def mask(self, value: Any) -> Any:
        """A JSON value with placeholders for its personal data. Placeholders in it stay."""
        if value is None or isinstance(value, bool):
            return value
        with self._lock:
            self._catch_up()
            for _ in range(_PASSES):
                located = self._finder.locate(value)
                issued = self._issue(span for spans in located.values() for span in spans)
                if not issued:
                    break
                value = _replace(value, located, issued)
            return value

    def mask_text(self, text: str) -> str:
        masked: str = self.mask(text) if text else text
        return masked

    def mask_result(self, value: Any) -> Any:
        """Mask what a server sent. Text in it like `[EMAIL_1]` gets a placeholder of its own,
        so that it is restored as that text and never as somebody's address."""

        def escape(found: re.Match[str]) -> str:
            ours = found[1] in self._finder.kinds
            return self._vault.issue([(LITERAL, found[0])])[0] if ours else found[0]

        with self._lock:
            if has_placeholder(value):
                value = rewrite(
                    value, lambda _, it: PLACEHOLDER.sub(escape, it) if type(it) is str else it
                )
            return self.mask(value)

    def restore(self, value: Any) -> Any:
        """The value with real data for its placeholders. A whole string gets its type back."""
        if not has_placeholder(value):
            return value

        def change(_: str, leaf: Leaf) -> Leaf:
            if not isinstance(leaf, str):
                return leaf
            if whole := PLACEHOLDER.fullmatch(leaf):
                return self._real(whole)
            return PLACEHOLDER.sub(lambda found: str(self._real(found)), leaf)

        with self._lock:
            return rewrite(value, change)

    def finder(self) -> "Finder":
        """A finder of its own for the caller, which knows every value seen so far."""
        finder = _new_finder(self.settings)
        with self._lock:
            finder.recall(self._vault.seen_after(0)[1])
        return finder

    def close(self) -> None:
        with self._lock:
            self._vault.close()

    @cached_property
    def _finder(self) -> "Finder":
        return _new_finder(self.settings)

    def _catch_up(self) -> None:
        self._recalled, values = self._vault.seen_after(self._recalled)
        if values:
            self._finder.recall(values)

    def _save(self) -> None:
        finder = self._finder
        if finder.news:
            self._vault.record(finder.news)
            finder.news.clear()
        if lookalikes := finder.lookalikes - self._accounted:
            self._vault.hold_back(lookalikes)
            self._accounted |= lookalikes
        finder.lookalikes.clear()

    def _issue(self, spans: Iterable["Span"]) -> dict[Leaf, str]:
        self._save()
        kinds = {span.value: span.kind for span in spans}
        placeholders = self._vault.issue([(kind, value) for value, kind in kinds.items()])
        self._accounted.update(placeholders)
        return dict(zip(kinds, placeholders, strict=True))

    def _real(self, found: re.Match[str]) -> Leaf:
        value = self._vault.value_of(found[1], int(found[2]))
        if value is not None:
            return value
        if found[1] not in self._finder.kinds:
            return found[0]  # Such as [STEP_1]: ordinary text.
        raise CallError(
            Fault.INVALID,
            f"{found[0]} was never issued in this project, so it stands for no value. "
            "Use a placeholder exactly as an earlier output showed it.",
        )


def _new_finder(settings: PrivacySettings) -> "Finder":
    from workbench.privacy.finder import Finder  # Its patterns take a while to compile.

    return Finder(settings)


def _replace(value: Any, located: dict[Any, list["Span"]], issued: dict[Leaf, str]) -> Any:
    from workbench.privacy.finder import replace

    return replace(value, located, lambda span: issued[span.value])
