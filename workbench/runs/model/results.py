"""Turns a call's result into what a script gets, and into what a model would have read."""

import base64
import binascii
import contextlib
from typing import Any

from workbench.large_json import parse_json
from workbench.text import Json, compact


def decode(result: Json, form: str = "value") -> Any:
    """Return what a script gets for a result. A binary block becomes a tuple: data, MIME type."""
    if form == "raw":
        return result
    structured = result.get("structuredContent")
    if structured is not None and form == "value":
        wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
        return structured["result"] if wrapped else structured
    blocks = [_decode_block(block) for block in _blocks(result)]
    if form == "blocks":
        return blocks
    if len(blocks) == 1 and (not isinstance(blocks[0], tuple) or "contents" in result):
        return blocks[0]
    return blocks or None


def is_binary(value: Any) -> bool:
    """Return whether a decoded result is a binary block, or a list that holds one."""
    return isinstance(value, tuple) or (isinstance(value, list) and tuple in map(type, value))


def as_json(value: Any) -> Any:
    """Convert the binary blocks of a decoded result to JSON, as they are in a script's value."""
    if isinstance(value, tuple):
        return {"type": "blob", "mime_type": value[1], "data": base64.b64encode(value[0]).decode()}
    return [as_json(item) for item in value] if is_binary(value) else value


def to_json(result: Json | None) -> Any:
    """Decode a stored result into a JSON value."""
    return as_json(decode(result)) if result else None


def text_of(result: Json) -> str:
    """Return what a model would read: the structured content if there is any, else the text."""
    if (structured := result.get("structuredContent")) is not None:
        return compact(structured)
    return text_blocks_of(result)


def error_result(data: Any, code: int | None = None) -> Json:
    """Wrap a JSON-RPC error's details as a failed result, the form in which they are journalled."""
    return {"isError": True, "structuredContent": data} | ({} if code is None else {"code": code})


def error_data(result: Json | None) -> Any:
    return result.get("structuredContent") if result else None


def with_error_data(message: str, result: Json | None) -> str:
    """Add a failed result's data to its message, unless the result's text already has it."""
    data = error_data(result)
    if not result or data is None or data == {}:
        return message
    text = text_blocks_of(result)
    if data in (_from_text(text), {"result": text}) or compact(data) in message:
        return message
    return f"{message} Details: {compact(data)}"


def text_blocks_of(result: Json) -> str:
    texts = [_inner(block).get("text") for block in _blocks(result)]
    return "\n".join(text for text in texts if isinstance(text, str))


def _blocks(result: Json) -> list[Json]:
    listed = result.get("content") or result.get("contents") or []
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def _inner(block: Json) -> Json:
    embedded = block.get("resource")
    return embedded if isinstance(embedded, dict) else block


def _decode_block(block: Json) -> Any:
    inner = _inner(block)
    if isinstance(text := inner.get("text"), str):
        return _from_text(text)
    if isinstance(data := inner.get("data", inner.get("blob")), str):
        try:
            return base64.b64decode(data), str(inner.get("mimeType") or "application/octet-stream")
        except (binascii.Error, ValueError):
            pass
    return block  # A link, or a kind of block that this version does not know.


def _from_text(text: str) -> Any:
    if text[:200].lstrip(" \t\r\n\ufeff")[:1] in ("{", "["):
        with contextlib.suppress(ValueError, RecursionError):
            return parse_json(text.removeprefix("\ufeff"))
    return text
