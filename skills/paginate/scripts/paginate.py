"""Collects every page of a listing, by cursor, offset or page number."""

from contextlib import suppress
from typing import Any, Literal

from sandbox import ToolError, call_tool, decode

from skills import load_rows

_CURSORS = (
    "nextCursor",
    "next_cursor",
    "nextPageToken",
    "next_page_token",
    "pageInfo.endCursor",
    "response_metadata.next_cursor",
)
_HAS_MORE = ("has_more", "hasMore", "pageInfo.hasNextPage")


async def run(
    *,
    tool: str,
    arguments: dict[str, Any] | None = None,
    style: Literal["cursor", "offset", "page"] = "cursor",
    parameter: str | None = None,
    path: str = "",
    cursor_path: str | None = None,
    max_pages: int = 100,
    limit: int | None = 5,
    save_to: str | None = None,
) -> dict[str, Any]:
    if style not in ("cursor", "offset", "page"):
        raise ValueError('style is "cursor", "offset" or "page".')
    parameter, arguments = parameter or style, arguments or {}
    position = arguments.get(parameter, {"cursor": None, "offset": 0, "page": 1}[style])
    rows: list[Any] = []
    visited: list[Any] = []
    previous, stopped = None, None
    while not stopped:
        if len(visited) >= max_pages:
            stopped = "max_pages was reached"
            break
        try:
            where = {} if position is None else {parameter: position}
            result = await call_tool(tool, arguments | where)
        except ToolError as error:
            if not visited:
                raise
            stopped = str(error)[:300]
            break
        visited.append(position)
        page = load_rows.rows_in(result, path)
        if page and page == previous:
            stopped = f'a page came twice, so the tool may ignore "{parameter}"'
            break
        rows += page
        result = _with_fields_in_text(result)
        previous, more = page, _first(result, _HAS_MORE)
        if style == "cursor":
            position = _first(result, [cursor_path] if cursor_path else _CURSORS)
        else:
            # A short page is not the end: servers cap the size that was asked for.
            position = position + (len(page) if style == "offset" else 1) if page else None
        if more is False or position is None:
            # A total may be an estimate, so it counts only where no cursor was ever seen.
            sign = load_rows.sign_of_more(result, len(rows) if visited == [None] else None)
            if more or (sign and style == "cursor"):
                stopped = f"{sign or 'it has more'}, but no next page was found"
                stopped += ". Set `style` or `cursor_path`"
            break
        if position in visited:
            stopped = "a cursor came twice"
    ending = {"stopped": stopped, "next": position} if stopped else {}
    found = load_rows.deliver(rows, limit, save_to)
    return found | {"pages": len(visited), "complete": not stopped} | ending


def _with_fields_in_text(result: Any) -> Any:
    """Add to a result the fields of an object that it holds as text, where a cursor may be."""
    outer = result if isinstance(result, dict) else {"result": result}
    for text in (outer.get("result"), outer.get("content")):
        with suppress(ValueError):
            if isinstance(text, str) and isinstance(data := decode(text), dict):
                return outer | data
    return result


def _first(result: Any, paths: Any) -> Any:
    values = (load_rows.pick(result, path) for path in paths)
    return next((value for value in values if value is not None and value != ""), None)
