"""The script's stdout, which a run that is killed must not take with it.

Each write goes straight to the host, at about 5 µs. Only a flood of prints is buffered, and then
the buffer is emptied as the script reaches a new line, every so many jumps, and before any wait.
"""

import contextlib
import io
import sys
from typing import Any

_FLOOD = 5000  # Writes.
_LOOK_EVERY = 2000  # Jumps and calls.
_TOOL = 4
_EVENTS = sys.monitoring.events
_WATCHED = _EVENTS.LINE | _EVENTS.JUMP | _EVENTS.PY_START


class _Out(io.FileIO):
    writes = 0
    work = 0
    flooded = False

    def write(self, data: Any, /) -> int:
        """WASI takes 64 KB at a time, and `TextIOWrapper` would drop the rest."""
        done = super().write(data)
        if done != len(data):
            rest = memoryview(data).cast("B")
            while done < len(rest):
                done += super().write(rest[done:])
        self.writes += 1
        if self.writes == _FLOOD and not self.flooded:
            self._hold_back(True)
        return done

    def _hold_back(self, on: bool) -> None:
        self.flooded = on
        with contextlib.suppress(ValueError):
            _streams[0].reconfigure(write_through=not on)
        sys.monitoring.set_events(_TOOL, _WATCHED if on else 0)
        sys.monitoring.restart_events()
        self.writes = 0

    def on_work(self, code: Any, *where: int) -> Any:
        self.work += 1
        if self.work < _LOOK_EVERY:
            return None
        if _is_ours(code):
            return sys.monitoring.DISABLE
        flush()
        if not self.writes:
            self._hold_back(False)
        self.work = self.writes = 0
        return None


_streams: list[io.TextIOWrapper[Any]] = []


def _is_ours(code: Any) -> bool:
    return bool(code.co_filename.startswith("/0/"))


def _on_new_line(code: Any, line: int) -> Any:
    if not _is_ours(code):
        flush()
    return sys.monitoring.DISABLE


def flush() -> None:
    for stream in _streams:
        if not stream.write_through:
            with contextlib.suppress(ValueError):  # The script has closed or detached it.
                stream.flush()


def start() -> None:
    out = _Out(1, "w", closefd=False)
    stream = io.TextIOWrapper(out, "utf-8", "backslashreplace", write_through=True)
    _streams.append(stream)
    vars(sys).update(stdout=stream, stderr=stream, __stdout__=stream, __stderr__=stream)
    sys.monitoring.use_tool_id(_TOOL, "printing")
    sys.monitoring.register_callback(_TOOL, _EVENTS.LINE, _on_new_line)
    for event in (_EVENTS.JUMP, _EVENTS.PY_START):
        sys.monitoring.register_callback(_TOOL, event, out.on_work)


def finish() -> None:
    """The script may have put a stream of its own in place."""
    for stream in (sys.stdout, sys.stderr, *_streams):
        with contextlib.suppress(Exception):
            stream.flush()
