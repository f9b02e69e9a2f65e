"""Where a remote server's OAuth tokens are kept. Needs no SDK."""

import hashlib
import shutil
from pathlib import Path

from workbench.project.folders import user_data
from workbench.servers.config import ServerConfig


def login_folder(config: ServerConfig) -> Path:
    """By address and client, so that a login serves every project that names the same server."""
    identity = f"{config.url}\n{config.oauth.get('client_id', '')}".encode(errors="replace")
    return user_data() / "logins" / hashlib.sha256(identity).hexdigest()[:32]


def forget_login(config: ServerConfig) -> None:
    shutil.rmtree(login_folder(config), ignore_errors=True)
