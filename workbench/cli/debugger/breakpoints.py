"""The debugger's numbered breakpoints, and the stop conditions that they make."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from workbench.cli.debugger.listing import Listing
from workbench.errors import WorkbenchError
from workbench.runs.model.debug import SCRIPT, Breakpoint, Stop, StopConditions
from workbench.text import plural


@dataclass(frozen=True)
class BreakpointSpec:
    """Stops at a line, before tools that match a glob, or, with neither, on a condition."""

    file: str = ""
    line: int = 0
    tool: str = ""
    condition: str = ""
    temporary: bool = False
    enabled: bool = True
    ignore: int = 0  # Crossings still to pass.


class Breakpoints:
    """The breakpoints of one debugging session. `name` is the script's name on screen."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.by_number: dict[int, BreakpointSpec] = {}
        self.exceptions = True
        self._numbers = itertools.count(1)

    def conditions(self) -> StopConditions:
        active = [point for point in self.by_number.values() if point.enabled]
        return StopConditions(
            breakpoints=tuple(
                Breakpoint(point.line, point.condition, point.file)
                for point in active
                if not point.tool
            ),
            tools=tuple(point.tool for point in active if point.tool),
            exceptions=self.exceptions,
        )

    def add(self, point: BreakpointSpec) -> int:
        """Add a breakpoint and return its number. It replaces one at the same place."""
        place = (point.file, point.line, point.tool)
        same = [n for n, p in self.by_number.items() if (p.file, p.line, p.tool) == place]
        number = same[0] if same else next(self._numbers)
        self.by_number[number] = point
        return number

    def parse(self, text: str, file: str, sources: Mapping[str, str]) -> BreakpointSpec:
        """Parse `[FILE:]LINE[, CONDITION]`, `FUNCTION[, CONDITION]` or `if CONDITION`."""
        if anywhere := re.fullmatch(r"if\b\s*(.+)", text):
            return BreakpointSpec(condition=anywhere[1], temporary=True)
        place, _, condition = (part.strip() for part in text.partition(","))
        named, _, where = place.rpartition(":")
        file = self._file(named, sources) if named else file
        listing = Listing(sources[file]) if file in sources else None
        if re.fullmatch(r"[0-9]{1,9}", where) and (line := int(where)):
            if listing and line > len(listing.lines):
                raise WorkbenchError("End of file")
            if listing and listing.line(line).strip()[:1] in ("", "#"):
                raise WorkbenchError("Blank or comment")
        elif listing and (functions := listing.functions(where.rpartition(".")[2])):
            line = functions[0].body
        else:
            raise WorkbenchError(f'"{place}" is no line or function of {self.display_name(file)}')
        return BreakpointSpec(file, line, condition=condition)

    def number_of(self, text: str) -> int:
        number = next((known for known in self.by_number if str(known) == text), None)
        if number is None:
            raise WorkbenchError(f"There is no breakpoint number {text}".rstrip())
        return number

    def change(self, number: int, **changes: Any) -> None:
        self.by_number[number] = replace(self.by_number[number], **changes)

    def at(self, file: str, line: int) -> list[int]:
        return [n for n, p in self.by_number.items() if (p.file, p.line) == (file, line)]

    def hit(self, stop: Stop) -> int | None:
        """Return the number of the breakpoint that caused this stop."""
        here = stop.stack[-1]
        for number in (*self.at(here.file, here.line), *self.at("", 0)):
            point = self.by_number[number]
            condition = point.condition
            matches = stop.detail == condition or stop.detail.startswith(f"{condition} raised")
            if stop.reason == "breakpoint" and point.enabled and not point.tool and matches:
                return number
        return None

    def ignores(self, stop: Stop) -> bool:
        """Return whether this stop's breakpoint has an ignore count, and count it down."""
        number = self.hit(stop)
        if number is None or not self.by_number[number].ignore:
            return False
        self.change(number, ignore=self.by_number[number].ignore - 1)
        return True

    def place(self, number: int) -> str:
        point = self.by_number[number]
        if point.tool:
            return f"before {point.tool}"
        return f"at {self.display_name(point.file)}:{point.line}" if point.line else "at any line"

    def table(self) -> str:
        rows = ["Num Type         Disp Enb   Where"]
        for number, point in self.by_number.items():
            kind = "catch" if point.tool else "breakpoint"
            disposition = "del" if point.temporary else "keep"
            enabled = "yes" if point.enabled else "no"
            rows.append(f"{number:<4}{kind:<13}{disposition:<5}{enabled:<6}{self.place(number)}")
            rows += [f"\tstop only if {point.condition}"] if point.condition else []
            rows += [f"\tignore next {plural(point.ignore, 'hit')}"] if point.ignore else []
        return "\n".join(rows) if self.by_number else "There are no breakpoints."

    def display_name(self, file: str) -> str:
        return self.name if file == SCRIPT else file

    def _file(self, named: str, sources: Mapping[str, str]) -> str:
        if named.startswith(("/skills/", "/workspace/")):
            return named
        if named == SCRIPT or PurePath(named).name == PurePath(self.name).name:
            return SCRIPT
        if known := [path for path in sources if path.endswith(f"/{named}")]:
            return known[0]
        raise WorkbenchError(f'No file "{named}" is known. Give its path under /skills/')
