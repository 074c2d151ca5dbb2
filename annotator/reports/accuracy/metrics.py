"""Each evaluator's metrics against a reference, and significance tests of their differences."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb

import numpy as np

from annotator.reports.common.comparisons import (
    RaterPair,
    adjust_p_values,
    compare_raters,
    is_significant_gain,
)
from annotator.reports.common.references import Reference, exclude_tuning_labels
from annotator.reports.common.scope import EpisodeCount, Scope
from evaluation.stats.agreement import Agreement
from evaluation.stats.codes import FAIL, PASS, UNSURE, Column, get_decided_mask
from evaluation.stats.detection import alarm_precision, failure_recall, false_alarm_rate
from evaluation.stats.difference import Difference, compare_evaluators
from evaluation.stats.proportion import Estimate, pass_rate, proportion

MIN_RANKED_COVERAGE, MIN_FULL_COVERAGE = 0.5, 0.9
UNDEFINED_RATE = Estimate()


@dataclass(frozen=True)
class EvaluatorMetrics:
    evaluator: str
    pair: RaterPair  # the evaluator first, the reference second
    missed: EpisodeCount  # the reference's failures that it passed or was unsure of
    coverage: float  # the fraction of the reference's passes and fails that it passed or failed
    tuned_count: int  # the human verdicts that tuned it, which no figure includes
    recall: Estimate = UNDEFINED_RATE
    precision: Estimate = UNDEFINED_RATE
    false_alarms: Estimate = UNDEFINED_RATE
    baseline: Estimate = UNDEFINED_RATE  # always saying pass, on the compared episodes

    @property
    def agreement(self) -> Estimate:
        return self.pair.figures.raw

    @property
    def is_partial(self) -> bool:
        return self.coverage < MIN_RANKED_COVERAGE

    @property
    def has_full_coverage(self) -> bool:
        return self.coverage >= MIN_FULL_COVERAGE


def compute_metrics(
    scope: Scope, reference: Reference, name: str, column: Column
) -> EvaluatorMetrics:
    label_count = reference.judged.n
    scope, reference = exclude_tuning_labels(scope, reference, name)
    subset, truth, tuned_count = (
        reference.subset,
        reference.verdicts,
        label_count - reference.judged.n,
    )
    pair = compare_raters(scope, subset, name, reference.rater, (column, truth))
    missed = scope.count(
        (truth == FAIL) & ((column == PASS) | (column == UNSURE)),
        scope.build_term(name, PASS, UNSURE),
        scope.build_term(reference.rater, FAIL),
    )
    coverage = pair.compared.n / max(reference.judged.n, 1)
    if not reference.supports_rates:
        return EvaluatorMetrics(
            name, replace(pair, figures=Agreement()), missed, coverage, tuned_count
        )
    sample = column, truth, subset.clusters, subset.weights
    compared = get_decided_mask(column) & get_decided_mask(truth)
    return EvaluatorMetrics(
        name,
        pair,
        missed,
        coverage,
        tuned_count,
        failure_recall(*sample),
        alarm_precision(*sample),
        false_alarm_rate(*sample),
        proportion(truth == PASS, subset.clusters, subset.weights, among=compared),
    )


def _get_rank_key(metrics: EvaluatorMetrics) -> tuple[bool, float, float]:
    """Partial evaluators come last, by their lower bound, so that 3 of 3 doesn't lead them."""
    value, low = metrics.agreement.value or 0, metrics.agreement.low or 0
    return (True, -low, -value) if metrics.is_partial else (False, -value, -low)


class Accuracy:
    def __init__(self, scope: Scope, reference: Reference) -> None:
        self.scope, self.reference = scope, reference
        names = [name for name in scope.evaluators if name != reference.rater]
        self.columns = {
            name: reference.subset.take_rows(scope.table.get_column(name)) for name in names
        }

    @cached_property
    def metrics(self) -> list[EvaluatorMetrics]:
        return [
            compute_metrics(self.scope, self.reference, name, column)
            for name, column in self.columns.items()
        ]

    @cached_property
    def baseline(self) -> Estimate:
        """The agreement of an evaluator that always says pass."""
        subset = self.reference.subset
        if not self.reference.supports_rates:
            return Estimate()
        return pass_rate(self.reference.verdicts, subset.clusters, subset.weights)

    @cached_property
    def ranked(self) -> list[EvaluatorMetrics]:
        """The metrics that have a rate, best first."""
        rated = [metrics for metrics in self.metrics if metrics.agreement.value is not None]
        return sorted(rated, key=_get_rank_key)

    @property
    def compared(self) -> list[EvaluatorMetrics]:
        """The ranked metrics, then those that have only counts."""
        unranked = (metrics for metrics in self.metrics if metrics.agreement.value is None)
        return [*self.ranked, *(metrics for metrics in unranked if metrics.pair.compared.n)]

    @cached_property
    def better_than_baseline(self) -> list[str]:
        return [name for name, gain in self.over_baseline.items() if is_significant_gain(gain)]

    @cached_property
    def over_baseline(self) -> dict[str, Difference]:
        return self._compare_with([metrics.evaluator for metrics in self.ranked], None)

    @cached_property
    def behind_leader(self) -> dict[str, Difference]:
        """Each other evaluator's difference from the leader.

        The leader was selected on the same data, so the correction counts every possible pair.
        """
        if not self.ranked:
            return {}
        leader, *others = (metrics.evaluator for metrics in self.ranked)
        return self._compare_with(others, leader, family_size=comb(len(self.ranked), 2))

    def _compare_with(
        self, names: list[str], comparator: str | None, family_size: int = 0
    ) -> dict[str, Difference]:
        """Compare each of `names` with the evaluator `comparator`, or with always saying pass."""
        subset, others = self.reference.subset, [comparator] if comparator else []
        column = (
            self.columns[comparator] if comparator else np.full(len(subset.rows), PASS, np.int8)
        )
        differences = [
            compare_evaluators(
                self.columns[name], column, reference.verdicts, subset.clusters, subset.weights
            )
            for name in names
            for _, reference in [exclude_tuning_labels(self.scope, self.reference, name, *others)]
        ]
        return dict(zip(names, adjust_p_values(differences, family_size), strict=True))


def get_accuracy(scope: Scope, reference: Reference) -> Accuracy:
    """Return the cached accuracy, whose own properties are computed on first use."""
    cache: dict[str, Accuracy] = scope.get_cached(
        "human accuracy" if reference.axis else "accuracy", dict, reads_labels=bool(reference.axis)
    )
    if reference.rater not in cache:
        cache[reference.rater] = Accuracy(scope, reference)
    return cache[reference.rater]
