"""Distinguishes people's names from organisations', and splits a full name into its parts."""

import re

from workbench.privacy.detect.common_words import COMMON_WORDS

PARTICLES = frozenset("de del della der den di da dos du la le van von bin al el y".split())  # noqa: SIM905
# Words that end the name of a company, a team or a service, and are almost never surnames.
_ORGANISATIONS = frozenset(
    """inc incorporated llc llp ltd limited gmbh corp corporation company plc pty bv nv srl holdings
    group partners associates ventures capital enterprises industries international global
    worldwide agency consulting services solutions systems software technologies technology tech
    digital data analytics networks labs lab studio studios design media publishing
    entertainment games communications telecom electronics electric robotics dynamics engineering
    manufacturing construction materials chemicals motors automotive aerospace airlines airways
    freight logistics shipping transport travel hotel hotels energy utilities mining farms foods
    bakery brewing cafe restaurant retail store stores shop supply supplies trading traders
    products brands health healthcare medical clinic hospital pharma pharmaceuticals insurance
    finance financial investments properties realty university college school academy institute
    foundation association society council department office team desk room support sales
    marketing operations bot app actions account authority authors developers contributors
    maintainers admins project community""".split()  # noqa: SIM905
)
_LEGAL_FORMS_OR_SURNAMES = frozenset({"co", "ag", "sa"})
_TITLES_AND_MONTHS = frozenset("jan mar jun mrs miss prof sir iii".split())  # noqa: SIM905
_NOT_PARTS = COMMON_WORDS | PARTICLES | _ORGANISATIONS | _TITLES_AND_MONTHS
_NEXT_WORD = re.compile(r" ([A-Z][A-Za-z]{1,20})\b")


def looks_like_name(text: str) -> bool:
    words = [word for word in text.split(" ") if word not in PARTICLES]
    return len(words) <= 4 and all(
        not word[:1].islower() and re.sub("[-'’.,]", "", word).isalpha() for word in words
    )


def is_organisation(text: str, *, strict: bool) -> bool:
    first, _, last = text.rpartition(" ")
    word = last.lower().replace(".", "")
    if strict:  # Not `Ann Lee - Sales` or `Ann Lee, Sales`.
        return word in _ORGANISATIONS and first[-1:].isalnum()
    return word in _ORGANISATIONS or word in _LEGAL_FORMS_OR_SURNAMES


def name_parts(name: str) -> list[str]:
    """Return the words of a full name that could identify the person on their own."""
    if " " not in name or not looks_like_name(name):
        return []
    words = (word.strip(",.") for word in name.split(" "))
    return [word for word in words if len(word) > 2 and word.lower() not in _NOT_PARTS]


def is_used_as_name(text: str, start: int, end: int) -> bool:
    """Return whether a name part is capitalised here, and is not the Harbor of Harbor Freight."""
    following = _NEXT_WORD.match(text, end)
    return not (text[start].islower() or (following and following[1].lower() in _ORGANISATIONS))
