"""Finds the parts of a trace that are missing."""

from collections.abc import Iterator

from evaluation.readers.items import ToolRequest
from evaluation.readers.spans import Span, iter_ancestors

DAMAGED_SPAN = "A span is damaged."
MISSING_CALLS = "A trace has no span of a model or a tool, so its tool calls are unknown."
MISSING_REPLY = "A request continues a reply that is missing, so earlier turns are too."


def list_missing_parts(trace: list[Span]) -> Iterator[str]:
    """Yield a reason for each kind of missing part. `trace` is ordered by start time."""
    parents = {span.id: span.parent_id for span in trace}
    if all(span.is_summary for span in trace):
        yield "A trace has no observations, so its tool calls are unknown."
    elif any(span.has_content for span in trace) and all(map(_is_outer_span, trace)):
        yield MISSING_CALLS
    if any(not span.is_root and span.parent_id not in parents for span in trace):
        yield "A span's parent is missing, so other spans may be too."
    for span in trace:
        if span.is_damaged:
            yield from span.incomplete or [DAMAGED_SPAN]
    calls = [span for span in trace if span.kind == "model"]
    if any(call.outputs for call in calls) and not any(call.inputs for call in calls):
        yield "The requests of a trace's model calls were not recorded."
    # A later request repeats the replies before it in its history.
    history_start = max((call.start for call in calls if len(call.inputs) > 1), default=0)
    answered = {call.id for call in calls if call.outputs}
    replied = {span.id for span in trace if span.kind == "other" and span.outputs}
    wrappers = {*iter_ancestors(span_id, parents) for span_id in answered}
    for call in calls:
        if call.outputs or call.error is not None or call.start < history_start:
            continue
        if call.id in wrappers or not answered.isdisjoint(iter_ancestors(call.id, parents)):
            continue
        if not call.inputs:
            yield from call.incomplete or ["The content of a model call was not recorded."]
        # A reply with an id was recorded, and is empty. An agent span may have the final reply.
        elif not call.reply_id and replied.isdisjoint(iter_ancestors(call.id, parents)):
            yield "The reply of a model call was not recorded."


def _is_outer_span(span: Span) -> bool:
    """Return whether `span` is intact, and shows nothing of what a model or a tool did."""
    has_calls = any(isinstance(item, ToolRequest) for item in (*span.inputs, *span.outputs))
    return span.kind == "other" and not (has_calls or span.is_damaged)
