"""The forms of result that particular agents mishandle, and what those agents get instead."""

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto

from workbench.services.dispatch.content import NOT_JSON, beside_structured, parsed
from workbench.services.dispatch.reply import Reply, text_block
from workbench.text import compact


class Quirk(Enum):
    # It parses the first text as structured content, and fails unless that is an object.
    REJECTS_BARE_JSON = auto()
    # It shows the model the structured content alone.
    HIDES_CONTENT = auto()


# By a part of the name that the client gives itself, or of the name given with `--agent`.
QUIRKS = {
    "gemini": {Quirk.REJECTS_BARE_JSON},
    "claude-code": {Quirk.HIDES_CONTENT},
    "codex": {Quirk.HIDES_CONTENT},
}


def quirks_of(names: Iterable[str | None]) -> set[Quirk]:
    known = [name.lower().replace(" ", "-") for name in names if name]
    return {
        quirk for part in QUIRKS if any(part in name for name in known) for quirk in QUIRKS[part]
    }


def adapted(reply: Reply, quirks: set[Quirk], run_id: str) -> Reply:
    """Return the reply in a form of which an agent with these quirks loses nothing."""
    if reply.structured is not None:
        if Quirk.HIDES_CONTENT in quirks and beside_structured(reply.content, reply.structured):
            return structured_as_text(reply)
    elif Quirk.REJECTS_BARE_JSON in quirks and reply.content:
        first, *rest = reply.content
        data = parsed(first["text"]) if first["type"] == "text" else NOT_JSON
        if data is not NOT_JSON and not isinstance(data, dict):
            return replace(
                reply, content=[first | {"text": f"{first['text']}\n[run {run_id}]"}, *rest]
            )
    return reply


def structured_as_text(reply: Reply) -> Reply:
    """Move the structured content to a text block, unless one holds it already."""
    texts = (block["text"] for block in reply.content if block["type"] == "text")
    held = any(parsed(text) == reply.structured for text in texts)
    added = [] if held else [text_block(compact(reply.structured))]
    return replace(reply, content=[*reply.content, *added], structured=None)
