"""One server's config, in the same form for every agent's format."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from workbench.project.folders import user_data
from workbench.project.settings.model import Limits
from workbench.text import redacted

# `install` sets it to the folders in which the user's shell finds the servers' programs.
PATH_VARIABLE = "MCP_WORKBENCH_PATH"
# `install` sets it to the variables that are only for the servers whose entries name them.
WITHHELD_VARIABLE = "MCP_WORKBENCH_WITHHELD"


class Transport(StrEnum):
    STDIO = "stdio"
    HTTP = "http"  # Streamable HTTP, falling back to SSE.
    SSE = "sse"


@dataclass(frozen=True)
class ServerConfig:
    """One server. Its variables are expanded, so any field may hold a secret: see `redact`."""

    name: str
    transport: Transport
    source: str  # The file that it came from, or "demo".
    command: str = field(default="", repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth: Mapping[str, str] = field(default_factory=dict, repr=False)  # client_id, scope, ...
    roots: tuple[Path, ...] = ()  # The folders that it is told of, if it asks.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    connect_seconds: float = 0  # The entry's own timeouts.
    call_seconds: float = 0
    disabled: bool = False
    trusted: bool = True
    problem: str | None = None  # Why it cannot start, such as a variable that is not set.

    def limits(self, usual: Limits) -> Limits:
        """Return the limits with this server's own timeouts, where those are longer."""
        if not (self.connect_seconds or self.call_seconds):
            return usual
        connect = max(self.connect_seconds, usual.connect_seconds)
        return replace(
            usual, connect_seconds=connect, call_seconds=max(self.call_seconds, usual.call_seconds)
        )

    def environment(self) -> dict[str, str]:
        """Return the environment for a local server's process."""
        withheld = {"MCP_WORKBENCH_TOKEN", *os.environ.get(WITHHELD_VARIABLE, "").split(",")}
        env = {key: value for key, value in os.environ.items() if key not in withheld}
        path = os.get_exec_path(env)
        wanted = env.get(PATH_VARIABLE, "").split(os.pathsep)
        if added := [folder for folder in wanted if folder and folder not in path]:
            env["PATH"] = os.pathsep.join([*added, *path])
        return env | dict(self.env)

    def redact(self, text: str) -> str:
        return redacted(text, sorted(self.secrets, key=len, reverse=True))


def login_folder(config: ServerConfig) -> Path:
    """Return the server's OAuth folder. It is keyed by URL and client, so projects share it."""
    identity = f"{config.url}\n{config.oauth.get('client_id', '')}".encode(errors="replace")
    return user_data() / "logins" / hashlib.sha256(identity).hexdigest()[:32]


def forget_login(config: ServerConfig) -> None:
    shutil.rmtree(login_folder(config), ignore_errors=True)
