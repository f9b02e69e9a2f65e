"""A typical job, played through with a stand-in for the host before the real one arrives.

Each page of the snapshot is copied when it is first written to, and Python writes to all that it
touches. A spare instance has the time for that, and a script that is waited for does not.
"""

import json
import marshal
import sys
from collections import deque
from collections.abc import Callable

from guest import channel, frames, trail
from guest.channel import Message

_SCRIPT = """\
from servers import a
for n in range(2):
    b = await a.c(d=n + 1)
return {"e": [f for f in b]}
"""
_JOB = dict.fromkeys(["tape", "virtual", "replaying", "started", "args", "trap", "keep"]) | {
    "op": "run",
    "filename": "<rehearsal>",
    "code": _SCRIPT,
    "check": True,
    "seed": "",
}


class _StandIn:
    """Answers everything alike, which is all that the script above needs."""

    def __init__(self) -> None:
        self._due: deque[Message] = deque([_JOB])

    def send(self, text: str) -> None:
        message = json.loads(text)
        op = "reply" if message["op"] == "ask" else "answer"
        self._due.append({"op": op, "id": message["id"], "value": {"id": ""}})

    def receive(self, timeout: float) -> str:
        return marshal.dumps(self._due.popleft()).decode("latin-1")


def rehearse(do_job: Callable[[], str]) -> None:
    """Leaves nothing that a script could find."""
    namespace = vars(sys.modules["__main__"])
    names = set(namespace)
    host, channel.host = channel.host, _StandIn()
    trail.enabled = False
    outcome = do_job()
    assert outcome.startswith('{"status":"ok"'), outcome
    channel.host, trail.enabled = host, True
    for name in namespace.keys() - names:
        del namespace[name]
    del sys.modules["servers"], sys.modules["servers.a"]
    frames.forget(frames.script)
