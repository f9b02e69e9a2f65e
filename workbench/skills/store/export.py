"""Makes the copies that agents get, installed or served, with instructions that work there."""

import contextlib
import os
import re
import shlex
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.files import MB
from workbench.skills.model import folder
from workbench.skills.model.manifest import LONGEST_DESCRIPTION, Manifest, checked_name, fenced
from workbench.skills.model.skill import GENERATED, INSTALL_FOLDERS, MANIFEST, PINS, Skill
from workbench.skills.store.library import DRAFTED_BY, Library
from workbench.text import decode, well_formed

_MARK = "installed-content"
_LONGEST_COMPATIBILITY = 500
_MOST_SERVED, _LARGEST_SERVED_MB = 512, 16
_OLD_HOW_TO_RUN = re.compile(
    r"\n*## How to run it\n\nIts script runs only in .*?\nmcp-workbench skills run [^\n]*\n`+", re.S
)


def install(
    library: Library,
    skill: Skill,
    places: Iterable[str],
    *,
    user: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write the copies. Without `force`, replace only an unedited copy that this function made."""
    if not skill.approved:
        raise WorkbenchError(f'"{skill.name}" is a draft. Approve it before agents are shown it.')
    if not user:
        library.project.require_own_folder()
    root = Path.home() if user else library.project.root
    targets = [root / INSTALL_FOLDERS[place] / checked_name(skill.name) for place in places]
    # People often link one of these folders to the other, or to skills/ itself.
    targets = list({path.parent.resolve(): path for path in reversed(targets)}.values())[::-1]
    targets = [path for path in targets if path.resolve() != skill.path.resolve()]
    for target in targets:
        if os.path.lexists(target) and not (force or _is_untouched(target)):
            raise WorkbenchError(
                f"{target} exists, and is not as mcp-workbench left it. Pass --force to replace it."
            )
    files = _files(skill, library.project.root if user and not skill.bundled else None)
    with contextlib.ExitStack() as written:
        for target in targets:
            written.enter_context(folder.writing_folder(target, files, skill.modes))
    return targets


def _copies(library: Library, skill: Skill) -> list[Path]:
    """Return the project's folders that hold a copy made by `install`."""
    paths = (library.project.root / place / skill.name for place in INSTALL_FOLDERS.values())
    return [path for path in paths if Skill.load(path).manifest.metadata.get(_MARK)]


def leftover_notes(library: Library, skill: Skill) -> tuple[str, ...]:
    paths = _copies(library, skill)
    return tuple(f"Agents still find its copy in {path}. Delete that folder." for path in paths)


def outdated(library: Library, skill: Skill) -> list[Path]:
    """Return the unedited copies that differ from what `install` would write."""
    untouched = [path for path in _copies(library, skill) if _is_untouched(path)]
    return [path for path in untouched if not _is_current(Skill.load(path), skill)]


def _for_agents(skill: Skill, project: Path | None = None) -> Manifest:
    """Return the SKILL.md that an agent gets. `project` is named if the agent may be elsewhere."""
    body = _OLD_HOW_TO_RUN.sub("", skill.instructions)  # It may have come from an installed copy.
    optional = dict(skill.manifest.optional)
    if "compatibility" in optional:
        optional["compatibility"] = optional["compatibility"][:_LONGEST_COMPATIBILITY]
    return replace(
        skill.manifest,
        name=skill.name,
        description=skill.description[:LONGEST_DESCRIPTION].strip(),
        body=f"{body}\n\n{_how_to_run(skill, project)}".strip("\n"),
        optional=optional,
    ).with_metadata(dict.fromkeys((_MARK, DRAFTED_BY, GENERATED)))


def served_files(skill: Skill) -> folder.Files:
    """Return the files to serve by the skills extension, or raise if it does not allow them."""
    files = {k: v for k, v in skill.published.items() if k != skill.manifest_file}
    files[MANIFEST] = _for_agents(skill).text(comments=False, flat=True).encode()
    if len(files) > _MOST_SERVED or sum(map(len, files.values())) > _LARGEST_SERVED_MB * MB:
        raise WorkbenchError(f"It has over {_MOST_SERVED} files or {_LARGEST_SERVED_MB} MB.")
    checked_name(skill.name)
    return files


def masked(files: folder.Files, mask: Callable[[str], str]) -> folder.Files:
    """Mask the text files. One with nothing to hide keeps its bytes."""
    result = dict(files)
    for name, content in files.items():
        with contextlib.suppress(WorkbenchError):  # It is not text.
            if (hidden := mask(text := decode(content, name))) != text:
                result[name] = well_formed(hidden).encode()
    return result


def _files(skill: Skill, project: Path | None) -> dict[str, bytes]:
    files = {k: v for k, v in skill.published.items() if k not in (skill.manifest_file, PINS)}
    manifest = _for_agents(skill, project)

    def marked(mark: str) -> dict[str, bytes]:
        text = manifest.with_metadata({_MARK: mark}).text(comments=False)
        return files | {MANIFEST: text.encode()}

    return marked(f"h{folder.digest_of(marked('none'))[:16]}")


def _is_current(copy: Skill, skill: Skill) -> bool:
    def executable(version: Skill) -> set[str]:  # Git keeps no other bit of a mode.
        return {name for name in copy.files if version.modes.get(name, 0) & stat.S_IXUSR}

    return copy.files == _files(skill, None) and executable(copy) == executable(skill)


def _is_untouched(target: Path) -> bool:
    copy = Skill.load(target)
    if not (mark := copy.manifest.metadata.get(_MARK)):
        return False
    plain = copy.files.get(MANIFEST, b"").replace(mark.encode(), b"none")
    return f"h{folder.digest_of({**copy.files, MANIFEST: plain})[:16]}" == mark


def _how_to_run(skill: Skill, project: Path | None) -> str:
    if skill.signature is None:
        return ""
    required = [p.name for p in skill.signature.parameters if p.default is None]
    words = ["mcp-workbench", "skills", "run", skill.name, "--agent", "agent"]
    words += ["--project", str(project)] if project else []
    words += [word for name in required for word in ("--arg", f"{name}=VALUE")]
    return "\n\n".join(
        [
            "## How to run it",
            "Its script runs only in mcp-workbench's sandbox, not with `python`. "
            "If you have that server's `run_script` tool, give it this code:",
            fenced(skill.call(", ".join(f"{name}=..." for name in required)).strip()),
            "Otherwise use a shell, with your own name after `--agent`, and `--arg NAME=VALUE` "
            "(JSON or plain text) for each parameter:",
            fenced(shlex.join(words), "sh"),
        ]
    )
