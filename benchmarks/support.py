"""What the gateway's benchmarks share: a scratch project, checked runs, and memory from /proc."""

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mcp import Client

from tests.gateway import support
from tests.support.paths import CACHE, quirks
from workbench.text import Json

MOCK = "from servers import mock\n"

# The tests fork their gateways from a process that has the imports done. These start afresh.
over_stdio = partial(support.over_stdio, python=sys.executable)
serving_http = partial(support.serving_http, python=sys.executable)


def home_variables(home: Path) -> dict[str, str]:
    folders = ("CONFIG_HOME", "CACHE_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR")
    return {"HOME": str(home)} | {f"XDG_{folder}": str(home) for folder in folders}


@contextlib.contextmanager
def scratch_home() -> Iterator[Path]:
    os.environ.setdefault("MCP_WORKBENCH_RUNTIME_DIR", str(CACHE / "runtime"))
    with tempfile.TemporaryDirectory(prefix="wb") as home:
        os.environ.update(home_variables(Path(home)))
        yield Path(home)


def project_at(root: Path, servers: Json | None = None, settings: str = "") -> list[str]:
    """Make a project, and return its options. The journal and privacy are as an agent gets them."""
    root.mkdir()
    config, toml = root / "servers.json", root / "settings.toml"
    config.write_text(json.dumps({"mcpServers": servers or {"mock": quirks()}}))
    toml.write_text(settings)
    return ["--project", str(root), "--config", str(config), "--settings", str(toml)]


async def expect(client: Client, tool: str, arguments: Json, wanted: str) -> None:
    """Call a tool and check its answer, so that a quick wrong answer cannot count."""
    answer = await client.call_tool(tool, arguments)
    text = answer.content[0].text if tool == "execute" else support.text_of(answer)
    if answer.is_error or not re.search(wanted, text):
        raise RuntimeError(f"{tool} gave {text[:500]!r}, not {wanted!r}")


def memory_mb(root: Path, measure: str = "Pss") -> tuple[float, float]:
    """Return the memory of a project's gateways with their tokenizers, and that of their workers.

    `VmHWM` gives the peaks.
    """
    gateways = _gateways(root)
    commands = {it: _read(it, "cmdline") for pid in gateways for it in _children(pid)}
    workers = [it for it, command in commands.items() if "sandbox.worker" in command]
    gateways += [it for it, command in commands.items() if "tokens.process" in command]

    def total(pids: list[int]) -> float:
        texts = (_read(it, "smaps_rollup" if measure == "Pss" else "status") for it in pids)
        return sum(int(n) for it in texts for n in re.findall(rf"\n{measure}:\s+(\d+)", it)) / 1024

    return total(gateways), total(workers)


def cpu_seconds(root: Path) -> float:
    """Return the time for which the threads of a project's gateways have run."""
    tasks = [task for pid in _gateways(root) for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def _gateways(root: Path) -> list[int]:
    return [it for it in _children(os.getpid()) if f"\0{root}\0" in _read(it, "cmdline")]


def _children(pid: int) -> list[int]:
    every = (int(it) for it in os.listdir("/proc") if it.isdigit())
    return [it for it in every if f"\nPPid:\t{pid}\n" in _read(it, "status")]


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""
