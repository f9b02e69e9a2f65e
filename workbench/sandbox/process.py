"""Starts the sandbox's processes without the user's environment, and ties them to the host."""

import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from workbench.system import helper_options, main_options


def spawn(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module's `main()`. Its stdin is a pipe that closes when this process ends."""
    return subprocess.Popen(
        [sys.executable, *main_options(module), *arguments],
        stdin=subprocess.PIPE,
        **helper_options(),
        **options,
    )


def die_with_parent(cleanup: Callable[[], None] | None = None) -> None:
    """Exit when stdin closes, which happens however the parent ends."""

    def watch() -> None:
        os.read(0, 1)
        if cleanup:
            cleanup()
        os._exit(0)

    if cleanup is None:
        # The thread cannot run while native code holds the GIL. On Linux, SIGIO needs no thread.
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    threading.Thread(target=watch, daemon=True).start()
