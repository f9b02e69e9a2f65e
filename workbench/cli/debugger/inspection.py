"""The debugger's commands that show values, source and the stack."""

import contextlib

from workbench.cli.debugger.frames import Pause
from workbench.cli.debugger.registry import CommandTable, parse_number
from workbench.cli.shared.console import fit_to_terminal, say, table
from workbench.errors import WorkbenchError
from workbench.runs.model.debug import Variable

_PAGE_LINES = 11
COMMANDS = CommandTable()


@COMMANDS.add("p", "EXPR", "Print a value.")
async def _print(pause: Pause, text: str) -> None:
    say(await pause.evaluate(f"({text}\n)" if text else "("))


@COMMANDS.add("pp", "EXPR", "Pretty-print a value.")
async def _pretty(pause: Pause, text: str) -> None:
    say(await pause.evaluate(f"({text}\n)" if text else "(", pretty=True))


@COMMANDS.add("whatis", "EXPR", "Print a value's type.")
async def _whatis(pause: Pause, text: str) -> None:
    say(await pause.evaluate(f"({text}\n).__class__"))


@COMMANDS.add("display", "[EXPR]", "Print a value at each stop where it has changed.")
async def _display(pause: Pause, text: str) -> None:
    if text:
        pause.displays[text] = await pause.evaluate(f"({text}\n)")
        say(f"display {text}: {pause.displays[text]}")
    else:
        lines = [f"{source}: {value}" for source, value in pause.displays.items()]
        say("\n".join(["Currently displaying:", *lines]) if lines else "Nothing is displayed.")


@COMMANDS.add("undisplay", "[EXPR]", "Stop displaying EXPR, or all expressions.")
async def _undisplay(pause: Pause, text: str) -> None:
    if not text:
        pause.displays.clear()
    elif pause.displays.pop(text, None) is None:
        raise WorkbenchError(f"not displaying {text}")


async def show_changes(pause: Pause) -> None:
    for source, old in pause.displays.items():
        with contextlib.suppress(WorkbenchError):  # It is undefined in this frame.
            if (new := await pause.evaluate(f"({source}\n)")) != old:
                pause.displays[source] = new
                say(f"display {source}: {new}  [old: {old}]")


@COMMANDS.add("!", "STATEMENT", "Run Python here; so does any other line.")
async def run_python(pause: Pause, text: str) -> None:
    shown = await pause.evaluate(text)
    if shown := "" if shown == "None" else shown.removesuffix("\nNone"):
        say(shown)


@COMMANDS.add("locals", "", "List this frame's variables.")
async def _locals(pause: Pause, _: str) -> None:
    variables = await pause.session.variables(pause.depth)
    listed = "\n".join(map(_format_variable, variables))
    say(fit_to_terminal(listed) or "There are no variables yet.")


@COMMANDS.add("a args", "", "Print this function's arguments.")
async def _args(pause: Pause, _: str) -> None:
    function = pause.listing.function_at(pause.frame.function, pause.frame.line)
    values = {var.name: var.text for var in await pause.session.variables(pause.depth)}
    for name in function.parameters if function else ():
        say(f"{name} = {values.get(name, '*** undefined ***')}")


@COMMANDS.add("l list", "[FIRST[, LAST]]", "List the source around this line, then onwards.")
async def _list(pause: Pause, text: str) -> None:
    if "," in text:
        first, last = map(parse_number, text.split(",", 1))
        last = first + last if last < first else last
    else:
        middle = pause.frame.line if text in ("", ".") else parse_number(text)
        onwards = pause.listed if not text else None
        first = onwards + 1 if onwards else max(middle - _PAGE_LINES // 2, 1)
        last = first + _PAGE_LINES - 1
    pause.listed = last
    _show_lines(pause, first, last)


@COMMANDS.add("ll longlist", "", "List this whole function.")
async def _longlist(pause: Pause, _: str) -> None:
    _show_lines(pause, *pause.extent())


@COMMANDS.add("w where bt", "", "Show the stack.")
async def _where(pause: Pause, _: str) -> None:
    for depth in range(len(pause.stop.stack)):
        pause.show_frame(depth)


@COMMANDS.add("u up", "[N]", "Select an older frame.")
async def _up(pause: Pause, text: str) -> None:
    if pause.depth == 0:
        raise WorkbenchError("Oldest frame")
    pause.select(max(pause.depth - parse_number(text or "1"), 0))


@COMMANDS.add("d down", "[N]", "Select a newer frame.")
async def _down(pause: Pause, text: str) -> None:
    newest = len(pause.stop.stack) - 1
    if pause.depth == newest:
        raise WorkbenchError("Newest frame")
    pause.select(min(pause.depth + parse_number(text or "1"), newest))


@COMMANDS.add("tasks", "", "List the asyncio tasks, and what each awaits.")
async def _tasks(pause: Pause, _: str) -> None:
    rows = [
        (task.name, task.state, task.frame and pause.place(task.frame)) for task in pause.stop.tasks
    ]
    say(table(("task", "state", "where"), rows) if rows else "There are no tasks.")


def _show_lines(pause: Pause, first: int, last: int) -> None:
    frame, lines = pause.frame, pause.listing.lines
    for number in range(max(first, 1), min(last, len(lines)) + 1):
        point = "B" if pause.points.at(frame.file, number) else " "
        say(f"{number:3} {point}{'->' if number == frame.line else ''}\t{lines[number - 1]}")
    if last > len(lines):
        say("[EOF]")


def _format_variable(var: Variable) -> str:
    """Format a variable, with its length if its value is shortened."""
    length = f" ({var.type} of {var.size:,})" if var.size and "..." in var.text else ""
    return f"{var.name}{length} = {var.text}"
