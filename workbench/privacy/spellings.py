"""Decides what a placeholder stands for when its value is written with escapes.

A file's own `O\\'Brien` must come back with its backslash. One that a script's `repr` or
`json.dumps` added is no part of the data, and must not.
"""

from collections.abc import Callable
from typing import Any

from workbench.privacy.json_walk import Leaf
from workbench.privacy.spans import Span, unescape_once

# Returns those of the texts that occur in the data from which the masked value was made.
Occurring = Callable[[set[str]], set[str]]

_CONTEXT = 8  # Characters on each side, which tell two occurrences of one value apart.


def stored_values(
    escaped: list[tuple[str, Span]], occurring: Occurring | None
) -> dict[tuple[str, Span], Any]:
    """Return what to store for each escaped span of a text: a value, or a value and a spelling."""
    guesses = {place: _guesses(*place) for place in escaped}
    evidence = {text for options in guesses.values() for text, _ in options}
    found = occurring(evidence) if occurring else evidence
    stored: dict[tuple[str, Span], Any] = {}
    for (text, span), options in guesses.items():
        written = text[span.start : span.end]
        spelling = next((spelling for sign, spelling in options if sign in found), written)
        # All that was shown may be written back as a string of its own, so that stays exact.
        exact = spelling == span.value or text.strip() == spelling
        stored[text, span] = spelling if exact else (span.value, spelling)
    return stored


def _guesses(text: str, span: Span) -> list[tuple[str, Leaf]]:
    """List how the data may spell a span, likeliest first, each after the text that shows it."""
    written = text[span.start : span.end]
    around = text[max(0, span.start - _CONTEXT) : span.end + _CONTEXT]
    peeled = unescape_once(written)
    return [
        (around, written),
        (unescape_once(around), peeled),
        (written, written),
        (peeled, peeled),
        (str(span.value), span.value),
    ]
