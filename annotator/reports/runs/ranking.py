"""Rank runs, and detect reversals of their order between evaluators."""

from dataclasses import dataclass
from itertools import groupby
from math import comb

import numpy as np

from annotator.reports.common.comparisons import adjust_p_values, is_significant_gain
from annotator.reports.common.scope import Scope
from annotator.reports.runs.comparison import compute_run_difference
from annotator.reports.runs.metrics import RunMetrics

TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Reversal:
    first: RunMetrics
    second: RunMetrics
    prefers_first: str
    prefers_second: str
    is_significant: bool  # under both evaluators


@dataclass(frozen=True)
class Ranking:
    """The rank reversals among one domain's runs. Runs of different domains aren't compared."""

    domain: str
    run_count: int
    pair_count: int  # run pairs that at least two evaluators can order
    reversal_count: int
    strongest: Reversal | None


@dataclass(frozen=True)
class LeaderComparison:
    """A domain's best run under one evaluator, against the next."""

    first: RunMetrics
    second: RunMetrics
    run_count: int
    is_significant: bool


def get_rankings(scope: Scope, runs: list[RunMetrics]) -> list[Ranking]:
    results = (_rank_runs(scope, group) for group in _group_by_domain(runs) if scope.evaluators)
    return scope.get_cached(
        "rankings", lambda: [ranking for ranking in results if ranking.pair_count]
    )


def compare_leaders(scope: Scope, runs: list[RunMetrics], evaluator: str) -> list[LeaderComparison]:
    results = []
    for group in _group_by_domain(
        [run for run in runs if _get_ranking_rate(run, evaluator) is not None]
    ):
        if len(group) > 1:
            first, second, *_ = sorted(
                group, key=lambda run: -(run.rates[evaluator].rate.value or 0)
            )
            [difference] = adjust_p_values(
                [compute_run_difference(scope, first, second, evaluator)], comb(len(group), 2)
            )
            results.append(
                LeaderComparison(first, second, len(group), is_significant_gain(difference))
            )
    return results


def _group_by_domain(runs: list[RunMetrics]) -> list[list[RunMetrics]]:
    return [list(group) for _, group in groupby(runs, lambda metrics: metrics.run.domain_name)]


def _rank_runs(scope: Scope, runs: list[RunMetrics]) -> Ranking:
    names = scope.evaluators
    rates = np.array([[_get_ranking_rate(run, name) for run in runs] for name in names], float)
    widths = np.array([[_get_interval_width(run, name) for run in runs] for name in names])
    pair_count, reversal_count, strongest, best = 0, 0, None, (TIE_TOLERANCE, 0, 0, 0, 0)
    for first in range(len(runs) - 1):  # against all after it, so that memory stays linear
        current, rest = slice(first, first + 1), slice(first + 1, None)
        # Scaled by interval width, or the smallest runs would always be the example.
        effects = (rates[:, current] - rates[:, rest]) / np.hypot(
            widths[:, current], widths[:, rest]
        )
        pair_count += int(np.count_nonzero(np.isfinite(effects).sum(axis=0) > 1))
        effects = np.nan_to_num(effects)
        strength = np.minimum(effects.max(axis=0), -effects.min(axis=0))
        reversal_count += int(np.count_nonzero(strength > TIE_TOLERANCE))
        if strength[index := int(strength.argmax())] > best[0]:
            best = (
                strength[index],
                first,
                first + 1 + index,
                effects[:, index].argmax(),
                effects[:, index].argmin(),
            )
    if reversal_count:
        a, b, for_a, for_b = runs[best[1]], runs[best[2]], names[best[3]], names[best[4]]
        both = [
            compute_run_difference(scope, a, b, for_a),
            compute_run_difference(scope, b, a, for_b),
        ]
        both = adjust_p_values(both, family_size=comb(len(runs), 2) * len(names))
        strongest = Reversal(a, b, for_a, for_b, all(map(is_significant_gain, both)))
    return Ranking(runs[0].run.domain_name, len(runs), pair_count, reversal_count, strongest)


def _get_ranking_rate(run: RunMetrics, evaluator: str) -> float | None:
    """Return the pass rate of `run`, or None if `evaluator` scored under half of it."""
    rate = run.rates[evaluator].rate
    return rate.value if 2 * rate.n >= len(run.subset.rows) else None


def _get_interval_width(run: RunMetrics, evaluator: str) -> float:
    rate = run.rates[evaluator].rate
    return 1.0 if rate.low is None or rate.high is None else rate.high - rate.low
