"""Checks a guest's message against the types in `protocol.py`.

That is too slow for every message. It tells whose fault it is when handling one has failed.
"""

from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from workbench.sandbox import protocol

_ASYNC_TOPICS = ("search", "describe")


def is_well_formed(message: Any) -> bool:
    if not _fits(message, protocol.GuestMessage):
        return False
    if "tape" in message and "overflowed" not in message["tape"]:
        return False
    match message["op"]:
        case "call":
            return "id" in message
        case "query" | "async_query":
            return "id" in message and _is_query(
                message["topic"], message["details"], message["op"]
            )
        case "result":
            return {"ok": "value", "memory": "status"}.get(message["status"], "error") in message
    return True


def _is_query(topic: str, details: dict[str, Any], op: str) -> bool:
    if topic.startswith("_") or topic not in vars(protocol.Queries):
        return False
    hints = get_type_hints(getattr(protocol.Queries, topic))
    del hints["return"]
    if details.keys() != hints.keys():
        return False
    if topic in _ASYNC_TOPICS:  # Their details are a script's arguments, which the host checks.
        return op == "async_query"
    return all(_fits(details[name], hint) for name, hint in hints.items())


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if is_typeddict(hint):
        if not (isinstance(value, dict) and hint.__required_keys__ <= value.keys()):
            return False
        fields = get_type_hints(hint).items()
        return all(_fits(value[name], part) for name, part in fields if name in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if origin is list:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if origin is tuple:
        same_length = isinstance(value, list) and len(value) == len(parts)
        return same_length and all(map(_fits, value, parts))
    return hint is Any or isinstance(value, hint)
