"""Turns placeholders into values on their way into a run, once each, and refuses what it cannot."""

import base64
import binascii
import contextlib
import json
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from workbench.errors import CallError, CallErrorKind
from workbench.privacy.json_walk import Leaf, rewrite
from workbench.privacy.placeholders import MARK, RealValue, is_literal, marks_in, substitute
from workbench.privacy.redactor import Redactor
from workbench.project.settings.model import PrivacyMode
from workbench.runs.masking.encoded import encoded_marks, encoded_marks_in_code
from workbench.runs.masking.origins import Meanings, Origins, file_texts
from workbench.sandbox.protocol import Placeholders
from workbench.sandbox.safe_fs import OUTPUTS
from workbench.text import HIDDEN, Json, well_formed

_BEGINNING = re.compile(r"\[[A-Z][A-Z0-9_]{0,39}_(?=[{%\"'])")
_SECRET = (
    f"{HIDDEN} hides a server's credential and is never restored, so it would be written in the "
    "credential's place. Edit the text in the script that reads it, which gets it whole."
)
_BUILT = (
    "is put together as the script runs, so it stays text and equals no real value. "
    "Write each placeholder out whole."
)
_MIXED = (
    "The script has placeholders in its code or args, which are real values as it runs, and it "
    f"read the same ones masked, under {OUTPUTS} or in a masked run's value, so the two never "
    "match. `await recall(run_id, call)` gives a call's result unmasked."
)


