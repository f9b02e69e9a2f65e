"""The paths of the project, of the user's folders, and of the installed package's data."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from workbench.errors import ConfigError
from workbench.files import private_folder, write_atomically

APP = "mcp-workbench"
STATE = ".mcp-workbench"
SETTINGS = "mcp-workbench.toml"
_DEFAULT = "default-project"


@dataclass(frozen=True)
class Project:
    """A project's paths. Only `state()` creates anything in it."""

    root: Path

    @classmethod
    def find(cls, named: Path | None = None) -> "Project":
        """Use the named folder, else the project around the cwd, else the default project."""
        if named is not None:
            if not named.is_dir():
                raise ConfigError(f"--project: {named} is not a folder.")
            return cls(named.resolve())
        return cls.around(Path.cwd()) or cls(private_folder(user_data() / _DEFAULT).resolve())

    @classmethod
    def around(cls, start: Path) -> "Project | None":
        """Return the nearest folder upward with a project marker, else `start` itself.

        The home folder and `/` count only if they already hold settings or state. Their `.git`
        is for dotfiles, and their `workspace` and `skills` were not made for scripts.
        """
        start, unfit = start.resolve(), _unfit_folders()
        for folder in (start, *start.parents):
            marks = (STATE, SETTINGS) if folder in unfit else (STATE, SETTINGS, ".git")
            if any((folder / mark).exists() for mark in marks):
                return cls(folder)
        return None if start in unfit else cls(start)

    @property
    def is_default(self) -> bool:
        """Whether this is the private folder that stands in for the home folder and `/`."""
        return self.root == (platformdirs.user_data_path(APP) / _DEFAULT).resolve()

    def warning(self) -> str | None:
        """Return what to tell a user who did not name this project, if it may surprise them."""
        if self.is_default:
            return f"Started outside any project, so {self.root} is used. --project names one."
        if self.root not in _unfit_folders():
            return None
        mark = STATE if (self.root / STATE).exists() else SETTINGS
        return (
            f"{self.root} is the project, because it holds {mark}, so scripts can change "
            f"{self.workspace}. Move {mark} away, or name a project with --project."
        )

    def require_own_folder(self) -> None:
        """Refuse to write an agent's project files where no agent would look for them."""
        if self.is_default:
            raise ConfigError(
                "This folder is no project. Run this in one, or pass --project DIR or --user."
            )

    @property
    def key(self) -> str:
        """A short name for this project in the user's folders."""
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]

    @property
    def settings_file(self) -> Path:
        return self.root / SETTINGS

    @cached_property
    def packages_file(self) -> Path:
        return self.root / "mcp-workbench-packages.txt"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @cached_property
    def workspace(self) -> Path:
        return self.root / "workspace"

    def private(self, name: str) -> Path:
        """Return the path of a private state file. Call `state()` before writing it."""
        return self.root / STATE / name

    def state(self) -> Path:
        """Create and return the private state folder, owner-only and ignored by git."""
        folder = private_folder(self.root / STATE)
        if not (folder / ".gitignore").exists():
            write_atomically(folder / ".gitignore", "*\n")
        return folder


def _unfit_folders() -> tuple[Path, Path]:
    return Path(os.path.realpath(os.path.expanduser("~"))), Path("/")


def user_cache() -> Path:
    """Return the folder for what can be rebuilt: the runtime, tool lists, wheels."""
    return private_folder(platformdirs.user_cache_path(APP))


def user_config() -> Path:
    """Return the folder for the user's choices: their own servers, the app's preferences."""
    return private_folder(platformdirs.user_config_path(APP))


def user_data() -> Path:
    """Return the folder for the user's grants: trust, approvals, OAuth tokens."""
    return private_folder(platformdirs.user_data_path(APP))


def bundled(name: str) -> Path:
    """Locate `wasm`, `skills` or `workspace`: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "_bundled"
    return (shipped if shipped.is_dir() else package.parent) / name
