"""Recognises a developer's text that has the form of personal data: versions, networks and code."""

import re
from collections.abc import Iterable
from ipaddress import ip_interface

from workbench.privacy.placeholders import IP
from workbench.privacy.spans import Span

# The top-level domains at which an address is always taken for one. Two letters name a country.
USUAL_ENDING = "(?:[a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|dev|app|example|test|invalid)"
_USUAL_DOMAIN = re.compile(rf".*\.(?:{USUAL_ENDING}|xn--.+|[^a-z]+)")
_CODE_DOMAIN = re.compile(
    r"(?:np|torch|tf|jnp|this|v?\d+\.\d+)\..*"
    r"|.*\.(?:weights?|bias|data|values|grad|matrix|mat|transpose|real|imag|inv|coef|kernel)"
)
_ASSIGNMENT = re.compile(r"(?:\w [-+*]?= |\breturn )(?:[\w.()\[\], ]*[-+*/(] ?)?\Z")
_MAIL_CUE = re.compile(r"mail|user|login|contact|author|owner|sender|\b(?:to|from|cc)\b")

_PREFIX_LENGTH = re.compile(r"\\?/(\d{1,3})(?![\w/]|\.\d)")
_LAN = re.compile(r"10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|f[cde]")
_MULTICAST = re.compile(r"2(?:2[4-9]|3\d)\.")
_RANGE = re.compile(r"(?<![\d.])(\d+\.\d+\.)\d+\.\d+-\1\d+\.\d+")
_SECTION = re.compile(r"(?:§ ?|\\u00a7 ?|\bsections? |~> ?|[\^~])\Z")
_NETWORK_CUE = re.compile(
    r"(?<![a-z])(?:ips?|ipv4|ping|ssh|peer|dns|route)(?![a-z])|root@|://|\.(?:com|org|net) \("
    r"|(?:addr|address|host|server|client|gateway|proxy|remote|origin|source|src|dst)s?"
    r"(?!\w|[\w-]* \()"  # Not in a package's name, as in `language_server-protocol (3.17.0.6)`.
)
_VERSION_CUE = re.compile(
    r"""(?:[\w\])][ ]\((?:[=<>~!]+[ ])?|[<>~!=]=[ ]?|[<>][ ]|["']=[ ]|[a-z0-9][-_@:]|\#[ ]\[?
    |[\w"'][ ]?[:=][ ]\\*["']|^[\w.-]+[ ]{2,}|//[ ]|\bstep[ ])\Z
    |bump|upgrad|updat|resolv|install|requir|releas|version|depend""",
    re.X,
)
_PORT = re.compile(r":\d")


def is_expression(folded: str, start: int, at: int, end: int) -> bool:
    """Return whether what has the form of an address is code, like `W@x.weight`, or a version."""
    local, domain = folded[start:at], folded[at + 1 : end]
    if domain.startswith("self.") and not domain.endswith((".com", ".org")):
        return True
    if _USUAL_DOMAIN.fullmatch(domain):
        return False
    if folded.startswith(("(", "_", "["), end) or _CODE_DOMAIN.fullmatch(domain):
        return True
    line = _line_before(folded, start)
    is_terse = len(local) <= 2 and domain.index(".") <= 2
    return is_terse or bool(_ASSIGNMENT.search(line) and not _MAIL_CUE.search(line))


def without_networks_and_versions(spans: Iterable[Span], folded: str) -> list[Span]:
    """Drop the IP addresses that stand for a range of addresses, or are really versions."""
    return [
        span
        for span in spans
        if span.kind != IP or not (_is_network(folded, *span[:2]) or _is_version(folded, *span[:2]))
    ]


def _is_network(folded: str, start: int, end: int) -> bool:
    address = folded[start:end]
    on_lan = _LAN.match(address)
    if address.endswith(".0.0") or (on_lan and address.endswith(".0")) or _MULTICAST.match(address):
        return True
    if (length := _PREFIX_LENGTH.match(folded, end)) and not folded.endswith("//", 0, start):
        try:
            interface = ip_interface(f"{address}/{length[1]}")
        except ValueError:
            return False
        network = interface.network
        return network.num_addresses > 1 and bool(on_lan or interface.ip == network.network_address)
    if "-" not in (folded[start - 1 : start], folded[end : end + 1]):
        return False
    ranges = _RANGE.finditer(folded, max(0, start - 17), end + 17)
    return any(found.start() == start or found.end() == end for found in ranges)


def _is_version(folded: str, start: int, end: int) -> bool:
    """Take it for a version only if its numbers are small, as few real addresses' are."""
    parts = folded[start:end].split(".")
    if len(parts) != 4 or not all(map(str.isdecimal, parts)):
        return False
    is_small = max(map(int, parts[:3])) <= 30 and parts[0] != "10" and len(set(parts)) > 1
    if not is_small:
        return bool(_SECTION.search(folded, max(0, start - 10), start))
    line = _line_before(folded, start)
    if _SECTION.search(line):
        return True
    is_address = _NETWORK_CUE.search(line[-30:]) or _PORT.match(folded, end)
    return not is_address and bool(_VERSION_CUE.search(line))


def _line_before(folded: str, start: int) -> str:
    return re.split(r"[\n\0]|\\n", folded[max(0, start - 80) : start])[-1]
