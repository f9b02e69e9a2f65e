"""The audit's time and peak memory on a 100 MB and a 1 GB log: `python -m benchmarks.audit`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random

import click

from workbench.demo.transcript import transcript
from workbench.text import Json

MB = 1_000_000


def conversation(number: int, prose: str) -> Iterator[Json]:
    """A made-up transcript in Claude Code's form: a recurring chain with a copy, among others."""
    random = Random(number)

    def passage(length: int) -> str:
        start = random.randrange(len(prose) - length)
        return prose[start : start + length]

    document = passage(random.randrange(2_000, 40_000))
    calls: list[tuple[str, Json, str]] = [
        ("mcp__drive__get_document", {"id": number}, json.dumps({"content": document})),
        ("mcp__crm__update_lead", {"notes": document}, '{"ok": true}'),
    ]
    for _ in range(20):
        name = random.choice(("Bash", f"mcp__server{random.randrange(8)}__{random.randrange(10)}"))
        calls.append((name, {"query": passage(40)}, passage(random.randrange(200, 8_000))))
    for at, (name, arguments, text) in enumerate(calls):
        key, common = f"toolu_{number:012}{at:012}", {"sessionId": str(number)}
        use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
        blocks = [{"type": "text", "text": text}]
        result = {"type": "tool_result", "tool_use_id": key, "content": blocks}
        yield common | {"message": {"id": f"msg_{key}", "content": [use]}}
        yield common | {"message": {"content": [result]}, "toolUseResult": blocks}


def write_log(path: Path, size: int) -> int:
    """Write a log of about that size, and give the number of MCP calls in it."""
    prose, numbers, calls = transcript(), count(), 0
    with path.open("w") as file:
        while file.tell() < size:
            text = "".join(json.dumps(it) + "\n" for it in conversation(next(numbers), prose))
            calls += text.count('"name": "mcp__')
            file.write(text)
    return calls


def measure(folder: Path, megabytes: int) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of the whole command."""
    log = folder / "log.jsonl"
    calls = write_log(log, megabytes * MB)
    command = [
        sys.executable,
        "-m",
        "workbench",
        "audit",
        str(log),
        "--json",
        f"--project={folder}",
    ]
    home = {
        name: str(folder) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")
    }
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | home) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - started
    assert json.loads(output)["totals"]["calls"] == calls
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB
    print(
        f"{megabytes:>5} MB  {calls:>7,} calls  {seconds:5.1f} s ({usage.ru_utime:.1f} s of CPU)  "
        f"{megabytes / seconds:3.0f} MB/s  peak {peak:.0f} MB"
    )
    return seconds, peak


@click.command()
@click.option("--megabytes", default=100, help="The smaller log's size; the other is ten times it.")
def main(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(Path(folder), size) for size in (megabytes, 10 * megabytes))
    print(
        f"Ten times the log takes {large[0] / small[0]:.1f} times the time "
        f"and {large[1] / small[1]:.2f} times the memory."
    )


if __name__ == "__main__":
    main()
