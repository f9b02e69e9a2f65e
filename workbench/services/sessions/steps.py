"""Describes a request and its answer as a step: its kind, outcome, tokens and waste."""

from dataclasses import dataclass
from typing import Any

from workbench.catalog.tools.tool import definition_text
from workbench.runs.model.record import CallStatus, RunRecord
from workbench.runs.model.session import Exchange, Step, StepKind, StepStatus, Waste
from workbench.runs.output import timeline
from workbench.services.dispatch import content
from workbench.text import Json, compact, format_size, plural, well_formed
from workbench.tokens.counting import count, count_each

_BY_TOOL = {
    "search_tools": StepKind.SEARCH,
    "run_script": StepKind.SCRIPT,
    "wait_for_run": StepKind.WAIT,
    "save_skill": StepKind.SKILL,
}
_BY_METHOD = {
    "initialize": StepKind.CONNECT,
    "server/discover": StepKind.CONNECT,
    "prompts/get": StepKind.PROMPT,
    "resources/read": StepKind.RESOURCE,
    "skills/get": StepKind.SKILL,
}
_LISTS = {
    "tools": "tool",
    "prompts": "prompt",
    "resources": "resource",
    "resourceTemplates": "template",
    "skills": "skill",
}
_ENVELOPE = ("_meta", "requestState", "inputResponses")
_NAME_LENGTH = 200
# What a model asks for. The agent's client makes the other requests by itself.
_BY_MODEL = set(StepKind) - {StepKind.CONNECT, StepKind.LIST, StepKind.OTHER}


@dataclass(frozen=True)
class Request:
    number: int
    started: float
    method: str
    params: Json

    @property
    def tool(self) -> str:
        name = self.params.get("name") if self.method == "tools/call" else None
        return well_formed(name if isinstance(name, str) else self.method)[:_NAME_LENGTH]

    @property
    def arguments(self) -> Json:
        if self.method == "tools/call" and isinstance(given := self.params.get("arguments"), dict):
            return given
        if self.method == "tools/call" and given is None:
            return {}
        return {name: value for name, value in self.params.items() if name not in _ENVELOPE}

    @property
    def kind(self) -> StepKind:
        if self.method != "tools/call":
            other = StepKind.LIST if self.method.endswith("/list") else StepKind.OTHER
            return _BY_METHOD.get(self.method, other)
        kind = _BY_TOOL.get(self.tool, StepKind.CALL)
        return StepKind.RESUME if kind is StepKind.SCRIPT and self.arguments.get("resume") else kind

    @property
    def is_by_model(self) -> bool:
        """False also where a 2026-07-28 client repeats a request, to answer a question."""
        continues = self.params.get("requestState") or self.params.get("inputResponses")
        return self.kind in _BY_MODEL and not continues


@dataclass(frozen=True)
class Answer:
    result: Json | None  # None if the request was cancelled.
    ms: float
    record: RunRecord | None = None  # Of the request's run, if that has ended.
    found: int | None = None
    cut: bool = False
    goes_on: bool = False  # The run has outlived the request.


class Describer:
    """Describes one session's steps. It keeps their totals, and notices repetitions."""

    def __init__(self) -> None:
        self.steps = self.tokens = self.wasteful = 0
        self._unanswered: dict[int, Step] = {}  # As they were counted.
        self._first: dict[int, int] = {}  # A step's number, by the hash of what it asked for.

    def describe(self, request: Request, answer: Answer | None, run: str | None) -> Exchange:
        """Describe a request, with no answer while it is under way. It may be called again."""
        kind, tool, arguments = request.kind, request.tool, request.arguments
        by_model = request.is_by_model
        repeats = self._repeats(request.number, kind, tool, arguments) if by_model else None
        again = Waste.RESENT if kind is StepKind.SCRIPT else Waste.REPEATED
        waste = again if repeats else Waste.NONE
        result = answer.result if answer else None
        if answer and answer.found == 0:
            waste |= Waste.EMPTY
        if answer and (answer.cut or (tool != request.method and _was_cut(answer.record))):
            waste |= Waste.CUT
        subject = well_formed(timeline.subject_of(kind, tool, arguments))
        method = well_formed(request.method)[:_NAME_LENGTH]
        known = request.number, request.started, method, tool, kind, subject, _status(answer)
        result = None if result is None else _without_binary(result)
        step = Step(
            *known,
            outcome=_outcome(kind, answer) if answer else "",
            ms=round(answer.ms, 1) if answer else 0,
            written=count(compact(arguments)) if by_model else 0,
            read=_tokens_read(Exchange(Step(*known), arguments, result)),
            run=run,
            waste=waste,
            repeats=repeats,
        )
        self._count(step)
        return Exchange(step, arguments, result)

    def _count(self, step: Step) -> None:
        before = self._unanswered.pop(step.number, None)
        self.steps = max(self.steps, step.number)
        self.tokens += step.tokens - (before.tokens if before else 0)
        self.wasteful += bool(step.waste) - bool(before and before.waste)
        if step.status is StepStatus.RUNNING:
            self._unanswered[step.number] = step

    def _repeats(self, number: int, kind: StepKind, tool: str, arguments: Json) -> int | None:
        if kind in (StepKind.WAIT, StepKind.RESUME):
            return None
        asked: Any = tool, arguments
        if kind is StepKind.SCRIPT:
            asked = str(arguments.get("code")).strip(), arguments.get("args") or {}
        elif tool == "call_tool":  # The same as a call of that tool as a direct one.
            asked = arguments.get("name"), arguments.get("arguments") or {}
        first = self._first.setdefault(hash(_canonical(asked)), number)
        return None if first == number else first


