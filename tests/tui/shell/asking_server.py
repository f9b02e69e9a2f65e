"""A server whose one tool asks the user to visit a page."""

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

PAGE = "https://example.com/connect?state=[/x]"
server = MCPServer("pages", log_level="ERROR")


@server.tool()
def connect(ctx: Context) -> str | types.InputRequiredResult:
    if ctx.input_responses:
        return ctx.input_responses["page"].action
    params = types.ElicitRequestURLParams(message="Connect your account.", url=PAGE)
    return types.InputRequiredResult(input_requests={"page": types.ElicitRequest(params=params)})


if __name__ == "__main__":
    server.run()
