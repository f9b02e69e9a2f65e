"""Browse MCP tools, script them in a WebAssembly sandbox, and keep what works as skills."""

__version__ = "0.1.0"
