"""Answers an SQL query over tool results, in an in-memory SQLite database.

SQLite reads "1,250.50" as 1, and sorts "9" after "100". So a column of text that the query uses as
numbers is converted first, or refused. Any other text stays as it was written.
"""

import re
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from skills import fan_out, load_rows, read_numbers

# A leading zero, or more digits than a float holds, marks a code and not an amount.
_NUMERAL = re.compile(r"-?(?!(\.?[0-9]){16})(0|[1-9][0-9]*)(\.[0-9]+)?")
_DIGITS = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]*(%|[kKM]| [^\W\d]{1,3})")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
_CODE_NAME = re.compile(r"(.*[\W_])?(id|code|sku|zip|postcode|phone|version|release|section)")
_BLANK = (None, "", "-", "n/a", "N/A", "NA", "NaN", "null", "NULL")
_TOKEN = re.compile(
    r"""--.*|/\*[\s\S]*?\*/|('(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]"""
    r"|\d[\d.]*|[?:@$]?\w+|->>?|\|\||[<>=!]+|\S)"
)
_TEXT_FUNCTIONS = ("replace", "substr", "substring", "instr", "length", "ltrim", "rtrim")
_SUMS = ("sum", "total", "avg")
_PASS_ON = ("coalesce", "ifnull", "nullif", "iif", "trim", "lag", "lead")  # Give back an argument.
_KEYWORDS = (
    "select",
    "distinct",
    "where",
    "and",
    "or",
    "not",
    "on",
    "by",
    "when",
    "then",
    "else",
    "having",
)


class Use(IntEnum):
    """The most that a query does with a column."""

    NONE = 0
    MATCH = 1  # Tests it for equality with a number.
    CAST = 2
    ORDER = 3  # Sorts or compares it, which also makes sense for text.
    ARITHMETIC = 4


class Usage(NamedTuple):
    """What a query does. Names and words are in lower case."""

    words: set[str]
    literals: set[str]  # Its strings and parameters.
    uses: dict[str, Use]
    as_text: set[str]  # The names that it gives to a text function or to LIKE.
    aliases: set[str]  # The names that it defines.


_FUNCTIONS = dict.fromkeys((*_SUMS, "round", "abs", "ceil", "floor", "sqrt", "pow"), Use.ARITHMETIC)
_FUNCTIONS |= {"min": Use.ORDER, "max": Use.ORDER, "cast": Use.CAST}


