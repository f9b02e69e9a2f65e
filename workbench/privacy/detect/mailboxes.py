"""Finds the name beside an email address, as in commits, mail headers and manifests."""

import re
from collections.abc import Iterable, Iterator

from workbench.privacy.detect.common_words import NOT_NAMES
from workbench.privacy.detect.names import PARTICLES, is_organisation, looks_like_name
from workbench.privacy.placeholders import EMAIL, NAME
from workbench.privacy.spans import Span, unescape

_REACH = 160  # Characters before the address.
_MAX_WORDS = 6
# Go's JSON and HTML escape the brackets. Git allows a host with no dot.
_IN_BRACKETS = [
    re.compile(rf"{opening}([^\s<>@\0]{{1,80}}+@[\w.-]{{1,80}}+)")
    for opening in ("<", r"\\u003[cC]", "&lt;")
]
# These three read the text backwards, from the address, so an escape's backslash comes last.
_WORD = r"""(?:[0-9a-fA-F]{4}u\\++ | [0-9a-f]{2}x\\++ | '\\*+(?=\w)
    | (?![nrt]\\)[\w.’\u0300-\u036f-])++"""
_NAME_BACKWARDS = re.compile(
    rf"""\\*+(?P<gap>[ ]{{0,3}}|[ ](?:\n\r?|n\\++(?:r\\++)?))(?:
      "\\*+(?P<quoted>[^"\n\0<>@]{{2,100}})"
    | (?P<encoded>=\?[^\s\0]{{5,120}}\?=)
    | (?P<plain>{_WORD}(?:[ ]{_WORD}){{0,12}})
    )""",
    re.X,
)
_CELL_BACKWARDS = re.compile(
    rf"""(?P<gap>\([ ] | [ ]++(?![|,;-])
      | (?:["']\\*+)?[ ]*+(?:[|,;\t-]|t\\++)[ ]*+(?:["']\\*+)?)
    (?P<plain>{_WORD}(?:[ ]{_WORD}){{1,12}})""",
    re.X,
)
_LABEL = re.compile(
    r"""(?:(?:\b|\\n)(?:from|to|b?cc|sender|commit|tagger|(?:author|maintainer|contributor|committer
    )s?(?:[-_]email)?)|-by)\\*["']?[ ]?[:=][ \t]*\[?\\*["']?\Z""",
    re.I | re.X,
)
_OBJECT_HEADER = re.compile(r"(?:author|committer|tagger) ")  # As in `git cat-file`.
_HASH = re.compile(r"(?=[a-f]*\d)[0-9a-f]{7,64}\b")
_LEADING = frozenset(
    """ask by call cc contact copyright dear email from hello hi mail merge merged please see
    thank thanks to written c""".split()  # noqa: SIM905
)


def names_in_brackets(text: str) -> Iterator[Span]:
    """Find the name in each `Ann Lee <ann@example.org>`."""
    for pattern in _IN_BRACKETS:
        for address in pattern.finditer(text):
            yield from _name_before(text, address.start(), address[1], _NAME_BACKWARDS)


def names_in_rows(text: str, found: Iterable[Span]) -> Iterator[Span]:
    """Find the name in each `Ann Lee|ann@example.org`, `Ann Lee (ann@example.org)` and the like."""
    for start, _, kind, address in found:
        if kind == EMAIL:
            yield from _name_before(text, start, str(address), _CELL_BACKWARDS)


def is_worth_remembering(span: Span) -> bool:
    """Return whether it is a full name. One word is often a login such as `root` or `build`."""
    name = str(span.value)
    return " " in name or not name.isascii()


def _name_before(text: str, at: int, address: str, pattern: re.Pattern[str]) -> Iterator[Span]:
    floor = max(0, at - _REACH)
    if not (match := pattern.match(text[floor:at][::-1])):
        return
    form = match.lastgroup or ""
    start, end = at - match.end(form), at - match.start(form)
    before = text[floor:start].rpartition("\0")[2]
    bracketed = pattern is _NAME_BACKWARDS
    labelled = bool(_LABEL.search(before[-40:]))
    if form == "encoded":
        yield Span(start, end, NAME, text[start:end])
        return
    if not labelled and not {"n", "\n"}.isdisjoint(match["gap"]):
        return  # Only a header goes on in the next line.
    if prefix := _OBJECT_HEADER.match(text, start, end) or _HASH.match(text, start, end - 1):
        start, labelled = prefix.end() + (prefix.re is _HASH), True
    elif not bracketed and _HASH.search(before[-70:].rpartition("\n")[2].rpartition("\\n")[2]):
        labelled = True  # A line of a git log.
    words = text[start:end].split(" ")
    if form == "quoted":
        name = words if labelled or looks_like_name(unescape(" ".join(words))) else []
    elif labelled and bracketed and len(words) <= _MAX_WORDS:
        name = words
    else:
        name = _trailing_name(words, address.lower(), bracketed, labelled)
    written = " ".join(name)
    if _is_a_persons(value := unescape(written), address.lower()):
        yield Span(end - len(written), end, NAME, value)


def _trailing_name(words: list[str], address: str, bracketed: bool, labelled: bool) -> list[str]:
    """Return the last words that make a name: capitalised ones, or those that the address has."""
    name: list[str] = []
    for word in reversed(words[-_MAX_WORDS:]):
        plain = unescape(word)
        is_capital = plain[:1].isalpha() and not plain[0].islower()
        ends_sentence = bool(name) and len(plain) > 3 and plain.endswith(".")
        fits = is_capital or (name and plain in PARTICLES) or _is_in(plain, address)
        if not fits or ends_sentence or plain.lower() in _LEADING:
            break
        name.insert(0, word)
    while name and name[0] in PARTICLES:
        del name[0]
    confirmed = any(_is_in(unescape(word), address) for word in name)
    if bracketed:
        return name if confirmed or len(name) > 1 else []
    return name if len(name) > 1 and (confirmed or labelled) else []


def _is_in(word: str, address: str) -> bool:
    word = word.lower()
    return len(word) > 2 and word not in NOT_NAMES and word in address.partition("@")[0]


def _is_a_persons(name: str, address: str) -> bool:
    words = name.lower().split()
    if not any(map(str.isalpha, name)) or NOT_NAMES.issuperset(words) or "[" in name:
        return False
    # As in `GitHub <noreply@github.com>`.
    is_the_site = words == address.partition("@")[2].split(".")[-2:-1]
    return not (is_the_site or is_organisation(name, strict=True))
