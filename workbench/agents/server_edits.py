"""Adds and removes servers in a config file, and trusts those changes alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from workbench.agents.config_file import ConfigFile
from workbench.agents.jsonc_edits import Keys
from workbench.errors import ConfigError
from workbench.files import write_atomically
from workbench.project.folders import Project
from workbench.project.locks import locked
from workbench.project.trust import Trust
from workbench.servers.config import dialects, user_file
from workbench.servers.config.agent_syntax import dialect_of
from workbench.servers.config.loader import change_trusted, trusted_entries
from workbench.text import Json


@dataclass(frozen=True)
class StoredServer:
    """A server as a file holds it. Storing this again undoes a change."""

    path: Path
    name: str
    written: dict[Keys, object] = field(default_factory=dict, repr=False)  # By place in the file.
    trusted: Json | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ServerFile:
    """One of the project's config files, the user's list, or a file named with `--config`."""

    project: Project
    path: Path

    @property
    def is_user_list(self) -> bool:
        return self.path == user_file.user_list_path()

    def stored(self, name: str) -> StoredServer:
        document, root = self._read().document(), self.project.root
        own = dialects.raw_entries(dialects.project_part(document, root), str(self.path))
        places = {(dialects.PROJECTS, str(root), *keys): raw for keys, raw in own.items()}
        places |= dialects.raw_entries(document, str(self.path))
        written = {keys: raw for keys, raw in places.items() if keys[-1] == name}
        return StoredServer(self.path, name, written, self._trusted().get(name))

    def add(self, name: str, entry: Json) -> StoredServer:
        """Write the entry, over any of that name, and trust it. Return what was there."""
        if dialect_of(self.path) in ("codex", "opencode"):
            raise ConfigError(
                f"{self.path} has another agent's format. Add the server there yourself."
            )
        with locked("servers"):
            before, document = self.stored(name), self._read().document()
            keys = next(iter(before.written), None) or (*_table_of(document), name)
            # As written here, and not as the file has it later, when it may have been edited.
            trusted = dialects.normalise(name, entry, document, self.path)
            self._write(before, StoredServer(self.path, name, {keys: entry}, trusted))
        return before

    def store(self, wanted: StoredServer) -> StoredServer:
        """Write a server as stored, or remove it if it has no entry. Return what was there."""
        with locked("servers"):
            before = self.stored(wanted.name)
            self._write(before, wanted)
        return before

    def _write(self, before: StoredServer, after: StoredServer) -> None:
        file = original = self._read()
        if self.is_user_list and "version" not in file.document():
            file = file.changed(("version",), user_file.VERSION)
        for keys, raw in (dict.fromkeys(before.written) | after.written).items():
            file = file.changed(keys, raw)
        if file != original:
            write_atomically(file.path, file.encoded(), private=self.is_user_list)
        if self._trust_name and before.trusted != after.trusted:
            change_trusted(Trust(self.project), self._trust_name, {after.name: after.trusted})

    def _read(self) -> ConfigFile:
        if self.is_user_list:
            user_file.read_user_list()  # It refuses a newer version.
        target = Path(os.path.realpath(self.path))
        if self._trust_name and not target.is_relative_to(self.project.root):
            raise ConfigError(
                f"{self.path} is a link that leads out of the project. Edit it yourself."
            )
        return ConfigFile.read(target)

    @property
    def _trust_name(self) -> str | None:
        root = self.project.root
        return next((name for name in dialects.PROJECT_FILES if root / name == self.path), None)

    def _trusted(self) -> dialects.Entries:
        return trusted_entries(Trust(self.project), self._trust_name) if self._trust_name else {}


@contextmanager
def editing_user_list() -> Iterator[Json]:
    """Yield the user's list to change in place, and then save it with its comments and layout."""
    with locked("servers"):
        document = user_file.read_user_list()
        file = ConfigFile.read(user_file.user_list_path())
        yield document
        write_atomically(file.path.resolve(), file.updated(document).encoded(), private=True)


def _table_of(document: Json) -> Keys:
    """Return the keys of the table in which this file keeps its servers."""
    if dialects.is_bare(document):
        return ()
    used = [keys[:-1] for keys in dialects.raw_entries(document, "The file")]
    return next(iter(used), None) or next(
        ((key,) for key in dialects.KEYS[:2] if key in document), ("mcpServers",)
    )
