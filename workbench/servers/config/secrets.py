"""Finds the credentials in a server's entry, and describes the entry without them."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from workbench.servers.config.model import WITHHELD_VARIABLE
from workbench.text import Json, one_line

_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|cookie|authorization|bearer|signature|apikey"
    r"|(?:key|(?<![a-z])(?:pass|pwd|pat|auth|sig|dsn|jwt))s?(?![a-z])",
    re.IGNORECASE,
)
# A value wrongly taken for a credential is blanked out of every result that happens to hold it.
_METADATA_SUFFIX = re.compile(
    r"_(?:file|path|dir|type|mode|method|name|limit|enabled|ttl|timeout|expiry|lifetime|ms|seconds"
    r"|budget|count|length|size|prefix|provider|scopes?|endpoint|domain|host|user|username|email)$"
)
_HARMLESS_NAME = re.compile(
    r"tokeniz|(?<![a-z])(?:(?:max|min|num)_(?:[a-z]+_)?tokens"
    r"|(?:project|space|issue|sort|partition|foreign|cache)_keys?)(?![a-z])"
)
_PATH = re.compile(r"(?:~|\.{0,2})/[^+=]*|[A-Za-z]:[\\/].*")
_PLAIN = re.compile(r"true|false|none|null|auto|oauth2?|basic|bearer|\d{1,5}", re.IGNORECASE)
_REFERENCE = re.compile(r"\$\{[^{}]*\}|\{(?:env|file):[^{}]*\}")
_ONLY_REFERENCES = re.compile(r"(?:\w+ )?(?:\$\{(?:\w+:)?[\w.-]+(?::-)?\}|\{\w+:[^{}]*\})+")
_EMBEDDED_SECRET = re.compile(
    r"://[^/\s:@]*+:([^/\s]{1,256})@"  # A URL's password.
    r"|://([^/\s:@]{16,}+)@"
    r"|\b(?:Bearer|Basic) ([^\s\"']++)"
    r"|(?<![\w-])((?:gh[pousr]_|github_pat_|glpat-|sk[-_]|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{12,}+)"
)
_ASSIGNMENT = re.compile(r"(?<![\w-])(?:([\w-]++)\"?[=:] ?\"?|(-[\w-]++) )(?:Bearer |Basic )?")
_ASSIGNED = re.compile(r"[^\s&;\"',-][^\s&;\"',]*")
_HARMLESS_HEADERS = re.compile(r"accept.*|content-.*|user-agent|origin|host|.*-version", re.I)
# These decide what code a process loads, so whoever trusts a server has to see them.
_LOADERS = re.compile(r"(?:MCP_WORKBENCH_)?PATH|(?:LD|DYLD|PYTHON|NODE|PERL|RUBY|JAVA|BASH)\w*|ENV")
_PUBLIC_OAUTH = ("client_id", "scope", "resource", "issuer", "redirect_uri")
_TIMEOUTS = {"startup_timeout_sec": "start timeout", "tool_timeout_sec": "call timeout"}


def secrets_of(entry: Json, variables: Mapping[str, str]) -> tuple[str, ...]:
    """Find the credentials in an expanded entry, and in the variables that went into it."""
    candidates = [secret for name, value in variables.items() for secret in _in_value(name, value)]
    for table in ("env", "headers", "oauth"):
        for name, value in entry.get(table, {}).items():
            if name not in _PUBLIC_OAUTH:
                candidates += _in_value(name, value, header=table == "headers")
    candidates += [secret for _, secrets in _in_words(entry) for secret in secrets]
    candidates += [unquote(secret) for secret in candidates]
    candidates += [spelling for secret in candidates for spelling in _printed_forms(secret)]
    return tuple(dict.fromkeys(secret for secret in candidates if len(secret) >= 4))


def _printed_forms(secret: str) -> Iterator[str]:
    """Yield the forms in which a server may print a secret: JSON, a Python repr, or by line."""
    yield json.dumps(secret)[1:-1]
    yield repr(secret)[1:-1]
    yield repr(secret + '"')[1:-2]
    lines = (line.strip() for line in secret.splitlines())
    yield from (line for line in lines if len(line) >= 16 and not line.startswith("-----"))


def describe(entry: Json) -> str:
    """Say on one line, without credentials, what an unexpanded entry would run or connect to.

    Each word is judged where it stands, so a value called a secret cannot hide a command.
    """
    if "problem" in entry:
        return f"cannot start: it {entry['problem']}"
    words = [_redact(word, secrets) for word, secrets in _in_words(entry)]
    parts = [f"connects to {words[0]}" if "url" in entry else f"runs {shlex.join(words)}"]
    parts += [f"{key} {entry[key]}" for key in ("cwd", "envFile") if key in entry]
    parts += [f"{words} {entry[key]:g} s" for key, words in _TIMEOUTS.items() if key in entry]
    for table in ("env", "headers", "oauth"):
        pairs = [
            f"{name}={_display_value(name, value)}" for name, value in entry.get(table, {}).items()
        ]
        parts += [f"{table} {', '.join(pairs)}"] if pairs else []
    return one_line("; ".join(parts + (["disabled"] if entry.get("disabled") else [])))


def with_references(
    server: str, entry: Json, *, only_from: Mapping[str, str] | None = None
) -> tuple[Json, tuple[str, ...]]:
    """Put `${NAME}` in place of the secrets written in an entry. Return it, and those names.

    With `only_from`, only a secret that one of these variables holds is replaced.
    """
    names: dict[str, str] = {}  # By secret.

    def replaced(text: str, secrets: list[str], wanted: str) -> str:
        # The shortest first, so that "Bearer " and the rest of a URL stay.
        for secret in sorted(set(secrets), key=len):
            if len(secret) < 4 or secret not in _REFERENCE.sub("", text):
                continue
            name = re.sub(r"\W+|^(?=\d)", "_", wanted, flags=re.ASCII).upper()
            if only_from is not None:
                holders = sorted(key for key, value in only_from.items() if value == secret)
                holders = [key for key in holders if key == name or _is_secret_name(key)]
                if not holders:
                    continue
                name = name if name in holders else holders[0]
            elif name in names.values():
                name = f"{name}_{len(names) + 1}"
            text = text.replace(secret, f"${{{names.setdefault(secret, name)}}}")
        return text

    edited = dict(entry)
    for table in (key for key in ("env", "headers", "oauth") if key in entry):
        edited[table] = {}
        for key, value in entry[table].items():
            public = key in _PUBLIC_OAUTH
            secrets = [] if public else _in_value(key, value, header=table == "headers")
            suffix = "token" if key.lower() == "authorization" else re.sub("^[Xx]-", "", key)
            wanted = key if table == "env" else f"{server}_{suffix}"
            edited[table][key] = replaced(value, secrets, wanted)
    first, *args = (replaced(*found, f"{server}_secret") for found in _in_words(entry))
    edited["url" if "url" in entry else "command"] = first
    return edited | ({"args": args} if args else {}), tuple(names.values())


def _display_value(name: str, value: str) -> str:
    if _ONLY_REFERENCES.fullmatch(value):
        return value
    if (
        _PATH.fullmatch(value)
        or _PLAIN.fullmatch(value)
        or _LOADERS.fullmatch(name)
        or name == WITHHELD_VARIABLE
    ):
        return _redact(value, _in_value(name, value))
    if "://" in value and not _is_secret_name(name):
        return _redact(value, _in_text(value))
    return _redact(value, [value])


def _redact(text: str, secrets: list[str]) -> str:
    """Replace the secrets in a text. Variables' names stay, since they say what is being sent."""
    for secret in sorted(set(secrets) - {""}, key=len, reverse=True):
        names = "".join(re.sub(":-.+", ":-}", name) for name in _REFERENCE.findall(secret))
        runs_a_command = re.search(r"\$\(|`.*`|^`", secret)
        if not (runs_a_command or _ONLY_REFERENCES.fullmatch(secret)):
            text = text.replace(secret, f"[secret]{names}")
    return text


