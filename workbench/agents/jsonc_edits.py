"""Sets or removes one member of a JSONC document, leaving every other character alone."""

import json
import re
from dataclasses import dataclass
from typing import Any

Keys = tuple[str, ...]

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value: int
    end: int


def with_member(text: str, keys: Keys, value: Any) -> str:
    if not _blank(_COMMENT, text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    bare = _blank(_COMMENT, text)
    plain = _blank(_TRAILING_COMMA, bare)
    unit = match[1] if (match := re.search(r'^([ \t]+)"', plain, re.MULTILINE)) else "  "
    opening = plain.index("{")
    for depth, key in enumerate(keys, 1):
        members, closing = _members(plain, opening)
        member = next((other for other in reversed(members) if other.key == key), None)
        if member is None or depth == len(keys) or plain[member.value] != "{":
            break
        opening = member.value
    for inner in reversed(keys[depth:]):
        value = {inner: value}
    written = _dumps(value, unit).replace("\n", "\n" + unit * depth)
    if member:
        return text[: member.value] + written + text[member.end :]
    at = len(text[:closing].rstrip())
    added = f"\n{unit * depth}{_dumps(key, unit)}: {written}"
    gap = text[at:closing] if "\n" in text[at:closing] else "\n" + unit * (depth - 1)
    last = members[-1].end if members else at
    comma = "," if members and "," not in bare[last:closing] else ""
    return text[:last] + comma + text[last:at] + added + gap + text[closing:]


def without_member(text: str, keys: Keys) -> str:
    bare = _blank(_COMMENT, text)
    plain = _blank(_TRAILING_COMMA, bare)
    opening = plain.index("{")
    for key in keys:
        members, closing = _members(plain, opening)
        at = max((at for at, other in enumerate(members) if other.key == key), default=-1)
        if at < 0:
            return text
        member = members[at]
        opening = member.value
    comma = bare.find(",", member.end, members[at + 1].start if members[at + 1 :] else closing)
    if comma < 0 and at > 0:
        comma = bare.find(",", members[at - 1].end, member.start)
    start = len(text[: member.start].rstrip())
    # The line break must stay where it ends a `//` comment and more follows on this line.
    if not re.match(r"[ \t,]*\n", text[member.end :]):
        start = member.start
    cuts = [(start, member.end), *([(comma, comma + 1)] if comma >= 0 else [])]
    for begin, end in sorted(cuts, reverse=True):
        text = text[:begin] + text[end:]
    return without_member(text, keys)  # A key may be written twice.


def _dumps(value: Any, indent: str) -> str:
    """Serialise to JSON, escaping only the lone surrogates, which no encoding can hold."""
    return (
        json.dumps(value, indent=indent, ensure_ascii=False)
        .encode(errors="backslashreplace")
        .decode()
    )


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Replace the pattern's group with spaces, so that everything else keeps its offset."""
    return pattern.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """Return an object's members, and the offset of its closing brace."""
    members = []
    at = _skip(plain, opening + 1)
    while plain[at] != "}":
        key, after_key = _decode(plain, at)
        value = _skip(plain, after_key)
        end = _decode(plain, value)[1]
        members.append(_Member(key, at, value, end))
        at = _skip(plain, end)
    return members, at


def _skip(plain: str, at: int) -> int:
    gap = _GAP.match(plain, at)
    return gap.end() if gap else at
