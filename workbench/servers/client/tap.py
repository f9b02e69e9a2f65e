"""Reports what passes between this process and its servers, while anyone listens."""

import itertools
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from workbench.servers.model import Direction, WireEvent
from workbench.text import Json

_log = logging.getLogger(__name__)

_ENVELOPE = ("jsonrpc", "id", "method")
_parse_json = json.JSONDecoder(strict=False, parse_constant=str).decode
_connections = itertools.count(1)


@dataclass
class Wire:
    """Who listens to a pool's traffic. `hide` takes credentials, and those given, from a value."""

    hide: Callable[[Any, list[str]], Any] = lambda value, secrets: value
    listeners: list[Callable[[WireEvent], None]] = field(default_factory=list)


class Tap:
    """One server's end of the wire. Test `listeners` first, so that it costs nothing while off."""

    def __init__(self, server: str, wire: Wire) -> None:
        self.listeners = wire.listeners
        self._server = server
        self._wire = wire
        self._connection = 0
        self._tokens: list[str] = []

    def new_connection(self) -> None:
        self._connection = next(_connections)

    def note_authorization(self, header: str) -> None:
        """Hide this header's token, should the server repeat it. A login's is in no config."""
        if len(token := header.rpartition(" ")[2]) >= 4 and token not in self._tokens:
            self._tokens = [token, *self._tokens[:7]]

    def message(self, direction: Direction, data: bytes) -> None:
        """Report a message, or each one of a batch. What is not JSON is reported as a log line."""
        text = data.decode(errors="replace").strip()
        try:
            value = _parse_json(text if text.startswith("[") else text[max(text.find("{"), 0) :])
        except (ValueError, RecursionError):
            value = None
        messages = [part for part in (value if isinstance(value, list) else [value]) if part]
        if not messages or not all(isinstance(message, dict) for message in messages):
            self.line(f"[workbench] {direction}, and not JSON-RPC: {text}")
            return
        for message in messages:
            self._emit(direction, self._hidden(message), len(data.strip()) // len(messages))

    def line(self, text: str) -> None:
        self._emit(Direction.LOG, self._wire.hide(text, self._tokens), len(text))

    def _hidden(self, message: Json) -> Json:
        body = {key: value for key, value in message.items() if key not in _ENVELOPE}
        envelope = {key: message[key] for key in _ENVELOPE if key in message}
        return {**envelope, **self._wire.hide(body, self._tokens)}

    def _emit(self, direction: Direction, message: Json | str, size: int) -> None:
        event = WireEvent(time.time(), self._server, self._connection, direction, message, size)
        for listener in list(self.listeners):
            try:
                listener(event)
            except Exception:  # A listener's failure must not take a connection down.
                _log.exception("Could not report a message of %s", self._server)
