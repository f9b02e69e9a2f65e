"""Describes an exception with only the user's own frames."""

import linecache
import traceback

from guest import advice, frames
from guest.calls import NeverAwaited, ToolError
from guest.channel import Message


def describe(error: BaseException, hint: str = "") -> Message:
    leaf = error
    while isinstance(leaf, BaseExceptionGroup):
        leaf = leaf.exceptions[0]
    if isinstance(leaf, ModuleNotFoundError) and leaf.name:
        hint = advice.for_module(leaf.name)
    elif isinstance(leaf, ImportError | NotImplementedError):
        hint = _advice_behind(leaf) or hint
    try:
        message = leaf.msg if isinstance(leaf, SyntaxError) else str(leaf)
    except Exception:
        message = "<its __str__ failed>"
    line = _line(leaf) or _line(error)
    summary = traceback.TracebackException.from_exception(error, compact=True)
    _trim(summary)
    if line and not summary.stack and not isinstance(error, SyntaxError):
        text = linecache.getline(frames.script, line)
        summary.stack.append(traceback.FrameSummary(frames.script, line, "<module>", line=text))
    return {
        "type": type(leaf).__qualname__.rpartition(".")[2],
        "message": f"{message.rstrip('.')}. {hint}" if hint else message,
        "line": line,
        "traceback": "".join(summary.format()) + (hint and hint + "\n"),
    }


def _advice_behind(error: BaseException) -> str:
    """Libraries wrap a failed import in an error of their own."""
    for _ in range(5):
        error = error.__context__ or error
        if isinstance(error, ModuleNotFoundError) and error.name:
            return advice.for_module(error.name)
    return ""


def _line(error: BaseException) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == frames.script:
        return error.lineno
    if isinstance(error, ToolError | NeverAwaited) and getattr(error, "line", None):
        return error.line
    steps = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in steps if frame.f_code.co_filename == frames.script]
    return lines[-1] if lines else None


def _trim(summary: traceback.TracebackException) -> None:
    waiting = [summary]
    while waiting:
        each = waiting.pop()
        each.stack[:] = [it for it in each.stack if frames.is_own(it.filename)]
        waiting += [it for it in (each.__cause__, each.__context__) if it]
        waiting += each.exceptions or ()
