"""Parses the bodies of model requests and replies in any dialect."""

import re
from typing import Any

from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.readers.dialects import registry
from evaluation.readers.dialects.base import Json
from evaluation.readers.dialects.calls import UNREAD_CALL, decode_literal
from evaluation.readers.dialects.messages import (
    CALL_FIELDS,
    is_message,
    parse_content,
    parse_messages,
)
from evaluation.readers.dialects.streams import assemble_stream
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.items import Item, ToolRequest, UnreadPart
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_list, as_text, get_first_non_null
from evaluation.readers.metadata import sanitize_metadata

# The fields of a request body that hold the conversation, as opposed to metadata.
REQUEST_FIELDS = (
    *("messages", "input", "contents", "conversations", "events"),
    *("system", "instructions", "system_instruction", "systemInstruction"),
    *("tools", "functions", "toolConfig", "config"),
)
TRUNCATED = UnreadPart("The JSON of a model's input or output is truncated or invalid.")

_PROMPT_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
_FINISH_FIELDS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
_TOOL_FINISH_REASON = re.compile(r"tool[_-]?(call|use)s?|function_call", re.IGNORECASE)
# The start of a body, as JSON or as Python prints it, up to a field that only such a body has.
_MESSAGES_START = re.compile(
    r"""\s*[\[{][\[{\s]*(?:["'].{0,1000}?)?["']"""
    r"""(?:role|messages|contents|choices|candidates|tool_calls)["']\s*:""",
    re.DOTALL,
)
_PRINTED_CALLS = re.compile(r"(?:[A-Z]\w*\()?\w+=.*?\btool_calls=\[[\w{]", re.DOTALL)


def detect_request_dialect(body: Json) -> str | None:
    """Return the name of the dialect of the request `body`, or None if it is not a request."""
    matches = (d.name for d in registry.DIALECTS if d.matches_request and d.matches_request(body))
    return next(matches, None)


def get_content_fields(body: Json) -> list[str]:
    """Return the fields that hold the conversation in the request `body`, beyond REQUEST_FIELDS."""
    return [
        *dialect.content_fields
        for dialect in registry.DIALECTS
        if dialect.content_fields and dialect.matches_request and dialect.matches_request(body)
    ]


def parse_system_prompt(body: Json) -> list[Item]:
    return _parse_prompt(_convert_request(body))


def _convert_request(body: Json) -> Json:
    return registry.convert_request(body) or body


def _parse_prompt(body: Json) -> list[Item]:
    prompt = get_first_non_null(body, *_PROMPT_FIELDS)
    if isinstance(prompt, dict):
        prompt = get_first_non_null(prompt, "parts", "content") or prompt
    return parse_content("system", prompt)


def find_tools(*bodies: Any) -> list[Tool]:
    """Return the tool definitions of the first of `bodies` that has any."""
    for body in map(decode_embedded, filter(None, bodies)):
        if isinstance(body, list):
            definitions = [message["content"] for message in body if _defines_tool(message)]
        else:
            definitions = get_first_non_null(_convert_request(as_dict(body)), "tools", "functions")
        if tools := parse_tools(definitions):
            return tools
    return []


def _defines_tool(message: Any) -> bool:
    """Return whether `message` is a tool definition from Langfuse's LangChain integration."""
    if not isinstance(message, dict) or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    fields = ("function", "input_schema", "parameters")
    return isinstance(content, dict) and get_first_non_null(content, *fields) is not None


def parse_request_items(request: Any) -> list[Item]:
    """Return the items of `request`. An application-specific format becomes a user message."""
    value = _decode_body(request)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain sends a batch of one
    if _are_messages(value):
        return parse_messages([message for message in as_list(value) if not _defines_tool(message)])
    if isinstance(value, dict):
        body = _convert_request(value)
        messages = body.get("messages")
        if isinstance(messages, list) and any(isinstance(entry, dict) for entry in messages):
            messages = [message for message in messages if not _defines_tool(message)]
            return _parse_prompt(body) + parse_messages(messages)
        nested = get_first_non_null(body, "messages", "input", "prompt", "prompts")
        if nested is not None:
            return _parse_prompt(body) + parse_request_items(nested)
        value = sanitize_metadata(value)  # a traced function's arguments can include a client's key
    if _is_truncated(value):
        return [TRUNCATED]
    return parse_content("user", value if _are_blocks(value) else _format_text(value))


