"""Notices that an agent sends a script again without knowing what its cancelled run did."""

import time
from collections import Counter

from workbench.errors import WorkbenchError
from workbench.runs.journal.reader import JournalReader
from workbench.runs.model.record import RunFilter, RunKind, RunRecord, RunStatus
from workbench.runs.model.request import RunRequest, clean_code, plain_arguments
from workbench.runs.replay.attempts import attempts_at, is_uncertain, latest_version
from workbench.runs.replay.made_up import words
from workbench.runs.replay.verdicts import AFRESH

_RECENT_RUNS = 500
_RECENT_SECONDS = 24 * 3600
_CUT_OFF = (RunStatus.CANCELLED, RunStatus.INTERRUPTED)
_ALIKE = 0.8  # The share of two scripts' words that both have.


def refuse_if_resent(journal: JournalReader, agent: str, request: RunRequest) -> None:
    """Raise if the agent's latest run of this script wrote something and then was cut off."""
    cut_off = journal.cut_off(agent, time.time() - _RECENT_SECONDS, _RECENT_RUNS)
    for run in map(journal.record, cut_off):
        if not _is_alike(run, request):
            continue
        if run.patched and latest_version(journal, run.id).status not in _CUT_OFF:
            continue  # The agent has the result of the run that carried it on.
        attempts = attempts_at(journal, run)
        writes = [call for attempt in attempts for call in attempt.sent_writes]
        finished = any(
            attempt.record.status is RunStatus.OK and _is_real(attempt.record)
            for attempt in attempts
            if attempt.record.started > run.started
        )
        if writes and not finished and not _was_run_afresh(journal, run, request):
            made = Counter(
                f"{call.tool} {'outcome unknown' if is_uncertain(call) else 'ok'}"
                for call in writes
            )
            listed = ", ".join(f"{label} x{times}" for label, times in made.items())
            raise WorkbenchError(
                f"Not run: your run {run.id} of this script was {run.status} after it had written "
                f'({listed}). Send it with resume="{run.id}" to go on without repeating those '
                f'writes, or with resume="{run.id}:{AFRESH}" to make them again on purpose.'
            )


def _was_run_afresh(journal: JournalReader, run: RunRecord, request: RunRequest) -> bool:
    recent = journal.runs(_RECENT_RUNS, RunFilter(agent=run.agent))
    later = (journal.record(summary.id) for summary in recent if summary.started > run.started)
    return any(
        record.calls and not record.parent and _is_real(record) and _is_alike(record, request)
        for record in later
    )


def _is_real(run: RunRecord) -> bool:
    return run.kind is RunKind.SCRIPT and not run.dry_run


def _is_alike(run: RunRecord, request: RunRequest) -> bool:
    old, new = words(run.code), words(clean_code(request.code))
    same_args = run.args == plain_arguments(request.args, "args")
    return same_args and len(old & new) >= _ALIKE * len(old | new)
