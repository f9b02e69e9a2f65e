"""The app's first frame, and its answer to a key while it is busy.

    python -m benchmarks.app [--rounds N]

The real command runs on a 120x40 pseudo-terminal, with the 1,305 real tools cached. A time runs
from starting the process, or sending the key, until the screen's bytes for it have been read.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.mock_server import config_for
from tests.support.paths import CACHE, DATA
from tests.tui.terminal import Terminal

TARGET = 2.0
BARE = """\
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("Quit")
Bare().run()
"""
FLOOD = '# \nfor n in range(500_000):\n    print(f"{n:>8}", "x" * 90)\n'  # 50 MB.
ROWS = '# \n[{"id": n, "status": "shipped", "note": f"Order {n}"} for n in range(100_000)]\n'
RUN, END, BACKSPACE = "\x12", "\x05", "\x7f"

_chance = random.Random(0)


def first_frame(argv: list[str]) -> float:
    began = time.perf_counter()
    with Terminal(argv) as terminal:
        terminal.expect("Quit")  # The last word of the last row.
        return time.perf_counter() - began


def key_presses(terminal: Terminal, until: Callable[[list[float]], bool]) -> list[float]:
    """Types a letter into a comment and takes it away again, at a quick typist's pace."""
    times: list[float] = []
    while not until(times):
        terminal.rest(_chance.uniform(0.04, 0.08))
        letter = "αβγδεζηθ"[len(times) % 8]
        began = time.perf_counter()
        terminal.expect(letter, terminal.send(letter))
        times.append(time.perf_counter() - began)
        terminal.rest(_chance.uniform(0.04, 0.08))
        terminal.send(BACKSPACE)
    return times


def idle_and_busy(argv: list[str], code: str, *, during: bool) -> tuple[list[float], list[float]]:
    script = Path(f"script{time.monotonic_ns()}.py")
    script.write_text(code)
    with Terminal([*argv, str(script)]) as terminal:
        terminal.expect(" ok")
        terminal.send(END)
        terminal.rest(4)
        idle = key_presses(terminal, lambda times: len(times) == 30)
        since = terminal.send(RUN)
        if during:
            terminal.expect("xxxx", since)
            return idle, key_presses(terminal, lambda _: terminal.written.find(b"ok, ", since) > 0)
        terminal.expect("ok, ", since)
        return idle, key_presses(terminal, lambda times: len(times) == 30)


def report(
    name: str, reference: list[float], measured: list[float], target: float = TARGET
) -> None:
    def spread(times: list[float]) -> str:
        slow = sorted(times)[int(len(times) * 0.9)]
        return f"{statistics.median(times) * 1000:6.1f} ms (90% {slow * 1000:.0f}, n={len(times)})"

    ratio = statistics.median(measured) / statistics.median(reference)
    verdict = f"{'met' if ratio <= target else 'MISSED'} {target}x"
    print(f"{name:<28}{spread(measured):<30}against {spread(reference):<30}{ratio:.2f}x {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    if not DATA.is_dir():
        sys.exit(f"The real tool lists are not in {DATA}.")
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("MCP_WORKBENCH_RUNTIME_DIR", str(CACHE / "runtime"))
        os.environ.update({f"XDG_{it}_HOME": f"{home}/{it}" for it in ("CONFIG", "CACHE", "DATA")})
        # Compiled once, as after an install. Otherwise the first frame would time the compiler.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(CACHE / "bytecode"))
        os.chdir(home)
        Path("servers.json").write_text(json.dumps(config_for(DATA / "catalog")))
        command = [sys.executable, "-m", "workbench"]
        options = ["--project", home, "--config", "servers.json"]
        listed = subprocess.check_output([*command, "servers", "--json", *options])
        subprocess.run([*command, "run", "-c", "1", *options], capture_output=True, check=True)
        print(f"{sum(it['tools'] for it in json.loads(listed)):,} tools; medians")

        app, bare = [*command, "app", *options], [sys.executable, "-c", BARE]
        pairs = [(first_frame(bare), first_frame(app)) for _ in range(rounds * 3 + 1)][1:]
        report("first frame", [it[0] for it in pairs], [it[1] for it in pairs], 1.6)
        for name, code in (("key, printing 50 MB", FLOOD), ("key, 100,000 rows open", ROWS)):
            runs = [idle_and_busy(app, code, during=code is FLOOD) for _ in range(rounds)]
            report(name, [t for it in runs for t in it[0]], [t for it in runs for t in it[1]])

        from benchmarks import app_table  # It imports this module.

        app_table.measure(Path(home), rounds)


if __name__ == "__main__":
    main()
