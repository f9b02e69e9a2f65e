"""Finds how a script uses servers, tools and skills, for the host to check against its catalog.

The host's Python may be too old to parse a script, so the guest does it.
"""

import ast
import re
from collections import Counter
from typing import Any

from guest import api
from workbench.sandbox.protocol import CallSite, Use

_ASYNC_NAMES = [function.__name__ for function in api.FUNCTIONS]
_MAY_HAVE_USES = re.compile("|".join(["servers", "skills", *_ASYNC_NAMES]))
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BRANCHES = (ast.If, ast.IfExp, ast.While, ast.BoolOp, ast.Match, ast.Lambda, ast.Assert)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_NAMELESS = frozenset({ast.Load, ast.Store, ast.Constant})
_COROUTINE_METHODS = frozenset({"close", "send", "throw", "__await__"})


def find_uses(tree: ast.Module, source: str, namespace: dict[str, Any]) -> list[Use]:
    """`namespace` is what the script starts with, which earlier REPL entries may have changed."""
    return _UseFinder(tree, namespace).uses() if _MAY_HAVE_USES.search(source) else []


class _UseFinder:
    def __init__(self, tree: ast.Module, namespace: dict[str, Any]) -> None:
        self._nodes: list[ast.AST] = [tree]
        self._parent: dict[ast.AST, ast.AST] = {}
        for node in self._nodes:  # In the order of `ast.walk`, which is slower.
            for child in _children(node):
                self._nodes.append(child)
                self._parent[child] = node
        self._loads: dict[str, list[ast.Name]] = {}
        self._bindings: Counter[str] = Counter()
        self._paths: dict[str, tuple[str, ...]] = {}
        self._first_exits: dict[ast.AST, int] = {}
        self._reached: dict[ast.AST, bool] = {}
        self._collects_errors = self._imports_unknown_names = False
        for node in self._nodes:
            self._note(node)
        # A name that is bound twice may be anything.
        self._paths = {k: path for k, path in self._paths.items() if self._bindings[k] == 1}
        for name in _ASYNC_NAMES:
            rebound = self._bindings[name] or namespace.get(name) is not api.BOUND[name]
            if not rebound and not self._imports_unknown_names:
                self._paths[name] = ("sandbox", name)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(ctx=ast.Load()):
                self._loads.setdefault(node.id, []).append(node)
            case ast.Name(id=name) | ast.arg(arg=name):
                self._bindings[name] += 1
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                self._imports_unknown_names |= node.module not in ("sandbox", "servers", "skills")
            case ast.Import() | ast.ImportFrom():
                for name, bound, _ in _imports(node):
                    self._bindings[name] += self._paths.get(name) != bound
                    self._paths[name] = bound
            case ast.keyword(arg="return_exceptions"):
                self._collects_errors = True
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                self._note_exit(node)
            case ast.Call(func=ast.Name(id="exit" | "quit") | ast.Attribute(attr="exit")):
                self._note_exit(node)
            case _ if isinstance(named := getattr(node, "name", None), str):
                self._bindings[named] += not isinstance(node, ast.alias)

    def _note_exit(self, node: ast.stmt | ast.expr) -> None:
        ends = _LOOPS if isinstance(node, ast.Break | ast.Continue) else (*_FUNCTIONS, ast.Module)
        scope: ast.AST = node
        while not isinstance(scope, ends) and scope in self._parent:
            scope = self._parent[scope]
        line = node.end_lineno or node.lineno
        self._first_exits[scope] = min(line, self._first_exits.get(scope, line))

    def uses(self) -> list[Use]:
        uses = []
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                uses += [self._use(node, path) for _, _, path in _imports(node)]
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                path = self._path(node)
                if path and (isinstance(node, ast.Attribute) or self._call_of(node)):
                    uses.append(self._use(node, path))
        return sorted(filter(None, uses), key=lambda use: use["line"])

    def _path(self, node: ast.expr) -> tuple[str, ...]:
        if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            base = self._path(node.value)
            return (*base, node.attr) if base else ()
        return self._paths.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _call_of(self, node: ast.AST) -> ast.Call | None:
        parent = self._parent[node]
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def _use(self, node: ast.stmt | ast.expr, path: tuple[str, ...]) -> Use:
        use: Use
        match path:
            case ("servers", module):
                use = {"module": module}
            case ("servers", module, function):
                use = {"module": module, "function": function}
            case ("skills", module):
                use = {"skill": module}
            case ("sandbox", name) if name in _ASYNC_NAMES:
                use = {"builtin": name}
            case _:
                return {}
        use |= {"line": node.lineno, "certain": self._certain(node)}
        if call := self._call_of(node):
            use["call"] = self._describe(call)
        return use

    def _describe(self, call: ast.Call) -> CallSite:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        first = call.args[0] if call.args else named.get("id")
        second = call.args[1] if len(call.args) > 1 else named.get("arguments")
        keys = second.keys if isinstance(second, ast.Dict) else []
        return {
            "keywords": [name for name in named if name],
            "complete": None not in named,
            "positional": any(not isinstance(arg, ast.Starred) for arg in call.args),
            "caught": self._collects_errors and not isinstance(self._parent[call], ast.Await),
            "unawaited": self._unawaited(call),
            "awaited_late": self._awaited_late(call),
            "id": _string_literal(first),
            "keys": [text for key in keys if (text := _string_literal(key))],
        }

    def _unawaited(self, call: ast.Call) -> bool:
        match parent := self._parent[call]:
            case ast.Assign(targets=[ast.Name(id=name)]) if self._bindings[name] == 1:
                return all(self._used_as_result(load) for load in self._loads.get(name, ()))
            case ast.Assign():
                return False
        return isinstance(parent, ast.expr | ast.stmt) and self._used_as_result(call)

    def _awaited_late(self, call: ast.Call) -> bool:
        """Detect `await f()["key"]`, which subscripts the coroutine and awaits the item."""
        node: ast.AST = call
        while isinstance(parent := self._parent[node], ast.Subscript | ast.Attribute | ast.Call):
            if node is not (parent.func if isinstance(parent, ast.Call) else parent.value):
                return False
            node = parent
        return isinstance(parent, ast.Await)

    def _used_as_result(self, node: ast.AST) -> bool:
        """Return whether the value is dropped, or used in a way that no coroutine allows."""
        match parent := self._parent[node]:
            case ast.Expr() | ast.Subscript() | ast.BinOp() | ast.FormattedValue():
                return True
            case ast.Attribute(attr=name):
                return name not in _COROUTINE_METHODS and not name.startswith("cr_")
            case ast.For() | ast.comprehension():
                return parent.iter is node
            case ast.Call(func=ast.Name(id="print" | "len")):
                return True
        return False

    def _certain(self, node: Any) -> bool:
        line = node.lineno
        while parent := self._parent.get(node):
            if self._first_exits.get(parent, line) < line or _guards(parent, node):
                return False
            if isinstance(parent, _FUNCTIONS):
                return self._is_reached(parent)
            node = parent
        return True

    def _is_reached(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        if function not in self._reached:
            self._reached[function] = False  # For a function that calls itself.
            calls = [load for load in self._loads.get(function.name, ()) if self._call_of(load)]
            plain = not function.decorator_list and not self._collects_errors
            self._reached[function] = plain and any(map(self._certain, calls))
        return self._reached[function]


def _children(node: ast.AST) -> list[ast.AST]:
    """Return the nodes directly under a node, except those that can name nothing."""
    found = []
    for field in node._fields:
        value = getattr(node, field)
        found += value if type(value) is list else [value]
    return [item for item in found if isinstance(item, ast.AST) and type(item) not in _NAMELESS]


def _guards(parent: ast.AST, child: ast.AST) -> bool:
    """Return whether the child may be skipped, or its failure caught."""
    match parent:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()])):
            return child in parent.orelse
        case ast.Try() | ast.TryStar():
            return bool(parent.handlers) and child not in parent.finalbody
        case ast.With() | ast.AsyncWith():
            return any("suppress" in ast.unparse(item) for item in parent.items)
        case ast.For(iter=ast.List(elts=[]) | ast.Tuple(elts=[])):
            return True
        case ast.comprehension():
            return child in parent.ifs
    if any(clause.ifs for clause in getattr(parent, "generators", ())):
        return not isinstance(child, ast.comprehension)
    return isinstance(parent, _BRANCHES) and child is not getattr(parent, "test", None)


def _imports(
    node: ast.Import | ast.ImportFrom,
) -> list[tuple[str, tuple[str, ...], tuple[str, ...]]]:
    """Return for each alias: the name bound, the path it stands for, and the path imported."""
    imports = []
    for alias in node.names:
        path = tuple(alias.name.split("."))
        if isinstance(node, ast.Import):
            imports.append((alias.asname or path[0], path if alias.asname else path[:1], path))
        elif alias.name != "*" and not node.level:
            path = (*(node.module or "").split("."), alias.name)
            imports.append((alias.asname or alias.name, path, path))
    return imports


def _string_literal(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
