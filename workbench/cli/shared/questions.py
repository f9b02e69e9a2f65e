"""Asks a server's question at the terminal, one field at a time."""

import asyncio
import sys
from typing import Any

from workbench.catalog.tools.forms import choices, parse_value
from workbench.catalog.tools.schemas import as_dict, as_list
from workbench.cli.shared.console import notice, write
from workbench.errors import WorkbenchError
from workbench.servers.model import Question
from workbench.text import Json, compact

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


async def read_line(prompt: str) -> str:
    """Read a line without blocking the event loop. It is empty at the end of the input."""
    write(prompt, sys.stderr)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline()


async def ask_question(question: Question) -> Json | None:
    """Return the form's values, or None if the user declines or presses Ctrl+D."""
    notice(f"{question.server} asks: {question.message[:4000]}")
    schema = as_dict(question.schema)
    fields, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
    if question.url:
        notice(f"It wants you to visit this page: {question.url}")
    if not fields:
        return {} if _YES_OR_NO.get((await read_line("Agree? [y/N]: ")).strip().lower()) else None
    notice("Enter skips a field, or takes its default. Ctrl+D declines.")
    try:
        values = {
            name: await _ask_field(name, as_dict(field), required=name in required)
            for name, field in fields.items()
        }
    except EOFError:
        notice("")
        return None
    return {name: value for name, value in values.items() if value is not None}


async def _ask_field(name: str, field: Json, *, required: bool) -> Any:
    default = field.get("default")
    if about := field.get("description"):
        notice(f"  {about}")
    prompt = f"{field.get('title') or name}{' *' * required}{_hint(field)}"
    if default is not None:
        prompt += f" [{default if isinstance(default, str) else compact(default)}]"
    while line := await read_line(f"{prompt}: "):
        try:
            if line.strip():
                return _parse(name, line.strip(), field)
            if default is not None or not required:
                return default
            notice(f'"{name}" is required.')
        except WorkbenchError as error:
            notice(str(error))
    raise EOFError


def _hint(field: Json) -> str:
    if field.get("type") == "boolean":
        return " (y/n)"
    if several := choices(as_dict(field.get("items"))):
        return f" (any of {', '.join(several.values())}, with commas)"
    return f" ({', '.join(one.values())})" if (one := choices(field)) else ""


def _parse(name: str, text: str, field: Json) -> Any:
    if field.get("type") == "boolean":
        if text.lower() not in _YES_OR_NO:
            raise WorkbenchError(f'"{name}" must be y or n.')
        return _YES_OR_NO[text.lower()]
    if several := choices(as_dict(field.get("items"))):
        return [_chosen(name, part.strip(), several) for part in text.split(",")]
    return _chosen(name, text, one) if (one := choices(field)) else parse_value(name, text, field)


def _chosen(name: str, text: str, labels: dict[str, str]) -> str:
    """Return the value that the text names, by itself or by its label, in any letter case."""
    if text in labels:
        return text
    for value, label in labels.items():
        if text.casefold() in (value.casefold(), label.casefold()):
            return value
    raise WorkbenchError(f'"{name}" must be one of: {", ".join(labels.values())}.')
