"""Compare a judge before and after a change, on the same human verdicts."""

from dataclasses import dataclass

import numpy as np

from evaluation.stats.codes import (
    ERROR,
    FAIL,
    MISSING,
    PASS,
    SKIPPED,
    Column,
    Floats,
    Integers,
    Mask,
)
from evaluation.stats.difference import Difference, compare_paired
from evaluation.stats.proportion import Estimate, proportion

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Labels:
    """Human verdicts, each a pass or a fail, as parallel arrays."""

    episode_ids: Integers
    tasks: Integers
    human: Column
    weights: Floats

    def select_rows(self, rows: Mask | Integers) -> Labels:
        return Labels(
            self.episode_ids[rows], self.tasks[rows], self.human[rows], self.weights[rows]
        )


@dataclass(frozen=True)
class Figures:
    correct_count: int
    agreement: Estimate
    failure_recall: Estimate
    false_alarms: Estimate  # the fraction of the human passes that it failed


@dataclass(frozen=True)
class Comparison:
    before: Figures
    after: Figures
    difference: Difference  # in agreement, after minus before
    is_compared: Mask
    is_fixed: Mask
    is_broken: Mask

    def get_conclusion(self, significance_level: float = SIGNIFICANCE_LEVEL) -> str:
        """Return "better", "worse" or "inconclusive"."""
        value, p = self.difference.value, self.difference.p
        if value is None or p is None or p >= significance_level:
            return "inconclusive"
        return "better" if value > 0 else "worse"


def get_answered_mask(verdicts: Column) -> Mask:
    return ~np.isin(verdicts, (MISSING, SKIPPED, ERROR))


def compare_verdicts(labels: Labels, before: Column, after: Column) -> Comparison:
    """Compare on the episodes that `before` answered.

    Any verdict but the human one is wrong, so a change gains nothing by `unsure` or by an error.
    """
    is_compared = get_answered_mask(before)
    was_correct, is_correct = before == labels.human, after == labels.human
    tasks = np.unique(labels.tasks, return_inverse=True)[1]

    def compute_figures(verdicts: Column) -> Figures:
        def estimate_rate(values: Mask, among: Mask) -> Estimate:
            return proportion(values, tasks, labels.weights, among=among & is_compared)

        return Figures(
            int(np.count_nonzero((verdicts == labels.human) & is_compared)),
            estimate_rate(verdicts == labels.human, is_compared),
            estimate_rate(verdicts == FAIL, labels.human == FAIL),
            estimate_rate(verdicts == FAIL, labels.human == PASS),
        )

    return Comparison(
        compute_figures(before),
        compute_figures(after),
        compare_paired(is_correct, was_correct, tasks, labels.weights, among=is_compared),
        is_compared,
        is_fixed=is_compared & is_correct & ~was_correct,
        is_broken=was_correct & ~is_correct,
    )
