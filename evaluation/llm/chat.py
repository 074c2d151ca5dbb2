"""Requests and replies of the Chat Completions API.

A request is the JSON body itself, so a page can show exactly what is sent:

    body = {"model": "gpt-4.1", "messages": [build_message("user", "Hi")]}
    reply = get_client("openai").complete(body | {"tools": [build_tool_definition(tool)]})
    body["messages"] += [reply.to_message(), build_tool_result(reply.tool_calls[0], "done")]
"""

from typing import Any

import msgspec
from msgspec import Struct

from evaluation.episode import Tool
from evaluation.verdict import Usage

Json = dict[str, Any]


class Function(Struct):
    name: str
    arguments: str = "{}"  # JSON as the model wrote it, so possibly malformed


class ToolCall(Struct):
    id: str
    function: Function
    type: str = "function"


class Reply(Struct, kw_only=True):
    """The result of one call, after any retries. Check `fault` before reading `text`."""

    text: str = ""
    tool_calls: list[ToolCall] = []
    fault: str = ""  # the error, as a finding: refused, cut_off, too_long, ...
    problem: str = ""  # the human-readable error message
    usage: Usage | None = None  # summed over the attempts; None if none can have been billed
    attempts: int = 1
    unmetered: int = 0  # attempts that may have been billed but reported no usage, like time-outs
    dropped: list[str] = []  # parameters that the server rejected

    def to_message(self) -> Json:
        calls = {"tool_calls": msgspec.to_builtins(self.tool_calls)} if self.tool_calls else {}
        return build_message("assistant", self.text) | calls


def build_message(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def build_tool_result(call: ToolCall, text: str) -> Json:
    return build_message("tool", text) | {"tool_call_id": call.id}


def build_tool_definition(tool: Tool) -> Json:
    parameters = tool.input_schema or {"type": "object", "properties": {}}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def build_response_format(name: str, properties: Json) -> Json:
    """Return a strict `response_format`, which requires every property and allows no others."""
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
