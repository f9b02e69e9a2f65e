"""Records each install and its backups in the user's folder, since they may hold credentials."""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from workbench.files import private_folder, read_store, write_atomically
from workbench.project.folders import user_data
from workbench.text import Json

VERSION = 2  # Version 1 lacks `allowed`, `direct` and `entry`.


@dataclass(frozen=True)
class MovedServer:
    """A server that went from an agent's file to the user's list."""

    keys: tuple[str, ...]  # Its path of keys in the agent's file.
    written: Any = field(repr=False)
    name: str  # In the user's list.
    root: str | None
    entry: Json = field(repr=False)
    added: bool  # False where the user had it in the list already.
    trusted: Json | None = field(default=None, repr=False)  # Its trusted version, if it had one.
    allowed: tuple[str, ...] = ()  # The patterns of the tools that the agent ran without asking.

    @property
    def place(self) -> tuple[str | None, str]:
        return self.root, self.name

    def is_for(self, root: Path) -> bool:
        """Whether the project at `root` uses it."""
        return self.root in (None, str(root))


@dataclass(frozen=True)
class InstallRecord:
    backup: str | None  # The file before the first install; None where there was none.
    sha256: str | None  # The file after the last; None once the backup cannot simply be put back.
    moved: tuple[MovedServer, ...] = ()
    direct: list[str] | None = None  # The user's choice of direct tools, if they made one.
    entry: Json | None = field(default=None, repr=False)  # The gateway's, as last confirmed.

    def describes(self, content: bytes | None) -> bool:
        """Whether the file is as `install` left it."""
        return self.sha256 == sha256(content)


def sha256(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def log_path() -> Path:
    return user_data() / "installs.json"


def read_log() -> dict[str, InstallRecord]:
    """Return the records, by the path of the agent's file."""
    return read_store(log_path(), VERSION, _parse, "Delete it; the backups lie beside it.") or {}


def _parse(stored: Json) -> dict[str, InstallRecord]:
    return {
        path: InstallRecord(
            raw["backup"],
            raw["sha256"],
            tuple(map(_moved, raw["moved"])),
            raw.get("direct"),
            raw.get("entry"),
        )
        for path, raw in stored["receipts"].items()
    }


def _moved(stored: Json) -> MovedServer:
    tuples: Json = {key: tuple(stored.get(key, ())) for key in ("keys", "allowed")}
    return MovedServer(**stored | tuples)


def write_log(log: dict[str, InstallRecord]) -> None:
    stored = {
        "version": VERSION,
        "receipts": {path: asdict(record) for path, record in log.items()},
    }
    write_atomically(log_path(), json.dumps(stored, indent=2, default=str), private=True)


def back_up(agent: str, path: Path, content: bytes) -> Path:
    name = f"{agent}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}{path.suffix}.bak"
    backup = private_folder(user_data() / "backups") / name
    write_atomically(backup, content, private=True)
    return backup
