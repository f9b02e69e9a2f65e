"""Writes a chain of calls as a script to start from."""

import builtins
import re
from collections.abc import Callable, Iterable
from typing import Any

from workbench.agents.registry import plain_name
from workbench.audit.model import Chain, Link, Route, Step
from workbench.catalog.tools.annotations import literal
from workbench.catalog.tools.names import python_name, python_names, unique_name
from workbench.catalog.tools.tool import Tool
from workbench.text import plural

_TOO_LONG = "...  # Too long to show: fill it in."
_BOUND = ("args", "call_tool", "search_tools", "describe_tool", "list_resources", "read_resource")


def draft_script(
    chain: Chain, tools: Iterable[Tool] = (), mask: Callable[[Any], Any] = lambda value: value
) -> str:
    """Write the chain's calls, passing results in variables and other values as constants.

    `tools` gives the exact Python names of the configured ones. `mask` is applied to each value.
    """
    draft = _Draft({plain_name(tool.id): tool for tool in tools}, chain, mask)
    for step in chain.example:
        draft.add(step)
    parts = [
        f"# Draft of a chain seen {plural(chain.count, 'time')}; read it before you run it"
        f"\nfrom servers import {', '.join(sorted(draft.modules))}",
        "\n".join(draft.constants),
        "\n".join([*draft.lines, draft.results[-1][0]]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


class _Draft:
    def __init__(self, tools: dict[str, Tool], chain: Chain, mask: Callable[[Any], Any]) -> None:
        self._tools = tools
        self._mask = mask
        self.modules = {self._names(step)[0] for step in chain.example}
        self._taken = {*self.modules, *dir(builtins), *_BOUND, "fetch", "decode", "item"}
        self._constant_names: dict[tuple[str, str], str] = {}
        self.constants: list[str] = []
        self.lines: list[str] = []
        self.results: list[tuple[str, Route]] = []  # A variable, and the way to its first result.

    def add(self, step: Step) -> None:
        module, function, keywords = self._names(step)
        links = {k: link for k, link in step.links.items() if link.steps_back <= len(self.results)}
        sources = {name: self._source(link) for name, link in links.items()}
        items = _list_in(sources.values()) if step.repeated else None
        arguments = ", ".join(
            f"{keywords[k]}="
            + (_expression(sources[k], items) if k in sources else self._constant(k, v))
            for k, v in step.arguments.items()
        )
        call = f"await {module}.{function}({arguments})"
        variable = self._fresh(function)
        if items:
            loop = f"for item in {_expression(items)}:"
            self.lines += [f"{variable} = []", loop, f"    {variable}.append({call})"]
        else:
            if step.repeated:
                self.lines.append("# This was called several times in a row: loop here.")
            self.lines.append(f"{variable} = {call}")
        self.results.append((variable, (0,) if items else ()))

    def _names(self, step: Step) -> tuple[str, str, dict[str, str]]:
        keywords = python_names(step.arguments)
        if tool := self._tools.get(plain_name(step.tool)):
            keywords |= {spelled: python for python, spelled in tool.parameters.items()}
            return tool.module, tool.function, keywords
        server, _, name = step.tool.partition("__")
        return python_name(server), python_name(name), keywords

    def _source(self, link: Link) -> Route:
        variable, route = self.results[-link.steps_back]
        keys = (self._mask(key) if isinstance(key, str) else key for key in link.route)
        return (variable, *route, *keys)

    def _constant(self, argument: str, value: Any) -> str:
        source = _TOO_LONG
        if value is not ...:
            # The argument's name helps to tell what is personal.
            [shown] = self._mask({argument: value}).values()
            source = literal(shown)
        if value is ... or (argument, source) not in self._constant_names:
            name = self._fresh(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", argument).upper())
            self._constant_names[argument, source] = name
            self.constants.append(f"{name} = {source}")
        return self._constant_names[argument, source]

    def _fresh(self, wanted: str) -> str:
        return unique_name(python_name(wanted), self._taken)


def _list_in(sources: Iterable[Route]) -> Route | None:
    """Return the path of the first list that an argument was taken from."""
    lists = (path[:at] for path in sources for at, key in enumerate(path) if isinstance(key, int))
    return next(lists, None)


def _expression(source: Route, items: Route | None = None) -> str:
    if items and source[: len(items)] == items and len(source) > len(items):
        source = ("item", *source[len(items) + 1 :])
    return str(source[0]) + "".join(f"[{literal(key)}]" for key in source[1:])
