"""Counts and adds up the rows of each group."""

from decimal import Decimal
from typing import Any, Literal

from skills import load_rows, read_numbers


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    by: str | list[str] | None = None,
    total: str | None = None,
    where: dict[str, Any] | None = None,
    limit: int | None = 20,
    decimal: Literal[".", ","] | None = None,
) -> dict[str, Any]:
    rows, fields, where = await load_rows.run(source=source), load_rows.listed(by), where or {}
    load_rows.require(rows, [*fields, *load_rows.listed(total), *where])

    def column(name: str) -> tuple[list[Any], str | None]:
        values = [load_rows.pick(row, name) for row in rows]
        return values, decimal or read_numbers.decimal_mark(values, source)

    kept = set(range(len(rows)))
    for name, wanted in where.items():
        kept &= _matching(*column(name), wanted if isinstance(wanted, list) else [wanted])
    numbers = None
    if total:
        values, mark = column(total)
        # A word is counted in `not_numbers`, but "12 kg" is refused.
        values = [
            value if at in kept and read_numbers.has_digit(value) else None
            for at, value in enumerate(values)
        ]
        numbers = read_numbers.read(values, total, mark)
        read_numbers.refuse_total_row(rows, numbers, total)

    groups: dict[tuple[Any, ...], list[int]] = {}
    for at in sorted(kept):
        groups.setdefault(
            tuple(load_rows.key_of(rows[at], [field]) for field in fields), []
        ).append(at)
    found = [
        {"key": {field: load_rows.pick(rows[members[0]], field) for field in fields}}
        | _figures(members, numbers)
        for members in groups.values()
    ]
    found.sort(key=lambda group: -group["sum" if total else "count"])
    overall = _figures(sorted(kept), numbers)
    return {"overall": overall, "count": len(found), "groups": found[:limit]}


def _matching(values: list[Any], mark: str | None, allowed: list[Any]) -> set[int]:
    """Return the indexes of the allowed values. The number 12.5 matches the text "12.50" too."""
    keys = {_key(value) for value in allowed}
    numbers = {Decimal(str(value)) for value in allowed if type(value) in (int, float)}

    def matches(value: Any) -> bool:
        if _key(value) in keys:
            return True
        is_code = str(value).isdigit()  # "007" is not 7.
        readings = read_numbers.parse(value).readings if numbers and not is_code else {}
        return any(
            number in numbers and mark in (its_mark, None) for its_mark, number in readings.items()
        )

    return {at for at, value in enumerate(values) if matches(value)}


def _key(value: Any) -> Any:
    return load_rows.key_of({"value": value}, ["value"])


def _figures(members: list[int], column: list[Decimal | None] | None) -> dict[str, Any]:
    if column is None:
        return {"count": len(members)}
    numbers = [number for at in members if (number := column[at]) is not None]
    figures = {"count": len(members), "sum": _plain(sum(numbers, Decimal()))}
    if numbers:
        mean = sum(numbers) / len(numbers)
        figures |= {"mean": _plain(mean), "min": _plain(min(numbers)), "max": _plain(max(numbers))}
    return figures | ({"not_numbers": left} if (left := len(members) - len(numbers)) else {})


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(f"{number:.15g}")
