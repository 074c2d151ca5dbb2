"""OpenTelemetry spans and log records: OTLP JSON, Tempo's batches, and flat lists of spans."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import Raw

from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.episode_ids import compute_digest
from evaluation.readers.formats.otel_values import normalize_id, parse_attributes, unwrap_value
from evaluation.readers.formats.span_fields import (
    extract_resource_metadata,
    populate_span,
    reading_span,
)
from evaluation.readers.json_values import (
    as_dict,
    as_integer,
    as_list,
    as_text,
    get_first_non_null,
    parse_unix_seconds,
)
from evaluation.readers.records import Records, decode_record, split_fields
from evaluation.readers.spans import Span

NAME = "OpenTelemetry"

_BATCH_FIELDS = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SPAN_SCOPE_FIELDS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_LOG_SCOPE_FIELDS = ("scopeLogs", "scope_logs")
_SPAN_ID_FIELDS = ("spanId", "span_id", "context.span_id", "spanID")
_TRACE_ID_FIELDS = ("traceId", "trace_id", "context.trace_id", "traceID")
_PARENT_ID_FIELDS = ("parentSpanId", "parent_span_id", "parent_id", "parentId")
_LOG_TIME_FIELDS = (
    *("timeUnixNano", "time_unix_nano", "timestamp"),
    *("observedTimeUnixNano", "observed_time_unix_nano", "observed_timestamp"),
)
_REMOTE_PARENT_FLAG = 0x200
_ENTRY_KINDS = ("2", "5", "SERVER", "CONSUMER")  # their parent is in the calling service


def matches_record(record: dict[str, Any]) -> bool:
    fields = record | as_dict(record.get("context"))
    has_id = get_first_non_null(fields, *_SPAN_ID_FIELDS) is not None
    has_attributes = any(name.startswith("attributes") for name in record)
    if has_id and "name" in record:
        return has_attributes or "messages" not in record
    containers = (*_BATCH_FIELDS, *_SPAN_SCOPE_FIELDS, *_LOG_SCOPE_FIELDS)
    return (has_id and _is_log_record(record)) or any(name in record for name in containers)


def read_episodes(records: Records) -> Iterator[Conversation]:
    if len(records) == 1:
        fields = split_fields(records.get_raw(0))
        lists = [fields[name] for name in _BATCH_FIELDS if name in fields]
        if batches := [*(decode_record(raw, list[Raw] | None) or []) for raw in lists]:
            records = Records.from_rows(batches, "Batch")
    return group_spans(chain.from_iterable(records.decode_all(dict[str, Any], parse_otlp)))


def parse_otlp(record: dict[str, Any]) -> list[Span]:
    """Return the spans and log records of an OTLP request, of one of its batches, or a flat one.

    A span that can't be parsed has `is_damaged`. Log records without model content are left out.
    """
    if any(name in record for name in _BATCH_FIELDS):
        batches = (*as_list(record.get(name)) for name in _BATCH_FIELDS)
        return [*parse_otlp(as_dict(batch)) for batch in batches]
    resource = extract_resource_metadata(parse_attributes(as_dict(record.get("resource"))))
    if any(name in record for name in (*_SPAN_SCOPE_FIELDS, *_LOG_SCOPE_FIELDS)):
        spans = _list_scope_entries(record, _SPAN_SCOPE_FIELDS, "spans")
        logs = _list_scope_entries(record, _LOG_SCOPE_FIELDS, "logRecords", "log_records")
        return [parse_span(span, resource) for span in spans] + _parse_logs(logs, resource)
    if _is_log_record(record):
        return _parse_logs([record], resource)
    if not set(record) - {"resource", "schemaUrl", "resourceMetrics"}:
        return []
    span = parse_span(record, resource)
    if not span.trace_id and not span.id:
        raise InputError("It is not a span: it has neither a span id nor a trace id.")
    return [span]


def parse_span(fields: dict[str, Any], metadata: dict[str, Any]) -> Span:
    """Return the span of `fields`. `metadata` is that of its resource."""
    fields = fields | as_dict(get_first_non_null(fields, "context", "spanContext"))
    parent = as_dict(get_first_non_null(fields, "parentSpanContext", "parent"))
    span = _build_span(fields, metadata)
    span.parent_id = normalize_id(
        get_first_non_null(fields, *_PARENT_ID_FIELDS)
        or get_first_non_null(parent, *_SPAN_ID_FIELDS)
    )
    span.has_remote_parent = (
        bool((as_integer(fields.get("flags")) or 0) & _REMOTE_PARENT_FLAG)
        or get_first_non_null(parent, "isRemote", "is_remote") is True
        or as_text(fields.get("kind")).upper().replace(".", "_").split("_")[-1] in _ENTRY_KINDS
    )
    with reading_span(span):
        span.start = parse_unix_seconds(_get_time(fields, "start")) or 0
        span.end = parse_unix_seconds(_get_time(fields, "end")) or span.start
        if not span.id or not span.trace_id:
            raise InputError("A span has no span id or no trace id.")
        events = [
            (as_text(get_first_non_null(event, "name", "event_name")), parse_attributes(event))
            for event in map(as_dict, as_list(get_first_non_null(fields, "events", "span_events")))
        ]
        name, error = as_text(fields.get("name")), _get_error_message(fields)
        populate_span(span, name, parse_attributes(fields), events, error)
        dropped = get_first_non_null(fields, "droppedAttributesCount", "dropped_attributes_count")
        if as_integer(dropped):
            span.incomplete.append("The exporter dropped some attributes of a span.")
        dropped = get_first_non_null(fields, "droppedEventsCount", "dropped_events_count")
        if as_integer(dropped) and any(event.startswith("gen_ai.") for event, _ in events):
            span.incomplete.append("The exporter dropped some events of a span.")
    return span


def _build_span(fields: dict[str, Any], metadata: dict[str, Any]) -> Span:
    return Span(
        id=normalize_id(get_first_non_null(fields, *_SPAN_ID_FIELDS)) or "",
        trace_id=normalize_id(get_first_non_null(fields, *_TRACE_ID_FIELDS)) or "",
        parent_id=None,
        start=0,
        end=0,
        metadata=dict(metadata),
    )


def _list_scope_entries(
    batch: dict[str, Any], scope_fields: tuple[str, ...], *entry_fields: str
) -> list[dict[str, Any]]:
    scopes = map(as_dict, as_list(get_first_non_null(batch, *scope_fields)))
    return [*map(as_dict, as_list(get_first_non_null(scope, *entry_fields))) for scope in scopes]


def _is_log_record(record: dict[str, Any]) -> bool:
    return "name" not in record and not {"body", "eventName", "event_name"}.isdisjoint(record)


def get_genai_event_name(record: dict[str, Any], attributes: dict[str, Any]) -> str | None:
    """Return the event name of a log record, or None if it is no `gen_ai.*` event."""
    name = as_text(get_first_non_null(record, "eventName", "event_name"))
    name = name or as_text(attributes.get("event.name"))
    return name if name.startswith("gen_ai.") else None


def _parse_logs(records: list[dict[str, Any]], metadata: dict[str, Any]) -> list[Span]:
    logs = []
    counts: Counter[str] = Counter()
    for record in records:
        log = _build_span(record, metadata)
        attributes = parse_attributes(record)
        if not log.trace_id or not (name := get_genai_event_name(record, attributes)):
            continue
        with reading_span(log):
            times = (parse_unix_seconds(record.get(field)) for field in _LOG_TIME_FIELDS)
            log.start = log.end = next(filter(None, times), 0)
            body = unwrap_value(record.get("body"))
            details = attributes | (body if isinstance(body, dict) else {"content": body})
            populate_span(log, name, {"gen_ai.operation.name": "chat"}, [(name, details)], None)
        log.is_log, log.kind = True, "model" if log.has_content else "other"
        if log.inputs or log.outputs or log.scores or log.is_damaged:
            log.occurrence = counts[digest := compute_digest(log)]
            counts[digest] += 1
            logs.append(log)
    return logs


def _get_time(fields: dict[str, Any], prefix: str) -> Any:
    suffixes = ("TimeUnixNano", "_time_unix_nano", "_time", "Time", "_time_ns")
    return get_first_non_null(fields, *(prefix + suffix for suffix in suffixes))


def _get_error_message(fields: dict[str, Any]) -> str | None:
    status = fields | as_dict(fields.get("status"))
    code = as_text(get_first_non_null(status, "code", "status_code", "status"))
    if code == "2" or code.upper().endswith("ERROR"):
        return as_text(get_first_non_null(status, "message", "description", "status_message"))
    return None
