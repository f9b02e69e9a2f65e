"""Parses what commands are given: scripts, standard input, JSON and NAME=VALUE pairs."""

import json
import math
import sys
from pathlib import Path

import click

from workbench.data_text import without_comments
from workbench.errors import WorkbenchError
from workbench.files import MAX_SCRIPT_MB, MB, read_bytes
from workbench.text import Json, decode

_JSON_HINT = """Write it like '{"name": "value"}', quotes included."""


def parse_args(pairs: tuple[str, ...]) -> Json:
    args = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise click.UsageError(f'--arg takes NAME=VALUE, not "{pair}".')
        try:
            args[name] = json.loads(text, parse_constant=str, parse_float=_finite)
        except (ValueError, RecursionError):
            args[name] = text
    return args


def _finite(text: str) -> float | str:
    """Parse a float, or keep the text if it overflows: a hash such as 12e4567 is not infinity."""
    return float(text) if math.isfinite(float(text)) else text


def parse_object(text: str, what: str) -> Json:
    """Parse a JSON object from the text, or from standard input for `-`. It may have comments."""
    try:
        value = _parse_json(read_input("-", limit_mb=64) if text == "-" else text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"Cannot read {what} as JSON: {error}. {_JSON_HINT}") from None
    if not isinstance(value, dict):
        raise click.UsageError(f"Give {what} as a JSON object. {_JSON_HINT}")
    return value


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:  # Removing comments is slow, and most input has none.
        return json.loads(without_comments(text))


def read_script(name: str) -> str:
    return read_input(name, limit_mb=MAX_SCRIPT_MB)


def read_input(name: str, *, limit_mb: int) -> str:
    source = "standard input" if name == "-" else name
    return decode(read_input_bytes(name, limit_mb=limit_mb), source)


def read_input_bytes(name: str, *, limit_mb: int) -> bytes:
    """Read a file, or standard input for `-`."""
    if name != "-":
        return read_bytes(Path(name), limit_mb=limit_mb)
    data = sys.stdin.buffer.read(limit_mb * MB + 1)
    if len(data) > limit_mb * MB:
        raise WorkbenchError(f"Standard input is larger than the limit of {limit_mb} MB.")
    return data
