"""Passes one tool's result to another tool, so that no model has to read and retype it."""

from typing import Any

from sandbox import call_tool

from skills import load_rows


async def run(
    *,
    source: list[Any] | dict[str, Any] | str,
    tool: str,
    parameter: str,
    arguments: dict[str, Any] | None = None,
    as_text: bool = False,
) -> dict[str, Any]:
    value = load_rows.at(*await load_rows.fetch_value(source))
    if value in (None, "", [], {}):
        raise ValueError(f"The source is empty, so {tool} was not called: it could erase data.")
    text = load_rows.text_of(value)
    answer = await call_tool(tool, (arguments or {}) | {parameter: text if as_text else value})
    # Many tools echo what they were sent.
    said = load_rows.text_of(answer)
    return {"characters": len(text), "answer": answer if len(said) <= 300 else f"{said[:300]}…"}
