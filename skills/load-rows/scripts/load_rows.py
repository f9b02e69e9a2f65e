"""Loads rows from a tool's result or a file, and has the helpers that the row skills share."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

from sandbox import call_tool, decode

Row = dict[str, Any]
Source = list[Any] | dict[str, Any] | str

_MORE = re.compile(r"has(more|next)\w*|more|truncated")
_NEXT = re.compile(r"(@odata\.)?next(page)?(cursor|token|link|url|offset)?")
_TOTAL = re.compile(r"total(count|results|items|size)?")
_FOOTER = re.compile(r"(?i)(grand )?totals?:?|sum:?|summe:?|gesamt:?")
_LAYOUT = ("delimiter", "skip", "skip_last")


async def run(
    *, source: Source, fields: list[str] | None = None, limit: int | None = None
) -> list[Row]:
    value, path = await fetch_value(source)
    found = rows_in(value, path)
    if (limit is None or limit > len(found)) and (sign := sign_of_more(value, len(found))):
        print(f"Note: these {len(found):,} rows may be one page only ({sign}). See paginate.")
    found = found[:limit]
    if not fields:
        return found
    require(found, listed(fields))
    return [{name: pick(row, name) for name in listed(fields)} for row in found]


async def fetch_value(source: Source) -> tuple[Any, str]:
    """Return the data that a source gives, and the source's `path`."""
    if isinstance(source, list):
        return source, ""
    if hasattr(source, "reset_index"):
        return _frame_rows(source), ""
    if isinstance(source, str) and (data := _data_in(source)) is not source:  # Not a tool's id.
        return data, ""
    spec = {"tool": source} if isinstance(source, str) else source
    keys = set(spec) - {"path"} if isinstance(spec, dict) else None
    if keys and keys - set(_LAYOUT) == {"file"}:
        layout = {key: spec[key] for key in _LAYOUT if key in spec}
        return _read(Path(spec["file"]), layout), spec.get("path", "")
    if keys in ({"tool"}, {"tool", "arguments"}):
        return await call_tool(spec["tool"], spec.get("arguments")), spec.get("path", "")
    raise ValueError(
        'A source is a list of rows, a tool\'s id, {"tool", "arguments", "path"} '
        'or {"file", "path", "delimiter", "skip", "skip_last"}.'
    )


def rows_in(value: Any, path: str = "") -> list[Row]:
    """Return the list at `path`, or else the value's only list, with each item as a dict."""
    value = _data_in(at(value, path))
    if isinstance(value, dict):
        lists = [key for key, part in value.items() if isinstance(part, list)]
        if len(lists) > 1:
            # A header such as ["id", "name"] often stands beside the rows.
            lists = [key for key in lists if all(isinstance(item, dict) for item in value[key])]
        # As in {"data": {"items": [...]}, "errors": []}, where the only list is the wrong one.
        if len(lists) != 1 or (not _has_rows(value[lists[0]]) and _hides_rows(value)):
            raise ValueError(f"Say with `path` where the rows are. The keys: {_some(value)}.")
        value = value[lists[0]]
    if not isinstance(value, list | None):
        raise ValueError(f"Expected rows, but got the {type(value).__name__} {value!r:.80}.")
    return [item if isinstance(item, dict) else {"value": item} for item in value or []]


def sign_of_more(value: Any, count: int | None) -> str | None:
    """Name the field that shows a result to have more than `count` rows: "total is 120"."""
    value = value if isinstance(value, str) and value.startswith("[") else _data_in(value)
    top = value if isinstance(value, dict) else {}
    fields = [
        (name, str(name).lower().replace("_", ""), item)
        for part in (top, *(child for child in top.values() if isinstance(child, dict)))
        for name, item in part.items()
    ]
    if any(
        item is False and word.startswith("has") and _MORE.match(word) for _, word, item in fields
    ):
        return None
    for name, word, item in fields:
        beyond = type(item) is int and count is not None and item > count and _TOTAL.fullmatch(word)
        if beyond or (item is True and _MORE.fullmatch(word)):
            return f"{name} is {item}"
        if item and _NEXT.fullmatch(word):
            return f"{name} is set"
    return None


