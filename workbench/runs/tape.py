"""The timing of a run: its readings of the monotonic clock, and when each answer reached it."""

from typing import NamedTuple

from workbench.text import Json

MOST_TAPED = 200_000


class Arrival(NamedTuple):
    """When an answer reached its script."""

    turn: int  # Of the event loop.
    place: int  # Among those of that turn.
    seconds: float  # After the call, with any wait for a server to start or for approval.


class Tape:
    def __init__(self) -> None:
        self.json: Json = {"readings": [], "deliveries": [], "turns": 0, "calls": []}

    def extend(self, piece: Json) -> bool:
        """Adds what the guest has taped since its last message. False once there is too much."""
        tape = self.json
        if piece["overflowed"] or max(len(tape["readings"]), len(tape["deliveries"])) > MOST_TAPED:
            return False
        tape["readings"] += piece["readings"]
        tape["deliveries"] += piece["deliveries"]
        tape["turns"] = piece["turns"]
        return True

    def note_call(self, number: int, request: int, seconds: float) -> None:
        """Deliveries go by the guest's numbers for its requests, of which calls are only some."""
        self.json["calls"].append([number, request, round(seconds, 4)])


def arrivals(tape: Json | None) -> dict[int, Arrival]:
    """By the number of the call. A run whose process was killed has no tape."""
    if not tape:
        return {}
    try:
        delivered = {
            request: (int(turn), place)
            for turn, requests in tape["deliveries"]
            for place, request in enumerate(requests)
        }
        return {
            number: Arrival(*delivered[request], seconds)
            for number, request, seconds in tape.get("calls", ())
            if request in delivered
        }
    except (TypeError, ValueError):  # The deliveries are the guest's word.
        return {}
