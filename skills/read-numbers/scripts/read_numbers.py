"""Reads numbers as people and spreadsheets write them, or raises an error that names the cell."""

import re
from decimal import Decimal
from typing import Any, Literal, NamedTuple

_BLANKS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"})
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|kr\\.?|zł|Kč"
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}\$|[¢£¥\u20a0-\u20bf]|{_CODES}")
_NEGATIVE = re.compile(r"\(([^-+()]+)\)|([^-+()]+)-")  # As accounts write it: (5) or 5-.
_SIMPLE = re.compile(r"-?[0-9]+(?:\.[0-9][0-9]?)?")  # Most cells, which are then read quickly.
_EXPONENT = r"(?:[eE][-+]?\d{1,2})?"
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
        rf"|[1-9]\d{{0,2}}(?P<gap>[{other} '’])(?:{lakhs}\d{{3}}(?P=gap))*\d{{3}}(?:[{mark}]\d+)?)"
    )
    for mark, other, lakhs in ((".", ",", r"\d\d,|"), (",", ".", ""))
}
_GAPS = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {ord("−"): ord("-")}  # Full-width.
_TOTAL = re.compile(r"(?i)(grand |sub-? ?)?totals?:?|sum:?|summe:?|gesamt:?")


class Cell(NamedTuple):
    readings: dict[str, Decimal]  # Its value with each decimal mark that it can have.
    currency: str = ""


async def run(
    *, values: list[Any], decimal: Literal[".", ","] | None = None
) -> list[int | float | None]:
    numbers = read(values, "values", decimal or decimal_mark(values))
    return [None if number is None else plain(number) for number in numbers]


def read(values: list[Any], name: str, mark: str | None) -> list[Decimal | None]:
    """Return a column's numbers, with None for its blanks. Any other cell raises ValueError."""
    if mark not in (".", ",", None):
        raise ValueError('decimal is "." or ",".')
    numbers: list[Decimal | None] = []
    currencies: dict[str, Any] = {}
    for row, value in enumerate(values, 1):
        readings, currency = parse(value)
        possible = {number for its_mark, number in readings.items() if mark in (its_mark, None)}
        if currency:
            currencies.setdefault(currency, value)
        if len(possible) == 1 and len(currencies) < 2:
            numbers += possible
        elif is_blank(value):
            numbers.append(None)
        else:
            if len(currencies) > 1:
                problem = f'is in another currency than "{next(iter(currencies.values()))}"'
            elif possible:
                either = " or ".join(str(plain(number)) for number in sorted(possible))
                problem = f'may be {either}. Name the decimal mark: decimal="." or decimal=","'
            elif readings:
                problem = f'does not fit the decimal mark "{mark}". Write the column in one way'
            else:
                problem = "is not a number. Correct it, or leave its row out"
            raise ValueError(f'Row {row} of "{name}": "{value!s:.80}" {problem}.')
    return numbers


def decimal_mark(values: list[Any], source: Any = None) -> str | None:
    """Return the decimal mark that the cells prove, or None if one such as "1,250" is in doubt."""
    cells = {value: parse(value) for value in set(filter(_is_text, values))}
    proven = {mark for cell in cells.values() if len(cell.readings) == 1 for mark in cell.readings}
    if proven:
        return min(proven, key=".,".index)
    doubtful = [text for text, cell in cells.items() if len(set(cell.readings.values())) > 1]
    if not doubtful or any("," in text or cells[text].currency for text in doubtful):
        return None
    # "1.250" is a fraction, as programs write it, unless something hints at thousands.
    padded = any(text.endswith("0") for text in doubtful) and any(map(str.isdigit, cells))
    return None if padded or _may_be_localised(source) else "."


def parse(value: Any) -> Cell:
    if type(value) in (int, float):
        number = Decimal(str(value))
        return Cell(dict.fromkeys(".,", number) if number.is_finite() else {})
    if not _is_text(value) or len(value) > 100:
        return Cell({})
    if _SIMPLE.fullmatch(value):
        return Cell(dict.fromkeys("." if "." in value else ".,", Decimal(value)))
    text, currency = " ".join(value.translate(_ASCII).split()), ""
    if found := _CURRENCY.search(text):
        before, after = text[: found.start()].strip(), text[found.end() :].strip()
        if before.strip("-+(") and after.strip("-)"):
            return Cell({})
        text, currency = before + after, found[0]
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{(negative[1] or negative[2]).strip()}"
    marks = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
    return Cell({mark: Decimal(text.translate(_GAPS[mark])) for mark in marks}, currency)


def has_digit(value: Any) -> bool:
    """Return whether a cell may be an amount, as opposed to a word or a blank."""
    return isinstance(value, str | int | float) and any(map(str.isdigit, str(value)))


def is_blank(value: Any) -> bool:
    return value is None or (
        isinstance(value, str | float) and str(value).strip().lower() in _BLANKS
    )


def plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def refuse_total_row(rows: list[dict[str, Any]], numbers: list[Any], name: str) -> None:
    """Raise if a row labelled as a total adds up those above it, so that a sum would count both."""
    above = 0.0
    for index, (row, number) in enumerate(zip(rows, numbers, strict=True)):
        amount = float(number or 0)
        cells = row.values() if amount and abs(amount - above) < 0.011 else ()
        if label := next(filter(_TOTAL.fullmatch, filter(_is_text, cells)), None):
            raise ValueError(
                f'Row {index + 1}, "{label}", is the sum of the "{name}" above it. Leave it '
                'out: {"file": ..., "skip_last": 1} drops the last row of a file.'
            )
        above += amount


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _may_be_localised(source: Any) -> bool:
    """Return whether it is a file with semicolons or tabs, as saved where decimals have commas."""
    name = str(source.get("file", "")) if isinstance(source, dict) else ""
    if not name or name.lower().endswith(("json", "jsonl")):
        return False
    with open(name, "rb") as file:
        lines = file.read(4000).splitlines()[:20]
    return 2 * sum(b";" in line or b"\t" in line for line in lines) >= len(lines)