def parse_reply_items(reply: Any) -> list[Item]:
    """Return the items of `reply`. An application-specific format becomes an agent message."""
    value = assemble_stream(_decode_body(reply))
    return check_finish_reason(_parse_reply(value), as_list(value))


def _decode_body(body: Any) -> Any:
    """Decode a body that was logged as JSON or as a Python repr."""
    value = decode_embedded(body)
    return decode_literal(value) if _is_truncated(value) else value


def _parse_reply(value: Any) -> list[Item]:
    if isinstance(value, list) and _are_messages(value) and not _is_content(value):
        return parse_messages([entry for entry in value if is_message(entry) or _is_block(entry)])
    if _is_truncated(value):
        return [TRUNCATED]
    if isinstance(value, str) and _PRINTED_CALLS.match(value):
        return [*parse_content("agent", value), UNREAD_CALL]
    if not isinstance(value, dict):
        return parse_content("agent", value if _are_blocks(value) else _format_text(value))
    if is_message(value):
        return parse_messages([value])
    if (inner := registry.convert_reply(value)) is not None:
        return parse_reply_items(inner)
    if any(map(value.get, CALL_FIELDS)) or _are_blocks(value.get("parts")):
        return parse_messages([{"content": value.get("text"), **value, "role": "assistant"}])
    nested = get_first_non_null(
        value, "message", "output", "messages", "content", "text", "completion"
    )
    if nested is not None:
        return parse_reply_items(nested)
    if value.get("error") or not value.keys().isdisjoint(("usage", *_FINISH_FIELDS)):
        return []
    items = parse_content("agent", [value])
    is_call = any(isinstance(item, ToolRequest) for item in items)
    return items if is_call else parse_content("agent", _format_text(value))


def check_finish_reason(items: list[Item], replies: list[Any]) -> list[Item]:
    """Return `items`, plus an UnreadPart if one of `replies` ended in calls that `items` lacks."""
    reasons = (
        *as_list(decode_embedded(get_first_non_null(reply, *_FINISH_FIELDS)))
        for reply in replies
        if isinstance(reply, dict)
    )
    expects_call = any(_TOOL_FINISH_REASON.fullmatch(as_text(reason)) for reason in reasons)
    if expects_call and not any(isinstance(item, ToolRequest | UnreadPart) for item in items):
        return [*items, UnreadPart("A reply's finish reason is tool calls, but it has none.")]
    return items


def get_reply_error(reply: Any) -> str | None:
    """Return the error message of `reply` if it is a provider's failed response, else None."""
    body = as_dict(reply)
    error = body.get("error")
    if not error and not (body.get("status") == "failed" and body.get("object") == "response"):
        return None
    return as_text(as_dict(error).get("message") or error) or "The response failed."


def _is_truncated(value: Any) -> bool:
    return isinstance(value, str) and bool(_MESSAGES_START.match(value))


def _are_messages(value: Any) -> bool:
    return any(map(is_message, as_list(value)))


def _is_content(blocks: list[Any]) -> bool:
    """Return whether `blocks` is one message's content. Reasoning can be a block or an item."""
    return any(
        isinstance(block, dict) and "role" not in block and _is_content_block(block)
        for block in blocks
    )


def _is_content_block(block: Json) -> bool:
    return block.get("type") in ("text", "tool_use") or block.keys() == {"text"}


def _are_blocks(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_block, value))


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    try:
        return "type" in value or "text" in value or registry.parse_part(value) is not None
    except InputError:
        return True


def _format_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(element, str) for element in value):
        return "\n".join(value)
    return as_text(value) if value else ""
