"""The views, by name. Each is imported only when it is needed."""

import importlib

from workbench.tui.view import View

VIEWS = ("tools", "script", "runs", "skills", "audit")


def view_class(name: str) -> type[View]:
    module = importlib.import_module(f"workbench.tui.{name}.view")
    found: type[View] = getattr(module, f"{name.capitalize()}View")
    return found


def declare_all() -> None:
    """Import every part that has keys, which declares its actions."""
    for name in VIEWS:
        view_class(name)
    for part in ("approvals.banner", "debug.panel", "widgets.calls_table"):
        importlib.import_module(f"workbench.tui.{part}")
