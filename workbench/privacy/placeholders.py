"""Defines the format of a placeholder, and the kinds of data that one can stand for."""

import re
from collections.abc import Mapping
from typing import Any

from workbench.privacy.json_walk import Leaf, rewrite, strings
from workbench.text import HIDDEN

EMAIL = "EMAIL"
PHONE = "PHONE"
SSN = "SSN"
CARD = "CARD"
IBAN = "IBAN"
IP = "IP"
NAME = "NAME"
ADDRESS = "ADDRESS"
LITERAL = "LITERAL"  # Text in a server's data that only looks like a placeholder.
KINDS = frozenset({EMAIL, PHONE, SSN, CARD, IBAN, IP, NAME, ADDRESS, LITERAL})

PLACEHOLDER = re.compile(r"\[([A-Z][A-Z0-9_]{0,39})_([1-9][0-9]{0,8})\]")
# A mark is text in the form of a placeholder, or `[secret]`. The data itself may have either.
MARK = re.compile(rf"\[(?:{HIDDEN[1:-1]}|[A-Z][A-Z0-9_]{{0,39}}_[1-9][0-9]{{0,8}})\]")

RealValue = tuple[Leaf, str]  # What a placeholder stands for: alone, and inside a longer string.


def placeholder(kind: str, number: int) -> str:
    return f"[{kind}_{number}]"


def kind_of(label: str) -> str:
    """Convert a label from the settings to a kind: `employee id` gives `EMPLOYEE_ID`."""
    kind = "_".join(re.findall("[A-Z0-9]+", label.upper()))
    return (kind if kind[:1].isalpha() else f"DATA_{kind}")[:40].rstrip("_")


def has_placeholder(value: Any) -> bool:
    """Return whether any string or key in a JSON value contains a placeholder."""
    return any(map(PLACEHOLDER.search, strings(value)))


def is_literal(mark: str) -> bool:
    return mark.rpartition("_")[0] == f"[{LITERAL}"


def marks_in(value: Any) -> set[str]:
    """Return the marks in a JSON value's strings and keys."""
    return set(MARK.findall("\0".join(strings(value))))


def substitute(value: Any, values: Mapping[str, RealValue]) -> Any:
    """Replace the given marks in a JSON value, in one pass. Other marks stay."""

    def inside(match: re.Match[str]) -> str:
        return values[match[0]][1] if match[0] in values else match[0]

    def change(_: str, leaf: Leaf) -> Leaf:
        if not isinstance(leaf, str):
            return leaf
        return values[leaf][0] if leaf in values else MARK.sub(inside, leaf)

    return rewrite(value, change) if values else value
