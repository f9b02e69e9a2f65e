"""Finds personal fields inside text: printed dicts, JSON, keyword arguments, `Name: ...` lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from workbench.privacy.detect.fields import FieldRules, kind_in_field
from workbench.privacy.detect.names import looks_like_name
from workbench.privacy.json_walk import Leaf
from workbench.privacy.placeholders import ADDRESS, NAME
from workbench.privacy.spans import MultiSearch, Span, unescape

_SUFFIXES = ("", "s", "1", "2", "_1", "_2")
_SIGNS = ('"', "'", '\\"', '\\\\\\"', ":", "=", " =", "**:")
_KEY_BACKWARDS = re.compile(r"[\w-]{1,60}+(?: [\w-]{1,20}+){0,2}")
_VALUE = re.compile(
    r"""(?P<keyed>\\{0,3}["'])?(?:\*\*)?[ ]?(?P<sign>[:=])(?:\*\*)?[ \t]{0,40}+(?:
      "(?P<double>(?:[^"\\\n\0]|\\.){0,800})"
    | '(?P<single>(?:[^'\\\n\0]|\\.){0,800})'
    | (?P<slashes>\\{1,3})"(?P<nested>[^"\n\0]{0,800}?)(?P=slashes)"
    | (?P<number>\d{1,20}+(?:\.\d{1,20})?)(?=[,})]|(?(keyed)\s|(?!)))
    | (?P<line>[^\s\0\\{\["'](?:[^\n\r\0|;\\"{}:]|\\{1,4}u(?!003)[0-9a-fA-F]{4}){0,200}+)
    )?""",
    re.X,
)
_BRACKET = re.compile(r"(\[[A-Z_]{2,40}\d{1,9}\])|[][{}()\0]|\n\r?\n")
_PARENT_BACKWARDS = re.compile(r"""\s{0,8}[:=]\s?["']?\\*+(\w+)""")
_NEXT_LABEL = re.compile(r",? +[\w-]+$")
_REMARK = re.compile(r" (?:<|&lt|\((?!\d)).*")
_BETWEEN_STRINGS = re.compile(r"[,)]| ?[+%] ")  # As in `print("name:", name, "...")`.
_MAX_GAP = 4000  # Keys further apart than this are not of one record.


class _Entry(NamedTuple):
    key: str
    start: int
    end: int
    value: Leaf
    quoted: bool


@dataclass
class _Record:
    parent: str = ""
    entries: list[_Entry] = field(default_factory=list)


class TextFields:
    def __init__(self, fields: FieldRules) -> None:
        self._fields = fields
        spellings = product(fields.endings, _SUFFIXES, _SIGNS)
        self._keys = MultiSearch(["".join(parts) for parts in spellings])

    def find(self, text: str, folded: str) -> Iterator[Span]:
        nested = [_Record()]
        read = last = 0
        for needle, _, end in self._keys.find(folded):
            end -= len(needle) - len(needle.rstrip("\"'\\:= *"))
            if end <= last or not (value := _VALUE.match(text, end)):
                continue
            last = end
            if end - read > _MAX_GAP:
                for record in nested:
                    yield from self._spans(record)
                nested, read = [_Record()], end - _MAX_GAP
            for bracket in _BRACKET.finditer(text, read, end):
                if bracket[1]:
                    continue  # A placeholder.
                if bracket[0] in "{[(":
                    nested.append(_Record(_parent(text, bracket.start(), nested[-1].parent)))
                else:
                    if (closed := nested.pop()).entries:
                        yield from self._spans(closed)
                    nested = nested or [_Record()]
            read = end
            if key := _KEY_BACKWARDS.match(text[max(0, end - 80) : end][::-1]):
                nested[-1].entries.append(_entry(_key(key[0][::-1], value, text, end), value))
        for record in nested:
            yield from self._spans(record)

    def _spans(self, record: _Record) -> Iterator[Span]:
        columns: dict[str, list[Leaf]] = {}
        for entry in record.entries:
            columns.setdefault(entry.key, []).append(entry.value)
        tags = self._fields.tags(tuple(columns), record.parent, list(columns.values()))
        for key, start, end, value, quoted in record.entries:
            kind = kind_in_field(tags[key], value) if key in tags else None
            if kind and (quoted or not _is_prose_or_code(key, kind, str(value))):
                yield Span(start, end, kind, value)


def _is_prose_or_code(key: str, kind: str, text: str) -> bool:
    """Judge an unquoted value, as in `first_name: the given name` or `address: tuple[str, int]`."""
    if kind == ADDRESS:
        words = text.split()
        is_prose = sum(map(str.islower, words)) * 2 > len(words) and not re.search(r"\b\d", text)
        return is_prose or bool(re.search(r"\w\[|[=%_]", text))
    is_caption = text.lower().split() == key.lower().split("_")  # `add_owner: Add Owner`
    return kind == NAME and (is_caption or not looks_like_name(text))


def _entry(key: str, match: re.Match[str]) -> _Entry:
    """Read the value after a key: True for any boolean, and "" for code, a list or an object."""
    form = match.lastgroup or "sign"
    start, written = match.start(form), match[form]
    if form == "number":
        whole = written.isdigit() and written[0] != "0"
        return _Entry(key, start, match.end(form), int(written) if whole else written, True)
    if form == "sign" or (not match["keyed"] and _BETWEEN_STRINGS.match(written)):
        written = ""
    elif form != "line":
        return _Entry(key, start, match.end(form), unescape(written), True)
    elif match["keyed"] or match["sign"] == "=":
        is_flag = written.startswith(("true", "false", "True", "False"))
        return _Entry(key, start, start, is_flag or "", False)
    else:
        if match.string.startswith(":", match.end()):
            written = _NEXT_LABEL.sub("", written)
        written = written[:1] + _REMARK.sub("", written[1:]).rstrip(" ,")
    return _Entry(key, start, start + len(written), unescape(written), False)


def _key(words: str, value: re.Match[str], text: str, end: int) -> str:
    if text[end - len(words) - 1 : end - len(words)] == "\\":
        words = words[1:]  # The letter of an escaped line break.
    return words.rpartition(" ")[2] if value["sign"] == "=" else words


def _parent(text: str, bracket: int, outer: str) -> str:
    """Return the key that a bracket's content belongs to. A list's items take the list's key."""
    before = text[max(0, bracket - 60) : bracket][::-1]
    if match := _PARENT_BACKWARDS.match(before):
        return match[1][::-1]
    return outer if text[bracket] != "(" else ""
