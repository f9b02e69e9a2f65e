"""The record of a run and of its calls. `to_json` gives the public JSON form."""

import hashlib
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

from workbench.errors import CallErrorKind
from workbench.project.settings.model import PrivacyMode
from workbench.text import Json
from workbench.tokens.counting import ENCODING

ANY_AGENT = "*"
INCIDENTS = ("denied", "fetch", "limit", "failed")
LIMIT_ERRORS = ("TimeLimit", "MemoryLimit", "DiskLimit", "PrintLimit", "CallLimit", "MessageLimit")
PATCHED = "Patched"  # The error type of a run that another carries on, with edited code.

_IMPORTED = re.compile(r"\bfrom (?:servers|skills) import ([\w ,]+)")
_CALLED = re.compile(r"""\bcall_tool\(\s*["']([^"'\n]+)["']|\b(\w+)\.(\w+)\(""")


class RunStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    REJECTED = "rejected"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"

    @property
    def live(self) -> bool:
        return self in (RunStatus.RUNNING, RunStatus.WAITING, RunStatus.PAUSED)

    @property
    def failed(self) -> bool:
        return not self.live and self not in (RunStatus.OK, RunStatus.CANCELLED)


class RunKind(StrEnum):
    SCRIPT = "script"
    CALL = "call"  # One direct call.
    PROMPT = "prompt"  # One entry in the REPL, or one cell.
    REPLAY = "replay"


class CallStatus(StrEnum):
    RUNNING = "running"
    OK = "ok"
    ERROR = "error"
    UNKNOWN = "unknown"
    DENIED = "denied"
    SKIPPED = "skipped"
    REPLAYED = "replayed"

    @property
    def succeeded(self) -> bool:
        return self in (CallStatus.OK, CallStatus.REPLAYED)


@dataclass(frozen=True)
class Call:
    number: int  # From 1, in the order in which the run made them.
    tool: str
    arguments: Json
    status: CallStatus
    line: int | None = None
    ms: float = 0
    tokens: int = 0  # Of its result.
    error: str | None = None
    kind: CallErrorKind | None = None

    def to_json(self) -> Json:
        return dict(vars(self))

    @classmethod
    def from_json(cls, data: Json) -> Self:
        kind = data["kind"] and CallErrorKind(data["kind"])
        typed: Json = {"status": CallStatus(data["status"]), "kind": kind}
        return cls(**_known_fields(cls, data) | typed)


@dataclass(frozen=True)
class RunError:
    type: str
    message: str
    line: int | None = None
    traceback: str = ""

    @property
    def is_limit(self) -> bool:
        return self.type in LIMIT_ERRORS


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    status: RunStatus
    value: Any = None
    error: RunError | None = None


@dataclass(frozen=True)
class ReplayReport:
    """How a replay compares with its recording. The record's notes say the same in words."""

    missing_calls: int = 0  # Calls that the recording lacks.
    differs: bool = False  # From the original run. Only an exact replay is compared.
    rewrote_files: bool = False  # An exact replay changed files, in its copy of the workspace.


@dataclass(frozen=True)
class Tokens:
    script: int = 0
    output: int = 0
    results: int = 0
    direct: int = 0
    direct_lean: int = 0
    code: int = 0
    cut: bool = field(default=False, compare=False)  # The output was shortened. Not in JSON.

    @property
    def saving(self) -> float | None:
        """The share saved against direct calls with every definition loaded. May be negative."""
        return 1 - self.code / self.direct if self.direct else None

    @property
    def lean_saving(self) -> float | None:
        """The share saved against direct calls that load only the tools that they use."""
        return 1 - self.code / self.direct_lean if self.direct_lean else None


