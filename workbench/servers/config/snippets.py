"""Reads servers from what people paste: a command line, a URL, or a config's JSON or TOML."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from workbench.errors import ConfigError
from workbench.project.documents import parse_jsonc, parse_toml
from workbench.servers.config.dialects import KEYS, Entries, entries
from workbench.text import Json

MAX_CHARS = 100_000
_SOURCE = "The snippet"
_FENCED = re.compile(r"^[ \t]*(```|~~~)[^\n]*\n(.*?)^[ \t]*\1", re.DOTALL | re.MULTILINE)
_COMMENT_LINES = re.compile(r"\A(?:[ \t]*(?:#|//)[^\n]*(?:\n|\Z)|\s*\n)+")
_URL = re.compile(r"https?://\S+", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_SHELL_VARIABLE = re.compile(r"""'[^']*'|\\.|"((?:[^"\\]|\\.)*)"|\$([A-Za-z_]\w*)""", re.DOTALL)
_AGENTS = ("claude", "codex", "gemini")
_OPTIONS = {"-e": "--env", "-H": "--header", "-t": "--transport", "-s": "--scope"}
_VALUE_OPTIONS = (*_OPTIONS.values(), "--url", "--bearer-token-env-var")
_RUNNERS = re.compile(
    r"npx|uvx?|pipx|bunx?|pnpm|yarn|npm|node|deno|python[\d.]*|docker|podman|go|run|dlx|exec|tool|tsx"
)
_TAKE_A_VALUE = ("-e", "--env", "-v", "--mount", "--name", "--from", "--with", "--directory", "-p")
_FILLER = re.compile(r"mcp|server|www|api|index|main|dist|build|src|py|js|ts")


def command_entry(words: Iterable[str], env: dict[str, str]) -> Json:
    command, *args = words
    return _without_empty({"command": command, "args": args, "env": env})


