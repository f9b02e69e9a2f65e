"""Joins two sets of rows, which may come from different servers."""

from typing import Any, Literal

from skills import fan_out, load_rows

_MOST_ROWS = 500_000


async def run(
    *,
    left: list[Any] | dict[str, Any] | str,
    right: list[Any] | dict[str, Any] | str,
    on: str | list[str],
    right_on: str | list[str] | None = None,
    how: Literal["inner", "left", "anti"] = "inner",
    ignore_case: bool = False,
    limit: int | None = 20,
    save_to: str | None = None,
) -> dict[str, Any]:
    if how not in ("inner", "left", "anti"):
        raise ValueError('how is "inner", "left" or "anti".')
    left_keys, right_keys = load_rows.listed(on), load_rows.listed(right_on or on)
    if not left_keys or len(left_keys) != len(right_keys):
        raise ValueError("`on` and `right_on` name the same number of fields, at least one.")
    lefts, rights = await fan_out.each(lambda source: load_rows.run(source=source), [left, right])
    load_rows.require(lefts, left_keys)
    load_rows.require(rights, right_keys)

    index: dict[Any, list[dict[str, Any]]] = {}
    for row in rights:
        if key := load_rows.key_of(row, right_keys, ignore_case):
            index.setdefault(key, []).append(row)
    found = [index.get(load_rows.key_of(row, left_keys, ignore_case), []) for row in lefts]
    if how != "anti" and (size := sum(map(len, found))) > _MOST_ROWS:
        raise ValueError(f"The join has {size:,} rows. Join on a field that repeats less.")

    names = _names(lefts, rights, right_keys)
    rows = []
    for row, matches in zip(lefts, found, strict=True):
        if how != "anti":
            for other in matches or ([{}] if how == "left" else []):
                rows.append(row | {new: other.get(old) for old, new in names.items()})
        elif not matches:
            rows.append(row)
    return load_rows.deliver(rows, limit, save_to) | {"unmatched": found.count([])}


def _names(lefts: list[Any], rights: list[Any], keys: list[str]) -> dict[str, str]:
    """Choose a name in the result for each field of the right side, so that none clashes."""
    taken, names = set(load_rows.columns(lefts)), {}
    for old in load_rows.columns(rights):
        if old not in keys:
            new = old
            while new in taken:
                new = f"right_{new}"
            taken.add(new)
            names[old] = new
    return names