def _in_words(entry: Json) -> Iterator[tuple[str, list[str]]]:
    """Yield the URL or the command, and each argument, with the secrets in it."""
    before = ""
    for word in [entry.get("url") or entry.get("command", ""), *entry.get("args", ())]:
        follows_flag = re.fullmatch(r"-[\w-]+", before) and not re.search(r"^-|\s", word)
        whole = follows_flag and _is_secret_name(before) and _may_be_secret(word)
        yield word, [word] if whole else _in_text(word)
        before = word


def _in_value(name: str, value: str, *, header: bool = False) -> list[str]:
    custom = header and len(value) >= 8 and not _HARMLESS_HEADERS.fullmatch(name)
    whole = (custom or _is_secret_name(name) or _is_opaque(value)) and _may_be_secret(value)
    return [value, *_in_text(value)] if whole else _in_text(value)


def _in_text(text: str) -> list[str]:
    secrets = [match[match.lastindex or 0] for match in _EMBEDDED_SECRET.finditer(text)]
    at = 0
    while assignment := _ASSIGNMENT.search(text, at):
        at = assignment.end()
        if _is_secret_name(assignment[1] or assignment[2]) and (value := _ASSIGNED.match(text, at)):
            secrets += [value[0]] if _may_be_secret(value[0]) else []
            at = value.end()
    for name, default in re.findall(r"\$\{([\w:]+):-([^{}]+)\}", text):
        secrets += _in_value(name, default)
    for rest in re.findall(r"://[^/\s]*+(\S+)", text):
        secrets += [
            part for part in re.split("[/?&=]", rest) if len(part) >= 20 and _is_opaque(part)
        ]
    return secrets


def _is_secret_name(name: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    suggests_one = _SECRET_NAME.search(_HARMLESS_NAME.sub("", name))
    return bool(suggests_one) and not _METADATA_SUFFIX.search(name)


def _may_be_secret(value: str) -> bool:
    is_path = _PATH.fullmatch(value) and not (len(value) >= 30 and _is_base64(value))
    return not (is_path or _PLAIN.fullmatch(value))


def _is_base64(value: str) -> bool:
    """Whether a value is Base64 that happens to start with a slash."""
    capitals = sum(char.isupper() for char in value)
    return value.replace("/", "").isalnum() and capitals > len(value) / 4


def _is_opaque(value: str) -> bool:
    """Whether a value has a long run of letters and digits mixed, as keys do and names don't."""
    if "://" in value or " " in value:
        return False
    runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    return len(value) >= 16 and any(len(re.findall(r"\d\D|\D\d", run)) >= 2 for run in runs)
