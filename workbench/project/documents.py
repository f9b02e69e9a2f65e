"""Reads config files and parses TOML and JSONC. No error quotes the text: it may be secret."""

import json
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from workbench.errors import ConfigError, WorkbenchError
from workbench.files import read_text
from workbench.text import Json

T = TypeVar("T")

# Each pattern is searched for in the line where the parser stopped, without its valid strings.
_HINTS = {
    r"^\s*(```|~~~)": "Remove the Markdown fence, and the one that closes it.",
    r"^(<{7}|={7}|>{7})": "Resolve the merge conflict.",
    "[\u201c\u201d\u201e\u2018\u2019]": 'Replace the curly quotes with plain ones (").',
    "[\u00a0\u2000-\u200b\u202f\u3000]": "Retype the spaces in that line: one is no plain space.",
    r'"[^"]*\\': "Write each backslash twice, or use /.",
    r"\b(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
}
_JSON_HINTS = {  # By the character at which the parser stopped.
    "'": " Use double quotes.",
    ":": " Check that the whole file is between { and }.",
    "": " The file ends before every bracket is closed.",
}
_STRING = re.compile(r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')

_MAX_NESTING = 200
# tomllib's time and memory grow with the square of a key's parts, and it keeps 1 KB for each part.
_MAX_KEY_PARTS = 64
_MAX_DOTS = 50_000
_TOML_TEXT = re.compile(  # A string, closed or not, or a comment.
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|#.*?$'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?",
    re.DOTALL | re.MULTILINE,
)
_DEEP_KEY = re.compile(rf"\.(?:[\w \t-]*+\.){{{_MAX_KEY_PARTS - 1}}}")


def read_config(path: Path, *, limit_mb: int, named: bool = False) -> str:
    """Read a config file. Only one that the user `named` may be a pipe, since reading can block."""
    try:
        if not named and path.exists() and not path.is_file():
            raise ConfigError(f"{path} is not a regular file.")
        return read_text(path, limit_mb=limit_mb)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except WorkbenchError as error:
        raise ConfigError(str(error)) from None


def as_document(data: Mapping[str, Any], source: str) -> Json:
    """Deep-copy a Python mapping into the plain types that parsing a file would give."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError(f"it holds a value of type {type(value).__name__}")

    if not isinstance(data, Mapping):
        raise ConfigError(f"{source} must be a dict, not {type(data).__name__}.")
    try:
        return dict(json.loads(json.dumps(data, default=plain)))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{source} must hold only JSON values: {error}.") from None


def as_number(value: Any) -> float:
    """Read a config's number, quoted or not. Anything else gives 0."""
    try:
        number = float(str(value))
    except ValueError:
        return 0
    return number if math.isfinite(number) else 0


def parse_toml(text: str, source: str) -> Json:
    import tomllib

    if text.count(".") >= _MAX_KEY_PARTS:
        bare = _TOML_TEXT.sub("", text)
        if bare.count(".") > _MAX_DOTS or _DEEP_KEY.search(bare):
            raise ConfigError(
                f"{source} has a key of more than {_MAX_KEY_PARTS} dotted parts, or more than "
                f"{_MAX_DOTS:,} parts in all."
            )
    try:
        return _shallow(tomllib.loads(text), source)
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError as error:
        hint = _hint(text, int(at[1])) if (at := re.search(r"at line (\d+)", str(error))) else ""
        raise ConfigError(f"{source} is not valid TOML: {error}.{hint}") from None


def parse_jsonc(text: str, source: str) -> Any:
    """Parse JSON that may have comments and trailing commas. An empty document gives `{}`."""
    return _shallow(_parse_jsonc(text, source), source)


def _parse_jsonc(text: str, source: str) -> Any:
    # RapidJSON refuses lone surrogates, which agents' histories and skills' recordings can hold.
    with suppress(ValueError, RecursionError):
        return json.loads(text or "{}")
    import rapidjson

    try:
        return rapidjson.loads(
            text, parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
        )
    except (ValueError, RecursionError) as error:
        syntax = re.match(r"Parse error at offset (\d+): (.*)", str(error))
        if not syntax or isinstance(error, RecursionError):
            raise ConfigError(f"{source} is nested too deeply, or holds a huge number.") from None
    before = text.encode()[: int(syntax[1])].decode(errors="ignore")
    if syntax[2] == "The document is empty.":  # It holds only comments.
        return {}
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    hint = _hint(text, line) or _JSON_HINTS.get(text[len(before) :][:1], "")
    raise ConfigError(
        f"{source} is not valid JSON (line {line}, column {column}): {syntax[2]}{hint}"
    )


def _shallow(document: T, source: str) -> T:
    """Refuse a document that the parser took, but that recursive code would fail on later."""
    level: list[Any] = [document]
    for _ in range(_MAX_NESTING + 1):
        if not (level := [item for item in level if isinstance(item, dict | list)]):
            return document
        level = [*chain(*(item.values() if isinstance(item, dict) else item for item in level))]
    raise _too_deep(source)


def _too_deep(source: str) -> ConfigError:
    return ConfigError(f"{source} is nested too deeply: the limit is {_MAX_NESTING} levels.")


def _hint(text: str, line: int) -> str:
    """Name a common mistake in that line, in a sentence with a leading space; "" if none."""
    bare = _STRING.sub("", "".join(text.split("\n")[line - 1 : line])[:10_000])
    return next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, bare)), "")
