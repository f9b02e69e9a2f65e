"""The types of the messages between the host and a guest. docs/protocol.md describes them.

The build copies this module into the guest, so it imports only the standard library. The types say
what an honest guest sends; a script can forge any message, so the host checks what it uses.
"""

from typing import Any, Literal, NotRequired, Protocol, TypedDict

MAX_CLOCK_READINGS = 200_000  # Recorded for each clock in one run.

Position = tuple[int, int]  # Checkpoints passed, and lines run since the last one.
CallTarget = Literal[
    "tool",
    "function",
    "resources",
    "resource",
    "resource_templates",
    "prompts",
    "prompt",
    "recall",
    "fetch",
]
ResultForm = Literal["value", "raw", "blocks"]


class Tape(TypedDict):
    """The timing of a run, or of a part of it. The journal stores these keys."""

    readings: list[int]  # Of the monotonic clock, in nanoseconds.
    deliveries: list[tuple[int, list[int]]]  # A turn of the event loop, and the ids answered in it.
    turns: int
    overflowed: NotRequired[bool]


class ErrorInfo(TypedDict):
    type: str
    message: str
    line: int | None
    traceback: str


class CallSite(TypedDict):
    keywords: list[str]
    complete: bool  # No `**mapping` adds more keywords.
    positional: bool
    caught: bool  # `return_exceptions` may collect its failure.
    unawaited: bool
    awaited_late: bool  # As in `await f()["key"]`.
    id: str | None  # The literal tool id given to `call_tool`.
    keys: list[str]  # The literal keys of the arguments given to `call_tool`.


class Use(TypedDict, total=False):
    """A place where a script names a server, one of its functions, a skill or a built-in."""

    module: str
    function: str
    skill: str
    builtin: str
    line: int
    certain: bool  # It is always reached, and nothing would catch its failure.
    call: CallSite


RealValue = tuple[str | int | float, str]  # Of a placeholder: alone, and inside a longer string.


class Placeholders(TypedDict):
    """What the placeholders in a script and its `args` mean."""

    values: dict[str, RealValue]
    opaque: dict[str, str]  # Those that it may only pass on, each with the reason.


class StopConditions(TypedDict):
    first_line: bool
    breakpoints: dict[tuple[str, int], str]  # The condition, by file and line.
    tools: list[str]
    exceptions: bool
    until: Position | None


class Frame(TypedDict):
    file: str
    line: int
    function: str


class Variable(TypedDict):
    name: str
    type: str
    size: int | None
    text: str


class Task(TypedDict):
    name: str
    state: str
    frame: Frame | None


class Stop(TypedDict):
    reason: str
    detail: str
    stack: list[Frame]
    variables: list[Variable]
    tasks: list[Task]
    sources: dict[str, str]
    position: Position
    previous: Position | None


class Evaluation(TypedDict):
    text: str
    failed: bool
    changed: bool  # The source was a statement.


class Lookup(TypedDict, total=False):
    error: str  # Why the name cannot be imported. No other key comes with it.


class FunctionLookup(Lookup, total=False):
    id: str
    doc: str


class SkillLookup(Lookup, total=False):
    name: str
    path: str
    source: str
    warning: str | None
    values: dict[str, RealValue]  # Of the placeholders in the source.


class Checked(TypedDict):
    passed: bool
    # Those that the script names, by module and name. It spares the guest a query for each.
    functions: dict[str, dict[str, FunctionLookup]]


class Queries(Protocol):
    """The queries: a method's name is the topic, and its keywords are the details.

    Recorded replies are keyed by the topic and the details in this order, so neither may change.
    """

    async def check(self, *, uses: list[Use]) -> Checked: ...
    async def servers(self) -> list[str]: ...
    async def server(self, *, module: str) -> Lookup: ...
    async def functions(self, *, module: str) -> list[str]: ...
    async def function(self, *, module: str, name: str) -> FunctionLookup: ...
    async def skills(self) -> list[str]: ...
    async def skill(self, *, module: str) -> SkillLookup: ...
    async def fill(self, *, folder: str) -> None: ...
    async def copy(self, *, path: str, listing: bool, tree: bool) -> bool: ...
    async def describe(self, *, id: str) -> dict[str, Any]: ...
    async def search(
        self, *, query: str, detail: str, server: str | None, limit: int | None
    ) -> list[dict[str, Any]]: ...


