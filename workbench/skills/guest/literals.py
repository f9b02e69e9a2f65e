"""Finds the arguments of each call, as far as the code spells them out."""

import ast
from typing import Any

Json = dict[str, Any]


def calls(code: str, unknown: str) -> list[Json]:
    """`unknown` stands for a value that is computed, and as a key for keys that are."""
    nodes = list(ast.walk(ast.parse(code)))
    imported = {it.asname: it.name for it in nodes if isinstance(it, ast.alias)}
    found = []
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                name = imported.get(name, name) if isinstance(node.func, ast.Name) else name
                given = {it.arg or unknown: _value(it.value, unknown) for it in node.keywords}
                if name == "call_tool":
                    name, given = _by_id(node, given, unknown)
                owner = ast.unparse(node.func).split(".")[-2:][0]
                about = {"line": node.func.lineno, "owner": imported.get(owner, owner)}
                found.append(about | {"name": name, "arguments": given, "by_name": not node.args})
    return found


def _by_id(call: ast.Call, named: Json, unknown: str) -> tuple[str, Json]:
    values = [_value(it, unknown) for it in call.args]
    named = dict(zip(("id", "arguments"), values, strict=False)) | named
    given = named.get("arguments", unknown if unknown in named else None) or {}
    return str(named.get("id")), given if isinstance(given, dict) else {unknown: unknown}


def _value(node: ast.expr, unknown: str) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_value(it, unknown) for it in items]
        case ast.ListComp(item):
            return [_value(item, unknown), unknown]
        case ast.Dict(keys, values):
            names = [_value(it, unknown) if it else unknown for it in keys]
            return {
                str(name): unknown if name == unknown else _value(value, unknown)
                for name, value in zip(names, values, strict=True)
            }
        case ast.Call(ast.Name("dict"), [], keywords):
            return {it.arg or unknown: _value(it.value, unknown) for it in keywords}
    return unknown
