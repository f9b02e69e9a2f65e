"""Reads and masks a tool's result while keeping the form that its server gave it."""

import base64
import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

from workbench.privacy.placeholders import MARK
from workbench.privacy.rewrites import Rewrites
from workbench.services.dispatch.reply import Reply, text_block
from workbench.text import Json, compact, well_formed

NOT_JSON = object()

_TEXTUAL = re.compile(r"text/|application/(.*\+)?(json|xml|yaml)\b")
PROTOCOL_META = "io.modelcontextprotocol/"  # Such keys describe one connection, not the result.


def parsed(text: str) -> Any:
    """Return the value that a text holds as JSON, or `NOT_JSON`."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def as_reply(result: Json) -> Reply:
    """Return a server's result as a reply. What is not a content block becomes text."""
    content, meta = result.get("content") or [], result.get("_meta")
    blocks = [_as_block(item) for item in (content if isinstance(content, list) else [content])]
    meta = meta if isinstance(meta, dict) else {}
    meta = {key: value for key, value in meta.items() if not key.startswith(PROTOCOL_META)}
    return Reply(blocks, bool(result.get("isError")), result.get("structuredContent"), meta or None)


def beside_structured(blocks: list[Json], structured: Any) -> list[Json]:
    """Return the blocks that say something which the structured content does not."""
    parts = [structured, *(structured.values() if isinstance(structured, dict) else ())]
    texts = [block.get("text") for block in blocks]
    if blocks in parts or texts in parts:
        return []
    data = [parsed(text) if isinstance(text, str) else NOT_JSON for text in texts]
    if data in parts:  # Some servers send each item of a list as a block.
        return []
    return [
        block
        for block, text, value in zip(blocks, texts, data, strict=True)
        if text is None or not (text in parts or value in parts)
    ]


def readable(reply: Reply) -> str:
    """Return what a model would read of a reply: no binary data, and nothing twice."""
    structured, blocks = reply.structured, reply.content
    texts = [block.get("text") or compact(_split_binary(block)[0]) for block in blocks]
    repeated = blocks and structured is not None and not beside_structured(blocks, structured)
    if structured is not None and not repeated:
        texts.append(compact(structured))
    text = "\n".join([*texts, compact(reply.meta)] if reply.meta else texts)
    is_copy = isinstance(structured, dict) and blocks in structured.values()
    return max(text, compact(structured), key=len) if repeated and not is_copy else text


def masked(reply: Reply, mask: Callable[[Any], Any], rewrites: Rewrites) -> Reply:
    """Apply `mask` to all of a reply in one pass, except binary data and the protocol's words."""
    split = [_split_binary(block) for block in reply.content]
    data = [_data_in(_body(block).get("text")) for block, _ in split]
    blocks, masked_data, structured, meta = mask(
        [[block for block, _ in split], data, reply.structured, reply.meta]
    )
    for block, (_, binary), before, after in zip(blocks, split, data, masked_data, strict=True):
        body = _body(block)
        # Escapes can hide a value from the masking of text, and a masked number breaks the JSON.
        if before != after and parsed(text := body["text"]) != after:
            rewritten = compact(after)
            hides_as_much = len(MARK.findall(text)) >= len(MARK.findall(rewritten))
            if not (hides_as_much and _is_file(block, structured)):
                body["text"] = rewritten
                rewrites.add(rewritten, text)
        body |= binary
        if "blob" in binary and _TEXTUAL.match(str(body.get("mimeType"))):
            body["blob"] = _masked_blob(body["blob"], mask)
    return Reply(blocks, reply.is_error, structured, meta)


def _as_block(item: Any) -> Json:
    if isinstance(item, str):
        return text_block(well_formed(item))
    if isinstance(item, dict) and isinstance(item.get("text"), str):
        return item | text_block(well_formed(item["text"]))
    if isinstance(item, dict) and isinstance(item.get("type"), str) and item["type"] != "text":
        return {key: value for key, value in item.items() if key != "text"}
    return text_block(compact(item))


def _body(block: Json) -> Json:
    embedded = block.get("resource")
    return embedded if isinstance(embedded, dict) else block


def _is_file(block: Json, structured: Any) -> bool:
    """Return whether a block's JSON is a file's text, to be kept exact, and not a tool's data."""
    text = _body(block)["text"]
    return (
        _body(block) is not block
        or (isinstance(structured, dict) and text in structured.values())
        or (text.endswith("\n") and text.count("\n") > 1)
    )


def _split_binary(block: Json) -> tuple[Json, Json]:
    """Return a copy of a block without its binary data, and that data."""
    block = dict(block)
    if isinstance(block.get("resource"), dict):
        block["resource"] = dict(block["resource"])
        keys = ["blob"]
    else:
        keys = ["data"] if block["type"] in ("image", "audio") else []
    body = _body(block)
    return block, {key: body.pop(key) for key in keys if isinstance(body.get(key), str)}


def _data_in(text: object) -> Any:
    value = parsed(text) if isinstance(text, str) else None
    return value if isinstance(value, dict | list | str) else None


def _masked_blob(blob: str, mask: Callable[[Any], Any]) -> str:
    with contextlib.suppress(ValueError):  # What is not base64 says nothing to a reader.
        text = base64.b64decode(blob).decode(errors="replace")
        if (hidden := mask(text)) != text:
            return base64.b64encode(hidden.encode()).decode()
    return blob
