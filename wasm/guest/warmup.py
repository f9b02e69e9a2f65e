"""Runs a typical job against a fake host, so that the real job is faster.

Each page of the snapshot is copied when it is first written to, and Python writes to all that it
touches. A spare instance pays for those copies while it is idle.
"""

import json
import marshal
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from guest import channel, frames, line_tracker
from guest.requests import requests
from workbench.sandbox.protocol import RunJob

_SCRIPT = """\
from servers import a
for n in range(2):
    b = await a.c(d=n + 1)
return {"e": [f for f in b]}
"""
_JOB: RunJob = {
    "op": "run",
    "filename": "<warmup>",
    "code": _SCRIPT,
    "args": {},
    "check": True,
    "repl": False,
    "seed": "",
    "start_time_ns": 0,
    "stop_conditions": None,
}
_VALUE = {"passed": True, "functions": {"a": {"c": {"id": ""}}}}


class _FakeHost:
    """Gives every request the same value, which is all that the sample script needs."""

    def __init__(self) -> None:
        self._outbox: deque[Any] = deque([_JOB])

    def send(self, text: str) -> None:
        message = json.loads(text)
        op = "reply" if message["op"] == "query" else "answer"
        self._outbox.append({"op": op, "id": message["id"], "value": _VALUE})

    def receive(self, timeout: float) -> str:
        return marshal.dumps(self._outbox.popleft()).decode("latin-1")


def run_sample_job(run_job: Callable[[], str]) -> None:
    """Run the sample job, then remove all that a script could see of it."""
    namespace = vars(sys.modules["__main__"])
    names = set(namespace)
    host, channel.host = channel.host, _FakeHost()
    line_tracker.enabled = False
    result = run_job()
    assert '"status":"ok"' in result, result
    channel.host, line_tracker.enabled = host, True
    for name in namespace.keys() - names:
        del namespace[name]
    del sys.modules["servers"], sys.modules["servers.a"]
    frames.forget(frames.script)
    requests.reset_ids()