@dataclass(frozen=True)
class RunRecord:
    id: str
    status: RunStatus
    code: str
    user: str
    started: float  # Seconds since the epoch.
    agent: str | None = None
    kind: RunKind = RunKind.SCRIPT
    args: Json = field(default_factory=dict)
    value: Any = None
    stdout: str = ""
    output: str = ""  # Already masked, where privacy applies. The other fields are not.
    error: RunError | None = None
    calls: tuple[Call, ...] = ()
    tokens: Tokens = field(default_factory=Tokens)
    ms: float = 0
    sha256: str = ""
    privacy: PrivacyMode = PrivacyMode.OFF
    dry_run: bool = False
    parent: str | None = None  # The run that this one replays or resumes.
    skills: tuple[str, ...] = ()  # Those that it imported.
    notes: tuple[str, ...] = ()  # Warnings, and why a replay is not exact.
    replay: ReplayReport | None = field(default=None, compare=False)  # Not stored, nor in JSON.
    masked: bool = field(default=False, compare=False)  # It is a reader's copy. Not stored either.

    @property
    def patched(self) -> bool:
        """Whether a person edited its script, so that a child run carries it on."""
        error_type = self.error and self.error.type
        return self.status is RunStatus.CANCELLED and error_type == PATCHED

    def to_json(self) -> Json:
        return {k: v for k, v in vars(self).items() if k not in ("replay", "masked")} | {
            "started": timestamp(self.started),
            "error": self.error and asdict(self.error),
            "calls": [call.to_json() for call in self.calls],
            "tokens": tokens_json(self.tokens),
        }

    @classmethod
    def from_json(cls, data: Json) -> "RunRecord":
        typed: Json = {
            "status": RunStatus(data["status"]),
            "kind": RunKind(data["kind"]),
            "privacy": PrivacyMode(data["privacy"]),
            "started": datetime.fromisoformat(data["started"]).timestamp(),
            "error": data["error"] and RunError(**data["error"]),
            "calls": tuple(map(Call.from_json, data["calls"])),
            "tokens": Tokens(**_known_fields(Tokens, data["tokens"])),
            "skills": tuple(data["skills"]),
            "notes": tuple(data["notes"]),
        }
        return cls(**_known_fields(cls, data) | typed)


@dataclass(frozen=True)
class RunSummary:
    """A run without its code, calls and output, for lists."""

    id: str
    status: RunStatus
    kind: RunKind
    title: str  # See `title_of`.
    user: str
    agent: str | None
    sha256: str
    started: float
    ms: float
    call_count: int
    tokens: Tokens
    error_type: str | None
    privacy: PrivacyMode

    def to_json(self) -> Json:
        return vars(self) | {"started": timestamp(self.started), "tokens": tokens_json(self.tokens)}


@dataclass(frozen=True)
class RunFilter:
    agent: str | None = None  # "" means a person's runs, and ANY_AGENT all the others.
    status: RunStatus | None = None
    tool: str | None = None  # Part of a tool's id.
    text: str | None = None  # Part of the id, the code, the output or the error.
    incident: str | None = None  # One of INCIDENTS.


@dataclass(frozen=True)
class RunStats:
    runs: int
    failures: int
    saved: int  # Tokens, against direct calls.
    lean_saved: int
    last: float | None  # When the latest of the runs started.


def tokens_json(tokens: Tokens) -> Json:
    counts = {name: count for name, count in vars(tokens).items() if name != "cut"}
    return {"encoding": ENCODING, **counts}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def digest_of(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()


def title_of(code: str) -> str:
    """Return a script's opening comment, or else the tools that it names, or its first line."""
    code = code[:4000]
    lines = [text for line in code.split("\n") if (text := line.strip()).strip("#%\"' ")]
    first = next((line for line in lines if not line.startswith(("import ", "from "))), "")
    if not first.startswith(("#", '"', "'")) and (tools := _tools_named(code)):
        return ", ".join(tools)[:200]
    return (first or "".join(lines[:1])).removeprefix("# %%").strip("#\"' \t")[:200]


def _tools_named(code: str) -> list[str]:
    modules = set(re.findall(r"\w+", " ".join(_IMPORTED.findall(code))))
    names = (
        by_id or (f"{module}.{name}" if module in modules else "")
        for by_id, module, name in _CALLED.findall(code)
    )
    return [name for name in dict.fromkeys(names) if name]


def _known_fields(kind: Any, data: Json) -> Json:
    return {name: value for name, value in data.items() if name in kind.__dataclass_fields__}