class RunCodec:
    """Belongs to one run. Its methods may block on the vault and on files."""

    def __init__(
        self,
        redactor: Redactor,
        mode: PrivacyMode,
        workspace: Path,
        earlier: Callable[[], Meanings] = Meanings,
        *,
        direct: bool = False,
    ) -> None:
        """`earlier` reads the run that this one replays or resumes. `direct` means no script."""
        self.origins = Origins()
        self.values: dict[str, RealValue] = {}  # Of the placeholders in its code and `args`.
        self.notes: dict[str, None] = {}
        self._redactor, self._masker = redactor, redactor.masker
        self._mode = mode
        self._workspace = workspace
        self._earlier = earlier
        self._all_masked = direct or mode is PrivacyMode.STRICT  # No data reaches it unmasked.
        self._opaque: dict[str, str] = {}

    def read_script(self, code: str, args: Json, *, exact: bool = False) -> Meanings:
        """Look up the placeholders in a script and its `args`. `exact` means an exact replay."""
        marks = marks_in([code, code.replace("\\", ""), args])  # A regex escapes the brackets.
        if marks and (exact or self._mode is PrivacyMode.OFF):
            # Its calls must be those of the earlier run, even when a person resumes an agent's.
            self.values = {k: v for k, v in self._earlier().values.items() if k in marks}
        else:
            self.values, self._opaque = self._look_up(marks)
        if self._mode is PrivacyMode.OUTPUT and not (exact or self._all_masked):
            self._opaque |= {
                beginning + rest: f"{beginning}...] {_BUILT}"
                for beginning in _BEGINNING.findall(code)
                for rest in "{%"
                if self._masker.is_placeholder(f"{beginning}1]")
            }
        self._note_source(code, marks, self.values)
        if not self._all_masked:  # Otherwise every encoded mark counts, wherever it comes from.
            self.origins.standing |= encoded_marks_in_code(code) | encoded_marks(args)
        return Meanings(self.values)

    def read_skill(self, source: str) -> dict[str, RealValue]:
        """Return the values that the guest puts in a skill's literals."""
        marks = marks_in(source)
        values = self._look_up(marks)[0] if self._mode is not PrivacyMode.OFF else {}
        self._note_source(source, marks, values)
        return values

    def for_guest(self, args: Json) -> tuple[Json, Placeholders | None]:
        """Return a script's `args` as it gets them, and the table for its literals."""
        if self._mode is PrivacyMode.STRICT and args:
            args = self._masker.mask(args)
        if not (self.values or self._opaque):
            return args, None
        return substitute(args, self.values), {"values": self.values, "opaque": self._opaque}

    def note_result(
        self, text: str, *, redacted: bool, replayed: bool = False, standing: Collection[str] = ()
    ) -> bool:
        """Note the marks in a result. Return whether its `[secret]` is the data's own text.

        `redacted` means that secrets were hidden in it, and `standing` are its real placeholders.
        """
        if self._mode is PrivacyMode.OFF and not self._redactor.hides_secrets:
            return False
        marks = set(MARK.findall(text)).difference(standing)
        self.origins.standing.update(standing)
        self.origins.recalled.update(standing)
        self.origins.has_secret |= self._redactor.has_secret(text)
        if HIDDEN in marks and replayed:  # The journal has the mark in place of each secret.
            redacted = redacted or HIDDEN not in self._earlier().lookalikes
        if HIDDEN in marks and redacted:
            marks.remove(HIDDEN)
            self.origins.standing.add(HIDDEN)
        self.origins.data |= marks
        return HIDDEN in marks and self._redactor.hides_secrets

    def needs_files(self, arguments: Json, files: Collection[str]) -> bool:
        """Return whether `note_files` must come before a call with these arguments."""
        if self._mode is PrivacyMode.OFF and not self._redactor.hides_secrets:
            return False
        if not (unread := set(files) - self.origins.files):
            return False
        saved = self.origins.restored and any(name.startswith(f"{OUTPUTS}/") for name in unread)
        return bool(saved or marks_in(arguments) or encoded_marks(arguments))

    def note_files(self, files: Collection[str]) -> None:
        """Note the marks in the workspace files that the script has read."""
        origins, unread = self.origins, set(files) - self.origins.files
        for name, text in file_texts(self._workspace, sorted(unread)):
            marks = set(MARK.findall(text))
            if name.startswith(f"{OUTPUTS}/"):
                origins.standing |= marks
                origins.in_outputs |= marks
            else:
                origins.data |= marks
                origins.in_files |= dict.fromkeys(marks, name)
                origins.has_secret |= self._redactor.has_secret(text)
        origins.files |= unread

    def decode(
        self, arguments: Json, tool: str, allowed: Callable[[], bool], before: Json | None
    ) -> Json:
        """Return a call's arguments as they are sent, or raise. `allowed` lets real values in.

        With `before`, they are a person's edit of those arguments, and only new marks count.
        """
        masked = self._mode is not PrivacyMode.OFF
        if not (masked or self._redactor.hides_secrets):
            return arguments
        encoded = encoded_marks(arguments) - (encoded_marks(before) if before else set())
        self._check_encoded(encoded, tool, allowed)
        arguments = self._redactor.rewrites.undo(arguments) if self._all_masked else arguments
        marks = marks_in(arguments) - (marks_in(before) if before else set())
        values: dict[str, RealValue] = {}
        for mark in sorted(marks):
            if mark == HIDDEN:
                self._check_secret(tool, typed=before is not None)
            elif masked and self._masker.is_placeholder(mark):
                if before is None and not self._stands_for_value(mark, tool):
                    continue
                real = self._real_value(mark)
                if is_literal(mark) or allowed():
                    values[mark] = real
                elif tool != "fetch":
                    self._note(f"{tool} is not in [privacy] restore, so it got placeholders.")
        decoded: Json = substitute(arguments, values)
        return decoded

    def require_comparable(self) -> None:
        """Refuse a write that may rest on comparing a real value with its own placeholder."""
        if self._is_mixed():
            raise CallError(CallErrorKind.INVALID, f"Not sent. {_MIXED}")

    def encode_fetch(self, arguments: Json) -> Json:
        """Put the placeholders back for the values that the script got in their place."""
        names: dict[str, str] = {}
        for name, real in self.origins.restored.items():
            for text in () if is_literal(name) else {well_formed(str(form)) for form in real}:
                for spell in _SPELLINGS:
                    names.setdefault(spell(text), spell(name))
        if not names:
            return arguments
        pattern = re.compile("|".join(map(_finder, sorted(names, key=len, reverse=True))))
        folded = {spelling.lower(): name for spelling, name in names.items()}

        def mask(text: str) -> str:
            return pattern.sub(lambda m: names.get(m[0]) or folded.get(m[0].lower(), ""), text)

        def change(key: str, leaf: Leaf) -> Leaf:
            if key == "base64":
                with contextlib.suppress(binascii.Error, ValueError):
                    body = base64.b64decode(str(leaf)).decode(errors="surrogateescape")
                    return base64.b64encode(mask(body).encode(errors="surrogateescape")).decode()
            return mask(leaf) if isinstance(leaf, str) else leaf

        masked: Json = rewrite(arguments, change)
        return masked

    def conclude(self, shown: Any, files: Collection[str]) -> Meanings:
        """Return what the marks meant, given all that the run shows."""
        origins = self.origins
        if self._mode is not PrivacyMode.OUTPUT:
            marks = set()
        elif (marks := marks_in(shown)) or origins.restored:
            self.note_files(files)
        if self._is_mixed():
            self._note(f"Warning: {_MIXED}")
        lookalikes = {m for m in marks - origins.restored.keys() if origins.is_data(m)}
        lookalikes |= origins.data if self._mode is PrivacyMode.OUTPUT else set()
        lookalikes.discard(HIDDEN)
        # Once both are `[secret]`, the data's own cannot be told from a hidden credential.
        certain = not origins.has_secret and HIDDEN not in origins.standing
        if HIDDEN in origins.data and certain and self._redactor.hides_secrets:
            lookalikes.add(HIDDEN)
        return Meanings(self.values, frozenset(lookalikes))

    def _look_up(self, marks: Iterable[str]) -> tuple[dict[str, RealValue], dict[str, str]]:
        """Return the values that a script may have, and why it cannot use the other marks."""
        values: dict[str, RealValue] = {}
        opaque: dict[str, str] = {}
        restores = self._mode is PrivacyMode.OUTPUT and not self._all_masked
        for mark in sorted(marks):
            if mark == HIDDEN:
                opaque |= {mark: _SECRET} if self._redactor.hides_secrets else {}
            elif self._masker.is_placeholder(mark):
                try:
                    real = self._real_value(mark)
                except CallError as error:
                    opaque[mark] = str(error)
                    continue
                if restores and (is_literal(mark) or "*" in self._masker.settings.restore):
                    values[mark] = real
                elif restores:
                    opaque[mark] = (
                        f"{mark} stays text in a script, because [privacy] restore names only "
                        "some tools, so it equals no real value. Pass it straight to a tool, or "
                        "select by another field, such as an id."
                    )
        return values, opaque

    def _real_value(self, mark: str) -> RealValue:
        real = self._masker.real_value(mark)
        hidden = any(HIDDEN in self._redactor.redact(str(text)) for text in real)
        if hidden and self._redactor.hides_secrets and not is_literal(mark):
            message = f"{mark} stands for text with a server's credential, which is never restored."
            raise CallError(CallErrorKind.INVALID, message)
        return real

    def _note_source(self, code: str, marks: set[str], values: dict[str, RealValue]) -> None:
        self.origins.restored |= values
        self.origins.standing |= marks - values.keys()
        self.origins.data |= marks_in(list(values.values()))
        self.origins.built.update(_BEGINNING.findall(code))
        self.origins.has_secret |= self._redactor.has_secret(code)

    def _stands_for_value(self, mark: str, tool: str) -> bool:
        origins, label = self.origins, mark.strip("[]")
        if self._all_masked:
            if file := origins.in_files.get(mark):
                self._note(f"The placeholders in {file} were taken for their real values.")
            return True
        if mark in origins.data and mark in origins.standing:
            raise CallError(
                CallErrorKind.INVALID,
                f"{tool} was not called: {label} is both a placeholder in this script and "
                "ordinary text in the data that it read. Handle the two in separate runs.",
            )
        if tool == "fetch" and mark in origins.restored:
            return False
        if not origins.is_data(mark):
            return True
        if mark in origins.in_files or mark not in origins.data:
            source = origins.in_files.get(mark, "the script")
            self._note(f"Warning: {tool} got text like {label} from {source} as it is, unrestored.")
        return False

    def _check_encoded(self, marks: set[str], tool: str, allowed: Callable[[], bool]) -> None:
        """Refuse a call that would write a mark, encoded, in the place of what it stands for."""
        for mark in sorted(marks):
            if mark == HIDDEN:
                self._check_secret(tool, typed=self._all_masked)
            elif (
                self._mode is not PrivacyMode.OFF
                and (self._all_masked or mark in self.origins.standing)
                and self._masker.is_issued(mark)
                and (is_literal(mark) or allowed())
            ):
                raise CallError(
                    CallErrorKind.INVALID,
                    f"{tool} was not called: {mark} is inside base64 or URL-encoded text, where "
                    "it cannot be restored. Pass it as plain text, or encode the real value in a "
                    "script that reads it (not in strict mode).",
                )

    def _check_secret(self, tool: str, *, typed: bool) -> None:
        stands = typed or self._mode is PrivacyMode.STRICT or HIDDEN in self.origins.standing
        if stands and self._redactor.hides_secrets:
            raise CallError(CallErrorKind.INVALID, f"{tool} was not called: {_SECRET}")

    def _is_mixed(self) -> bool:
        masked = self.origins.in_outputs | self.origins.recalled
        return not masked.isdisjoint(self.origins.restored)

    def _note(self, text: str) -> None:
        if len(self.notes) < 3:
            self.notes[text] = None


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    quote_plus,
    quote,
    lambda text: quote(text, safe=""),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
)


def _finder(spelling: str) -> str:
    """Match a long value in any letter case, and a short one only as a whole word."""
    if len(spelling) >= 8:
        return f"(?i:{re.escape(spelling)})"
    return rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}})|(?<=\\[nrt])){re.escape(spelling)}(?![^\W_])"
