"""Finds the personal data in a JSON value: by field name, by pattern, and by earlier sightings."""

import re
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, filterfalse
from math import inf
from typing import Any

from workbench.errors import ConfigError
from workbench.privacy.detect.fields import ID, FieldRules, kind_in_field
from workbench.privacy.detect.lookalikes import without_networks_and_versions
from workbench.privacy.detect.mailboxes import (
    is_worth_remembering,
    names_in_brackets,
    names_in_rows,
)
from workbench.privacy.detect.patterns import PLAIN_EMAILS, find_patterns, is_id_label
from workbench.privacy.detect.seen_store import SeenStore
from workbench.privacy.detect.seen_values import SeenValues, is_distinctive
from workbench.privacy.detect.structured_fields import scan_fields
from workbench.privacy.detect.text_fields import TextFields
from workbench.privacy.json_walk import Leaf, leaves, words_of
from workbench.privacy.placeholders import (
    CARD,
    EMAIL,
    IP,
    KINDS,
    NAME,
    PHONE,
    PLACEHOLDER,
    SSN,
    kind_of,
)
from workbench.privacy.spans import Span, disjoint, fold
from workbench.project.settings.model import PrivacySettings

Detection = tuple[str, Leaf]  # A kind and a value.
Place = tuple[str, Leaf]  # A leaf and the key that it stands under.
Located = dict[Place, list[Span]]

_ID_LIKE_DATA = re.compile(r"[0-9][0-9. -]{6,22}")
_MAX_IDS = 200_000


