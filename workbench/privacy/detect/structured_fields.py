"""Finds the tagged fields of a JSON value: in objects, in tables and in CSV text.

Rows are read a column at a time, so the loops over a large result run in C.
"""

import csv
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from operator import itemgetter
from typing import Any

from workbench.privacy.detect.fields import FieldRules, FieldTag
from workbench.privacy.json_walk import Leaf

_HEADER_KEYS = ("columns", "headers", "header", "fields")
_SCALARS = {int, float, bool, type(None)}


@dataclass
class FieldScan:
    columns: list[tuple[str, FieldTag, Sequence[Any]]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # Strings that may hold fields of their own.


def scan_fields(value: Any, fields: FieldRules) -> FieldScan:
    """Return a value's tagged columns, each as its key, its tag and its cells, and its texts."""
    scan = FieldScan()
    pending: list[tuple[str, FieldTag | None, Sequence[Any]]] = [("", None, [value])]

    def add(keys: tuple[str, ...], parent: str, columns: Sequence[Sequence[Any]]) -> None:
        tags = fields.tags(keys, parent, columns)
        pending.extend(zip(keys, map(tags.get, keys), columns, strict=True))

    def add_table(header: Sequence[Any], rows: Sequence[Any], parent: str) -> None:
        keys = tuple(str(cell.get("name") if isinstance(cell, dict) else cell) for cell in header)
        if fields.tags(keys, parent):
            cut = (row[: len(keys)] for row in rows if type(row) is list)
            add(keys, parent, [column[1:] for column in zip_longest(keys, *cut)])

    while pending:
        key, tag, cells = pending.pop()
        types = {str} if (joined := _joined(cells)) is not None else set(map(type, cells))
        if tag and not types <= {dict, list}:
            flat = types <= {str, *_SCALARS}
            plain = cells if flat else [cell for cell in cells if isinstance(cell, Leaf)]
            scan.columns.append((key, tag, plain))
        if types <= _SCALARS:
            continue
        if str in types:
            joined = joined or "\0".join(cell for cell in cells if type(cell) is str)
            if ":" in joined or "=" in joined or "[" in joined or "<" in joined:
                scan.texts.append(joined)
            if "\n" in joined:
                for text in cells:
                    if type(text) is str and (table := _table_in(text, fields)):
                        add_table(table[0], table[1:], "")
        if list in types or tuple in types:
            lists = [cell for cell in cells if isinstance(cell, list | tuple) and cell]
            pending.append((key, tag, lists[0] if len(lists) == 1 else [*chain(*lists)]))
            for grid in lists:
                if type(grid[0]) is list and _joined(grid[0]):
                    add_table(grid[0], grid[1:], key)
        if dict in types:
            rows = cells if len(types) == 1 else [cell for cell in cells if type(cell) is dict]
            if len(rows) == 1 and len(rows[0]) > 50 and {*map(type, rows[0].values())} == {dict}:
                pending.append((key, None, list(rows[0].values())))  # Rows, keyed by their ids.
                continue
            for keys, alike, columns in _group_by_keys(rows):
                add(tuple(map(str, keys)), key, columns)
                for name in filter(keys.__contains__, _HEADER_KEYS):
                    for row in alike:
                        for body in row.values() if type(row[name]) is list else ():
                            if type(body) is list and body and type(body[0]) is list:
                                add_table(row[name], body, key)
    return scan


def _joined(cells: Sequence[Any]) -> str | None:
    try:
        return None if cells and not isinstance(cells[0], str) else "\0".join(cells)
    except TypeError:
        return None


def _group_by_keys(rows: Sequence[Any]) -> list[tuple[tuple[Any, ...], Sequence[Any], list[Any]]]:
    """Group rows by their keys, and return each group's keys, rows and columns."""
    keys = tuple(rows[0])
    if len(rows) == 1:
        return [(keys, rows, [[cell] for cell in rows[0].values()])]
    if sum(map(len, rows)) == len(keys) * len(rows):
        with suppress(KeyError):
            return [(keys, rows, [list(map(itemgetter(key), rows)) for key in keys])]
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row)].append(row)
    return [group for alike in groups.values() for group in _group_by_keys(alike)]


def _table_in(text: str, fields: FieldRules) -> list[list[str]] | None:
    """Parse CSV, TSV or a Markdown table, if its first line names a field that gets a tag."""
    first, newline, _ = text[:2000].lstrip("\ufeff\r\n").partition("\n")
    delimiter = max(",\t|;", key=first.count)
    header = tuple(cell.strip(' "\r') for cell in first.split(delimiter))
    is_header = newline and len(header) > 1 and all(map(_is_heading, header))
    if not is_header or not fields.tags(header, ""):
        return None
    rows = []
    lines = text.lstrip("\ufeff\r\n").splitlines(keepends=True)
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(row) == len(header):
                rows.append([cell.strip() for cell in row])
    except csv.Error:  # The rows up to a broken one still count.
        logging.getLogger(__name__).debug("A table is malformed after %d rows", len(rows))
    return rows


def _is_heading(cell: str) -> bool:
    return cell.count(" ") < 4 and not any(sign in cell for sign in ":=@{[")
