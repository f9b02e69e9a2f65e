"""The paths for macOS and Windows, with stand-ins for those systems."""

import fcntl
import os
import resource
import subprocess
import sys

import pytest

from workbench import system
from workbench.cli.main import COMMANDS

ON_WINDOWS = """
import sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd"]))
from workbench import system
system.is_windows = lambda: True
from workbench.cli.main import COMMANDS, main
for word in ["--help", *COMMANDS]:
    sys.argv[1:] = [word]
    try:
        main()
    except SystemExit as exit:
        print(exit.code)
from workbench import Workbench
"""


@pytest.fixture
def on_mac(monkeypatch, tmp_path):
    """Gives a function that installs a program which prints a text."""
    monkeypatch.setattr(system, "is_mac", lambda: True)
    monkeypatch.setattr(system, "_COMMAND_SECONDS", 60)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\ncat <<'END'\n{text}\nEND\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_on_a_mac_marked_processes_are_found_with_ps(on_mac):
    listed = [
        "  71 node a.js HOME=/u MARK=ab-1",
        "812 vim NOT_MARK=ab-1",
        "more MARK=ab-2",
    ]
    on_mac("ps", "\n".join([*listed, f"{os.getpid()} python MARK=ab-3", "90 sh MARK=cd-1"]))
    assert system.processes_with(["MARK=ab"]) == [71]


def test_on_a_mac_deleted_files_are_measured_with_lsof(on_mac):
    on_mac("lsof", "p71\nf5\ns4096\nf6\ns10")
    assert system.deleted_open_bytes(71) == 4106


def test_on_a_mac_the_clipboard_is_not_that_of_a_far_machine(on_mac, monkeypatch):
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    assert system.clipboard_commands() == [["pbcopy"]]
    monkeypatch.setenv("SSH_CONNECTION", "somewhere")
    assert system.clipboard_commands() == []


@pytest.mark.parametrize(
    ("limits", "raised"),
    [((256, resource.RLIM_INFINITY), 4096), ((256, 1000), 1000), ((9000, 9000), None)],
)
def test_a_low_limit_on_open_files_is_raised(monkeypatch, limits, raised):
    asked = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: limits)
    monkeypatch.setattr(resource, "setrlimit", lambda _, new: asked.append(new))
    system.raise_open_file_limit()
    assert asked == ([(raised, limits[1])] if raised else [])


def test_only_pipes_sockets_and_terminals_are_waited_for(tmp_path):
    with subprocess.Popen(["true"], stdout=subprocess.PIPE) as process:
        assert system.can_wait_for(process.stdout.fileno())
    for path in (os.devnull, __file__):
        with open(path) as file:
            assert not system.can_wait_for(file.fileno())


def test_on_windows_every_command_ends_with_one_line_that_points_to_wsl():
    done = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True)
    count, lines = len(COMMANDS) + 1, done.stderr.splitlines()
    assert done.stdout.split() == ["2"] * count
    assert lines[:count] == [system.NO_WINDOWS] * count and "WSL" in system.NO_WINDOWS
    assert lines[-1].endswith(f"WorkbenchError: {system.NO_WINDOWS}")


@pytest.mark.parametrize("system_name", ["Linux", "macOS"])
def test_a_pipe_is_enlarged_where_that_is_possible(monkeypatch, system_name):
    if system_name == "macOS":
        monkeypatch.delattr(fcntl, "F_SETPIPE_SZ", raising=False)
    elif sys.platform != "linux":
        pytest.skip("Only Linux has F_SETPIPE_SZ.")
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb"):
        os.set_blocking(writing, False)
        system.enlarge_pipe(reading)
        assert (os.write(writing, bytes(500_000)) == 500_000) is (system_name == "Linux")
