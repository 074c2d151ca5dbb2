"""Find writes with no effect: those that the environment rejects, and those overwritten."""

from collections import Counter, defaultdict
from itertools import takewhile
from typing import Any

from evaluation.differences import shorten_value
from evaluation.domains.blocked_calls import is_blocked_call
from evaluation.domains.pack import Domain, WriteState
from evaluation.domains.result_parsing import parse_result
from evaluation.episode import Call, Episode
from evaluation.evaluators.write_diff.effects import (
    Effect,
    build_effect,
    encode_canonical,
    normalize_arguments,
)
from evaluation.evaluators.write_diff.failures import FailureKind, classify_failure

Records = dict[bytes, dict[str, Any]]


def find_initial_records(episode: Episode, domain: Domain, writes: list[Effect]) -> Records:
    """Return the records that a rule needs, as the agent read them before any possible write.

    A field that differs between two reads is omitted: one may be of a parcel, one of its order.
    """
    required = {write.record for write in writes if write.rules.requires or write.rules.stored_at}
    records: Records = {}
    conflicts: defaultdict[bytes, set[str]] = defaultdict(set)
    for step, call in episode.agent_calls() if required else []:
        if domain.is_writing_tool(call.tool):
            if domain.get_write_state(call) is not WriteState.FAILED:
                required.discard(build_effect(call, step, domain.comparison).record)
        elif (record := encode_canonical(call.arguments)) in required and domain.is_successful(
            call
        ):
            fields = records.setdefault(record, {})
            for name, value in _decode_fields(call).items():
                if fields.setdefault(name, value) != value:
                    conflicts[record].add(name)
    for record, names in conflicts.items():
        records[record] = {k: v for k, v in records[record].items() if k not in names}
    return records


def _decode_fields(read: Call) -> dict[str, Any]:
    value = parse_result(read.result)
    return value if isinstance(value, dict) else {}


def is_conclusive_attempt(attempt: Effect, episode: Episode) -> bool:
    """Return whether `attempt` reached a working environment, after gold's user actions."""
    if classify_failure(attempt.source) is FailureKind.OUTAGE:
        return False
    signature = attempt.tool, attempt.source.arguments
    gold_prefix = takewhile(
        lambda action: (action.tool, action.arguments) != signature, episode.gold or []
    )
    required_tools = {action.tool for action in gold_prefix if action.by == "user"}
    earlier_steps = episode.steps[: attempt.position]
    called_tools = {
        step.tool for step in earlier_steps if isinstance(step, Call) and step.by == "user"
    }
    return required_tools <= called_tools and not is_blocked_call(attempt.source)


def find_rejected_gold(
    gold: list[Effect], committed: list[Effect], failed: list[Effect], records: Records
) -> dict[Effect, Effect | str]:
    """Map each rejected gold write to its evidence: a failed attempt, or an unmet requirement."""
    rejected: dict[Effect, Effect | str] = {}
    state = {record: dict(fields) for record, fields in records.items()}
    accepted: Counter[tuple[str, bytes]] = Counter()
    commit_counts = Counter(write.key for write in committed)
    for write in gold:
        fields = state.setdefault(write.record, {})
        was_committed = commit_counts[write.key] > accepted[write.key]
        if not was_committed and (
            evidence := _find_unmet_requirement(write, fields)
            or _find_identical_failure(write, accepted, committed, failed)
        ):
            rejected[write] = evidence
        else:
            fields |= write.rules.sets
            accepted[write.key] += 1
    return rejected


def _find_unmet_requirement(write: Effect, fields: dict[str, Any]) -> str | None:
    for name, allowed in write.rules.requires.items():
        if name in fields and fields[name] not in allowed:
            return (
                f"{name} is {shorten_value(fields[name])}, not"
                f" {' or '.join(map(shorten_value, allowed))}"
            )
    return None


def _find_identical_failure(
    write: Effect,
    accepted: Counter[tuple[str, bytes]],
    committed: list[Effect],
    failed: list[Effect],
) -> Effect | None:
    """Return the agent's last failed attempt at `write` from the same state, or None.

    An attempt from another state proves nothing: the agent's own writes may be the cause.
    """
    for attempt in reversed(failed):
        if attempt.tool == write.tool and attempt.source.arguments == write.source.arguments:
            earlier = Counter(other.key for other in committed if other.position < attempt.position)
            if earlier == accepted:
                return attempt
    return None


def find_no_op_writes(writes: list[Effect], records: Records) -> set[Effect]:
    """Return the writes that a later write overwrites, or that store the existing values."""
    no_ops = _find_overwritten(writes)
    changed: defaultdict[bytes, set[str]] = defaultdict(set)
    for write in (write for write in writes if write not in no_ops):
        names = {*write.arguments, *write.rules.sets} - {*write.rules.record}
        if names.isdisjoint(changed[write.record]) and _stores_initial_values(write, records):
            no_ops.add(write)
        else:
            changed[write.record] |= names
    return no_ops


def _find_overwritten(writes: list[Effect]) -> set[Effect]:
    overwritten, replaced_keys = set(), set[tuple[str, bytes]]()
    for write in reversed(writes):
        if (write.tool, write.record) in replaced_keys:
            overwritten.add(write)
        replaced_keys.update((tool, write.record) for tool in write.rules.replaces)
    return overwritten


def _stores_initial_values(write: Effect, records: Records) -> bool:
    if write.rules.stored_at is None or write.record not in records:
        return False
    record = records[write.record]
    stored = record if write.rules.stored_at == "." else record.get(write.rules.stored_at)
    if not isinstance(stored, dict) or record | write.rules.sets != record:
        return False
    initial = normalize_arguments(stored, write.rules)
    names = [name for name in write.arguments if name not in write.rules.record]
    return bool(names) and all(
        name in initial
        and encode_canonical(initial[name]) == encode_canonical(write.arguments[name])
        for name in names
    )
