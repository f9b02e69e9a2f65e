"""Text from outside: decoding it as people save it, and showing it without surprises."""

import codecs
import difflib
import json
import re
from collections.abc import Iterable
from typing import Any

from workbench.errors import WorkbenchError

Json = dict[str, Any]

HIDDEN = "[secret]"

# UTF-32's marks come first because they begin with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encoding_of(start: bytes) -> str:
    """The encoding that a file's first bytes point to: UTF-8, unless they show UTF-16 or -32."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 2 and start[:2].count(0) == 1:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8"


def decode(data: bytes, source: str) -> str:
    """A file's bytes as text with no byte order mark and with `\\n` line ends."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WorkbenchError(
            f"{source}: line {line} is not valid {encoding.upper()}. Save the file as UTF-8."
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, so that it can be encoded."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)


def visible(text: str) -> str:
    """The text with control characters spelled out, so that a terminal shows and never obeys it."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def redacted(text: str, secrets: Iterable[str]) -> str:
    """The text without the secrets. Give the longest first, since one may contain another."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def compact(value: Any) -> str:
    """JSON as a model reads it: no padding, and no escapes for other scripts' letters."""
    return well_formed(_compact(value))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest known name; or nothing."""
    by_lower = {it.lower(): it for it in known}
    wanted = name.lower()
    near = difflib.get_close_matches(wanted, by_lower, n=1, cutoff=0.6)
    near = near or sorted((it for it in by_lower if len(wanted) > 1 and wanted in it), key=len)
    return f' Did you mean "{by_lower[near[0]]}"?' if near else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
