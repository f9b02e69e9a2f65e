"""Derives the keys under which seen values are indexed, and finds the keys that a text contains.

A key is the first words of one spelling, without what stands between them. Wherever `SeenValues`
would match a spelling, the text has that spelling's key, so the index misses nothing.

Keys are stored. If a value gains one (a new spelling, a new part of a name, another `_WORD`), add a
migration in `vault_file.py` that sets `progress.indexed` to 0.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

from workbench.privacy.detect.names import name_parts
from workbench.privacy.detect.seen_values import ESCAPE, IN_URL, PLAIN, spellings
from workbench.privacy.json_walk import Leaf
from workbench.privacy.placeholders import NAME
from workbench.privacy.spans import fold

_MAX_WORDS = 12
_WINDOW = 1 << 18
_MAX_REMEMBERED = 500_000

# A match never starts or ends inside a run of these letters, or of digits, except after an escape.
# Any other character outside ASCII is a word by itself.
_LETTERS = "a-zß-öø-ʯά-ώа-џ\u0561-\u0586\u05d0-\u05ea\u0621-\u064a"
_WORD = re.compile(rf"[{_LETTERS}]+|[0-9]+|[^\x00-\x7f]")
_AFTER_ESCAPE = re.compile(rf"({ESCAPE})([{_LETTERS}]+|[0-9]+)")
_GAP = re.compile(r"[\x00-/:-@\[-`]")
_URL_CODES = [escape[1:].lower() for escape in IN_URL.values()]
_URL_ESCAPE = re.compile(f"%(?:{'|'.join(_URL_CODES)})")
_URL_ESCAPE_ENDS = (*_URL_CODES, *(code[1] for code in _URL_CODES if code[1].isalpha()))

Known = Callable[[set[str]], set[str]]  # Picks the phrases that are a key, or the start of one.


def keys_of(kind: str, value: Leaf) -> set[str]:
    """Return the keys of a value's spellings."""
    text = str(value).strip()
    # `keys_in` also reads a text without its URL escapes, which halves the keys of a plain value.
    # That reading would cut the start off a value that could be the end of such an escape.
    decoded = PLAIN.fullmatch(text) and not text.lower().startswith(_URL_ESCAPE_ENDS)
    written = {spelling for spelling, escaped in spellings(kind, text) if not (escaped and decoded)}
    return {" ".join(_WORD.findall(fold(spelling))[:_MAX_WORDS]) for spelling in written}


def part_keys_of(kind: str, value: Leaf) -> Iterator[tuple[str, str]]:
    """Yield the keys of the words of a full name, each with its word."""
    for part in name_parts(str(value).strip()) if kind == NAME else ():
        yield from _part_keys(part)


@lru_cache(maxsize=20_000)
def _part_keys(part: str) -> list[tuple[str, str]]:
    return [(key, fold(part)) for key in keys_of(NAME, part)]


def keys_in(folded: str, known: Known) -> Iterator[set[str]]:
    """Yield, in batches, phrases of a text that include every indexed key that it contains."""
    yield {""}  # The key of a value that is all punctuation.
    yield from _phrases(folded, known)
    if "%" in folded and (decoded := _URL_ESCAPE.sub(" ", folded)) != folded:
        yield from _phrases(decoded, known)


def _phrases(text: str, known: Known) -> Iterator[set[str]]:
    """Lengthen the phrase at each word, one word at a time, for as long as some key starts so."""
    tails = defaultdict(set)  # The `ann` of `\nann`, by the word `nann`.
    for escape, tail in {match.groups() for match in _AFTER_ESCAPE.finditer(text)}:
        if (word := _WORD.findall(escape + tail)[-1]) != tail:
            tails[word].add(tail)
    asked: set[str] = set()
    found: set[str] = set()

    def ask(phrases: set[str]) -> set[str]:
        phrases -= asked
        asked.update(phrases)
        found.update(new := known(phrases) if phrases else set())
        return new

    for words in _windows(text):
        if len(asked) > _MAX_REMEMBERED:
            asked.clear()
            found.clear()
        cut = [(at, t) for at, word in enumerate(words) if word in tails for t in tails[word]]
        new = ask({*words, *(tail for _, tail in cut)})
        growing = [(at, word) for at, word in enumerate(words) if word in found] + cut
        while growing := [
            (at + 1, f"{phrase} {words[at + 1]}")
            for at, phrase in growing
            if phrase in found and at + 1 < len(words)
        ]:
            new |= ask({phrase for _, phrase in growing})
        yield new


def _windows(text: str) -> Iterator[list[str]]:
    """Yield a text's words in overlapping lists, so that a huge text needs little memory."""
    words: list[str] = []
    start = 0
    while start < len(text):
        gap = _GAP.search(text, start + _WINDOW)
        end = gap.start() if gap else len(text)
        words = words[-_MAX_WORDS:] + _WORD.findall(text, start, end)
        yield words
        start = end
