"""Lists the files that a change touches, with the lines added and removed in each."""

import codecs
import re
from typing import Any

from sandbox import call_tool

from skills import find_server

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
# Where the name is the same on both sides, the line can be split even if it holds " b/".
_SAME_NAME = re.compile(r'diff --git "?\w/(.+?)"? ("?\w/\1"?)')


async def run(
    *, repo_path: str = ".", target: str = "HEAD", limit: int = 20, server: str | None = None
) -> dict[str, Any]:
    server = server or await find_server.run(tool="git_diff")
    arguments = {"repo_path": repo_path, "target": target, "context_lines": 0}
    files = parse(await call_tool(f"{server}__git_diff", arguments))
    files.sort(key=lambda file: -file["added"] - file["removed"])
    return {
        "count": len(files),
        "added": sum(file["added"] for file in files),
        "removed": sum(file["removed"] for file in files),
        "files": files[:limit],
    }


def parse(diff: str) -> list[dict[str, Any]]:
    """List the files in the text of git_diff, or of git_show, which has no "diff --git" lines."""
    files: list[dict[str, Any]] = []
    headed, in_hunk, old = False, 0, ""
    for line in diff.split("\n"):
        if in_hunk > 0:
            # Counted off, since the removal of "-- note" looks just like a file's heading.
            in_hunk -= {"+": 1, "-": 1, "\\": 0}.get(line[:1], 2)
            files[-1]["added"] += line.startswith("+")
            files[-1]["removed"] += line.startswith("-")
        elif line.startswith("diff --git "):
            headed, same = True, _SAME_NAME.fullmatch(line)
            files.append(_file(_name(same[2])[2:] if same else line.removeprefix("diff --git ")))
        elif line.startswith("--- "):
            old = _name(line[4:])
        elif line.startswith("+++ ") and not headed:
            files.append(_shown_file(old, _name(line[4:])))
        elif not files:
            continue
        elif hunk := _HUNK.match(line):
            in_hunk = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif line.startswith(("new file mode", "deleted file mode")):
            files[-1]["status"] = "added" if line.startswith("new") else "deleted"
        elif line.startswith("rename from "):
            files[-1] |= {"status": "renamed", "from": _name(line.removeprefix("rename from "))}
        elif line.startswith("rename to "):
            files[-1]["file"] = _name(line.removeprefix("rename to "))
        elif line.startswith("Binary files "):
            files[-1]["binary"] = True
    return files


def _file(name: str, status: str = "modified") -> dict[str, Any]:
    return {"file": name, "status": status, "added": 0, "removed": 0}


def _shown_file(old: str, new: str) -> dict[str, Any]:
    if "/dev/null" in (old, new):
        return _file(new[2:], "added") if old == "/dev/null" else _file(old[2:], "deleted")
    return _file(new[2:]) if old[2:] == new[2:] else _file(new[2:], "renamed") | {"from": old[2:]}


def _name(text: str) -> str:
    """Unquote a file's name. Git quotes an unusual one, and writes its bytes in octal."""
    if not text.startswith('"'):
        return text.removesuffix("\t")
    unescaped = codecs.decode(text.removesuffix("\t")[1:-1].encode(), "unicode_escape")
    return unescaped.encode("latin-1").decode(errors="replace")
