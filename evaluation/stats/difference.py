"""Tests whether one evaluator, or one run, is better than another."""

from math import erfc, hypot, sqrt

import numpy as np
from msgspec import Struct

from evaluation.stats.bootstrap import cluster_bootstrap
from evaluation.stats.codes import PASS, Column, Floats, Integers, Mask, get_decided_mask
from evaluation.stats.proportion import Estimate, pass_rate
from evaluation.stats.sample import Sample
from evaluation.stats.sign_flip import sign_flip_test

__all__ = ["Difference", "compare_evaluators", "compare_runs"]


class Difference(Struct, frozen=True):
    """The first rate less the second, with its 95% interval and a two-sided p-value."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    shared_tasks: int = 0  # none where the comparison is unpaired


def compare_paired(
    first: Mask,
    second: Mask,
    clusters: Integers | None = None,
    weights: Floats | None = None,
    *,
    among: Mask | None = None,
) -> Difference:
    """Compare two boolean results for the same episodes."""
    sample = Sample(np.ones_like(first) if among is None else among, clusters, weights)
    tasks = np.flatnonzero(sample.sizes > 0)
    differences = sample.sum_by_task(first.astype(np.int8) - second)
    return _compare_by_task(differences.take(tasks), sample.sizes.take(tasks))


def compare_evaluators(
    first: Column,
    second: Column,
    reference: Column,
    clusters: Integers | None = None,
    weights: Floats | None = None,
) -> Difference:
    """Compare agreement with `reference`, on episodes where all three gave a pass or a fail."""
    among = get_decided_mask(first) & get_decided_mask(second) & get_decided_mask(reference)
    return compare_paired(first == reference, second == reference, clusters, weights, among=among)


def compare_runs(
    first: Column, first_clusters: Integers, second: Column, second_clusters: Integers
) -> Difference:
    """Compare pass rates, paired by task on the shared tasks, or unpaired if there are none."""
    a = Sample(get_decided_mask(first), first_clusters, None)
    b = Sample(get_decided_mask(second), second_clusters, None)
    paired = compare_means(a, first == PASS, b, second == PASS)
    if paired.shared_tasks:
        return paired
    return compare_unpaired(pass_rate(first, first_clusters), pass_rate(second, second_clusters))


def compare_means(
    a: Sample, a_values: Floats | Mask, b: Sample, b_values: Floats | Mask, *, rates: bool = True
) -> Difference:
    """Compare means, paired by task on the shared tasks. Tasks have equal weight."""
    end = min(len(a.sizes), len(b.sizes))
    shared = np.flatnonzero((a.sizes[:end] > 0) & (b.sizes[:end] > 0))
    differences = (
        a.sum_by_task(a_values)[shared] / a.sizes[shared]
        - b.sum_by_task(b_values)[shared] / b.sizes[shared]
    )
    scale = 1.0 if rates else float(np.abs(differences).max(initial=0))
    return _compare_by_task(differences, np.ones(len(shared)), scale)


def compare_unpaired(a: Estimate, b: Estimate) -> Difference:
    """Compare two independent rates, with Newcombe's interval and a score test.

    The interval combines the two Wilson intervals, and the test uses the effective sample sizes.
    """
    if a.value is None or b.value is None:
        return Difference()
    value = a.value - b.value
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Difference(value)
    pooled = (a.value * a.effective + b.value * b.effective) / (a.effective + b.effective)
    variance = pooled * (1 - pooled) * (1 / a.effective + 1 / b.effective)
    return Difference(
        value,
        low=value - hypot(a.value - a.low, b.high - b.value),
        high=value + hypot(a.high - a.value, b.value - b.low),
        p=erfc(abs(value) / sqrt(2 * variance)) if variance > 0 else 1.0,
    )


def _compare_by_task(differences: Floats, sizes: Floats, scale: float = 1.0) -> Difference:
    """Summarise per-task differences. `scale` maps them to the bootstrap's range, -1 to 1."""
    if not len(sizes):
        return Difference()
    low = high = None
    if len(sizes) > 1:
        low, high = (
            scale * bound for bound in cluster_bootstrap(differences / (scale or 1), sizes)
        )
    value = float(differences.sum() / sizes.sum())
    return Difference(value, low, high, sign_flip_test(differences), len(sizes))
