"""An MCP server over stdio with one tool per page. Its arguments are the pages' cursors."""

import asyncio
import sys

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import ListToolsResult, Tool

CURSORS = [None, *sys.argv[1:], None]


async def list_tools(context, params):
    index = CURSORS.index(params.cursor if params else None)
    tool = Tool(name=f"tool_{index}", input_schema={"type": "object"})
    return ListToolsResult(tools=[tool], next_cursor=CURSORS[index + 1])


async def run_server():
    server = Server("paged", on_list_tools=list_tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(run_server())
