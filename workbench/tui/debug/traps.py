"""The forms that say where a script is to stop."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.runs.stops import Breakpoint, Stop, Trap
from workbench.tui.widgets.dialogs import AskText
from workbench.tui.widgets.form import Field, Form

_FIELDS = (
    Field("lines", "On lines", "such as 4, 12"),
    Field("condition", "When", "such as total > 100; on any line if none is given"),
    Field("tools", "Before tools", "such as crm__update_*, or * for all"),
    Field("exceptions", "On an exception", "yes or no; an uncaught one"),
)
_ANSWERS = {"yes": True, "y": True, "no": False, "n": False, "": False}


def trap_form(values: Mapping[str, str]) -> Form[Trap]:
    lead = "It stops at the first of these. With none, it stops at its first line."
    return Form("Stop the next agent script", lead, _FIELDS, read_trap, values)


def ask_condition(line: int, now: str) -> AskText:
    return AskText(f"Stop at line {line} when", now, check=check_condition)


def read_trap(values: Mapping[str, str]) -> Trap:
    lines, tools = (values[it].replace(",", " ").split() for it in ("lines", "tools"))
    if not all(it.isascii() and it.isdigit() and len(it) < 9 and int(it) for it in lines):
        raise WorkbenchError("Write lines as numbers from 1, such as 4, 12.")
    if (exceptions := _ANSWERS.get(values["exceptions"].lower())) is None:
        raise WorkbenchError('Write "yes" to stop on an uncaught exception, or else "no".')
    condition = values["condition"]
    check_condition(condition)
    anywhere = (Breakpoint(0, condition, file=""),) if condition else ()
    points = tuple(Breakpoint(int(it), condition) for it in lines) or anywhere
    return Trap(not (points or tools or exceptions), points, tuple(tools), exceptions)


def check_condition(condition: str) -> None:
    """A faulty condition on no line would never hold, and the script would just run past."""
    try:
        compile(condition.strip() or "None", "<condition>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        said = error.msg if isinstance(error, SyntaxError) else "it cannot be read"
        raise WorkbenchError(f"The condition is not a Python expression: {said}.") from None


def after(trap: Trap, stop: Stop | None) -> Trap:
    """Without a condition on no line that has just held, since that stops only once."""
    met = stop.detail if stop and stop.reason == "breakpoint" else None
    left = tuple(it for it in trap.breakpoints if it.line or it.condition != met)
    return replace(trap, breakpoints=left)
