"""Counts and totals for each group of rows."""

from decimal import Decimal, InvalidOperation
from typing import Any

from skills import load_rows


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    by: str | list[str] | None = None,
    total: str | None = None,
    where: dict[str, Any] | None = None,
    limit: int | None = 20,
) -> dict[str, Any]:
    rows, fields, where = await load_rows.run(source=source), load_rows.listed(by), where or {}
    load_rows.require(rows, [*fields, *load_rows.listed(total), *where])
    for name, wanted in where.items():
        allowed = wanted if isinstance(wanted, list) else [wanted]
        keys = {load_rows.key_of({name: it}, [name]) for it in allowed}
        rows = [row for row in rows if load_rows.key_of(row, [name]) in keys]

    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(tuple(load_rows.key_of(row, [it]) for it in fields), []).append(row)
    found = [
        {"key": {it: load_rows.pick(members[0], it) for it in fields}, **_figures(members, total)}
        for members in groups.values()
    ]
    found.sort(key=lambda it: -it["sum" if total else "count"])
    return {"overall": _figures(rows, total), "count": len(found), "groups": found[:limit]}


def _figures(rows: list[dict[str, Any]], total: str | None) -> dict[str, Any]:
    if not total:
        return {"count": len(rows)}
    numbers = [it for row in rows if (it := _number(load_rows.pick(row, total))) is not None]
    figures = {"count": len(rows), "sum": _plain(sum(numbers, Decimal()))}
    if numbers:
        mean = sum(numbers) / len(numbers)
        figures |= {"mean": _plain(mean), "min": _plain(min(numbers)), "max": _plain(max(numbers))}
    return figures | ({"not_numbers": left} if (left := len(rows) - len(numbers)) else {})


def _number(value: Any) -> Decimal | None:
    """In decimal, so that 0.1 and 0.2 add up to 0.3."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and number.adjusted() < 300 else None


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(f"{number:.15g}")