async def run(
    *,
    sql: str,
    tables: dict[str, Any],
    parameters: list[Any] | dict[str, Any] | None = None,
    limit: int | None = 50,
    save_to: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> dict[str, Any]:
    loaded = await fan_out.each(lambda source: load_rows.run(source=source), list(tables.values()))
    data = dict(zip(tables, loaded, strict=True))
    fields = {name: load_rows.columns(rows) or ["value"] for name, rows in data.items()}
    parameters = parameters or []
    try:
        results = _result_names(sql, parameters, fields)
        usage = _usage(sql, parameters, results)
        is_summed = usage.words & {*_SUMS} and not usage.words & {"where", "case"}  # In whole.
        with closing(_connect()) as db:
            for table, rows in data.items():
                columns = {}
                for field, name in zip(fields[table], _distinct(fields[table]), strict=True):
                    values = [row.get(field) for row in rows]
                    columns[name] = _column(values, name, usage, decimal, tables[table])
                    if is_summed and usage.uses[name.lower()] is Use.ARITHMETIC:
                        numbers = [_amount(cell) for cell in columns[name][1]]
                        read_numbers.refuse_total_row(rows, numbers, name)
                _create(db, table, columns)
            db.execute("PRAGMA query_only = ON")
            rows = [dict(zip(results, row, strict=True)) for row in db.execute(sql, parameters)]
            if usage.words & {*_SUMS}:
                _refuse_sums_of_text(db, sql, parameters)
    except sqlite3.Error as error:
        layout = "; ".join(
            f"{name}({', '.join(_distinct(fields[name]))})"
            if data[name]
            else f"{name}, which is empty and has no columns"
            for name in data
        )
        raise ValueError(f"{error}. The tables: {layout[:1000]}") from None
    return load_rows.deliver(rows, limit, save_to)


def _connect() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    # Otherwise SQLite takes a misspelt "column" for a string, and answers wrongly.
    db.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
    return db


def _create(db: sqlite3.Connection, table: str, columns: dict[str, tuple[str, list[Any]]]) -> None:
    declared = (f"{_quoted(name)} {kind}" for name, (kind, _) in columns.items())
    db.execute(f"CREATE TABLE {_quoted(table)} ({', '.join(declared)})")
    db.executemany(
        f"INSERT INTO {_quoted(table)} VALUES ({', '.join('?' * len(columns))})",
        zip(*(cells for _, cells in columns.values()), strict=True),
    )


def _result_names(sql: str, parameters: Any, fields: dict[str, list[str]]) -> list[str]:
    """Return the names of the query's columns, from a run on empty tables."""
    with closing(_connect()) as db:
        for table, names in fields.items():
            _create(db, table, {name: ("", []) for name in _distinct(names)})
        db.execute("PRAGMA query_only = ON")
        return _distinct([column[0] for column in db.execute(sql, parameters).description or ()])


def _column(
    values: list[Any], name: str, usage: Usage, decimal: str | None, source: Any
) -> tuple[str, list[Any]]:
    """Return a column's SQL type and its cells, converted if the query uses them as numbers."""
    cells, use = [_cell(value) for value in values], usage.uses[name.lower()]
    given = [cell for cell in cells if cell not in _BLANK]
    texts = {cell for cell in given if isinstance(cell, str)}
    as_text = "TEXT" if all(isinstance(cell, str | None) for cell in cells) else "", cells
    is_plain = bool(given) and all(map(_NUMERAL.fullmatch, texts))
    is_code = _CODE_NAME.fullmatch(name.lower()) or any(map(_CODE.fullmatch, texts))
    if use is not Use.ARITHMETIC:
        if is_plain:  # "1.10" may be a version, and another one than "1.1".
            loses_zero = is_code and any(re.search(r"\.\d+0$", text) for text in texts)
            if loses_zero or (not use and len(set(map(float, texts))) < len(texts)):
                return as_text
        elif not use or is_code or not _mostly_amounts(given, use):
            return as_text
    if not texts or (is_plain and not decimal and not any(text[-4:-3] == "." for text in texts)):
        whole = not any(isinstance(cell, float) or "." in str(cell) for cell in given)
        return _type(whole), [None if cell in _BLANK else cell for cell in cells]
    as_written = f" To order it as text, write {_quoted(name)} || ''." * (use is Use.ORDER)
    # The query deals with a word that it names, as in `WHERE amount != 'TBD'`.
    named = {text for text in texts & usage.literals if not any(map(str.isdigit, text))}
    if name.lower() in usage.as_text and not all(map(_DIGITS.fullmatch, texts - named)):
        if name.lower() in usage.aliases or use is Use.MATCH:  # As in `replace(a, ...) AS a`.
            return as_text
        raise ValueError(
            f'The query uses "{name}" both as text and as numbers. Use it in one way: amounts '
            f"such as 1,250.50 and $5 are read without any cleaning.{as_written}"
        )
    try:
        mark = decimal or read_numbers.decimal_mark(cells, source)
        numbers = read_numbers.read([None if cell in named else cell for cell in cells], name, mark)
    except ValueError as error:
        if use <= Use.MATCH:
            return as_text
        raise ValueError(f"{error}{as_written}") from None
    whole = not any(isinstance(cell, float) for cell in given) and all(
        number is None or (number.as_tuple().exponent == 0 and abs(number) < 2**63)
        for number in numbers
    )
    convert = int if whole else float
    return _type(whole), [
        cell if cell in named else None if number is None else convert(number)
        for cell, number in zip(cells, numbers, strict=True)
    ]


def _amount(cell: Any) -> Any:
    """Return a converted cell's value. A plain numeral is still text, which SQLite converts."""
    return 0 if isinstance(cell, str) and not _NUMERAL.fullmatch(cell) else cell


def _type(whole: bool) -> str:
    # NUMERIC would make 7 of 7.0, and so turn a division into one of integers.
    return "INTEGER" if whole else "REAL"


def _mostly_amounts(cells: list[Any], use: Use) -> bool:
    """Return whether half are numbers, or have a unit that SQLite would misread in this use."""

    def is_amount(cell: Any) -> bool:
        has_unit = _WITH_UNIT.fullmatch(str(cell)) and (use is Use.ORDER or "," in cell)
        return bool(has_unit or read_numbers.parse(cell).readings)

    return 0 < len(cells) <= 2 * sum(map(is_amount, cells))


def _usage(sql: str, parameters: Any, results: list[str]) -> Usage:
    """Read from the query's words what it does with each name, itself or through an alias."""
    written = list(filter(None, _TOKEN.findall(sql)))
    given = list(parameters.values() if isinstance(parameters, dict) else parameters)
    literals = [token[1:-1] for token in written if token[0] == "'"] + list(map(str, given))
    tokens = [token.lower() for token in written]
    usage = Usage(set(tokens), set(literals), defaultdict(lambda: Use.NONE), set(), set())
    if any(type(value) in (int, float) for value in given):
        tokens = ["0" if token[0] in "?:@$" else token for token in tokens]
    tokens = ["", "", "(", *tokens, ")", "", ""]
    around, closers = _brackets(tokens)
    uses, renamed = usage.uses, []
    for at in around:
        name = _unquoted(tokens[at])
        if around[at][1] and name.isdigit() and tokens[at - 1] in ("by", ","):
            name = "".join(results[int(name) - 1 : int(name)]).lower()
        elif not _is_name(tokens[at]) or tokens[at + 1] in ("(", "."):
            continue
        first, last = at - 2 * (tokens[at - 1] == "."), at
        if _is_alias(tokens, at):
            usage.aliases.add(name)
            continue
        is_matched = {"like", "glob"} & {*tokens[at + 1 : at + 3]}
        if is_matched or tokens[around[at][0] - 1] in _TEXT_FUNCTIONS:
            usage.as_text.add(name)
        while last in around:  # Outwards, through brackets that pass the value on.
            opener, is_sorted = around[last]
            use = _use_beside(tokens, first, last)
            alias = last + 1 + (tokens[last + 1] == "as")
            if use is None and _is_alias(tokens, alias):
                renamed.append((name, _unquoted(tokens[alias])))
            if use is None:
                use = Use.ORDER if is_sorted else _FUNCTIONS.get(tokens[opener - 1])
            if use is not None:
                uses[name] = max(uses[name], use)
                break
            is_call = tokens[opener - 1].isidentifier() and tokens[opener - 1] not in _KEYWORDS
            if is_call and tokens[opener - 1] not in _PASS_ON:
                break
            first, last = opener - is_call, closers[opener]
    for name, alias in renamed[::-1] + renamed:
        uses[name] = max(uses[name], uses[alias])
    return usage


def _brackets(tokens: list[str]) -> tuple[dict[int, tuple[int, bool]], dict[int, int]]:
    """Return each token's bracket and whether it is in an ORDER BY, and each bracket's end."""
    opened, around, closers, sorting = [], {}, {}, [False]
    for at, token in enumerate(tokens):
        if token == "(":
            opened.append(at)
            sorting.append(False)
        elif token == ")":
            closers[opened.pop()] = at
            sorting.pop()
        elif token in ("order", "limit", "rows", "range"):
            sorting[-1] = token == "order"
        if token != "(" and opened:
            around[at] = opened[-1], sorting[-1]
    return around, closers


def _is_name(token: str) -> bool:
    is_word = token.isidentifier() and token not in (*_KEYWORDS, "case", "end", "asc", "desc")
    return is_word or token.startswith(('"', "`", "["))


def _is_alias(tokens: list[str], at: int) -> bool:
    before = tokens[at - 1]
    follows_value = before not in _KEYWORDS and (before[-1:].isalnum() or before[-1:] in ')"')
    ends_item = tokens[at + 1] in (",", "from")
    return _is_name(tokens[at]) and (before == "as" or (follows_value and ends_item))


def _use_beside(tokens: list[str], first: int, last: int) -> Use | None:
    """Return what the operators beside an expression do with it, or None if they pass it on."""
    before, after = tokens[first - 1], tokens[last + 1]
    if {before, after} & {"||", "->", "->>"} or tokens[last + 1 : last + 3] == ["as", "text"]:
        return Use.NONE
    is_star = before == "*" and tokens[first - 2] in ("select", "distinct", ",", ".")
    if {before, after} & {"+", "-", "*", "/", "%"} and not is_star:
        return Use.ARITHMETIC
    for operator, other in ((after, tokens[last + 2 : last + 4]), (before, [tokens[first - 2]])):
        operand = next((token for token in other if token not in ("(", "-")), "")[:1]
        if operator in ("<", ">", "<=", ">=", "between"):
            return Use.ORDER
        if operator in ("=", "==", "!=", "<>", "in"):
            return Use.MATCH if operand.isdigit() else Use.NONE
    tests = after in ("like", "glob", "is", "not", "when", "then", "isnull", "notnull")
    return Use.NONE if tests or before in ("from", "join") else None


def _refuse_sums_of_text(db: sqlite3.Connection, sql: str, parameters: Any) -> None:
    """Run the query again, to catch text that reaches a sum in a way `_usage` cannot follow."""
    texts: list[str] = []

    class Watcher:
        def step(self, value: Any) -> None:
            if isinstance(value, str) and not read_numbers.is_blank(value):
                try:
                    float(value)
                except ValueError:
                    texts.append(value)

        def value(self, *_: Any) -> int:
            return 1

        finalize = inverse = value

    for name in _SUMS:
        db.create_window_function(name, 1, Watcher)
    with suppress(sqlite3.Error):  # The first run has shown that the query is sound.
        db.execute(sql, parameters).fetchall()
    if texts:
        raise ValueError(
            f'The query adds up the text "{texts[0]:.80}", which SQLite would misread. '
            "Add up its column directly, or convert it with read-numbers first."
        )


def _unquoted(token: str) -> str:
    return token[1:-1].replace('""', '"') if token[:1] in ('"', "`", "[") else token


def _quoted(name: str) -> str:
    return '"' + name.replace("\0", "").replace('"', '""') + '"'


def _distinct(names: list[str]) -> list[str]:
    """Number the repeated names: SQL ignores their case, and a join may give "id" twice."""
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
