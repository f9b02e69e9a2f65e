"""Decides which fields of a record hold personal data, from their names and their neighbours."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.privacy.detect.names import is_organisation, looks_like_name
from workbench.privacy.detect.patterns import digits_of, is_id_label, is_personal_ip
from workbench.privacy.json_walk import Leaf, words_of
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

# A field such as `author` holds a name, a login, an id or a company: its value decides.
_ROLE = "role"
ID = "id"  # A field that holds no personal data, whatever its value looks like.
_MAX_LENGTH = 400


class FieldTag(NamedTuple):
    kind: str
    by_user: bool = False  # Set in the settings, so any value counts.


Tags = dict[str, FieldTag]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PEOPLE = _set(
    "person people user customer contact employee patient author owner assignee reporter member "
    "manager lead recipient sender attendee guest student candidate applicant buyer passenger "
    "cardholder holder committer reviewer creator organizer participant subscriber beneficiary "
    "spouse staff maintainer contributor tagger"
)
_NAMED = (_PEOPLE - {"user"}) | {"billing", "shipping"}  # With `_name`, a person's name.
_MANAGED_BY_SOFTWARE = _set(
    "package dependency version plugin context session state window file process task resource "
    "connection cache secret password cert"
)
_QUALIFIERS = _set(
    "work home personal primary secondary business office mobile cell contact mailing "
    "billing shipping"
)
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
_PERSON_KEYS = _set("dob birthday birthdate dateofbirth gender jobtitle")
_PARTS = {
    NAME: _set("first last middle given family full formatted value"),
    ADDRESS: _set("line formatted value"),
    PHONE: _set("number value e"),
}
_NUMBER_WORDS = _set("number numbers num no nr")
_BLANKS = _set(
    "name firstname lastname fullname na none null nil unknown "
    "undefined anonymous redacted tbd true false string str"
)
_UNSET = (None, "", "-", "n/a", "N/A", "unknown")
_PHONE = re.compile(
    r"(?!\d{4}-\d\d-\d\d)(?:tel:)?[+(\d][\d\s()./+-]+(?:[a-z. ]{1,6}\d{1,6})?", re.I
)
_NOT_A_NAME = re.compile(
    r"[/@<>{}=\n]|\w\.[a-z]{2,4}$|^[0-9a-f-]{16,}$|^[a-z_]{3,}\.\w\w+\.\w|^\S+-\d+\.\d\S*$"
)
_NOT_PLAIN = re.compile(r"[\W_]+")
_STREET = re.compile(r"[^\W\d]\.?,? \w|\d,? [^\W\d]|[\u3040-\u9fff\uac00-\ud7af]")


class FieldRules:
    def __init__(self, custom: Mapping[str, str]) -> None:
        self._custom = {_plain(name): kind_of(label) for name, label in custom.items()}
        self.custom_kinds = frozenset(self._custom.values())
        self._cached_tags = lru_cache(maxsize=1024)(self._tag_keys)
        # The last words of keys that may get a tag, for finding such keys in text.
        self.endings = {*_ENDINGS, *_PEOPLE, *_PERSON_KEYS, "name", "birth", "number", "line"}
        self.endings |= {(words_of(name) or (name.lower(),))[-1] for name in custom} - {""}

    def tags(
        self, keys: tuple[str, ...], parent: str, columns: Sequence[Sequence[Any]] = ()
    ) -> Tags:
        """Tag the keys of the records under `parent`, given those keys and their columns."""
        tag_keys = self._cached_tags if len(keys) < 500 else self._tag_keys
        tags, evidence = tag_keys(keys, parent, ())
        if evidence and columns:
            refuted = tuple(keys[n] for n in evidence if _refutes(tags[keys[n]], columns[n]))
            if refuted:
                return tag_keys(keys, parent, refuted)[0]
        return tags

    def _tag_keys(
        self, keys: tuple[str, ...], parent: str, refuted: tuple[str, ...]
    ) -> tuple[Tags, list[int]]:
        """Return the tags, and the indexes of the keys that suggest that a name is a person's."""
        parent_words = _singular(words_of(parent))
        inherited = self._custom.get(_plain(parent))
        parent_kind = NAME if parent_words[-1:] == ("name",) else _ending(parent_words)[0]
        key_words = [_singular(words_of(key)) for key in keys]
        endings = list(map(_ending, key_words))
        joined = list(map("".join, key_words))
        evidence = [n for n, (kind, _) in enumerate(endings) if kind not in ("", IP, CARD)]
        owners = {endings[n][1] for n in evidence if keys[n] not in refuted}
        personal = (
            any(map(_QUALIFIERS.issuperset, owners))
            or not _PERSON_KEYS.isdisjoint(joined)
            or parent_words[-1:] in (("by",), ("profile",))
            or _is_role(parent_words)
        )
        tags = {}
        for key, words, (kind, _) in zip(keys, key_words, endings, strict=True):
            if custom := self._custom.get(_plain(key), inherited):
                tags[key] = FieldTag(custom, by_user=True)
            elif kind:
                tags[key] = FieldTag(kind)
            elif "".join(words) in _BARE_NAMES:
                if personal:
                    tags[key] = FieldTag(NAME)
            elif words[-1:] == ("name",):
                if words[-2] in _NAMED or words[:-1] in owners:
                    tags[key] = FieldTag(NAME)
            elif _is_role(words):
                tags[key] = FieldTag(_ROLE)
            elif "".join(words) in _PARTS.get(parent_kind, ()):
                tags[key] = FieldTag(parent_kind)
            elif is_id_label(words_of(key)):
                tags[key] = FieldTag(ID)
        return tags, evidence if any(key.endswith("name") for key in joined) else []


