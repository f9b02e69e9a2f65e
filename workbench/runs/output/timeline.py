"""Puts a session's steps in words, the same on every screen, and writes a timeline as Markdown."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.runs.model.record import timestamp, title_of
from workbench.runs.model.session import Exchange, Session, Step, StepKind, StepStatus, Waste
from workbench.text import Json, compact, plural, visible

_SUBJECT_LENGTH = 200
_PUNCTUATION = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")


def subject_of(kind: StepKind, tool: str, arguments: Json) -> str:
    """Return what a request asked for, in a line. The arguments may be of any shape."""

    def text(name: str) -> str:
        value = arguments.get(name)
        return "" if value is None else value if isinstance(value, str) else compact(value)

    match kind:
        case StepKind.SEARCH:
            words = [text("query") and f'"{text("query")}"']
            words += [f"{name}={text(name)}" for name in ("server", "detail") if text(name)]
        case StepKind.SCRIPT | StepKind.RESUME:
            words = [title_of(text("code"))]
        case StepKind.CALL if tool == "call_tool":
            words = [text("name"), text("arguments")]
        case StepKind.CALL:
            words = [tool, compact(arguments) if arguments else ""]
        case StepKind.LIST:
            words = [tool.removesuffix("/list")]
        case StepKind.CONNECT:
            words = []
        case StepKind.WAIT:
            words = [text("run_id")]
        case _:
            words = [text("name") or text("uri") or tool]
    return " ".join(" ".join(words)[:_SUBJECT_LENGTH].split())


def outcome(step: Step) -> str:
    return step.outcome or step.status


def waste(step: Step) -> str:
    """Name the step's waste. That a search was empty is already its outcome."""
    words = {
        Waste.CUT: "cut",
        Waste.RESENT: f"resends {step.repeats}",
        Waste.REPEATED: f"repeats {step.repeats}",
    }
    return ", ".join(text for kind, text in words.items() if kind in step.waste)


def outcome_with_waste(step: Step) -> str:
    return ", ".join(filter(None, [outcome(step), waste(step)]))


def answer_text(exchange: Exchange) -> str:
    """Return the text of a tool's result, a prompt or a resource, and any other answer as JSON."""
    if (result := exchange.result) is None:
        return ""
    blocks: Any = None
    if exchange.step.method == "tools/call":
        blocks = result.get("content")
    elif exchange.step.method == "resources/read":
        blocks = result.get("contents")
    elif exchange.step.method == "prompts/get":
        blocks = [message["content"] for message in result.get("messages", ())]
    if not blocks:
        return compact(result.get("structuredContent", result))
    return "\n".join(block["text"] if "text" in block else compact(block) for block in blocks)


def request_parts(exchange: Exchange) -> Iterator[tuple[str, str]]:
    """Yield a request as texts with their languages: a script's code, then the other arguments."""
    arguments = dict(exchange.arguments)
    is_script = exchange.step.kind in (StepKind.SCRIPT, StepKind.RESUME)
    if is_script and isinstance(arguments.get("code"), str):
        yield arguments.pop("code").rstrip("\n"), "python"
    if arguments:
        yield json.dumps(arguments, ensure_ascii=False), "json"


def to_json(exchange: Exchange) -> Json:
    step = exchange.step
    return vars(step) | {
        "started": timestamp(step.started),
        "tokens": step.tokens,
        "waste": [str(kind.name).lower() for kind in step.waste],
        "arguments": exchange.arguments,
        "answer": answer_text(exchange),
        "result": exchange.result,
    }


def clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(seconds))


def period(session: Session) -> str:
    """Return when a session took place, as in "17:10 to 17:12". Only today has no date."""
    start, end = time.localtime(session.started), time.localtime(session.updated)
    first = time.strftime("%H:%M" if start[:3] == time.localtime()[:3] else "%d %b %H:%M", start)
    last = time.strftime("%H:%M" if end[:3] == start[:3] else "%d %b %H:%M", end)
    return f"since {first}" if session.live else f"{first} to {last}"


def totals(session: Session) -> str:
    figures = [plural(session.steps, "request"), plural(session.tokens, "token")]
    return ", ".join(figures + [f"{session.wasteful:,} marked as waste"] * bool(session.wasteful))


def heading(step: Step) -> str:
    parts = [f"{step.number}. {step.tool}: {outcome_with_waste(step)}"]
    if step.status is not StepStatus.RUNNING:
        parts.append(f"{plural(step.written, 'token')} written, {step.read:,} read")
    return "; ".join(parts + [f"run {step.run}"] * bool(step.run))


def markdown(session: Session, exchanges: Sequence[Exchange]) -> str:
    """Write a timeline for a bug report: a table of the steps, then each one's content."""
    lines = [
        f"# Session {session.id} of {_escaped(session.agent)}",
        "",
        f"- Started: {timestamp(session.started)}",
        f"- Client: {_escaped(session.client) or 'unnamed'}",
        f"- Protocol: {_escaped(session.protocol)}, over {session.transport}",
        f"- In all: {totals(session)}",
        "",
        "| Step | Time | Kind | Request | Outcome | Tokens |",
        "|--:|---|---|---|---|--:|",
    ]
    for step in (exchange.step for exchange in exchanges):
        words = map(_escaped, (step.subject, outcome_with_waste(step)))
        cells = [step.number, f"+{step.started - session.started:.1f} s", step.kind, *words]
        lines.append(f"| {' | '.join(map(str, cells))} | {step.tokens:,} |")
    for exchange in exchanges:
        lines += ["", f"## {_escaped(heading(exchange.step))}"]
        for text, language in request_parts(exchange):
            lines += ["", _fenced(text, language)]
        if exchange.result is not None:
            lines += ["", "Answer:", "", _fenced(answer_text(exchange), "text")]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", visible(" ".join(text.split())))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text)}\n{fence}"
