"""Jaeger: the JSON of its query API and of its page's download."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.formats.otel import parse_span
from evaluation.readers.formats.otel_values import parse_pairs
from evaluation.readers.formats.span_fields import extract_resource_metadata
from evaluation.readers.json_values import as_dict, as_integer, as_list, as_name
from evaluation.readers.records import Records
from evaluation.readers.spans import Span

NAME = "Jaeger"


def matches_record(record: dict[str, Any]) -> bool:
    return "traceID" in record and ("spans" in record or "operationName" in record)


def read_episodes(records: Records) -> Iterator[Conversation]:
    return group_spans(chain.from_iterable(records.decode_all(dict[str, Any], _parse_trace)))


def _parse_trace(trace: dict[str, Any]) -> list[Span]:
    if not matches_record(trace):
        raise InputError("It is not a Jaeger trace: it needs `traceID` and `spans`.")
    spans = map(as_dict, as_list(trace.get("spans", trace)))
    return [_parse_span(span, trace) for span in spans]


def _parse_span(span: dict[str, Any], trace: dict[str, Any]) -> Span:
    """Convert `span` to OpenTelemetry's fields, most of which Jaeger keeps as tags."""
    tags = parse_pairs(span.get("tags"))
    processes = as_dict(trace.get("processes"))
    process = as_dict(span.get("process") or processes.get(as_name(span.get("processID")) or ""))
    resource = parse_pairs(process.get("tags")) | {"service.name": process.get("serviceName")}
    trace_id = as_name(span.get("traceID") or trace.get("traceID"))
    parent_ids = [
        reference.get("spanID")
        for reference in map(as_dict, as_list(span.get("references")))
        if reference.get("refType") == "CHILD_OF" and reference.get("traceID", trace_id) == trace_id
    ]
    start, duration = as_integer(span.get("startTime")), as_integer(span.get("duration"))
    logs = [parse_pairs(as_dict(log).get("fields")) for log in as_list(span.get("logs"))]
    fields = {
        "trace_id": trace_id,
        "span_id": span.get("spanID"),
        "parent_id": next(iter(parent_ids), None),
        "name": span.get("operationName"),
        "kind": tags.get("span.kind"),
        "start_time": span.get("startTime"),
        "end_time": start and start + (duration or 0),
        "attributes": tags,
        "events": [{"name": log.get("event"), "attributes": log} for log in logs],
        "status_code": "ERROR" if tags.get("error") is True else tags.get("otel.status_code"),
        "status_message": tags.get("otel.status_description"),
        "dropped_attributes_count": tags.get("otel.dropped_attributes_count"),
    }
    return parse_span(fields, extract_resource_metadata(resource))
