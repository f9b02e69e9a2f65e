"""Loads the servers: from named files, a mapping, or the project's files and the user's list."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.errors import ConfigError, WorkbenchError
from workbench.project.documents import as_document, read_config
from workbench.project.folders import Project
from workbench.project.settings.loader import PendingTrust, untrusted_notice
from workbench.project.trust import Trust
from workbench.project.watched_file import Watched
from workbench.servers.config.dialects import (
    KEYS,
    PROJECT_FILES,
    Entries,
    entries,
    is_bare,
    parse_document,
    project_entries,
    projects_disabling,
    wrong_key_hint,
)
from workbench.servers.config.model import ServerConfig
from workbench.servers.config.resolve import resolve, untrusted_server
from workbench.servers.config.secrets import describe
from workbench.servers.config.self_reference import is_gateway
from workbench.servers.config.user_file import read_user_list, user_list_path
from workbench.text import Json, one_line

KIND = "servers"
LIMIT_MB = 64  # Claude Code keeps its history in the same file as its servers.


@dataclass(frozen=True)
class ServersState:
    servers: tuple[ServerConfig, ...] = ()
    pending: tuple[PendingTrust, ...] = ()
    notices: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()  # The error of each file that cannot be read.


@dataclass
class _Collector:
    """Collects servers. The first with a name wins, and untrusted ones come last."""

    root: Path
    servers: dict[str, ServerConfig] = field(default_factory=dict)
    untrusted: dict[str, ServerConfig] = field(default_factory=dict)
    pending: list[PendingTrust] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def add(self, table: Entries, source: str) -> None:
        for name, entry in table.items():
            if name not in self.servers and (server := resolve(name, entry, source, self.root)):
                self.servers[name] = server

    def state(self) -> ServersState:
        untrusted = [server for name, server in self.untrusted.items() if name not in self.servers]
        servers = (*self.servers.values(), *untrusted)
        return ServersState(servers, (*self.pending,), (*self.notices,), (*self.broken,))


def trusted_entries(trust: Trust, name: str) -> Entries:
    table: Entries = json.loads(trust.approved(KIND, name) or "{}")
    return table


def change_trusted(trust: Trust, name: str, changes: Mapping[str, Json | None]) -> None:
    """Set entries in a file's trusted version, or with None remove them. The others stay."""
    table = {**trusted_entries(trust, name), **changes}
    trust.approve(KIND, name, json.dumps({key: entry for key, entry in table.items() if entry}))


def _upgraded(trusted: Entries, document: Json, path: Path) -> Entries:
    """Keep trusting the entries that version 0.1 trusted, which read less of them."""
    old, new = (entries(document, path, path.name, as_in_0_1=flag) for flag in (True, False))
    return {key: new[key] if entry == old.get(key) else entry for key, entry in trusted.items()}


def without_gateway(table: Entries) -> Entries:
    return {name: entry for name, entry in table.items() if not is_gateway(name, entry)}


class MemoryServers:
    """Servers given as a mapping: the `mcpServers` table, or a whole file. They are trusted."""

    def __init__(self, project: Project, data: Mapping[str, Any]) -> None:
        document = as_document(data, "servers")
        # A server may itself be named "servers" or "mcp".
        if "mcpServers" not in document and not any(_is_table(document.get(key)) for key in KEYS):
            document = {"mcpServers": document}
        collector = _Collector(project.root)
        collector.add(entries(document, Path(), "servers"), "servers")
        self._state = collector.state()
        for server in self._state.servers:
            if server.problem and not server.disabled:
                raise ConfigError(server.redact(server.problem))

    def state(self) -> ServersState:
        return self._state


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(entry, dict) for entry in value.values())


