"""Regroups text that arrives in pieces, so that no secret lies across two of them."""

from collections.abc import Sequence


def safe_end(text: str, secrets: Sequence[str]) -> int:
    """Return how much of the text can be redacted by itself, whatever comes after it.

    The rest is the start of a secret, with any whole ones that overlap it. Usually there is none.
    """
    end = min((_unfinished(text, secret) for secret in secrets), default=len(text))
    while end < len(text):
        starts = (
            text.find(secret, max(0, end - len(secret) + 1), end + len(secret) - 1)
            for secret in secrets
        )
        if (overlapping := min((start for start in starts if start >= 0), default=end)) >= end:
            break
        end = overlapping
    return end


def _unfinished(text: str, secret: str) -> int:
    """Return where the text's longest ending that begins the secret starts, else its length."""
    start = max(0, len(text) - len(secret) + 1)
    while (start := text.find(secret[0], start)) >= 0:
        if secret.startswith(text[start:]):
            return start
        start += 1
    return len(text)
