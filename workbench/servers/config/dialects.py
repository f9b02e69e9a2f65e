"""Reads each agent's config format into one form, with variables left unexpanded.

That form is Claude Code's: `{type, command, args, env, cwd, envFile}` or `{type, url, headers,
oauth}`, with `disabled`, `roots` and Codex's two timeouts where they are set. An invalid entry
becomes `{problem}`.
"""

import re
import shlex
from operator import methodcaller
from pathlib import Path
from typing import Any

from workbench.catalog.tools.schemas import as_dict, as_list
from workbench.errors import ConfigError
from workbench.project.documents import parse_jsonc, parse_toml
from workbench.servers.config.agent_syntax import map_strings, translate, with_options
from workbench.text import Json, did_you_mean

Entries = dict[str, Json]

# In order of precedence.
PROJECT_FILES = (
    ".mcp.json",
    ".claude/mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".zed/settings.json",
    "opencode.json",
    "opencode.jsonc",
    "mcp_config.json",
    ".devin/mcp_config.json",
    "claude_desktop_config.json",
)
KEYS = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp")
DISABLED = "disabledMcpServers"
PROJECTS = "projects"
ALLOWED = ("mcp", "allowed")
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_TYPES = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "remote": "http",
    "sse": "sse",
}
_URL_KEYS = ("httpUrl", "serverUrl", "url")
# No process or path can take these. The other surrogates stand for a file name's raw bytes.
_NOT_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class _BadEntry(Exception):
    """Its message continues a sentence that starts with the server's name."""


def parse_document(text: str, path: Path, source: str) -> Json:
    is_toml = path.suffix.lower() == ".toml"
    document = parse_toml(text, source) if is_toml else parse_jsonc(text, source)
    if not isinstance(document, dict):
        raise ConfigError(f'{source} must hold an object, such as {{"mcpServers": {{}}}}.')
    return document


def wrong_key_hint(document: Json) -> str:
    """Return a hint, with a leading space, if the servers are under none of the usual keys."""
    if any(key in document for key in KEYS) or is_bare(document):
        return ""
    if any(map(_describes_server, document.values())) or _describes_server(document):
        return ' Put each server under it, by name: {"mcpServers": {"NAME": {...}}}.'
    near = (key for key in document if did_you_mean(key, KEYS[:2]))
    return next((f' Did you mean "mcpServers" by "{key[:40]}"?' for key in near), "")


def is_bare(document: Json) -> bool:
    """Whether the servers are at the top level, as in the `.mcp.json` of a Claude Code plugin."""
    servers = [value for key, value in document.items() if not _is_comment(key, value)]
    return bool(servers) and all(map(_describes_server, servers)) and not document.keys() & KEYS


def raw_entries(document: Json, source: str) -> dict[tuple[str, ...], Any]:
    """Return each entry as written, by its path of keys."""
    by_keys: dict[tuple[str, ...], Any] = {}
    if is_bare(document):
        return {(name,): entry for name, entry in document.items() if isinstance(entry, dict)}
    for key in KEYS:
        keys: tuple[str, ...] = (key,)
        table = document.get(key) or {}
        if not isinstance(table, dict):
            raise ConfigError(f'{source}: "{key}" must be an object, with a key for each server.')
        if key == "mcp":
            if isinstance(table.get("servers"), dict):  # VS Code's settings.json.
                keys, table = (key, "servers"), table["servers"]
            # Gemini CLI keeps options under this key, and OpenCode a bare switch for a server.
            table = {name: entry for name, entry in table.items() if _describes_server(entry)}
        by_keys |= {
            (*keys, name): entry for name, entry in table.items() if not _is_comment(name, entry)
        }
    return by_keys


def entries(document: Json, path: Path, source: str, *, as_in_0_1: bool = False) -> Entries:
    by_name: Entries = {}
    for keys, raw in raw_entries(document, source).items():
        by_name.setdefault(keys[-1], normalise(keys[-1], raw, document, path, as_in_0_1=as_in_0_1))
    return by_name


def project_entries(document: Json, path: Path, source: str, root: Path) -> Entries:
    """Return the entries that a user's file, such as `~/.claude.json`, has for one project."""
    return entries(project_part(document, root), path, source)


def project_part(document: Json, root: Path) -> Json:
    return _projects(document).get(str(root), {})


def projects_with_servers(document: Json) -> list[str]:
    return [root for root, part in _projects(document).items() if part.get("mcpServers")]


def projects_disabling(document: Json, name: str) -> list[str]:
    """Return the projects for which a user's file disables this server."""
    return [root for root, part in _projects(document).items() if name in _list_at(part, DISABLED)]


def allow_list(document: Json) -> list[Any]:
    """Return Gemini CLI's allow list. An empty one allows every server."""
    return _list_at(document.get(ALLOWED[0]), ALLOWED[1])


def _projects(document: Json) -> dict[str, Json]:
    return {root: as_dict(part) for root, part in as_dict(document.get(PROJECTS)).items()}


def _list_at(table: Any, key: str) -> list[Any]:
    return as_list(as_dict(table).get(key))


def _is_disabled(name: str, raw: Any, document: Json) -> bool:
    """Check the entry's own flags, Claude Code's disabled list, and Gemini CLI's two lists."""
    allowed = allow_list(document) or [name]
    named = _list_at(document, DISABLED) + _list_at(document.get("mcp"), "excluded")
    return name in named or name not in allowed or is_switched_off(raw)


def is_switched_off(raw: Any) -> bool:
    """Check an entry's own flags. People quote them, and the server must still stay off."""
    off, on = (str(as_dict(raw).get(key)).strip().lower() for key in ("disabled", "enabled"))
    return off in _YES or on in _NO


