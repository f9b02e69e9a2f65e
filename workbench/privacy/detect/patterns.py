"""Finds personal data by its format: emails, phones, SSNs, cards, IBANs and IP addresses.

Each search starts from a character that `re` can skip to quickly, and looks a bounded distance
around it, so time is linear in the text. A format that ids share needs a cue word, like "phone".
"""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from ahocorasick_rs import AhoCorasick

from workbench.privacy.detect.lookalikes import USUAL_ENDING, is_expression
from workbench.privacy.json_walk import split_words
from workbench.privacy.placeholders import CARD, EMAIL, IBAN, IP, PHONE, PLACEHOLDER, SSN
from workbench.privacy.spans import Span, unescape

_LETTER = r"a-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1eff"
_LABEL = rf"(?>(?:[{_LETTER}-]++|\\{{1,4}}u0[0-4][0-9a-f]{{2}}){{1,20}})"
_DOMAIN = rf"(?:{_LABEL}\.){{1,8}}(?:xn--[a-z0-9]{{2,24}}|[a-z]{{2,24}}+|[а-я]{{2,8}}+)"
_AT_DOMAIN = {sign: re.compile(sign + _DOMAIN) for sign in ("@", "%40")}
_LOCAL_BACKWARDS = re.compile(
    rf"(?:[0-9a-f]{{2}}(?:[0-4]0u|x)\\{{1,4}}|[{_LETTER}_.%+-]|'\\?(?=[a-z]{{1,2}}\b))+"
)
_OTHER_ESCAPE = re.compile(r"\\u(?:00[01ab]|0[5-9a-f][0-9a-f]|[1-9a-f][0-9a-f]{2})[0-9a-f]")
# Leaves out .md, .py and .zip, which are also top-level domains.
_FILE_ENDINGS = re.compile(
    r"(?:\.(?:png|jpe?g|gif|svg|webp|tar|t?gz|js|jsonl?|css|min|service|patch|csv|txt|pdf|html"
    r"|eml|vcf|log|xml|ya?ml|xlsx|docx))+\Z"
)
_TOP_LEVEL = re.compile(r"\.(?:xn--.+|[^\W\d]{2,})\Z")
# Lines that the search above is certain to find whole; far quicker than that search.
PLAIN_EMAILS = re.compile(
    r"(?>(?:[a-zA-Z0-9][\w.+-]{0,63}+@(?!self\.)(?:[a-z0-9-]++\.){1,4}" rf"{USUAL_ENDING}\n)*)",
    re.A,
)

_DATE = r"(?:19|20)\d\d[-./][01]\d[-./][0-3]\d|[0-3]\d[-./][0-3]\d[-./](?:19|20)\d\d"
_DIGITS = re.compile(r"\d(?:(?:[ ().-]{0,2}+\d){6,200}|\d{0,2}\.\d++\.\d++\.\d++)", re.A)
_ONLY_A_DATE = re.compile(rf"(?:{_DATE})(?: \d\d)?")
_START = r"(?<![a-z0-9])(?<![a-z0-9][-.])"
_END = r"(?![a-z0-9]|[-.]\d)"
_EXTENSION = r"(?:[ ]?(?:x|ext\.?[ ]?)\d{1,6})?"
_NUMBER = re.compile(
    rf"""(?=[\d+(])(?<![a-z0-9])(?:(?<!\d\.)(?P<ip>\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?![a-z0-9]|\.\d)
    | (?<![a-z0-9][-.])(?:
      (?P<date>{_DATE})(?!\d)
    | (?P<ssn>\d{{3}}-\d\d-\d{{4}})
    | (?P<card>\d{{12,19}}|\d{{4}}(?P<gap>[ -])
        (?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{4}}|\d{{6}}(?P=gap)\d{{4,5}}))
    | (?P<intl>\+[1-9](?:[ .-]?\(\d{{1,4}}\))?(?:(?:[ .-]|[ ]?\(|\)[ -]?)?\d){{6,14}}{_EXTENSION})
    | (?P<home>(?:(?:00)?1(?:[.-]|[ ](?=\()))?
        (?:\(\d{{3}}\)[ ]?\d{{3}}[ .-]|[2-9]\d\d(?:-\d{{3}}-|\.\d{{3}}\.))
        \d{{4}}{_EXTENSION}|\(0\d{{1,4}}\)[ ]\d{{3,4}}[ -]\d{{3,4}}|0[1-9](?:\.\d\d){{4}})
    ){_END})""",
    re.A | re.X,
)
_ANY_NUMBER = re.compile(
    rf"{_START}(?!{_DATE})(?:\(\d{{1,5}}\) ?)?\d(?:[ .-]?\d){{5,18}}{_EXTENSION}{_END}", re.A
)
_DECIMAL = re.compile(r"\+?\d+\.\d+")
_ISSUED_CARD = re.compile(
    r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35[2-8]\d|6011|6[245]\d\d)\d{12}|3[47]\d{13}|3[068]\d{12}"
)

