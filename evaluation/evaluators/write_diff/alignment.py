"""Align gold writes with the agent's writes, one row per pair."""

from collections import defaultdict, deque
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from evaluation.differences import Difference, shorten_value
from evaluation.domains.pack import Domain, WriteState
from evaluation.episode import Action, Call, Episode
from evaluation.evaluators.write_diff.effects import (
    Effect,
    build_effect,
    diff_arguments,
    is_reordering,
)
from evaluation.evaluators.write_diff.replay import (
    find_initial_records,
    find_no_op_writes,
    find_rejected_gold,
    is_conclusive_attempt,
)
from evaluation.verdict import join_items


class AlignmentStatus(StrEnum):
    MATCHED = "matched"
    WRONG_ARGUMENT = "wrong_argument"
    MISSING = "missing_write"
    EXTRA = "extra_write"
    REPEATED = "repeated_write"
    WRONG_ORDER = "wrong_order"
    SUSPECT_GOLD = "suspect_gold"
    NO_EFFECT = "no_effect"


PASSING_STATUSES = {
    AlignmentStatus.MATCHED,
    AlignmentStatus.SUSPECT_GOLD,
    AlignmentStatus.NO_EFFECT,
}
MAX_LISTED = 4


class AlignmentRow(NamedTuple):
    status: AlignmentStatus
    gold: Action | Call | None
    actual: Action | Call | None
    step: int | None  # of the agent's call; for a missing write, of its failed attempt
    note: str  # a human-readable sentence
    differences: tuple[Difference, ...] = ()  # gold's value is on the left

    @property
    def is_failure(self) -> bool:
        return self.status not in PASSING_STATUSES


def align_writes(
    episode: Episode, domain: Domain, *, assume_committed: Collection[int] = ()
) -> list[AlignmentRow] | None:
    """Return rows in step order, then gold writes with no step; None if gold is unknown.

    A write with no result is omitted, unless its step is in `assume_committed`.
    """
    actions = domain.get_gold_writes(episode)
    if actions is None:
        return None
    gold = [build_effect(action, index, domain.comparison) for index, action in enumerate(actions)]
    actual: list[Effect] = []
    failed: list[Effect] = []
    for step, call, state in domain.get_writes(episode):
        if step in assume_committed or state is not WriteState.UNANSWERED:
            effect = build_effect(call, step, domain.comparison)
            (failed if state is WriteState.FAILED else actual).append(effect)

    records = find_initial_records(episode, domain, gold + actual)
    attempts = [write for write in failed if is_conclusive_attempt(write, episode)]
    rejected_gold = find_rejected_gold(gold, actual, attempts, records)
    gold = [write for write in gold if write not in rejected_gold]
    no_ops = find_no_op_writes(gold, records) | find_no_op_writes(actual, records)
    rows = [_build_suspect_row(write, evidence) for write, evidence in rejected_gold.items()]
    rows += _build_no_op_rows(
        [write for write in gold if write in no_ops], [write for write in actual if write in no_ops]
    )
    rows += _compare_writes(
        [write for write in gold if write not in no_ops],
        [write for write in actual if write not in no_ops],
        failed,
    )
    return sorted(rows, key=lambda row: (row.step is None, row.step or 0))


def _compare_writes(
    gold: list[Effect], actual: list[Effect], failed: list[Effect]
) -> list[AlignmentRow]:
    equal = _pair_equal(gold, actual)
    first_by_key = {write.key: write for write in reversed(equal)}
    extra = [write for write in actual if write not in equal]
    paired = set(equal.values())
    missing = [write for write in gold if write not in paired]
    nearest = _pair_nearest(missing, extra)
    rows = [_check_order(write, equal) for write in equal]
    rows += [_build_mismatch_row(expected, write) for write, expected in nearest.items()]
    rows += [
        _build_extra_row(write, first_by_key.get(write.key))
        for write in extra
        if write not in nearest
    ]
    return rows + [
        _build_missing_row(write, failed) for write in missing if write not in nearest.values()
    ]


def _pair_equal(gold: list[Effect], actual: list[Effect]) -> dict[Effect, Effect]:
    unpaired: defaultdict[tuple[str, bytes], deque[Effect]] = defaultdict(deque)
    for write in gold:
        unpaired[write.key].append(write)
    return {write: unpaired[write.key].popleft() for write in actual if unpaired[write.key]}


