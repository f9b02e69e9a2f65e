"""Finds the skills in a source, and reads one into memory. None of their code is run."""

import os
import posixpath
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from workbench.errors import NotFoundError, WorkbenchError
from workbench.files import MB
from workbench.skills.model import manifest
from workbench.skills.model.folder import check_size, is_ignored
from workbench.skills.model.origin import Incoming, Offer, Origin
from workbench.skills.model.skill import MANIFEST, Skill
from workbench.skills.sources.tree import Tree
from workbench.text import decode, did_you_mean

_LARGEST_MANIFEST = MB  # To read for a listing.
_MAX_LINKS = 8  # One after another.
_LFS_POINTER = b"version https://git-lfs."


async def find_offers(tree: Tree) -> list[Offer]:
    """List every folder that has a SKILL.md."""
    paths = [path for path in tree.files if posixpath.basename(path).lower() == MANIFEST.lower()]
    by_folder = {posixpath.dirname(path): path for path in sorted(paths, reverse=True)}
    small = [path for path in by_folder.values() if tree.files[path].size <= _LARGEST_MANIFEST]
    texts = await tree.read([path for path in small if stat.S_ISREG(tree.files[path].mode)])
    offers = []
    for folder, path in sorted(by_folder.items()):
        name = manifest.name_like(posixpath.basename(folder) or tree.name)
        try:
            if path not in texts:
                texts[path] = await _linked_or_large(tree, folder, path)
        except WorkbenchError:  # Taking it is refused, with the reason.
            offers.append(Offer(tree.source, name, folder))
            continue
        try:
            parsed = manifest.parse(decode(texts[path], MANIFEST))
            name = manifest.name_like(parsed.name) or name
            offers.append(Offer(tree.source, name, folder, parsed.description))
        except WorkbenchError as error:
            offers.append(Offer(tree.source, name, folder, problem=str(error)))
    return offers


def main_offers(offers: Sequence[Offer]) -> list[Offer]:
    """Leave out a skill inside another, and a copy in a hidden folder such as `.claude/skills`."""
    folders = {offer.path for offer in offers}
    return _without_copies([offer for offer in offers if folders.isdisjoint(_parents(offer.path))])


def choose(offers: Sequence[Offer], names: Collection[str], source: str) -> list[Offer]:
    """Return the offers that these names or paths mean."""
    chosen = []
    for name in names:
        found = (
            [offer for offer in main_offers(offers) if offer.name == name]
            or _without_copies([offer for offer in offers if offer.name == name])
            or [offer for offer in offers if offer.path == name.strip("/")]
            or _without_copies(
                [offer for offer in offers if posixpath.basename(offer.path) == name]
            )
        )
        if not found:
            hint = did_you_mean(name, (offer.name for offer in offers))
            hint = hint or " `mcp-workbench skills browse` lists those that it has."
            raise NotFoundError(f'{source} has no skill "{name}".{hint}')
        chosen += found
    return list(dict.fromkeys(chosen))


async def read_skill(tree: Tree, offer: Offer, skills_folder: Path) -> Incoming:
    """Read a skill, which may be invalid. Raise for a bad link or path, or if it is too large."""
    origins, left_out = await _files_of(tree, offer.path)
    contents = await tree.read(sorted(set(origins.values())))
    files = {name: contents[path] for name, path in origins.items()}
    modes = {name: tree.files[path].mode & 0o755 for name, path in origins.items()}
    skill = Skill.of(skills_folder / manifest.checked_name(offer.name), files, modes)
    pointers = [name for name, content in files.items() if content.startswith(_LFS_POINTER)]
    notes = [
        f'"{skill.name}" {what}: {", ".join(sorted(names)[:5])}{", ..." * (len(names) > 5)}.'
        for what, names in (
            ("came without its hidden files and submodules", left_out),
            ("has Git LFS pointers in place of", pointers),
        )
        if names
    ]
    origin = Origin(tree.source, tree.ref, tree.commit, offer.path, skill.digest)
    return Incoming(skill, origin, tuple(notes))


async def _linked_or_large(tree: Tree, folder: str, path: str) -> bytes:
    real = (await _files_of(tree, folder))[0].get(posixpath.basename(path))
    return (await tree.read([real]))[real] if real else b""


async def _files_of(tree: Tree, folder: str) -> tuple[dict[str, str], set[str]]:
    """Map each file's name in the skill to its path in the tree. Also return what is left out.

    A link inside the skill is replaced by what it leads to.
    """
    prefix = f"{folder}/" if folder else ""
    inside = {path[len(prefix) :]: path for path in tree.files if path.startswith(prefix)}
    files: dict[str, str] = {}
    left_out, size = set(), 0
    waiting = [(name, path, 0) for name, path in inside.items()]
    for count, (name, path, links) in enumerate(waiting, 1):
        parts, (mode, length) = name.split("/"), tree.files[path]
        if "\0" in name or {"", ".", ".."} & set(parts):
            raise WorkbenchError(f"It has a file with the path {name[:100]!r}, which is not safe.")
        if any(map(is_ignored, parts)) or not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            left_out.add(name)
            continue
        check_size(count - len(left_out), size := size + length)
        if stat.S_ISREG(mode):
            files[name] = path
            continue
        target = os.fsdecode((await tree.read([path]))[path])
        real = posixpath.normpath(posixpath.join("/top", posixpath.dirname(path), target))
        if target.startswith("/") or not f"{real}/".startswith(f"/top/{prefix}"):
            raise WorkbenchError(f"Its link {name} leads out of its folder, to {target[:200]}.")
        real = real.removeprefix("/top/")
        found = [file for file in inside.values() if f"{file}/".startswith(f"{real}/")]
        if not found or links >= _MAX_LINKS:
            raise WorkbenchError(f"Its link {name} leads nowhere, or in a circle.")
        waiting += [(name + file[len(real) :], file, links + 1) for file in found]
    return files, left_out


def _parents(path: str) -> list[str]:
    parts = path.split("/") if path else []
    return ["/".join(parts[:length]) for length in range(len(parts))]


def _without_copies(offers: Sequence[Offer]) -> list[Offer]:
    def is_hidden(offer: Offer) -> bool:
        return "/." in f"/{offer.path}"

    shown = {offer.name for offer in offers if not is_hidden(offer)}
    first = {offer.name: offer for offer in reversed(offers)}
    return [
        offer
        for offer in offers
        if not is_hidden(offer) or (offer.name not in shown and first[offer.name] is offer)
    ]
