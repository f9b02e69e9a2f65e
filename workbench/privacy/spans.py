"""Finds, merges and replaces the spans of a text that must be hidden."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from workbench.privacy.json_walk import Leaf
from workbench.text import well_formed

_WINDOW = 1 << 18
_ESCAPE = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ONE_ESCAPE = re.compile(_ESCAPE.pattern.replace("++", ""), re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    value: Leaf  # The span's text, with any escapes undone.


class MultiSearch:
    """Finds every occurrence of any of many strings in one pass."""

    def __init__(self, needles: Sequence[str]) -> None:
        self.needles = needles
        self._longest = max(map(len, needles))
        self._automaton = AhoCorasick(
            needles, store_patterns=False, implementation=Implementation.ContiguousNFA
        )

    def find(self, text: str) -> Iterator[tuple[str, int, int]]:
        # By windows, so that the matches in a huge text are never all in memory.
        for offset in range(0, len(text), _WINDOW):
            window = text[offset : offset + _WINDOW + self._longest]
            for which, start, end in self._automaton.find_matches_as_indexes(window, True):
                if start < _WINDOW:
                    yield self.needles[which], offset + start, offset + end


def fold(text: str) -> str:
    """Convert to lower case without changing the length, so that offsets stay valid."""
    if text.isascii():
        return text.lower()
    return well_formed(text).replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ")


def unescape(text: str) -> str:
    """Undo the escapes of a JSON or Python string literal, however many times it was escaped."""
    return _unescaped(_ESCAPE, text + " ")[:-1] if "\\" in text else text


def unescape_once(text: str) -> str:
    return _unescaped(_ONE_ESCAPE, text)


def _unescaped(escape: re.Pattern[str], text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else _CONTROLS.get(match[3], match[3])

    # Through UTF-16, to join the halves of a surrogate pair.
    halves = escape.sub(character, text).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "surrogatepass")


def disjoint(spans: Iterable[Span], text: str = "") -> list[Span]:
    """Sort spans and drop overlaps. The earliest start wins, then the longest, then the first.

    If `text` is given, the part of a dropped span that sticks out becomes a span of its own.
    """
    chosen = []
    end = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= end:
            chosen.append(span)
            end = span.end
        elif span.end > end and (rest := text[end : span.end].lstrip()):
            chosen.append(Span(span.end - len(rest), span.end, span.kind, rest))
            end = span.end
    return chosen


def splice(leaf: Leaf, spans: Sequence[Span], new: Callable[[Span], Leaf]) -> Leaf:
    """Return the leaf with `new(span)` in place of each span. A number is replaced whole."""
    if not isinstance(leaf, str):
        return new(spans[0])
    pieces: list[str] = []
    end = 0
    for span in spans:
        pieces += leaf[end : span.start], str(new(span))
        end = span.end
    pieces.append(leaf[end:])
    return "".join(pieces)
