"""Answers an SQL query over tool results, in an in-memory SQLite database."""

import re
import sqlite3
from contextlib import closing
from typing import Any

from skills import fan_out, load_rows

# A leading zero, or more digits than a float holds, marks a code and not an amount.
_NUMERAL = re.compile(r"-?(?!(\.?[0-9]){16})(0|[1-9][0-9]*)(\.[0-9]+)?")
_BLANK = (None, "", "-", "n/a", "N/A", "NA", "NaN", "null", "NULL")


async def run(
    *,
    sql: str,
    tables: dict[str, Any],
    parameters: list[Any] | dict[str, Any] | None = None,
    limit: int | None = 50,
    save_to: str | None = None,
) -> dict[str, Any]:
    loaded = await fan_out.each(lambda it: load_rows.run(source=it), list(tables.values()))
    with closing(sqlite3.connect(":memory:")) as db:
        layout = [_create(db, name, rows) for name, rows in zip(tables, loaded, strict=True)]
        db.execute("PRAGMA query_only = ON")
        # Otherwise SQLite takes a misspelt "column" for a string, and answers wrongly.
        db.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        try:
            cursor = db.execute(sql, parameters or ())
            names = _distinct([it[0] for it in cursor.description or ()])
            rows = [dict(zip(names, it, strict=True)) for it in cursor]
        except sqlite3.Error as error:
            raise ValueError(f"{error}. The tables: {'; '.join(layout)[:1000]}") from None
    return load_rows.deliver(rows, limit, save_to)


def _create(db: sqlite3.Connection, table: str, rows: list[dict[str, Any]]) -> str:
    fields = load_rows.columns(rows) or ["value"]
    names = _distinct(fields)
    kinds, columns = zip(*(_column([row.get(it) for row in rows]) for it in fields), strict=True)
    declared = (f"{_quoted(name)} {kind}" for name, kind in zip(names, kinds, strict=True))
    db.execute(f"CREATE TABLE {_quoted(table)} ({', '.join(declared)})")
    db.executemany(
        f"INSERT INTO {_quoted(table)} VALUES ({', '.join('?' * len(names))})",
        zip(*columns, strict=True),
    )
    return f"{table}({', '.join(names)})" if rows else f"{table}, which is empty and has no columns"


def _column(values: list[Any]) -> tuple[str, list[Any]]:
    """Its type and cells. To SQLite any text is more than any number, and "9" more than "100"."""
    cells = [_cell(it) for it in values]
    given = [it for it in cells if it not in _BLANK]
    if not given or not all(_NUMERAL.fullmatch(it) for it in given if isinstance(it, str)):
        return "TEXT" if all(isinstance(it, str | None) for it in cells) else "", cells
    # NUMERIC would make 7 of 7.0, and so turn a division into one of integers.
    whole = not any(isinstance(it, float) or "." in str(it) for it in given)
    return "INTEGER" if whole else "REAL", [None if it in _BLANK else it for it in cells]


def _quoted(name: str) -> str:
    return '"' + name.replace("\0", "").replace('"', '""') + '"'


def _distinct(names: list[str]) -> list[str]:
    """SQL does not tell "Name" from "name", and a join may give "id" twice."""
    found: dict[str, str] = {}
    for name in map(str, names):
        new, number = name, 1
        while new.lower() in found:
            number += 1
            new = f"{name}_{number}"
        found[new.lower()] = new
    return list(found.values())


def _cell(value: Any) -> Any:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value if isinstance(value, int | float | None) else load_rows.text_of(value)