def pick(value: Any, path: str, default: Any = None) -> Any:
    """Return the part at a dotted path such as "user.emails.0". A key with dots is tried first."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split(".") if path else ():
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return default
    return value


def at(value: Any, path: str) -> Any:
    """Like `pick`, but raise if the part is missing. The path may lead into data in a text."""
    if (found := pick(value, path, ...)) is ...:
        value = _data_in(value)
        found = pick(value, re.sub(r"^(result|content)\.", "", path), pick(value, path, ...))
    if found is ...:
        hint = f" The keys: {_some(value)}." if isinstance(value, dict) else ""
        raise ValueError(f'The result has nothing at "{path}".{hint}')
    return found


def require(rows: list[Row], fields: list[str]) -> None:
    """Raise for a field that no row has, since that is a typing mistake."""
    for name in fields:
        if rows and all(pick(row, name, ...) is ... for row in rows):
            raise ValueError(f'No row has the field "{name}". The fields: {_some(columns(rows))}.')


def columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=str)


def key_of(row: Row, fields: list[str], ignore_case: bool = False) -> tuple[str, ...] | None:
    """Return a row's key, or None if a part is missing or blank. 7, 7.0 and "7" are one key."""
    parts = []
    for name in fields:
        value = pick(row, name)
        if value is None or value == "":
            return None
        text = text_of(int(value) if isinstance(value, float) and value.is_integer() else value)
        text = normalize("NFC", text)  # macOS may store an accent as a character of its own.
        parts.append(text.strip().casefold() if ignore_case else text)
    return tuple(parts)


def alike(one: Any, other: Any) -> bool:
    """Compare two values as keys, so that a file's "7" equals a server's 7."""
    return one == other or key_of({"key": one}, ["key"]) == key_of({"key": other}, ["key"])


def save(file: str, text: str) -> str:
    """Write a workspace file atomically, and return its path."""
    target = Path(file)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return str(target.absolute())


def deliver(rows: list[Any], limit: int | None, save_to: str | None) -> Row:
    """Return a row skill's answer: the count, the first rows, and the file that has them all."""
    saved = {"file": save(save_to, json.dumps(rows, default=str))} if save_to else {}
    return {"count": len(rows), "rows": rows[:limit], **saved}


def _has_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _hides_rows(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else ()
    return any(_has_rows(part) or _hides_rows(part) for part in parts)


def _frame_rows(frame: Any) -> list[Row]:
    """Return the rows of a pandas frame or series. Its index counts unless it only numbers them."""
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    index = frame.index
    is_numbering = index.names == [None] and index.dtype.kind in "iu"
    frame = frame.reset_index(drop=is_numbering or set(index.names) <= set(frame.columns))
    labels = (label if isinstance(label, tuple) else [label] for label in frame.columns)
    names = ["_".join(filter(None, map(str, label))) for label in labels]
    _refuse_repeated(names)
    records = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [dict(zip(names, map(_frame_cell, cells), strict=True)) for cells in records]


def _frame_cell(cell: Any) -> Any:
    if isinstance(cell, str | int | float | list | dict | None):
        return cell
    if hasattr(cell, "total_seconds"):
        return cell.total_seconds()
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)


def _refuse_repeated(names: list[str]) -> None:
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        raise ValueError(f'The column "{twice[0]}" is there twice. Rename one.')


def _read(file: Path, layout: dict[str, Any]) -> Any:
    if not all(type(lines := layout.get(key, 0)) is int and lines >= 0 for key in _LAYOUT[1:]):
        raise ValueError('"skip" and "skip_last" are whole numbers, from 0.')
    data = file.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # What Excel saves as plain "CSV".
    match file.suffix.lower():
        case ".json":
            return _json(file, text, by_line=False)
        case ".jsonl" | ".ndjson":
            return _json(file, text, by_line=True)
        case ".csv":
            return _table(text, ",", **layout)
        case ".tsv":
            return _table(text, "\t", **layout)
    return _table(text, ",", **layout) if layout else text


def _json(file: Path, text: str, *, by_line: bool) -> Any:
    """Parse JSON or JSON Lines, or else whatever `decode` reads. An error names the line."""
    text, values = re.sub(r"\r\n?", "\n", text), []
    for before, part in enumerate(text.split("\n") if by_line else [text]):
        try:
            values += [json.loads(part)] if part.strip() or not by_line else []
        except json.JSONDecodeError as error:
            if (data := _data_in(text)) is not text:
                return data
            place = f"line {before + error.lineno}, column {error.colno}"
            raise ValueError(f"{file} is not valid JSON ({place}): {error.msg}.") from None
    return values if by_line else values[0]


def _data_in(value: Any) -> Any:
    """Decode a list or dict in a text, also under `result` or `content`; else return the value."""
    if isinstance(value, str):
        with suppress(ValueError):
            return data if isinstance(data := decode(value), list | dict) else value
    elif isinstance(value, dict) and not _hides_rows(value):
        for key in ("result", "content"):
            if isinstance(text := value.get(key), str) and (data := _data_in(text)) is not text:
                others = {name: part for name, part in value.items() if name != key}
                return others | (data if isinstance(data, dict) else {key: data})
    return value


