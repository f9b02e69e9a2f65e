"""Parses the git server's log into rows."""

import re
from typing import Any

from sandbox import call_tool

from skills import find_server

_HEADING = re.compile(r"^Commit: ([0-9a-f]{40,64})\nAuthor: (.*)\nDate: (.*)\nMessage: ", re.M)
_MERGE = re.compile(
    r"Merge (branch(es)?|pull request|remote-tracking|tag|commit|[0-9a-f]{7,} into) "
    r"|Merged in \S+ \(pull request"
)


async def run(
    *,
    repo_path: str = ".",
    since: str | None = None,
    author: str | None = None,
    matches: str | None = None,
    max_commits: int = 200,
    limit: int | None = 20,
    server: str | None = None,
) -> dict[str, Any]:
    server = server or await find_server.run(tool="git_log")
    # One more than asked for shows whether the history goes on.
    found = await log(server, repo_path, max_commits + 1, since)
    rows = [
        {name: commit[name] for name in ("sha", "author", "date", "subject")}
        for commit in found[:max_commits]
        if (not author or author.casefold() in commit["author"].casefold())
        and (not matches or re.search(str(matches), f"{commit['subject']}\n{commit['body']}", re.I))
    ]
    return {"count": len(rows), "rows": rows[:limit], "complete": len(found) <= max_commits}


async def log(server: str, repo_path: str, most: int, since: str | None) -> list[dict[str, Any]]:
    """Return the commits, newest first, each with sha, author, date, subject, body and merge."""
    arguments = {"repo_path": repo_path, "max_count": most}
    if since and re.fullmatch(r"\d{4}-\d\d-\d\d", since):
        since += " 00:00:00"  # Git would take the present time of day.
    start = {"start_timestamp": since} if since else {}
    text = await call_tool(f"{server}__git_log", arguments | start)
    heading, *parts = _HEADING.split(text)
    if heading.strip() != "Commit history:":
        raise ValueError(f"{server}'s log is not in the form that this skill reads: {text[:120]!r}")
    commits = []
    for at in range(0, len(parts), 4):
        sha, author, date, message = parts[at : at + 4]
        subject, _, body = (part.strip() for part in message.strip().partition("\n"))
        merge = bool(_MERGE.match(subject))
        about = {"sha": sha[:12], "author": author, "date": date.replace(" ", "T")}
        commits.append(about | {"subject": subject, "body": body, "merge": merge})
    return commits
