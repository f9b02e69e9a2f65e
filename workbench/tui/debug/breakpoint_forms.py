"""The forms that ask where a script should stop."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from workbench.catalog.tools.tool import Tool
from workbench.errors import WorkbenchError
from workbench.runs.model.debug import Breakpoint, Stop, StopConditions
from workbench.text import did_you_mean
from workbench.tui.dialogs.basic import AskText
from workbench.tui.dialogs.form import Field, Form, yes_or_no

_FIELDS = (
    Field("lines", "On lines", "such as 4, 12"),
    Field("condition", "When", "such as total > 100; on any line if none is given"),
    Field("tools", "Before tools", "such as crm.update_*, or * for all"),
    Field("exceptions", "On an exception", "yes or no; an uncaught one"),
)


def conditions_form(values: Mapping[str, str], known: Sequence[Tool]) -> Form[StopConditions]:
    def read(given: Mapping[str, str]) -> StopConditions:
        conditions = read_conditions(given)
        globs = tuple(id for pattern in conditions.tools for id in id_globs(pattern, known))
        return replace(conditions, tools=globs)

    lead = "It stops at the first of these. With none, it stops at its first line."
    return Form("Stop the next agent script", lead, _FIELDS, read, values)


def ask_condition(line: int, now: str) -> AskText:
    return AskText(f"Stop at line {line} when", now, check=check_condition)


def read_conditions(values: Mapping[str, str]) -> StopConditions:
    lines, tools = (values[name].replace(",", " ").split() for name in ("lines", "tools"))
    if not all(line.isascii() and line.isdigit() and len(line) < 9 and int(line) for line in lines):
        raise WorkbenchError("Write lines as numbers from 1, such as 4, 12.")
    exceptions = yes_or_no(values["exceptions"], "to stop on an uncaught exception")
    condition = values["condition"]
    check_condition(condition)
    anywhere = (Breakpoint(0, condition, file=""),) if condition else ()
    points = tuple(Breakpoint(int(line), condition) for line in lines) or anywhere
    return StopConditions(not (points or tools or exceptions), points, tuple(tools), exceptions)


def id_globs(pattern: str, known: Sequence[Tool]) -> list[str]:
    """Turn a pattern over tool paths, functions or servers into globs over tool ids.

    A pattern that matches no tool is refused, since the script would never stop.
    """
    if any(fnmatchcase(tool.id, pattern) for tool in known):
        return [pattern]
    named = {
        tool.id
        for tool in known
        if any(fnmatchcase(name, pattern) for name in (tool.path, tool.function, tool.server))
    }
    if not named:
        names = (name for tool in known for name in (tool.path, tool.function))
        raise WorkbenchError(f'No listed tool matches "{pattern}".{did_you_mean(pattern, names)}')
    for short in (pattern.replace(".", "__", 1), f"{glob.escape(pattern)}__*"):
        if named == {tool.id for tool in known if fnmatchcase(tool.id, short)}:
            return [short]
    return [glob.escape(id) for id in sorted(named)]


def check_condition(condition: str) -> None:
    """Refuse a condition that does not compile, since the script might never stop."""
    try:
        compile(condition.strip() or "None", "<condition>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be read"
        raise WorkbenchError(f"The condition is not a Python expression: {reason}.") from None


def without_met_condition(conditions: StopConditions, stop: Stop | None) -> StopConditions:
    """Drop the any-line condition that caused this stop, since it should stop only once."""
    met = stop.detail if stop and stop.reason == "breakpoint" else None
    left = tuple(point for point in conditions.breakpoints if point.line or point.condition != met)
    return replace(conditions, breakpoints=left)
