"""Makes a long series of calls, which can be stopped and continued without repeating one."""

import hashlib
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

from sandbox import ToolError, call_tool

from skills import fan_out, load_rows

_HEADER = "checkpoint 1"
# A line torn by a crash does not match, which leaves its call in the state before.
_LINE = re.compile(r"^(\w+-\d+) (sent|done|failed)\.$", re.M)


async def run(
    *,
    name: str,
    tool: str,
    items: list[Any],
    parameter: str | None = None,
    arguments: dict[str, Any] | None = None,
    seconds: float = 20,
    resend: list[int] | None = None,
) -> dict[str, Any]:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("name is letters, digits, dots, hyphens and underscores.")
    calls = fan_out.calls_for(items, parameter, arguments)
    keys = _keys(tool, calls)
    file = Path("/workspace/.checkpoints", f"{name}.log")
    states = _load(file)
    deadline, made, errors = time.monotonic() + seconds, 0, []
    # Calls that failed go last, or they could use up the time of every run.
    order = sorted(range(len(keys)), key=lambda index: states.get(keys[index]) == "failed")
    with file.open("a") as log:

        def note(key: str, state: str) -> None:
            states[key] = state
            log.write(f"\n{key} {state}.")
            log.flush()

        for index in order:
            state = states.get(keys[index])
            if state == "done" or (state == "sent" and index not in (resend or ())):
                continue
            if (made or errors) and time.monotonic() >= deadline:
                break
            note(keys[index], "sent")
            try:
                await call_tool(tool, calls[index])
            except ToolError as error:
                errors.append(fan_out.failure(index, error))
                if error.kind != "unknown":
                    note(keys[index], "failed")
                if error.kind not in ("tool", "invalid"):
                    break
            else:
                note(keys[index], "done")
                made += 1
    now = [states.get(key) for key in keys]
    return {
        "complete": now.count("done") == len(now),
        "done": now.count("done"),
        "done_now": made,
        "remaining": now.count(None) + now.count("failed"),
        "unknown": [index for index, state in enumerate(now) if state == "sent"],
        "errors": errors[:10],
    }


def _keys(tool: str, calls: list[dict[str, Any]]) -> list[str]:
    """Key each call by its content, so that items may be added or reordered between runs."""
    seen: Counter[str] = Counter()
    keys = []
    for call in calls:
        text = load_rows.text_of([tool, call]).encode(errors="surrogatepass")
        digest = hashlib.sha256(text).hexdigest()[:24]
        seen[digest] += 1
        keys.append(f"{digest}-{seen[digest]}")
    return keys


def _load(file: Path) -> dict[str, str]:
    if not file.exists():
        load_rows.save(str(file), _HEADER)
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if text.partition("\n")[0] != _HEADER:
        raise ValueError(f"{file} is no checkpoint that this version reads. Use another name.")
    return dict(_LINE.findall(text))
