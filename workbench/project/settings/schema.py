"""Validates settings against the dataclasses of `model`, and names the first mistake.

It uses pydantic's core directly, which imports in a third of the time that pydantic does.
"""

import re
from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from typing import Any

from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from workbench.errors import ConfigError
from workbench.project.settings.model import BUILT_IN_KINDS, PrivacyMode, PrivacySettings, Settings
from workbench.text import Json, did_you_mean

VERSION = 1

_LABEL = re.compile(r"[A-Za-z][A-Za-z0-9_ -]{0,39}")
_HOST = re.compile(r"(?:[\w*-]+(?:\.[\w*-]+)*\.?|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?")
_TABLES: dict[str, Any] = {
    name: type(table) for name, table in vars(Settings()).items() if is_dataclass(table)
}
KEYS = {name: [field.name for field in fields(table)] for name, table in _TABLES.items()}


def validate_settings(document: Json, source: str) -> Settings:
    version = document.pop("version", VERSION)
    if type(version) is not int or version < 1:
        raise ConfigError(f"{source}: version must be {VERSION}, with no quotes.")
    if version > VERSION:
        raise ConfigError(f"{source} is for a newer mcp-workbench (version {version}). Upgrade.")
    try:
        settings = Settings(**_VALIDATOR.validate_python(document))
    except ValidationError as error:
        raise ConfigError(f"{source}: {_describe(error.errors()[0])}") from None
    _check_skipped_kinds(settings.privacy, source)
    return settings


def _check_skipped_kinds(privacy: PrivacySettings, source: str) -> None:
    known = dict.fromkeys([*BUILT_IN_KINDS, *privacy.patterns, *privacy.fields.values()])
    for kind in privacy.skip:
        if kind not in known:
            raise ConfigError(
                f'{source}: [privacy] skip has the unknown kind "{kind:.40}".'
                f"{did_you_mean(kind, known)} The kinds are {', '.join(known)}."
            )


def _describe(error: ErrorDetails) -> str:
    value, message = error["input"], error["msg"].removeprefix("Value error, ")
    match error["type"], error["loc"]:
        case "extra_forbidden", (str(table),):
            return f'"{table}" is not a table.{_suggest(table, [*KEYS, "env", "aliases"])}'
        case "extra_forbidden", (str(table), str(key)):
            return f'[{table}] has no key "{key}".{_suggest(key, KEYS[table])}'
        case _, (table,):
            return f"{table} must be a table. Start it with [{table}]."
        case _, ("aliases", key, "[key]"):
            return f"[aliases] {key!r} cannot be a server's name."
        case _, (table, key, "[key]"):
            return f"[{table}] {key!r} cannot be a variable's name."
        case "number", _:
            hint = " Write it with no quotes or unit." if isinstance(value, str) else ""
            message = f"{message}, not {value!r:.40}.{hint}"
    return f"[{error['loc'][0]}] {error['loc'][1]} {message}"


def _suggest(key: str, known: list[str]) -> str:
    if tables := [f"[{table}]" for table, keys in KEYS.items() if key in keys]:
        return f" It belongs under {' or '.join(tables)}."
    return did_you_mean(key, known) or f" Choose from: {', '.join(known)}."


def _table(name: str) -> CoreSchema:
    keys = {field.name: _value(name, field) for field in fields(_TABLES[name])}
    return _then(_only(keys), lambda values: _TABLES[name](**values))


def _value(table: str, field: Field[Any]) -> CoreSchema:
    if "range" not in field.metadata:
        return _BY_KEY.get(f"{table}.{field.name}") or _BY_TYPE[field.type]
    low, high = field.metadata["range"]
    kind = "a whole number" if field.type is int else "a number"
    number = core.float_schema(ge=low, le=high, strict=True)
    # An integral value becomes an int, so that 30 is not shown as 30.0.
    narrowed = _then(number, lambda value: int(value) if value.is_integer() else value)
    schema = core.chain_schema([narrowed, core.int_schema()]) if field.type is int else narrowed
    return _must_be(f"{kind} from {low:,} to {high:,}", schema, "number")


def _only(keys: dict[str, CoreSchema]) -> CoreSchema:
    optional = {key: core.typed_dict_field(value, required=False) for key, value in keys.items()}
    return core.typed_dict_schema(optional, extra_behavior="forbid")


def _then(schema: CoreSchema, convert: Callable[[Any], Any]) -> CoreSchema:
    return core.no_info_after_validator_function(convert, schema)


def _must_be(description: str, schema: CoreSchema, error_type: str = "type") -> CoreSchema:
    return core.custom_error_schema(
        schema, error_type, custom_error_message=f"must be {description}"
    )


def _hosts(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        host = _HOST.fullmatch(text)
        if not host or not 0 < int(host[1] or 1) < 65536:
            raise ValueError('takes hosts, such as "example.com" or "localhost:8080", and no URLs.')
    return tuple(map(str.lower, texts))


def _mode(value: Any) -> PrivacyMode:
    try:
        return PrivacyMode(str(value).strip().lower())
    except ValueError:
        hint = did_you_mean(str(value), PrivacyMode)
        raise ValueError(f'must be "off", "output" or "strict".{hint}') from None


def _label(label: str) -> str:
    if not _LABEL.fullmatch(label):
        raise ValueError(f'has the label "{label}". Use letters, digits and _, such as "BADGE".')
    return _kind(label)


def _kind(label: str) -> str:
    return re.sub("[ -]", "_", label.upper())


def _patterns(by_label: dict[str, str]) -> dict[str, str]:
    for label, pattern in by_label.items():
        try:
            matches_empty = re.compile(pattern).fullmatch("")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"has a bad regular expression for {label}: {error}.") from None
        if matches_empty:
            raise ValueError(f"has a regular expression for {label} that matches empty text.")
    patterns = {_label(label): pattern for label, pattern in by_label.items()}
    if len(patterns) < len(by_label):
        raise ValueError("has two labels that read the same. Rename one.")
    return patterns


def _variable(value: Any) -> str:
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ValueError("must be text, a number, true or false.")
    return str(value).lower() if isinstance(value, bool) else str(value)


_TEXT = core.str_schema(strip_whitespace=True, min_length=1)
_TEXTS = _then(
    _must_be('a list of texts, such as ["a", "b"].', core.list_schema(_TEXT)),
    lambda texts: tuple(dict.fromkeys(texts)),
)
_PAIRS = _must_be('a table of name = "text".', core.dict_schema(values_schema=core.str_schema()))
_BY_TYPE: dict[Any, CoreSchema] = {
    str: _must_be("text in quotes.", _TEXT),
    bool: _must_be("true or false.", core.bool_schema(strict=True)),
    tuple[str, ...]: _TEXTS,
}
_BY_KEY: dict[str, CoreSchema] = {
    "network.allow": _then(_TEXTS, _hosts),
    "privacy.mode": _then(core.any_schema(), _mode),
    "privacy.patterns": _then(_PAIRS, _patterns),
    "privacy.fields": _then(_PAIRS, lambda labels: {k: _label(v) for k, v in labels.items()}),
    "privacy.skip": _then(_TEXTS, lambda labels: tuple(dict.fromkeys(map(_kind, labels)))),
}
_ENV = core.dict_schema(
    core.str_schema(pattern=r"^[^=\x00]+$"), _then(core.any_schema(), _variable)
)
_ALIASES = core.dict_schema(_TEXT, _must_be("a server's name in quotes.", _TEXT))
_VALIDATOR = SchemaValidator(
    _only({name: _table(name) for name in KEYS} | {"env": _ENV, "aliases": _ALIASES})
)
