"""Says which fields of a record hold personal data, going by their names and their neighbours."""

import re
from collections.abc import Mapping
from functools import lru_cache

from workbench.privacy.patterns import digits_of, is_personal_ip, names_an_id
from workbench.privacy.placeholders import (
    ADDRESS,
    CARD,
    EMAIL,
    IBAN,
    IP,
    NAME,
    PHONE,
    PLACEHOLDER,
    SSN,
    kind_of,
)
from workbench.privacy.values import Leaf, words_of

# A field such as `author` holds a name, a login, an id or a company: its value decides.
_ROLE = "role"
ID = "id"  # A field that holds no personal data, whatever its value looks like.
_LONGEST = 400


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PEOPLE = _set(
    "person people user customer contact employee patient author owner assignee reporter member "
    "manager lead recipient sender attendee guest student candidate applicant buyer passenger "
    "cardholder holder committer reviewer creator organizer participant subscriber beneficiary "
    "spouse billing shipping staff profile"
)
_OWN = _set("work home personal primary secondary business office mobile cell contact mailing")
_ENDINGS = {
    ending: kind
    for kind, endings in {
        EMAIL: "email mail emailaddress",
        PHONE: "phone telephone tel mobile cell cellphone mobilephone fax msisdn whatsapp",
        SSN: "ssn socialsecurity",
        CARD: "card creditcard cc pan",
        IBAN: "iban",
        IP: "ip ipaddress ipaddr ipv remoteaddr",
        NAME: "firstname lastname surname givenname familyname middlename maidenname forename "
        "realname fullname fname lname",
        ADDRESS: "street address addr addressline streetline",
    }.items()
    for ending in endings.split()
}
_BARE_NAMES = _set("name displayname nickname legalname preferredname")
_OF_A_PERSON = _set("dob birthday birthdate dateofbirth gender jobtitle")
_PARTS = {
    NAME: _set("first last middle given family full formatted value"),
    ADDRESS: _set("line formatted value"),
    PHONE: _set("number value e"),
}
_NUMBER_WORDS = _set("number numbers num no nr")
_BLANKS = _set(
    "n/a na none null nil unknown undefined anonymous redacted tbd true false string str"
)
_COMPANIES = _set("inc llc ltd gmbh corp co plc ag sa company team group bot labs corporation")
_PARTICLES = _set("de del della der den di da dos du la le van von bin al el y")
_PHONE = re.compile(
    r"(?!\d{4}-\d\d-\d\d)(?:tel:)?[+(\d][\d\s()./+-]+(?:[a-z. ]{1,6}\d{1,6})?", re.I
)
_NOT_A_NAME = re.compile(r"[/@<>{}=\n]|\w\.[a-z]{2,4}$|^[0-9a-f-]{16,}$")
_STREET = re.compile(r"[^\W\d]\.?,? \w|\d,? [^\W\d]|[\u3040-\u9fff\uac00-\ud7af]")


class Fields:
    def __init__(self, custom: Mapping[str, str]) -> None:
        self._custom = {_plain(name): kind_of(label) for name, label in custom.items()}
        self.custom_kinds = frozenset(self._custom.values())
        self.plan = lru_cache(maxsize=1024)(self._plan)
        # What a key that matters here ends in, for finding such keys in text.
        self.endings = {*_ENDINGS, *_PEOPLE, *_OF_A_PERSON, "name", "birth", "number", "line"}
        self.endings |= {(words_of(name) or (name.lower(),))[-1] for name in custom} - {""}

    def _plan(self, keys: tuple[str, ...], parent: str) -> dict[str, tuple[str, bool]]:
        """The marked keys of a record under `parent`: each one's kind, and if the user set it."""
        above = _singular(words_of(parent))
        inherited = self._custom.get(_plain(parent))
        parent_kind = NAME if above[-1:] == ("name",) else _ending(above)[0]
        whose = {words for kind, words in map(_ending, map(words_of, keys)) if kind in _TELLING}
        personal = (
            any(_OWN.issuperset(words) for words in whose)
            or any("".join(words_of(key)) in _OF_A_PERSON for key in keys)
            or not _PEOPLE.isdisjoint(above[-1:])
            or above[-1:] == ("by",)
        )
        plan = {}
        for key in keys:
            words = _singular(words_of(key))
            if custom := self._custom.get(_plain(key), inherited):
                plan[key] = (custom, True)
            elif kind := _ending(words)[0]:
                plan[key] = (kind, False)
            elif "".join(words) in _BARE_NAMES:
                if personal:
                    plan[key] = (NAME, False)
            elif words[-1:] == ("name",):
                if words[-2] in _PEOPLE - {"user", "profile"} or words[:-1] in whose:
                    plan[key] = (NAME, False)
            elif words and words[-1] in _PEOPLE:
                plan[key] = (_ROLE, False)
            elif "".join(words) in _PARTS.get(parent_kind, ()):
                plan[key] = (parent_kind, False)
            elif names_an_id(list(words_of(key))):
                plan[key] = (ID, False)
        return plan


_TELLING = frozenset({EMAIL, PHONE, SSN, NAME, IBAN})


def kind_in_field(marked: tuple[str, bool], value: object) -> str | None:
    """The kind of a value in a marked field; None if it cannot be one, like a `phone` of "n/a"."""
    kind, by_user = marked
    if kind == ID or not isinstance(value, Leaf) or isinstance(value, bool):
        return None
    text = str(value).strip()
    if not text or ("[" in text and PLACEHOLDER.search(text)):
        return None
    if by_user:
        return kind
    if len(text) > _LONGEST or text.lower() in _BLANKS or not _fits(kind, text):
        return None
    return NAME if kind == _ROLE else kind


def _fits(kind: str, text: str) -> bool:
    if kind == NAME:
        return len(text) <= 100 and any(map(str.isalpha, text)) and not _NOT_A_NAME.search(text)
    if kind == _ROLE:
        words = [it for it in text.split(" ") if it not in _PARTICLES]
        return (
            2 <= len(words) <= 4
            and all(it[:1].isupper() and re.sub("[-'’.,]", "", it).isalpha() for it in words)
            and words[-1].lower().rstrip(".") not in _COMPANIES
        )
    if kind == EMAIL:
        return "@" in text[1:-1] and len(text.split()) == 1 and text.count("@") == 1
    if kind == ADDRESS:
        return bool(_STREET.search(text)) and "://" not in text and "@" not in text
    if kind == IP:
        return is_personal_ip(text)
    digits = len(digits_of(text.removesuffix(".0")))
    if kind == IBAN:
        return digits >= 8 and len(text) <= 42
    fewest, most = {PHONE: (6, 22), SSN: (8, 9), CARD: (12, 19)}[kind]
    return fewest <= digits <= most and bool(_PHONE.fullmatch(text))


def _plain(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.lower()) or key


def _singular(words: tuple[str, ...]) -> tuple[str, ...]:
    if words and words[-1].endswith("s") and not words[-1].endswith("ss"):
        return (*words[:-1], words[-1].removesuffix("es" if words[-1].endswith("sses") else "s"))
    return words


def _ending(words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The kind that a key's last words name, or "", and the words before those."""
    if words and words[-1] in _NUMBER_WORDS:
        words = words[:-1]
    for length in (2, 1):
        if kind := _ENDINGS.get("".join(words[-length:]).removesuffix("number")):
            return kind, words[:-length]
    return "", ()
