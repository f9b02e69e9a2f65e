"""Monty's and native CPython's side of `benchmarks.sandbox`: `sandbox_peer.py monty|native`.

Reads one script a line, and writes its seconds.
"""

import importlib
import json
import subprocess
import sys
import time
from collections.abc import Callable


def host(megabytes: int) -> str:
    return "lorem ipsum dolor s\n" * (50_000 * megabytes)


def native(code: str, fresh: bool) -> None:
    if fresh:
        subprocess.run([sys.executable, "-I", "-S", "-c", code], check=True)
    else:
        exec(code, {"host": host})


def serve(run: Callable[[str, bool], None]) -> None:
    for line in sys.stdin:
        asked = json.loads(line)
        started = time.perf_counter()
        run(asked["code"], asked["fresh"])
        print(time.perf_counter() - started, flush=True)


def main() -> None:
    if sys.argv[1] == "native":
        serve(native)
        return
    with importlib.import_module("pydantic_monty").Monty() as pool:

        def monty(code: str, fresh: bool) -> None:
            with pool.checkout() as session:
                session.feed_run(code, external_lookup={"host": host})

        serve(monty)


if __name__ == "__main__":
    main()
