"""pydantic-ai: its message history, and its additions to the OpenTelemetry GenAI conventions."""

import re
from typing import Any

from evaluation.episode import Message
from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    SUMMARIZED,
    format_media_placeholder,
    get_type,
    parse_tool_request,
)
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null

_ROLES = {"request": "user", "response": "assistant"}
_SYSTEM_PARTS = ("system-prompt", "instruction", "instruction-delta", "capability")
_HIDDEN_PARTS = (
    *("thinking", "tool-availability-delta", "capability-load-delta", "model-settings-delta"),
    *("instruction-digest", "instruction-baseline"),
)
_DEFERRAL_ATTRIBUTE = "pydantic_ai.tool.deferral.name"
_DEFERRAL_ERROR = re.compile(r"(?:pydantic_ai\.exceptions\.)?(?:ApprovalRequired|CallDeferred)\b")


def _is_model_message(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.get("kind") in tuple(_ROLES)
        and isinstance(value.get("parts"), list)
    )


def _matches_request(body: Json) -> bool:
    messages = body.get("messages")
    return isinstance(messages, list) and any(map(_is_model_message, messages[:2]))


def _convert_request(body: Json) -> Json | None:
    """Add a system message wherever `instructions` changes, since every request repeats it."""
    if not _matches_request(body):
        return None
    messages: list[Any] = []
    current_instructions = None
    for message in body["messages"]:
        instructions = message.get("instructions") if _is_model_message(message) else None
        if instructions and instructions != current_instructions:
            messages.append({"role": "system", "content": instructions})
            current_instructions = instructions
        messages.append(message)
    return body | {"messages": messages}


def _convert_message(message: Json) -> list[Json] | None:
    if not _is_model_message(message):
        return None
    parts = [as_dict(part) for part in message["parts"]]
    timestamp = message.get("timestamp") or next((part.get("timestamp") for part in parts), None)
    content = [*_convert_part(part) for part in parts]
    return [{"role": _ROLES[message["kind"]], "content": content, "timestamp": timestamp}]


def _convert_part(part: Json) -> list[Any]:
    """Return the content in a part of a ModelRequest or ModelResponse."""
    kind, content = as_text(part.get("part_kind")), part.get("content")
    tool, call_id = as_name(part.get("tool_name")), as_name(part.get("tool_call_id"))
    match kind:
        case "user-prompt" | "text" | "file":
            return [_convert_content(entry) for entry in as_list(content)]
        case "speech":
            return [as_text(part.get("transcript")) or "[audio]"]
        case "tool-call" | "builtin-tool-call":
            return [parse_tool_request(part, tool)]
        case "tool-return" | "builtin-tool-return":
            outcome = part.get("outcome") or "success"
            is_pending = outcome == "interrupted"
            return [ToolOutput(content, call_id, outcome != "success", tool, is_pending)]
        case "retry-prompt" if tool:
            return [ToolOutput(content, call_id, error=True, tool=tool)]
        case "compaction":
            return [Message("system", as_text(content) or "[compaction]"), SUMMARIZED]
        case _ if kind in (*_SYSTEM_PARTS, "retry-prompt", "retry-feedback"):
            return [Message("system", as_text(content))] if content else []
    return [] if kind in _HIDDEN_PARTS else [{"type": kind or "unknown"}]


def _convert_content(entry: Any) -> Any:
    """Return an entry of a user's prompt as text or as a block with a `type`."""
    if not isinstance(entry, dict):
        return entry
    kind = as_text(entry.get("kind"))
    if kind in ("text-content", "structured-content"):
        return as_text(entry.get("content"))
    return "" if kind == "cache-point" else {"type": kind, "media_type": entry.get("media_type")}


def _parse_part(part: Json) -> list[Part] | None:
    if get_type(part) != "binary":
        return None
    return [format_media_placeholder(part.get("media_type"))]


def _convert_attributes(attributes: Json) -> Json | None:
    if deferral := attributes.get(_DEFERRAL_ATTRIBUTE):  # for `_unwrap_result`
        return {"gen_ai.tool.call.result": {_DEFERRAL_ATTRIBUTE: deferral}}
    # Version 1 of the instrumentation lists the GenAI events in one attribute.
    events = [as_dict(event) for event in as_list(decode_embedded(attributes.get("events")))]
    if not any(as_text(event.get("event.name")).startswith("gen_ai.") for event in events):
        return None
    choices = [event for event in events if event.get("event.name") == "gen_ai.choice"]
    inputs = [
        event | {"tool_call_id": get_first_non_null(event, "tool_call_id", "id")}
        for event in events
        if event not in choices
    ]
    outputs = [choice.get("message") for choice in choices[:1]]
    return {"gen_ai.input.messages": inputs, "gen_ai.output.messages": outputs}


def _unwrap_result(value: Any) -> ToolOutput | None:
    is_deferred = isinstance(value, dict) and _DEFERRAL_ATTRIBUTE in value
    return ToolOutput(None, is_pending=True) if is_deferred else None


def find_denied_call_ids(events: list[tuple[str, Json]]) -> list[str]:
    """Return the ids of the calls that `events` deny. Such a call has no span and no error flag."""
    return [
        as_text(details.get("gen_ai.tool.call.id"))
        for name, details in events
        if name == "pydantic_ai.approval.decision"
        and details.get("pydantic_ai.approval.approved") in (False, "false")
    ]


DIALECT = Dialect(
    name="pydantic-ai",
    matches_request=_matches_request,
    convert_request=_convert_request,
    convert_message=_convert_message,
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    is_interrupt=lambda error: bool(_DEFERRAL_ERROR.match(error)),
    convert_attributes=_convert_attributes,
)
