"""Turns any Python value into JSON data."""

import base64
import dataclasses
import datetime
import decimal
import enum
import fractions
import io
import itertools
import json
import math
import os
import sqlite3
import sys
import types
import uuid
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any

DEEPEST = 100
_MOST_BITS = 14_000  # Python's JSON readers refuse an integer of more than 4,300 digits.
_MOST_DRAINED = 1_000_000
_PLAIN = frozenset({str, bool, type(None)})
_SEQUENCES = (list, tuple, deque)


@dataclasses.dataclass(frozen=True, repr=False)
class Blob:
    """An image, a sound or another binary block of a result."""

    data: bytes
    mime_type: str

    def __repr__(self) -> str:
        return f"<Blob {self.mime_type}, {len(self.data):,} bytes>"


class Unsendable(ValueError):
    pass


class _Converter:
    def __init__(self, *, strict: bool, consume: bool = True) -> None:
        self._consume = consume
        self._strict = strict
        self._open: set[int] = set()

    def convert(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is int:
            return value if value.bit_length() < _MOST_BITS else _digits(value)
        if kind is float:
            return value if math.isfinite(value) else self._instead(json.dumps(value))
        identity = id(value)
        if identity in self._open:
            return self._instead("<cycle>")
        if len(self._open) >= DEEPEST:
            return self._instead("<nested too deeply>")
        self._open.add(identity)
        try:
            return self._compound(value)
        finally:
            self._open.remove(identity)

    def _compound(self, value: Any) -> Any:
        convert = self.convert
        if type(value) is dict or isinstance(value, Mapping):
            made: dict[str, Any] = {}
            for key, item in value.items():
                name = key if type(key) is str else self._key(key, value, made)
                made[name] = item if type(item) is str else convert(item)
            return made
        if isinstance(value, _SEQUENCES):
            return [convert(item) for item in value]
        if isinstance(value, Set) and not isinstance(value, _VIEWS):
            return [convert(item) for item in _in_order(value)]
        return convert(self._simpler(value))

    def _simpler(self, value: Any) -> Any:
        match value:
            case Blob():
                data = base64.b64encode(value.data).decode()
                blob = {"type": "blob", "mime_type": value.mime_type, "data": data}
                return data if self._strict else blob
            case enum.Enum():
                return value.value
            case str():
                return str.__str__(value)
            case int():
                return int.__int__(value)
            case float():
                return float.__float__(value)
            case bytes() | bytearray() | memoryview():
                return self._bytes(bytes(value))
            case datetime.date() | datetime.time():
                return value.isoformat()
            case datetime.timedelta():
                return value.total_seconds()
            case decimal.Decimal() | fractions.Fraction() | uuid.UUID() | complex():
                return str(value)
            case os.PathLike():
                return os.fsdecode(value)
            case BaseException():
                return f"{type(value).__name__}: {value}"
            case sqlite3.Row():
                return dict(value)
            case types.SimpleNamespace():
                return vars(value)
            case type():
                pass
            case _ if dataclasses.is_dataclass(value):
                return {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
            case Collection():
                return self._drained(value)
            case Iterator() if self._consume and not isinstance(value, io.IOBase):
                return self._drained(value)
        return self._instead(describe(value))

    def _drained(self, source: Collection[Any] | Iterator[Any]) -> list[Any]:
        items = list(itertools.islice(source, _MOST_DRAINED + 1))
        if len(items) > _MOST_DRAINED:
            items[-1] = self._instead("<more items left out>")
        return items

    def _bytes(self, data: bytes) -> Any:
        try:
            return data.decode()
        except UnicodeDecodeError:
            text = base64.b64encode(data).decode()
            return text if self._strict else {"base64": text}

    def _key(self, key: Any, whole: Mapping[Any, Any], made: Mapping[str, Any]) -> str:
        """Keys that differ may read alike, as 1 and "1" do; neither item is dropped."""
        converted = self.convert(key)
        name = converted if isinstance(converted, str) else json.dumps(converted)
        while name in made or (isinstance(whole, dict) and name != key and name in whole):
            name = self._instead(f"{name} (item {len(made) + 1})")
        return name

    def _instead(self, text: str) -> str:
        if self._strict:
            raise Unsendable(f"{text[:80]} cannot be sent as JSON")
        return text


_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.items()))


def _in_order(items: Set[Any]) -> list[Any]:
    """A set's own order differs between builds."""
    try:
        return sorted(items)
    except (TypeError, ArithmeticError):
        return sorted(items, key=describe)


def _digits(number: int) -> str:
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return str(number)
    finally:
        sys.set_int_max_str_digits(limit)


def describe(value: Any) -> str:
    """A repr that cannot fail, and holds no address that would differ in a replay."""
    if type(value).__repr__ is vars(object)["__repr__"]:
        return f"<{type(value).__name__} object>"
    if isinstance(value, types.FunctionType):
        return f"<function {value.__qualname__}>"
    if isinstance(value, types.GeneratorType):
        return f"<generator {value.__qualname__}>"
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__} object; its repr raised {type(error).__name__}>"


def as_value(value: Any, *, consume: bool = True) -> Any:
    """For a script's value: what JSON cannot hold becomes a description of it.

    With `consume`, an iterator is run to its end to give a list.
    """
    return _Converter(strict=False, consume=consume).convert(value)


def as_arguments(value: Any) -> Any:
    """For a tool's arguments: what JSON cannot hold raises `Unsendable`."""
    return _Converter(strict=True).convert(value)
