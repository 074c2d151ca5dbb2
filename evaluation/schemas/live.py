"""Fetch tools from a running MCP server. No tool is called."""

import asyncio
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

lazy from httpx2 import AsyncClient
lazy from mcp import Client, StdioServerParameters, stdio_client
lazy from mcp.client.streamable_http import streamable_http_client

from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.schemas.listing import parse_tools

__all__ = ["fetch_tools"]


def fetch_tools(
    server: str,
    *,
    headers: Mapping[str, str] = frozendict(),
    env: Mapping[str, str] = frozendict(),
    timeout: float = 30,
) -> list[Tool]:
    """Return the tools of `server`, an HTTP URL or a command to run.

    Take `server` from the operator, never from a form. A command runs without a shell, and sees
    `env` and a few harmless variables such as PATH.
    """
    if not server.strip():
        raise InputError("Name the MCP server by its URL or by the command that starts it.")
    listing = _list_tools(server.strip(), dict(headers), dict(env))
    try:
        entries = asyncio.run(asyncio.wait_for(listing, timeout))
    except TimeoutError as error:
        raise InputError(f"The MCP server did not answer within {timeout:g} s.") from error
    except Exception as error:
        # A URL can hold a token.
        cause = _describe_error(error).replace(server.strip(), "…")
        raise InputError(f"The MCP server's tools could not be read: {cause}") from error
    return parse_tools(entries)


async def _list_tools(server: str, headers: dict[str, str], env: dict[str, str]) -> list[Any]:
    async with AsyncExitStack() as stack:
        if server.lower().startswith(("http://", "https://")):
            http = await stack.enter_async_context(AsyncClient(headers=headers, timeout=None))
            transport = streamable_http_client(server, http_client=http)
        else:
            command, *arguments = shlex.split(server)
            transport = stdio_client(
                StdioServerParameters(command=command, args=arguments, env=env)
            )
        client = await stack.enter_async_context(Client(transport))
        page = await client.list_tools()
        tools = list(page.tools)
        used_cursors = set()
        # An empty cursor is valid, but some servers send one on every last page.
        while page.next_cursor is not None and (page.next_cursor or "" not in used_cursors):
            if page.next_cursor in used_cursors:
                raise ValueError(f"it repeats nextCursor {page.next_cursor!r:.80}")
            used_cursors.add(page.next_cursor)
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
    return [tool.model_dump(mode="json", by_alias=True) for tool in tools]


def _describe_error(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
