"""What to run, and on what terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from workbench.project.settings import PrivacyMode
from workbench.runs.approval import Approver
from workbench.runs.playback import Playback, Resumption
from workbench.runs.record import RunError, Status
from workbench.runs.recording import Recording
from workbench.runs.skill_shelf import SkillCode
from workbench.runs.stops import Trap
from workbench.text import Json


class Mode(Enum):
    """How a run uses a recording."""

    EXACT = auto()  # The same script, repeated step for step. No call is sent.
    OFFLINE = auto()  # Any script, against the recorded results; waits take no time.
    LIVE = auto()  # Likewise, but calls that the recording lacks go to the servers.
    RESUME = auto()  # A real run in which the calls already completed are not made again.


@dataclass(frozen=True)
class CutShort:
    """How a recorded run was ended from outside, so that its replay can end alike."""

    status: Status
    error: RunError
    seconds: float


@dataclass(frozen=True)
class Replay:
    mode: Mode
    recording: Recording
    of: str | None = None  # The recorded run's id.
    cut_short: CutShort | None = None

    @property
    def offline(self) -> bool:
        return self.mode in (Mode.EXACT, Mode.OFFLINE)

    def playback(self) -> Playback:
        calls, wall = self.recording.calls, self.recording.wall
        return (
            Playback(calls) if self.offline else Resumption(calls, wall[0] / 1e9 if wall else None)
        )


@dataclass(frozen=True)
class RunRequest:
    """What is left as None comes from the settings."""

    code: str
    args: Json = field(default_factory=dict)
    timeout: float | None = None
    memory_mb: int | None = None
    output_tokens: int | None = None
    privacy: PrivacyMode | None = None
    agent: str | None = None  # Where the workbench was opened for an agent, that is the default.
    dry_run: bool = False
    approver: Approver | None = None
    trap: Trap | None = None
    replay: Replay | None = None
    # Only an offline replay, which sends nothing, can be kept out of the journal.
    journal: bool = True
    empty_workspace: bool = False  # Run in an empty scratch folder, as a skill's test does.
    skills: Mapping[str, SkillCode] = field(default_factory=dict)  # Stand-ins, by module name.


@dataclass(frozen=True)
class CallRequest:
    target: str  # tool (by id), function (by Python path), resources, resource or fetch.
    name: str  # The id, the path, or the server whose resources are meant.
    arguments: dict[str, Any]
    line: int | None = None
    form: str = "value"  # Or raw, or blocks.

    @property
    def label(self) -> str:
        """Its id, or as near as one gets without the catalog."""
        suffix = {"resources": "__resources/list", "resource": "__resources/read"}
        return self.name + suffix.get(self.target, "")
