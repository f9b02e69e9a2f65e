"""Finds a local server's source, and reports when a file of it is saved."""

import os
from collections.abc import AsyncGenerator, Sequence
from itertools import pairwise
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.project.folders import STATE, Project
from workbench.servers.config.model import ServerConfig

_SUFFIXES = frozenset(
    ".py .js .mjs .cjs .jsx .ts .mts .cts .tsx .go .rs .rb .java .kt .cs .php .swift .sh".split()  # noqa: SIM905
)
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", ".env")
_FOLDER_OPTIONS = ("--directory", "--project", "--prefix", "-C")
_QUIET_MS = 150  # A build, or "save all", writes many files.


def source_of(config: ServerConfig) -> Path:
    """Guess the source from the command: a script's or a module's folder, else the working one."""
    cwd, words = config.cwd or Path.cwd(), [config.command, *config.args]
    pairs = list(pairwise(words))
    cwd = next((cwd / value for flag, value in pairs if flag in _FOLDER_OPTIONS), cwd)
    modules = [value.partition(".")[0] for flag, value in pairs if flag == "-m"]
    for package in (base / name for name in modules for base in (cwd, cwd / "src")):
        if os.path.isdir(package):
            return package.resolve()
    for path in (cwd / word for word in words):
        if path.suffix in _SUFFIXES and os.path.isfile(path):
            script = path.resolve()
            return script if _is_too_wide(script.parent) else script.parent
    program = cwd / config.command
    is_built_here = "/" in config.command and not os.path.isabs(config.command)
    if is_built_here and program.parent.name != "bin" and os.path.isfile(program):
        return program.resolve()
    return cwd.resolve()


def check_sources(paths: Sequence[Path]) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise WorkbenchError(f"Cannot watch {path}: it does not exist.")
        if _is_too_wide(path):
            raise WorkbenchError(f"{path} is too much to watch. Name the server's own folder.")


async def saves(paths: Sequence[Path], project: Project) -> AsyncGenerator[list[Path], None]:
    """Yield an empty list once the watch is set up, and then the files of each save.

    A named file always counts. In a folder only source files do, so that a server that writes its
    data there does not restart itself.
    """
    import watchfiles

    files = {path for path in paths if path.is_file()}
    folders = [path for path in paths if path.is_dir()]
    ours = [project.workspace, project.skills, project.root / STATE]
    ordinary = watchfiles.DefaultFilter()

    def is_watched_in(folder: Path, change: watchfiles.Change, path: Path) -> bool:
        skipped = (own for own in ours if not folder.is_relative_to(own))
        return (
            path.is_relative_to(folder)
            and ordinary(change, str(path.relative_to(folder)))
            and not any(map(path.is_relative_to, skipped))
        )

    def counts(change: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        is_source = path.suffix in _SUFFIXES or path.name in _MANIFESTS
        return path in files or (
            is_source and any(is_watched_in(folder, change, path) for folder in folders)
        )

    started = False
    try:
        # A file's folder is watched, since many editors save by replacing the file.
        async for changes in watchfiles.awatch(
            *folders,
            *{file.parent for file in files},
            watch_filter=counts,
            recursive=bool(folders),
            step=_QUIET_MS,
            rust_timeout=2 * _QUIET_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if not started:
                started = True
                yield []
            if changes:
                yield sorted({Path(name) for _, name in changes})
    except (OSError, RuntimeError) as error:
        raise WorkbenchError(f"Cannot watch the source: {error}. Name a smaller folder.") from None


def _is_too_wide(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder)
