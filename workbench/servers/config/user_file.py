"""The user's own servers: an owner-only list that every project reads."""

from pathlib import Path

from workbench.errors import ConfigError
from workbench.project.documents import read_config
from workbench.project.folders import user_config
from workbench.servers.config.dialects import DISABLED, parse_document
from workbench.text import Json

VERSION = 1


def user_list_path() -> Path:
    return user_config() / "servers.json"


def read_user_list() -> Json:
    path = user_list_path()
    text = read_config(path, limit_mb=16) if path.exists() else ""
    document = {"version": VERSION} | parse_document(text, path, str(path))
    if type(document["version"]) is not int:
        raise ConfigError(f'{path}: "version" must be {VERSION}, with no quotes.')
    if document["version"] > VERSION:
        raise ConfigError(f"{path} is from a newer mcp-workbench. Upgrade this one.")
    return document


def table_for(document: Json, root: Path | None) -> Json:
    """Return the live table of one project's servers, or with None the table for all projects."""
    return _table(document, *(() if root is None else ("projects", str(root))), "mcpServers")


def disable_for_project(document: Json, root: str, name: str) -> None:
    """Disable, for one project, a server that is listed for all."""
    names = _table(document, "projects", root).setdefault(DISABLED, [])
    if not isinstance(names, list):
        raise ConfigError(f'{user_list_path()}: "{DISABLED}" must be a list.')
    names += [] if name in names else [name]


def _table(document: Json, *keys: str) -> Json:
    table = document
    for key in keys:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise ConfigError(f'{user_list_path()}: "{key}" must be an object.')
    return table
