"""Reports the rows that were added, removed and changed since the last run."""

import json
import re
from pathlib import Path
from typing import Any

from skills import load_rows

_VERSION = 1


async def run(
    *,
    name: str,
    source: list[Any] | dict[str, Any] | str,
    key: str | list[str] = "id",
    ignore: list[str] | None = None,
    remember: bool = True,
    limit: int | None = 10,
) -> dict[str, Any]:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("name is letters, digits, dots, hyphens and underscores.")
    file = Path("/workspace/.snapshots", f"{name}.json")
    keys, ignored = load_rows.listed(key), load_rows.listed(ignore)
    # Through JSON, so that this side has the types that the saved side has.
    rows = json.loads(json.dumps(await load_rows.run(source=source), default=str))
    load_rows.require(rows, keys)
    now, first = _by_key(rows, keys), not file.exists()
    before = now if first else _by_key(_saved(file), keys)

    changed = []
    for identity, row in now.items():
        old = before.get(identity, row)
        fields = {
            field: [_brief(old.get(field)), _brief(row.get(field))]
            for field in old | row
            if field not in ignored and old.get(field) != row.get(field)
        }
        if fields:
            changed.append(
                {"key": {field: load_rows.pick(row, field) for field in keys}, "fields": fields}
            )
    found = {
        "added": [_brief_row(row) for identity, row in now.items() if identity not in before],
        "removed": [_brief_row(row) for identity, row in before.items() if identity not in now],
        "changed": changed,
    }
    if remember:
        load_rows.save(str(file), json.dumps({"version": _VERSION, "rows": rows}))
    counts = {"rows": len(rows)} | {kind: len(items) for kind, items in found.items()}
    return {"first_run": first, "counts": counts} | {
        kind: items[:limit] for kind, items in found.items()
    }


def _by_key(rows: list[dict[str, Any]], keys: list[str]) -> dict[Any, dict[str, Any]]:
    found = {}
    for index, row in enumerate(rows):
        identity = load_rows.key_of(row, keys)
        if identity is None or identity in found:
            how = "lacks" if identity is None else "repeats"
            raise ValueError(f"Row {index} {how} its key {keys}. Choose a `key` unique to each.")
        found[identity] = row
    return found


def _saved(file: Path) -> list[dict[str, Any]]:
    try:
        snapshot = json.loads(file.read_bytes())
        if snapshot["version"] == _VERSION:
            return snapshot["rows"]
    except (ValueError, KeyError, TypeError):
        pass
    raise ValueError(f"{file} is no snapshot that this version reads. Use another name.")


def _brief_row(row: dict[str, Any]) -> dict[str, Any]:
    return {name: _brief(value) for name, value in row.items()}


def _brief(value: Any) -> Any:
    text = load_rows.text_of(value)
    return value if len(text) <= 200 else f"{text[:200]}…"
