"""A small MCP server: over stdio, or over HTTP on the listening socket given by its descriptor."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("inn", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def price(room: int) -> float:
    """A night's price."""
    return 90.0


@server.tool()
def book(room: int, name: str) -> str:
    return "booked"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
