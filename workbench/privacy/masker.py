"""Replaces personal data with placeholders in output, and restores it in a tool's arguments."""

import threading
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from workbench.errors import CallError, CallErrorKind
from workbench.privacy.json_walk import Leaf, rewrite
from workbench.privacy.placeholders import (
    KINDS,
    LITERAL,
    PLACEHOLDER,
    RealValue,
    marks_in,
    substitute,
)
from workbench.privacy.vault import Vault
from workbench.project.settings.model import PrivacySettings
from workbench.text import HIDDEN

if TYPE_CHECKING:
    from workbench.privacy.detect.detector import Detector, Located
    from workbench.privacy.spans import Span
    from workbench.privacy.spellings import Occurring

# Masking one value can expose its neighbour, so masking repeats until it finds nothing.
_MAX_PASSES = 8


class Masker:
    """Masks and restores personal data for one project. Any thread may use it.

    It opens the vault and compiles its patterns on first use. No lock is held during a search, so
    one run's huge output delays no other run.
    """

    def __init__(self, vault: Vault, settings: PrivacySettings) -> None:
        self.settings = settings
        self._vault = vault
        self._shared: Detector | None = None
        self._lock = threading.Lock()

    def learn(self, value: Any) -> None:
        """Remember what a result's fields mark as personal, to mask it wherever it reappears."""
        self._save(self._detector().learn(value))

    def mask(self, value: Any, occurring: "Occurring | None" = None) -> Any:
        """Return a JSON value with placeholders for its personal data. Existing ones stay.

        `occurring` is for a script's output, whose escapes may not be in the data that it read.
        """
        if value is None or isinstance(value, bool) or value == "":
            return value
        detector = self._detector()
        for attempt in range(_MAX_PASSES):
            located, lookalikes = detector.locate(value)
            self._save(set() if attempt else lookalikes)
            if not located:
                break
            value = self._substitute(value, located, occurring)
        return value

    def mask_text(self, text: str) -> str:
        return cast(str, self.mask(text))

    def mask_result(
        self, value: Any, *, own_secret_mark: bool = False, standing: Collection[str] = ()
    ) -> Any:
        """Mask a server's result, in which every placeholder but `standing` is only a look-alike.

        With `own_secret_mark`, so is `[secret]`.
        """
        marks = marks_in(value).difference(standing, () if own_secret_mark else [HIDDEN])
        return self.mask(self.escape(value, marks))

    def escape(self, value: Any, lookalikes: Collection[str]) -> Any:
        """Give each of these marks a placeholder of its own, which is restored as that text."""
        marks = [
            mark
            for mark in sorted(marks_in(value).intersection(lookalikes) if lookalikes else ())
            if mark == HIDDEN or self.is_placeholder(mark)
        ]
        if not marks:
            return value
        names = self._vault.issue([(LITERAL, mark) for mark in marks])
        self._vault.reserve(marks)
        return substitute(value, {m: (name, name) for m, name in zip(marks, names, strict=True)})

    def restore(self, value: Any) -> Any:
        """Replace placeholders with real values. A lone placeholder gets its value's type back."""
        marks = filter(self.is_placeholder, sorted(marks_in(value)))
        return substitute(value, {mark: self.real_value(mark) for mark in marks})

    def is_placeholder(self, mark: str) -> bool:
        """Return whether a mark has one of this project's kinds. `[STEP_1]` is ordinary text."""
        if not (match := PLACEHOLDER.fullmatch(mark)):
            return False
        if match[1] in KINDS or match[1] in self._detector().kinds:
            return True
        kind, number = match[1], int(match[2])  # The settings may have had this label before.
        return self._vault.value_of(kind, number) is not None or self._vault.is_lost(kind, number)

    def is_issued(self, mark: str) -> bool:
        match = PLACEHOLDER.fullmatch(mark)
        return match is not None and self._vault.value_of(match[1], int(match[2])) is not None

    def real_value(self, name: str) -> RealValue:
        """Return what a placeholder stands for. Raise CallError if it was never issued."""
        kind, _, number = name.strip("[]").rpartition("_")
        stored: Any = self._vault.value_of(kind, int(number))
        if stored is None and self._vault.is_lost(kind, int(number)):
            raise CallError(
                CallErrorKind.INVALID,
                f"{name} stands for no value any more: the vault that issued it was deleted "
                "or replaced. Read the data again, and use the placeholder that it shows then.",
            )
        if stored is None:
            raise CallError(
                CallErrorKind.INVALID,
                f"{name} was never issued in this project, so it stands for no value. "
                "Use a placeholder exactly as an earlier output showed it.",
            )
        return (stored[0], stored[1]) if isinstance(stored, list) else (stored, str(stored))

    def detached_finder(self) -> "Detector":
        """Return a detector of its own. Its `locate` reads the vault, and writes no value."""
        return self._new_detector(replace(self.settings, skip=()))  # For what goes into git.

    def _detector(self) -> "Detector":
        with self._lock:
            self._shared = self._shared or self._new_detector(self.settings)
            return self._shared

    def _new_detector(self, settings: PrivacySettings) -> "Detector":
        from workbench.privacy.detect.detector import (
            Detector,  # Its patterns take a while to compile.
        )
        from workbench.privacy.detect.seen_store import SeenStore

        return Detector(settings, SeenStore(self._vault.file))

    def _save(self, lookalikes: set[str]) -> None:
        self._detector().flush()
        if lookalikes:
            self._vault.reserve(lookalikes)

    def _substitute(self, value: Any, located: "Located", occurring: "Occurring | None") -> Any:
        from workbench.privacy.spans import splice  # Off the path of every start-up.
        from workbench.privacy.spellings import stored_values

        places = [(leaf, span) for (_, leaf), spans in located.items() for span in spans]
        escaped = [
            (leaf, span)
            for leaf, span in places
            if isinstance(leaf, str) and leaf[span.start : span.end] != str(span.value)
        ]
        stored = stored_values(escaped, occurring) if escaped else {}

        def real(leaf: Any, span: "Span") -> Any:
            return stored.get((leaf, span), span.value) if stored else span.value

        kinds = {real(leaf, span): span.kind for leaf, span in places}
        placeholders = self._vault.issue([(kind, real_value) for real_value, kind in kinds.items()])
        issued = dict(zip(kinds, placeholders, strict=True))

        def change(key: str, leaf: Leaf) -> Leaf:
            spans = located.get((key, leaf))
            return splice(leaf, spans, lambda span: issued[real(leaf, span)]) if spans else leaf

        return rewrite(value, change)
