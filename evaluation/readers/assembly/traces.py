"""Selects the spans of a trace that form the conversation, and adds them to a transcript."""

from collections import defaultdict
from collections.abc import Hashable
from copy import copy
from itertools import pairwise
from math import inf

from evaluation.episode import Message
from evaluation.readers.assembly.transcript import Transcript
from evaluation.readers.items import ToolRequest, get_item_key, is_plain_reply, split_policy
from evaluation.readers.json_values import format_iso_timestamp
from evaluation.readers.spans import Span, iter_ancestors


def add_trace(transcript: Transcript, trace: list[Span]) -> None:
    spans = _remove_duplicate_calls(_get_innermost_spans(list(map(copy, trace))))
    calls = [span for span in spans if span.kind == "model"]
    auxiliary_ids = {
        call.id for call, following in pairwise(calls) if _is_auxiliary_call(call, following)
    }
    # Without model calls, the outermost span's inputs and outputs are the only content.
    others = (span for span in trace if span.kind == "other" and (span.inputs or span.outputs))
    outermost = min(others, key=lambda span: (span.start, -(span.end or inf)), default=None)
    outer = None if calls else outermost
    transcript.begin_trace({*span.denied_call_ids for span in trace})
    if outer:
        transcript.add_reasons(outer.incomplete)
        transcript.add_history(outer.inputs, format_iso_timestamp(outer.start))
        # Outputs that list the calls give their order among the messages.
        counts = [n for n, item in enumerate(outer.outputs, 1) if not isinstance(item, Message)]
        if counts:
            at = format_iso_timestamp(outer.start)
            transcript.add_final_output(outer.outputs[: counts[-1]], at)
    elif calls and _resumes_call(spans[0], calls[0]):
        transcript.add_history(calls[0].inputs, format_iso_timestamp(spans[0].start))
    for span in spans:
        started_at = format_iso_timestamp(span.start)
        if span.kind == "tool":
            transcript.add_tool_run(span, started_at)
            continue
        transcript.add_reasons(span.incomplete)
        if span.id in auxiliary_ids:
            transcript.add_auxiliary_call(span.inputs, span.outputs, started_at)
        else:
            if span.inputs:  # some libraries record only the first request
                transcript.add_history(span.inputs, started_at)
            transcript.add_reply(span.outputs, format_iso_timestamp(span.end))
    if outermost and (outer or _has_missing_reply(outermost, spans)):
        transcript.add_final_output(outermost.outputs, format_iso_timestamp(outermost.end))


def _has_missing_reply(outermost: Span, spans: list[Span]) -> bool:
    """Return whether the output of `outermost` is a final reply that none of `spans` recorded."""
    last = spans[-1]
    # The trace ends in a call without its reply, or in a result that the model must have answered.
    is_cut_short = bool(last.outputs) if last.kind == "tool" else not last.outputs
    if not is_cut_short or not is_plain_reply(outermost.outputs):
        return False
    outputs = [item for span in spans for item in span.outputs if not isinstance(item, ToolRequest)]
    return all(
        get_item_key(Message("agent", item.text)) != get_item_key(outermost.outputs[0])
        for item in outputs
    )


def _resumes_call(span: Span, call: Span) -> bool:
    """Return whether `span` runs a tool call in the history of `call`, made in an earlier trace."""
    requests = [item for item in call.inputs if isinstance(item, ToolRequest)]
    return span.kind == "tool" and any(request.tool == _get_tool_name(span) for request in requests)


def _is_auxiliary_call(call: Span, following: Span) -> bool:
    """Return whether `call` is a planner, router or guardrail: before the agent, and not
    user-facing.
    """
    if call.tools or any(isinstance(item, ToolRequest) for item in call.outputs):
        return False
    (prompt, sent), (next_prompt, history) = map(split_policy, (call.inputs, following.inputs))
    if next_prompt in (None, prompt) or not sent:
        return False
    repeated = set(map(get_item_key, history))
    if not repeated.isdisjoint(map(get_item_key, call.outputs)):
        return False
    if prompt is None:
        return len(sent) == 1
    return bool(following.tools) and get_item_key(sent[-1]) in repeated


def _remove_duplicate_calls(spans: list[Span]) -> list[Span]:
    """Keep one span of a call that a framework and its model client both traced, with no link."""
    latest: dict[Hashable, Span] = {}
    duplicate_ids = set()
    for span in spans:
        if span.kind == "model" and span.outputs:
            exchange = tuple(map(get_item_key, span.inputs[-1:] + span.outputs))
            if (outer := latest.get(exchange)) and span.start < (outer.end or inf):
                duplicate_ids.add(outer.id)
            latest[exchange] = span
    return [span for span in spans if span.id not in duplicate_ids]


def _get_innermost_spans(trace: list[Span]) -> list[Span]:
    """Return the model calls and tool runs, without a second library's wrapper spans."""
    parents = {span.id: span.parent_id for span in trace}
    steps = {span.id: span for span in trace if span.kind != "other"}
    wrapped: defaultdict[str, list[Span]] = defaultdict(list)
    for span in steps.values():
        outer = next(
            (steps[span_id] for span_id in iter_ancestors(span.id, parents) if span_id in steps),
            None,
        )
        if outer and _get_tool_name(outer) == _get_tool_name(span):
            wrapped[outer.id].append(span)
    for outer_id, inner in wrapped.items():
        wrapper = steps[outer_id]
        if len(inner) == 1 and _is_flattened(inner[0], wrapper):
            inner[0].inputs, inner[0].incomplete = wrapper.inputs, wrapper.incomplete
            inner[0].outputs = wrapper.outputs or inner[0].outputs
        elif not inner[-1].outputs and all(span.outputs != wrapper.outputs for span in inner):
            # A streamed reply may be only in the wrapper.
            inner[-1].outputs = wrapper.outputs
            inner[-1].incomplete = wrapper.incomplete or inner[-1].incomplete
    return [span for span in steps.values() if span.id not in wrapped and span.has_content]


def _is_flattened(inner: Span, wrapper: Span) -> bool:
    """Return whether the model span `inner` has as plain text, or lacks, the wrapper's messages."""
    if inner.kind != "model" or not wrapper.inputs:
        return False
    if not inner.inputs:
        return True
    if not all(isinstance(item, Message) for item in inner.inputs + inner.outputs):
        return False
    has_calls = not all(isinstance(item, Message) for item in wrapper.inputs + wrapper.outputs)
    return has_calls or len(inner.inputs) == 1 < len(wrapper.inputs)


def _get_tool_name(span: Span) -> str | None:
    call = span.inputs[0] if span.kind == "tool" else None
    return call.tool if isinstance(call, ToolRequest) else None
