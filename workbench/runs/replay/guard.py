"""Decides, for each write of a resumed script, whether to answer it, send it or stop."""

import re
from collections import defaultdict
from dataclasses import replace

from workbench.errors import CallErrorKind
from workbench.runs.model.record import Call, CallStatus
from workbench.runs.model.recording import RecordedCall
from workbench.runs.model.source import USER_DENIED, WriteInDoubt
from workbench.runs.replay.attempts import Attempt, is_uncertain, settled_as_done, survived_failures
from workbench.runs.replay.comparison import Comparison, Write
from workbench.runs.replay.made_up import text_of
from workbench.runs.replay.playback import ResumePlayback
from workbench.runs.replay.verdicts import Verdict, Verdicts
from workbench.text import Json, compact

_MAX_SHOWN = 120  # Characters of one argument.
_DIGITS = re.compile(r"\d+")


class WriteGuard:
    """Keeps one run from repeating the writes of earlier attempts. It lives on the core's loop."""

    def __init__(
        self,
        run_id: str,
        attempts: list[Attempt],
        playback: ResumePlayback,
        comparison: Comparison,
        verdicts: Verdicts,
    ) -> None:
        self.notes: list[str] = []
        self._run_id = run_id
        self._playback = playback
        self._comparison = comparison
        self._made_up = comparison.made_up
        self._named, self._rest = list(verdicts.named), verdicts.rest
        self._settled = settled_as_done(attempts)
        self._earlier: defaultdict[str, dict[int, Write]] = defaultdict(dict)
        for index, call in playback.unused_writes.items():
            self._earlier[call.tool][index] = comparison.write(call)
        self._failures = {self._timeless(call): call for call in survived_failures(attempts)}
        calls = [call for attempt in attempts for call in attempt.recording.calls]
        self._denied = [call for call in calls if call.status is CallStatus.DENIED]
        self._unsettled: list[tuple[RecordedCall, Write]] = []  # Uncertain, and the script is told.
        # Earlier writes that were used for one which lacks some of their words, with those words.
        self._guessed: list[tuple[RecordedCall, Write, set[str]]] = []
        self._cleared: set[int] = set()  # The numbers of the calls that someone said to send.
        self._swapped: set[str] = set()  # Ids that mean one thing here and another on the server.
        self._stop: WriteInDoubt | None = None

    def answer(self, call: Call, recorded: RecordedCall) -> RecordedCall | None:
        """Return what a write gets that is the recorded one, or None to send it again."""
        if self._stop:
            raise self._stop
        write = self._comparison.write(recorded)
        if is_uncertain(recorded):
            verdict = self._verdict(recorded, write, loosely=False)
            if verdict is Verdict.SEND:
                self._cleared.add(call.number)
                return None
            if verdict is Verdict.DONE:
                recorded = _as_done(recorded)
            else:
                self._unsettled.append((recorded, write))
                recorded = self._as_unknown(call, recorded)
        self._note_guess(self._comparison.write(call), recorded, write)
        now, before = (self._made_up.ids(text_of(side.arguments)) for side in (call, recorded))
        if now != before:
            self._swapped |= {*now, *before} - {
                a for a, b in zip(now, before, strict=False) if a == b
            }
        return recorded

    def check(self, call: Call) -> RecordedCall | None:
        """Like `answer`, for a write with no exact match. Raise WriteInDoubt if it may have one."""
        if self._stop:
            raise self._stop
        if call.number in self._cleared:
            return None
        write, earlier = self._comparison.write(call), self._unmatched(call.tool)
        if failure := self._retried_failure(call, write, earlier):
            return failure
        if call.number in self._cleared:
            return None
        for index, old in earlier.items():
            if old.text == write.text and (recorded := self._playback.take_at(index)):
                return self.answer(call, recorded)
        if done := self._settle_doubt(call, write, earlier):
            return done
        if self._made_up.has_earlier_time(text_of(call.arguments)):
            self.notes.append(
                f"A new call of {call.tool} holds a time from the earlier run, whose clock is "
                "played back until the script has passed that run's writes."
            )
        return None

    def was_denied(self, tool: str) -> bool:
        return any(call.tool == tool for call in self._denied)

    def user_denied(self, call: Call) -> bool:
        """Return whether a person denied this call, or one that cannot be told from it."""
        return any(
            not self._comparison.differ(*map(self._comparison.write, (denied, call)))
            for denied in self._denied
            if denied.tool == call.tool and (denied.error or "").startswith(USER_DENIED)
        )

    def _unmatched(self, tool: str) -> dict[int, Write]:
        unused = self._playback.unused_writes
        self._earlier[tool] = {i: write for i, write in self._earlier[tool].items() if i in unused}
        return self._earlier[tool]

    def _retried_failure(
        self, call: Call, write: Write, earlier: dict[int, Write]
    ) -> RecordedCall | None:
        """Fail a write as it failed before, if its retry went through: the script then retries."""
        failure = self._failures.pop(self._timeless(call), None)
        if failure is None:
            return None
        if (
            all(self._comparison.differ(old, write, same_attempt=True) for old in earlier.values())
            or self._verdict(call, write, loosely=False) is Verdict.SEND
        ):
            self._cleared.add(call.number)
        else:
            self.notes.append(
                f"Call {call.number} got its earlier error and was not sent, since the earlier run "
                f"seems to have retried it. If not, resume {self._run_id}:send={call.number}."
            )
            return failure
        return None

    def _settle_doubt(
        self, call: Call, write: Write, earlier: dict[int, Write]
    ) -> RecordedCall | None:
        unused, differ = self._playback.unused_writes, self._comparison.differ
        told = [(None, old, made) for old, made in self._unsettled if old.tool == call.tool]
        given = self._comparison.given_words(write)
        told += [
            (None, old, made)
            for old, made, lacked in self._guessed
            if old.tool == call.tool and lacked & given
        ]
        waiting = [(index, unused[index], made) for index, made in earlier.items()]
        alike = [entry for entry in (*told, *waiting) if not differ(entry[2], write)]
        swapped = self._swapped.intersection(self._made_up.ids(text_of(call.arguments)))
        if not (alike or swapped):
            return None
        verdict = self._verdict(call, write, loosely=True)
        if verdict is Verdict.SEND:
            return None
        if not alike:
            reason = (
                "holds a random id that differs from the earlier run's, since the script draws "
                "its ids in another order now. The server may know that id for something else, or "
                "not at all. Restore the order, or decide"
            )
            self._stop = WriteInDoubt(
                f"{_shown(call)} was not sent. It {reason}: resume "
                f"{self._run_id}:send={call.number} to send it, or :send=all for every such write."
            )
            raise self._stop
        index, closest, old_write = max(
            alike, key=lambda entry: self._comparison.likeness(entry[2], write)
        )
        if verdict is Verdict.DONE:
            if index is None:
                self._unsettled = [entry for entry in self._unsettled if entry[0] is not closest]
            else:
                self._playback.take_at(index)
                self._note_guess(write, closest, old_write)
            return _as_done(closest) if is_uncertain(closest) else closest
        made = "may have made" if is_uncertain(closest) else "made"
        self._stop = WriteInDoubt(
            f"{_shown(call)} was not sent: it may repeat a write that an earlier run {made}, "
            f"{_shown(closest)}. {self._how_to_go_on(call)} Use =all in place of the number to "
            "say so of every write in doubt."
        )
        raise self._stop

    def _note_guess(self, new: Write, recorded: RecordedCall, old: Write) -> None:
        """Keep guarding a used write, if the script may yet come to the one that it really was."""
        if lacked := self._comparison.given_words(old) - self._comparison.given_words(new):
            self._guessed.append((recorded, old, lacked))

    def _verdict(self, call: Call, write: Write, *, loosely: bool) -> Verdict | None:
        """Use up what was said of a write. `loosely` allows for values that are made up anew."""
        named = [entry for entry in self._named if entry[0].tool == call.tool]
        olds = [(entry, self._comparison.write(entry[0])) for entry in named]
        found = (
            [entry for entry in named if entry[0].arguments == call.arguments]
            or [entry for entry, old in olds if old.text == write.text]
            or [entry for entry in named if loosely and self._is_redrawn(entry[0], call, write)]
        )
        if not found:
            settled = loosely and any(self._is_redrawn(old, call, write) for old in self._settled)
            return Verdict.DONE if settled else self._rest
        self._named.remove(found[0])
        return found[0][1]

    def _is_redrawn(self, stop: RecordedCall, call: Call, write: Write) -> bool:
        """Return whether a call is one at which an attempt stopped, with a clock read anew."""
        if stop.sent or (stop.number, stop.tool) != (call.number, call.tool):
            return False
        old = self._comparison.write(stop)
        same_words = _DIGITS.sub("", old.text) == _DIGITS.sub("", write.text)
        return same_words and not self._comparison.differ(old, write)

    def _as_unknown(self, call: Call, recorded: RecordedCall) -> RecordedCall:
        doubt = (
            f"The outcome of {recorded.tool} is unknown: an earlier run sent it and it may have "
            f"taken effect, so it was not sent again. {self._how_to_go_on(call)}"
        )
        self.notes.append(f"Call {call.number} is in doubt: {_shown(recorded)}.")
        self.notes.append(
            f"To settle a call N in doubt, resume {self._run_id}:done=N or {self._run_id}:send=N."
        )
        if recorded.status.succeeded:  # A fetch that got a 5xx.
            return recorded
        return replace(recorded, kind=CallErrorKind.UNKNOWN, error=doubt)

    def _how_to_go_on(self, call: Call) -> str:
        return (
            f"Check with a read, then resume {self._run_id}:done={call.number} if it was done, "
            f"or {self._run_id}:send={call.number} to send it."
        )

    def _timeless(self, call: Call) -> tuple[str, str]:
        return call.tool, self._made_up.without_times(text_of(call.arguments))


def _as_done(call: RecordedCall) -> RecordedCall:
    """Give an uncertain write an empty result, since its own was never seen."""
    response: Json = {"status": 204, "url": call.arguments.get("url"), "headers": {}, "text": ""}
    result: Json = {"structuredContent": response} if call.tool == "fetch" else {"content": []}
    return replace(call, status=CallStatus.OK, kind=None, error=None, result=result)


def _shown(call: Call) -> str:
    """Leave out long arguments whole: half of a secret or an address would not be masked."""
    short = {
        name: value if len(compact(value)) <= _MAX_SHOWN else "..."
        for name, value in call.arguments.items()
    }
    return f"{call.tool}({compact(short)})"
