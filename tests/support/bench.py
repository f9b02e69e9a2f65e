"""Sets a test's project up with the mock server, and reads what that server was sent."""

import asyncio
import json

from tests.support.paths import quirks
from workbench.project.options import Options


def mock_options(project, settings="", servers=None, **more):
    """Options for a project whose server `mock` logs each call. Named files need no trust."""
    config, toml = project.root / "servers.json", project.root / "settings.toml"
    servers = servers or {"mock": quirks("--log", project.root / "calls.log")}
    config.write_text(json.dumps({"mcpServers": servers}))
    toml.write_text(settings)
    return Options(project=project.root, configs=(config,), settings=toml, **more)


def flags(options):
    """The same options for the command line."""
    words = ["--project", options.project, "--config", options.configs[0]]
    words += ["--settings", options.settings]
    return [*map(str, words), *(["--agent", options.agent] if options.agent else [])]


def received(project):
    """The calls that reached the mock server, as (tool, arguments)."""
    log = project.root / "calls.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [(it["tool"], it["arguments"]) for it in map(json.loads, lines)]


async def until(condition, seconds=60):
    """Wait for a condition to give something true, and give that."""
    async with asyncio.timeout(seconds):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found
