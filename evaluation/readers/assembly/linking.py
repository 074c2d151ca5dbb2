"""Finds the parts of one conversation in different sources, such as files or earlier imports."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from evaluation.readers.assembly.conversations import Conversation
from evaluation.readers.episode_ids import compute_digest, find_unique_id
from evaluation.readers.items import Item, get_item_key, is_agent_item
from evaluation.readers.spans import Span

# An id such as "1" recurs in unrelated files, so it only links parts that are this close in time.
MAX_GAP_SECONDS = 24 * 3600


class Part(NamedTuple):
    conversation: Conversation
    source: Hashable  # parts of one source were already found to be different conversations


class TurnKeys(NamedTuple):
    """Keys that link turns without a session. An empty key links nothing."""

    history: str = ""  # what the first model call continues: equals an earlier `end` or `reply`
    end: str = ""  # the last model call's request and reply
    reply: str = ""  # the last reply's id


def compute_turn_keys(conversation: Conversation) -> TurnKeys:
    if conversation.session or not conversation.model_calls:
        return TurnKeys()
    first, last = conversation.model_calls[0], conversation.model_calls[-1]
    lengths = (length for length, item in enumerate(first.inputs, 1) if is_agent_item(item))
    history = first.previous_reply_id or _hash_items(first.inputs[: max(lengths, default=0)])
    return TurnKeys(history, _hash_items(last.inputs + last.outputs), last.reply_id or "")


def link_parts(parts: Sequence[Part]) -> list[list[Conversation]]:
    """Return the groups of `parts` that are one conversation each, in the order of `parts`."""
    parents = list(range(len(parts)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    if len({part.source for part in parts}) > 1:
        for first, second in (*_link_by_id(parts), *_link_turns(parts)):
            parents[find_root(second)] = find_root(first)
    groups = defaultdict(list)
    for index, part in enumerate(parts):
        groups[find_root(index)].append(part.conversation)
    return list(groups.values())


def merge_parts(group: list[Conversation]) -> Conversation:
    """Return one conversation. Of two equally complete versions of a span, the later one counts."""
    if len(group) == 1:
        return group[0]
    return Conversation([*part.spans for part in group], group[0].run)


def _is_same_trace(trace_id: str, first: Conversation, second: Conversation) -> bool:
    """Return whether `trace_id`, which both conversations have, names the same trace in both.

    Even a random id can recur: a program that seeds its generator repeats its ids in every run.
    """
    is_close = find_unique_id(trace_id) or _compute_gap(first, second) <= MAX_GAP_SECONDS
    return bool(is_close) and not _have_conflicting_spans(trace_id, first, second)


def _have_conflicting_spans(trace_id: str, first: Conversation, second: Conversation) -> bool:
    """Return whether a span id of the trace `trace_id` names different spans in the two."""
    is_unique = bool(find_unique_id(trace_id))
    finished = {span.id: span for span in first.spans if _is_finished(span, trace_id)}
    for span in second.spans:
        if _is_finished(span, trace_id) and (other := finished.get(span.id)):
            differs = span.outputs != other.outputs and (
                not is_unique or span.inputs != other.inputs
            )
            if span.start != other.start or (
                differs and span.reader_version == other.reader_version
            ):
                return True
    return False


def _link_by_id(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    buckets: defaultdict[tuple[bool, str], list[int]] = defaultdict(list)
    for index, (conversation, _) in enumerate(parts):
        for trace_id in conversation.trace_ids:
            buckets[True, trace_id].append(index)
        if conversation.session:
            buckets[False, conversation.session].append(index)
    for (is_trace, key), indexes in buckets.items():
        is_match = _is_same_trace if is_trace else _is_same_session
        pairs = [
            (first, second)
            for first, second in combinations(indexes, 2)
            if parts[first].source != parts[second].source
            and is_match(key, parts[first].conversation, parts[second].conversation)
        ]
        yield from (
            _drop_conflicting_pairs(key, parts, pairs) if is_trace and len(pairs) > 1 else pairs
        )


def _drop_conflicting_pairs(
    trace_id: str, parts: Sequence[Part], pairs: list[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """Yield `pairs`, closest in time first, unless one would join two traces that share an id."""
    conversations = {index: parts[index].conversation for pair in pairs for index in pair}
    groups = {index: [index] for index in conversations}
    for first, second in sorted(
        pairs, key=lambda pair: _compute_gap(*map(conversations.__getitem__, pair))
    ):
        if groups[first] is not groups[second] and not any(
            _have_conflicting_spans(trace_id, conversations[left], conversations[right])
            for left, right in product(groups[first], groups[second])
        ):
            joined = groups[first] + groups[second]
            groups |= dict.fromkeys(joined, joined)
            yield first, second


def _link_turns(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    """Yield each part without a session together with the latest part that it continues."""
    ends: defaultdict[str, list[int]] = defaultdict(list)
    continued: set[int] = set()
    for index in sorted(range(len(parts)), key=lambda index: parts[index].conversation.start):
        keys = compute_turn_keys(parts[index].conversation)
        for earlier in reversed(ends.get(keys.history, [])):
            is_open = earlier not in continued and parts[earlier].source != parts[index].source
            if is_open and parts[earlier].conversation.may_precede(parts[index].conversation):
                continued.add(earlier)
                yield earlier, index
                break
        for key in filter(None, (keys.end, keys.reply)):
            ends[key].append(index)


def _is_same_session(session: str, first: Conversation, second: Conversation) -> bool:
    """Return whether the later conversation is a further turn, and no other trial, of `session`."""
    earlier, later = sorted((first, second), key=lambda conversation: conversation.start)
    if _refers_to(later, earlier):
        return True
    is_same_run = first.run is not None and first.run == second.run
    return is_same_run or bool(find_unique_id(session) and not _has_same_opening(first, second))


def _refers_to(later: Conversation, earlier: Conversation) -> bool:
    """Return whether the first request of `later` repeats or names the last reply of `earlier`."""
    if not later.model_calls or not earlier.model_calls:
        return False
    request, reply = later.model_calls[0], earlier.model_calls[-1]
    if request.previous_reply_id:
        return request.previous_reply_id == reply.reply_id
    return get_item_key(reply.outputs[-1]) in map(get_item_key, request.inputs)


def _has_same_opening(first: Conversation, second: Conversation) -> bool:
    openings = [_hash_items(call.inputs) for c in (first, second) for call in c.model_calls[:1]]
    return len(openings) == 2 and openings[0] == openings[1] != ""


def _is_finished(span: Span, trace_id: str) -> bool:
    return span.trace_id == trace_id and bool(span.outputs) and not (span.is_log or span.is_summary)


def _compute_gap(first: Conversation, second: Conversation) -> float:
    """Return the seconds between the two conversations, which is negative if they overlap."""
    return max(first.start - second.end, second.start - first.end)


def _hash_items(items: list[Item]) -> str:
    return compute_digest(list(map(get_item_key, items))) if items else ""
