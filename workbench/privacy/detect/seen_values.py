"""Finds values that were seen before, in any letter case and through the usual escapes."""

import html
import json
import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from workbench.privacy.detect.name_context import counts_as_name
from workbench.privacy.detect.names import name_parts
from workbench.privacy.detect.patterns import digits_of
from workbench.privacy.json_walk import Leaf
from workbench.privacy.placeholders import CARD, IBAN, NAME, PHONE, SSN
from workbench.privacy.spans import MultiSearch, Span, fold

_MAX_LENGTH = 10_000
PLAIN = re.compile(r"[A-Za-z0-9 .,()+@#_-]*")
IN_URL = {ord(char): quote(char) for char in " ,()+@#"}  # Far quicker than `quote`.
ESCAPE = r"\\[nrt]|\\u[0-9a-f]{4}|\\x[0-9a-f]{2}|%[0-9a-f]{2}"
_ESCAPE_BEFORE = re.compile(rf"(?:{ESCAPE})\Z")

# By folded spelling: the kind, the value, and whether the spelling is an escaped one.
_Table = dict[str, tuple[str, Leaf, bool]]


def is_distinctive(value: Leaf) -> bool:
    """Return whether a value is long enough to be recognised away from its field."""
    text = str(value).strip()
    return len(text) >= (2 if any(map(str.isalpha, text)) else 5)


class SeenValues:
    """Matches the values that it is given, in memory. `SeenStore` picks them from the vault."""

    def __init__(self) -> None:
        self._values: set[Leaf] = set()
        self._spellings: _Table = {}
        self._parts: _Table = {}  # The words of full names.
        self._pending: list[tuple[str, Leaf]] = []
        self._tiers: list[MultiSearch] = []
        self._lock = threading.Lock()

    def __contains__(self, value: Leaf) -> bool:
        return value in self._values

    def add(self, values: Iterable[tuple[str, Leaf]]) -> None:
        """Queue values. They are indexed at the next search, so adding is cheap."""
        with self._lock:
            fresh = [(kind, value) for kind, value in values if value not in self._values]
            self._pending += fresh
            self._values.update(value for _, value in fresh)

    def find(self, text: str, folded: str) -> Iterator[Span]:
        for tier in self._update_index():
            for needle, start, end in tier.find(folded):
                if not _stands_alone(folded, start, end):
                    continue
                known = self._spellings.get(needle)
                kind, value, escaped = known or self._parts[needle]
                if kind == NAME and not counts_as_name(text, start, end, is_part=not known):
                    continue
                written = text[start:end]
                yield Span(start, end, kind, value if escaped or written == str(value) else written)

    def _update_index(self) -> list[MultiSearch]:
        """Index pending values. An automaton cannot grow, so small ones are added, then merged."""
        with self._lock:
            needles: list[str] = []
            for kind, value in self._pending:
                needles += self._register(self._spellings, kind, value)
                for part in name_parts(str(value).strip()) if kind == NAME else ():
                    if fold(part) not in self._parts:
                        needles += self._register(self._parts, kind, part)
            self._pending.clear()
            while self._tiers and len(self._tiers[-1].needles) <= 4 * len(needles):
                needles += self._tiers.pop().needles
            if needles:
                self._tiers.append(MultiSearch(needles))
            return self._tiers.copy()

    def _register(self, table: _Table, kind: str, value: Leaf) -> Iterator[str]:
        """Enter the value's spellings in a table, and yield those that are not yet indexed."""
        for spelling, escaped in spellings(kind, str(value).strip()):
            needle = fold(spelling)
            if len(needle) <= _MAX_LENGTH and needle not in table:
                is_new = needle not in self._spellings and needle not in self._parts
                table[needle] = (kind, value, escaped)
                if is_new:
                    yield needle


def spellings(kind: str, text: str) -> Iterator[tuple[str, bool]]:
    """Yield each way to write a value, and whether it is escaped. `seen_keys` indexes these."""
    yield text, False
    if kind in (PHONE, CARD, SSN) and len(digits := digits_of(text.removesuffix(".0"))) >= 7:
        yield digits, False
    if kind == IBAN:
        yield text.replace(" ", ""), False
    if kind == NAME and " " in text:  # As in a file's name, or a login.
        yield from ((text.replace(" ", joiner), False) for joiner in "_-.")
    if PLAIN.fullmatch(text):
        if (in_url := text.translate(IN_URL)) != text:
            yield in_url, True
            yield in_url.replace("%20", "+"), True
        return
    yield text.upper(), False  # Not always of the same length: ß becomes SS.
    yield text.casefold(), False
    data = text.encode(errors="replace")
    for cased in (text, text.upper(), text.lower()):
        as_json = json.dumps(cased)[1:-1]
        for escaped in (as_json, as_json.replace("\\", "\\\\"), ascii(cased)[1:-1]):
            yield escaped, True
    for escaped in (
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(text)[1:-1],
        repr(text + '"')[1:-2],
        repr(data)[2:-1],
        text.replace('"', '""'),
        html.escape(text),
        quote(data),
        quote_plus(data),
    ):
        yield escaped, True


def _stands_alone(folded: str, start: int, end: int) -> bool:
    """Return whether a match is whole: not the Ann in Annual, nor part of a longer number."""
    if _same_word(folded[end - 1], folded[end : end + 1]):
        return False
    if _same_word(folded[start], folded[start - 1 : start]):
        return bool(_ESCAPE_BEFORE.search(folded, max(0, start - 6), start))
    return True


def _same_word(edge: str, neighbour: str) -> bool:
    if edge.isdigit():
        return neighbour.isdigit()
    # From Thai upward, scripts put no spaces between words, or join particles to names.
    return edge.isalpha() and neighbour.isalpha() and max(edge, neighbour) < "\u0e00"
