"""Plans and applies the gateway's install into an agent's config, and its uninstall."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.agents.config_file import ConfigFile
from workbench.agents.gateway_entry import gateway_entry, is_confirmed, option_values
from workbench.agents.import_servers import free_name
from workbench.agents.install_log import (
    InstallRecord,
    MovedServer,
    back_up,
    read_log,
    sha256,
    write_log,
)
from workbench.agents.install_notes import choice_notes, name_notes
from workbench.agents.jsonc_edits import Keys
from workbench.agents.movable import describe_permissions, unmovable_reason
from workbench.agents.permissions.model import Permissions
from workbench.agents.permissions.readers import AgentSettings, blocks_gateway
from workbench.agents.registry import Agent, actual_path
from workbench.agents.server_edits import editing_user_list
from workbench.errors import ConfigError, StorageError, WorkbenchError
from workbench.files import write_atomically
from workbench.project.folders import Project
from workbench.project.locks import locked
from workbench.project.options import Options
from workbench.project.trust import Trust
from workbench.servers.config.dialects import (
    ALLOWED,
    PROJECT_FILES,
    PROJECTS,
    allow_list,
    entries,
    is_bare,
    normalise,
    project_part,
    projects_disabling,
    projects_with_servers,
    raw_entries,
)
from workbench.servers.config.loader import change_trusted, trusted_entries
from workbench.servers.config.secrets import describe
from workbench.servers.config.self_reference import NAME, is_gateway
from workbench.servers.config.user_file import read_user_list, table_for
from workbench.text import Json, one_line, plural

_log = logging.getLogger(__name__)

EntryMap = dict[Keys, tuple[Any, Json]]  # Each entry as written, and normalised.


@dataclass(frozen=True)
class Plan:
    """A change to one file. With no `lines`, there is nothing to do."""

    lines: tuple[str, ...]
    notes: tuple[str, ...]
    moved: tuple[MovedServer, ...]
    # Agents rewrite the rest of their file as they run, which does not make it another plan.
    file: ConfigFile = field(compare=False, repr=False)
    direct: list[str] | None = None  # The user's choice of direct tools, if they made one.
    entry: Json | None = field(default=None, repr=False)  # The gateway's.


class Installation:
    """The gateway in one agent's file: the project's, or the user's."""

    def __init__(self, agent: Agent, options: Options, *, user: bool) -> None:
        self._agent = agent
        self._options = options
        self._project = project = Project.find(options.project)
        self._in_project = bool(agent.project_file) and not user
        self.path = actual_path(agent.user_file)
        if self._in_project:
            project.require_own_folder()
            self.path = actual_path(project.root / str(agent.project_file))
            if not self.path.resolve().is_relative_to(project.root):
                raise ConfigError(f"{self.path} is a link that leaves the project. Remove it.")

    def plan_install(self, *, move: bool, direct: Sequence[str] | None = None) -> Plan:
        """Plan the install. `direct` overrides the choice of direct tools; empty means none."""
        file, record = ConfigFile.read(self.path), read_log().get(str(self.path))
        if is_bare(file.document()):
            raise ConfigError(
                f'{self.path} is a plugin\'s file. Put its servers under "mcpServers".'
            )
        settings = AgentSettings(self._agent, self._project.root)
        gateways, others = self._entries(file)
        moved, notes = self._to_move(settings, file.document(), others) if move else ([], [])
        if others and not move:
            notes.append(
                f"{self._agent.name} still loads {plural(len(others), 'server')} directly. "
                "Pass --move to put them behind the gateway."
            )
        notes += map(one_line, self._unmovable_notes(file) if move else ())
        lines = []
        for server in moved:
            lines.append(f"- {server.keys[-1]} moves to your own list: {describe(server.entry)}")
            lines += self._rule_lines(settings, server)
            file = file.changed(server.keys, None)
        for server in self._outdated(settings, file, record.moved if record else (), moved, notes):
            lines.append(f"~ {server.name} is brought up to date: {describe(server.entry)}")
            lines += self._rule_lines(settings, server)
            moved.append(server)
        own = (keys for keys in gateways if keys[:-1] == (self._agent.key,))
        keys = next(own, (self._agent.key, NAME))
        raw, before = gateways.get(keys, (None, {}))
        # An agent with no project file has no working folder to find a project from, either.
        pinned = self._in_project or self._options.project or not self._agent.project_file
        root = self._project.root if pinned else None
        old = raw if before.get("type") == "stdio" else {}
        chosen = list(direct) if direct is not None else record.direct if record else None
        globs = self._direct_globs(old, direct, chosen)
        proxied = self._proxied_entries(others, moved)
        entry = gateway_entry(self._agent, root, self._options, old, proxied, globs)
        notes += choice_notes(settings, entry, globs, by_user=chosen is not None)
        notes += map(one_line, name_notes(self._agent, keys[-1], moved if move else [], globs))
        if entry != raw:
            file = file.changed(keys, entry)
            lines += [f"- {keys[-1]}: {describe(before)}"] if before else []
            lines.append(f"+ {keys[-1]}: {describe(normalise(NAME, entry, {}, self.path))}")
        elif self._in_project and not is_confirmed(self._agent, entry, file, record):
            lines.append(f"= {keys[-1]} is confirmed as it is: {describe(before)}")
        if (allowed := allow_list(file.document())) and keys[-1] not in allowed:
            file = file.changed(ALLOWED, [*allowed, keys[-1]])
            lines.append(f"+ {keys[-1]} joins {'.'.join(ALLOWED)}, or it would not be started")
        if normalise(keys[-1], entry, file.document(), self.path).get("disabled"):
            notes.append(f"{keys[-1]} is switched off in this file. Switch it on to use it.")
        return Plan(tuple(map(one_line, lines)), tuple(notes), tuple(moved), file, chosen, entry)

    def install(self, plan: Plan) -> Path | None:
        """Apply a plan and return the backup. The agent's file changes last, to lose no server."""
        file = plan.file
        with locked("installs"):
            log = read_log()
            backup = self._back_up(file)
            earlier = log.get(str(self.path))
            if self._entries(ConfigFile.read(self.path))[0]:
                untouched = earlier is not None and earlier.describes(file.original)
                first = earlier.backup if earlier else None
            else:
                untouched = not (earlier and earlier.moved)
                first = str(backup) if backup else None
            moved = {server.keys: server for server in earlier.moved} if earlier else {}
            moved |= {server.keys: server for server in plan.moved}
            digest = sha256(file.encoded()) if untouched else None
            log[str(self.path)] = InstallRecord(
                first, digest, tuple(moved.values()), plan.direct, plan.entry
            )
            write_log(log)
            if plan.moved:
                with editing_user_list() as own:
                    for server in plan.moved:
                        _table(own, server)[server.name] = server.entry
            write_atomically(self.path.resolve(), file.encoded())
            self._change_trusted({server.keys[-1]: None for server in plan.moved})
        return backup

    def plan_uninstall(self) -> Plan:
        file = ConfigFile.read(self.path)
        gateways = self._entries(file)[0]
        record = read_log().get(str(self.path))
        document = file.document()
        recorded = record.moved if record else ()
        moved = [server for server in recorded if not _has_path(document, server.keys)]
        lines = [f"- {keys[-1]}: {describe(entry)}" for keys, (_, entry) in gateways.items()]
        lines += [f"+ {server.keys[-1]} comes back: {describe(server.entry)}" for server in moved]
        for keys in gateways:
            file = file.changed(keys, None)
            allowed = allow_list(file.document())
            # An empty list would allow every server.
            if keys[-1] in allowed and (rest := [name for name in allowed if name != keys[-1]]):
                file = file.changed(ALLOWED, rest)
        for server in moved:
            file = file.changed(server.keys, server.written)
        return Plan(tuple(map(one_line, lines)), (), tuple(moved), file)

    def uninstall(self, plan: Plan) -> Path | None:
        """Apply a plan and return the backup. A file unchanged since install gets its old bytes."""
        with locked("installs"):
            log = read_log()
            record = log.pop(str(self.path), None)
            backup = self._back_up(plan.file)
            content: bytes | None = plan.file.encoded()
            if record and record.describes(plan.file.original):
                try:
                    content = Path(record.backup).read_bytes() if record.backup else None
                except OSError as error:
                    _log.warning("cannot read the backup, so editing: %s", error.strerror)
            self._write(content)
            trusted = {server.keys[-1]: server.trusted for server in plan.moved if server.trusted}
            self._change_trusted(trusted)
            shared = {server.place for other in log.values() for server in other.moved}
            if leaving := [one for one in plan.moved if one.added and one.place not in shared]:
                with editing_user_list() as own:
                    for server in leaving:
                        if _table(own, server).get(server.name) == server.entry:
                            del _table(own, server)[server.name]
            write_log(log)
        return backup

    def _entries(self, file: ConfigFile) -> tuple[EntryMap, EntryMap]:
        """Return the file's gateway entries, and its other entries."""
        document = file.document()
        gateways: EntryMap = {}
        others: EntryMap = {}
        for keys, raw in raw_entries(document, str(self.path)).items():
            entry = normalise(keys[-1], raw, document, self.path)
            (gateways if is_gateway(keys[-1], entry) else others)[keys] = (raw, entry)
        # Where `claude mcp add` puts a server unless it is told otherwise.
        part = project_part(document, self._project.root)
        for keys, raw in raw_entries(part, str(self.path)).items():
            entry = normalise(keys[-1], raw, part, self.path)
            if not is_gateway(keys[-1], entry):
                others[(PROJECTS, str(self._project.root), *keys)] = (raw, entry)
        return gateways, others

    def _unmovable_notes(self, file: ConfigFile) -> Iterator[str]:
        """Yield notes on servers that the agent still loads, and that this install cannot move."""
        name = self._agent.name
        if not self._in_project:
            roots = set(projects_with_servers(file.document())) - {str(self._project.root)}
            if roots:
                yield (
                    f"{name} has servers of its own for {plural(len(roots), 'other project')}, "
                    f"such as {min(roots)}. Run this there to move them."
                )
            return
        with suppress(WorkbenchError):
            own = ConfigFile.read(actual_path(self._agent.user_file))
            if own.path != self.path and (others := self._entries(own)[1]):
                yield (
                    f"{name} also loads {plural(len(others), 'server')} from {own.path}. "
                    "Pass --user --move to put them behind the gateway."
                )

    def _proxied_entries(self, others: EntryMap, moved: list[MovedServer]) -> list[Json]:
        """Return the entries that the gateway may have to start."""
        root, trust, own = self._project.root, Trust(self._project), read_user_list()
        tables = [trusted_entries(trust, name) for name in PROJECT_FILES]
        for scope in (None, root):
            tables.append(entries({"mcpServers": table_for(own, scope)}, Path(), "Your own list"))
        for path in self._options.configs:
            tables.append(entries(ConfigFile.read(path).document(), path, str(path)))
        listed = [entry for table in tables for entry in table.values()]
        return [*listed, *(entry for _, entry in others.values()), *(one.entry for one in moved)]

    def _direct_globs(
        self, old: Json, given: Sequence[str] | None, chosen: list[str] | None
    ) -> Sequence[str]:
        if given is None and (in_entry := option_values(old, "--direct")):
            return in_entry
        return chosen if chosen is not None else ["*"] * self._agent.defers_definitions

    def _to_move(
        self, settings: AgentSettings, document: Json, others: EntryMap
    ) -> tuple[list[MovedServer], list[str]]:
        """Return the servers that can move, and notes on the others and on logins."""
        own, trusted, blocked = read_user_list(), self._trusted(), blocks_gateway(settings)
        ours = {one.place for record in read_log().values() for one in record.moved if one.added}
        moved, notes = [], []
        for keys, (raw, entry) in others.items():
            permissions = settings.permissions(keys[-1], raw if isinstance(raw, dict) else {})
            reason = unmovable_reason(self._agent.name, raw, entry, permissions)
            if roots := projects_disabling(document, keys[-1]):
                reason = f"is switched off in {roots[0]}. Use `servers import`, which keeps that."
            elif blocked and not reason:
                reason = "could not be reached through the gateway."
            if reason:
                notes.append(one_line(f"{keys[-1]} stays where it is: it {reason}"))
                continue
            entry = self._carried_over(settings, keys[-1], raw, entry)
            root = self._project.root if self._in_project or keys[0] == PROJECTS else None
            scope, table = str(root) if root else None, table_for(own, root)
            name = free_name(table, keys[-1], entry, self._agent.name)
            added = name not in table or (scope, name) in ours
            table[name] = entry
            as_trusted, allowed = trusted.get(keys[-1]), _allowed(permissions)
            moved.append(MovedServer(keys, raw, name, scope, entry, added, as_trusted, allowed))
            if "oauth" in entry or ("url" in entry and "headers" not in entry):
                notes.append(
                    one_line(f"If {name} needs a login, run `mcp-workbench servers login {name}`.")
                )
        return moved, notes

    def _carried_over(self, settings: AgentSettings, name: str, raw: Json, entry: Json) -> Json:
        """Read an entry again with the agent's other files, which may set its OAuth callback."""
        shared = {key: value for part in settings.documents.values() for key, value in part.items()}
        keys = ("inputs", "mcp_oauth_callback_port", "mcp_oauth_callback_url")
        carried = normalise(name, raw, {key: shared.get(key) for key in keys}, self.path)
        return carried | ({"disabled": True} if "disabled" in entry else {})

    def _outdated(
        self,
        settings: AgentSettings,
        file: ConfigFile,
        earlier: Sequence[MovedServer],
        moving: list[MovedServer],
        notes: list[str],
    ) -> list[MovedServer]:
        """Return the servers moved earlier that a move would carry over differently today."""
        own, document, outdated = read_user_list(), file.document(), []
        moving_keys = {server.keys for server in moving}
        for server in earlier:
            back = server.keys in moving_keys or _has_path(document, server.keys)
            if (
                back
                or not server.is_for(self._project.root)
                or server.name not in _table(own, server)
            ):
                continue
            name, listed = server.keys[-1], _table(own, server)[server.name]
            permissions = settings.permissions(name, server.written)
            if reason := unmovable_reason(
                self._agent.name, server.written, server.entry, permissions
            ):
                advice = "To put it back, uninstall and then install again."
                notes.append(one_line(f"{name} was moved, but it {reason} {advice}"))
            elif listed == server.entry:  # Otherwise the user has edited it since.
                entry = self._carried_over(settings, name, server.written, server.entry)
                current = replace(server, entry=entry, allowed=_allowed(permissions))
                outdated += [current] if current != server else []
        return outdated

    def _rule_lines(self, settings: AgentSettings, server: MovedServer) -> list[str]:
        rules = describe_permissions(settings.permissions(server.keys[-1], server.written))
        return [f"  for {self._agent.name}, the gateway {rules}"] if rules else []

    def _trusted(self) -> dict[str, Json]:
        name = self._relative_name()
        return trusted_entries(Trust(self._project), name) if name else {}

    def _change_trusted(self, changes: Mapping[str, Json | None]) -> None:
        """Make the same edit to the file's trusted version, so no other change becomes trusted."""
        if changes and self._relative_name():
            change_trusted(Trust(self._project), self._relative_name(), changes)

    def _relative_name(self) -> str:
        root = self._project.root
        return self.path.relative_to(root).as_posix() if self.path.is_relative_to(root) else ""

    def _back_up(self, file: ConfigFile) -> Path | None:
        if file.original is None:
            return None
        return back_up(self._agent.name, self.path, file.original)

    def _write(self, content: bytes | None) -> None:
        if content is not None:
            write_atomically(self.path.resolve(), content)
            return
        try:
            self.path.resolve().unlink()
        except OSError as error:
            raise StorageError(f"Cannot remove {self.path}: {error.strerror}.") from None
        if self._in_project and self.path.parent != self._project.root:
            with suppress(OSError):
                self.path.parent.rmdir()


def _allowed(permissions: Permissions) -> tuple[str, ...]:
    return tuple(rule.pattern for rule in permissions.relevant() if rule.action == "allow")


def _has_path(table: Any, keys: Keys) -> bool:
    for key in keys:
        if not isinstance(table, dict) or key not in table:
            return False
        table = table[key]
    return True


def _table(own: Json, moved: MovedServer) -> Json:
    return table_for(own, Path(moved.root) if moved.root else None)
