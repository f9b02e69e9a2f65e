import asyncio
import json
import os

from mcp import Client, StdioServerParameters

from tests.gateway.support import run, run_id, use
from tests.support.paths import quirks


async def test_registered_command_serves_the_moved_tools_from_anywhere(project, cli, tmp_path):
    path = project.root / ".mcp.json"
    path.write_text(json.dumps({"mcpServers": {"mock": quirks()}}))
    cli("install", "claude-code", "--move", "--yes")
    entry = json.loads(path.read_text())["mcpServers"]["mcp-workbench"]
    (tmp_path / "workbench.py").write_text("raise SystemExit('The wrong module ran.')")
    env = {name: os.environ[name] for name in ("MCP_WORKBENCH_RUNTIME_DIR", "XDG_RUNTIME_DIR")}
    started = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=env | {"PATH": ""}, cwd=tmp_path
    )
    async with asyncio.timeout(120), Client(started) as client:
        assert "mock.orders(" in await use(client, "search_tools", query="list orders")
        output = await run(client, "from servers import mock\nawait mock.echo(a=1)")
    assert output.startswith('{"a":1}')
    record = json.loads(cli("runs", "show", run_id(output), "--json").stdout)
    assert record["agent"] == "claude-code"
