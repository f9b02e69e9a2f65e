"""Decides whether a name that was seen earlier is a name here too, or a word of prose or code."""

import re

from workbench.privacy.detect.common_words import COMMON_WORDS, NOT_NAMES
from workbench.privacy.detect.names import is_used_as_name

_JOINERS = re.compile(r"%20|[ _.+-]")
_IN_FILE_NAME = re.compile(
    r"[\w-]{0,80}\.(?:pdf|docx?|xlsx?|pptx?|csv|txt|md|json|png|jpe?g|zip|vcf|eml|html)\b(?!\()",
    re.I,
)
# Where any word is an identifier.
_DEFINITION = re.compile(r"\b(?:class|def|func|fn|function|struct|enum|interface|extends) \Z")
_DEFINITION_AFTER = re.compile(r"\w{0,80}(?: ?[({:<]| extends | implements )")
_CALL_OR_ATTRIBUTE = re.compile(r"""\((?:[)"'&*]|[a-z_]{1,40}[=,])|::\w|\.[a-z_]\w{0,40}\(""")
_CONSTANT = re.compile(r"[A-Z0-9]_|_[A-Z]")
# Where a common word is one.
_CODE_BEFORE = re.compile(
    r"(?:\w_|\w\.|::|-> |@|</?|[a-z]\[|\b(?:import|new|class|type|raise|return) )\Z"
)
_CODE_LINE = re.compile(r"(?:\b|\\n)(?:import [\w, {]*|(?:def|class|func|fn) \w+\([^\n\0\"'\\]*)\Z")
_CODE_AFTER = re.compile(r"_[A-Za-z]|\(|\.[A-Za-z_]| :?= |\[|\{|-[A-Za-z]")
# As in `Mark the row`, `May I` and `May 2026`.
_PROSE_AFTER = re.compile(
    r" (?:the|an?|i|you|we|it|this|that|these|those|all|any|each|be|not|as|of|also|only)\b", re.I
)
_MONTHS = ("march", "april", "may", "june", "august")
_DATE_AFTER = re.compile(r" +(?:\d\d?(?:st|nd|rd|th)?,? )?(?:(?:19|20)\d\d\b|\d\d:\d\d)")


def counts_as_name(text: str, start: int, end: int, *, is_part: bool = False) -> bool:
    """Return whether to mask a seen name at this place. A part is one word of a full name."""
    written = text[start:end]
    words = _JOINERS.split(written.lower())
    if NOT_NAMES.issuperset(words) or (is_part and not is_used_as_name(text, start, end)):
        return False
    common = COMMON_WORDS.issuperset(words)
    if written.islower() and (common or len(written) < 3):
        return False
    if len(words) > 1:
        return not (common and {"_", "."} & {*written}) or bool(_IN_FILE_NAME.match(text, end))
    if _IN_FILE_NAME.match(text, end):
        return True
    return not (_is_identifier(text, start, end) or (common and _is_word(text, start, end)))


def _is_identifier(text: str, start: int, end: int) -> bool:
    if _DEFINITION_AFTER.match(text, end) and _DEFINITION.search(text, max(0, start - 10), start):
        return True
    edges = f"{text[max(0, start - 2) : start]} {text[end : end + 2]}"
    in_constant = text[start:end].isupper() and _CONSTANT.search(edges)
    return bool(in_constant or _CALL_OR_ATTRIBUTE.match(text, end))


def _is_word(text: str, start: int, end: int) -> bool:
    return bool(
        _CODE_BEFORE.search(text, max(0, start - 8), start)
        or _CODE_LINE.search(text, max(0, start - 100), start)
        or _CODE_AFTER.match(text, end)
        or _PROSE_AFTER.match(text, end)
        or (text[start:end].lower() in _MONTHS and _DATE_AFTER.match(text, end))
    )
