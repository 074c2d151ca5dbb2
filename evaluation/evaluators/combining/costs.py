"""Evaluator cost calculations. None means unknown or undefined, never zero."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from evaluation.verdict import Usage


@dataclass(frozen=True)
class CallCosts:
    calls: int = 0
    known_usd: float = 0
    unpriced: int = 0  # the number of calls of unknown cost

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else self.known_usd


def sum_costs(usages: Iterable[Usage | None]) -> CallCosts:
    """Sum the `usages` of all verdicts, including errors and repeats. None means no model call."""
    costs = [usage.cost_usd for usage in usages if usage is not None]
    known_costs = [cost for cost in costs if cost is not None]
    return CallCosts(len(costs), math.fsum(known_costs), len(costs) - len(known_costs))


def compute_cost_per_detection(cost_usd: float | None, detected_count: float) -> float | None:
    return None if cost_usd is None or not detected_count else cost_usd / detected_count


def compute_break_even_volume(
    set_up_usd: float, *, days: int, judge_usd: float | None, cascade_usd: float | None
) -> int | None:
    """Return the episodes per day at which a cascade repays `set_up_usd` in `days`; None if never.

    `judge_usd` and `cascade_usd` are mean costs per episode, on the same episodes.
    """
    if judge_usd is None or cascade_usd is None or cascade_usd >= judge_usd or days <= 0:
        return None
    return math.ceil(round(set_up_usd / ((judge_usd - cascade_usd) * days), 6))
