"""Decode an OTLP body, in protobuf or JSON, into the shape of OTLP's JSON."""

from base64 import b64encode
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

lazy from google.protobuf.json_format import MessageToDict
lazy from google.protobuf.message import DecodeError
lazy from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
lazy from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
lazy from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
lazy from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
lazy from opentelemetry.proto.trace.v1.trace_pb2 import Span

from evaluation.errors import InputError
from evaluation.readers.records import decode_record, parse_with_repair

type Fields = dict[str, Any]


class Signal(NamedTuple):
    """A kind of telemetry, by the names of its three nested lists in OTLP's JSON."""

    resource_field: str
    scope_field: str
    record_field: str


TRACES = Signal("resourceSpans", "scopeSpans", "spans")
LOGS = Signal("resourceLogs", "scopeLogs", "logRecords")


def decode_body(body: bytes, signal: Signal, *, is_json: bool) -> list[Fields]:
    """Return the resources of `body`, each with its records. Raises InputError if it is invalid."""
    try:
        if is_json:
            return _decode_json(body, signal)
        return _decode_traces(body) if signal == TRACES else _decode_logs(body)
    except (DecodeError, InputError, ValueError, RecursionError) as error:
        reason = str(error).replace("The file", "it").rstrip(".")
        encoding = "JSON" if is_json else "protobuf"
        raise InputError(f"The body is not OTLP in {encoding}: {reason}.") from error


def _decode_json(body: bytes, signal: Signal) -> list[Fields]:
    document = parse_with_repair(body, partial(decode_record, target_type=dict[str, Any]))
    other_signal = LOGS if signal == TRACES else TRACES
    if _get_objects(document, other_signal.resource_field):
        raise ValueError(f"{other_signal.resource_field} belongs to the other endpoint")
    return [
        {
            "resource": resource.get("resource"),
            signal.scope_field: [
                {signal.record_field: _get_objects(scope, signal.record_field)}
                | {"scope": scope.get("scope")}
                for scope in _get_objects(resource, signal.scope_field)
            ],
        }
        for resource in _get_objects(document, signal.resource_field)
    ]


def _get_objects(parent: Fields, name: str) -> list[Fields]:
    """Return the list `name` of `parent`. Some senders keep protobuf's snake-case names."""
    snake_name = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)
    objects = parent.get(name) or parent.get(snake_name) or []
    if not isinstance(objects, list) or not all(isinstance(item, dict) for item in objects):
        raise ValueError(f"{name} must be a list of objects")
    return objects


# The functions below do the work of json_format.MessageToDict, several times faster.
def _decode_traces(body: bytes) -> list[Fields]:
    return [
        {
            "resource": {"attributes": _convert_pairs(resource.resource.attributes)},
            TRACES.scope_field: [
                {"scope": {"name": scope.scope.name}, "spans": [*map(_convert_span, scope.spans)]}
                for scope in resource.scope_spans
            ],
        }
        for resource in trace_service_pb2.ExportTraceServiceRequest.FromString(body).resource_spans
    ]


def _decode_logs(body: bytes) -> list[Fields]:
    return [
        {
            "resource": {"attributes": _convert_pairs(resource.resource.attributes)},
            LOGS.scope_field: [
                {LOGS.record_field: [*map(_convert_log_record, scope.log_records)]}
                for scope in resource.scope_logs
            ],
        }
        for resource in logs_service_pb2.ExportLogsServiceRequest.FromString(body).resource_logs
    ]


def _convert_span(span: Span) -> Fields:
    return {
        "traceId": span.trace_id.hex(),
        "spanId": span.span_id.hex(),
        "parentSpanId": span.parent_span_id.hex(),
        "name": _replace_nul(span.name),
        "kind": span.kind,
        "flags": span.flags,
        "startTimeUnixNano": span.start_time_unix_nano,
        "endTimeUnixNano": span.end_time_unix_nano,
        "attributes": _convert_pairs(span.attributes),
        "droppedAttributesCount": span.dropped_attributes_count,
        "droppedEventsCount": span.dropped_events_count,
        "status": {"code": span.status.code, "message": _replace_nul(span.status.message)},
        "events": [
            {
                "name": event.name,
                "timeUnixNano": event.time_unix_nano,
                "attributes": _convert_pairs(event.attributes),
            }
            for event in span.events
        ],
    }


def _convert_log_record(record: LogRecord) -> Fields:
    return {
        "traceId": record.trace_id.hex(),
        "spanId": record.span_id.hex(),
        "eventName": record.event_name,
        "timeUnixNano": record.time_unix_nano,
        "observedTimeUnixNano": record.observed_time_unix_nano,
        "attributes": _convert_pairs(record.attributes),
        "body": MessageToDict(record.body),
    }


def _convert_pairs(pairs: Iterable[KeyValue]) -> Fields:
    return {
        pair.key: _replace_nul(pair.value.string_value) or _convert_value(pair.value)
        for pair in pairs
    }


def _convert_value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "string_value":
            return _replace_nul(value.string_value)
        case "array_value":
            return [_convert_value(element) for element in value.array_value.values]
        case "kvlist_value":
            return _convert_pairs(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return getattr(value, kind)


def _replace_nul(text: str) -> str:
    """Return `text` as a file's reader would: with U+FFFD for NUL, which databases reject."""
    return text.replace("\0", "\ufffd")
