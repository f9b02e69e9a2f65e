"""Finds personal data by its form: emails, phones, SSNs, cards, IBANs and IP addresses.

Each search starts from a character that `re` can skip to quickly, and looks a bounded way around
it, so time is linear in the text. A form that ids share needs a word before it that says so.
"""

import ipaddress
import re
from collections.abc import Iterator
from urllib.parse import unquote

from workbench.privacy.placeholders import CARD, EMAIL, IBAN, IP, PHONE, PLACEHOLDER, SSN
from workbench.privacy.spans import Span, unescape

_LETTER = r"a-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1eff"
_LABEL = rf"(?>(?:[{_LETTER}-]++|\\{{1,4}}u0[0-4][0-9a-f]{{2}}){{1,20}})"
_DOMAIN = rf"(?:{_LABEL}\.){{1,8}}(?:xn--[a-z0-9]{{2,24}}|[a-z]{{2,24}}+|[а-я]{{2,8}}+)"
_AT_DOMAIN = {sign: re.compile(sign + _DOMAIN) for sign in ("@", "%40")}
_LOCAL_BACKWARDS = re.compile(
    rf"(?:[0-9a-f]{{2}}(?:[0-4]0u|x)\\{{1,4}}|[{_LETTER}_.%+-]|'\\?(?=[a-z]{{1,2}}\b))+"
)
_FILE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".tgz", ".js", ".json", ".css")
_NOT_MAILBOXES = (*_FILE_ENDINGS, ".service", ".patch")
# Lines that the search above is certain to find whole; far quicker than that search.
PLAIN_EMAILS = re.compile(
    r"(?>(?:[a-zA-Z0-9][\w.+-]{0,63}+@(?:[a-z0-9-]++\.){1,4}[a-z]{2,24}+\n)*)", re.A
)

_DATE = r"(?:19|20)\d\d[-./][01]\d[-./][0-3]\d|[0-3]\d[-./][0-3]\d[-./](?:19|20)\d\d"
_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}+\d){6,200}|\d\.\d++\.\d++\.\d++", re.A)
_START = r"(?<![a-z0-9])(?<![a-z0-9][-.])"
_END = r"(?![a-z0-9]|[-.]\d)"
_EXTENSION = r"(?:[ ]?(?:x|ext\.?[ ]?)\d{1,6})?"
_NUMBER = re.compile(
    rf"""(?<![a-z0-9])(?<!\d\.)(?P<ip>\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?![a-z0-9]|\.\d)
    | {_START}(?:
      (?P<date>{_DATE})(?!\d)
    | (?P<ssn>\d{{3}}-\d\d-\d{{4}})
    | (?P<card>\d{{4}}(?P<gap>[ -])(?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{4}}|\d{{6}}(?P=gap)\d{{4,5}})
        |\d{{12,19}})
    | (?P<abroad>\+[1-9](?:[ .-]?\(\d{{1,4}}\))?(?:(?:[ .-]|[ ]?\(|\)[ -]?)?\d){{6,14}}{_EXTENSION})
    | (?P<home>(?:(?:00)?1[ .-])?(?:\(\d{{3}}\)[ ]?\d{{3}}[ .-]|[2-9]\d\d(?:-\d{{3}}-|\.\d{{3}}\.))
        \d{{4}}{_EXTENSION}|\(0\d{{1,4}}\)[ ]\d{{3,4}}[ -]\d{{3,4}}|0[1-9](?:\.\d\d){{4}})
    ){_END}""",
    re.A | re.X,
)
_ANY_NUMBER = re.compile(
    rf"{_START}(?!{_DATE})(?:\(\d{{1,5}}\) ?)?\d(?:[ .-]?\d){{5,18}}{_EXTENSION}{_END}", re.A
)
_DECIMAL = re.compile(r"\+?\d+\.\d+")
_ISSUED_CARD = re.compile(
    r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35[2-8]\d|6011|6[245]\d\d)\d{12}|3[47]\d{13}|3[068]\d{12}"
)

