"""Compiles a script as Pyodide would: top-level await and return, and a last expression."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

_VALUE = "<value>"
_BODY = "<module>"
_AWAITS = (ast.Await, ast.AsyncFor, ast.AsyncWith)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)
_AT_START: dict[str, Any] = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


@dataclass(frozen=True)
class Program:
    code: CodeType
    is_async: bool
    is_function: bool

    def start(self, namespace: dict[str, Any]) -> Any:
        """Run the code. Pass its result, awaited if the code is async, to `value`."""
        started = eval(self.code, namespace)
        return namespace.pop(_BODY)() if self.is_function else started

    def value(self, result: Any, namespace: dict[str, Any]) -> Any:
        return result if self.is_function else namespace.pop(_VALUE, None)


def compile_script(tree: ast.Module, source: str, filename: str) -> Program:
    body = list(tree.body)
    returns = "return" in source and _has_return(body)
    last = body[-1] if body else None
    if isinstance(last, ast.Expr) and not _ends_in_semicolon(last, source):
        target = ast.copy_location(ast.Name(_VALUE, ast.Store()), last)
        statement = ast.Return(last.value) if returns else ast.Assign([target], last.value)
        body[-1] = ast.copy_location(statement, last)
    if returns:
        return _as_function(body, source, filename)
    code = _compile(body, filename)
    return Program(code, bool(code.co_flags & inspect.CO_COROUTINE), is_function=False)


def _compile(body: list[ast.stmt], filename: str) -> CodeType:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    code: CodeType = compile(ast.Module(body, []), filename, "exec", flags, dont_inherit=True)
    return code


def _is_block(node: ast.AST) -> bool:
    """Return whether a node is or may hold a statement, and opens no scope of its own."""
    return isinstance(node, _BLOCKS) and not isinstance(node, _SCOPES)


def _has_return(nodes: list[Any]) -> bool:
    for node in reversed(nodes):
        if isinstance(node, ast.Return):
            return True
        if _is_block(node) and _has_return(list(ast.iter_child_nodes(node))):
            return True
    return False


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _top_level(child)


def _ends_in_semicolon(last: ast.Expr, source: str) -> bool:
    """Return whether a semicolon follows the last expression, which discards its value."""
    if ";" not in source or last.end_lineno is None:
        return False
    line = source.split("\n")[last.end_lineno - 1].encode()
    return line[last.end_col_offset :].lstrip().startswith(b";")


class _Hoist(ast.NodeTransformer):
    """Removes or rewrites the statements that a function's body may not contain."""

    def __init__(self) -> None:
        self.imports: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> Any:
        return super().visit(node) if _is_block(node) else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.module != "__future__" and node.names[0].name != "*":
            return node
        self.imports.append(node)
        return ast.copy_location(ast.Pass(), node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.simple = 0  # A plainly annotated name cannot be declared global.
        return node


def _as_function(body: list[ast.stmt], source: str, filename: str) -> Program:
    """Compile the script as the body of a function whose names are all global.

    Turning `return` into an exception instead would roll back a `with` transaction and break
    `TaskGroup`.
    """
    hoist = _Hoist()
    body = [hoist.visit(node) for node in body]
    # Walking expressions takes longer than compiling them, so the source is searched first.
    module = ast.Module(body, [])
    for node in _top_level(module) if "yield" in source else ():
        if isinstance(node, ast.Yield | ast.YieldFrom):
            place = (filename, node.lineno, node.col_offset + 1, None)
            raise SyntaxError("'yield' outside function", place)
    is_async = ("await" in source or "async" in source) and any(
        isinstance(node, _AWAITS) or getattr(node, "is_async", False) for node in _top_level(module)
    )

    def build(statements: list[ast.stmt]) -> CodeType:
        define = ast.AsyncFunctionDef if is_async else ast.FunctionDef
        function = define(_BODY, ast.arguments(), statements, **_AT_START)
        return _compile([*hoist.imports, function], filename)

    code = build(body)
    trial = next(const for const in code.co_consts if isinstance(const, CodeType))
    if names := [*dict.fromkeys(trial.co_varnames + trial.co_cellvars)]:
        code = build([ast.Global(names, **_AT_START), *body])
    return Program(code, is_async, is_function=True)
