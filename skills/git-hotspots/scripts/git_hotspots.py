"""Ranks files by how often they change, and names their main authors."""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from typing import Any

from sandbox import call_tool

from skills import fan_out, find_server, git_commits, git_diff_summary, load_rows


async def run(
    *,
    repo_path: str = ".",
    since: str | None = None,
    exclude: list[str] | None = None,
    max_commits: int = 100,
    limit: int = 10,
    server: str | None = None,
) -> dict[str, Any]:
    server = server or await find_server.run(tool="git_log")
    found = await git_commits.log(server, repo_path, max_commits + 1, since)
    # The server shows a merge as all that it brought in, which would count that twice.
    commits = [commit for commit in found[:max_commits] if not commit["merge"]]

    async def changes(commit: dict[str, Any]) -> list[dict[str, Any]]:
        arguments = {"repo_path": repo_path, "revision": commit["sha"]}
        return git_diff_summary.parse(await call_tool(f"{server}__git_show", arguments))

    authors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    lines: Counter[str] = Counter()
    # Going back in time: what each earlier name is called today, or None if the file is gone.
    today: dict[str, str | None] = {}
    for commit, files in zip(commits, await fan_out.each(changes, commits, 4), strict=True):
        earlier = {}
        for file in files:
            name = None if file["status"] == "deleted" else today.get(file["file"], file["file"])
            earlier[file.get("from", file["file"])] = name
            if name and not any(fnmatchcase(name, glob) for glob in load_rows.listed(exclude)):
                authors[name][commit["author"]] += 1
                lines[name] += file["added"] + file["removed"]
        today |= earlier
    rows = [
        {
            "file": name,
            "commits": by.total(),
            "lines": lines[name],
            "authors": len(by),
            "main_author": by.most_common(1)[0][0],
        }
        for name, by in authors.items()
    ]
    rows.sort(key=lambda row: (-row["commits"], -row["lines"], row["file"]))
    read = {"commits": len(commits), "complete": len(found) <= max_commits}
    return read | {"count": len(rows), "files": rows[:limit]}
