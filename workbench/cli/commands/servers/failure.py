"""Tells the user why a server failed, for the commands that start one."""

from workbench.cli.shared.console import notice
from workbench.core import Workbench
from workbench.servers.model import ServerState

_LOG_LINES = 10


def report_failure(bench: Workbench, state: ServerState) -> None:
    """Print why a server cannot be used, and the end of what it wrote."""
    notice(f"{state.name}: {state.status}. {state.error or ''}".rstrip())
    if lines := bench.servers.last_output(state.name)[-_LOG_LINES:]:
        notice("\n  ".join(["The end of its log:", *lines]))
