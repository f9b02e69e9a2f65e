"""Runs a program on a pseudo-terminal, as a person's shell would."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time


class Terminal:
    def __init__(self, argv, size=(120, 40), env=None, cwd=None):
        self.written = b""
        self._own, far = pty.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        variables = {k: it for k, it in os.environ.items() if k not in ("COLUMNS", "LINES")}
        variables |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})}
        self.process = subprocess.Popen(
            argv, stdin=far, stdout=far, stderr=far, env=variables, cwd=cwd, start_new_session=True
        )
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        try:
            self.wait()
        finally:
            self.process.kill()
            os.close(self._own)

    def send(self, keys):
        """Gives the place in `written` from which to look for the answer."""
        os.write(self._own, keys.encode())
        return len(self.written)

    def read(self, seconds):
        if select.select([self._own], [], [], max(seconds, 0))[0]:
            try:
                self.written += os.read(self._own, 1 << 16)
            except OSError:  # The program has let go of the terminal.
                time.sleep(0.01)

    def expect(self, text, since=0, seconds=40):
        deadline = time.monotonic() + seconds
        while self.written.find(text.encode(), since) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in {self.written[-2000:]!r}"
            self.read(0.1)

    def rest(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)

    def wait(self, seconds=60):
        deadline = time.monotonic() + seconds
        while self.process.poll() is None:
            assert time.monotonic() < deadline, "it did not end"
            self.read(0.05)
        self.read(0)
        return self.process.returncode
