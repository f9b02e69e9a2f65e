"""Finds marks that base64 or URL encoding hides, where a value cannot simply take their place."""

import base64
import re
from typing import Any
from urllib.parse import unquote

from workbench.privacy.json_walk import strings
from workbench.privacy.placeholders import MARK

# A whole string, or the end of a data URL. Line breaks are usual in it.
_BASE64 = re.compile(r"(?:data:[^,]{0,200};base64,)?([A-Za-z0-9+/_\r\n-]{8,}+)=?=?\s*")
_WORD = re.compile(r"[A-Za-z0-9+/_%-]{8,}")
_IN_URL = re.compile(r"%5[Bb]\w{3,50}%5[Dd]")


def encoded_marks(value: Any) -> set[str]:
    """Return the marks that decoding the strings of a JSON value would show."""
    return set(MARK.findall("\0".join(map(_decoded, strings(value)))))


def encoded_marks_in_code(code: str) -> set[str]:
    return encoded_marks(_WORD.findall(code.replace("\\n", "")))


def _decoded(text: str) -> str:
    if not (match := _BASE64.fullmatch(text)):
        return unquote("".join(_IN_URL.findall(text))) if "%" in text else ""
    try:
        return base64.urlsafe_b64decode(match[1] + "==").decode("latin-1")
    except ValueError:
        return ""