_CUE_GAP = re.compile(r"[A-Za-z][^A-Za-z0-9]{0,8}\Z")
_CUES = {
    **dict.fromkeys(["card", "cards", "cc", "visa", "mastercard", "amex", "maestro", "pan"], CARD),
    **dict.fromkeys(["ssn", "security"], SSN),
    **dict.fromkeys(["phone", "telephone", "tel", "mobile", "cell", "fax", "desk"], PHONE),
    **dict.fromkeys(["whatsapp", "sms", "dial", "landline", "hotline"], PHONE),
}
_FILLERS = frozenset(["number", "no", "nr", "is", "was", "at", "on", "to", "me", "us", "my", "him"])
_CALLING = frozenset(["call", "called", "ring", "reach", "text", "answering", "messages"])
_PHONE_LABELS = ["office", "fax", "mobile", "cell", "home", "work"]
_CUE_AFTER = re.compile(rf"[ -]\(?(?:{'|'.join(_PHONE_LABELS)})\b(?![:=]| [a-z])")
_ANY_CUE = AhoCorasick([*_CUES, *_CALLING, *_PHONE_LABELS])
_IDS = re.compile(
    r"(?:(?:uu|gu|o|p|u|user|order|account|customer)?id|version|build|release|revision|firmware"
    r"|serial|sku|ref|reference|order|invoice|tracking|trace|span|hash|checksum|nonce|seed|cursor"
    r"|offset|sequence|barcode|isbn|imei|timestamp|snowflake|ticket|txn|transaction|etag|byte|size"
    r"|count|kernel|v|ver|rev|seq|ts|ns|sha|ean|upc|gtin|part|tag|pk|code)s?"
)
# What may stand between such a word and its number. A comma or a line break separates them.
_ID_GAP = re.compile(r"""[A-Za-z][ :=#"'\\/\[(._-]{0,8}\Z""")
_VERSION_PREFIX = re.compile(r"(?:[=~<>]=|\^|[A-Za-z]{2}/)\Z")  # As in `pkg==` and `Chrome/`.

_IBAN = re.compile(
    r"\d(?<=[a-z]{2}\d)(?<![a-z0-9]{4})\d(?:[a-z0-9]{11,30}+|(?: [a-z0-9]{4}){2,7}(?: \w{1,3})?)",
    re.A,
)
_IBAN_REGISTRY = """
ad24 ae23 al28 at20 az28 ba20 be16 bg22 bh22 bi27 br29 by28 ch21 cr22 cy28 cz24 de22 dj27 dk18 do28
ee20 eg29 es24 fi18 fk18 fo18 fr27 gb22 ge22 gi23 gl18 gr27 gt28 hn28 hr21 hu28 ie22 il23 iq23 is26
it27 jo30 kw30 kz20 lb28 lc32 li21 lt20 lu20 lv21 ly25 mc27 md24 me22 mk19 mn20 mr27 mt31 mu30 ni28
nl18 no15 om23 pk24 pl28 ps29 pt25 qa29 ro24 rs22 ru33 sa24 sc31 sd18 se24 si19 sk24 sm27 so23 st25
sv28 tl23 tn24 tr26 ua29 va22 vg24 xk20 ye30
"""  # Each country, and the length of its IBANs.
_IBAN_LENGTHS = {entry[:2]: int(entry[2:]) for entry in _IBAN_REGISTRY.split()}
_IPV6_TAIL = re.compile(
    r":(?<=[0-9a-f]{4}:)(?<![a-z0-9]{5}:)(?=[0-9a-f:]{0,30}?::|:|(?:[0-9a-f]{1,4}:){6})"
    r"[0-9a-f:]{1,34}(?<!:)(?![a-z0-9]|:[0-9a-f])"
)


def find_patterns(text: str, folded: str) -> Iterator[Span]:
    folded = _blank_escapes(folded)
    yield from _emails(text, folded)
    for start, end, kind in (*_ibans(folded), *_ipv6(folded), *_numbers(text, folded)):
        yield Span(start, end, kind, text[start:end])


def is_id_label(words: Sequence[str]) -> bool:
    """Return whether a key's words, or those before a number, label it as an id or a version."""
    if words and words[-1] in ("number", "no", "nr", "num"):
        words = words[:-1]
    return bool(words and _IDS.fullmatch(words[-1]))


def passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def iban_remainder(iban: str) -> int:
    return int("".join(str(int(char, 36)) for char in iban[4:] + iban[:4])) % 97


