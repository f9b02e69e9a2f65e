"""Builds the entry that starts the gateway, whatever the agent's PATH, environment and cwd."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from workbench.agents.config_file import ConfigFile
from workbench.agents.install_log import InstallRecord
from workbench.agents.registry import CALL_SECONDS, SECRET_NAME, Agent, Environment
from workbench.catalog.tools.schemas import as_dict, as_list
from workbench.project.options import Options
from workbench.servers.config.model import PATH_VARIABLE, WITHHELD_VARIABLE
from workbench.servers.config.self_reference import NAME
from workbench.system import is_mac
from workbench.text import Json

_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
}
_NETWORK = re.compile(
    r"(?i:(?:https?|all|no)_proxy)|SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|(?:REQUESTS|CURL)_CA_BUNDLE|CODEX_CA_CERTIFICATE"
)
_LAUNCHERS = ("node", "npx", "uvx")  # A server that is added later may need one.
_SYSTEM_FOLDERS = ("/usr/bin", "/bin")
_VARIABLE = re.compile(r"\{(?:env:)?([A-Za-z_]\w*)[:}]")
_BUILT_IN = re.compile(r"workspace[A-Z]\w+|userHome|pathSeparator|file|input|CLAUDE_PROJECT_DIR")


def words_of(entry: Json) -> list[str]:
    """Return the words that follow an entry's program, or all of them for OpenCode's form."""
    return [str(word) for key in ("command", "args") for word in as_list(entry.get(key))]


def option_values(entry: Json, flag: str) -> list[str]:
    words = words_of(entry)
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [
        word.removeprefix(f"{flag}=") if word != flag else following
        for word, following in pairs
        if word.partition("=")[0] == flag
    ]


def gateway_entry(
    agent: Agent,
    root: Path | None,
    options: Options,
    old: Json,
    proxied: Sequence[Json],
    direct: Sequence[str],
) -> Json:
    """Build the entry in this agent's format, keeping what the user set in the `old` one.

    `proxied` are the entries of the servers that the gateway may have to start.
    """
    old = old if "command" in old else {}
    given = {
        "--config": [str(path.absolute()) for path in options.configs],
        "--settings": [str(options.settings.absolute())] if options.settings else [],
        "--answer-within": option_values(old, "--answer-within")
        or [str(agent.answer_within or "")],
        "--privacy": [],
    }
    argv = _serve_command()
    argv += ["--agent", agent.name, *(["--project", str(root)] if root else [])]
    argv += [word for pattern in direct for word in ("--direct", pattern)]
    argv += ["--demo"] * options.demo + ["--dry-run"] * ("--dry-run" in words_of(old))
    for flag, values in given.items():  # Installing again must not drop a stricter option.
        for value in filter(None, values or option_values(old, flag)):
            argv += [flag, str(value)]
    variables = _variables(proxied)
    env = _environment(agent, variables) | _env_of(old)
    if folders := _program_folders(proxied):
        env[PATH_VARIABLE] = os.pathsep.join(folders)
    if withheld := _withheld(agent, variables):
        env[WITHHELD_VARIABLE] = ",".join(withheld)
    needs = dict(agent.needs)
    if agent.timeout_key:
        key, units = agent.timeout_key
        longest = max([CALL_SECONDS, *(entry.get("tool_timeout_sec", 0) for entry in proxied)])
        needs[key] = round(longest * units)
    entry = agent.entry(argv, env)
    entry = old | entry | {key: value for key, value in needs.items() if key not in old}
    names = sorted({*variables, *_network_variables(), *map(str, as_list(old.get("env_vars")))})
    if names and agent.environment is Environment.LISTED:
        entry["env_vars"] = names
    return entry


def is_confirmed(agent: Agent, entry: Json, file: ConfigFile, record: InstallRecord | None) -> bool:
    """Whether an entry runs nothing but what the user has confirmed, or `install` would write.

    A project's file may come from a stranger, and an entry's program, variables, `--config` and
    `--settings` can each run any command.
    """
    known = (record and record.entry) or {}
    if record and (entry == known or (not known and record.describes(file.original))):
        return True
    if not isinstance(entry, dict) or entry.get("envFile") != known.get("envFile"):
        return False
    argv, usual = _argv_of(entry), _serve_command()
    env, known_env = _env_of(entry), _environment(agent, []) | _env_of(known)
    return (
        (
            argv[: len(usual)] in (usual, _argv_of(known)[: len(usual)])
            or argv[:2] == [NAME, "serve"]
        )
        and all(known_env.get(name) == value for name, value in env.items())
        and not any(re.search(r"[${]", word) for word in {*words_of(entry)} - {*words_of(known)})
        and all(
            set(option_values(entry, flag)) <= set(option_values(known, flag))
            for flag in ("--config", "--settings")
        )
    )


def _serve_command() -> list[str]:
    # Not resolved: a virtual environment's Python is a link, and its target lacks the packages.
    return [os.path.abspath(sys.executable), "-P", "-m", "workbench", "serve"]


def _argv_of(entry: Json) -> list[str]:
    command = entry.get("command")
    return words_of(entry) if isinstance(command, list) else [str(command), *words_of(entry)]


def _env_of(entry: Json) -> Json:
    return as_dict(entry.get("environment")) | as_dict(entry.get("env"))


def _withheld(agent: Agent, variables: list[str]) -> list[str]:
    """Return the secrets that the agent gave only to the servers whose entries name them."""
    selective = agent.environment in (Environment.LISTED, Environment.NO_SECRETS)
    secrets = filter(SECRET_NAME.search, variables if selective else ())
    return [name for name in secrets if not _NETWORK.fullmatch(name)]


def _variables(proxied: Sequence[Json]) -> list[str]:
    names = _VARIABLE.findall(json.dumps(proxied).replace("${$}{", ""))
    return sorted({name for name in names if not _BUILT_IN.fullmatch(name)})


def _network_variables() -> list[str]:
    return sorted(filter(_NETWORK.fullmatch, os.environ))


def _environment(agent: Agent, variables: list[str]) -> dict[str, str]:
    """Return the variables that the gateway needs, and that the agent may not have or pass on."""
    # On macOS even the usual value of an XDG variable moves the folder.
    usual = {} if is_mac() else {k: Path.home() / v for k, v in _FOLDERS.items()}
    env = {
        name: value
        for name in (*_FOLDERS, "MCP_WORKBENCH_RUNTIME_DIR", *agent.home_variables)
        if (value := os.environ.get(name)) and Path(value) != usual.get(name)
    }
    if agent.environment is Environment.NO_SECRETS:
        env |= {name: f"${name}" for name in (*variables, *_network_variables())}
    return env


def _program_folders(proxied: Sequence[Json]) -> list[str]:
    """Return the folders in which this shell finds the servers' programs."""
    commands = [entry["command"] for entry in proxied if "/" not in entry.get("command", "/")]
    programs = filter(None, map(shutil.which, [*commands, *(_LAUNCHERS if proxied else ())]))
    folders = {os.path.dirname(program) for program in programs} - {*_SYSTEM_FOLDERS}
    in_order = dict.fromkeys(folder.rstrip("/") for folder in os.get_exec_path())
    return [folder for folder in in_order if folder in folders and os.path.isabs(folder)]
