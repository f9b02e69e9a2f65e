"""Finds the name that the user gave to the server which offers a tool."""

from sandbox import search_tools


async def run(*, tool: str) -> str:
    found = await search_tools(tool, detail="name", limit=50)
    offering = {entry["server"] for entry in found if entry["id"] == f"{entry['server']}__{tool}"}
    servers = sorted(offering - {"skills"})  # The search finds skills too.
    if not servers:
        raise LookupError(f"No server offers {tool}. `mcp-workbench servers` shows which are up.")
    if len(servers) > 1:
        raise LookupError(f"{', '.join(servers)} all offer {tool}. Choose one with `server`.")
    return servers[0]
