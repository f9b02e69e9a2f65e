"""The recent messages of a project's servers, each request paired with its answer."""

from collections import deque
from dataclasses import dataclass

from workbench.catalog.tools.schemas import as_dict
from workbench.files import MB
from workbench.servers.model import Direction, WireEvent
from workbench.text import compact

MESSAGE_CHARS = 64_000
LINE_CHARS = 2000
KEPT_ROWS = 5000
KEPT_CHARS = 16 * MB
_LABEL_CHARS = 200


@dataclass(frozen=True)
class WireMessage:
    """A message or a log line, cut to a size that is safe to keep and to send to a viewer."""

    time: float
    server: str
    process: str  # Who is connected to the server, as in "codex 4711".
    connection: int
    direction: Direction
    text: str
    size: int  # In bytes, before any cut.
    cut: bool = False
    id: str | None = None
    method: str = ""
    subject: str = ""  # The tool, prompt or resource that it names.
    failed: bool = False

    @classmethod
    def of(cls, event: WireEvent, process: str) -> "WireMessage":
        origin = event.time, event.server, process, event.connection, event.direction
        if isinstance(message := event.message, str):
            return cls(*origin, message[:LINE_CHARS], event.size, len(message) > LINE_CHARS)
        text, params = compact(message), as_dict(message.get("params"))
        return cls(
            *origin,
            text[:MESSAGE_CHARS],
            event.size,
            cut=len(text) > MESSAGE_CHARS,
            id=None if message.get("id") is None else str(message["id"])[:_LABEL_CHARS],
            method=str(message.get("method") or "")[:_LABEL_CHARS],
            subject=str(params.get("name") or params.get("uri") or "")[:_LABEL_CHARS],
            failed="error" in message or bool(as_dict(message.get("result")).get("isError")),
        )


@dataclass(eq=False)
class WireRow:
    """A request with its answer, once that has come; or a notification, or a log line."""

    first: WireMessage
    answer: WireMessage | None = None

    @property
    def is_request(self) -> bool:
        return bool(self.first.method) and self.first.id is not None

    @property
    def messages(self) -> tuple[WireMessage, ...]:
        return (self.first, self.answer) if self.answer else (self.first,)

    @property
    def failed(self) -> bool:
        return any(message.failed for message in self.messages)

    @property
    def ms(self) -> float | None:
        return 1000 * max(self.answer.time - self.first.time, 0) if self.answer else None

    def matches(self, query: str) -> bool:
        """Whether it has every word, and none that is written with a minus, as in `-stderr`."""
        first = self.first
        kind = "stderr" if first.direction is Direction.LOG else first.direction
        labels = first.server, first.process, kind, "error" * self.failed
        text = " ".join([*labels, *(message.text for message in self.messages)]).lower()
        return all(
            word[1:] not in text if word.startswith("-") and word[1:] else word in text
            for word in query.lower().split()
        )


class WireLog:
    """Keeps the newest rows, within `KEPT_ROWS` and `KEPT_CHARS`. Use it on one thread."""

    def __init__(self) -> None:
        self.rows: deque[WireRow] = deque()
        self._chars = 0
        self._unanswered: dict[object, WireRow] = {}

    def add(self, message: WireMessage) -> None:
        is_answer = message.id is not None and not message.method
        key = _key(message, is_answer=True)
        if is_answer and (asked := self._unanswered.pop(key, None)):
            asked.answer = message
        else:
            self.rows.append(row := WireRow(message))
            if row.is_request:
                self._unanswered[_key(message)] = row
        self._chars += len(message.text)
        while len(self.rows) > KEPT_ROWS or self._chars > KEPT_CHARS:
            oldest = self.rows.popleft()
            self._chars -= sum(len(kept.text) for kept in oldest.messages)
            if self._unanswered.get(key := _key(oldest.first)) is oldest:
                del self._unanswered[key]


def _key(message: WireMessage, *, is_answer: bool = False) -> object:
    """Identify a request. Both ends number their own, so the key says which end asked."""
    we_asked = (message.direction is Direction.SENT) != is_answer
    return message.process, message.server, message.connection, we_asked, message.id