# These read the text before a number backwards, so that a match is tried at one place only.
_WORD_BACKWARDS = re.compile(r"[^a-z0-9\0]{0,8}+([a-z]++)")
_WORDS = re.compile(r"[a-z]+")
_CUES = {
    **dict.fromkeys(["card", "cards", "cc", "visa", "mastercard", "amex", "maestro", "pan"], CARD),
    **dict.fromkeys(["ssn", "security"], SSN),
    **dict.fromkeys(["phone", "telephone", "tel", "mobile", "cell", "fax", "desk"], PHONE),
    **dict.fromkeys(["whatsapp", "sms", "dial", "landline", "hotline"], PHONE),
}
_FILLERS = frozenset(["number", "no", "nr", "is", "was", "at", "on", "to", "me", "us", "my", "him"])
_CALLING = frozenset(["call", "called", "ring", "reach", "text", "answering", "messages"])
_CUE_AFTER = re.compile(r"[ -]\(?(?:office|fax|mobile|cell|home|work)\b(?![:=]| [a-z])")
_IDS = re.compile(
    r"(?<!pa)(?<!val)ids?$|(?:version|build|release|revision|firmware|serial|sku|ref|reference|order"
    r"|invoice|tracking|trace|span|hash|checksum|nonce|seed|cursor|offset|sequence|barcode|isbn"
    r"|imei|timestamp|snowflake|ticket|txn|transaction|etag|bytes|size|count|kernel|chrome)s?$"
    r"|^(?:v|ver|rev|seq|ts|ns|sha|ean|upc|gtin|part|tag|pk|code|key)$"
)
_PINNED = re.compile(r"(?:[=~<>]=|[@^]|[a-z][a-z0-9]/)$")

_IBAN = re.compile(
    r"\d(?<=[a-z]{2}\d)(?<![a-z0-9]{4})\d(?:[a-z0-9]{11,30}+|(?: [a-z0-9]{4}){2,7}(?: \w{1,3})?)",
    re.A,
)
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "no",
        16: "be",
        18: "dk fi fk fo gl nl sd",
        19: "mk si",
        20: "at ba ee kz lt lu mn xk",
        21: "ch hr li lv",
        22: "bg bh cr de gb ge ie me rs va",
        23: "ae gi il iq om so tl",
        24: "ad cz es md pk ro sa se sk tn vg",
        25: "ly pt st",
        26: "is tr",
        27: "bi dj fr gr it mc mr sm",
        28: "al az by cy do gt hn hu lb ni pl sv",
        29: "br eg ps qa ua",
        30: "jo kw mu ye",
        31: "mt sc",
        32: "lc",
        33: "ru",
    }.items()
    for country in countries.split()
}
_IPV6_TAIL = re.compile(
    r":(?<=[0-9a-f]{4}:)(?<![a-z0-9]{5}:)(?=[0-9a-f:]{0,30}?::|:|(?:[0-9a-f]{1,4}:){6})"
    r"[0-9a-f:]{1,34}(?<!:)(?![a-z0-9]|:[0-9a-f])"
)


def find_patterns(text: str, folded: str) -> Iterator[Span]:
    # In a repr or in JSON, the letter of `\n` is no part of the word after it.
    if "\\" in folded:
        for escape in ("\\n", "\\r", "\\t"):
            folded = folded.replace(escape, " \n")
    yield from _emails(text, folded)
    for start, end, kind in (*_ibans(folded), *_ipv6(folded), *_numbers(folded)):
        yield Span(start, end, kind, text[start:end])


def names_an_id(words: list[str]) -> bool:
    """Whether a key's words, or those before a number, say that it is an id or a version."""
    if words and words[-1] in ("number", "no", "nr", "num"):
        words = words[:-1]
    return bool(words and _IDS.search(words[-1][-16:]))


def passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def iban_remainder(iban: str) -> int:
    return int("".join(str(int(it, 36)) for it in iban[4:] + iban[:4])) % 97


