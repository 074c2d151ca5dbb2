"""Parsing of tool calls and results that several dialects share."""

import ast
import warnings
from typing import Any

import msgspec

from evaluation.errors import InputError
from evaluation.readers.dialects.base import Json, ToolOutput
from evaluation.readers.items import ToolRequest, UnreadPart
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_name, as_text, get_first_non_null
from evaluation.readers.steps import parse_arguments

NOT_CAPTURED = UnreadPart("The source did not capture the content of a message or tool result.")
UNREAD_CALL = UnreadPart("A message has a tool call in its text that could not be parsed.")
SUMMARIZED = UnreadPart("A summary replaced the earlier messages.")

# What tracing libraries write instead of content that they are configured not to record.
_PLACEHOLDERS = frozenset(
    {
        *("<elided>", "<not specified>", "<not serializable>", "<redacted>", "[REDACTED]"),
        *("__REDACTED__", "<truncated due to size exceeding limit>"),
        *("redacted-by-litellm", "<fully masked due to failed mask function>"),
    }
)
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_MAX_LITERAL_LENGTH = 100_000


def parse_tool_request(call: Any, default_name: str | None = None) -> ToolRequest:
    """Parse `call`, whose name and arguments are in itself or in its `function`."""
    call = as_dict(call)
    function = get_first_non_null(call, "function", "custom")
    definition = function if isinstance(function, dict) else call
    name = get_first_non_null(definition, "name", "toolName", "function_name")
    name = name or function or default_name
    if not name or not isinstance(name, str):
        raise InputError("A tool call has no name.")
    arguments = get_first_non_null(definition, "arguments", "args", "input")
    return ToolRequest(get_call_id(call), name, parse_arguments(arguments))


def parse_tool_output(fields: Json) -> ToolOutput:
    """Parse a part or message that holds a tool's result."""
    value = get_first_non_null(fields, "content", "output", "response", "result")
    error = get_first_non_null(fields, "error", "is_error", "isError", "tool_call_error")
    if value in (None, "", []) and not isinstance(error, bool):
        value = (error.get("message") if isinstance(error, dict) else None) or error or value
    return ToolOutput(
        value,
        get_call_id(fields),
        error=bool(error) or fields.get("status") in ("error", "failed"),
        tool=as_name(get_first_non_null(fields, "name", "toolName", "function")),
    )


def get_call_id(fields: Json) -> str | None:
    return as_name(get_first_non_null(fields, *_CALL_IDS))


def get_type(fields: Json) -> str:
    return kind if isinstance(kind := fields.get("type", ""), str) else as_text(kind)


def is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 50 and value in _PLACEHOLDERS


def format_media_placeholder(mime_type: Any) -> str:
    medium = as_text(mime_type).partition("/")[0]
    return f"[{medium if medium in ('image', 'audio', 'video') else 'file'}]"


def decode_literal(text: str) -> Any:
    """Decode a dict or list from JSON or a Python repr. Return any other `text` unchanged."""
    text = text.strip()
    value = decode_embedded(text)
    if value is not text or not text.startswith(("{", "[")) or len(text) > _MAX_LITERAL_LENGTH:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):  # of invalid escape sequences
            return decode_embedded(msgspec.json.encode(ast.literal_eval(text)).decode())
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError:
        return text


def append_delta(target: Json, field: str, delta: Any) -> None:
    """Append a stream's `delta` to `target[field]`, which starts as any empty value."""
    target[field] = as_text(target.get(field) or "") + as_text(delta)
