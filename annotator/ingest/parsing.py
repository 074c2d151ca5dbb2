"""Parse an OTLP body into packed spans, by trace. It runs in a subprocess, without Django."""

from collections import Counter, defaultdict
from typing import NamedTuple

from annotator.ingest.decoding import LOGS, Fields, Signal, decode_body
from evaluation.errors import InputError
from evaluation.readers.formats.otel import get_genai_event_name, parse_otlp
from evaluation.readers.formats.otel_values import normalize_id, parse_attributes
from evaluation.readers.json_values import as_dict, as_name
from evaluation.readers.spans import Span, pack_spans

MAX_TRACE_ID_LENGTH = 200
_MISSING_ID = "A record has no valid trace id or no span id."


class PackedTrace(NamedTuple):
    trace_id: str
    has_root: bool
    has_model_call: bool
    content: bytes


class ParsedResource(NamedTuple):
    run_name: str
    pack_name: str
    record_count: int
    traces: list[PackedTrace]
    rejections: Counter[str]  # the number of rejected records, by error message


def parse_export(body: bytes, signal: Signal, is_json: bool) -> list[ParsedResource]:
    """Return the resources of an export request. Raises InputError if `body` is not OTLP."""
    resources = decode_body(body, signal, is_json=is_json)
    return [_parse_resource(resource, signal) for resource in resources]


def _parse_resource(resource: Fields, signal: Signal) -> ParsedResource:
    rejections = Counter[str]()
    spans_by_trace: dict[str, list[Span]] = defaultdict(list)
    for span in _parse_records(resource, signal, rejections):
        if _is_valid_trace_id(span.trace_id) and (span.id or span.is_log):
            spans_by_trace[span.trace_id].append(span)
        else:
            rejections[_MISSING_ID] += 1
    records = [*scope[signal.record_field] for scope in resource[signal.scope_field]]
    if signal == LOGS:
        rejections.update(_MISSING_ID for record in records if _is_untraced_event(record))
    attributes = parse_attributes(as_dict(resource["resource"]))
    run_name, service_name, pack_name = (
        (as_name(attributes.get(key)) or "").strip()[:1000]
        for key in ("dissensus.run", "service.name", "dissensus.domain")
    )
    return ParsedResource(
        run_name or service_name,
        pack_name,
        len(records),
        [_pack_trace(trace_id, spans) for trace_id, spans in spans_by_trace.items()],
        rejections,
    )


def _parse_records(resource: Fields, signal: Signal, rejections: Counter[str]) -> list[Span]:
    """Return the spans of `resource`, without the records that exceed a limit."""
    try:
        return parse_otlp({signal.resource_field: [resource]})
    except InputError, RecursionError:
        pass  # parse each record alone, to keep the others
    spans = []
    for scope in resource[signal.scope_field]:
        for record in scope[signal.record_field]:
            single = resource | {signal.scope_field: [scope | {signal.record_field: [record]}]}
            try:
                spans += parse_otlp({signal.resource_field: [single]})
            except (InputError, RecursionError) as error:
                rejections[str(error)] += 1
    return spans


def _pack_trace(trace_id: str, spans: list[Span]) -> PackedTrace:
    return PackedTrace(
        trace_id,
        has_root=any(span.is_root for span in spans),
        has_model_call=any(span.kind == "model" for span in spans),
        content=pack_spans(spans),
    )


def _is_untraced_event(record: Fields) -> bool:
    has_trace_id = normalize_id(record.get("traceId") or record.get("trace_id"))
    return not has_trace_id and bool(get_genai_event_name(record, parse_attributes(record)))


def _is_valid_trace_id(trace_id: str) -> bool:
    is_set = bool(trace_id.strip("0"))  # OTLP's id of all zeros means none
    return is_set and len(trace_id) <= MAX_TRACE_ID_LENGTH and trace_id.isprintable()
