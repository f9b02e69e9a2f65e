"""Tells whether two writes with different arguments are surely different writes.

A script can make up a value in any format, so the question is never whether a difference looks
made up. It is whether the difference can be traced to what the script was given: its code, its
`args` and its calls' results.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from workbench.runs.model.record import Call, CallStatus
from workbench.runs.replay.attempts import Attempt
from workbench.runs.replay.made_up import MadeUpValues, text_of, words
from workbench.text import Json

_PLAIN_IMPORT = re.compile(r"^[ \t]*import [\w.]+(?:, *[\w.]+)*[ \t]*$", re.MULTILINE)
_PICKS = re.compile(r"\b(random|secrets|skills)\b")  # These can choose among given values.
_VARIES = re.compile(r"\b(uuid|time|datetime|os|open|pathlib|sqlite3|tempfile|id(?=\()|hash)\b")
_SHORT_NUMBER = re.compile(r"\d{1,3}")  # It may be found among the given words by chance.
_SPARE_DRAWS = 2000


@dataclass(frozen=True)
class Write:
    """A write's arguments, with the made-up values that can be recognised blanked."""

    tool: str
    text: str  # Equal for writes that differ in those values only.
    fields: dict[str, set[str]]  # The words of each argument.
    values: set[tuple[str, str]]  # Each argument that has any words, whole.

    @property
    def words(self) -> set[tuple[str, str]]:
        return {(path, word) for path, found in self.fields.items() for word in found}


class Comparison:
    """Compares a resumed script's writes with those of the earlier attempts."""

    def __init__(
        self, attempts: list[Attempt], writes: Iterable[Call], code: str, args: Json
    ) -> None:
        calls = (call for attempt in attempts for call in attempt.recording.calls)
        only_reads = all(call.read_only and call.status is not CallStatus.DENIED for call in calls)
        self._given = set() if only_reads else _given_words(attempts)
        self._written = words(code) | _words_in(args)  # In the script that runs now.
        recordings = [attempt.recording for attempt in attempts]
        readings = [reading for recording in recordings for reading in recording.wall]
        draws = _SPARE_DRAWS + 4 * max(len(recording.calls) for recording in recordings)
        self.made_up = MadeUpValues(recordings[0].seed, draws, readings, self._given)

        codes = _PLAIN_IMPORT.sub(
            "", "\n".join([code, *(attempt.record.code for attempt in attempts)])
        )
        self._picks = bool(_PICKS.search(codes))
        read_files = any(recording.files for recording in recordings)
        self._varies = self._picks or bool(readings or read_files or _VARIES.search(codes))

        # How many of each tool's earlier writes have a value or a word. Few, if it names an item.
        self._totals: Counter[str] = Counter()
        self._values: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._words: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for write in {(made.tool, made.text): made for made in map(self.write, writes)}.values():
            self._totals[write.tool] += 1
            self._values[write.tool].update(write.values)
            self._words[write.tool].update(write.words)

    def write(self, call: Call) -> Write:
        fields: defaultdict[str, set[str]] = defaultdict(set)
        values = set()
        for path, leaf in _leaves(call.arguments):
            if found := words(text := self.made_up.blanked(leaf)):
                fields[path] |= found
                values.add((path, text))
        return Write(call.tool, self.made_up.blanked(text_of(call.arguments)), fields, values)

    def may_hold_time(self, call: Call) -> bool:
        """Return whether a call has a number of no known origin: a time, in some other format."""
        texts = (self.made_up.without_ids(leaf) for _, leaf in _leaves(call.arguments))
        rest = words(" ".join(self.made_up.without_times(text, in_names=False) for text in texts))
        return any(
            re.search(r"\d\d", word) and (word not in self._given or _SHORT_NUMBER.fullmatch(word))
            for word in rest
        )

    def differ(self, old: Write, new: Write, *, same_attempt: bool = False) -> bool:
        """Return whether two writes of one tool are surely not one write made twice.

        With `same_attempt`, one run made both, so they can only be one write if it was a retry.
        """
        gone: set[str] = set()
        came: set[str] = set()
        for path in old.fields.keys() & new.fields.keys():
            before = self._traceable(old.fields[path] - new.fields[path], same_attempt)
            after = self._traceable(new.fields[path] - old.fields[path], same_attempt)
            if before and after:
                gone, came = gone | before, came | after
        if self._picks and not same_attempt:
            came -= self._given  # Another draw may have picked it in place of the old word.
        total, values = self._totals[old.tool], self._values[old.tool]
        if not came or (total > 1 and any(values[value] == 1 for value in old.values & new.values)):
            return False
        other_item = (came & self._given) | (gone & self._written)
        if not self._picks and not all(map(_SHORT_NUMBER.fullmatch, other_item)):
            return True
        # The script may have been edited to word the same write differently.
        counts = self._words[old.tool]
        return all(counts[word] == total > 1 for word in old.words & new.words)

    def given_words(self, write: Write) -> set[str]:
        """Return the words of a write that the script cannot have made up."""
        return self._traceable({word for _, word in write.words}, same_attempt=True)

    def likeness(self, old: Write, new: Write) -> tuple[int, int]:
        """Rank earlier writes. Given words come first: a made-up one can move to another item."""
        return len(self.given_words(old) & self.given_words(new)), len(old.words & new.words)

    def _traceable(self, found: set[str], same_attempt: bool) -> set[str]:
        """Return the words that the script cannot have made up."""
        if not self._varies:
            return found
        return {
            word
            for word in found
            if (word in self._given or word in self._written)
            and (same_attempt or not _SHORT_NUMBER.fullmatch(word))
        }


def _given_words(attempts: list[Attempt]) -> set[str]:
    """Return the words of the attempts' code, args and results, except what a server echoed."""
    given: set[str] = set()
    sent: set[str] = set()
    for attempt in attempts:
        given |= words(attempt.record.code) | _words_in(attempt.record.args)
        for call in attempt.recording.calls:
            sent |= _words_in(call.arguments)
            if call.sent:
                given |= _words_in(call.result) - sent
    return given


def _words_in(value: Any) -> set[str]:
    return words(" ".join(leaf for _, leaf in _leaves(value)))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each plain value as text, after its path. A list's items share one path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}/{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    else:
        yield path, str(value)
