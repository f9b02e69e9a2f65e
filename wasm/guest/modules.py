"""The packages `servers` and `skills`, whose contents the host supplies on first use."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from guest import api, channel, frames
from guest.calls import ToolError, request
from guest.placeholders import restore
from workbench.sandbox.protocol import Call, FunctionLookup, Lookup, Queries, SkillLookup

checked: dict[str, dict[str, FunctionLookup]] = {}  # What the current job's check has looked up.
_loading: list[str] = []


class _Package(ModuleType):
    """`servers` or `skills`: an attribute is imported when it is first used."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self.__dir__()
        if name.startswith("__"):
            raise AttributeError(name)
        return importlib.import_module(f"{self.__name__}.{name}")

    def __dir__(self) -> list[str]:
        return channel.query(Queries.servers if self.__name__ == "servers" else Queries.skills)


class _Server(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self.__dir__()
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        module = self.__name__.removeprefix("servers.")
        lookup = checked.get(module, {}).get(name)
        lookup = lookup or channel.query(Queries.function, module=module, name=name)
        if "error" in lookup:
            raise _MissingToolError(lookup["error"])
        function = _tool(module, name, lookup)
        setattr(self, name, function)
        return function

    def __dir__(self) -> list[str]:
        return channel.query(Queries.functions, module=self.__name__.removeprefix("servers."))


class _MissingToolError(AttributeError):
    """An AttributeError with the host's message, to which Python adds no "Did you mean"."""

    __module__ = "builtins"
    __qualname__ = "AttributeError"


def _tool(module: str, name: str, lookup: FunctionLookup) -> Callable[..., Any]:
    path = f"{module}.{name}"

    @inspect.markcoroutinefunction
    def tool(*positional: Any, **keywords: Any) -> Any:
        if positional:
            message = f"{path}() takes keyword arguments only: {path}(name=value)."
            raise ToolError(message, lookup["id"], "invalid")
        call: Call = {"op": "call", "target": "function", "name": path, "arguments": keywords}
        return request(path, call, tool=lookup["id"])

    tool.__name__, tool.__qualname__, tool.__doc__ = name, path, lookup.get("doc")
    return tool


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package not in ("servers", "skills") or "." in inner:
            return None
        topic = Queries.server if package == "servers" else Queries.skill
        is_known = not inner or (package == "servers" and inner in checked)
        lookup: Lookup = {} if is_known else channel.query(topic, module=inner)
        if "error" in lookup:
            raise ImportError(lookup["error"])
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=lookup, is_package=not inner)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if "." not in spec.name:
            return _Package(spec.name)
        return _Server(spec.name) if spec.name.startswith("servers.") else None

    def exec_module(self, module: ModuleType) -> None:
        lookup: SkillLookup = module.__spec__.loader_state if module.__spec__ else {}
        if "source" not in lookup:
            return
        if lookup["warning"]:
            print(f"Warning: {lookup['warning']}")
        frames.register(lookup["path"], lookup["source"])
        bound = {name: getattr(sys.modules["sandbox"], name) for name in api.IMPORTABLE}
        vars(module).update(bound, __file__=lookup["path"], __builtins__=_SKILL_BUILTINS)
        _loading.append(module.__name__)
        try:
            source: str | ast.Module = lookup["source"]
            if values := lookup.get("values"):
                restore(source := ast.parse(source, lookup["path"]), values)
            exec(compile(source, lookup["path"], "exec", dont_inherit=True), vars(module))
        finally:
            _loading.pop()


def _import_in_skill(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> ModuleType:
    """Import, but refuse a cycle of skills. Python would return a half-initialised module."""
    for imported in (name, *(f"{name}.{part}" for part in fromlist or ())):
        if imported in _loading:
            cycle = [*_loading[_loading.index(imported) :], imported]
            path = " -> ".join(part.removeprefix("skills.") for part in cycle)
            raise ImportError(f"Skills import each other in a cycle: {path}. Remove one import.")
    return __import__(name, globals, locals, fromlist, level)


_SKILL_BUILTINS = {**vars(sys.modules["builtins"]), "__import__": _import_in_skill}
