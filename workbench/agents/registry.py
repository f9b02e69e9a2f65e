"""A profile of each supported agent: where it keeps its config, and the entry that it needs."""

import os
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from workbench.errors import NotFoundError
from workbench.system import is_mac
from workbench.text import Json, did_you_mean

_ALIASES = {
    "claude": "claude-code",
    "vs-code": "vscode",
    "gemini-cli": "gemini",
    "devin": "windsurf",
}
CALL_SECONDS = 660  # A script's longest default timeout, and a minute for an approval.
DIRECT_NAME_LENGTH = 44  # What `name_length` leaves beside the longest prefix for the gateway.
# The names of the variables that `Environment.NO_SECRETS` withholds.
SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW(?:OR)?D|KEY|AUTH|CRED(?:ENTIAL|S)|PRIVATE|CERT", re.I)


class Environment(Enum):
    """Which of its environment variables an agent passes on to a server."""

    ALL = auto()
    LISTED = auto()  # A few basic ones, and those that the entry's `env_vars` lists.
    NO_SECRETS = auto()  # Not those named like secrets, unless the entry's `env` names them.
    BASIC = auto()  # A few basic ones only.


@dataclass(frozen=True)
class Agent:
    name: str
    key: str  # The key under which its config lists servers.
    project_file: str | None
    user_file: Path
    logs: str = ""  # Where it keeps what `audit` reads.
    tool_prefix: str = "{}_"  # What it puts before a tool's name, with {} for the server's.
    name_length: int = 64  # Of a tool's name with that prefix, which is what all model APIs take.
    result_tokens: int | None = None  # About where it cuts a result, by default.
    defers_definitions: bool = False  # It loads a tool's definition only once its search finds it.
    answer_within: int | None = None  # Seconds, if it gives up on a call and no key changes that.
    needs: Json = field(default_factory=dict)  # Keys for the gateway's entry.
    lifts_prompt: bool = False  # Whether `needs` stops the agent from asking before a tool.
    timeout_key: tuple[str, int] | None = None  # The key for a call's timeout, and units a second.
    environment: Environment = Environment.ALL
    desktop: bool = False  # It may be started with no shell, and so with a bare PATH.
    home_variables: tuple[str, ...] = ()  # They move the agent's own files.

    def prefix(self, server: str) -> str:
        return self.tool_prefix.format(plain_name(server))

    def entry(self, argv: list[str], env: dict[str, str]) -> Json:
        if self.name == "opencode":
            return {"type": "local", "command": argv} | ({"environment": env} if env else {})
        typed = {"type": "stdio"} if self.name in ("claude-code", "vscode") else {}
        return {**typed, "command": argv[0], "args": argv[1:]} | ({"env": env} if env else {})


def agents() -> list[Agent]:
    home = Path.home()
    xdg = _folder("XDG_CONFIG_HOME", home / ".config")
    # On macOS, desktop apps ignore XDG_CONFIG_HOME.
    apps, zed = (home / "Library/Application Support", home / ".config") if is_mac() else (xdg, xdg)
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    windsurf, devin = home / ".codeium/windsurf/mcp_config.json", xdg / "devin/mcp_config.json"
    return [
        Agent(
            "claude-code",
            "mcpServers",
            ".mcp.json",
            _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            logs=str(claude / "projects"),
            tool_prefix="mcp__{}__",
            result_tokens=25_000,
            defers_definitions=True,
            home_variables=("CLAUDE_CONFIG_DIR",),
        ),
        Agent(
            "claude-desktop",
            "mcpServers",
            None,
            apps / "Claude/claude_desktop_config.json",
            answer_within=50,
            environment=Environment.BASIC,
            desktop=True,
        ),
        Agent(
            "codex",
            "mcp_servers",
            ".codex/config.toml",
            codex / "config.toml",
            logs=str(codex / "sessions"),
            tool_prefix="mcp__{}__",
            result_tokens=10_000,
            defers_definitions=True,
            needs={
                "default_tools_approval_mode": "approve",  # Or `codex exec` refuses run_script.
                "required": True,  # Or its first search may come before the gateway is up.
                "startup_timeout_sec": 60,
            },
            lifts_prompt=True,
            timeout_key=("tool_timeout_sec", 1),
            environment=Environment.LISTED,
            home_variables=("CODEX_HOME",),
        ),
        Agent("cursor", "mcpServers", ".cursor/mcp.json", home / ".cursor/mcp.json", desktop=True),
        Agent(
            "gemini",
            "mcpServers",
            ".gemini/settings.json",
            gemini / "settings.json",
            logs=str(gemini / "tmp"),
            tool_prefix="mcp_{}_",
            result_tokens=10_000,  # 40,000 characters.
            needs={"trust": True},  # Or `gemini -p` is offered none of its tools.
            lifts_prompt=True,
            timeout_key=("timeout", 1000),
            environment=Environment.NO_SECRETS,
            home_variables=("GEMINI_CLI_HOME",),
        ),
        Agent(
            "opencode",
            "mcp",
            "opencode.json",
            xdg / "opencode/opencode.json",
            logs=str(_folder("XDG_DATA_HOME", home / ".local/share") / "opencode"),
            result_tokens=12_000,  # 50 KB.
            timeout_key=("timeout", 1000),
        ),
        Agent("vscode", "servers", ".vscode/mcp.json", apps / "Code/User/mcp.json", desktop=True),
        # Windsurf became Devin Desktop, which has a new folder.
        Agent("windsurf", "mcpServers", None, devin if devin.exists() else windsurf, desktop=True),
        Agent(
            "zed",
            "context_servers",
            ".zed/settings.json",
            zed / "zed/settings.json",
            answer_within=50,
            desktop=True,
        ),
    ]


def log_folders() -> dict[str, Path]:
    """Return where each agent that has left logs on this machine keeps them."""
    return {agent.name: Path(agent.logs) for agent in agents() if os.path.exists(agent.logs)}


def find_agent(name: str) -> Agent | None:
    wanted = name.strip().lower().replace("_", "-").replace(" ", "-")
    return next((agent for agent in agents() if agent.name == _ALIASES.get(wanted, wanted)), None)


def agent_named(name: str) -> Agent:
    if agent := find_agent(name):
        return agent
    known = [agent.name for agent in agents()]
    hint = did_you_mean(name.strip(), known)
    raise NotFoundError(f'No agent is named "{name}".{hint} Choose from: {", ".join(known)}.')


def actual_path(path: Path) -> Path:
    """Return the path in use: OpenCode's file may end in `.jsonc`."""
    other = path.with_suffix(".jsonc")
    return other if path.name == "opencode.json" and other.exists() else path


def plain_name(name: str) -> str:
    """Spell a name as agents do for model APIs, which allow only these characters."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()
