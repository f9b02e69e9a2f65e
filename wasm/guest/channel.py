"""Messages to and from the host."""

import itertools
import json
import marshal
from collections import deque
from collections.abc import Callable
from typing import Any

import wit_world

from guest import printing

Message = dict[str, Any]
FOREVER = -1.0

host: Any = wit_world
encode = json.JSONEncoder(separators=(",", ":")).encode
_open = open
_questions = itertools.count()

answers: dict[int, Message] = {}  # To requests, in order of arrival, until the loop delivers them.
live: set[int] = set()  # Requests of a resumed run that its recording does not answer.
controls: deque[Message] = deque()  # From a debugger or the prompt.
_replies: dict[int, Message] = {}

# Called at each point where a script can be paused without having been traced.
checkpoint: Callable[..., None] = lambda tool, arguments=None: None  # noqa: E731


def send(message: Message) -> None:
    printing.flush()
    host.send(encode(message))


def next_message(timeout: float) -> Message | None:
    if timeout:
        printing.flush()
    packed = host.receive(timeout)
    if not packed:
        return None
    if packed == "@":
        with _open("/.inbox", "rb", buffering=0) as inbox:
            data = inbox.read()
    else:
        data = packed.encode("latin-1")
    message: Message = marshal.loads(data)
    return message


def pump(timeout: float) -> bool:
    """File the next message where it belongs. False if none came in time."""
    message = next_message(timeout)
    if message is None:
        return False
    if message["op"] == "answer":
        answers[message["id"]] = message
    elif message["op"] == "live":
        live.add(message["id"])
    elif message["op"] == "reply":
        _replies[message["id"]] = message
    else:
        controls.append(message)
    return True


def stay() -> None:
    """The recorded run was ended while it waited here, and the host ends this one alike."""
    send({"op": "cut"})
    while True:
        pump(FOREVER)


def ask(topic: str, **details: Any) -> Any:
    """Put a question to the host and block until it replies."""
    number = next(_questions)
    send({"op": "ask", "id": number, "topic": topic, "details": details})
    while number not in _replies:
        pump(FOREVER)
    return _replies.pop(number)["value"]
