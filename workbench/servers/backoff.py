"""How long a server that failed is left alone before it is started again."""

import time

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 10
STEADY_SECONDS = 30  # Running this long forgives earlier crashes.
UNASKED_RESTARTS = 5


class Backoff:
    def __init__(self) -> None:
        self._failures = 0
        self._retry_at = 0.0

    @property
    def seconds_left(self) -> float:
        return self._retry_at - time.monotonic()

    @property
    def given_up(self) -> bool:
        """It is then started only when something needs it."""
        return self._failures > UNASKED_RESTARTS

    def failed(self, *, served_seconds: float, hung: bool) -> None:
        if served_seconds > STEADY_SECONDS:
            self.forgive()
        pause = min(FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 10), LONGEST_PAUSE_SECONDS)
        self._failures += 1
        self._retry_at = time.monotonic() + (LONGEST_PAUSE_SECONDS if hung else pause)

    def forgive(self) -> None:
        self._failures = 0

    def cut_short(self) -> None:
        self._retry_at = 0
