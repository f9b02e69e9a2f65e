"""Console output: data on stdout, notices on stderr, and control characters escaped."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from workbench.errors import WorkbenchError
from workbench.text import visible, well_formed

_MIN_WIDTH = 40
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "": False}


def write(text: str, stream: TextIO | None = None) -> bool:
    """Write text: unchanged to a pipe, and with control characters escaped to a terminal.

    Return False if the pipe has just closed. Later output is discarded, and the command goes on.
    """
    stream = stream or sys.stdout
    try:
        stream.write(visible(text) if stream.isatty() else well_formed(text))
        stream.flush()
    except BrokenPipeError:
        with open(os.devnull, "w") as devnull:
            os.dup2(devnull.fileno(), stream.fileno())
        return False
    return True


def say(text: str = "") -> None:
    write(text + "\n")


def notice(text: str) -> None:
    write(visible(text) + "\n", sys.stderr)


def say_json(document: Any) -> None:
    say(json.dumps(document, indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    say(table(header, rows))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format rows as aligned columns. Integers are right-aligned."""
    from rich.cells import cell_len

    data = list(rows)
    numeric = [any(type(row[column]) is int for row in data) for column in range(len(header))]
    lines = [list(header), *([_cell(value) for value in row] for row in data)]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]

    def aligned(line: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(line, gaps, numeric, strict=True)
        return "  ".join(gap + cell if right else cell + gap for cell, gap, right in cells).rstrip()

    return "\n".join(map(aligned, lines))


def fit_to_terminal(text: str) -> str:
    """Cut each line to the terminal's width, if stdout is a terminal."""
    if not sys.stdout.isatty():
        return text
    from rich.cells import cell_len, set_cell_size

    width = max(shutil.get_terminal_size().columns, _MIN_WIDTH)
    return "\n".join(
        line if cell_len(line) <= width else set_cell_size(line, width - 1) + "…"
        for line in text.split("\n")
    )


def _cell(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    return "" if value is None else visible(" ".join(str(value).split()))


def confirm(question: str, *, yes: bool) -> bool:
    """Ask a yes-or-no question on stderr, unless `--yes` was given."""
    while not yes:
        write(f"{question} [y/N]: ", sys.stderr)
        line = sys.stdin.readline()
        if not (line and sys.stdin.isatty()):  # No Enter was echoed.
            notice("")
        if not line:
            raise WorkbenchError("No answer came. Pass --yes to go ahead without asking.")
        if (answer := _ANSWERS.get(line.strip().lower())) is not None:
            return answer
    return True
