"""`recall`: gives a script an earlier run's value, or one call's result, from the journal."""

import contextlib
from dataclasses import dataclass

from workbench.errors import CallError, CallErrorKind, NotFoundError, StorageError, WorkbenchError
from workbench.privacy.placeholders import marks_in
from workbench.project.settings.model import PrivacyMode
from workbench.runs.journal.reader import JournalReader
from workbench.runs.masking.origins import Meanings
from workbench.runs.model.record import Call, RunKind, RunRecord, RunStatus
from workbench.text import HIDDEN, Json, compact, plural

ID = "recall"
_PLACEHOLDERS = "placeholders"  # In a result's `_meta`, so that a replay has them too.


@dataclass(frozen=True)
class Recalled:
    result: Json  # In the protocol's form.
    tools: frozenset[str]  # Those that its data came from. Their rules apply to the recall.


@dataclass(frozen=True)
class Recall:
    """Reads the journal, which blocks, so use it in a thread."""

    _journal: JournalReader

    def read(self, arguments: Json, for_agent: bool) -> Recalled:
        """Return what `recall(run_id, call)` names, or raise a CallError that says why not."""
        run_id, number = arguments.get("run_id"), arguments.get("call")
        if not isinstance(run_id, str):
            raise _invalid(f"run_id must be text, not {compact(run_id)[:80]}.")
        if number is not None and type(number) is not int:
            raise _invalid(f"call must be a call's number, from 1, not {compact(number)[:80]}.")
        try:
            return self._read(self._journal.record(run_id), number, for_agent)
        except (CallError, StorageError):
            raise
        except WorkbenchError as error:
            raise _invalid(str(error)) from None

    def _read(self, run: RunRecord, number: int | None, for_agent: bool) -> Recalled:
        if for_agent and run.agent is None:
            raise CallError(
                CallErrorKind.DENIED,
                f"recall(): run {run.id} is a person's, and an agent can recall only agents' runs.",
            )
        if number is None and run.kind is RunKind.CALL and run.calls:
            number = 1  # The run's value may lack the result's binary data and real values.
        if number is None:
            _require_value(run)
            result: Json = {"structuredContent": {"result": run.value}}
            if placeholders := self._placeholders(run):
                result["_meta"] = {_PLACEHOLDERS: placeholders}
            return Recalled(result, self._tools(run.calls))
        call = _answered_call(run, number)
        result = self._journal.raw_result(run.id, number) or {}
        if call.tool != ID:  # A server has no say in what is a placeholder.
            result.pop("_meta", None)
        return Recalled(result, self._tools((call,)))

    def _placeholders(self, run: RunRecord) -> list[str]:
        """Return the placeholders in a run's value, without the text that only looks like one."""
        marks = set() if run.privacy is PrivacyMode.OFF else marks_in(run.value) - {HIDDEN}
        if marks:
            marks -= Meanings.of(self._journal.recording(run.id)).lookalikes
        return sorted(marks)

    def _tools(self, calls: tuple[Call, ...]) -> frozenset[str]:
        """Return the tools that answered these calls, also by way of earlier recalls."""
        tools: set[str] = set()
        unread, seen = list(calls), set()
        while unread:
            call = unread.pop()
            if call.status.succeeded and call.tool != ID:
                tools.add(call.tool)
            elif call.status.succeeded and compact(call.arguments) not in seen:
                seen.add(compact(call.arguments))
                number = call.arguments.get("call")
                with contextlib.suppress(NotFoundError):  # It has been pruned.
                    earlier = self._journal.record(call.arguments["run_id"]).calls
                    unread += [source for source in earlier if number in (None, source.number)]
        return frozenset(tools)


def placeholders_in(result: Json) -> list[str]:
    """Return the placeholders that stand for values in a recall's result."""
    meta = result.get("_meta")
    found = meta.get(_PLACEHOLDERS) if isinstance(meta, dict) else None
    return found if isinstance(found, list) else []


def _require_value(run: RunRecord) -> None:
    if run.status.live:
        raise _invalid(f"run {run.id} has not ended, so it has no value yet.")
    if run.status is not RunStatus.OK:
        answered = [call.number for call in run.calls if call.status.succeeded]
        hint = f' A call\'s result is there: recall("{run.id}", {answered[0]}).' if answered else ""
        raise _invalid(f"run {run.id} ended as {run.status}, so it has no value.{hint}")


def _answered_call(run: RunRecord, number: int) -> Call:
    call = next((call for call in run.calls if call.number == number), None)
    if call is None:
        made = plural(len(run.calls), "call")
        raise _invalid(f"run {run.id} has no call {number}: it made {made}, counted from 1.")
    if not call.status.succeeded:
        raise _invalid(f"call {number} of run {run.id} has no result: its status is {call.status}.")
    return call


def _invalid(message: str) -> CallError:
    return CallError(CallErrorKind.INVALID, f"recall(): {message}")