def is_personal_ip(text: str) -> bool:
    """Whether it is an address, other than those that are the same on every machine."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or text.startswith(("0.", "255.")) or address.is_unspecified)


def digits_of(text: str) -> str:
    return re.sub("[^0-9]+", "", text)


def _emails(text: str, folded: str) -> Iterator[Span]:
    for sign, pattern in _AT_DOMAIN.items():
        floor = 0
        for domain in pattern.finditer(folded):
            at, end = domain.span()
            local = _LOCAL_BACKWARDS.match(folded[max(floor, at - 128) : at][::-1])
            if not local or domain[0].endswith(_NOT_MAILBOXES):
                continue
            start = at - len(local[0].rstrip(".'%+-"))
            if start == at or folded[start : at + 1] == "git@":
                continue
            floor = end
            found = text[start:end]
            yield Span(start, end, EMAIL, unescape(found) if sign == "@" else unquote(found))


def _ibans(folded: str) -> Iterator[tuple[int, int, str]]:
    for found in _IBAN.finditer(folded):
        start = found.start() - 2
        if length := _IBAN_LENGTHS.get(folded[start : start + 2]):
            end = start + length + ((length - 1) // 4 if found[0][2] == " " else 0)
            iban = folded[start:end].replace(" ", "")
            whole = end <= found.end() and not folded[end : end + 1].isalnum()
            if whole and iban.isalnum() and iban_remainder(iban) == 1:
                yield start, end, IBAN


def _ipv6(folded: str) -> Iterator[tuple[int, int, str]]:
    for found in _IPV6_TAIL.finditer(folded):
        start, end = found.start() - 4, found.end()
        if is_personal_ip(folded[start:end]):
            yield start, end, IP


def _numbers(folded: str) -> Iterator[tuple[int, int, str]]:
    for run in _DIGITS.finditer(folded):
        start, end = max(0, run.start() - 4), run.end()
        covered = False
        for found in _NUMBER.finditer(folded, start, end + 32):
            if found.start() >= end:
                break
            if kind := _kind_by_form(found):
                covered = True
                yield found.start(), found.end(), kind
        loose = None if covered else _ANY_NUMBER.search(folded, start, end + 32)
        if loose and loose.start() < end and (kind := _kind_by_cue(loose)):
            yield loose.start(), loose.end(), kind


def _kind_by_form(found: re.Match[str]) -> str | None:
    form, number = found.lastgroup, found[0]
    if form == "date":
        return None
    if form == "abroad":
        return None if _DECIMAL.fullmatch(number) or len(digits_of(number)) < 8 else PHONE
    if form == "card":
        digits = digits_of(number)
        if not (_ISSUED_CARD.fullmatch(digits) and passes_luhn(digits)):
            return None
    if names_an_id(_words_before(found)):
        return None
    if form == "ip":
        pinned = _PINNED.search(found.string[max(0, found.start() - 3) : found.start()])
        return IP if is_personal_ip(number) and not (pinned and pinned[0] != "@") else None
    return {"card": CARD, "ssn": SSN, "home": PHONE}[form or ""]


def _kind_by_cue(found: re.Match[str]) -> str | None:
    words = _words_before(found)
    spoken = False
    while words and words[-1] in _FILLERS:
        spoken = True
        words.pop()
    word = words[-1] if words else ""
    kind = _CUES.get(word)
    grouped = not found[0].isdigit()
    if kind is None:
        if (spoken and word in _CALLING) or (
            grouped and _CUE_AFTER.match(found.string, found.end())
        ):
            kind = PHONE
        else:
            return None
    digits = digits_of(found[0].partition("x")[0])
    if kind == CARD:
        return CARD if len(digits) >= 12 and passes_luhn(digits) else None
    if kind == SSN:
        return SSN if len(digits) == 9 else None
    return PHONE if 7 <= len(digits) <= 15 and not _DECIMAL.fullmatch(found[0]) else None


def _words_before(found: re.Match[str]) -> list[str]:
    """The words that lead up to a number, if any stand right before it."""
    before = found.string[max(0, found.start() - 40) : found.start()].rpartition("\0")[2]
    if "]" in before:
        before = PLACEHOLDER.sub("\0", before.upper()).lower().rpartition("\0")[2]
    return _WORDS.findall(before) if _WORD_BACKWARDS.match(before[::-1]) else []
