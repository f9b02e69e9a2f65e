"""The demo servers: real MCP servers on generated data, which need no set-up or network."""
