"""Finds what in a script could be a parameter: its constants, and the keys it reads from `args`."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp)
_PARTS = (*_LITERAL, ast.operator, ast.unaryop, ast.Load)


def survey(code: str) -> Json:
    tree = ast.parse(code)
    reads = list(_reads(tree))
    defaults: dict[str, set[str | None]] = {}
    for key, default in reads:
        if key is not None:
            defaults.setdefault(key, set()).add(default)
    return {
        "constants": list(_constants(tree)),
        "keys": {key: _key(values) for key, values in defaults.items()},
        "reads_args": bool(reads),
        "open_ended": any(key is None for key, _ in reads),
    }


def _constants(tree: ast.Module) -> Iterator[Json]:
    stores = Counter(
        n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store
    )
    seen = set()
    for name, value in (pair for node in tree.body for pair in _assigned(node)):
        if name not in seen and (literal := _literal(value)):
            # `total = 0` and `rows = []` are where work starts, not settings.
            empty = literal["source"] in ("[]", "{}", "None")
            likely = name.isupper() or (stores[name] == 1 and not empty)
            yield literal | {"name": name, "line": value.lineno, "likely": likely}
        elif name not in seen and name.isupper() and _is_setting(value):
            literal = {"source": ast.unparse(value), "type": "object", "likely": False}
            yield literal | {"name": name, "line": value.lineno}
        seen.add(name)


def _assigned(node: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            yield name, value
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if not any(
            isinstance(part, ast.Starred) for part in (*targets, *values)
        ):
            for target, value in zip(targets, values, strict=False):
                if isinstance(target, ast.Name):
                    yield target.id, value


def _is_setting(value: ast.expr) -> bool:
    """Accept a value such as `timedelta(days=7)`, but none that awaits or reads `args`."""
    return not any(isinstance(node, ast.Await) or _is_args(node) for node in ast.walk(value))


def _literal(node: ast.expr) -> Json | None:
    if not all(isinstance(part, _PARTS) for part in ast.walk(node)):
        return None
    value = eval(compile(ast.Expression(node), "<constant>", "eval"))
    source = ast.unparse(node)
    if isinstance(node, ast.Constant) and source[0] == "'" and not {'"', "'"} & set(str(value)):
        source = f'"{source[1:-1]}"'
    return {"source": source, "type": "None" if value is None else type(value).__name__}


def _key(defaults: set[str | None]) -> Json:
    """Describe a key of `args`. It has a default only if every read is `.get` with the same one."""
    [only] = defaults if len(defaults) == 1 else [None]
    default = _literal(ast.parse(only, mode="eval").body) if only else None
    return {"optional": defaults != {None}, "default": default}


def _reads(node: ast.AST) -> Iterator[tuple[str | None, str | None]]:
    """Yield each read of `args`: its key if that is a literal, and its default if it has one."""
    match node:
        case ast.Subscript(value=target, slice=ast.Constant(str(key))) if _is_args(target):
            if isinstance(node.ctx, ast.Load):
                yield key, None
            else:
                yield None, None
            return
        case ast.Call(ast.Attribute(of, "get"), [ast.Constant(str(key)), *rest]) if _is_args(of):
            yield key, ast.unparse(rest[0]) if rest else "None"
            children: list[ast.AST] = [*rest]
        case ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [of]) if _is_args(of):
            yield key, "absent"
            return
        case ast.alias("args", str()):
            yield None, None
            return
        case _ if _is_args(node):
            yield None, None
            return
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() if any(
            isinstance(part, ast.arg) and part.arg == "args" for part in ast.walk(node.args)
        ):
            children = [node.args]
        case _:
            children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _reads(child)


def _is_args(node: ast.AST) -> bool:
    match node:
        case ast.Name("args", ast.Load()) | ast.Attribute(ast.Name("sandbox"), "args"):
            return True
    return False
