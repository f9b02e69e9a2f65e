"""Edits one entry of an agent's config file, keeping the rest as it is."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.agents.jsonc_edits import Keys, with_member, without_member
from workbench.errors import ConfigError
from workbench.project.documents import read_config
from workbench.servers.config.dialects import parse_document
from workbench.servers.config.loader import LIMIT_MB
from workbench.text import Json, encode_like

_TOML_HEADER = re.compile(r"\s*\[")


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    original: bytes | None  # None where there was no file.
    text: str

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        if not path.exists():
            return cls(path, None, "")
        text = read_config(path, limit_mb=LIMIT_MB)
        return cls(path, path.read_bytes(), text)

    def document(self) -> Json:
        return parse_document(self.text, self.path, str(self.path))

    def encoded(self) -> bytes:
        return encode_like(self.original or b"", self.text)

    def changed(self, keys: Keys, value: Any) -> "ConfigFile":
        """Return the file with one entry set, or removed if None. Parsing checks the edit."""
        expected = self.document()
        _put(expected, keys, value)
        edits = (_toml_by_lines, _toml) if self.path.suffix == ".toml" else (_jsonc,)
        for edit in edits:
            with suppress(ConfigError, ValueError):
                edited = replace(self, text=edit(self.text, keys, value))
                if _canonical(edited.document(), keys) == _canonical(expected, keys):
                    return edited
        raise ConfigError(f'{self.path}: cannot edit "{keys[-1]}" safely. Change it yourself.')

    def updated(self, wanted: Json) -> "ConfigFile":
        """Return the file with this content, by editing only the values that differ."""
        file = self
        for keys, value in _differences(self.document(), wanted):
            file = file.changed(keys, value)
        return file


def _differences(old: Json, new: Json, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, (*keys, key))
        elif before != after:
            yield (*keys, key), after


def _put(table: Any, keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    if value is None:
        table.pop(keys[-1], None)
    else:
        table[keys[-1]] = value


def _canonical(document: Json, keys: Keys) -> str:
    # TOML drops a table along with its last entry.
    return json.dumps(
        document | {keys[0]: document.get(keys[0]) or {}}, sort_keys=True, default=str
    )


def _jsonc(text: str, keys: Keys, value: Any) -> str:
    return without_member(text, keys) if value is None else with_member(text, keys, value)


def _toml_by_lines(text: str, keys: Keys, value: Any) -> str:
    """Edit an entry that is a table of its own. tomlkit would drop the comments after it."""
    import tomlkit

    kept, inside = [], False
    for line in text.splitlines(keepends=True):
        if _TOML_HEADER.match(line):
            with suppress(tomllib.TOMLDecodeError):
                inside = keys[-1] in tomllib.loads(line).get(keys[0], {})
        if not inside or line.lstrip().startswith("#"):
            kept.append(line)
    rest = "".join(kept)
    if value is None:
        return rest
    return f"{rest.rstrip()}\n\n{tomlkit.dumps({keys[0]: {keys[-1]: value}})}".lstrip()


def _toml(text: str, keys: Keys, value: Any) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    _put(document, keys, value)
    return tomlkit.dumps(document)
