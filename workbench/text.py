"""Decodes, cleans and formats text."""

import codecs
import difflib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from workbench.errors import WorkbenchError

Json = dict[str, Any]

HIDDEN = "[secret]"

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encoding_of(start: bytes) -> str:
    """Name the codec for a file's first four bytes: UTF-8, -16 or -32, with or without a BOM."""
    return json.detect_encoding(start)


def decode(data: bytes, source: str) -> str:
    """Decode a file to text with no byte order mark and with `\\n` line ends."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WorkbenchError(
            f"{source}: line {line} is not valid {error.encoding.upper()}. Save the file as UTF-8."
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encode_like(original: bytes, text: str) -> bytes:
    """Encode text with the encoding, byte order mark and line ends of the file it replaces."""
    encoding = encoding_of(original)
    if "\r\n" in original.decode(encoding, "replace"):
        text = text.replace("\n", "\r\n")
    if original.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return f"\ufeff{text}".encode(f"{encoding}-be")  # The plain codecs write little-endian.
    return text.encode(encoding)


def well_formed(text: str) -> str:
    """Replace each lone surrogate with U+FFFD, so that the text can be encoded."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)


def visible(text: str) -> str:
    """Escape control characters, so that a terminal displays them and does not act on them."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Escape line breaks and every other character that is not printable."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replace each secret with `[secret]`. Pass the longest first: one may contain another."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def compact(value: Any) -> str:
    """Serialise to JSON in few tokens: no spaces, and non-ASCII characters unescaped."""
    return well_formed(_compact(value))


def indented_json(value: Any) -> str:
    """Indent JSON, but keep a flat object in a list, such as a table's row, on one line."""
    return "".join(_json_pieces(value, ""))


def _json_pieces(value: Any, indent: str) -> Iterator[str]:
    inner = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list) and any(isinstance(item, dict | list) for item in inner)
    in_table = isinstance(value, dict) and indent
    if not nested or len(indent) > 40:
        flat = json.dumps(value, ensure_ascii=False)
        if len(flat) < 72 or in_table or not isinstance(value, dict | list):
            yield flat
            return
    named = isinstance(value, dict)
    yield "{" if named else "["
    for at, key in enumerate(value):
        name = f"{json.dumps(key, ensure_ascii=False)}: " if named else ""
        yield f"{',' if at else ''}\n{indent}  {name}"
        yield from _json_pieces(value[key] if named else key, indent + "  ")
    yield f"\n{indent}{'}' if named else ']'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the closest known name, in a sentence with a leading space; "" if none is close."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    wanted = name.lower()
    near = difflib.get_close_matches(wanted, by_lower, n=1, cutoff=0.6)
    near = near or sorted((key for key in by_lower if len(wanted) > 1 and wanted in key), key=len)
    return f' Did you mean "{by_lower[near[0]]}"?' if near else ""


def clipped(text: str, length: int) -> str:
    """Cut text to a number of characters, of which the last is then an ellipsis."""
    return text if len(text) <= length else text[: length - 1] + "…"


def joined_lines(*parts: str) -> str:
    """Put each text that is not empty on its own line."""
    return "\n".join(part for part in parts if part)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_size(count: float) -> str:
    """Format a number of bytes, as in `12 KB`."""
    for unit in ("B", "KB", "MB"):
        if count < 1024:
            return f"{count:,.0f} {unit}"
        count /= 1024
    return f"{count:,.1f} GB"
