"""Deals with the operating system, and holds all that differs between Linux and macOS.

The macOS paths have only been tested with stand-ins. Small helper processes import this module, so
it loads nothing heavy until that is needed.
"""

import contextlib
import os
import stat
import sys

TYPE_CHECKING = False  # Importing `typing` would add 10 ms to the start of each helper.
if TYPE_CHECKING:
    from typing import Any

NO_WINDOWS = "mcp-workbench does not run on native Windows. Install it inside WSL: `wsl --install`."
_OPEN_FILES = 4096  # Each server takes three, and macOS starts a shell with 256.
_COMMAND_SECONDS = 5
_HELPER_VARIABLES = ("TMPDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_PIPE_BYTES = 1024 * 1024
_KEPT_BYTES = 32 * 1024 * 1024


def is_mac() -> bool:
    return sys.platform == "darwin"


def is_windows() -> bool:
    return sys.platform == "win32"


def main_options(module: str) -> list[str]:
    """Return the options that make Python run a module's `main()`, whatever the user has set."""
    paths = list(filter(None, sys.path))
    start = f"import sys; sys.path[:] = {paths!r}; from {module} import main; main()"
    return ["-I", "-S", "-c", start]


def helper_options() -> "dict[str, Any]":
    """Return `Popen`'s options for a helper process, which gets none of the user's secrets."""
    return {
        "env": {name: os.environ[name] for name in _HELPER_VARIABLES if name in os.environ},
        "cwd": "/",
        "start_new_session": True,  # Ctrl+C at the terminal is the parent's to handle.
    }


def processes_with(settings: list[str]) -> list[int]:
    """Return the other processes whose environment has one of these `NAME=start of value`."""
    if is_mac():
        lines = _lines_of("ps", "-axEww", "-o", "pid=,command=")
        firsts = [
            line.split()[0] for line in lines if any(f" {setting}" in line for setting in settings)
        ]
        found = [int(first) for first in firsts if first.isdecimal()]
    else:
        found = _in_proc([setting.encode() for setting in settings])
    return [pid for pid in found if pid != os.getpid()]


def deleted_open_bytes(pid: int) -> int:
    """Return the size of the deleted files that a process holds open."""
    if is_mac():
        lines = _lines_of("lsof", "-nP", "-a", "-p", str(pid), "+L1", "-Fs")
        return sum(int(line[1:]) for line in lines if line[:1] == "s" and line[1:].isdecimal())
    total = 0
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                status = entry.stat()
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    total += status.st_size
    return total


def tune_heap() -> None:
    """Have glibc keep freed memory for the next large result, until `return_free_memory`.

    All threads then use its main heap, the only one that it can shrink fully.
    """
    import ctypes

    if hasattr(library := ctypes.CDLL(None), "mallopt"):
        library.mallopt(_M_ARENA_MAX, 1)
        library.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 4)
        library.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def return_free_memory() -> None:
    """Have the C library hand its free pages back to the system. musl does so by itself."""
    import ctypes

    library = ctypes.CDLL(None)
    if is_mac() and hasattr(library, "malloc_zone_pressure_relief"):
        library.malloc_zone_pressure_relief(None, ctypes.c_size_t(0))
    elif hasattr(library, "malloc_trim"):
        library.malloc_trim(ctypes.c_size_t(0))


def raise_open_file_limit() -> None:
    """Let this process hold the pipes of many servers, as far as the hard limit allows."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def enlarge_pipe(descriptor: int) -> None:
    """Let a pipe hold a megabyte, where the system allows it. macOS sizes its pipes itself."""
    import fcntl

    if hasattr(fcntl, "F_SETPIPE_SZ"):
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _LARGE_PIPE_BYTES)


def can_wait_for(descriptor: int) -> bool:
    """Return whether an event loop can watch it. Each system fails differently on a file."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


def clipboard_commands() -> list[list[str]]:
    """Return the commands that may reach this desktop's clipboard, best first."""
    if is_mac():  # Over SSH, pbcopy would fill the clipboard of the far machine.
        return [] if "SSH_CONNECTION" in os.environ else [["pbcopy"]]
    wayland = [["wl-copy"]] if os.environ.get("WAYLAND_DISPLAY") else []
    x11 = [["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"]]
    return wayland + (x11 if os.environ.get("DISPLAY") else [])


def has_desktop() -> bool:
    """Return whether a browser may be opened. Without a desktop, it would take the terminal."""
    return is_mac() or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


def _in_proc(wanted: list[bytes]) -> list[int]:
    """Search only the processes younger than this one, since reading an environment is slow."""
    if not os.path.exists("/proc/self/stat"):
        return []
    since, pids = _start_time("self"), []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            if _start_time(pid) >= since:
                with open(f"/proc/{pid}/environ", "rb") as file:
                    environment = file.read()
                if any(setting in environment for setting in wanted):
                    pids.append(int(pid))
    return pids


def _start_time(pid: str) -> int:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[19])


def _lines_of(*command: str) -> list[str]:
    """Return what one of the system's own programs prints, or nothing if it cannot be run."""
    import subprocess

    path = os.environ.get("PATH", "") + ":/bin:/usr/bin:/usr/sbin"
    try:
        done = subprocess.run(
            command, capture_output=True, env={"PATH": path.lstrip(":")}, timeout=_COMMAND_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.decode(errors="replace").split("\n")