def url_entry(url: str, headers: dict[str, str], kind: str = "") -> Json:
    kind = kind or ("sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else "http")
    return _without_empty({"type": kind, "url": url, "headers": headers})


def parse_pairs(pairs: Iterable[str], *, headers: bool = False) -> dict[str, str]:
    """Read `NAME=VALUE` pairs. A header may also be written `Name: value`."""
    table = {}
    for pair in pairs:
        found = re.fullmatch(
            rf"\s*([^\s=:]+)\s*{'[=:] *' if headers else '='}(.*)", pair, re.DOTALL
        )
        if not found:  # It is not quoted, since it may be a secret.
            raise ConfigError(f"Write each {'header' if headers else 'variable'} as NAME=VALUE.")
        table[found[1]] = found[2]
    return table


def split_words(line: str) -> list[str]:
    """Split a line as a shell does, with `$NAME` turned into `${NAME}`."""

    def braced(match: re.Match[str]) -> str:
        if match[1] is not None:
            return re.sub(r"(?<!\\)\$([A-Za-z_]\w*)", r"${\1}", match[0])
        return f"${{{match[2]}}}" if match[2] else match[0]

    try:
        return shlex.split(_SHELL_VARIABLE.sub(braced, line))
    except ValueError:
        raise ConfigError("A quote is not closed.") from None


def parse_snippet(text: str) -> Entries:
    """Return the servers in a text, by the names that it gives them or by guessed ones."""
    if len(text) > MAX_CHARS:
        raise ConfigError(
            f"{_SOURCE} is longer than {MAX_CHARS:,} characters. Give only the server."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    text = fenced[2] if (fenced := _FENCED.search(text)) else text
    text = _COMMENT_LINES.sub("", text).strip().strip("`")
    if not text:
        raise ConfigError("Give a command, a URL, or a server's JSON.")
    if text.startswith(("{", "/*")) or re.match(r'"[^"\n]*"\s*:', text):
        return _from_json(text)
    if text.startswith("["):
        return _from_document(parse_toml(text, _SOURCE))
    return _from_command(text)


def guess_name(entry: Json) -> str:
    """Name a server after its host, package or script: `mcp-server-git` gives `git`."""
    if "url" in entry:
        host = re.sub(r"\.[a-z]+$", "", _host(entry["url"]))
        is_local = re.fullmatch(r"localhost|[\d.:]*", host)
        return "local" if is_local else _first_name(host.split(".")[::-1])
    words = [entry.get("command", ""), *entry.get("args", ())]
    for before, word in zip(["", *words], words, strict=False):
        path = PurePosixPath(re.sub(r"(?<=\w)(?:@|==|:)[^/]*$", "", word))
        if not (word.startswith("-") or before in _TAKE_A_VALUE or _RUNNERS.fullmatch(path.name)):
            return _first_name(path.parts[::-1])
    return "server"


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _first_name(candidates: Iterable[str]) -> str:
    """Make a name of the first candidate that has any word besides fillers."""
    for candidate in candidates:
        words = re.findall(r"[a-z\d]+", candidate.lower())
        if kept := [word for word in words if not _FILLER.fullmatch(word)]:
            return "-".join(kept)[:30]
    return "server"


def _from_json(text: str) -> Entries:
    whole = f"{{{text}\n}}" if text.startswith('"') else text  # A member, without its object.
    document = parse_jsonc(whole.removesuffix(","), _SOURCE)
    if not isinstance(document, dict):
        raise ConfigError(f"{_SOURCE} must be a JSON object.")
    return _from_document(document)


def _from_document(document: Json) -> Entries:
    is_entry = any(
        isinstance(document.get(key), str | list)
        for key in ("command", "url", "serverUrl", "httpUrl")
    )
    if is_entry:
        [entry] = _from_document({"mcpServers": {"server": document}}).values()
        name = document.get("name")
        return {name if isinstance(name, str) and name else guess_name(entry): entry}
    if not document.keys() & KEYS:
        tables = {key: value for key, value in document.items() if isinstance(value, dict)}
        document = {"mcpServers": tables}
    found = entries(document, Path(), _SOURCE)
    if not found:
        raise ConfigError(f'{_SOURCE} has no server. One needs a "command" or a "url".')
    for name, entry in found.items():
        if "problem" in entry:
            raise ConfigError(f'{_SOURCE}: "{name}" {entry["problem"]}')
        if entry["type"] == "stdio":
            del entry["type"]
    return found


def _from_command(text: str) -> Entries:
    line = re.sub(r"\\[ \t]*\n", " ", re.sub(r"^[$>%] +", "", text)).replace("\u00a0", " ")
    if _URL.fullmatch(line):
        entry = url_entry(line, {})
        return {guess_name(entry): entry}
    unquoted = _QUOTED.sub(lambda match: "_" * len(match[0]), line)
    if comment := re.search(r"\s#.*$", unquoted):
        line, unquoted = line[: comment.start()], unquoted[: comment.start()]
    if re.search("[\u201c\u201d\u2018\u2019]", unquoted):
        raise ConfigError('Replace the curly quotes with plain ones (").')
    if re.search(r"\n|\s(?:&&?|\|\|?|[<>])(?:\s|$)|;(?:\s|$)|\$\(|`", unquoted):
        raise ConfigError("Give one command. No shell runs it, so for more write: sh -c '...'")
    words = [re.sub(r"^~(?=/|$)", "${HOME}", word) for word in split_words(line)]
    match words:
        case [agent, "mcp", "add" | "add-json" as verb, *rest] if agent in _AGENTS and rest:
            return _from_agent_command(rest, as_json=verb == "add-json")
    words = words[words[:1] == ["env"] :]
    at = next((at for at, word in enumerate(words) if not _ASSIGNMENT.fullmatch(word)), len(words))
    if not "".join(words[at : at + 1]).strip():
        raise ConfigError("The command names no program.")
    entry = command_entry(words[at:], parse_pairs(words[:at]))
    return {guess_name(entry): entry}


def _from_agent_command(words: list[str], *, as_json: bool) -> Entries:
    """Read the arguments of `claude mcp add`, or of the same in Codex or Gemini CLI."""
    options: dict[str, list[str]] = {name: [] for name in _VALUE_OPTIONS}
    rest: list[str] = []
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        flag = _OPTIONS.get(flag, flag)
        in_command = len(rest) > 1 and not (as_json or _URL.fullmatch(rest[1]))
        if word == "--":
            rest += remaining
        elif in_command or not word.startswith("-"):
            more_env = len(rest) < 2 and options["--env"] and _ASSIGNMENT.fullmatch(word)
            (options["--env"] if more_env else rest).append(word)
        elif flag in options:
            options[flag].append(value if equals else next(remaining, ""))
        else:
            raise ConfigError(f"The option {flag:.40} is not known here. Leave it out.")
    if len(rest := rest + options["--url"]) < 2:
        raise ConfigError("The command must give a name, and then a program or a URL.")
    name, *target = rest
    if as_json:
        return {name: next(iter(_from_json(target[0]).values()))}
    if not _URL.fullmatch(target[0]):
        return {name: command_entry(target, parse_pairs(options["--env"]))}
    headers = parse_pairs(options["--header"], headers=True)
    for variable in options["--bearer-token-env-var"]:
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return {name: url_entry(target[0], headers, "".join(options["--transport"][-1:]))}


def _without_empty(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if value}
