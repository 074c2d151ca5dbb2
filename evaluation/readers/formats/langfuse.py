"""Langfuse: traces, observations and scores, from the API, the page or a blob storage export."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from evaluation.episode import Score
from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.dialects.payloads import (
    find_tools,
    parse_reply_items,
    parse_request_items,
)
from evaluation.readers.formats.span_fields import populate_span, reading_span
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import (
    as_dict,
    as_list,
    as_name,
    as_text,
    parse_unix_seconds,
)
from evaluation.readers.records import Records
from evaluation.readers.scores import parse_score
from evaluation.readers.spans import Span

NAME = "Langfuse"

_TRACE_FIELDS = ("user_id", "tags", "environment", "release", "version")
_SDK_FIELDS = ("attributes", "resourceAttributes", "scope", "tools")
_CAPITAL_LETTER = re.compile(r"(?<=[a-z])[A-Z]")


def matches_record(record: dict[str, Any]) -> bool:
    if "observations" in record and ("trace" in record or "id" in record):
        return "messages" not in record
    fields = _convert_names(record)
    is_exported = "project_id" in record and {"bookmarked", "public", "release"} <= set(record)
    is_trace = "timestamp" in record and ("htmlPath" in record or "projectId" in record)
    return (
        is_trace
        or is_exported
        or _is_observation(fields)
        or _is_score(fields)
        or "observations" in as_dict(record.get("trace"))
    )


def read_episodes(records: Records) -> Iterator[Conversation]:
    return group_spans(chain.from_iterable(records.decode_all(dict[str, Any], _parse_record)))


def _convert_names(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record` with the snake-case field names of the blob export. The API's are camel."""
    return {_CAPITAL_LETTER.sub(r"_\g<0>", name).lower(): value for name, value in record.items()}


def _is_observation(fields: dict[str, Any]) -> bool:
    return {"type", "trace_id", "start_time"} <= fields.keys()


def _is_score(fields: dict[str, Any]) -> bool:
    return {"data_type", "trace_id", "name", "value"} <= fields.keys()


def _parse_record(record: dict[str, Any]) -> list[Span]:
    fields = _convert_names(record)
    trace_id = as_name(fields.get("trace_id")) or ""
    if _is_score(fields):  # one without a trace is a session's or an experiment's
        return [_parse_score_record(fields, trace_id)] if trace_id else []
    if trace_id or _is_observation(fields):
        return [_parse_observation(fields, trace_id)]
    trace = _convert_names(as_dict(record.get("trace"))) or fields
    if not (trace_id := as_name(trace.get("id")) or ""):
        raise InputError("Missing required field `id`.")
    observations = as_list(record.get("observations") or trace.get("observations"))
    spans = [
        _parse_observation(_convert_names(as_dict(entry)), trace_id)
        for entry in observations
        if not isinstance(entry, str)  # the API's list of traces has only the ids
    ]
    return [_parse_trace({"scores": record.get("scores")} | trace, trace_id, spans), *spans]


def _parse_trace(trace: dict[str, Any], trace_id: str, observations: list[Span]) -> Span:
    span = _build_summary(f"trace {trace_id}", trace_id)
    with reading_span(span):
        span.session = as_name(trace.get("session_id"))
        span.metadata = _extract_metadata(trace, "name", *_TRACE_FIELDS)
        times = [time for child in observations for time in (child.start, child.end) if time]
        timestamp = parse_unix_seconds(trace.get("timestamp"))
        span.start = min([timestamp or min(times, default=0), *times])
        span.end = max([span.start, *times])
        scores = map(_convert_names, map(as_dict, as_list(trace["scores"])))
        span.scores = [_parse_score(score) for score in scores if score.get("name")]
        if not any(child.kind == "model" and child.inputs for child in observations):
            span.inputs = parse_request_items(_decode_payload(trace.get("input")))
            span.outputs = parse_reply_items(_decode_payload(trace.get("output")))
    return span


def _parse_observation(fields: dict[str, Any], trace_id: str) -> Span:
    parent_id = as_name(fields.get("parent_observation_id"))
    span_id = as_name(fields.get("id")) or ""
    span = Span(id=span_id, trace_id=trace_id, parent_id=parent_id, start=0, end=0)
    with reading_span(span):
        span.start = parse_unix_seconds(fields.get("start_time")) or 0
        end = parse_unix_seconds(fields.get("end_time"))
        span.end = end or span.start
        if not span_id or not trace_id:
            raise InputError("An observation has no id or no trace id.")
        sent, received = _decode_payload(fields.get("input")), _decode_payload(fields.get("output"))
        metadata = as_dict(fields.get("metadata"))
        attributes = as_dict(metadata.get("attributes")) | {  # OpenTelemetry's
            "langfuse.observation.type": as_text(fields.get("type")).lower(),
            "langfuse.observation.input": sent,
            # The blob export writes a missing value as an empty string.
            "langfuse.observation.output": None if received == "" and not end else received,
        }
        error = as_text(fields.get("status_message")) if fields.get("level") == "ERROR" else None
        populate_span(span, as_text(fields.get("name")), attributes, [], error)
        span.model = as_name(fields.get("model") or fields.get("provided_model_name")) or span.model
        span.session = as_name(fields.get("session_id")) or span.session
        span.metadata |= _extract_metadata(
            fields | {"metadata": None} if parent_id else fields, *_TRACE_FIELDS
        )
        if span.kind == "model":
            span.tools = span.tools or find_tools(received, metadata)
    return span


def _parse_score_record(fields: dict[str, Any], trace_id: str) -> Span:
    span = _build_summary(f"score {as_text(fields.get('id'))}", trace_id)
    with reading_span(span):
        span.start = span.end = parse_unix_seconds(fields.get("timestamp")) or 0
        span.scores = [_parse_score(fields)]
    return span


def _build_summary(span_id: str, trace_id: str) -> Span:
    return Span(id=span_id, trace_id=trace_id, parent_id=None, start=0, end=0, is_summary=True)


def _extract_metadata(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    metadata = as_dict(fields.get("metadata"))
    kept = {name: value for name, value in metadata.items() if name not in _SDK_FIELDS}
    return kept | {name: fields[name] for name in names if fields.get(name)}


def _decode_payload(value: Any) -> Any:
    """Decode `value`, which exports encode as JSON text once or twice."""
    return decode_embedded(decode_embedded(value))


def _parse_score(score: dict[str, Any]) -> Score:
    kind = score.get("data_type")
    label = score.get("string_value") if kind == "CATEGORICAL" else None
    value = label or score.get("value")
    return parse_score(
        as_text(score["name"]), value, score.get("comment"), graded=kind == "NUMERIC"
    )
