"""Finds the passages of a long result that match a pattern."""

import re
from collections.abc import Iterator
from typing import Any

from skills import load_rows


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    pattern: str,
    regex: bool = False,
    ignore_case: bool = True,
    context: int = 80,
    limit: int = 10,
) -> dict[str, Any]:
    wanted = compiled(pattern, regex, ignore_case)
    value, path = await load_rows.fetch_value(source)
    count, matches = 0, []
    for where, text in _texts(load_rows.at(value, path), path):
        shown_to = 0
        for match in wanted.finditer(text):
            count += bool(match[0])
            if match[0] and len(matches) < limit and match.end() > shown_to:
                line = text.count("\n", 0, match.start()) + 1
                matches.append({"path": where, "line": line, "text": excerpt(match, context)})
                shown_to = min(match.end(), match.start() + 200) + context
    return {"count": count, "matches": matches}


def compiled(pattern: str, regex: bool, ignore_case: bool) -> re.Pattern[str]:
    pattern = str(pattern)  # `--arg pattern=404` arrives as a number.
    if not pattern:
        raise ValueError("pattern is empty.")
    flags = re.MULTILINE | (re.IGNORECASE if ignore_case else 0)
    return re.compile(pattern if regex else re.escape(pattern), flags)


def excerpt(match: re.Match[str], context: int) -> str:
    start = max(match.start() - context, 0)
    end = min(match.end(), match.start() + 200) + context
    text = " ".join(match.string[start:end].split())
    return "…" * (start > 0) + text + "…" * (end < len(match.string))


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(part, f"{path}.{key}" if path else str(key))
    elif value is not None:
        yield path, load_rows.text_of(value)
