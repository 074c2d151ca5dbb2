"""Groups spans into traces, and traces into conversations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import msgspec

from evaluation.episode import Message
from evaluation.readers.assembly.fragments import merge_fragments
from evaluation.readers.items import hash_prefixes, is_plain_reply, split_policy
from evaluation.readers.metadata import are_compatible, get_user_id
from evaluation.readers.spans import Span, iter_ancestors


@dataclass(eq=False)
class Conversation:
    """The spans of one conversation that one source has. Other sources may have more."""

    spans: list[Span]  # as they arrived, including duplicates and log records
    run: str | None = None

    @cached_property
    def traces(self) -> list[list[Span]]:
        """The merged spans of each trace, with both spans and traces ordered by start time."""
        traces = map(merge_fragments, group_by_trace(self.spans).values())
        return sorted(traces, key=lambda trace: (trace[0].start, trace[0].trace_id))

    @cached_property
    def session(self) -> str | None:
        return next((span.session for trace in self.traces for span in trace if span.session), None)

    @cached_property
    def user_id(self) -> str | None:
        return next(filter(None, (get_user_id(span.metadata) for span in self.spans)), None)

    @cached_property
    def model_calls(self) -> list[Span]:
        return [
            span for trace in self.traces for span in trace if span.kind == "model" and span.outputs
        ]

    @property
    def trace_ids(self) -> list[str]:
        return [trace[0].trace_id for trace in self.traces]

    @property
    def start(self) -> float:
        return self.traces[0][0].start

    @property
    def end(self) -> float:
        return max(span.end or span.start for span in self.spans)

    def may_precede(self, later: Conversation) -> bool:
        """Return whether `later` can be a further turn: it is the same user's, and starts after."""
        starts = (span.start for span in self.traces[-1] if span.kind != "other")
        last_start = max(starts, default=0)
        return are_compatible(self.user_id, later.user_id) and (
            last_start <= later.model_calls[0].start
        )


def group_spans(spans: Iterable[Span]) -> Iterator[Conversation]:
    """Yield the conversations of `spans`, which come from one source in any order."""
    by_trace = group_by_trace(_assign_trace_ids(list(intern_repeats(spans))))
    traces = [Conversation(_drop_unused_content(trace)) for trace in by_trace.values()]
    for group in _group_by_session(sorted(traces, key=lambda trace: trace.start)):
        yield group[0] if len(group) == 1 else Conversation([*trace.spans for trace in group])


def group_by_trace(spans: Iterable[Span]) -> dict[str, list[Span]]:
    traces: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    return traces


def intern_repeats(spans: Iterable[Span]) -> Iterator[Span]:
    """Yield `spans` with equal values shared, since every model call repeats history and tools."""
    shared: dict[int, Any] = {}

    def intern_value(value: Any) -> Any:
        interned = shared.setdefault(hash(msgspec.json.encode(value)), value)
        return interned if interned == value else value

    for span in spans:
        span.inputs = list(map(intern_value, span.inputs))
        span.outputs = list(map(intern_value, span.outputs))
        span.tools = intern_value(span.tools)
        yield span


def _assign_trace_ids(spans: list[Span]) -> Iterator[Span]:
    """Yield `spans`, each with a trace id: its own, or else that of its outermost ancestor.

    A damaged span that has neither is assigned to the traces of both its neighbours.
    """
    parents = {span.id: span.parent_id for span in spans if not span.trace_id}
    trace_ids = {span.id: span.trace_id for span in spans if span.trace_id}
    previous_id, unassigned = "", None
    for span in spans:
        root_id = [span.id, *iter_ancestors(span.id, parents)][-1] if not span.trace_id else ""
        span.trace_id = span.trace_id or trace_ids.get(root_id, "" if span.is_damaged else root_id)
        if not span.trace_id:
            unassigned = span
            continue
        if unassigned:
            for trace_id in filter(None, {previous_id, span.trace_id}):
                yield msgspec.structs.replace(unassigned, trace_id=trace_id)
        previous_id, unassigned = span.trace_id, None
        yield span
    if unassigned and previous_id:
        yield msgspec.structs.replace(unassigned, trace_id=previous_id)


def _drop_unused_content(trace: list[Span]) -> list[Span]:
    """Keep only the policy and the reply of agent spans, if model calls have the content."""
    if any(span.kind == "model" and span.has_content for span in trace):
        others = [span for span in trace if span.kind == "other" and span.has_content]
        # An inner span's output, such as a router's decision, is no reply to the user.
        outermost = min(others, key=lambda span: (span.start, -(span.end or inf)), default=None)
        for span in trace:
            if span.kind == "other":
                is_reply = span is outermost and is_plain_reply(span.outputs)
                policy = split_policy(span.inputs)[0]
                span.inputs = [Message("system", policy)] if policy else []
                span.outputs = span.outputs if is_reply else []
    return trace


def _group_by_session(traces: list[Conversation]) -> Iterable[list[Conversation]]:
    """Group traces by session. One without a session joins the one that it repeats or refers to."""
    sessions: defaultdict[str, list[Conversation]] = defaultdict(list)
    sessions_by_end: defaultdict[int | str | None, list[str]] = defaultdict(list)

    def pop_session(trace: Conversation, ends: list[int | str | None]) -> str | None:
        for candidates in filter(None, map(sessions_by_end.get, ends)):
            for index, session in enumerate(candidates):
                if sessions[session][-1].may_precede(trace):
                    return candidates.pop(index)
        return None

    for trace in traces:
        session, [trace_id] = trace.session, trace.trace_ids
        if session is None and trace.model_calls:
            first_call, last_call = trace.model_calls[0], trace.model_calls[-1]
            prefixes = reversed(hash_prefixes(first_call.inputs))
            session = pop_session(trace, [first_call.previous_reply_id, *prefixes]) or trace_id
            sessions_by_end[hash_prefixes(last_call.inputs + last_call.outputs)[-1]].append(session)
            if last_call.reply_id:
                sessions_by_end[last_call.reply_id].append(session)
        sessions[session or trace_id].append(trace)
    return sessions.values()
