"""Counts and totals for each group of rows."""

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
        groups.setdefault(tuple(load_rows.key_of(rows[at], [it]) for it in fields), []).append(at)
    found = [
        {"key": {it: load_rows.pick(rows[members[0]], it) for it in fields}}
        | _figures(members, numbers)
        for members in groups.values()
    ]
    found.sort(key=lambda it: -it["sum" if total else "count"])
    overall = _figures(sorted(kept), numbers)
    return {"overall": overall, "count": len(found), "groups": found[:limit]}


def _matching(values: list[Any], mark: str | None, allowed: list[Any]) -> set[int]:
    """The places of the allowed values. The number 12.5 matches the text "12.50" too."""
    keys = {load_rows.key_of({"it": it}, ["it"]) for it in allowed}
    numbers = {Decimal(str(it)) for it in allowed if type(it) in (int, float)}

    def matches(value: Any) -> bool:
        if load_rows.key_of({"it": value}, ["it"]) in keys:
            return True
        is_code = str(value).isdigit()  # "007" is not 7.
        readings = read_numbers.parse(value).readings if numbers and not is_code else {}
        return any(it in numbers and mark in (each, None) for each, it in readings.items())

    return {at for at, value in enumerate(values) if matches(value)}


def _figures(members: list[int], column: list[Decimal | None] | None) -> dict[str, Any]:
    if column is None:
        return {"count": len(members)}
    numbers = [it for at in members if (it := column[at]) is not None]
    figures = {"count": len(members), "sum": _plain(sum(numbers, Decimal()))}
    if numbers:
        mean = sum(numbers) / len(numbers)
        figures |= {"mean": _plain(mean), "min": _plain(min(numbers)), "max": _plain(max(numbers))}
    return figures | ({"not_numbers": left} if (left := len(members) - len(numbers)) else {})


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(f"{number:.15g}")
