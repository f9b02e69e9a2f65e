"""Masks a run's record, so that each placeholder in it restores what the run's data held."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from workbench.errors import CallErrorKind, NotFoundError, StorageError
from workbench.frozen import replace
from workbench.privacy.json_walk import strings
from workbench.privacy.placeholders import marks_in
from workbench.privacy.redactor import Redactor
from workbench.project.settings.model import PrivacyMode
from workbench.runs.journal.reader import JournalReader
from workbench.runs.masking.codec import RunCodec
from workbench.runs.masking.origins import Meanings, file_texts
from workbench.runs.model import results
from workbench.runs.model.record import CallStatus, RunError, RunKind, RunRecord, RunStatus
from workbench.runs.model.recording import Recording
from workbench.runs.output.text import split_blobs
from workbench.text import HIDDEN, well_formed


@dataclass(frozen=True)
class RunMasking:
    """Makes each run's codec, and masks records. It has no state, and any thread may use it."""

    _redactor: Redactor
    _journal: JournalReader
    _workspace: Path

    def codec(self, record: RunRecord, *, direct: bool = False) -> RunCodec:
        def read_earlier() -> Meanings:
            return Meanings.of(self._recording(record.parent))

        earlier = cache(read_earlier) if record.parent else Meanings
        return RunCodec(self._redactor, record.privacy, self._workspace, earlier, direct=direct)

    def for_output(self, record: RunRecord, recording: Recording) -> RunRecord:
        """Mask only what goes into the output of a run that has just ended."""

        def with_calls() -> Recording:
            with contextlib.suppress(StorageError):
                return replace(recording, calls=self._recording(record.id).calls)
            return recording

        if record.args:
            self._redactor.masker.learn(record.args)
        lookalikes = Meanings.of(recording).lookalikes
        return self._mask(record, lookalikes, cache(with_calls), whole=False)

    def for_reader(self, record: RunRecord) -> RunRecord:
        """Mask all of a journalled run."""
        masker, recording = self._redactor.masker, cache(lambda: self._recording(record.id))
        self._learn(record)
        texts = [[call.arguments, call.error] for call in record.calls]
        lookalikes: Collection[str] = marks_in([shown_parts(record), texts, record.code])
        if record.privacy is PrivacyMode.OFF and lookalikes:
            lookalikes = {*lookalikes} - {HIDDEN, *Meanings.of(recording()).values}
            code, args, output = masker.escape(
                [record.code, record.args, record.output], lookalikes
            )
            record = replace(record, code=code, args=args, output=output)
        elif lookalikes:
            lookalikes = Meanings.of(recording()).lookalikes
        record = self._mask(record, lookalikes, recording, whole=True)
        return replace(record, output=masker.mask_text(record.output), masked=True)

    def result(self, record: RunRecord, value: Any) -> Any:
        """Mask the result of one of a run's calls."""
        self._learn(record)
        return self._redactor.masker.mask_result(split_blobs(value)[0])

    def _recording(self, run_id: str | None) -> Recording:
        """Return a run's recording, or an empty one if the journal does not have it."""
        with contextlib.suppress(NotFoundError):
            return self._journal.recording(run_id) if run_id else Recording()
        return Recording()

    def _learn(self, record: RunRecord) -> None:
        if record.privacy is PrivacyMode.OFF or record.status is RunStatus.INTERRUPTED:
            # The masker has not seen its results, which tell which of its prints are names.
            with contextlib.suppress(NotFoundError):
                for call in record.calls:
                    self._redactor.masker.learn(self._journal.result(record.id, call.number))

    def _mask(
        self,
        record: RunRecord,
        lookalikes: Collection[str],
        recording: Callable[[], Recording],
        *,
        whole: bool,
    ) -> RunRecord:
        masker, error = self._redactor.masker, record.error
        # An invalid call's tool is whatever the script passed for one.
        included = [
            call
            for call in record.calls
            if whole or call.status is CallStatus.SKIPPED or call.kind is CallErrorKind.INVALID
        ]
        data = [
            split_blobs(record.value)[0],
            record.stdout,
            error and [error.type, error.message],
            [
                [call.arguments, call.error, call.kind is CallErrorKind.INVALID and call.tool]
                for call in included
            ],
        ]
        trace = error.traceback if error else ""
        if lookalikes and record.privacy is not PrivacyMode.STRICT:
            data = masker.escape(data, lookalikes)
            source = {line.strip() for line in record.code.split("\n")}
            trace = "\n".join(
                line if line.strip() in source else masker.escape(line, lookalikes)
                for line in trace.split("\n")
            )

        def occurring(texts: set[str]) -> set[str]:
            return self._occurring(texts, record, recording())

        # One pass over all of it, so that what one part marks as personal is masked in the others.
        written = [record.code, record.args] if whole else ["", {}]
        value, stdout, errors, trace, notes, calls, code, args = masker.mask(
            [*data[:3], trace, list(record.notes), data[3], *written],
            None if record.kind is RunKind.CALL else occurring,
        )
        changed = {
            call.number: replace(call, arguments=arguments, error=text, tool=tool or call.tool)
            for call, (arguments, text, tool) in zip(included, calls, strict=True)
        }
        return replace(
            record,
            value=value,
            stdout=stdout,
            error=error and RunError(errors[0], errors[1], error.line, trace),
            notes=tuple(notes),
            calls=tuple(changed.get(call.number, call) for call in record.calls),
            code=code,
            args=args,
        )

    def _occurring(self, texts: set[str], record: RunRecord, recording: Recording) -> set[str]:
        """Return those of the texts that are in the run's results, `args` or workspace files."""
        from workbench.privacy.spans import MultiSearch  # Off the path of every start-up.

        data = [
            [results.to_json(call.result) for call in recording.calls],
            [text for _, text in file_texts(self._workspace, recording.files)],
            [record.args, Meanings.of(recording).values],
        ]
        whole = "\0".join(strings(data))
        search = MultiSearch([well_formed(text) for text in texts])
        return {text for text, _, _ in search.find(well_formed(whole))}


def shown_parts(record: RunRecord) -> list[Any]:
    """Return what a script itself produced: its value, its prints and its error's message."""
    return [record.value, record.stdout, record.error and record.error.message]
