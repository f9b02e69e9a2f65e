"""Runs the tokenizer in a child process, which can be stopped to free all of its memory.

In the caller's own process, the library would keep up to 32 MB after its tables were dropped.
"""

import marshal
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from workbench.system import main_options
from workbench.tokens import tokenizer

_SIZE_BYTES = 8


class _Channel:
    """One end of a socket that carries lists, and the lock for one exchange on it."""

    def __init__(self, end: socket.socket) -> None:
        self.lock = threading.Lock()
        self._socket = end
        self._incoming = end.makefile("rb")

    def send(self, items: list[str] | list[int]) -> None:
        body = marshal.dumps(items)
        self._socket.sendall(len(body).to_bytes(_SIZE_BYTES) + body)

    def receive(self) -> list[Any]:
        size = int.from_bytes(self._incoming.read(_SIZE_BYTES))
        try:
            return list(marshal.loads(self._incoming.read(size)))
        except EOFError:
            raise ConnectionError("The other end has closed.") from None

    def close(self) -> None:
        with self.lock:
            self._incoming.close()
            self._socket.close()


class TokenizerProcess:
    """The parent's end of one child. Any thread may use it. The child ends with its parent.

    Long texts have a channel of their own, so that they never hold up the event loop's short ones.
    """

    def __init__(self) -> None:
        """Start the child, and wait until it has loaded its tables. Raises OSError."""
        ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
        self._short, self._long = map(_Channel, ours)
        with theirs[0], theirs[1]:
            descriptors = [end.fileno() for end in theirs]
            self._process = subprocess.Popen(
                [sys.executable, *main_options(__name__), *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={key: text for key, text in os.environ.items() if key.endswith("LIBRARY_PATH")},
                cwd="/",
                start_new_session=True,  # Ctrl+C at the terminal is the parent's to handle.
            )
        self.count_each([])

    def count_each(self, texts: list[str]) -> list[int]:
        """Count well-formed texts. Raises OSError if the child has ended."""
        channel = self._short if sum(map(len, texts)) < tokenizer.LONG else self._long
        with channel.lock:
            try:
                channel.send(texts)
                return channel.receive()
            except BaseException:  # Or the next caller would get this answer.
                self._process.kill()
                self._process.wait()
                raise

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._short.close()
        self._long.close()


def _serve(descriptor: str) -> None:
    channel = _Channel(socket.socket(fileno=int(descriptor)))
    with suppress(OSError):
        while True:
            channel.send(tokenizer.count_each(channel.receive()))
    os._exit(0)


def main() -> None:
    tokenizer.count_each([])
    threading.Thread(target=_serve, args=[sys.argv[2]]).start()
    _serve(sys.argv[1])
