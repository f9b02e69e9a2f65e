"""Drafts release notes from the commits after a tag."""

import re
from typing import Any

from sandbox import ToolError, call_tool

from skills import fan_out, find_server, git_commits

_CONVENTIONAL = re.compile(r"(?P<type>\w+)(?:\((?P<scope>[^)]*)\))?(?P<bang>!)?: +(?P<text>.+)")
_BY_WORD = {
    "Features": ("feat", "add", "adds", "added", "support"),
    "Fixes": ("fix", "fixes", "fixed"),
    "Performance": ("perf",),
}
_INTERNAL = ("chore", "ci", "test", "style", "build", "refactor")


async def run(
    *,
    since: str,
    repo_path: str = ".",
    max_commits: int = 1000,
    limit: int = 25,
    server: str | None = None,
) -> dict[str, Any]:
    server = server or await find_server.run(tool="git_log")
    start = await _sha(server, repo_path, since)
    log = await git_commits.log(server, repo_path, max_commits + 1, None)
    new = await _after(server, repo_path, log, start)
    if new is None:
        raise ValueError(
            f"{since}, or the start of a branch merged after it, is not among the last "
            f"{max_commits} commits of the current branch. Check the branch, or raise max_commits."
        )
    commits = [commit for commit in new if not commit["merge"]]

    sections: dict[str, list[str]] = {
        title: [] for title in ("Breaking changes", *_BY_WORD, "Other")
    }
    for commit in reversed(commits):
        section, text = _classify(commit["subject"], commit["body"])
        if section:
            sections[section].append(f"- {text} ({commit['sha'][:7]})")
    parts = []
    for title, lines in sections.items():
        more = [f"- and {len(lines) - limit} more"] * (len(lines) > limit)
        parts += ["\n".join([f"## {title}", "", *lines[:limit], *more])] * bool(lines)
    bump = "major" if sections["Breaking changes"] else "minor" if sections["Features"] else "patch"
    return {"commits": len(commits), "bump": bump if parts else None, "notes": "\n\n".join(parts)}


async def _sha(server: str, repo_path: str, revision: str) -> str:
    shown = await call_tool(f"{server}__git_show", {"repo_path": repo_path, "revision": revision})
    found = re.match(r"commit ([0-9a-f]{12})", str(shown))
    return found[1] if found else ""


async def _after(
    server: str, repo_path: str, log: list[dict[str, Any]], start: str
) -> list[dict[str, Any]] | None:
    """Return the commits that `start` does not hold, or None if the log is too short to tell.

    The log goes by date, so a branch that was merged after `start` may lie below it. The server
    names no parents, and has to be asked for each.
    """
    places = {commit["sha"]: at for at, commit in enumerate(log)}
    if start not in places:
        return None
    if not any(map(_may_merge, log[: places[start]])):
        return log[: places[start]]

    async def parents_of(commit: dict[str, Any]) -> list[str]:
        found = []
        for number in (1, 2) if _may_merge(commit) else (1,):
            try:
                found.append(await _sha(server, repo_path, f"{commit['sha']}^{number}"))
            except ToolError as error:
                if error.kind != "tool":
                    raise
        return found

    parents: list[list[str]] = []
    waiting = {start}
    while waiting:
        if not waiting <= places.keys():
            return None
        end = max(places[sha] for sha in waiting) + 1
        parents += await fan_out.each(parents_of, log[len(parents) : end], 4)
        old, reached = set(), [start]
        for sha in reached:
            if sha not in old:
                old.add(sha)
                reached += parents[places[sha]] if places.get(sha, end) < end else []
        new = [commit for commit in log[:end] if commit["sha"] not in old]
        below = {sha for commit in new for sha in parents[places[commit["sha"]]]} - old
        waiting = {sha for sha in below if places.get(sha, end) >= end}
    return new


def _may_merge(commit: dict[str, Any]) -> bool:
    return "merge" in commit["subject"].lower()


def _classify(subject: str, body: str) -> tuple[str | None, str]:
    """Return a commit's section, which is None for an internal change, and its line."""
    parsed = _CONVENTIONAL.fullmatch(subject)
    word = (parsed["type"] if parsed else subject.partition(" ")[0]).lower()
    section = next((title for title, words in _BY_WORD.items() if word in words), "Other")
    text = subject
    if parsed and (section != "Other" or word in _INTERNAL):
        text = f"{parsed['scope']}: {parsed['text']}" if parsed["scope"] else parsed["text"]
    if (parsed and parsed["bang"]) or re.search(r"^BREAKING[ -]CHANGE:", body, re.M):
        return "Breaking changes", text
    return (None if parsed and word in _INTERNAL else section), text
