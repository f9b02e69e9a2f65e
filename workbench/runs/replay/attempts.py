"""Gathers what every attempt at a task has done: its first run, and all that resumed it."""

import itertools
from dataclasses import dataclass, replace

from workbench.errors import CallErrorKind, NotFoundError, WorkbenchError
from workbench.runs.journal.reader import JournalReader
from workbench.runs.model.record import CallStatus, RunKind, RunRecord
from workbench.runs.model.recording import RecordedCall, Recording, replay_key
from workbench.runs.replay.playback import ResumePlayback

_NOT_ACTED_ON = (CallErrorKind.INVALID, CallErrorKind.UNAVAILABLE)


@dataclass(frozen=True)
class Attempt:
    record: RunRecord
    recording: Recording
    direct: bool  # It is the run that is resumed, or one that led to it.

    @property
    def sent_writes(self) -> list[RecordedCall]:
        """The writes that it sent, and that were or may have been made."""
        writes = (call for call in self.recording.calls if call.sent and not call.read_only)
        return [call for call in writes if call.status.succeeded or is_uncertain(call)]


def attempts_at(journal: JournalReader, run: RunRecord) -> list[Attempt]:
    """Return all attempts at a run's task, oldest first, whichever of them the run is."""
    line = [run]
    while parent := line[-1].parent:
        try:
            line.append(journal.record(parent))
        except NotFoundError:
            raise WorkbenchError(
                f"Run {line[-1].id} resumed {parent}, which has been pruned. Without its recording "
                "a write could be repeated, so check what was done and run the script afresh."
            ) from None
    direct = {record.id: record for record in line}
    ids = [line[-1].id, *(later.id for later in journal.descendants(line[-1].id))]
    return [
        Attempt(
            direct.get(run_id) or journal.record(run_id),
            journal.recording(run_id),
            run_id in direct,
        )
        for run_id in ids
    ]


def latest_version(journal: JournalReader, run_id: str) -> RunRecord:
    """Return a run, or the run that carries it on if it was patched."""
    run = journal.record(run_id)
    while run.patched:
        scripts = [later for later in journal.descendants(run.id) if later.kind is RunKind.SCRIPT]
        if not scripts:
            break
        run = journal.record(scripts[0].id)
    return run


def is_uncertain(call: RecordedCall) -> bool:
    """Return whether a call is a write that may or may not have been made."""
    if call.read_only:
        return False
    if call.status.succeeded:
        response = (call.result or {}).get("structuredContent") if call.tool == "fetch" else None
        return response is not None and response["status"] >= 500
    # An error with no result is the protocol's and not the tool's own word, or a refused redirect.
    unexplained = call.result is None and call.kind not in _NOT_ACTED_ON
    return call.kind is CallErrorKind.UNKNOWN or (call.sent and unexplained)


def completed_calls(attempts: list[Attempt]) -> list[RecordedCall]:
    """Merge the answered calls and the uncertain writes, those of the latest attempt first.

    An attempt may fail before it reaches calls that an earlier one completed, and an agent may
    give the first attempt's id again after a second has made more writes.
    """
    merged: list[RecordedCall] = []
    for attempt in attempts:
        earlier, calls = ResumePlayback(merged), []
        for call in _relevant(attempt):
            # A call that was answered from the recording has the recorded call's arguments.
            known = earlier.take(_key(call)) or earlier.take(call.replay_key)
            if not (known or call.read_only):
                if not call.sent and call.status is not CallStatus.REPLAYED:
                    continue  # The run stopped before it.
                earlier.note_write()
            calls.append(call)
        # Each attempt counts its loop's turns from zero, so only the latest one's can be used.
        merged = calls + [replace(old, delivery=None) if calls else old for old in earlier.unused]
    return merged


def survived_failures(attempts: list[Attempt]) -> list[RecordedCall]:
    """Return the failed writes after which a script wrote with the same tool, perhaps to retry."""
    failures: dict[str, RecordedCall] = {}
    for attempt in attempts:
        writes = [call for call in attempt.recording.calls if not call.read_only]
        last = {call.tool: call.number for call in writes if _is_kept(call)}
        failures = {key: replace(call, delivery=None) for key, call in failures.items()}
        for call in writes:
            failures.pop(_key(call), None)
            failed = call.status is CallStatus.ERROR and not is_uncertain(call)
            if failed and call.number < last.get(call.tool, 0):
                failures[_key(call)] = call
    return list(failures.values())


def settled_as_done(attempts: list[Attempt]) -> list[RecordedCall]:
    """Return the writes at which an attempt stopped in doubt, and that the next took as done."""
    settled = []
    for before, after in itertools.pairwise(attempt for attempt in attempts if attempt.direct):
        if before.record.code == after.record.code:
            done = {
                call.number for call in after.record.calls if call.status is CallStatus.REPLAYED
            }
            doubts = (call for call in before.recording.calls if is_uncertain(call))
            settled += [call for call in doubts if not call.sent and call.number in done]
    return settled


def _relevant(attempt: Attempt) -> list[RecordedCall]:
    """Return an attempt's calls. Of a side branch's reads, only those that a write may rest on."""
    calls = [call for call in attempt.recording.calls if _is_kept(call)]
    last = max((call.number for call in calls if not call.read_only), default=0)
    return [call for call in calls if attempt.direct or not call.read_only or call.number < last]


def _is_kept(call: RecordedCall) -> bool:
    return call.status.succeeded or is_uncertain(call)


def _key(call: RecordedCall) -> str:
    return replay_key(call.tool, call.arguments)
