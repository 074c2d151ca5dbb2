"""The OpenTelemetry semantic conventions for generative AI: attributes, parts and events."""

import re
from typing import Any

from evaluation.episode import Score
from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    NOT_CAPTURED,
    format_media_placeholder,
    get_call_id,
    get_type,
    parse_tool_output,
    parse_tool_request,
)
from evaluation.readers.items import ToolRequest
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null
from evaluation.readers.scores import parse_score

Events = list[tuple[str, Json]]

_OPERATION = "gen_ai.operation.name"
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")


def _parse_part(part: Json) -> list[Part] | None:
    match get_type(part):
        case "tool_call" if "value" not in part:  # LLaMA-Factory's has the call in `value`
            return [parse_tool_request(part)]
        case "tool_call_response":
            is_captured = not part.keys().isdisjoint(("response", "result", "content", "error"))
            return [parse_tool_output(part) if is_captured else NOT_CAPTURED]
        case "server_tool_call":
            return [_parse_server_call(part)]
        case "server_tool_call_response":
            return [_parse_server_result(part)]
        case "transcription":
            return [NOT_CAPTURED if part.get("content") is None else as_text(part["content"])]
        case "blob" | "uri":
            return [format_media_placeholder(part.get("modality") or part.get("mime_type"))]
    return None


def _parse_server_call(part: Json) -> ToolRequest:
    """Parse the call of a tool that the provider runs. Its details are specific to that tool."""
    details = dict(as_dict(part.get("server_tool_call")))
    kind = as_name(details.pop("type", None))
    if not details.keys().isdisjoint(("arguments", "input", "args")):
        return parse_tool_request(part | details | {"id": part.get("id")}, kind)
    return parse_tool_request({"arguments": details} | part, kind)


def _parse_server_result(part: Json) -> ToolOutput:
    recorded = part.get("server_tool_call_response")
    details = {name: value for name, value in as_dict(recorded).items() if name != "type"}
    output = parse_tool_output(details)
    if output.value is None:
        output.value = details or recorded
    output.id = get_call_id(part)
    output.is_pending = details.get("status") in ("in_progress", "incomplete", "calling")
    return output


def _get_only_part(value: Any, kind: str) -> Json | None:
    """Return the part of type `kind` if `value` is a list of one message with only that part."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        parts = as_list(value[0].get("parts"))
        if "role" in value[0] and len(parts) == 1 and get_type(as_dict(parts[0])) == kind:
            return as_dict(parts[0])
    return None


def _unwrap_result(value: Any) -> ToolOutput | None:
    part = _get_only_part(value, "tool_call_response")
    return parse_tool_output(part) if part else None


def _unwrap_arguments(value: Any) -> Any:
    part = _get_only_part(value, "tool_call")
    return part.get("arguments", {}) if part else None


def convert_events(events: Events, attributes: Json) -> Json:
    """Return `attributes` plus the content of `events`, which earlier conventions use for it."""
    for name, details in events:
        if name.startswith(("gen_ai.client.inference", "gen_ai.content")):
            attributes = attributes | details
    if attributes.get("gen_ai.tool.name") or attributes.get(_OPERATION) == "execute_tool":
        by_name = dict(events)
        contents = {
            "gen_ai.tool.call.arguments": _get_content(by_name.get("gen_ai.tool.message", {})),
            "gen_ai.tool.call.result": _get_content(by_name.get("gen_ai.choice", {})),
        }
    else:
        # A stream repeats each choice as it grows, so the last event for each index is kept.
        choices = {as_name(d.get("index")): d for name, d in events if name == "gen_ai.choice"}
        contents = {
            "gen_ai.input.messages": [
                _convert_event(match[1], details)
                for name, details in events
                if (match := _MESSAGE_EVENT.fullmatch(name))
            ],
            "gen_ai.output.messages": [_convert_event("assistant", d) for d in choices.values()],
        }
    return {name: value for name, value in contents.items() if value} | attributes


def _get_content(details: Json) -> Any:
    return get_first_non_null(details, "content", "message", "gen_ai.event.content")


def _convert_event(role: str, details: Json) -> Json:
    """Return the message of an event, which is in one of its fields or spread over them."""
    message = {"role": role, "finish_reason": details.get("finish_reason")}
    content = _get_content(details)
    inner = as_dict(content)
    is_nested = isinstance(details.get("message"), dict) or _is_message(inner)
    if (is_nested and role != "tool") or (inner and "gen_ai.event.content" in details):
        details = as_dict(inner.get("message")) or inner
        message["role"] = details.get("role") or role
        content = get_first_non_null(details, "content", "parts")
    if role == "tool":
        message["tool_call_id"] = get_first_non_null(details, "tool_call_id", "id")
        content = [NOT_CAPTURED] if content is None else content
    return message | {"content": content, "tool_calls": details.get("tool_calls")}


def _is_message(fields: Json) -> bool:
    return "parts" in fields or "tool_calls" in fields or fields.keys() >= {"role", "content"}


def parse_evaluations(events: Events) -> list[Score]:
    return [
        parse_score(
            as_text(details.get("gen_ai.evaluation.name")) or "evaluation",
            get_first_non_null(
                details, "gen_ai.evaluation.score.label", "gen_ai.evaluation.score.value"
            ),
            details.get("gen_ai.evaluation.explanation"),
        )
        for name, details in events
        if name == "gen_ai.evaluation.result"
    ]


DIALECT = Dialect(
    name="OpenTelemetry GenAI",
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    unwrap_arguments=_unwrap_arguments,
    attributes={
        "kind": (_OPERATION,),
        "session": ("gen_ai.conversation.id",),
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "system_prompt": ("gen_ai.system_instructions",),
        "input_messages": ("gen_ai.input.messages", "gen_ai.prompt"),
        "output_messages": ("gen_ai.output.messages", "gen_ai.completion"),
        "finish_reason": ("gen_ai.response.finish_reasons",),
        "reply_id": ("gen_ai.response.id",),
        "previous_reply_id": (
            "gen_ai.request.previous_response.id",
            "gen_ai.request.previous_response_id",
        ),
        "tool_definitions": ("gen_ai.tool.definitions",),
        "tool_name": ("gen_ai.tool.name",),
        "call_id": ("gen_ai.tool.call.id",),
        "arguments": ("gen_ai.tool.call.arguments",),
        "result": ("gen_ai.tool.call.result",),
    },
    span_kinds={
        **dict.fromkeys(("chat", "text_completion", "generate_content", "response"), "model"),
        "execute_tool": "tool",
        **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
        **dict.fromkeys(("create_agent", "embeddings", "retrieval"), "other"),
    },
)
