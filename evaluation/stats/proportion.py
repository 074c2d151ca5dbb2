"""A weighted rate, with an interval that accounts for correlated trials of a task."""

from math import isclose

import numpy as np
from msgspec import Struct

from evaluation.stats.codes import PASS, Column, Floats, Integers, Mask, get_decided_mask
from evaluation.stats.sample import Sample, sum_squares
from evaluation.stats.wilson import Z, t_quantile, wilson_interval

__all__ = ["Estimate", "pass_rate", "proportion"]

EPSILON = 1e-12


class Estimate(Struct, frozen=True):
    """A rate and its 95% interval. Trials of a single task give a rate but no interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0  # episodes, unweighted
    tasks: int = 0
    effective: float = 0.0  # the effective sample size


def proportion(
    values: Mask | Floats,
    clusters: Integers | None = None,
    weights: Floats | None = None,
    *,
    among: Mask | None = None,
) -> Estimate:
    """Estimate the mean of `values` (0 to 1) over the episodes in `among`, excluding NaNs."""
    known = ~np.isnan(values)
    return estimate_mean(
        Sample(known if among is None else among & known, clusters, weights), values
    )


def pass_rate(
    rater: Column, clusters: Integers | None = None, weights: Floats | None = None
) -> Estimate:
    """Estimate the pass rate among the episodes where `rater` gave a pass or a fail."""
    return estimate_mean(Sample(get_decided_mask(rater), clusters, weights), rater == PASS)


def estimate_mean(sample: Sample, values: Mask | Floats) -> Estimate:
    if not sample.n:
        return Estimate()
    sums = sample.sum_by_task(values)
    rate = float(sums.sum()) / sample.total
    return build_estimate(rate, sum_squares(sums - rate * sample.sizes) / sample.total**2, sample)


def build_estimate(rate: float, variance: float, sample: Sample) -> Estimate:
    """Return `rate` with its interval. `variance` is the sum of the tasks' squared influences."""
    n, tasks = sample.n, sample.task_count
    if not EPSILON < rate < 1 - EPSILON:
        rate = float(rate > 0.5)
    if tasks == n and isclose(sample.kish_size, n):
        return Estimate(rate, *wilson_interval(rate, n, Z), n, tasks, float(n))
    if tasks == 1:
        return Estimate(rate, None, None, n, tasks, 1.0)
    size = _compute_effective_size(rate, variance * tasks / (tasks - 1), sample)
    return Estimate(rate, *wilson_interval(rate, size, t_quantile(tasks - 1)), n, tasks, size)


def _compute_effective_size(rate: float, variance: float, sample: Sample) -> float:
    min_size = sample.total**2 / sum_squares(sample.sizes)  # if a task's trials were identical
    if rate in (0, 1):
        return min_size
    measured_size = rate * (1 - rate) / max(variance, rate * (1 - rate) / sample.kish_size)
    # Only cases of the rarer outcome show the correlation. With few, shrink towards `min_size`.
    minority_count = measured_size * min(rate, 1 - rate)
    return (minority_count + 1) / (
        minority_count / measured_size + 1 / min(min_size, measured_size)
    )
