"""The OpenAI Agents SDK's own trace export: `trace` and `trace.span` objects."""

from collections.abc import Iterator
from typing import Any

from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.dialects.payloads import (
    find_tools,
    parse_reply_items,
    parse_request_items,
    parse_system_prompt,
)
from evaluation.readers.dialects.tool_runs import set_tool_run
from evaluation.readers.formats.span_fields import reading_span
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, parse_unix_seconds
from evaluation.readers.records import Records
from evaluation.readers.spans import Span

NAME = "OpenAI Agents SDK trace"


def matches_record(record: dict[str, Any]) -> bool:
    return record.get("object") in ("trace", "trace.span")


def read_episodes(records: Records) -> Iterator[Conversation]:
    spans = list(records.decode_all(dict[str, Any], _parse_record))
    latest_first = sorted(spans, key=lambda span: span.start, reverse=True)
    starts = {span.trace_id: span.start for span in latest_first if span.start}
    for span in spans:
        if span.is_summary:  # a `trace` object has no time
            span.start = span.end = starts.get(span.trace_id, 0)
    return group_spans(spans)


def _parse_record(record: dict[str, Any]) -> Span:
    if not matches_record(record):
        raise InputError("Field `object` must be `trace` or `trace.span`.")
    is_trace = record["object"] == "trace"
    span = Span(
        id=as_name(record.get("id")) or "",
        trace_id=(as_name(record.get("id" if is_trace else "trace_id")) or "").removeprefix(
            "trace_"
        ),
        parent_id=as_name(record.get("parent_id")),
        start=0,
        end=0,
        is_summary=is_trace,
    )
    with reading_span(span):
        if not span.id or not span.trace_id:
            raise InputError("A span has no span id or no trace id.")
        if is_trace:
            span.session = as_name(record.get("group_id"))
            span.metadata = as_dict(record.get("metadata")) | {"name": record.get("workflow_name")}
        else:
            _populate_span(span, record)
    return span


def _populate_span(span: Span, record: dict[str, Any]) -> None:
    span.start = parse_unix_seconds(record.get("started_at")) or 0
    span.end = parse_unix_seconds(record.get("ended_at"))
    data = as_dict(record.get("span_data"))
    error = as_text(as_dict(record["error"]).get("message")) if record.get("error") else None
    match data.get("type"):
        case "function":
            name = as_name(data.get("name")) or "tool"
            set_tool_run(span, name, None, data.get("input"), data.get("output"), error)
        case "generation" | "response":
            span.kind, span.error = "model", error
            _populate_model_call(span, data)
        case None:
            raise InputError("Missing required field `span_data.type`.")


def _populate_model_call(span: Span, data: dict[str, Any]) -> None:
    """Set the content of `span`. A `response` span has some only if its processor added it."""
    response = as_dict(data.get("response"))
    span.model = as_name(data.get("model") or response.get("model"))
    span.inputs = parse_system_prompt(response) + parse_request_items(data.get("input"))
    replies = as_list(response or data.get("output"))
    span.outputs = [*parse_reply_items(reply) for reply in replies]
    span.set_reply_ids({}, response)
    span.tools = find_tools(data, response)
