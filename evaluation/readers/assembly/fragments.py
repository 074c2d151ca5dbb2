"""Merges the versions and the log records of each span of a trace into one span."""

from collections import defaultdict
from copy import copy
from math import inf

from msgspec.structs import replace

from evaluation.readers.items import split_unread
from evaluation.readers.spans import Span

_MISSING_SPAN = "A log record belongs to a span that is missing."


def merge_fragments(fragments: list[Span]) -> list[Span]:
    """Return copies of the distinct spans of one trace, by start time, without unread parts."""
    spans: dict[str, Span] = {}
    logs: defaultdict[str, list[Span]] = defaultdict(list)
    logs_by_time: defaultdict[float, list[Span]] = defaultdict(list)
    for fragment in fragments:
        if fragment.is_log:
            if fragment not in (simultaneous := logs_by_time[fragment.start]):
                simultaneous.append(fragment)
                logs[fragment.id].append(fragment)
        elif fragment.id not in spans or _rank(fragment) >= _rank(spans[fragment.id]):
            spans[fragment.id] = fragment  # an exporter that retries writes a span twice
    merged = [copy(span) for span in spans.values() if span.id not in logs]
    for span_id, records in logs.items():
        merged += _join_logs(spans.get(span_id), sorted(records, key=lambda log: log.start))
    first_start = min((span.start for span in merged if span.start), default=0)
    for span in merged:
        input_reasons, span.inputs = split_unread(span.inputs)
        output_reasons, span.outputs = split_unread(span.outputs)
        span.incomplete = [*span.incomplete, *input_reasons, *output_reasons]
        if not span.start and (span.is_damaged or span.is_summary):
            span.start = first_start
    return sorted(merged, key=lambda span: (span.start, span.end or inf))


def _rank(span: Span) -> tuple[bool, ...]:
    """Return a key that is greatest for the most complete version of a span."""
    return not span.is_damaged, span.has_content, bool(span.outputs), span.end is not None


def _join_logs(span: Span | None, records: list[Span]) -> list[Span]:
    """Return `span` with the content of `records`, then a span for each further model call."""
    calls: list[Span] = []
    for record in records:
        if not calls or (record.inputs and calls[-1].outputs):
            call_id = f"{record.id} {len(calls)}" if calls else record.id
            calls.append(replace(record, id=call_id, is_log=False))
        else:
            call = calls[-1]
            _fill_missing_fields(call, record)
            call.inputs, call.outputs = call.inputs + record.inputs, call.outputs + record.outputs
            call.scores, call.end = call.scores + record.scores, record.end
            call.incomplete = call.incomplete + record.incomplete
    if span is None:
        if records[0].id:
            calls[0].incomplete = [*calls[0].incomplete, _MISSING_SPAN]
        return calls
    span, first = copy(span), calls[0]
    _fill_missing_fields(span, first)
    span.scores = span.scores + first.scores
    if span.kind != "tool" and first.has_content:
        # The span's attributes may hold only the system prompt, or a placeholder.
        if span.kind == "other" or not span.has_content:
            span.inputs, span.outputs, span.incomplete = [], [], []
        span.kind, span.incomplete = "model", span.incomplete + first.incomplete
        if len(first.inputs) >= len(span.inputs):
            span.inputs = [item for item in span.inputs if item not in first.inputs] + first.inputs
        span.outputs = first.outputs or span.outputs
    return [span, *calls[1:]]


def _fill_missing_fields(span: Span, record: Span) -> None:
    span.session, span.model = span.session or record.session, span.model or record.model
    span.tools, span.metadata = span.tools or record.tools, record.metadata | span.metadata
    span.is_damaged = span.is_damaged or record.is_damaged
