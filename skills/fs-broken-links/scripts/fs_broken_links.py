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
_TAG = re.compile(r"""<(?:a|img)\s[^<>]*?\b(?:href|src)=["']([^"']+)""", re.I)
_CODE = re.compile(r"(`+).+?\1")
_MARKUP = re.compile(
    r"(?P<code>`[^`]+`)|\]\([^)]*\)|</?[a-zA-Z][^<>]*>|\b(_{1,2})(?P<stressed>[^_].*?)\2\b"
)
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.I)
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")


async def run(
    *, path: str = ".", exclude: list[str] | None = None, limit: int = 20, server: str | None = None
) -> dict[str, Any]:
    server = server or await find_server.run(tool="directory_tree")
    names = await fs_grep.tree(server, path, exclude)
    texts, skipped = await fs_grep.read(server, path, fs_grep.matching(names, "*.[mM][dD]"))
    present = {".", *(name.removesuffix("/") for name in names)}
    anchors = {name: _anchors(text) for name, text in texts.items()}

    checked, broken = 0, []
    for name, text in texts.items():
        for number, link in _links(text):
            file, _, anchor = link.partition("#")
            file = unquote(file.partition("?")[0]) or posixpath.basename(name)
            joined = posixpath.join(posixpath.dirname(name), file)
            target = posixpath.normpath(joined.lstrip("/"))
            unlisted = target.split("/")[0] == ".." or fs_grep.excluded(target, exclude)
            if _ELSEWHERE.match(link) or unlisted:
                continue
            checked += 1
            if target not in present:
                broken.append({"file": name, "line": number, "link": link, "missing": "file"})
            elif anchor and target in anchors and unquote(anchor).lower() not in anchors[target]:
                broken.append({"file": name, "line": number, "link": link, "missing": "heading"})
    found = {"count": len(broken), "broken": broken[:limit], "skipped": skipped[:limit]}
    return {"checked": checked} | found


def _prose(text: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines outside code blocks and comments."""
    fence, in_comment, in_list, in_paragraph = "", False, False, False
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        mark = _FENCE.match(line)
        indented = line.startswith(("    ", "\t"))
        if in_comment or (not fence and line.lstrip().startswith("<!--")):
            in_comment = "-->" not in line
            yield number, line.partition("-->")[2].rstrip()
        elif mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and not mark[2].strip():
            fence = ""
        elif not fence and (in_list or in_paragraph or not indented):
            if line.strip():
                in_list = bool(_ITEM.match(line)) or (in_list and line[0].isspace())
            in_paragraph = bool(line.strip()) and not line.startswith("#")
            yield number, line.rstrip()


def _links(text: str) -> Iterator[tuple[int, str]]:
    for number, line in _prose(text):
        shown = re.sub(r"<!--.*?-->", "", _CODE.sub("code", line))
        for bracketed, bare in _LINK.findall(shown):
            yield number, bracketed or bare
        for link in _TAG.findall(shown):
            yield number, link


def _anchors(text: str) -> set[str]:
    """Return the anchors as GitHub makes them: lower case, no punctuation, repeats numbered."""
    found = {
        "top",
        *(anchor.lower() for anchor in re.findall(r"""\b(?:id|name)=["']([^"']+)""", text)),
    }
    seen: Counter[str] = Counter()
    above = ""
    for _, line in _prose(text):
        marked = re.match(r" {0,3}#{1,6}\s+(.*)", line)
        underlined = above if re.fullmatch(r"=+|-+", line) else ""
        if title := marked[1].rstrip("#") if marked else underlined:
            words = _MARKUP.sub(lambda markup: markup["code"] or markup["stressed"] or "", title)
            words = words.strip().lower()
            slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        above = "" if marked else line
    return found
