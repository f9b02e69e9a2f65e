"""Caches each server's lists in the user's folder, so that browsing starts no server."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.catalog.tools.tool import definition_text
from workbench.errors import StorageError
from workbench.files import private_folder, write_atomically
from workbench.project.folders import user_cache
from workbench.servers.client.connection import ConnectMode
from workbench.servers.config.model import ServerConfig, Transport
from workbench.servers.model import ListKind, ServerInfo
from workbench.text import Json, compact
from workbench.tokens.counting import count_each

_log = logging.getLogger(__name__)

VERSION = 1
UNUSED_SECONDS = 30 * 86_400
TIMEOUT_MEMORY_SECONDS = 3600
_UNUSABLE = (OSError, StorageError, ValueError, LookupError, TypeError)  # A missing or bad file.


@dataclass(frozen=True)
class Listing:
    tools: tuple[Json, ...]  # Repaired entries in the protocol's form.
    tokens: int  # What their definitions cost a model that calls them directly.
    digest: str


def make_listing(config: ServerConfig, tools: Sequence[Json], known: Listing | None) -> Listing:
    """Build a listing. If the tools are unchanged, return `known` and skip counting tokens."""
    text = compact(tools)
    if any(compact(secret)[1:-1] in text for secret in config.secrets):
        tools = _without_secrets(config, tools)
    digest = hashlib.sha256(compact(tools).encode()).hexdigest()
    if known and known.digest == digest:
        return known
    return Listing(tuple(tools), sum(count_each(map(definition_text, tools))), digest)


def _without_secrets(config: ServerConfig, value: Any, key: str = "") -> Any:
    """Redact prose and defaults only: names and enums must stay as the server spells them."""
    if isinstance(value, dict):
        return {name: _without_secrets(config, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(config, item, key) for item in value]
    shown = key in ("description", "title", "default", "examples")
    return config.redact(value) if shown and isinstance(value, str) else value


class ToolCache:
    """One server's cache file: owner-only, and named by a hash of its config."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self.listing: Listing | None = None
        self.info: ServerInfo | None = None
        self.mode: ConnectMode | None = None
        self._entries: dict[ListKind, list[Json] | None] = {}
        self._timeout = (0.0, 0.0)  # When it last timed out, and after how many seconds.
        try:
            path = self._path()
            stored = json.loads(path.read_bytes())
            if stored["version"] == VERSION:
                self.mode = ConnectMode(stored["route"])
                if raw := stored["listing"]:
                    self.listing = Listing(tuple(raw["tools"]), int(raw["tokens"]), raw["digest"])
                if raw := stored.get("info"):
                    self.info = ServerInfo(**raw)
                when, waited = stored.get("silence", self._timeout)
                self._timeout = (float(when), float(waited))
                os.utime(path)  # In use, so not to be pruned.
        except _UNUSABLE as error:
            _log.debug("no usable tool cache for %s: %s", config.name, type(error).__name__)

    def timed_out_recently(self, seconds: float) -> bool:
        """Whether it has no listing, and recently timed out after at least that many seconds."""
        when, waited = self._timeout
        return (
            not self.listing
            and waited >= seconds
            and 0 <= time.time() - when < TIMEOUT_MEMORY_SECONDS
        )

    def store_timeout(self, seconds: float, mode: ConnectMode) -> None:
        self.mode, self._timeout = mode, (time.time(), seconds)
        self._write()

    def store(self, listing: Listing | None, mode: ConnectMode, info: ServerInfo) -> None:
        if listing is not self.listing or mode is not self.mode or info != self.info:
            self.listing, self.mode, self.info = listing, mode, info
            self._write()

    def entries(self, kind: ListKind) -> list[Json] | None:
        """Return a list as last fetched. Each has a file of its own, which few commands read."""
        if self.info and not self.info.offers(kind.capability):
            return []
        if kind not in self._entries:
            self._entries[kind] = None
            try:
                path = self._path(f"-{kind}")
                stored = json.loads(path.read_bytes())
                if stored["version"] == VERSION:
                    self._entries[kind] = [item for item in stored["entries"] if item[kind.key]]
                    os.utime(path)
            except _UNUSABLE as error:
                _log.debug("no cached %s of %s: %s", kind, self._config.name, type(error).__name__)
        return self._entries[kind]

    def store_entries(self, kind: ListKind, entries: list[Json]) -> None:
        kept = _without_secrets(self._config, entries)
        if kept != self.entries(kind):
            self._entries[kind] = kept
            text = compact(kept)
            if self._config.redact(text) == text:  # A URI may hold a secret, too.
                self._write_file({"version": VERSION, "entries": kept}, f"-{kind}")

    def _write(self) -> None:
        stored = {
            "version": VERSION,
            "route": self.mode,
            "listing": self.listing and vars(self.listing),
            "info": self.info and vars(self.info),
            "silence": self._timeout,
        }
        self._write_file(stored)

    def _write_file(self, stored: Json, suffix: str = "") -> None:
        try:
            path = self._path(suffix)
            private_folder(path.parent)
            write_atomically(path, compact(stored), private=True)
            _prune(path.parent)
        except (OSError, StorageError) as error:  # A full disk costs speed, and nothing else.
            _log.warning("cannot cache tools of %s: %s", self._config.name, type(error).__name__)

    def _path(self, suffix: str = "") -> Path:
        config = self._config
        folder = (config.cwd or os.getcwd()) if config.transport is Transport.STDIO else ""
        tables = map(dict, (config.env, config.headers, config.oauth))
        parts = [config.command, config.args, str(folder), config.url, *tables]
        key = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        return user_cache() / "tools" / f"{key[:32]}{suffix}.json"


def _prune(folder: Path) -> None:
    """Delete unused files. Each change to a config, such as a new token, leaves one behind."""
    oldest = time.time() - UNUSED_SECONDS
    for path in folder.iterdir():
        with suppress(OSError):  # Another process may be pruning too.
            if path.stat().st_mtime < oldest:
                path.unlink()