def normalise(name: str, raw: Any, document: Json, path: Path, *, as_in_0_1: bool = False) -> Json:
    """Convert an entry to the common form. `as_in_0_1` gives the form that version 0.1 trusted."""
    try:
        if as_in_0_1 or not isinstance(raw, dict):
            entry = _entry(raw, gemini=path.parent.name == ".gemini")
        else:
            entry = with_options(_entry(translate(raw, path), gemini=False), raw, document)
    except _BadEntry as error:
        entry = {"problem": str(error)}
    if _is_disabled(name, raw, document):
        entry["disabled"] = True
    for spec in _list_at(document, "inputs"):  # VS Code's.
        if isinstance(spec, dict) and "default" in spec:
            start = f"${{input:{spec.get('id')}"
            with_default = methodcaller("replace", f"{start}}}", f"{start}:-{spec['default']}}}")
            entry = map_strings(entry, with_default)
    return entry


def _is_comment(name: str, value: Any) -> bool:
    """Whether a key stands in for a comment, as in `"//": "..."` or `"_comment": "..."`."""
    return name.startswith(("//", "#", "_", "$")) and not isinstance(value, dict)


def _describes_server(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in ("type", "command", "url"))


def _entry(raw: Any, *, gemini: bool) -> Json:
    if not isinstance(raw, dict):
        raise _BadEntry('must be an object with a "command" or a "url".')
    named = raw.get("type") or raw.get("transport")
    kind = _TYPES.get(re.sub("[-_ ]", "", str(named).lower()))
    if named and kind is None:
        raise _BadEntry(f'has the type {named!r:.30}. Use "stdio", "http" or "sse".')
    url_key = next((key for key in _URL_KEYS if raw.get(key)), None)
    if raw.get("command") and kind in (None, "stdio"):
        entry = _stdio_entry(raw)
    elif url_key and kind != "stdio":
        kind = kind or ("sse" if gemini and url_key == "url" else "http")
        entry = _remote_entry(raw, kind, url_key)
    else:
        wanted = ["command"] if kind == "stdio" else ["url"] if kind else ["command", "url"]
        hint = next(
            filter(None, (did_you_mean(key, wanted) for key in raw if key not in wanted)), ""
        )
        raise _BadEntry("needs a " + " or a ".join(f'"{key}"' for key in wanted) + f".{hint}")
    if gemini:
        entry = map_strings(entry, lambda text: re.sub(r"\$([A-Z_][A-Z0-9_]*)\b", r"${\1}", text))
    entry = {key: value for key, value in entry.items() if value}
    if (roots := str(raw.get("roots")).strip().lower()) in (*_YES, *_NO):
        entry["roots"] = roots in _YES
    return entry


def _stdio_entry(raw: Json) -> Json:
    command = raw["command"]
    if isinstance(command, dict):  # Zed's older form.
        raw, command = {**raw, **command}, command.get("path")
    words = (
        _strings(command, "command") if isinstance(command, list) else [_string(command, "command")]
    )
    words[0] = words[0].strip()
    args = _strings(raw.get("args"), "args")
    if len(words) == 1 and not args and re.match(r"[\w.-]+ +\S", words[0]):
        words = _split(words[0])
    inherited = {name: f"${{{name}:-}}" for name in _strings(raw.get("env_vars"), "env_vars")}
    return {
        "type": "stdio",
        "command": words[0],
        "args": words[1:] + args,
        "env": inherited | _string_table(raw, "environment") | _string_table(raw, "env"),
        "cwd": _string(raw.get("cwd") or "", "cwd"),
        "envFile": _string(raw.get("envFile") or "", "envFile"),
    }


def _split(command_line: str) -> list[str]:
    try:
        return shlex.split(command_line)
    except ValueError:
        raise _BadEntry('has a "command" with an unclosed quote.') from None


def _remote_entry(raw: Json, kind: str, url_key: str) -> Json:
    headers = _string_table(raw, "http_headers") | _string_table(raw, "headers")
    headers |= {name: f"${{{var}}}" for name, var in _string_table(raw, "env_http_headers").items()}
    if variable := raw.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{_string(variable, 'bearer_token_env_var')}}}"
    elif token := raw.get("bearer_token"):
        headers["Authorization"] = f"Bearer {_string(token, 'bearer_token')}"
    return {
        "type": kind,
        "url": _string(raw[url_key], url_key).strip(),
        "headers": headers,
        "oauth": _oauth(raw.get("oauth") or raw.get("auth")),
    }


def _oauth(raw: Any) -> dict[str, str]:
    """Return the OAuth options with snake-case keys, from `clientId` or `CLIENT_ID` alike."""
    options = {}
    for key, value in as_dict(raw).items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
        if value is not None and name != "enabled" and not isinstance(value, dict):
            words = _strings(value if isinstance(value, list) else [value], "oauth")
            options["scope" if name == "scopes" else name] = " ".join(words)
    return options


def _string(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float) or _NOT_TEXT.search(str(value)):
        raise _BadEntry(f'has something other than text in "{key}".')
    return str(value).lower() if isinstance(value, bool) else str(value)


def _strings(value: Any, key: str) -> list[str]:
    if value is not None and not isinstance(value, list):
        raise _BadEntry(f'must have a list as its "{key}", such as ["a", "b"].')
    return [_string(item, key) for item in value or ()]


def _string_table(raw: Json, key: str) -> dict[str, str]:
    table = raw.get(key) or {}
    if not isinstance(table, dict) or any(
        not name or "=" in name or "\0" in name for name in table
    ):
        raise _BadEntry(f'must have an object as its "{key}", such as {{"NAME": "value"}}.')
    return {name: _string(value, key) for name, value in table.items() if value is not None}
