"""Replaces text across files through the filesystem server, with a preview first."""

import difflib
import posixpath
import re
from typing import Any

from sandbox import ToolError, call_tool

from skills import find_server, fs_grep, grep_result

# Writing these back would change them: bytes that were not UTF-8, and text such as "[EMAIL_1]",
# which reaches a server as the value that it stands for.
_FRAGILE = re.compile(r"\ufffd|\[[A-Z][A-Z0-9_]*_[1-9][0-9]*\]")


async def run(
    *,
    pattern: str,
    replacement: str,
    path: str = ".",
    glob: str | list[str] = "*",
    exclude: list[str] | None = None,
    regex: bool = False,
    apply: bool = False,
    limit: int = 10,
    server: str | None = None,
) -> dict[str, Any]:
    wanted = grep_result.compiled(pattern, regex, ignore_case=False)
    template = str(replacement) if regex else str(replacement).replace("\\", "\\\\")
    server = server or await find_server.run(tool="directory_tree")
    names = fs_grep.matching(await fs_grep.tree(server, path, exclude), glob)
    texts, skipped = await fs_grep.read(server, path, names)

    edits = []
    for name, old in texts.items():
        new, count = wanted.subn(template, old)
        if new != old and _FRAGILE.search(old):
            skipped.append(name)
        elif new != old:
            edits.append((name, old, new, count))

    written, errors = 0, []
    for name, old, new, _ in edits if apply else ():
        file = posixpath.join(path, name)
        try:
            if await fs_grep.read_one(server, file) != old:
                errors.append({"file": name, "kind": "changed", "message": "Edited meanwhile."})
                continue
            # Not edit_file, which turns a whole file's CRLF into LF.
            await call_tool(f"{server}__write_file", {"path": file, "content": new})
            written += 1
        except ToolError as error:
            errors.append({"file": name, "kind": error.kind, "message": str(error)[:200]})
            if error.kind != "tool":
                break
    return {
        "replacements": sum(count for *_, count in edits),
        "files": len(edits),
        "written": written,
        "changes": [
            {"file": name, "count": count, "diff": _first_change(old, new)}
            for name, old, new, count in edits[:limit]
        ],
        "skipped": skipped[:limit],
        "errors": errors[:limit],
    }


def _first_change(old: str, new: str) -> list[str]:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))
    return [line[:160] for line in lines[2:] if not line.startswith("@@")][:4]
