"""The gateway: an MCP server that gives agents four tools in place of all their servers' tools."""
