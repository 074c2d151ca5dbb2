"""Strands Agents, whose spans hold Bedrock blocks as JSON text."""

from typing import Any

from evaluation.episode import Message
from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import get_type
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_name, as_text

_CYCLE_OPERATION = "execute_event_loop_cycle"
_CANCELLATIONS = ("Tool cancelled by hook", "Tool execution cancelled")
_CONTEXT_BLOCKS = ("injected", "summary", "offloaded")
_BLOCKS = {
    *("text", "json", "toolUse", "toolResult", "image", "document", "video", "audio"),
    *("reasoningContent", "cachePoint", "guardContent", "citationsContent", *_CONTEXT_BLOCKS),
}


def _decode_blocks(text: Any) -> list[Any] | None:
    if not isinstance(text, str) or not text.startswith("[{"):
        return None
    blocks = decode_embedded(text)
    return blocks if isinstance(blocks, list) and all(map(_is_block, blocks)) else None


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and (
        (len(value) == 1 and value.keys() <= _BLOCKS) or value.get("type") == "reasoning"
    )


def _convert_message(message: Json) -> list[Json] | None:
    if "role" not in message or not (blocks := _decode_blocks(message.get("content"))):
        return None
    # Any other JSON in a tool's message is that tool's own data.
    if message["role"] == "tool" and not any("toolResult" in block for block in blocks):
        return None
    return [message | {"content": blocks}]


def _parse_part(block: Json) -> list[Part] | None:
    """Parse the context that the framework adds to a message, which the user did not write."""
    name = get_type(block) or (next(iter(block)) if len(block) == 1 else "")
    if name == "interruptResponse" or name == "interrupt_response":
        return []
    details = block.get(name) or block.get("content")
    if name not in _CONTEXT_BLOCKS or not isinstance(details, dict):
        return None
    return [Message("system", as_text(details.get("text")) or f"[{name}]")]


def _unwrap_arguments(value: Any) -> Any:
    """Unwrap a tool's input from the message that Langfuse makes of its span event."""
    is_message = isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
    return value[0].get("content") if is_message and value[0].get("role") == "tool" else None


def _unwrap_result(value: Any) -> ToolOutput | None:
    for text in _CANCELLATIONS:  # as a GenAI part, the result has lost its `status`
        if value == [{"text": text}]:
            return ToolOutput(text, error=True)
    is_event = isinstance(value, dict) and value.keys() == {"message", "id"}
    if is_event and (blocks := _decode_blocks(value["message"])):
        return ToolOutput(blocks, as_name(value["id"]))
    return None


def _convert_attributes(attributes: Json) -> Json | None:
    """Name the operation of an event loop's span, which has messages but is not a model call."""
    is_cycle = "event_loop.cycle_id" in attributes
    return {"gen_ai.operation.name": _CYCLE_OPERATION} if is_cycle else None


DIALECT = Dialect(
    name="Strands Agents",
    convert_message=_convert_message,
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    unwrap_arguments=_unwrap_arguments,
    handoff_prefixes=("handoff_to_agent",),
    attributes={"tool_status": ("gen_ai.tool.status", "tool.status")},
    span_kinds={_CYCLE_OPERATION: "other"},
    convert_attributes=_convert_attributes,
)
