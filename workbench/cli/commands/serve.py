"""`serve`: runs the MCP gateway."""

import asyncio
import gc
import math
import os
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from workbench.cli.shared.console import notice
from workbench.cli.shared.options import common_options
from workbench.cli.shared.run_options import dry_run_option, privacy_option
from workbench.cli.shared.session import with_workbench
from workbench.core import Workbench
from workbench.errors import WorkbenchError
from workbench.project.folders import Project
from workbench.project.options import Options
from workbench.project.settings.model import PrivacyMode
from workbench.system import tune_heap
from workbench.tokens import counting

_TOKEN = "MCP_WORKBENCH_TOKEN"


@click.command("serve")
@click.option(
    "--http",
    "port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"Serve Streamable HTTP on loopback, with the bearer token in {_TOKEN} or a new one.",
)
@click.option("--token-ttl", type=float, metavar="SECONDS", help="Let the token expire.")
@click.option(
    "--direct",
    multiple=True,
    metavar="GLOB",
    help="Also list the tools whose ids match as the gateway's own. Repeatable.",
)
@click.option(
    "--answer-within",
    type=float,
    metavar="SECONDS",
    help="Answer by then. A longer run goes on, and the tool wait_for_run collects it.",
)
@privacy_option
@dry_run_option
@common_options
def command(
    options: Options,
    port: int | None,
    token_ttl: float | None,
    direct: tuple[str, ...],
    answer_within: float | None,
    privacy: PrivacyMode | None,
    dry_run: bool,
) -> None:
    """Run the MCP gateway for agents, on stdio or HTTP."""
    if os.environ.get("MCP_WORKBENCH_CHILD") == "1":
        raise WorkbenchError(
            "The gateway cannot be one of mcp-workbench's own servers. "
            "Remove this entry from the config."
        )
    if token_ttl is not None and (port is None or not token_ttl > 0):
        raise click.UsageError("--token-ttl goes with --http, and takes a number above zero.")
    if answer_within is not None and not 0 < answer_within < math.inf:
        raise click.UsageError("--answer-within takes a number of seconds above zero.")
    agent = options.agent or "agent"
    as_agent = replace(options, agent=agent, demo_if_empty=False, privacy=privacy)
    if options.project is None and (project := _agents_project(options.agent)):
        as_agent = replace(as_agent, project=project.root)

    async def work(bench: Workbench) -> None:
        gc.disable()  # The imports make no garbage, and collecting takes a tenth of their time.
        from workbench.gateway import server, stdio  # noqa: F401

        gc.freeze()
        gc.enable()
        if port is not None:
            await serve_bench(bench, _http_transport(port, token_ttl or math.inf))
        elif as_agent.project is None and bench.project.is_default:
            from workbench.gateway import client_root

            await client_root.serve(bench, serve_bench, notice)
        else:
            await serve_bench(bench, stdio.serve)

    async def serve_bench(bench: Workbench, serve: Callable[[Any], Awaitable[None]]) -> None:
        from workbench.gateway.server import Gateway

        gateway = Gateway(bench, options.agent, dry_run, direct=direct, answer_within=answer_within)
        if bench.recorder.is_project_in_use():
            await bench.servers.share()
        warming = asyncio.create_task(bench.dispatcher.warm_up())
        # Otherwise the collector walks all the SDK's models again for every large result.
        warming.add_done_callback(lambda _: gc.freeze())
        try:
            await serve(gateway.server)
        finally:
            warming.cancel()

    tune_heap()
    with counting.in_child_process():
        with_workbench(as_agent, work)


def _agents_project(agent: str | None) -> Project | None:
    """Return the project that Claude Code names, which need not be the working folder."""
    folder = os.environ.get("CLAUDE_PROJECT_DIR", "")
    named = agent in (None, "claude-code") and os.path.isabs(folder) and os.path.isdir(folder)
    return Project.around(Path(folder)) if named else None


def _http_transport(port: int, seconds: float) -> Callable[[Any], Awaitable[None]]:
    from workbench.gateway import http

    preset = os.environ.pop(_TOKEN, "").strip()  # Taken out, so that no server inherits it.
    if not re.fullmatch("[!-~]*", preset):
        raise WorkbenchError(f"{_TOKEN} must be printable ASCII with no spaces, to fit a header.")
    token = http.Token(preset or secrets.token_urlsafe(32), time.time() + seconds)
    listener = http.listen(port)
    notice(f"Serving on http://{http.HOST}:{listener.getsockname()[1]}{http.PATH}")
    notice(f"The bearer token is that in {_TOKEN}." if preset else f"Bearer token: {token.secret}")
    return lambda server: http.serve(server, listener, token)
