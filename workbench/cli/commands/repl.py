"""`repl`: a prompt inside the sandbox that keeps its variables."""

import asyncio
import pprint
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from workbench.catalog.tools.tool import Detail
from workbench.cli.prompt import statements
from workbench.cli.prompt.reader import LineReader, at_terminal, on_interrupt
from workbench.cli.shared import follow, run_output
from workbench.cli.shared.console import notice, say, write
from workbench.cli.shared.options import common_options
from workbench.cli.shared.run_options import arg_option, build_request, limit_options
from workbench.cli.shared.session import with_workbench
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.files import write_atomically
from workbench.project.options import Options
from workbench.project.settings.model import PrivacyMode
from workbench.runs.model.events import Listener
from workbench.runs.model.record import CallStatus, RunRecord, RunStatus
from workbench.runs.model.request import RunRequest, clean_code
from workbench.runs.output.text import describe_error, split_blobs
from workbench.services.runs import Repl, RunHandle
from workbench.text import compact, did_you_mean, plural
from workbench.tokens.counting import count

HELP = """\
%tools [QUERY]  List the tools, or the best 10 for QUERY.
%doc TOOL       Show a tool's signature and documentation.
%save FILE      Save the entries that succeeded as a script; %save! replaces a file.
%reset          Forget the variables and the entries.
%help           Show this list.
%exit           Exit; so do exit, quit and Ctrl+D."""

_COMMANDS = [line.split()[0] for line in HELP.split("\n")]
_EXIT_WORDS = ("%exit", "%quit", "exit", "quit", "exit()", "quit()")
_MAX_VALUE_TOKENS = 400  # Tokens of a value that a terminal shows.


@click.command("repl")
@arg_option
@limit_options
@common_options
def command(options: Options, pairs: tuple[str, ...], **limits: Any) -> None:
    """Open a Python prompt inside the sandbox.

    It keeps its variables, and each entry is a run with its own limits. It also reads entries from
    a pipe. Type %help there.
    """
    request = build_request("", pairs, limits)

    async def work(bench: Workbench) -> None:
        prompt = await bench.runs.repl()
        try:
            await ReplLoop(bench, prompt, request).loop()
        finally:
            prompt.reset()

    with_workbench(options, work)


class ReplLoop:
    """Reads entries from a terminal or a pipe, and runs each as Python or as a % command."""

    def __init__(self, bench: Workbench, prompt: Repl, template: RunRequest) -> None:
        self._bench = bench
        self._prompt = prompt
        self._template = template
        self._succeeded: list[str] = []
        self._run: RunHandle | None = None

    async def loop(self) -> None:
        if not at_terminal():
            lines = LineReader()
            await self._read_entries(lambda: _piped_entry(lines))
            return
        from workbench.cli.prompt.editor import LineEditor

        await self._bench.runs.build_sandbox()
        notice("Python 3.14 in the sandbox, with top-level await.")
        if modules := ", ".join(self._bench.catalog.modules):
            notice(f"Servers: from servers import {modules}")
        listing = asyncio.create_task(self._bench.tools.ensure_listed())  # For completion.
        try:
            await self._read_entries(LineEditor(self._bench, self._script).read_entry)
        finally:
            listing.cancel()

    async def _read_entries(self, read: Callable[[], Awaitable[str | None]]) -> None:
        while (entry := await read()) is not None and entry.strip() not in _EXIT_WORDS:
            try:
                if entry.lstrip().startswith("%"):
                    await self._run_command(*entry.strip().partition(" ")[::2])
                elif statements.statements(entry):
                    await self._run_entry(clean_code(entry))
            except WorkbenchError as error:
                notice(f"error: {error}")

    def _script(self) -> str:
        return "".join(f"{code}\n\n" if "\n" in code else f"{code}\n" for code in self._succeeded)

    async def _run_entry(self, code: str) -> None:
        async def start(request: RunRequest, listener: Listener) -> RunHandle:
            self._run = await self._prompt.start(request, listener)
            return self._run

        request = replace(self._template, code=code)
        unbudgeted = follow.is_unbudgeted(self._bench, request)
        with on_interrupt(lambda: self._run.cancel() if self._run else None):
            record = await follow.follow(self._bench, request, start, stream=unbudgeted)
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        if record.status is RunStatus.OK:
            self._succeeded.append(code.lstrip("\n").rstrip())
        _show(record) if unbudgeted else say(record.output)

    async def _run_command(self, name: str, rest: str) -> None:
        rest = rest.strip()
        match name:
            case "%help":
                say(HELP)
            case "%tools":
                tools = await self._bench.tools.search(rest, limit=10 if rest else None)
                listed = "\n".join(tool.text for tool in tools)
                say(run_output.within_budget(self._bench, listed) or "No tool matches.")
            case "%doc" if rest:
                tools = await self._bench.tools.search(rest, Detail.FULL, limit=1)
                say(tools[0].text if tools else "No tool matches.")
            case "%save" | "%save!" if rest:
                self._save(Path(rest.strip("\"'")).expanduser(), replacing=name == "%save!")
            case "%reset":
                self._prompt.reset()
                self._succeeded.clear()
            case "%doc" | "%save" | "%save!":
                raise WorkbenchError(f"{name} needs a name after it. See %help.")
            case _:
                hint = did_you_mean(name, _COMMANDS) or " See %help."
                raise WorkbenchError(f"There is no command {name}.{hint}")

    def _save(self, path: Path, *, replacing: bool) -> None:
        if not self._succeeded:
            raise WorkbenchError("No entry has succeeded yet, so there is nothing to save.")
        if path.exists() and not replacing:
            raise WorkbenchError(f"{path} exists. Choose another name, or replace it with %save!.")
        write_atomically(path, self._script())
        notice(f"Saved {plural(len(self._script().splitlines()), 'line')} to {path}")


