"""Replaces personal data and secrets in recordings that go into git, and flags them in code."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from workbench.privacy.detect.detector import Located, outside
from workbench.privacy.fake_values import FAKE_VALUE, FakeValues
from workbench.privacy.json_walk import Leaf, leaves, rewrite
from workbench.privacy.masker import Masker
from workbench.privacy.secrets import SECRET, secrets_in
from workbench.privacy.spans import MultiSearch, Span, disjoint, splice
from workbench.text import well_formed

_MIN_SECRET_LENGTH = 6  # A shorter one, like "1" or "true", is common in harmless data.


@dataclass(frozen=True)
class Finding:
    line: int
    kind: str


def describe_kind(kind: str) -> str:
    """Name a kind for a message: "a secret", or "personal data (email)"."""
    return "a secret" if kind == SECRET else f"personal data ({kind.lower()})"


class Scrubber:
    """Replaces data with fakes, consistently. It reads the project's vault and never writes it."""

    def __init__(self, privacy: Masker, known_secrets: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()  # The distinct values replaced, by kind.
        self._detector = privacy.detached_finder()
        self._fakes = FakeValues()
        self._replaced: dict[tuple[str, Leaf], Leaf] = {}
        self._secrets: dict[str, str] = {}  # By spelling.
        self._secret_search: MultiSearch | None = None
        self._add_secrets(known_secrets)

    def learn(self, value: Any) -> None:
        """Scan a value in advance, so that what it reveals is also scrubbed from earlier values."""
        self._locate(value)

    def scrub(self, value: Any) -> Any:
        """Return a copy of a JSON value with fakes in place of its personal data and secrets."""
        located = self._locate(value)

        def change(key: str, leaf: Leaf) -> Any:
            if (key, leaf) not in located:
                return leaf
            new = splice(leaf, located[key, leaf], self._fake)
            if _parse_json(new) is None and (inner := _parse_json(leaf)) is not None:
                # A match crossed the JSON's own punctuation, so scrub the decoded content.
                return json.dumps(self.scrub(inner))
            return new

        return rewrite(value, change)

    def findings(self, text: str) -> list[Finding]:
        """Return the lines of code (from 1) that hold real personal data or a secret."""
        spans = self._locate(text).get(("", text), [])
        fakes = set(self._replaced.values())
        line_starts = [match.end() for match in re.finditer(r"\r\n?|\n", text)]
        findings = (
            Finding(bisect_right(line_starts, span.start) + 1, span.kind)
            for span in spans
            if span.value not in fakes and not FAKE_VALUE.fullmatch(str(span.value))
        )
        return list(dict.fromkeys(findings))

    def _locate(self, value: Any) -> Located:
        located, _ = self._detector.locate(value)
        secrets = {place: secrets_in(*place) for place in dict.fromkeys(leaves(value))}
        # An ordinary word, like a password of "example", is secret only in its own field.
        values = (str(span.value) for spans in secrets.values() for span in spans)
        self._add_secrets(secret for secret in values if not secret.isalpha())
        for place, spans in secrets.items():
            if self._secret_search and isinstance(place[1], str):
                spans += (
                    Span(start, end, SECRET, self._secrets[spelling])
                    for spelling, start, end in self._secret_search.find(well_formed(place[1]))
                )
            if spans := disjoint(spans):
                personal = outside(located.get(place, []), [span[:2] for span in spans])
                located[place] = disjoint([*spans, *personal])
        return located

    def _add_secrets(self, secrets: Iterable[str]) -> None:
        before = len(self._secrets)
        for secret in map(well_formed, secrets):
            if len(secret) >= _MIN_SECRET_LENGTH:
                for spelling in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
                    self._secrets.setdefault(spelling, secret)
        if len(self._secrets) > before:
            self._secret_search = MultiSearch(list(self._secrets))

    def _fake(self, span: Span) -> Leaf:
        key = (span.kind, span.value)
        if key not in self._replaced:
            self._replaced[key] = self._fakes.fake(*key)
            self.counts[span.kind] += 1
        return type(span.value)(self._replaced[key])


def _parse_json(leaf: Leaf) -> Any:
    """Parse a string that holds a JSON object, list or string. Return None for anything else."""
    if isinstance(leaf, str) and leaf.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(leaf)
    return None
