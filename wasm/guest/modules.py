"""The packages `servers` and `skills`, filled in from the host as a script reaches for them."""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from guest import channel, frames
from guest.calls import ToolError, request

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
        names: list[str] = channel.ask(self.__name__)
        return names


class _Server(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self.__dir__()
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        module = self.__name__.removeprefix("servers.")
        found = channel.ask("function", module=module, name=name)
        if "error" in found:
            raise _Missing(found["error"])
        function = _tool(module, name, found)
        setattr(self, name, function)
        return function

    def __dir__(self) -> list[str]:
        names: list[str] = channel.ask("functions", module=self.__name__.removeprefix("servers."))
        return names


class _Missing(AttributeError):
    """The host has said what is wrong, so Python need not add a guess."""

    __module__ = "builtins"
    __qualname__ = "AttributeError"


def _tool(module: str, name: str, found: dict[str, Any]) -> Callable[..., Any]:
    path = f"{module}.{name}"

    @inspect.markcoroutinefunction
    def tool(*positional: Any, **keywords: Any) -> Any:
        if positional:
            message = f"{path}() takes keyword arguments only: {path}(name=value)."
            raise ToolError(message, found["id"], "invalid")
        call = {"op": "call", "target": "function", "name": path, "arguments": keywords}
        return request(path, call, tool=found["id"])

    tool.__name__, tool.__qualname__, tool.__doc__ = name, path, found.get("doc")
    return tool


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package not in ("servers", "skills") or "." in inner:
            return None
        found = channel.ask(package.removesuffix("s"), module=inner) if inner else {}
        if "error" in found:
            raise ImportError(found["error"])
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=found, is_package=not inner)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if "." not in spec.name:
            return _Package(spec.name)
        return _Server(spec.name) if spec.name.startswith("servers.") else None

    def exec_module(self, module: ModuleType) -> None:
        found = module.__spec__.loader_state if module.__spec__ else {}
        if "source" not in found:
            return
        if found["warning"]:
            print(f"Warning: {found['warning']}")
        frames.register(found["path"], found["source"])
        bound = {name: it for name, it in vars(sys.modules["sandbox"]).items() if name[0] != "_"}
        vars(module).update(bound, __file__=found["path"], __builtins__=_SKILL_BUILTINS)
        del vars(module)["args"]
        _loading.append(module.__name__)
        try:
            exec(compile(found["source"], found["path"], "exec", dont_inherit=True), vars(module))
        finally:
            _loading.pop()


def _import_in_skill(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> ModuleType:
    """Python would hand back a half-made module, which fails later and obscurely."""
    for wanted in (name, *(f"{name}.{it}" for it in fromlist or ())):
        if wanted in _loading:
            circle = [*_loading[_loading.index(wanted) :], wanted]
            path = " -> ".join(it.removeprefix("skills.") for it in circle)
            raise ImportError(f"Skills import each other in a cycle: {path}. Remove one import.")
    return __import__(name, globals, locals, fromlist, level)


_SKILL_BUILTINS = {**vars(sys.modules["builtins"]), "__import__": _import_in_skill}
