"""Searches the contents of files through the filesystem server, which only searches names."""

import json
import posixpath
import re
from collections.abc import Iterator
from fnmatch import translate
from functools import cache
from typing import Any

from sandbox import ToolError, call_tool

from skills import fan_out, find_server, grep_result, load_rows

_NEVER_READ = [".git", "node_modules", ".venv", "__pycache__", ".mcp-workbench"]
_BINARY = ".png .jpg .jpeg .gif .webp .ico .pdf .zip .gz .whl .wasm .so .mp4 .woff2 .sqlite"
_MOST_FILES = 2000


async def run(
    *,
    pattern: str,
    path: str = ".",
    glob: str | list[str] = "*",
    exclude: list[str] | None = None,
    regex: bool = False,
    ignore_case: bool = False,
    limit: int = 20,
    server: str | None = None,
) -> dict[str, Any]:
    wanted = grep_result.compiled(pattern, regex, ignore_case)
    server = server or await find_server.run(tool="directory_tree")
    names = matching(await tree(server, path, exclude), glob)
    texts, skipped = await read(server, path, names)
    matches = [
        {"file": name, "line": number, "text": grep_result.excerpt(match, 80)}
        for name, text in texts.items()
        for number, line in enumerate(text.split("\n"), 1)
        if (match := wanted.search(line.removesuffix("\r")))
    ]
    return {
        "count": len(matches),
        "files": len({hit["file"] for hit in matches}),
        "searched": len(texts),
        "skipped": skipped[:limit],
        "matches": matches[:limit],
    }


async def tree(server: str, path: str, exclude: list[str] | None) -> list[str]:
    """List the files and folders under `path`, relative to it. A folder ends in a slash."""
    arguments = {"path": path, "excludePatterns": _NEVER_READ + load_rows.listed(exclude)}
    listing = _content(await call_tool(f"{server}__directory_tree", arguments))
    names = _walk(json.loads(listing) if isinstance(listing, str) else listing, "")
    # The server matches a glob such as "*.lock" only in the top folder.
    return sorted(name for name in names if not excluded(name, exclude))


def excluded(name: str, exclude: list[str] | None) -> bool:
    """Return whether a path, or a folder above it, is excluded."""
    globs = (*_NEVER_READ, *(glob.rstrip("/") for glob in load_rows.listed(exclude)))
    steps = name.rstrip("/").split("/")
    return any(_fits("/".join(steps[: end + 1]), globs) for end in range(len(steps)))


def matching(names: list[str], glob: str | list[str]) -> list[str]:
    """Return the files that fit a glob, without those of a known binary type."""
    globs, endings = tuple(load_rows.listed(glob)), ("/", *_BINARY.split())
    return [name for name in names if not name.lower().endswith(endings) and _fits(name, globs)]


def _fits(name: str, globs: tuple[str, ...]) -> bool:
    """Return whether a file's path or its base name matches a glob."""
    wanted = _pattern(globs)
    return bool(wanted.match(name) or wanted.match(posixpath.basename(name)))


@cache
def _pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    plain = (form for glob in globs for form in _spelt_out(glob.removeprefix("./")))
    return re.compile("|".join(map(translate, plain)) or "(?!)")


def _spelt_out(glob: str) -> list[str]:
    """Expand "{a,b}" and "**/", which fnmatch does not know, into plain globs."""
    found = re.search(r"\{([^{}]*,[^{}]*)\}|\*\*/", glob)
    if not found:
        return [glob]
    choices = found[1].split(",") if found[1] else ["", "*/"]
    start, end = glob[: found.start()], glob[found.end() :]
    return [form for choice in choices for form in _spelt_out(start + choice + end)]


async def read(server: str, path: str, names: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return the texts by name, and the names of the files that are binary or unreadable."""
    if len(names) > _MOST_FILES:
        raise ValueError(f"{len(names):,} files match, over {_MOST_FILES:,}. Narrow path or glob.")

    async def one(name: str) -> str | None:
        try:
            text = await read_one(server, posixpath.join(path, name))
        except ToolError as error:
            if error.kind != "tool":
                raise
            return None
        return None if "\0" in text else text

    texts = dict(zip(names, await fan_out.each(one, names), strict=True))
    found = {name: text for name, text in texts.items() if text is not None}
    return found, [name for name in names if name not in found]


async def read_one(server: str, file: str) -> str:
    # Raw, or a file that holds JSON could arrive decoded.
    result = await call_tool(f"{server}__read_text_file", {"path": file}, raw=True)
    return "".join(block.get("text", "") for block in result["content"])


def _content(result: Any) -> Any:
    return result["content"] if isinstance(result, dict) else result


def _walk(entries: list[dict[str, Any]], folder: str) -> Iterator[str]:
    for entry in entries:
        name = folder + entry["name"] + "/" * (entry["type"] == "directory")
        yield name
        yield from _walk(entry.get("children", []), name)
