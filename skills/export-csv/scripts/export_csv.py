"""Writes rows as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from typing import Any

from skills import load_rows

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)*")


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    file: str,
    fields: list[str] | None = None,
    delimiter: str = ",",
) -> dict[str, Any]:
    rows = await load_rows.run(source=source)
    names = load_rows.listed(fields) or load_rows.columns(rows)
    load_rows.require(rows, names)
    table = (
        [names, *([load_rows.pick(row, name) for name in names] for row in rows)] if names else []
    )
    text, escaped = io.StringIO(), 0
    # All text is quoted: where the list separator is ";", "a;=1" would start a cell of its own.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for values in table:
        cells = [_cell(value) for value in values]
        escaped += sum(map(_is_formula, cells))
        writer.writerow([f"'{cell}" if _is_formula(cell) else cell for cell in cells])
    # Without the BOM, Excel reads UTF-8 as the local code page.
    path = load_rows.save(file, f"\ufeff{text.getvalue()}")
    return {"file": path, "rows": len(rows), "columns": len(names), "escaped": escaped}


def _cell(value: Any) -> str | int | float:
    if value is None:
        return ""
    return value if type(value) in (int, float) else load_rows.text_of(value)


def _is_formula(cell: str | int | float) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NEGATIVE.fullmatch(cell)
