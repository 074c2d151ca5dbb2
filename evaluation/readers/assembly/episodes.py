"""Builds the episode of a conversation."""

from copy import copy
from typing import Any

from evaluation.episode import INFRASTRUCTURE_ERROR, Episode
from evaluation.readers.assembly.completeness import DAMAGED_SPAN, MISSING_REPLY, list_missing_parts
from evaluation.readers.assembly.conversations import Conversation
from evaluation.readers.assembly.traces import add_trace
from evaluation.readers.assembly.transcript import Transcript
from evaluation.readers.credentials import mask_credentials
from evaluation.readers.dialects.tools import parse_prompt_tools
from evaluation.readers.episode_ids import compute_digest, find_unique_id
from evaluation.readers.items import split_policy
from evaluation.readers.json_values import as_list, format_iso_timestamp, parse_unix_seconds
from evaluation.readers.spans import Span

_TIME_TOLERANCE = 0.001  # seconds; timestamps are rounded


def build_episode(conversation: Conversation) -> Episode:
    """Return the episode of `conversation`. It has no steps if no content was recorded."""
    traces, transcript = conversation.traces, Transcript()
    last = traces[0]
    for trace in traces:
        step_count = len(transcript.steps)
        add_trace(transcript, trace)
        last = trace if len(transcript.steps) > step_count else last
    steps = transcript.finalize_steps()
    spans = [*trace for trace in traces]
    calls = [span for span in spans if span.kind == "model"]
    has_failed = bool(calls) and calls[-1].error is not None and not calls[-1].outputs
    episode_id = find_unique_id(last[0].trace_id) or compute_digest(last[0].trace_id, steps)
    is_unfinished = any(span.end is None for span in last)
    agent_policies = (split_policy(span.inputs)[0] for span in spans if span.kind == "other")
    policy = transcript.policy or next(filter(None, agent_policies), None)
    tools = {tool.name: tool for span in spans for tool in span.tools}
    reasons = [*transcript.incomplete, *(*list_missing_parts(trace) for trace in traces)]
    if calls and calls[0].previous_reply_id:
        reasons.append(MISSING_REPLY)
    return Episode(
        id=f"{episode_id}-{compute_digest(steps)[:8]}" if is_unfinished else episode_id,
        steps=steps,
        run=conversation.run,
        model=next((call.model for call in calls if call.model), None),
        policy=policy,
        tools=list(tools.values()) or parse_prompt_tools(policy),
        termination=INFRASTRUCTURE_ERROR if has_failed else None,
        started_at=format_iso_timestamp(conversation.start),
        metadata=_merge_metadata(conversation, spans),
        scores=[copy(score) for span in spans for score in span.scores],
        conversation=conversation.session or conversation.trace_ids[0],
        incomplete=list(dict.fromkeys(reasons)),
    )


def is_empty_episode(episode: Episode) -> bool:
    """Return whether `episode` has no step, and no damaged span that may have held one."""
    return not episode.steps and DAMAGED_SPAN not in episode.incomplete


def covers_episode(conversation: Conversation, episode: Episode) -> bool:
    """Return whether `conversation` has the traces of `episode`, from its start to its end."""
    trace_ids = as_list(episode.metadata.get("trace_ids")) or [episode.conversation]
    timestamps = map(format_iso_timestamp, [episode.started_at, *(s.at for s in episode.steps)])
    times = filter(None, map(parse_unix_seconds, timestamps))
    start, end = conversation.start - _TIME_TOLERANCE, conversation.end + _TIME_TOLERANCE
    return set(map(str, trace_ids)) <= set(conversation.trace_ids) and all(
        start <= time <= end for time in times
    )


def _merge_metadata(conversation: Conversation, spans: list[Span]) -> dict[str, Any]:
    """Return the earliest span's value of each key, and the tags of all spans."""
    metadata = {name: value for span in reversed(spans) for name, value in span.metadata.items()}
    tags = (*as_list(span.metadata.get("tags")) for span in spans)
    if distinct_tags := list({str(tag): tag for tag in tags}.values()):
        metadata["tags"] = distinct_tags
    if conversation.session:
        metadata["session_id"] = mask_credentials(conversation.session)
    if conversation.session or len(conversation.traces) > 1:
        metadata["trace_ids"] = conversation.trace_ids
    return metadata