class ServerConfigLoader:
    """Loads the servers' config files, and again when they or the user's trust change."""

    def __init__(self, project: Project, named: tuple[Path, ...], trust: Trust) -> None:
        self._root = project.root
        self._trust = trust
        self._named = {path.absolute(): str(path) for path in named}
        self._pipes: dict[Path, str] = {}
        self._last: ServersState | None = None
        defaults = [*(self._root / name for name in PROJECT_FILES), user_list_path(), trust.path]
        self._state = Watched(list(self._named) or defaults, self._reload)
        self._state.get()

    def state(self) -> ServersState:
        return self._state.get()

    def _reload(self) -> ServersState:
        try:
            state = self._read()
        except WorkbenchError as error:
            if self._last is None:
                raise
            return ServersState(self._last.servers, broken=(str(error),))
        if self._last and state.servers == self._last.servers:
            state = replace(state, servers=self._last.servers)
        self._last = state
        return state

    def _read(self) -> ServersState:
        collector = _Collector(self._root)
        if self._named:
            for path, source in reversed(self._named.items()):
                self._add_all(collector, self._named_document(path, source), path, source)
            return collector.state()
        for name in PROJECT_FILES:
            self._add_project_file(collector, name)
        try:
            self._add_all(collector, read_user_list(), user_list_path(), str(user_list_path()))
        except ConfigError as error:
            collector.broken.append(str(error))
        return collector.state()

    def _named_document(self, path: Path, source: str) -> Json:
        text = self._pipes.get(path) or read_config(path, limit_mb=LIMIT_MB, named=True)
        if not path.is_file():
            self._pipes[path] = text
        document = parse_document(text, path, source)
        if document and not (document.keys() & {*KEYS, "projects"} or is_bare(document)):
            raise _no_servers(source, wrong_key_hint(document))
        return document

    def _add_all(self, collector: _Collector, document: Json, path: Path, source: str) -> None:
        collector.add(project_entries(document, path, source, self._root), source)
        for_all = entries(document, path, source)
        off = {name for name in for_all if str(self._root) in projects_disabling(document, name)}
        collector.add(_with_disabled(for_all, off), source)

    def _add_project_file(self, collector: _Collector, name: str) -> None:
        path, trusted = self._root / name, trusted_entries(self._trust, name)
        try:
            document = self._read_project_file(path, name)
            wanted = without_gateway(entries(document, path, name))
            trusted = _upgraded(trusted, document, path)
        except ConfigError as error:
            collector.broken.append(str(error))
            wanted = trusted
        # Disabling a server is a restriction, so it needs no trust.
        effective = _with_disabled(
            trusted, {key for key, entry in wanted.items() if "disabled" in entry}
        )
        collector.add(effective, str(path))
        for key, entry in wanted.items():
            if key not in trusted:
                collector.untrusted.setdefault(key, untrusted_server(key, entry, str(path)))
        if wanted != trusted:
            content = json.dumps(wanted)
            collector.pending.append(PendingTrust(path, _changes(trusted, wanted), KIND, content))
        if wanted != effective:
            collector.notices.append(
                untrusted_notice(name, known=bool(trusted), exists=path.exists())
            )

    def _read_project_file(self, path: Path, name: str) -> Json:
        try:
            path.stat()
        except OSError:
            return {}
        document = parse_document(read_config(path, limit_mb=LIMIT_MB), path, name)
        # The other files hold all of an agent's settings, and need not list servers.
        if "mcp" in path.name and (hint := wrong_key_hint(document)):
            raise _no_servers(name, hint)
        return document


def _no_servers(source: str, hint: str) -> ConfigError:
    return ConfigError(f'{source} lists no servers: it has no key "mcpServers".{hint}')


def _with_disabled(table: Entries, names: set[str]) -> Entries:
    return {
        key: entry | {"disabled": True} if key in names else entry for key, entry in table.items()
    }


def _changes(trusted: Entries, wanted: Entries) -> tuple[str, ...]:
    lines = [
        f"{name}{' (changed)' if name in trusted else ''}: {describe(entry)}"
        for name, entry in wanted.items()
        if entry != trusted.get(name)
    ]
    lines += [f"{name}: removed" for name in trusted if name not in wanted]
    return tuple(one_line(line) for line in lines)
