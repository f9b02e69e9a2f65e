"""The MCP client: configs, connections and their supervision."""
