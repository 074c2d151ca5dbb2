"""The forms of a gate's message that an MCP server passes on to its client.

The server rejects a string from a tool with another return type, and hides the message of any
exception but ToolError.
"""

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from evaluation.gates.errors import GateEndedError


class GateEndedToolError(GateEndedError, ToolError):
    pass


class BlockedToolResult(CallToolResult):
    """An error result. Frameworks that call `str` on it get the gate's message."""

    def __str__(self) -> str:
        return "".join(part.text for part in self.content if isinstance(part, TextContent))


def build_blocked_result(message: str) -> BlockedToolResult:
    return BlockedToolResult(content=[TextContent(type="text", text=message)], is_error=True)