def _canonical(value: Any) -> Any:
    """Return a JSON value in a hashable form, in which the order of keys does not count."""
    if isinstance(value, dict):
        return frozenset((key, _canonical(item)) for key, item in value.items())
    return tuple(map(_canonical, value)) if isinstance(value, list | tuple) else repr(value)


def _was_cut(record: RunRecord | None) -> bool:
    return record is not None and record.tokens.cut


def _status(answer: Answer | None) -> StepStatus:
    if answer is None:
        return StepStatus.RUNNING
    if answer.result is None:
        return StepStatus.CANCELLED
    failed = "error" in answer.result or answer.result.get("isError")
    return StepStatus.ERROR if failed else StepStatus.OK


def _is_question(result: Json) -> bool:
    return result.get("resultType") == "input_required"


def _outcome(kind: StepKind, answer: Answer) -> str:
    """Say what came of a request, if there is more to say than its status."""
    if (result := answer.result) is None:
        return ""
    if _is_question(result):
        return "asks the user"
    if record := answer.record:
        denied = sum(call.status is CallStatus.DENIED for call in record.calls)
        if denied and kind is StepKind.CALL:
            return "denied"
        line = [f"line {record.error.line}"] if record.error and record.error.line else []
        return ", ".join([record.status, *line, *[f"{denied:,} denied"] * bool(denied)])
    if answer.found is not None:
        return f"{answer.found:,} found" if answer.found else "nothing found"
    if kind is StepKind.LIST:
        return "".join(plural(len(result[key]), _LISTS[key]) for key in _LISTS if key in result)
    return "goes on" if answer.goes_on else ""


def _tokens_read(exchange: Exchange) -> int:
    """Count what reaches a model of an answer: not the protocol's own fields, nor binary data."""
    step, result = exchange.step, exchange.result
    if result is None or _is_question(result) or step.kind is StepKind.OTHER:
        return 0
    if "error" in result:
        return count(result["error"]["message"])
    if step.kind is StepKind.CONNECT:
        return count(result.get("instructions", ""))
    if step.method == "tools/list":
        return sum(count_each(map(definition_text, result["tools"])))
    if step.kind is StepKind.LIST:
        return sum(count_each(compact(entry) for key in _LISTS for entry in result.get(key, ())))
    if "structuredContent" in result:
        return count(content.readable(content.as_reply(result)))
    return count(timeline.answer_text(exchange))


def _without_binary(result: Json) -> Json:
    """Return a result with a size in place of each image, sound or blob. Its run has the data."""

    def sized(block: Json) -> Json:
        for inner in ("resource", "content"):
            if isinstance(block.get(inner), dict):
                return block | {inner: sized(block[inner])}
        key = "data" if block.get("type") in ("image", "audio") else "blob"
        data = block.get(key)
        size = isinstance(data, str) and format_size(len(data.rstrip("=")) * 3 // 4)
        return block | {key: f"[{size}]"} if size else block

    lists = (key for key in ("content", "contents", "messages") if key in result)
    return result | {key: [sized(block) for block in result[key]] for key in lists}
