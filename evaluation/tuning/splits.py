"""Assign tasks to tuning, validation and holdout. A task keeps its first assignment."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from random import Random

from evaluation.errors import InputError


class Split(StrEnum):
    TUNING = "tuning"
    VALIDATION = "validation"
    HOLDOUT = "holdout"


# Also the proportions. A paired test needs six changed tasks to reach p < 0.05.
MIN_TASK_COUNTS = {Split.TUNING: 16, Split.HOLDOUT: 16, Split.VALIDATION: 8}
MIN_TASKS_PER_VERDICT = 5


class TooFewLabelsError(InputError):
    pass


def assign_splits(
    has_failure: Mapping[int, bool], assigned: Mapping[int, Split], seed: int = 0
) -> dict[int, Split]:
    """Return the split of each task in `has_failure`, keeping those in `assigned`.

    New tasks are shuffled, and each goes to the split that is furthest below its proportion. Those
    with a failure go first, so that each split gets its proportion of them too.
    """
    splits = {task: assigned[task] for task in has_failure if task in assigned}
    new_tasks = sorted(has_failure.keys() - splits.keys())
    Random(seed).shuffle(new_tasks)
    counts = Counter(splits.values())
    for task in sorted(new_tasks, key=lambda task: not has_failure[task]):
        split = min(MIN_TASK_COUNTS, key=lambda name: counts[name] / MIN_TASK_COUNTS[name])
        splits[task] = split
        counts[split] += 1
    return splits


def require_enough_labels(
    splits: Mapping[int, Split], *, failed_task_count: int, passed_task_count: int
) -> None:
    """Raise TooFewLabelsError, which says how many more tasks need a human verdict."""
    counts = Counter(splits.values())
    missing_count = sum(max(minimum - counts[name], 0) for name, minimum in MIN_TASK_COUNTS.items())
    shortfalls = {
        verdict: MIN_TASKS_PER_VERDICT - count
        for verdict, count in (("fail", failed_task_count), ("pass", passed_task_count))
        if count < MIN_TASKS_PER_VERDICT
    }
    if not (missing_count := max(missing_count, sum(shortfalls.values()))):
        return
    minimums = ", ".join(f"{MIN_TASK_COUNTS[name]} for {name}" for name in Split)
    verdicts = " and ".join(f"{count} that people {name}" for name, count in shortfalls.items())
    raise TooFewLabelsError(
        f"Too few labels: {missing_count} more {'is' if missing_count == 1 else 'are'} needed, each"
        f" on a task that has none{f', including {verdicts}' if verdicts else ''}. Tasks with a"
        f" human pass or fail: {len(splits)}. The minimum is {minimums}, with"
        f" {MIN_TASKS_PER_VERDICT} tasks of each verdict in all."
    )
