"""Edit and continue: ends a paused run, and carries it on as a resume with other code."""

import asyncio
import contextlib
import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.registry import ToolRegistry
from workbench.runs.active.state import RunState
from workbench.runs.journal.reader import JournalReader
from workbench.runs.masking.codec import RunCodec
from workbench.runs.model import events
from workbench.runs.model.problem import Severity
from workbench.runs.model.record import PATCHED, Outcome, RunError, RunKind, RunStatus
from workbench.runs.model.request import clean_code
from workbench.runs.model.source import new_run_id
from workbench.runs.replay.attempts import attempts_at
from workbench.runs.replay.requests import resume_request
from workbench.runs.runner import Runner
from workbench.runs.script.check import Checker
from workbench.runs.script.check_code import check_code
from workbench.runs.script.instances import Instances
from workbench.text import plural

_ANSWER_SECONDS = 30  # For the calls in flight. One that takes longer has an unknown outcome.
_NOTE_LINES = 12
_NOTE_LINE_LENGTH = 160
_MAX_COMPARED = 5000  # Lines. Comparing takes quadratic time at worst.


@dataclass
class Patcher:
    """Patches this process's runs, on the core's loop. The control server owns it."""

    _runner: Runner
    _journal: JournalReader
    _workspace: Path
    _instances: Instances
    _registry: ToolRegistry
    _redactor: Redactor

    async def patch(self, run: RunState, code: str) -> str:
        """Return the id of the run that carries on. A refusal leaves the run as it was."""
        code = clean_code(code)
        if not code.strip():
            raise WorkbenchError(f"The new script is empty, so run {run.id} stays paused.")
        _require_paused(run)
        self._runner.reload()
        checker = Checker(self._registry, run.limits.for_agent, run.request.skills)
        codec = RunCodec(self._redactor, run.initial_record.privacy, self._workspace)
        problems = await check_code(self._instances, checker, codec, code)
        if errors := [str(problem) for problem in problems if problem.severity is Severity.ERROR]:
            raise WorkbenchError("\n".join([*errors[:10], f"Run {run.id} stays paused."]))
        _require_paused(run)
        attempts_at(self._journal, run.initial_record)  # Raises if a resume would be refused.

        run.successor = asyncio.get_running_loop().create_future()
        try:
            successor = await self._replace(run, code)
        except BaseException:
            run.successor.set_result(None)
            raise
        run.successor.set_result(successor)
        return successor.id

    async def _replace(self, run: RunState, code: str) -> RunState:
        with run.stopwatch.held(), contextlib.suppress(TimeoutError):
            await asyncio.wait_for(run.in_flight.close(), _ANSWER_SECONDS)
        new_id = new_run_id()
        error = RunError(PATCHED, f"The user edited the script, and run {new_id} carries it on.")
        run.abort(Outcome(RunStatus.CANCELLED, error=error))
        with _deferred_end(run):
            record = await asyncio.shield(run.finished)
            if run.cancel_requested or not record.patched:
                raise WorkbenchError(f"Run {run.id} ended before it could be patched.")
            request = replace(run.request, code=code, trap=None)
            request = resume_request(self._journal, run.id, [], request, self._workspace, new_id)
            successor = self._runner.start(request, run.caller_listener)
        successor.first_code = run.first_code
        successor.approvals.inherit(run.approvals)
        successor.note(change_note(run.first_code, successor.initial_record.code))
        return successor


def change_note(before: str, after: str) -> str:
    """Tell whoever sent a script, in a few lines, how the user changed it."""
    old, new = before.rstrip().split("\n"), after.rstrip().split("\n")
    if old == new:
        return "The user restarted the script unchanged. Finished calls were not repeated."
    note = "The user edited the script while it was paused. Finished calls were not repeated."
    if max(len(old), len(new)) > _MAX_COMPARED:
        return note
    lines = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, old, new
    ).get_opcodes():
        if tag != "equal":
            lines += [_changed("-", number, old) for number in range(start, end)]
            lines += [_changed("+", number, new) for number in range(new_start, new_end)]
    if (left_out := len(lines) - _NOTE_LINES) > 0:
        lines[_NOTE_LINES:] = [f"and {plural(left_out, 'more changed line')}"]
    return "\n".join([note, *lines])


def _changed(sign: str, index: int, lines: list[str]) -> str:
    """Leave out a long line whole: half of an address would not be masked."""
    text = lines[index] if len(lines[index]) <= _NOTE_LINE_LENGTH else "(a long line)"
    return f"{sign}{index + 1}: {text}"


def _require_paused(run: RunState) -> None:
    if (kind := run.initial_record.kind) is not RunKind.SCRIPT:
        raise WorkbenchError(f"Run {run.id} is a {kind}, and only a script can be patched.")
    if run.successor:
        raise WorkbenchError(f"Run {run.id} is already being patched.")
    if run.aborted.done() or run.finished.done():
        raise WorkbenchError(f"Run {run.id} ended before it could be patched.")
    if run.status is RunStatus.RUNNING:
        raise WorkbenchError(
            f"Run {run.id} is running. It can be patched while it is paused in a debugger or "
            "waits for approval."
        )


@contextlib.contextmanager
def _deferred_end(run: RunState) -> Iterator[None]:
    """Keep the run's end from its caller's listener, unless no other run carries on."""
    listener, ends = run.caller_listener, []

    def forward(event: events.Event) -> None:
        if isinstance(event, events.Finished):
            ends.append(event)
        elif listener:
            listener(event)

    if listener:
        run.listeners[run.listeners.index(listener)] = forward
    try:
        yield
    except BaseException:
        if listener and ends:
            listener(ends[0])
        raise
