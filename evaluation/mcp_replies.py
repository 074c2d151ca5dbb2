"""Decodes a tool result from a trace: text, which may include an MCP reply's envelope."""

import ast
from contextlib import suppress
from typing import Any

import msgspec

from evaluation.errors import InputError
from evaluation.nesting import decode_with_depth_limit

MAX_REPR_LENGTH = 100_000  # characters; Python's parser is slow


def unwrap_result(text: str | None) -> Any:
    """Return the tool's decoded result, without its MCP envelope if `text` has one."""
    value = decode_result(text)
    if isinstance(value, dict) and value.get("structuredContent") is not None:
        return value["structuredContent"]
    match value.get("content") if isinstance(value, dict) else value:
        case [{"type": "text", "text": str(block_text)}]:
            return decode_result(block_text)
    return value


def decode_result(text: str | None) -> Any:
    """Decode `text` as JSON or a Python repr. Return it unchanged if invalid or too deep."""
    try:
        return decode_with_depth_limit(text or "")
    except msgspec.DecodeError, InputError, UnicodeError:
        return _parse_python_repr(text)


def _parse_python_repr(text: str | None) -> Any:
    """Parse `text` as a Python literal, since many agents send the model `str(result)`."""
    if text and text.startswith(("{'", "[{'", "['")) and len(text) < MAX_REPR_LENGTH:
        with suppress(
            ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError
        ):
            return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(text)))
    return text
