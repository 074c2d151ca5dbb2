"""MLflow: the JSON of `Trace.to_json`, or the rows of `search_traces`, in versions 2 and 3."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from evaluation.episode import Score
from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.dialects.payloads import parse_reply_items, parse_request_items
from evaluation.readers.formats.otel import parse_span
from evaluation.readers.formats.span_fields import reading_span
from evaluation.readers.json_values import (
    as_dict,
    as_list,
    as_name,
    as_text,
    get_first_non_null,
    parse_unix_seconds,
)
from evaluation.readers.records import Records
from evaluation.readers.scores import parse_score
from evaluation.readers.spans import Span

NAME = "MLflow"

_METADATA_FIELDS = ("trace_metadata", "request_metadata")


def matches_record(record: dict[str, Any]) -> bool:
    info = as_dict(record.get("info"))
    if "data" in record and ("trace_id" in info or "request_id" in info):
        return True
    return "spans" in record and any(name in record for name in _METADATA_FIELDS)


def read_episodes(records: Records) -> Iterator[Conversation]:
    return group_spans(chain.from_iterable(records.decode_all(dict[str, Any], _parse_trace)))


def _parse_trace(record: dict[str, Any]) -> list[Span]:
    info, data = as_dict(record.get("info")) or record, as_dict(record.get("data")) or record
    if not (trace_id := as_name(get_first_non_null(info, "trace_id", "request_id"))):
        raise InputError("Missing required field `info.trace_id`.")
    trace_id = trace_id.removeprefix("tr-")  # leaves the OpenTelemetry id
    spans = [parse_span(as_dict(span), {}) for span in as_list(data.get("spans"))]
    for span in spans:
        span.trace_id = trace_id
    start = min((span.start for span in spans if span.start), default=0)
    summary = Span(id="trace", trace_id=trace_id, parent_id=None, start=start, end=start)
    summary.is_summary = True
    with reading_span(summary):
        fields = as_dict(get_first_non_null(info, *_METADATA_FIELDS)) | as_dict(info.get("tags"))
        summary.session = as_name(fields.get("mlflow.trace.session"))
        summary.metadata = {
            "user_id": fields.get("mlflow.trace.user"),
            "name": fields.get("mlflow.traceName"),
            **{key: value for key, value in fields.items() if not key.startswith("mlflow.")},
        }
        summary.scores = list(_parse_feedback(info.get("assessments")))
        if not spans:
            time = get_first_non_null(info, "request_time", "timestamp_ms")
            summary.start = summary.end = parse_unix_seconds(time) or 0
            summary.inputs = parse_request_items(data.get("request") or info.get("request_preview"))
            summary.outputs = parse_reply_items(
                data.get("response") or info.get("response_preview")
            )
    return [summary, *spans]


def _parse_feedback(assessments: Any) -> Iterator[Score]:
    for assessment in map(as_dict, as_list(assessments)):
        value = as_dict(assessment.get("feedback")).get("value")
        name = as_text(get_first_non_null(assessment, "assessment_name", "name"))
        if name and value is not None and assessment.get("valid") is not False:
            yield parse_score(name, value, assessment.get("rationale"))
