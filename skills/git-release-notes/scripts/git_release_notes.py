"""Drafts release notes from the commits after a tag."""

import re
from typing import Any

from sandbox import call_tool

from skills import find_server, git_commits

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
    shown = await call_tool(f"{server}__git_show", {"repo_path": repo_path, "revision": since})
    start = re.match(r"commit ([0-9a-f]{12})", str(shown))
    commits = await git_commits.log(server, repo_path, max_commits + 1, None)
    shas = [it["sha"] for it in commits]
    if not start or start[1] not in shas:
        raise ValueError(
            f"{since} is not among the last {max_commits} commits of the current branch. "
            "Check the branch, or raise max_commits."
        )
    commits = [it for it in commits[: shas.index(start[1])] if not it["merge"]]

    sections: dict[str, list[str]] = {it: [] for it in ("Breaking changes", *_BY_WORD, "Other")}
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


def _classify(subject: str, body: str) -> tuple[str | None, str]:
    """A commit's section, or None for one that users need not hear of, and its line."""
    parsed = _CONVENTIONAL.fullmatch(subject)
    word = (parsed["type"] if parsed else subject.partition(" ")[0]).lower()
    section = next((title for title, words in _BY_WORD.items() if word in words), "Other")
    text = subject
    if parsed and (section != "Other" or word in _INTERNAL):
        text = f"{parsed['scope']}: {parsed['text']}" if parsed["scope"] else parsed["text"]
    if (parsed and parsed["bang"]) or re.search(r"^BREAKING[ -]CHANGE:", body, re.M):
        return "Breaking changes", text
    return (None if parsed and word in _INTERNAL else section), text
