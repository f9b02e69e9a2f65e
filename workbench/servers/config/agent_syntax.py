"""Makes an entry mean what it means to the agent whose file it is in.

Agents differ in how they expand variables, and each has keys of its own for timeouts and OAuth.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.catalog.tools.schemas import as_dict
from workbench.project.documents import as_number
from workbench.text import Json

DOLLAR = "${$}"  # Expands to a dollar sign.
BRACE = "${$brace}"  # Expands to an opening brace.

_REMOTE_KEYS = ("url", "headers", "http_headers", "bearer_token", "oauth")
_METADATA_PATH = re.compile(r"/\.well-known/(?:oauth-authorization-server|openid-configuration)")
_GEMINI_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


def dialect_of(path: Path) -> str:
    """Return the name of the agent that a config file belongs to, or "" for the common syntax."""
    if path.suffix.lower() == ".toml":
        return "codex"
    if path.stem == "opencode":
        return "opencode"
    folders = {
        ".gemini": "gemini",
        ".vscode": "vscode",
        "User": "vscode",
        "Claude": "claude-desktop",
    }
    return folders.get(path.parent.name, "")


def translate(raw: Json, path: Path) -> Json:
    """Rewrite the variables of an entry as written into the common syntax."""
    dialect = dialect_of(path)

    def convert(key: str, text: str) -> str:
        if dialect in ("codex", "claude-desktop") and key not in _REMOTE_KEYS:
            return re.sub(r"\{(?=env:|file:)", BRACE, _literal(key, text))
        if dialect == "opencode":
            text = re.sub(r"\{env:(\w+)\}", r"${\1:-}", _literal(key, text))
            return re.sub(r"\{file:(?![/~])", lambda _: f"{{file:{path.parent}/", text)
        if dialect == "gemini":
            return _GEMINI_VARIABLE.sub(lambda match: _gemini_variable(match, key), text)
        if dialect == "vscode":
            text = re.sub(r"\$\{env:(\w+)\}", r"${env:\1:-}", text)
            return re.sub(r"^~(?=/|$)", "${userHome}", text) if key == "args" else text
        return text.replace("${CLAUDE_PLUGIN_ROOT}", str(path.parent))

    return {key: map_strings(value, lambda text: convert(key, text)) for key, value in raw.items()}  # noqa: B023


def with_options(entry: Json, raw: Json, document: Json) -> Json:
    """Add the timeouts and the OAuth options that an agent keeps under keys of its own."""
    either = _seconds(raw.get("timeout"), 1000)
    startup = _seconds(raw.get("startup_timeout_sec"), 1) or _seconds(
        raw.get("startup_timeout_ms"), 1000
    )
    options: Json = {
        "startup_timeout_sec": startup or either,
        "tool_timeout_sec": _seconds(raw.get("tool_timeout_sec"), 1) or either,
    }
    if "url" in entry:
        own, scopes = entry.get("oauth", {}), raw.get("scopes")
        port = None if "callback_port" in own else document.get("mcp_oauth_callback_port")
        oauth = {
            "scope": " ".join(map(str, scopes)) if isinstance(scopes, list) else scopes,
            "resource": raw.get("oauth_resource"),
            "redirect_uri": port
            and (document.get("mcp_oauth_callback_url") or f"http://127.0.0.1:{port}/callback"),
            "issuer": _issuer(own.get("auth_server_metadata_url", "")),
        }
        options["oauth"] = {key: str(value) for key, value in oauth.items() if value} | own
        # Codex leaves such a header out if its variable is not set.
        variables = as_dict(raw.get("env_http_headers"))
        optional = {name: f"${{{var}:-}}" for name, var in variables.items() if var}
        options["headers"] = entry.get("headers", {}) | optional
    return entry | {key: value for key, value in options.items() if value}


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in a JSON value."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _literal(key: str, text: str) -> str:
    """Keep `${...}` as text, except where that cannot be meant: in an address or a header."""
    return text if key in _REMOTE_KEYS else text.replace("${", f"{DOLLAR}{{")


def _gemini_variable(match: re.Match[str], key: str) -> str:
    """An unset variable is empty in `env` and `headers`, and elsewhere stays as it was written."""
    name = match[1] or match[2]
    if name[0].isdigit():
        return match[0]
    return f"${{{name}:-{'' if key in ('env', 'headers') else DOLLAR + match[0][1:]}}}"


def _seconds(value: Any, units: int) -> float | None:
    seconds = as_number(value) / units
    return seconds if 0 < seconds < 10**6 else None


def _issuer(metadata_url: str) -> str:
    """Return the authorization server whose metadata is at a well-known URL."""
    issuer, found = _METADATA_PATH.subn("", re.split("[?#]", metadata_url)[0])
    return issuer if found else ""
