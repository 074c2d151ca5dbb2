"""LangChain and LangGraph, for Python and JavaScript."""

import re
from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    SUMMARIZED,
    get_type,
    parse_tool_output,
    parse_tool_request,
)
from evaluation.readers.items import UnreadPart
from evaluation.readers.json_values import as_dict, as_list, as_text, get_first_non_null

_MESSAGE_TYPES = ("human", "ai", "system", "developer", "tool", "function", "chat", "generic")
_MESSAGE_FIELDS = ("additional_kwargs", "invalid_tool_calls", "lc_kwargs")
_COMMAND_FIELDS = {"graph", "update", "resume", "goto", "lg_name", "lc_direct_tool_output"}
# Exceptions that pause or reroute a graph. `str()` of the Python one omits the class name.
_CONTROL_FLOW = re.compile(
    r"^(?:langgraph\.errors\.)?(?:GraphInterrupt|NodeInterrupt|GraphDrained|ParentCommand)\b"
    r"|\A[(\[]Interrupt\(value=",
    re.MULTILINE,
)
_EDIT_NOTICE_PREFIX = "Note: a human reviewer replaced this tool call before it ran."
_EDITED = UnreadPart("A reviewer replaced a tool call, so other arguments ran than those shown.")


def _get_message_fields(message: Json) -> Json | None:
    """Return the fields of `message` in any of LangChain's serialisations, or None."""
    kind = get_type(message)
    if kind == "constructor":  # `dumpd`, and `toJSON` in JavaScript
        class_name = as_text((as_list(message.get("id")) or [""])[-1])
        kind, is_message, _ = class_name.partition("Message")
        return as_dict(message.get("kwargs")) | {"type": kind.lower()} if is_message else None
    kind = kind.removesuffix("MessageChunk").lower()
    if kind in _MESSAGE_TYPES and "content" not in message and "data" in message:
        return as_dict(message["data"]) | {"type": kind}  # `messages_to_dict`
    if any(name in message for name in _MESSAGE_FIELDS):  # `model_dump`
        return as_dict(message.get("lc_kwargs")) | message | {"type": kind}
    return None


def _convert_message(message: Json) -> list[Json] | None:
    fields = _get_message_fields(message)
    if fields is None:
        return _split_edit_notice(message)
    if fields["type"] == "remove":
        return []
    extra = as_dict(fields.get("additional_kwargs"))
    calls = as_list(fields.get("tool_calls")) + as_list(fields.get("invalid_tool_calls"))
    fields = extra | fields
    fields["tool_calls"] = calls or fields.get("tool_call_chunks") or extra.get("tool_calls")
    if isinstance(content := fields.get("content"), list):
        fields["content"] = [_unwrap_provider_block(block) for block in content]
    source = extra.get("lc_source")
    is_user_role = fields["type"] == "human" or fields.get("role") == "user"
    if source and is_user_role:  # middleware wrote it, not the user
        reasons = [SUMMARIZED] if source == "summarization" else []
        return [{"role": "system", "content": [*as_list(fields.get("content")), *reasons]}]
    if source == "hitl_interrupt_decision":  # a reviewer answered, and the tool did not run
        fields["status"] = "error"
    return _split_edit_notice(fields) or [fields]


def _unwrap_provider_block(block: Any) -> Any:
    is_wrapped = isinstance(block, dict) and block.get("type") == "non_standard"
    return block.get("value", block) if is_wrapped else block


def _split_edit_notice(message: Json) -> list[Json] | None:
    """Separate the result of an edited call from the notice that precedes it."""
    text = message.get("content")
    if not isinstance(text, str) or not text.startswith(_EDIT_NOTICE_PREFIX):
        return None
    notice, _, result = text.partition("\n\nTool response:\n")
    return [message | {"content": result}, {"role": "system", "content": [notice, _EDITED]}]


def _parse_part(block: Json) -> list[Part] | None:
    """Parse the standard content blocks that no provider has."""
    match get_type(block):
        case "server_tool_call" | "server_tool_call_chunk" if "args" in block:
            return [parse_tool_request(block)]
        case "tool_call_chunk" | "invalid_tool_call":
            return [parse_tool_request(block)]
        case "server_tool_result":
            return [parse_tool_output(block)]
        case "text-plain":
            return ["[file]"]
    return None


def _get_state_messages(body: Json) -> list[Any] | None:
    """Return the messages in a thread's state, a checkpoint or a prompt value, or None."""
    state = get_first_non_null(body, "values", "channel_values", "kwargs")
    messages = state.get("messages") if isinstance(state, dict) else None
    is_state = "kwargs" not in body or get_type(body) == "constructor"
    return messages if is_state and isinstance(messages, list) else None


def _convert_request(body: Json) -> Json | None:
    if (messages := _get_state_messages(body)) is not None:
        return {"messages": messages}
    if "resume" in body and _is_command(body):  # the value answers an interrupt, not the agent
        return {"messages": _get_command_messages(body)}
    return None


def _convert_reply(body: Json) -> Any:
    if "__interrupt__" in body and "messages" not in body:
        return []
    if not (generations := as_list(body.get("generations"))):
        return None
    generation = (as_list(generations[0]) or [""])[0]
    if not isinstance(generation, dict):
        return generation
    if get_type(generation) == "constructor":
        generation = as_dict(generation.get("kwargs"))
    finish_reason = as_dict(generation.get("generation_info")).get("finish_reason")
    return {"finish_reason": finish_reason} | generation


def _is_command(value: Json) -> bool:
    return len(value) > 1 and value.keys() <= _COMMAND_FIELDS


def _get_command_messages(command: Json) -> list[Any]:
    return as_list(as_dict(command.get("update")).get("messages"))


def _unwrap_result(value: Any) -> ToolOutput | None:
    """Unwrap the ToolMessage that a tool returns, alone or as the last update of a Command."""
    if isinstance(value, dict) and _is_command(value):
        value = (_get_command_messages(value) or [None])[-1]
    if not isinstance(value, dict) or value.keys().isdisjoint(("type", "role", "lc_kwargs")):
        return None
    fields = _get_message_fields(value) or value
    return parse_tool_output(fields) if fields.keys() >= {"tool_call_id", "content"} else None


def _unwrap_arguments(value: Any) -> Any:
    """Unwrap the ToolCall with which a tool is invoked."""
    is_call = isinstance(value, dict) and value.get("type") == "tool_call" and "name" in value
    return value.get("args") if is_call else None


DIALECT = Dialect(
    name="LangChain",
    matches_request=lambda body: _get_state_messages(body) is not None,
    content_fields=("values", "channel_values", "kwargs"),
    convert_request=_convert_request,
    convert_reply=_convert_reply,
    roles={
        **dict.fromkeys(("ai", "aimessagechunk"), "agent"),
        **dict.fromkeys(("human", "humanmessagechunk"), "user"),
        "systemmessagechunk": "system",
        "toolmessagechunk": "tool",
    },
    convert_message=_convert_message,
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    unwrap_arguments=_unwrap_arguments,
    is_interrupt=lambda error: bool(_CONTROL_FLOW.search(error)),
    handoff_prefixes=("transfer_to_", "transfer_back_to_"),
)
