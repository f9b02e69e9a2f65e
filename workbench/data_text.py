"""Reads the data in a text: JSON, JSON Lines, a Python literal, or a fenced block of one.

The build copies this module into the guest, so it imports only the standard library.
"""

import ast
import contextlib
import json
import re
import warnings
from typing import Any

SAMPLE_LENGTH = 4000

_CHUNK = 50_000  # Characters. Python's syntax tree takes about a hundred times its text's memory.
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, OverflowError)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[^\n]*\n?", re.MULTILINE)
_START = re.compile(r"[\s\ufeff]*+(?:(?:```|~~~)[^\n]*\n\s*+)?(?=[\[{])")
_BETWEEN_ROWS = re.compile(r"[})\]],")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[][{}(),]""")
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def decode(value: Any) -> Any:
    """Return the data in a text that holds JSON, JSON Lines, a Python literal or a fenced block.

    The JSON may have comments and trailing commas.
    What is not text comes back as it is. Other text raises ValueError.
    """
    if not isinstance(value, str):
        return value
    with contextlib.suppress(*_UNREADABLE):
        return _parse(value)
    found = []
    for block in _FENCE.split(value)[1:-1:2]:
        with contextlib.suppress(*_UNREADABLE):
            found.append(_parse(block))
    if len(found) > 1:
        raise ValueError(f"The text has {len(found)} fenced blocks of data. Pass one of them.")
    if not found:
        raise ValueError(
            "The text is not JSON, JSON Lines, a Python literal or a fenced block of one."
        )
    return found[0]


def without_comments(text: str) -> str:
    """Remove the comments and trailing commas from JSON. Its lines keep their numbers."""
    text = _STRING_OR_COMMENT.sub(
        lambda found: found[1] or "\n" * found[0].count("\n") or " ", text
    )
    return _STRING_OR_LAST_COMMA.sub(r"\1", text)


def starts_like_data(text: str) -> bool:
    return _START.match(text, 0, 200) is not None


def sample(text: str) -> Any:
    """Return the start of the list or dict that a text holds, or None, in constant time."""
    if not (start := _START.match(text, 0, 200)):
        return None
    with contextlib.suppress(ValueError):
        data = decode(text if len(text) < SAMPLE_LENGTH else _closed(text, start.end()))
        return data if isinstance(data, list | dict) else None
    return None


def _parse(text: str) -> Any:
    text = text.lstrip("\ufeff").strip()
    with contextlib.suppress(ValueError):
        return _json(text)
    with contextlib.suppress(*_UNREADABLE):
        return _python(text)
    plain = without_comments(text).strip()
    if not plain.startswith(("[", "{")):  # Or "7 // 2" would be read as 7.
        raise ValueError
    return _json(plain)


def _json(text: str) -> Any:
    """Parse JSON, or else JSON Lines."""
    try:
        return json.loads(text)
    except ValueError:
        if "\n" not in text:
            raise
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _python(text: str) -> Any:
    data = _list_literal(text) if text.startswith("[") else _literal(text)
    if data is ... or (isinstance(data, tuple) and not text.startswith("(")):
        raise ValueError  # Python would read "1,250" as a pair.
    return data


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Of unknown escapes.
        return ast.literal_eval(text)


def _list_literal(text: str) -> list[Any]:
    """Evaluate a list some rows at a time. A cut inside a string or a row does not parse."""
    items: list[Any] = []
    start, size = 1, _CHUNK
    while cut := _BETWEEN_ROWS.search(text, start + size):
        try:
            items += _as_list(f"[{text[start : cut.end()]}]")
            start, size = cut.end(), _CHUNK
        except SyntaxError:
            size += size // 4
    return items + _as_list(f"[{text[start:]}")


def _as_list(text: str) -> list[Any]:
    if not isinstance(items := _literal(text), list):
        raise ValueError
    return items


def _closed(text: str, start: int) -> str:
    """Cut a long text after a whole row, or else a whole value, and close its open brackets."""
    closers, after_row, after_value = "", "", ""
    for token in _TOKEN.finditer(text, start, SAMPLE_LENGTH):
        if token[0] in _CLOSERS:
            closers = _CLOSERS[token[0]] + closers
        elif token[0] == closers[:1]:
            closers = closers[1:]
            if not closers:
                ends_line = text[token.end() : token.end() + 1] in ("\n", "\r")
                if ends_line and starts_like_data(text[token.end() : SAMPLE_LENGTH]):
                    return f"[{text[start : token.end()]}]"  # JSON Lines.
                return ""
            if closers[0] == "]":
                after_row = text[start : token.end()] + closers
        elif token[0] == ",":
            after_value = text[start : token.start()] + closers
    return after_row or after_value
