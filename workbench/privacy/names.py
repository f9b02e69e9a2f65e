"""Tells people's names from the names of things, and takes a full name apart."""

import re

_PARTICLES = frozenset("de del della der den di da dos du la le van von bin al el y".split())  # noqa: SIM905
# Last words of the name of a company, a team or a service, and of next to nobody's own.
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
    marketing operations bot app actions account""".split()  # noqa: SIM905
)
_LEGAL_FORMS_OR_SURNAMES = frozenset({"co", "ag", "sa"})
# Names that are also words of prose or code. In lower case they are taken for the word.
EVERYDAY = frozenset(
    """will may mark bill page price long young white black brown green gray grey rose grace hope
    art max min sum day case field key read rich frank pat sue don rob ray dawn joy love best
    little short small strong west north south east king park hill wood stone bell cook hall lane
    low new news post power rule can the and not for test user admin name first last root
    guest support sales info team system default main data value total status id email""".split()  # noqa: SIM905
)
_NO_PARTS = (
    EVERYDAY
    | _PARTICLES
    | _ORGANISATIONS
    | frozenset(
        """jan mar march april jun june august sun mrs miss prof sir iii all unknown deleted former
        customer contact owner manager member service project account""".split()  # noqa: SIM905
    )
)
_NEXT_WORD = re.compile(r" ([A-Z][A-Za-z]{1,20})\b")


def reads_as_name(text: str) -> bool:
    words = [it for it in text.split(" ") if it not in _PARTICLES]
    return len(words) <= 4 and all(
        not it[:1].islower() and re.sub("[-'’.,]", "", it).isalpha() for it in words
    )


def names_an_organisation(text: str, *, surely: bool) -> bool:
    first, _, last = text.rpartition(" ")
    word = last.lower().replace(".", "")
    if surely:  # Not `Ann Lee - Sales` or `Ann Lee, Sales`.
        return word in _ORGANISATIONS and first[-1:].isalnum()
    return word in _ORGANISATIONS or word in _LEGAL_FORMS_OR_SURNAMES


def parts_of(name: str) -> list[str]:
    """The words of a full name that would give the person away alone."""
    if " " not in name or not reads_as_name(name):
        return []
    words = (it.strip(",.") for it in name.split(" "))
    return [it for it in words if len(it) > 2 and it.lower() not in _NO_PARTS]


def is_used_as_name(text: str, start: int, end: int) -> bool:
    """Whether such a word has a capital here, and is not the Harbor of Harbor Freight."""
    following = _NEXT_WORD.match(text, end)
    return not (text[start].islower() or (following and following[1].lower() in _ORGANISATIONS))