class CheckJob(TypedDict):
    op: Literal["check"]
    filename: str
    code: str
    placeholders: NotRequired[Placeholders | None]


class Compile(TypedDict):
    """The script that a spare guest is about to be given, so that it can compile it meanwhile."""

    op: Literal["compile"]
    filename: str
    code: str


class VariablesJob(TypedDict):
    op: Literal["list_variables"]


class ReplayOptions(TypedDict):
    """The part of a job that differs between a live run and the kinds of replay."""

    check: bool  # Send the `check` query before running.
    start_time_ns: int
    replaying: NotRequired[bool]  # Deliver recorded answers in their recorded order.
    tape: NotRequired[Tape | None]  # Repeat this timing exactly.
    virtual_time: NotRequired[bool]  # Waiting takes no real time.
    recorded_seconds: NotRequired[float | None]  # The recorded run's length, if it was ended early.


class RunJob(ReplayOptions):
    op: Literal["run"]
    filename: str
    code: str
    args: dict[str, Any]
    placeholders: NotRequired[Placeholders | None]
    repl: bool  # The instance will run further jobs.
    seed: str
    stop_conditions: StopConditions | None
    lazy_workspace: NotRequired[bool]  # Send the `copy` query before using a path in it.


class Answer(TypedDict):
    op: Literal["answer"]
    id: int
    value: NotRequired[Any]
    binary: NotRequired[bool]  # The value holds binary blocks, as (data, MIME type) tuples.
    error: NotRequired[tuple[str, str, str]]  # A ToolError's message, tool and kind.
    error_data: NotRequired[Any]  # Its `data`.
    delay: NotRequired[float]  # Seconds that the recorded call took.
    delivery: NotRequired[tuple[int, int] | None]  # Its recorded turn, and place in that turn.
    recording_ended: NotRequired[bool]  # The recorded run ended while it waited for this call.


class Live(TypedDict):
    op: Literal["live"]
    id: int


class Reply(TypedDict):
    """The host's reply to a `query`, or the guest's to `variables` or `evaluate`."""

    op: Literal["reply"]
    id: int
    value: Any


class Signal(TypedDict):
    op: Literal["pause", "interrupt"]


class SetStopConditions(TypedDict):
    op: Literal["set_stop_conditions"]
    stop_conditions: StopConditions | None


class Resume(TypedDict):
    op: Literal["resume"]
    step: Literal["continue", "next", "step", "return"]
    frame: int


class GetVariables(TypedDict):
    op: Literal["variables"]
    id: int
    frame: int


class Evaluate(TypedDict):
    op: Literal["evaluate"]
    id: int
    frame: int
    source: str
    pretty: bool


class Progress(TypedDict, total=False):
    """What a guest may add to a message, to keep the run's record up to date."""

    line: int | None
    tape: Tape  # The part since the previous message.
    files_read: dict[str, list[int] | None]  # Size and modification time, or None if absent.


class Call(Progress):
    op: Literal["call"]
    id: NotRequired[int]  # Added when the call is awaited.
    target: CallTarget
    name: str
    arguments: dict[str, Any]
    form: NotRequired[ResultForm]


class Query(Progress):
    op: Literal["query", "async_query"]
    id: NotRequired[int]
    topic: str
    details: dict[str, Any]


class Cancel(TypedDict):
    op: Literal["cancel"]
    id: int


class Waiting(Progress):
    op: Literal["line", "recording_ended"]


class Stopped(Progress):
    op: Literal["stopped"]
    stop: Stop


class JobResult(Progress):
    op: Literal["result"]
    status: Literal["ok", "error", "rejected", "memory"]
    value: NotRequired[Any]
    uses: NotRequired[list[Use]]  # From a check.
    variables: NotRequired[list[Variable]]  # From `list_variables`.
    error: NotRequired[ErrorInfo]
    wrote_files: NotRequired[bool]


Job = CheckJob | RunJob | VariablesJob
Control = Signal | SetStopConditions | Resume | GetVariables | Evaluate
HostMessage = Job | Answer | Live | Reply | Control
GuestMessage = Call | Query | Cancel | Waiting | Stopped | Reply | JobResult
