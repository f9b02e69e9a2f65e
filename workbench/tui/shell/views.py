"""The views, by name. Each is imported only when it is needed."""

import importlib

from workbench.tui.view import View

VIEWS = ("tools", "script", "runs", "skills", "audit")


def view_class(name: str) -> type[View]:
    module = importlib.import_module(f"workbench.tui.{name}.view")
    found: type[View] = getattr(module, f"{name.capitalize()}View")
    return found
