"""Reads the signature of a skill's `run()`, and finds the changes that break callers.

Only the header is read, by matching brackets: the host's Python may not know the script's syntax.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

_HEADER = re.compile(r"^(async[ \t]+)?def[ \t]+run\b[ \t]*(?:\[[^\n]*?\])?\(", re.MULTILINE)
STRING = (
    r'"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\''
    r'|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
)
_TOKEN = re.compile(rf"#[^\n]*|{STRING}|\s+|.", re.DOTALL)
_PARAMETER = re.compile(r"(\*{0,2})\s*(\w+)\s*(?::\s*([^=]+?))?\s*(?:=\s*(.+))?", re.DOTALL)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str = ""
    default: str | None = None  # As source.
    position: int | None = None  # None where it can only be named.


@dataclass(frozen=True)
class Signature:
    text: str  # `(*, limit: int = 5) -> list`
    parameters: tuple[Parameter, ...]
    returns: str
    is_async: bool
    open_ended: bool  # It has `**more`.

    def takes(self, keywords: Collection[str]) -> bool:
        """Return whether `run()` can be called with exactly these keywords."""
        known = self.open_ended or {*keywords} <= {p.name for p in self.parameters}
        return known and all(p.name in keywords for p in self.parameters if p.default is None)


def read(source: str) -> Signature | None:
    header = None
    for token in re.finditer(rf"#[^\n]*|(?s:{STRING})|(?m:^(?=async|def))", source):
        header = (not token[0] and _HEADER.match(source, token.start())) or header
    if not header:
        return None
    pieces, returns = _split(source, header.end())
    parameters: list[Parameter] = []
    by_name = open_ended = False
    for piece in pieces:
        by_name = by_name or piece.startswith("*")
        open_ended = piece.startswith("**")
        if (match := _PARAMETER.fullmatch(piece)) and not match[1]:
            position = None if by_name else len(parameters)
            parameters.append(Parameter(match[2], match[3] or "", match[4], position))
    text = f"({', '.join(pieces)})" + (f" -> {returns}" if returns else "")
    return Signature(text, tuple(parameters), returns, bool(header[1]), open_ended)


def _split(source: str, start: int) -> tuple[list[str], str]:
    """Return the parameters that begin at `start`, and the return annotation."""
    pieces, depth = [""], 1
    for match in _TOKEN.finditer(source, start):
        token = match[0]
        depth += (token in "([{") - (token in ")]}")
        closed = depth == 0 and token == ")"
        if depth <= 0 and token == ":":
            break
        if closed or (depth == 1 and token == "," and not pieces[-1].lstrip().startswith("->")):
            pieces.append("")
        elif token[0] != "#":
            pieces[-1] += " " if token.isspace() else token
    *parameters, returns = (piece.strip() for piece in pieces)
    return [piece for piece in parameters if piece], returns.removeprefix("->").strip()


def breaking_changes(old: Signature | None, new: Signature | None) -> list[str]:
    """List the reasons why a call that fits `old` may fail, or get another type, with `new`."""
    if old is None or new is None:
        return ["run() is gone."] if old else []
    before, after = ({p.name: p for p in run.parameters} for run in (old, new))
    reasons = []
    for name, was in before.items():
        now = after.get(name)
        if now is None:
            reasons += [] if new.open_ended else [f'The parameter "{name}" is gone.']
        elif was.position is not None and now.position != was.position:
            reasons.append(f'The parameter "{name}" has moved.')
        elif was.type and now.type and not _kinds(was.type) <= _kinds(now.type, widened=True):
            reasons.append(f'The parameter "{name}" was {was.type} and is now {now.type}.')
    reasons += [
        f'The parameter "{name}" is now required.'
        for name, now in after.items()
        if now.default is None and (name not in before or before[name].default is not None)
    ]
    if old.open_ended and not new.open_ended:
        reasons.append("run() no longer takes further keywords.")
    if old.is_async != new.is_async:
        reasons.append(f"run() is {'now' if new.is_async else 'no longer'} async.")
    known = {old.returns, new.returns}.isdisjoint({"", "Any", "object"})
    if known and not _kinds(new.returns) <= _kinds(old.returns):
        reasons.append(f"run() returned {old.returns} and now returns {new.returns}.")
    return reasons


def _kinds(annotation: str, *, widened: bool = False) -> set[str]:
    kinds = {kind.strip() for kind in re.sub(r"\[.*?\]+", "", annotation).split("|")}
    if widened and kinds & {"Any", "object"}:
        return kinds | {"str", "int", "float", "bool", "list", "dict", "None"}
    return kinds | {"int"} if widened and "float" in kinds else kinds