async def _piped_entry(lines: LineReader) -> str | None:
    """Read one entry. A block ends with its indentation, so a whole script can be piped in."""
    entry = await lines.next()
    if entry is None or entry.lstrip().startswith("%"):
        return entry
    while True:
        if statements.is_complete(entry):
            ahead = await lines.peek() if statements.may_continue(entry) else None
            if ahead is None or not statements.continues(entry, ahead):
                return entry
        if (line := await lines.next()) is None:
            return entry
        if line.strip() and not statements.continues(entry, line):
            lines.put_back(line)
            return entry
        # Take the indented lines together, or a long block would be parsed once per line.
        more = [line]
        while not entry[:1].isspace() and (await lines.peek() or "")[:1].isspace():
            more.append(await lines.next() or "")
        entry = "\n".join([entry, *more])


def _show(record: RunRecord) -> None:
    if record.privacy is not PrivacyMode.OFF:  # Otherwise its prints were shown as they came.
        write(record.stdout)
    if record.stdout and not record.stdout.endswith("\n"):
        say()
    value, costs = split_blobs(record.value)[0], []
    if value is not None:
        tokens = count(value if isinstance(value, str) else compact(value))
        cut = at_terminal() and tokens > _MAX_VALUE_TOKENS
        if cut:
            say(repr(run_output.value_within_budget(value, _MAX_VALUE_TOKENS)))
        else:
            say(_format_value(value))
        costs.append(plural(tokens, "token") + (", shortened here; _ has it whole" if cut else ""))
    if record.stdout:
        costs.append(f"printed {plural(count(record.stdout), 'token')}")
    if record.calls:
        returned = plural(record.tokens.results, "token")
        costs.append(f"{plural(len(record.calls), 'call')} returned {returned}")
    if record.status is RunStatus.CANCELLED:
        notice("KeyboardInterrupt")
    elif record.error:
        notice(describe_error(record.error))
    skipped = [call.tool for call in record.calls if call.status is CallStatus.SKIPPED]
    for line in (*record.notes, *(f"Skipped (dry run): {tool}" for tool in skipped)):
        notice(line)
    if costs:
        notice(f"[{'; '.join(costs)}]")


def _format_value(value: object) -> str:
    if isinstance(value, str):  # pprint would break it into pieces.
        return repr(value)
    width = shutil.get_terminal_size().columns
    return pprint.pformat(value, width=width, sort_dicts=False, compact=True)
