"""Runs the tokenizer in a child process, which can be stopped to free all of its memory.

In the caller's own process, the library would keep up to 32 MB after its tables were dropped.
"""

import marshal
import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from workbench.system import helper_options, main_options
from workbench.tokens import tokenizer


class TokenizerProcess:
    """The parent's end of one child. Any thread may use it. The child ends with its parent.

    Long texts have a channel of their own, so that they never hold up the event loop's short ones.
    """

    def __init__(self) -> None:
        """Start the child, and wait until it has loaded its tables. Raises like `count_each`."""
        ours, theirs = zip(Pipe(), Pipe(), strict=True)
        self._short, self._long = ((end, threading.Lock()) for end in ours)
        with theirs[0], theirs[1]:
            descriptors = [end.fileno() for end in theirs]
            self._process = subprocess.Popen(
                [sys.executable, *main_options(__name__), *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                **helper_options(),
            )
        self.count_each([])

    def count_each(self, texts: list[str]) -> list[int]:
        """Count well-formed texts. Raises OSError or EOFError if the child has ended."""
        channel, lock = self._short if sum(map(len, texts)) < tokenizer.LONG else self._long
        with lock:
            try:
                channel.send_bytes(marshal.dumps(texts))
                return list(marshal.loads(channel.recv_bytes()))
            except BaseException:  # Or the next caller would get this answer.
                self._process.kill()
                self._process.wait()
                raise

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for channel, lock in (self._short, self._long):
            with lock:
                channel.close()


def _serve(descriptor: str) -> None:
    channel = Connection(int(descriptor))
    with suppress(OSError, EOFError):
        while True:
            counts = tokenizer.count_each(marshal.loads(channel.recv_bytes()))
            channel.send_bytes(marshal.dumps(counts))
    os._exit(0)


def main() -> None:
    tokenizer.count_each([])
    threading.Thread(target=_serve, args=[sys.argv[2]]).start()
    _serve(sys.argv[1])