def is_personal_ip(text: str) -> bool:
    """Return whether the text is an IP address, other than one that every machine has."""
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
            at, end = domain.start(), domain.start() + _mailbox_length(domain[0])
            local = _LOCAL_BACKWARDS.match(folded[max(floor, at - 128) : at][::-1])
            if not local or end == at:
                continue
            start = at - len(local[0].rstrip(".'%+-"))
            if folded.startswith("b'", start) and folded.startswith("'", end):  # Printed bytes.
                start += 2
            if start == at or folded[start : at + 1] == "git@":
                continue
            if sign == "@" and is_expression(folded, start, at, end):
                continue
            floor = end
            decode = unescape if sign == "@" else unquote
            yield Span(start, end, EMAIL, decode(text[start:end]))


def _mailbox_length(domain: str) -> int:
    """Return the domain's length without file extensions, or 0 for a name like `logo@2x.png`."""
    if not (ending := _FILE_ENDINGS.search(domain)):
        return len(domain)
    return ending.start() if _TOP_LEVEL.search(domain, 0, ending.start()) else 0


def _ibans(folded: str) -> Iterator[tuple[int, int, str]]:
    for match in _IBAN.finditer(folded):
        start = match.start() - 2
        if length := _IBAN_LENGTHS.get(folded[start : start + 2]):
            end = start + length + ((length - 1) // 4 if match[0][2] == " " else 0)
            iban = folded[start:end].replace(" ", "")
            whole = end <= match.end() and not folded[end : end + 1].isalnum()
            if whole and iban.isalnum() and iban_remainder(iban) == 1:
                yield start, end, IBAN


def _ipv6(folded: str) -> Iterator[tuple[int, int, str]]:
    for match in _IPV6_TAIL.finditer(folded):
        start, end = match.start() - 4, match.end()
        if digits_of(folded[start:end]) and is_personal_ip(folded[start:end]):
            yield start, end, IP


def _numbers(text: str, folded: str) -> Iterator[tuple[int, int, str]]:
    for run in _DIGITS.finditer(folded):
        start, end = run.span()
        digits = run[0]
        if _ONLY_A_DATE.fullmatch(digits):
            continue
        if start and folded[start - 1] in "+(":
            start -= 1
        limit = end + 14  # Room for an extension.
        covered = False
        too_short = digits.isdigit() and end - start < 12 and folded[start] != "+"
        for match in () if too_short else _NUMBER.finditer(folded, start, limit):
            if match.start() < end and (kind := _kind_by_form(text, match)):
                covered = True
                yield match.start(), match.end(), kind
        if covered or not _ANY_CUE.find_matches_as_indexes(folded[max(0, start - 40) : limit]):
            continue
        loose = _ANY_NUMBER.search(folded, start, limit)
        if loose and loose.start() < end and (kind := _kind_by_cue(text, loose)):
            yield loose.start(), loose.end(), kind


def _kind_by_form(text: str, match: re.Match[str]) -> str | None:
    form, number = match.lastgroup, match[0]
    if form == "date":
        return None
    if form == "intl":
        return None if _DECIMAL.fullmatch(number) or len(digits_of(number)) < 8 else PHONE
    if form == "card":
        digits = digits_of(number)
        if not (_ISSUED_CARD.fullmatch(digits) and passes_luhn(digits)):
            return None
    before = _before(text, match)
    if _ID_GAP.search(before[-9:]) and is_id_label(split_words(before)):
        return None
    if form == "ip":
        return IP if is_personal_ip(number) and not _VERSION_PREFIX.search(before[-3:]) else None
    return {"card": CARD, "ssn": SSN, "home": PHONE}[form or ""]


def _kind_by_cue(text: str, match: re.Match[str]) -> str | None:
    before = _before(text, match)
    words = split_words(before) if _CUE_GAP.search(before[-9:]) else []
    spoken = False
    while words and words[-1] in _FILLERS:
        spoken = True
        words.pop()
    word = words[-1] if words else ""
    labelled_after = not match[0].isdigit() and _CUE_AFTER.match(match.string, match.end())
    if word not in _CUES and not (spoken and word in _CALLING) and not labelled_after:
        return None
    kind = _CUES.get(word, PHONE)
    digits = digits_of(match[0].partition("x")[0])
    if kind == CARD:
        return CARD if len(digits) >= 12 and passes_luhn(digits) else None
    if kind == SSN:
        return SSN if len(digits) == 9 else None
    return PHONE if 7 <= len(digits) <= 15 and not _DECIMAL.fullmatch(match[0]) else None


def _before(text: str, match: re.Match[str]) -> str:
    """Return the text before a number, back to the last placeholder or the start of its string."""
    before = text[max(0, match.start() - 40) : match.start()]
    if "]" in before:
        before = PLACEHOLDER.sub("\0", before)
    return _blank_escapes(before.rpartition("\0")[2])


def _blank_escapes(text: str) -> str:
    """Blank out escapes such as `\\n` and `\\u2014`, so that they do not join the next word."""
    if "\\" in text:
        for escape in ("\\n", "\\r", "\\t"):
            text = text.replace(escape, " \n")
        text = _OTHER_ESCAPE.sub(" " * 6, text)
    return text
