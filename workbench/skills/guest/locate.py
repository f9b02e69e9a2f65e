"""Finds where a debugger should first stop in a skill."""

import ast


def first_line(code: str) -> int | None:
    """Return the line of run()'s first statement, or None if the code has none or is faulty."""
    try:
        body = ast.parse(code).body
    except SyntaxError:
        return None
    for node in reversed(body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "run":
            statements = node.body[1:] if ast.get_docstring(node) else node.body
            declarations = (ast.Global, ast.Nonlocal)
            lines = (part.lineno for part in statements if not isinstance(part, declarations))
            return next(lines, None)
    return None
