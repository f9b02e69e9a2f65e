"""Finds the links in Markdown files that lead to no file or no heading."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from skills import find_server, fs_grep

_LINK = re.compile(
    r"(?:\]\(\s*|^ {0,3}\[[^\]^][^\]]*\]:\s*)(?:<([^<>]+)>|((?:[^\s()]|\([^\s()]*\))+))"
)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.I)
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")


async def run(
    *, path: str = ".", exclude: list[str] | None = None, limit: int = 20, server: str | None = None
) -> dict[str, Any]:
    server = server or await find_server.run(tool="directory_tree")
    names = await fs_grep.tree(server, path, exclude)
    texts, skipped = await fs_grep.read(server, path, fs_grep.matching(names, "*.[mM][dD]"))
    present = {".", *(it.removesuffix("/") for it in names)}
    anchors = {name: _anchors(text) for name, text in texts.items()}

    checked, broken = 0, []
    for name, text in texts.items():
        for number, link in _links(text):
            file, _, anchor = link.partition("#")
            file = unquote(file.partition("?")[0]) or posixpath.basename(name)
            joined = posixpath.join(posixpath.dirname(name), file)
            target = posixpath.normpath(joined.lstrip("/"))
            if _ELSEWHERE.match(link) or target.split("/")[0] == "..":
                continue
            checked += 1
            if target not in present:
                broken.append({"file": name, "line": number, "link": link, "missing": "file"})
            elif anchor and target in anchors and unquote(anchor).lower() not in anchors[target]:
                broken.append({"file": name, "line": number, "link": link, "missing": "heading"})
    found = {"count": len(broken), "broken": broken[:limit], "skipped": skipped[:limit]}
    return {"checked": checked} | found


def _prose(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines outside fenced code."""
    fence = ""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        mark = _FENCE.match(line)
        if mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and not mark[2].strip():
            fence = ""
        elif not fence:
            yield number, line.rstrip()


def _links(text: str) -> Iterator[tuple[int, str]]:
    for number, line in _prose(text):
        for bracketed, bare in _LINK.findall(re.sub(r"(`+).+?\1", "code", line)):
            yield number, bracketed or bare


def _anchors(text: str) -> set[str]:
    """As GitHub makes them: lower case, no punctuation, and a number on each repeat."""
    found = {"top", *(it.lower() for it in re.findall(r"""\b(?:id|name)=["']([^"']+)""", text))}
    seen: Counter[str] = Counter()
    above = ""
    for _, line in _prose(text):
        marked = re.match(r" {0,3}#{1,6}\s+(.*)", line)
        underlined = above if re.fullmatch(r"=+|-+", line) else ""
        if title := marked[1].rstrip("#") if marked else underlined:
            words = re.sub(r"\]\([^)]*\)", "", title).strip().lower()
            slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        above = "" if marked else line
    return found
