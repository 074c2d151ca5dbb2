"""Interprets a span's attributes and events in any dialect."""

from typing import Any

from evaluation.episode import Message
from evaluation.readers.dialects import registry
from evaluation.readers.dialects.attribute_tree import AttributeTree
from evaluation.readers.dialects.base import Json, SpanField, SpanKind
from evaluation.readers.dialects.calls import NOT_CAPTURED
from evaluation.readers.dialects.messages import parse_content, parse_messages
from evaluation.readers.dialects.payloads import (
    TRUNCATED,
    check_finish_reason,
    find_tools,
    parse_reply_items,
    parse_request_items,
    parse_system_prompt,
)
from evaluation.readers.dialects.producers.genai import Events, convert_events, parse_evaluations
from evaluation.readers.dialects.producers.pydantic_ai import find_denied_call_ids
from evaluation.readers.dialects.tool_runs import set_tool_run
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.items import Item
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_name, as_text
from evaluation.readers.spans import Span

__all__ = ["Events", "populate_span"]

_BLOCK_FIELDS = {"text", "image_url", "source", "input", "tool_use_id", "toolUse", "toolResult"}


class _SpanFields(AttributeTree):
    """Looks up a field under each dialect's attribute names."""

    def get_field(self, *fields: SpanField) -> Any:
        return self.get_first(*(*registry.ATTRIBUTES[field] for field in fields))

    def get_field_list(self, field: SpanField) -> list[Any]:
        return self.get_list(*registry.ATTRIBUTES[field])


def populate_span(span: Span, name: str, values: Json, events: Events, error: str | None) -> None:
    """Set the kind and content of `span` from its attribute `values` and its `events`.

    Log records count as events. `error` is None unless the span's status is an error.
    """
    span.scores += parse_evaluations(events)
    span.denied_call_ids = find_denied_call_ids(events)
    fields = _SpanFields(registry.convert_attributes(convert_events(events, values)))
    span.session = as_name(fields.get_field("session")) or span.session
    span.model = as_name(fields.get_field("model")) or span.model
    span.metadata |= as_dict(fields.get_first("metadata"))
    span.metadata |= {key: user_id for key in ("user.id",) if (user_id := fields.get_first(key))}
    if error is None and (error_type := fields.get_first("error.type")):
        error = as_text(error_type)
    kind = _get_kind(fields)
    if kind == "tool":
        _populate_tool_span(span, name, fields, events, error)
    elif kind != "other":
        _populate_conversation(span, fields)
    if kind == "model":
        span.kind, span.error = "model", error
        finish = {"finish_reason": fields.get_field("finish_reason")}
        span.outputs = check_finish_reason(span.outputs, [finish] if span.inputs else [])


def _get_kind(fields: _SpanFields) -> SpanKind:
    names = [as_text(fields.get_first(name)).lower() for name in registry.ATTRIBUTES["kind"]]
    if kind := next(filter(None, map(registry.SPAN_KINDS.get, names)), None):
        return kind
    if fields.get_field("tool_name"):
        return "tool"
    has_messages = fields.get_field("input_messages", "output_messages")
    return "model" if has_messages or (fields.get_field("model") and not any(names)) else "other"


def _populate_tool_span(
    span: Span, name: str, fields: _SpanFields, events: Events, error: str | None
) -> None:
    if error is None and as_text(fields.get_field("tool_status")).lower() in ("error", "failed"):
        error = ""
    output = fields.get_field("result", "output", "output_messages")
    # A tool that returned a result has handled the exception that it recorded.
    if not error and output is None and (exception := dict(events).get("exception")):
        details = (exception.get("exception.type"), exception.get("exception.message"))
        error = ": ".join(filter(None, map(as_text, details)))
    set_tool_run(
        span,
        as_name(fields.get_field("tool_name")) or name,
        as_name(fields.get_field("call_id")),
        fields.get_field("arguments", "input", "input_messages"),
        output,
        error,
    )


def _populate_conversation(span: Span, fields: _SpanFields) -> None:
    request, reply = fields.get_field("input"), fields.get_field("output")
    inputs = _parse_messages(fields, "input_messages", "user") or parse_request_items(request)
    outputs = _parse_messages(fields, "output_messages", "assistant") or parse_reply_items(reply)
    prompt = parse_content("system", decode_embedded(fields.get_field("system_prompt")))
    if not prompt and not (
        inputs and isinstance(inputs[0], Message) and inputs[0].role == "system"
    ):
        prompt = parse_system_prompt(as_dict(reply)) if "object" in as_dict(reply) else []
    # A span with nothing but placeholders is empty: another span may have its content.
    if any(item != NOT_CAPTURED for item in (*prompt, *inputs, *outputs)):
        span.inputs, span.outputs = prompt + inputs, outputs
    span.set_reply_ids(as_dict(request), as_dict(reply))
    span.reply_id = span.reply_id or as_name(fields.get_field("reply_id"))
    span.previous_reply_id = span.previous_reply_id or as_name(
        fields.get_field("previous_reply_id")
    )
    span.tools = parse_tools(fields.get_field_list("tool_definitions")) or find_tools(
        request, reply
    )


def _parse_messages(fields: _SpanFields, field: SpanField, default_role: str) -> list[Item]:
    if messages := fields.get_field_list(field):
        messages = [_normalize_message(message, default_role) for message in messages]
        items = parse_messages(messages)
        return check_finish_reason(items, messages) if field == "output_messages" else items
    value = fields.get_field(field)
    if fields.get_field("input" if field == "input_messages" else "output") is not None:
        return []
    if isinstance(value, str) and value.startswith("[{"):
        return [TRUNCATED]
    return parse_request_items(value) if field == "input_messages" else parse_reply_items(value)


def _normalize_message(message: Any, default_role: str) -> Any:
    if not isinstance(message, dict):
        return {"role": default_role, "content": message}
    if "role" not in message and "type" in message:
        return message
    blocks = decode_embedded(message.get("content"))  # attributes can't nest, so blocks are text
    if isinstance(blocks, list) and blocks and all(map(_is_block, blocks)):
        message = message | {"content": blocks}
    return message | {"role": message.get("role") or default_role}


def _is_block(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and not _BLOCK_FIELDS.isdisjoint(value)
        and ("type" in value or len(value) == 1)
    )