def _table(
    text: str, usual: str, delimiter: str = "", skip: int = 0, skip_last: int = 0
) -> list[Row]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text.lstrip("\ufeff").rstrip("\x1a"), newline="").readlines()
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # As Excel names it.
        delimiter, skip = delimiter or declared[1], max(skip, 1)
    lines[:skip] = ["\n"] * len(lines[:skip])
    records = list(_records(lines, delimiter or _delimiter(lines, usual)))
    (_, header), *body = records[: max(len(records) - skip_last, 1)] or [(0, [])]
    if repeats := [line for line, cells in body if cells == header and len(header) > 1]:
        print(f"Note: line {repeats[0]} repeats the header, so it is left out.")
        body = [(line, cells) for line, cells in body if cells != header]
    if any(map(_is_number, header)) and not re.search(r"\b(19|20)\d\d\b", " ".join(header)):
        print(
            f"Note: the first line is taken as the header, though it has numbers: {_some(header)}"
        )
    if header and not header[0]:
        header[0] = "index"  # As pandas and R leave it unnamed.
    _check_widths(header, body)
    _refuse_repeated(header)
    if body and (label := next(filter(_FOOTER.fullmatch, body[-1][1][:2]), None)):
        print(f'Note: the last row, "{label}", may be a total. "skip_last": 1 leaves it out.')
    return [{name: cell for name, cell in zip_longest(header, cells) if name} for _, cells in body]


def _delimiter(lines: list[str], usual: str) -> str:
    """Find the character that splits the header, and gives the first rows as many cells."""
    start = list(islice(filter(str.strip, lines), 50))
    if usual == "\t" and any("\t" in line for line in start):
        return usual
    misfits = {}
    for candidate in ",;\t|":
        widths = [
            len(cells) for cells in csv.reader(start, delimiter=candidate, skipinitialspace=True)
        ]
        if widths and widths[0] > 1:
            misfits[candidate] = sum(width != widths[0] for width in widths)
    fitting = [candidate for candidate, count in misfits.items() if not count]
    if len(fitting) > 1 and len(start) > 1 and "\t" not in fitting:
        raise ValueError(
            f'The columns may be split by "{fitting[0]}" or by "{fitting[1]}". '
            'Say which: {"file": ..., "delimiter": ...}.'
        )
    if misfits:
        return min(misfits, key=lambda candidate: (misfits[candidate], candidate != "\t"))
    return max(",;\t", key="".join(start).count)  # One column, or a title that will be refused.


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the number of its first line."""
    reader, end = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for cells in reader:
        start, end = end, reader.line_num
        if end - start > 1 or end == len(lines):
            _check_quotes(lines[start:end], start + 1, delimiter, len(cells))
        if any(stripped := [cell.strip() for cell in cells]):
            yield start + 1, stripped


def _check_quotes(lines: list[str], first: int, delimiter: str, width: int) -> None:
    """Refuse a row in which a stray quote has swallowed what follows it."""
    unpadded = [re.sub(rf'" +(?={re.escape(delimiter)}|\s*$)', '"', line) for line in lines]
    try:
        if len(lines) > 1 or lines[0].count('"') % 2:
            list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(
            f'Line {first} opens a quote that is not closed. Close it, or write "" for a quote '
            "inside a quoted cell."
        ) from None
    if len(lines) > 1 and width > 1 and all(line.count(delimiter) == width - 1 for line in lines):
        print(f"Note: a quote makes one row of lines {first} to {first + len(lines) - 1}.")


def _check_widths(header: list[str], body: list[tuple[int, list[str]]]) -> None:
    """Refuse a row whose values may stand under the wrong headings."""
    width = max((index for index, name in enumerate(header, 1) if name), default=0)
    whole = [cells for _, cells in body if len(cells) >= width]
    usual = max(len(header), min(map(len, whole), default=0))  # Rows may all end in a delimiter.
    kinds = [{_is_number(row[at]) for row in whole[:200] if row[at]} for at in range(width)]
    for line, cells in body:
        if any(value and not name for name, value in zip_longest(header, cells)) or (
            len(cells) > usual and cells[width - 1]
        ):
            raise ValueError(
                f"Line {line} has a value under no heading. Quote a value that holds the "
                "delimiter. The first line must name every column, with no title above it, or else "
                f'set "skip" or "delimiter" beside "file". It is: {_some(header):.200}'
            )
        if len(cells) < width and (
            len(cells) == 1 < width - 1
            or any(cell and kinds[at] == {not _is_number(cell)} for at, cell in enumerate(cells))
        ):
            raise ValueError(
                f"Line {line} has {len(cells)} of {width} cells, and it is not clear which are "
                'missing. Complete it, or set "skip" for a title or "skip_last" for a footer.'
            )
    if short := [line for line, cells in body if len(cells) < width]:
        print(f"Note: too few cells on line {_some(short[:5])}. The last columns are None there.")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\W{0,3}\d[\d.,' ]*\W{0,2}", cell))


def _some(names: Any) -> str:
    return ", ".join(map(str, list(names)[:30])) or "none"
