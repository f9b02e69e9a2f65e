"""Changes several files of skills/ as one: an error or a crash part-way is undone."""

import base64
import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workbench.errors import StorageError
from workbench.files import write_atomically
from workbench.project.folders import Project
from workbench.project.locks import locked
from workbench.project.trust import Trust
from workbench.text import Json

KIND = "skill"  # Of its approvals in `Trust`.
_VERSION = 1

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """Applied in the order of its fields. None deletes a file, or revokes an approval."""

    files: Mapping[Path, bytes | None]
    moves: Mapping[Path, Path] = field(default_factory=dict)
    approvals: Mapping[str, str | None] = field(default_factory=dict)  # Digests, by skill.


class Transactions:
    """Applies changes. The undo log is in the user's folder, as it can restore an approval."""

    def __init__(self, project: Project, trust: Trust) -> None:
        self._name = f"skills-{project.key}"
        self._trust = trust
        self._undo_log = trust.path.with_name(f"undo-{self._name}.json")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Lock out other writers, and undo any change that a crash left unfinished."""
        with locked(self._name):
            self._undo()
            yield

    def recover(self) -> None:
        """Undo an unfinished change before a read. If that fails, the next writer is told."""
        if os.access(self._undo_log, os.F_OK):
            try:
                with locked(self._name):
                    self._undo()
            except StorageError as error:
                _log.info("Could not undo an unfinished change to the skills: %s", error)

    def commit(self, change: Change) -> None:
        """Apply a change, or undo it on any error. The caller holds `locked()`."""
        try:
            write_atomically(self._undo_log, json.dumps(self._log_of(change)), private=True)
            for path, content in change.files.items():
                _put(path, content)
            for source, target in change.moves.items():
                source.rename(target)
            self._approve(change.approvals)
            self._undo_log.unlink()
        except BaseException as error:
            self._undo()
            if isinstance(error, OSError):
                message = f"Cannot change {error.filename}: {error.strerror}. Nothing was changed."
                raise StorageError(message) from None
            raise

    def _log_of(self, change: Change) -> Json:
        return {
            "version": _VERSION,
            "files": {
                str(path): {"old": _text(_content(path)), "new": _text(content)}
                for path, content in change.files.items()
            },
            "moves": {str(source): str(target) for source, target in change.moves.items()},
            "approvals": {name: self._trust.approved(KIND, name) for name in change.approvals},
        }

    def _undo(self) -> None:
        """Roll back by the log. It is safe to repeat, and keeps a file edited since the crash."""
        try:
            if (stored := _content(self._undo_log)) is None:
                return
            log = json.loads(stored)
            if log["version"] > _VERSION:
                raise StorageError(
                    f"{self._undo_log} is from a newer mcp-workbench. Upgrade this one."
                )
            for source, target in log["moves"].items():
                if os.path.lexists(target) and not os.path.lexists(source):
                    os.rename(target, source)
            for name, file in log["files"].items():
                if _text(_content(Path(name))) == file["new"]:
                    _put(Path(name), None if file["old"] is None else base64.b64decode(file["old"]))
            self._approve(log["approvals"])
            self._undo_log.unlink()
        except OSError as error:
            raise StorageError(
                f"Cannot undo an unfinished change to {error.filename}: {error.strerror}."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise StorageError(f"{self._undo_log} is damaged. Delete it.") from None

    def _approve(self, digests: Mapping[str, str | None]) -> None:
        for name, digest in digests.items():
            if digest is None:
                self._trust.revoke(KIND, name)
            else:
                self._trust.approve(KIND, name, digest)


def _put(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, content)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _text(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()
