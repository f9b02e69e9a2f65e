"""Brings a server's records in line with a list: creates the new, updates the changed."""

from typing import Any

from sandbox import ToolError, call_tool

from skills import fan_out, load_rows


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    existing: list[Any] | dict[str, Any] | str,
    key: str | list[str],
    create_tool: str,
    update_tool: str,
    id_field: str = "id",
    id_parameter: str = "id",
    fields: list[str] | None = None,
    ignore_case: bool = False,
    preview: bool = False,
) -> dict[str, Any]:
    keys = load_rows.listed(key)
    wanted = await load_rows.run(source=source)
    present = await _all_of(existing)
    load_rows.require(wanted, [*keys, *load_rows.listed(fields)])
    load_rows.require(present, [*keys, id_field])
    names = load_rows.listed(fields) or [
        name for name in load_rows.columns(wanted) if name != id_field
    ]
    known: dict[Any, list[dict[str, Any]]] = {}
    for record in present:
        known.setdefault(load_rows.key_of(record, keys, ignore_case), []).append(record)

    counts = {"created": 0, "updated": 0, "unchanged": 0}
    errors, seen = [], set()
    for index, row in enumerate(wanted):
        identity = load_rows.key_of(row, keys, ignore_case)
        matches = known.get(identity, [])
        if problem := _doubt(identity, seen, matches):
            errors.append({"index": index, "kind": "skipped", "message": problem})
            continue
        seen.add(identity)
        values = {
            name: row[name] for name in names if name not in keys and row.get(name) is not None
        }
        if not matches:
            action, tool = "created", create_tool
            arguments = {name: load_rows.pick(row, name) for name in keys} | values
        elif changes := _changes(matches[0], values):
            action, tool = "updated", update_tool
            arguments = changes | {id_parameter: load_rows.at(matches[0], id_field)}
        else:
            counts["unchanged"] += 1
            continue
        try:
            if not preview:
                await call_tool(tool, arguments)
            counts[action] += 1
        except ToolError as error:
            errors.append(fan_out.failure(index, error))
            if error.kind not in ("tool", "invalid"):
                break
    unsent = len(wanted) - sum(counts.values()) - len(errors)
    return counts | {"failed": len(errors), "unsent": unsent, "errors": errors[:10]}


async def _all_of(existing: Any) -> list[dict[str, Any]]:
    """Return the existing records. Refuse a single page: the others would be created again."""
    value, path = await load_rows.fetch_value(existing)
    rows = load_rows.rows_in(value, path)
    if sign := load_rows.sign_of_more(value, len(rows)):
        raise ValueError(
            f"`existing` gave only its first {len(rows)} records ({sign}), so nothing was written. "
            "Raise its limit, or pass the rows from the paginate skill."
        )
    return rows


def _changes(record: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return {name: new for name, new in values.items() if not load_rows.alike(record.get(name), new)}


def _doubt(identity: Any, seen: set[Any], matches: list[Any]) -> str | None:
    if identity is None:
        return "It has no key."
    if identity in seen:
        return "An earlier row has the same key."
    return f"{len(matches)} existing records have its key." if len(matches) > 1 else None