class Detector:
    """Finds personal data and remembers it. Owned by a `Masker` or a `Scrubber`; thread-safe."""

    def __init__(self, settings: PrivacySettings, store: SeenStore | None = None) -> None:
        self._store = store  # Without one, it knows only the values that it has met itself.
        self._generation = 0
        self._seen_values = SeenValues()
        self._lock = threading.Lock()
        self._unsaved: list[Detection] = []
        self._fields = FieldRules(settings.fields)
        self._patterns = [_compile(label, regex) for label, regex in settings.patterns.items()]
        self.kinds = {*KINDS, *self._fields.custom_kinds, *(kind for kind, _ in self._patterns)}
        self._skipped = frozenset(map(kind_of, settings.skip))
        self._seen: set[Leaf] = set()  # What is in the vault or in `_unsaved`, as far as known.
        self._ids: set[Leaf] = set()  # So that an id printed without its key is still no card.

    @cached_property
    def _text_fields(self) -> TextFields:
        return TextFields(self._fields)

    def flush(self) -> None:
        """Record the values detected since the last flush. Keep them if that fails."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, []
        try:
            if self._store:
                self._store.record(unsaved)
        except BaseException:
            with self._lock:
                self._unsaved += unsaved
            raise

    def learn(self, value: Any) -> set[str]:
        """Remember the personal values in the value's fields, and return its placeholders."""
        self._follow_vault()
        found: list[Detection] = []
        scan = scan_fields(value, self._fields)
        for _, tag, cells in scan.columns:
            if tag.kind == ID:
                self._remember_ids(cells)
            elif tag.kind != EMAIL or not _are_plain_emails(cells):
                fresh = [cell for cell in dict.fromkeys(cells) if cell not in self._seen]
                found += ((kind, new) for new in fresh if (kind := kind_in_field(tag, new)))
        for text in scan.texts:
            found += (span[2:] for span in self._text_fields.find(text, fold(text)))
            found += (span[2:] for span in names_in_brackets(text) if is_worth_remembering(span))
        self._record(found)
        return {match[0] for text in scan.texts for match in self._placeholders(text)}

    def locate(self, value: Any) -> tuple[Located, set[str]]:
        """Return the spans to hide in each leaf, and the placeholders already in the value."""
        self._follow_vault()
        whole: dict[Place, str] = {}
        for key, tag, cells in scan_fields(value, self._fields).columns:
            if tag.kind == ID:
                self._remember_ids(cells)
                continue
            for cell in dict.fromkeys(cells):
                if kind := kind_in_field(tag, cell):
                    whole[key, cell] = kind
        self._remember((kind, cell) for (_, cell), kind in whole.items())
        whole = {place: kind for place, kind in whole.items() if kind not in self._skipped}

        # All the leaves are searched as one text, since each search has a cost of its own.
        places = list(dict.fromkeys(leaves(value)))
        texts = [_as_text(leaf) for _, leaf in places]
        prefixes = ["\0id " if _is_id_key(key) else "\0" for key, _ in places]
        pieces = [piece for pair in zip(prefixes, texts, strict=True) for piece in pair]
        starts = list(accumulate(map(len, pieces)))[::2]
        inside = defaultdict(list)
        text = "".join(pieces)
        placeholders = self._placeholders(text)
        for start, end, kind, real in self._spans(text, placeholders):
            index = bisect_right(starts, start) - 1
            if index >= 0 and end - starts[index] <= len(texts[index]):
                inside[index].append(Span(start - starts[index], end - starts[index], kind, real))

        located = {}
        for index, place in enumerate(places):
            spans, leaf, length = inside.get(index), place[1], len(texts[index])
            kind = whole.get(place)
            if spans and not kind and (type(leaf) is not str or spans[0][:2] == (0, length)):
                kind = spans[0].kind
            if kind:
                located[place] = [Span(0, length, kind, leaf)]
            elif spans:
                located[place] = spans
        return located, {match[0] for match in placeholders}

    def _spans(self, text: str, placeholders: list[re.Match[str]]) -> list[Span]:
        """Return the personal data in a text, in order, outside its placeholders."""
        folded, kept = fold(text), [match.span() for match in placeholders]
        if self._store:
            self._store.recall(folded, self._seen_values.add)
        spans = [*self._text_fields.find(text, folded), *self._custom_spans(text)]
        by_form = without_networks_and_versions(find_patterns(text, folded), folded)
        spans += map(self._trim_phone, filterfalse(self._is_id, by_form))
        names = [*names_in_brackets(text), *names_in_rows(text, spans)]
        memorable = [*spans, *filter(is_worth_remembering, names)]
        self._remember(span[2:] for span in outside(memorable, kept))
        spans += names + without_networks_and_versions(self._seen_values.find(text, folded), folded)
        return outside(self._without_skipped(spans) if self._skipped else spans, kept, text)

    def _without_skipped(self, spans: list[Span]) -> list[Span]:
        """Drop the skipped kinds. A skipped email address stays whole, with any name in it."""
        wanted = [span for span in spans if span.kind not in self._skipped]
        if EMAIL not in self._skipped:
            return wanted
        emails = [span[:2] for span in disjoint(span for span in spans if span.kind == EMAIL)]
        names = outside([span for span in wanted if span.kind == NAME], emails)
        return [span for span in wanted if span.kind != NAME] + names

    def _trim_phone(self, span: Span) -> Span:
        """Cut a match back to a known phone number: the pattern also takes digits after it."""
        head = str(span.value)
        while span.kind == PHONE and head and head not in self._seen_values:
            head = head.rpartition(" ")[0]
        if not head or head == span.value:
            return span
        return Span(span.start, span.start + len(head), span.kind, head)

    def _remember_ids(self, cells: Sequence[Any]) -> None:
        if any(_ID_LIKE_DATA.fullmatch(str(cell)) for cell in (*cells[:3], *cells[-3:])):
            if len(self._ids) > _MAX_IDS:
                self._ids.clear()
            self._ids.update(cells)

    def _is_id(self, span: Span) -> bool:
        if span.kind not in (CARD, IP, PHONE, SSN):
            return False
        text = str(span.value)
        return text in self._ids or (text.isdigit() and int(text) in self._ids)

    def _custom_spans(self, text: str) -> Iterable[Span]:
        for kind, pattern in self._patterns:
            offset = 0
            for leaf in text.split("\0"):  # So that ^ and $ mean the ends of a string.
                for match in pattern.finditer(leaf):
                    if match[0]:
                        yield Span(offset + match.start(), offset + match.end(), kind, match[0])
                offset += len(leaf) + 1

    def _placeholders(self, text: str) -> list[re.Match[str]]:
        return [match for match in PLACEHOLDER.finditer(text) if match[1] in self.kinds]

    def _follow_vault(self) -> None:
        """Record values afresh in a vault that has replaced the one that had them."""
        if self._store and (generation := self._store.generation()) != self._generation:
            self._seen, self._generation = set(), generation

    def _record(self, detections: list[Detection]) -> None:
        """Put values straight in the vault, since most are never printed. Keep them if it fails."""
        if not self._store:
            self._remember(detections)
            return
        fresh = self._fresh(detections)
        try:
            self._store.record(fresh)
        except BaseException:
            self._remember(fresh)
            raise
        self._seen.update(value for _, value in fresh)

    def _remember(self, detections: Iterable[Detection]) -> None:
        if fresh := self._fresh(detections):
            with self._lock:
                self._unsaved += fresh
                self._seen_values.add(fresh)
                self._seen.update(value for _, value in fresh)

    def _fresh(self, detections: Iterable[Detection]) -> list[Detection]:
        return [
            (kind, value)
            for kind, value in dict.fromkeys(detections)
            if value not in self._seen
            and not (kind == EMAIL and _are_plain_emails([value]))
            and is_distinctive(value)
        ]


def outside(spans: list[Span], kept: list[tuple[int, int]], text: str = "") -> list[Span]:
    """Return the disjoint spans that touch none of the `kept` ranges, which must be sorted."""
    if kept:
        starts, ends = [start for start, _ in kept] + [inf], [end for _, end in kept]
        spans = [span for span in spans if starts[bisect_right(ends, span.start)] >= span.end]
    return disjoint(spans, text)


def _as_text(leaf: Leaf) -> str:
    """Return the text to search. A fraction has none: its digits could match only by chance."""
    if isinstance(leaf, float):
        return str(int(leaf)) if leaf.is_integer() and abs(leaf) < 1e20 else ""
    return str(leaf)


@lru_cache(maxsize=4096)
def _is_id_key(key: str) -> bool:
    return is_id_label(words_of(key))


def _are_plain_emails(cells: Sequence[Any]) -> bool:
    """Return whether the email pattern finds every cell, so that none needs remembering."""
    try:
        return bool(PLAIN_EMAILS.fullmatch("\n".join(cells) + "\n"))
    except TypeError:
        return False


def _compile(label: str, regex: str) -> tuple[str, re.Pattern[str]]:
    try:
        return kind_of(label), re.compile(regex)
    except re.error as error:
        raise ConfigError(
            f'[privacy.patterns] "{label}" is not a regular expression: {error}. Correct it.'
        ) from None