def _pair_nearest(gold: list[Effect], actual: list[Effect]) -> dict[Effect, Effect]:
    """Pair calls of the same tool: by same record first, then by fewest differences."""

    def compute_distance(pair: tuple[Effect, Effect]) -> tuple[bool, int]:
        expected, write = pair
        return expected.record != write.record, len(diff_arguments(expected, write))

    candidates = [
        (expected, write) for expected in gold for write in actual if expected.tool == write.tool
    ]
    pairs: dict[Effect, Effect] = {}
    for expected, write in sorted(candidates, key=compute_distance):
        if write not in pairs and expected not in pairs.values():
            pairs[write] = expected
    return pairs


def _check_order(write: Effect, equal: dict[Effect, Effect]) -> AlignmentRow:
    for other, expected in equal.items():
        if (
            other.position > write.position
            and expected.position < equal[write].position
            and other.record == write.record
            and (other.tool in write.rules.ordered_with or write.tool in other.rules.ordered_with)
        ):
            earlier, later = _format_step(write), _format_step(other)
            note = f"{earlier} comes before {later}, but after it in gold."
            return _build_row(AlignmentStatus.WRONG_ORDER, equal[write], write, note)
    return _build_row(
        AlignmentStatus.MATCHED, equal[write], write, f"{_format_step(write)} matches gold."
    )


def _build_mismatch_row(gold: Effect, write: Effect) -> AlignmentRow:
    differences = diff_arguments(gold, write)
    descriptions = [
        f"only the order of {path} differs from gold"
        if is_reordering(left, right)
        else f"{path} is {shorten_value(right)}, gold has {shorten_value(left)}"
        for path, left, right in differences
    ]
    note = f"{_format_step(write)}: {join_items(descriptions, MAX_LISTED)}."
    row = _build_row(AlignmentStatus.WRONG_ARGUMENT, gold, write, note)
    return row._replace(differences=tuple(differences))


def _build_extra_row(write: Effect, original: Effect | None) -> AlignmentRow:
    if original:
        return _build_row(
            AlignmentStatus.REPEATED,
            None,
            write,
            f"{_format_step(write)} repeats step {original.position}.",
        )
    return _build_row(AlignmentStatus.EXTRA, None, write, f"{_format_step(write)} is not in gold.")


def _build_missing_row(gold: Effect, failed: list[Effect]) -> AlignmentRow:
    attempts = [write for write in failed if (write.tool, write.record) == (gold.tool, gold.record)]
    step = attempts[-1].position if attempts else None
    suffix = f"; the attempt at step {step} failed." if attempts else "."
    note = f"Gold's {_format_write(gold)} was never committed{suffix}"
    return _build_row(AlignmentStatus.MISSING, gold, None, note)._replace(step=step)


def _build_suspect_row(gold: Effect, evidence: Effect | str) -> AlignmentRow:
    prefix = f"The environment refuses gold's {_format_write(gold)}"
    if isinstance(evidence, str):
        return _build_row(AlignmentStatus.SUSPECT_GOLD, gold, None, f"{prefix}: {evidence}.")
    note = f"{prefix}: the same call failed at step {evidence.position}."
    return _build_row(AlignmentStatus.SUSPECT_GOLD, gold, evidence, note)


def _build_no_op_rows(gold: list[Effect], actual: list[Effect]) -> list[AlignmentRow]:
    equal = _pair_equal(gold, actual)
    pairs = [(equal.get(write), write, _format_step(write)) for write in actual]
    unpaired = [
        (write, None, f"Gold's {_format_write(write)}")
        for write in gold
        if write not in equal.values()
    ]
    return [
        _build_row(
            AlignmentStatus.NO_EFFECT, expected, write, f"{name} is overwritten or changes nothing."
        )
        for expected, write, name in (*pairs, *unpaired)
    ]


def _build_row(
    status: AlignmentStatus, gold: Effect | None, write: Effect | None, note: str
) -> AlignmentRow:
    return AlignmentRow(
        status,
        gold.source if gold else None,
        write.source if write else None,
        write.position if write else None,
        note,
    )


def _format_write(write: Effect) -> str:
    record = ", ".join(
        shorten_value(write.source.arguments.get(name)) for name in write.rules.record
    )
    return f"{write.tool} on {record}" if record else write.tool


def _format_step(write: Effect) -> str:
    return f"{_format_write(write)} at step {write.position}"