def _refutes(tag: FieldTag, cells: Sequence[Any]) -> bool:
    """Return whether a field's values show that it is not personal, like an `email` of true."""
    return any(cell not in _UNSET for cell in cells[:20]) and not any(
        not isinstance(cell, Leaf) or kind_in_field(tag, cell) or PLACEHOLDER.search(str(cell))
        for cell in cells
        if cell not in _UNSET
    )


@lru_cache(maxsize=64, typed=True)  # `_refutes` asks first, then the detector.
def kind_in_field(tag: FieldTag, value: object) -> str | None:
    """Return the kind of a tagged field's value, or None for a value like a `phone` of "n/a"."""
    kind, by_user = tag
    if kind == ID or not isinstance(value, Leaf) or isinstance(value, bool):
        return None
    text = str(value).strip()
    if not text or ("[" in text and PLACEHOLDER.search(text)):
        return None
    if by_user:
        return kind
    if len(text) > _MAX_LENGTH or _plain(text) in _BLANKS or not _looks_like(kind, text):
        return None
    return NAME if kind == _ROLE else kind


def _looks_like(kind: str, text: str) -> bool:
    if kind == NAME:
        thing = _NOT_A_NAME.search(text) or is_organisation(text, strict=True)
        return len(text) <= 100 and text[0].isalpha() and not thing
    if kind == _ROLE:
        return " " in text and looks_like_name(text) and not is_organisation(text, strict=False)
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
    return _NOT_PLAIN.sub("", key.lower()) or key


def _is_role(words: tuple[str, ...]) -> bool:
    """Return whether a key names a person's role, as `manager` does and `packageManager` not."""
    if words[-1:] == ("manager",) and not _MANAGED_BY_SOFTWARE.isdisjoint(words[-2:-1]):
        return False
    return not _PEOPLE.isdisjoint(words[-1:])


def _singular(words: tuple[str, ...]) -> tuple[str, ...]:
    if words and words[-1].endswith("s") and not words[-1].endswith("ss"):
        return (*words[:-1], words[-1].removesuffix("es" if words[-1].endswith("sses") else "s"))
    return words


def _ending(words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Return the kind that a key's last words name (or ""), and the words before them."""
    if words and words[-1] in _NUMBER_WORDS:
        words = words[:-1]
    for length in (2, 1):
        if kind := _ENDINGS.get("".join(words[-length:]).removesuffix("number")):
            return kind, words[:-length]
    return "", ()
