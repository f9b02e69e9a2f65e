"""`bench.skills.sources`: browse, add and update skills from folders, repositories and servers."""

import contextlib
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from workbench.errors import NotFoundError, WorkbenchError
from workbench.runs.model import policy
from workbench.servers.pool import ServerPool
from workbench.services.caller import Caller
from workbench.services.config import ConfigService
from workbench.skills.model.origin import (
    SERVER_PREFIX,
    Added,
    Incoming,
    Offer,
    Origin,
    Update,
    UpdateState,
)
from workbench.skills.sources import git, reading, taking
from workbench.skills.sources.tree import FolderTree, Tree
from workbench.skills.store import lockfile
from workbench.skills.store.library import Library
from workbench.threads import in_thread


@dataclass
class SkillSources:
    """Takes skills from a source, for a person only. Await its coroutines on the core's loop.

    A source is a folder, a git URL, or a configured server as `mcp:NAME`.
    """

    _caller: Caller
    _library: Library
    _pool: ServerPool
    _config: ConfigService
    may_prompt: bool = False  # Whether git may ask for a password at the terminal.

    def servers(self) -> list[str]:
        """Return each configured server as a source."""
        self._config.reload()
        return [SERVER_PREFIX + name for name in self._pool.names()]

    async def browse(self, source: str, ref: str | None = None) -> list[Offer]:
        self._caller.require_person("browse skills that are not approved")
        async with self._opened(source, ref, Path.cwd()) as (_, offers):
            return reading.main_offers(offers)

    async def read(self, source: str, names: Collection[str], ref: str | None) -> list[Incoming]:
        """Return skills as `add` would take them, and write nothing."""
        self._caller.require_person("browse skills that are not approved")
        async with self._opened(source, ref, Path.cwd()) as (tree, offers):
            chosen = reading.choose(offers, names, tree.source)
            return [
                await reading.read_skill(tree, offer, self._library.project.skills)
                for offer in chosen
            ]

    async def add(
        self,
        source: str,
        names: Collection[str] = (),
        ref: str | None = None,
        *,
        replacing: bool = False,
        keep_going: bool = False,
    ) -> Added:
        """Take the named skills, or all, as drafts. With `keep_going`, skip those refused."""
        self._caller.require_person("add skills")
        library = self._library
        lockfile.read(library.project)  # A damaged lock file is reported before any download.
        async with self._opened(source, ref, Path.cwd()) as (tree, offers):
            if not offers:
                what = "folder with a SKILL.md. Links to folders are not followed"
                raise NotFoundError(f"{tree.source} has no {what if tree.files else 'skill'}.")
            chosen = reading.choose(offers, names, tree.source) or reading.main_offers(offers)
            added = await taking.plan_add(
                library, tree, chosen, named=bool(names), replacing=replacing, keep_going=keep_going
            )
        await in_thread(taking.forget_approvals, library, added.skills)
        await in_thread(taking.write, library, added.skills)
        written = await in_thread(lambda: [library.get(new.skill.name) for new in added.skills])
        pairs = zip(added.skills, written, strict=True)
        return replace(added, skills=tuple(replace(new, skill=skill) for new, skill in pairs))

    async def updates(self, names: Collection[str] = (), ref: str | None = None) -> list[Update]:
        """Compare the named skills, or all that were added, with their sources. Nothing changes."""
        self._caller.require_person("update skills")
        origins, library = lockfile.read(self._library.project), self._library
        by_source: dict[tuple[str, str | None], dict[str, Origin]] = defaultdict(dict)
        for name in names or origins:
            if name not in origins and (name := library.get(name).name) not in origins:
                raise WorkbenchError(f'"{name}" has no source: it was not taken by `skills add`.')
            by_source[origins[name].source, ref or origins[name].ref][name] = origins[name]
        updates: list[Update] = []
        for (source, wanted), skills in by_source.items():
            try:
                async with self._opened(source, wanted, library.project.root) as (tree, offers):
                    updates += await taking.plan_updates(library, tree, offers, skills)
            except WorkbenchError as error:
                updates += [Update(name, UpdateState.FAILED, error=str(error)) for name in skills]
        return updates

    def apply(self, update: Update, *, overwrite: bool = False) -> Update:
        """Write one of the `updates` as a draft. Only `overwrite` replaces edits made here."""
        self._caller.require_person("update skills")
        if update.incoming is None or (update.state is UpdateState.EDITED and not overwrite):
            return update
        if update.state is UpdateState.CURRENT:
            taking.repin(self._library, update.incoming)
            return update
        taking.write(self._library, [update.incoming])
        return replace(update, state=UpdateState.UPDATED)

    @contextlib.asynccontextmanager
    async def _opened(
        self, source: str, ref: str | None, start: Path
    ) -> AsyncIterator[tuple[Tree, Sequence[Offer]]]:
        """Open a source. A relative folder starts at `start`."""
        source = source.strip()
        folder = start / os.path.expanduser(source)
        if not (source and os.path.isdir(folder)):
            if source.startswith(SERVER_PREFIX) or SERVER_PREFIX + source in self.servers():
                yield await self._server(source.removeprefix(SERVER_PREFIX), ref)
                return
            if not git.is_url(source):
                raise NotFoundError(
                    f'"{source}" is no folder, git URL or configured server. A URL has the form '
                    "https://HOST/PATH or git@HOST:PATH."
                )
            url, name = source, git.without_credentials(source)
        else:
            url, name = str(folder := folder.resolve()), self._folder_name(source, folder)
            if not (ref or git.is_bare(folder)):
                tree: Tree = await in_thread(FolderTree, name, folder, await git.head_of(folder))
                yield tree, await reading.find_offers(tree)
                return
        async with git.cloned(url, name, ref, ask=self.may_prompt) as tree:
            yield tree, await reading.find_offers(tree)

    def _folder_name(self, given: str, folder: Path) -> str:
        """Name a folder for the lock file, so that it also fits a colleague's checkout."""
        root = self._library.project.root
        if given.startswith(("/", "~")) and not folder.is_relative_to(root):
            return given if given.startswith("~") else str(folder)
        relative = os.path.relpath(folder, root)
        return relative if relative.startswith(".") else f"./{relative}"

    async def _server(self, name: str, ref: str | None) -> tuple[Tree, Sequence[Offer]]:
        from workbench.skills.sources.server import ServerTree  # It loads the SDK.

        if ref:
            raise WorkbenchError("--ref goes with a git repository, not with a server.")
        self._config.reload()
        for rule in (f"{name}__skills/list", f"{name}__resources/read"):
            if policy.denies(self._config.settings.policy, rule):
                raise WorkbenchError(f"{rule} is denied under [policy].")
        entries = await self._pool.list_skills(name)
        tree = ServerTree(name, entries, partial(self._pool.read_resource, name))
        return tree, tree.offers
