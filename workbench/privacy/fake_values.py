"""Generates fake values in the format of personal data, so that code which parses them runs.

A fake depends only on the original's format and on the order in which values were met, never on
their content. It needs no escaping in JSON, and the fake of a number is a number.
"""

import re
from collections import defaultdict
from string import ascii_lowercase

from workbench.privacy.detect.patterns import digits_of, iban_remainder, passes_luhn
from workbench.privacy.json_walk import Leaf
from workbench.privacy.placeholders import ADDRESS, CARD, EMAIL, IBAN, IP, NAME, PHONE, SSN
from workbench.privacy.secrets import SECRET
from workbench.privacy.spans import unescape

FAKE_VALUE = re.compile(
    r"person\d+@example\.com|secret-\d+|192\.0\.2\.\d+|2001:db8::[0-9a-f:]+", re.I
)
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")


class FakeValues:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def fake(self, kind: str, value: Leaf) -> Leaf:
        """Return the value's fake. Two spellings of one value get two spellings of one fake."""
        if isinstance(value, str):
            return self._text(kind, value)
        whole = digits_of(str(value).partition(".")[0]) or "0"
        return type(value)(digits_of(self._text(kind, whole)))

    def _text(self, kind: str, text: str) -> str:
        if kind in (PHONE, SSN, CARD):
            digits = digits_of(text)
            return _with_digits(text, _digits(kind, self._number(kind, digits), len(digits)))
        if kind == NAME and not _NUMERAL.fullmatch(text):
            # Word by word, so that a first name still matches the full name.
            return re.sub(r"[^\s,]+", self._name, re.sub(r"\s", " ", unescape(text)))
        number = self._number(kind, text if kind == SECRET else text.casefold().replace(" ", ""))
        if _NUMERAL.fullmatch(text):
            return _with_digits(text, "1" + str(number).zfill(len(digits_of(text)) - 1))
        if kind == EMAIL:
            return _match_case(f"person{number}@example.com", text)
        if kind == ADDRESS:
            return _match_case(f"{number} Example Street" + ", Exampleton" * text.count(","), text)
        if kind == IP:
            return _ip(text, number)
        if kind == IBAN:
            return _iban(text, number)
        if kind == SECRET:
            return f"secret-{number}"
        form = _match_case(re.sub(r"[^0-9 .,:/@_-]", "x", text), text)
        return _with_digits(form, str(number).zfill(len(digits_of(form))))

    def _name(self, word: re.Match[str]) -> str:
        number = self._number(NAME, word[0].casefold())
        letters = ""
        while number:
            number, letter = divmod(number - 1, 26)
            letters += ascii_lowercase[letter]
        return _match_case(f"Person{letters}", word[0])

    def _number(self, kind: str, identity: str) -> int:
        numbers = self._numbers[kind]
        return numbers.setdefault(identity, len(numbers) + 1)


def _match_case(fake: str, like: str) -> str:
    return fake.upper() if like.isupper() else fake.lower() if like.islower() else fake


def _digits(kind: str, number: int, length: int) -> str:
    if kind == PHONE:
        digits = str(12025550099 + number)[-max(length, 6) :]
        return digits.lstrip("0").rjust(len(digits), "1").rjust(length, "1")
    if kind == SSN:
        return str(900_000_000 + number)  # No SSN begins with 9.
    body = "4" + str(number).zfill(length - 2)
    return next(body + check for check in "0123456789" if passes_luhn(body + check))


def _with_digits(form: str, digits: str) -> str:
    """Replace the digits in `form` with `digits`, and append any that are left over."""
    supply = iter(digits)
    plain = re.sub(r'["\\\x00-\x1f]', " ", form)
    return re.sub("[0-9]", lambda _: next(supply, "0"), plain) + "".join(supply)


def _ip(text: str, number: int) -> str:
    """Return an address from the ranges reserved for documentation and tests."""
    high, low = divmod(number, 1 << 16)
    if ":" in text:
        return f"2001:db8::{high:x}:{low:x}"
    return f"192.0.2.{number}" if number < 255 else f"198.{18 + high}.{low >> 8}.{low & 255}"


def _iban(text: str, number: int) -> str:
    packed = text.replace(" ", "")
    country = packed[:2].upper() if re.match("[A-Za-z]{2}", packed) else "XX"
    account = str(number).zfill(len(packed) - 4)
    iban = f"{country}{98 - iban_remainder(f'{country}00{account}'):02}{account}"
    return " ".join(re.findall(".{1,4}", iban)) if " " in text else iban
