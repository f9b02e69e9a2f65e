"""What a debugger sees of a paused script: variables, and the value of an expression."""

import builtins
import contextlib
import io
import itertools
import pprint
import reprlib
import traceback
from collections.abc import Iterator, Sized
from types import FrameType, ModuleType
from typing import Any

from guest import api, calls
from guest.channel import Message
from guest.clock import clock

_ARGUMENTS = "__arguments__"
_MOST_VARIABLES = 300
_MOST_CHARACTERS = 20_000


class _Repr(reprlib.Repr):
    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        """In the dict's own order, where reprlib would sort its keys."""
        if x and level <= 0:
            return "{...}"
        pairs = [
            f"{self.repr1(key, level - 1)}: {self.repr1(it, level - 1)}"
            for key, it in itertools.islice(x.items(), self.maxdict)
        ]
        return "{" + ", ".join(pairs + ["..."] * (len(x) > self.maxdict)) + "}"


_brief = _Repr(maxlevel=3, maxlist=5, maxdict=6, maxstring=120, maxother=120)
_ample = _Repr(
    maxlevel=6, maxlist=50, maxtuple=50, maxset=50, maxdict=50, maxstring=4000, maxother=4000
)


@contextlib.contextmanager
def unseen() -> Iterator[io.StringIO]:
    """Keep what the debugger runs out of the script's output, recording and calls."""
    printed = io.StringIO()
    calls.refusal = "A tool cannot be called from the debugger."
    try:
        with (
            clock.untaped(),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
        ):
            yield printed
    finally:
        calls.refusal = None


@contextlib.contextmanager
def about_to_send(arguments: Any) -> Iterator[None]:
    """At a stop before a tool, its arguments are a variable of every frame."""
    vars(builtins)[_ARGUMENTS] = arguments
    try:
        yield
    finally:
        vars(builtins).pop(_ARGUMENTS, None)


def variables(frame: FrameType) -> list[Message]:
    shown = [
        (name, value)
        for name, value in frame.f_locals.items()
        if name.isidentifier()
        and not name.startswith("__")
        and not isinstance(value, ModuleType)
        and not (name in api.IMPORTABLE and api.IMPORTABLE[name] is value)
    ]
    if (arguments := vars(builtins).get(_ARGUMENTS)) is not None:
        shown.insert(0, (_ARGUMENTS, arguments))
    with unseen():
        return [_variable(name, value) for name, value in shown[:_MOST_VARIABLES]]


def _variable(name: str, value: Any) -> Message:
    kind = type(value).__name__
    try:
        size = len(value) if isinstance(value, Sized) else None
        return {"name": name, "type": kind, "size": size, "text": _brief.repr(value)[:400]}
    except Exception:
        return {"name": name, "type": kind, "size": None, "text": f"<{kind} object>"}


def evaluate(source: str, frame: FrameType, *, pretty: bool) -> Message:
    """An expression's value, or a statement's effect, with whatever it printed."""
    changed = failed = False
    with unseen() as printed:
        try:
            try:
                code = compile(source.strip(), "<debugger>", "eval")
            except SyntaxError:
                code, changed = compile(source.strip(), "<debugger>", "exec"), True
            value = eval(code, frame.f_globals, frame.f_locals)
            if not changed:
                print(pprint.pformat(value, sort_dicts=False) if pretty else _shown(value))
        except BaseException as error:
            failed = True
            print(traceback.format_exception_only(error)[-1], end="")
    text = printed.getvalue().removesuffix("\n")
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + "..."
    return {"text": text, "failed": failed, "changed": changed}


def _shown(value: Any) -> str:
    """The true repr where it is short; reprlib reorders sets, and cuts what it does not know."""
    short = _ample.repr(value)
    return short if "..." in short else repr(value)
