"""Turns a run's outcome into its record: the output, the token counts and the journal's entry."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workbench.files import MB
from workbench.frozen import replace
from workbench.large_json import is_small
from workbench.privacy.redactor import HINT_TOKENS, Redactor
from workbench.privacy.vault_file import without_blocking
from workbench.project.settings.model import PrivacyMode, Settings
from workbench.registry import ToolRegistry
from workbench.runs.active.recorder import RunRecorder
from workbench.runs.active.state import RunState
from workbench.runs.masking.records import RunMasking, shown_parts
from workbench.runs.model.record import Outcome, RunError, RunRecord
from workbench.runs.output import savings
from workbench.runs.output.text import Save, compose
from workbench.sandbox import safe_fs
from workbench.text import well_formed
from workbench.threads import in_thread

_SMALL = 20_000  # Characters. Less than this is quicker done than handed to a thread.

_log = logging.getLogger(__name__)


@dataclass
class Finalizer:
    _workspace: Path
    _save: Save
    _registry: ToolRegistry
    _redactor: Redactor
    _masking: RunMasking

    async def finalize(self, run: RunState, recorder: RunRecorder, outcome: Outcome) -> RunRecord:
        """Build and journal the record. Only its `output` is masked."""
        error = outcome.error
        if error:
            message, trace = self._redactor.redact([error.message, error.traceback])
            error = RunError(error.type, message, error.line, trace)
        record = replace(run.snapshot(), status=outcome.status, value=outcome.value, error=error)
        small = len(record.calls) < 100 and is_small([record.stdout, record.value], _SMALL)
        if small and not run.source.parent:
            return await without_blocking(self._finish, run, recorder, record)
        return await in_thread(self._finish, run, recorder, record)

    def _finish(self, run: RunState, recorder: RunRecorder, record: RunRecord) -> RunRecord:
        redact = self._redactor.redact
        record = replace(record, value=redact(record.value), stdout=redact(record.stdout))
        run.codec.conclude(shown_parts(record), run.recording.files).store(run.recording)
        record = replace(record, notes=(*record.notes, *run.codec.notes))
        record = run.source.annotate(record, self._workspace)
        record = run.source.reuse_output(record) or self._with_output(run, record)
        if run.discarded and run.source.journalled:
            # Kept out of the output, whose tokens are compared with a real run's.
            record = replace(record, notes=(*record.notes, redact(_discarded(run.discarded))))
        elif run.discarded and record.replay:  # In an exact replay, a note would mean a flaw.
            record = replace(record, replay=replace(record.replay, rewrote_files=True))
        recorder.finish(record)
        return record

    def with_note(self, run: RunState, record: RunRecord, note: str) -> RunRecord:
        """Add a line to a finished record and its output. The journal's entry stays as it is."""
        return self._with_output(run, replace(record, notes=(*record.notes, note)))

    def _with_output(self, run: RunState, record: RunRecord) -> RunRecord:
        masked, budget = record.privacy is not PrivacyMode.OFF, run.limits.output_tokens
        shown = self._masking.for_output(record, run.recording) if masked else record
        save = self._save if run.writes_workspace else None
        output = compose(shown, budget, save)
        if masked and record.agent and not run.reveal_hint:
            run.reveal_hint = self._redactor.take_reveal_hint(output.text, budget)
        if run.reveal_hint:
            output = compose(shown, budget - HINT_TOKENS, save)
            body, _, footer = output.text.rpartition("\n")
            output = replace(output, text=f"{body}\n{run.reveal_hint}\n{footer}")
        record = replace(record, output=output.text)
        return replace(record, tokens=savings.tokens_of(record, self._registry, cut=output.cut))


def save_output(
    workspace: Path, settings: Callable[[], Settings], name: str, text: str
) -> str | None:
    """Save text that exceeds the output budget. Return its path, or None if that failed."""
    try:
        return safe_fs.save_output(workspace, name, text, room=settings().limits.disk_mb * MB // 4)
    except OSError:
        _log.warning("Could not save a long output", exc_info=True)
        return None


def _discarded(files: list[str]) -> str:
    names = ", ".join(files[:3]) + f" and {len(files) - 3:,} more" * (len(files) > 3)
    return well_formed(
        f"It ran in a copy of the workspace, so its changes to {names} were discarded."
    )
