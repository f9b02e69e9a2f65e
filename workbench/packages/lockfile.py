"""Reads and writes `mcp-workbench-packages.txt`, one pinned wheel a line. It is untrusted."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import ConfigError
from workbench.project.documents import read_config
from workbench.project.folders import user_cache

VERSION = 1
_HEADER = f"# mcp-workbench packages, format {VERSION}. Change it with `mcp-workbench packages`.\n"
_FORMAT = re.compile(r"#\s*mcp-workbench packages, format (\d{1,9})")
_PIN = re.compile(
    r"([a-z0-9][\w.-]*)\s*==\s*([0-9][\w.!+-]*)\s+--hash[= ]sha256:([0-9a-f]{64})\s*(?:#(.*))?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    sha256: str
    added: str = ""  # The requirement that the user gave; empty for a dependency.
    via: tuple[str, ...] = ()  # The packages that need it.
    file: str = ""  # The wheel's path, where it lies in the project.


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_pins(path: Path) -> dict[str, Pin]:
    pins: dict[str, Pin] = {}
    text = read_config(path, limit_mb=1) if path.exists() else ""
    if (stated := _FORMAT.search(text)) and int(stated[1]) > VERSION:
        raise ConfigError(f"{path.name} is from a newer mcp-workbench. Upgrade this one.")
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        match = _PIN.fullmatch(line)
        if not match:
            raise ConfigError(
                f"{path.name}: line {number} is not NAME==VERSION --hash=sha256:HASH. "
                "Delete it, then use `mcp-workbench packages add`."
            )
        name = canonical(match[1])
        if name in pins:
            raise ConfigError(f"{path.name}: line {number} pins {name} again. Delete one line.")
        notes = dict(note.strip().partition(": ")[::2] for note in (match[4] or "").split(" | "))
        via = tuple(notes.get("via", "").split())
        added = notes.get("added") or ("" if via else name)
        pins[name] = Pin(name, match[2], match[3].lower(), added, via, notes.get("file", ""))
    return pins


def pins_text(pins: Iterable[Pin]) -> str:
    lines = []
    for pin in sorted(pins, key=lambda pin: pin.name):
        notes = {"added": pin.added, "via": " ".join(pin.via), "file": pin.file}
        comment = " | ".join(f"{key}: {value}" for key, value in notes.items() if value)
        lines.append(f"{pin.name}=={pin.version} --hash=sha256:{pin.sha256}  # {comment}\n")
    return _HEADER + "".join(lines)


def unpacked_path(pins: Iterable[Pin]) -> Path:
    """Return the cache folder for this set of wheels. Projects with the same pins share it."""
    digest = hashlib.sha256(" ".join(sorted(pin.sha256 for pin in pins)).encode()).hexdigest()
    return user_cache() / "packages" / f"{VERSION}-{digest[:32]}"
