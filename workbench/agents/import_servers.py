"""Copies agents' servers into the user's own list."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.agents.config_file import ConfigFile
from workbench.agents.movable import TOOL_FILTERS
from workbench.agents.registry import Agent, actual_path
from workbench.agents.server_edits import editing_user_list
from workbench.errors import ConfigError
from workbench.servers.config.dialects import entries, project_entries, projects_disabling
from workbench.servers.config.loader import without_gateway
from workbench.servers.config.user_file import disable_for_project, read_user_list, table_for
from workbench.text import Json


@dataclass(frozen=True)
class ServerImport:
    name: str  # In the user's list, where a different server may hold the name already.
    agent: str
    source: Path
    root: Path | None  # The one project that it is for, or None for all.
    entry: Json = field(repr=False)
    disabled_in: tuple[str, ...] = ()  # The projects in which the agent has it disabled.


def free_name(table: Json, name: str, entry: Json, agent: str) -> str:
    """Return a name that is free in the table, or that already holds this entry."""
    numbered = (f"{name}-{agent}-{number}" for number in itertools.count(2))
    names = itertools.chain((name, f"{name}-{agent}"), numbered)
    return next(candidate for candidate in names if table.get(candidate, entry) == entry)


def find_imports(agents: Sequence[Agent], root: Path) -> tuple[list[ServerImport], list[str]]:
    """Return the servers that the user's list lacks, and notes on those left out."""
    user_list = read_user_list()
    imports, notes = [], []
    for agent in agents:
        path = actual_path(agent.user_file)
        try:
            document = ConfigFile.read(path).document()
            for_all = entries(document, path, str(path))
            for_this = project_entries(document, path, str(path), root)
        except ConfigError as error:
            notes.append(str(error))
            continue
        for scope, scoped in ((None, for_all), (root, for_this)):
            table = table_for(user_list, scope)
            for name, entry in without_gateway(scoped).items():
                if "problem" in entry:
                    notes.append(f'{path}: "{name}" is left out. It {entry["problem"]}')
                elif (free := free_name(table, name, entry, agent.name)) not in table:
                    table[free] = entry
                    disabled_in = () if scope else tuple(projects_disabling(document, name))
                    imports.append(ServerImport(free, agent.name, path, scope, entry, disabled_in))
        if any(f'"{key}": ["' in json.dumps(document, default=str) for key in TOOL_FILTERS):
            notes.append(
                f"{path}: its tool filters bind only {agent.name}. Use [policy] deny for all."
            )
    return imports, notes


def import_servers(servers: Sequence[ServerImport]) -> None:
    with editing_user_list() as user_list:
        for server in servers:
            table = table_for(user_list, server.root)
            table[name := free_name(table, server.name, server.entry, server.agent)] = server.entry
            for root in server.disabled_in:
                disable_for_project(user_list, root, name)
