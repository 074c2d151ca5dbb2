"""Estimates the human pass rate from a labelled sample and every evaluator's verdicts.

This is a regression estimator (GREG; PPI++ is its one-evaluator case). See docs/statistics.md.
"""

from math import hypot

import numpy as np
from msgspec import structs

from evaluation.stats.codes import FAIL, MISSING, PASS, Column, Floats, Integers, get_decided_mask
from evaluation.stats.proportion import Estimate
from evaluation.stats.sample import Sample, sum_squares
from evaluation.stats.wilson import wilson_interval

__all__ = ["corrected_rate"]

MIN_LABELLED = 30  # below this, reports say that there are too few labels
RIDGE_PENALTIES = (100, 30, 10, 3, 1, 0.3)
# A soft floor on the squared residuals, for evaluator errors too rare to be in the sample. It
# leaves room for 3 errors where none was seen, as the rule of three does.
MIN_ERROR_COUNT = 2.4
# In standard errors: how far an evaluator's coverage of the sample may be from that of the frame.
MAX_COVERAGE_DEVIATION = 2.5
# In standard errors: how far a faultless evaluator's rate in the sample may be from the frame's.
MAX_RATE_DEVIATION = 2.5
MIN_COPIED_FRACTION = 0.98  # not 1, since a few labels may have changed after they were copied


def corrected_rate(
    rater: Column, human: Floats, clusters: Integers | None = None, weights: Floats | None = None
) -> Estimate:
    """Estimate the fraction of a sampling frame that people would pass.

    The result's `effective` is the number of labels that alone would give so narrow an interval.

    Args:
        rater: One evaluator's outcome codes over the frame, or a 2-D array with a row for each
            evaluator. None of them may have been trained on these labels.
        human: For each episode, 0 to 1, or NaN if it has no label.
        clusters: Each episode's task. It widens the interval only if the sample holds more trials
            of the same tasks than a draw of single episodes would.
        weights: Sampling weights. By default the labelled episodes are a simple random sample.
    """
    sample = Sample(~np.isnan(human), clusters, weights)
    if not sample.n:
        return Estimate()
    relative_weights = (
        np.ones(sample.n) if sample.weights is None else sample.weights * (sample.n / sample.total)
    )
    predictors = _build_predictors(np.atleast_2d(rater), sample)
    rate, residuals = _fit_regression(predictors, human.take(sample.rows), relative_weights)
    rate = min(max(rate, 0.0), 1.0)

    influence = relative_weights * residuals
    variance = sum_squares(influence)
    if clusters is not None:
        variance += _compute_cluster_variance(influence, sample, clusters)
    # Both variances get the floor, so uninformative evaluators give the size of the labels alone.
    floor = MIN_ERROR_COUNT * float(np.mean(relative_weights**3))
    labels_only_variance = rate * (1 - rate) * sample.n**2 / sample.kish_size
    size = sample.kish_size * hypot(labels_only_variance, floor) / hypot(variance, floor)
    return Estimate(rate, *wilson_interval(rate, size), sample.n, sample.task_count, size)


def generalize_rate(estimate: Estimate, frame_size: int) -> Estimate:
    """Widen a frame's corrected rate into one for the agent that produced the frame.

    The part of the variance that the evaluators explain is known only from `frame_size` episodes.
    """
    if estimate.value is None:
        return estimate
    explained_fraction = max(1 - estimate.n / estimate.effective, 0)
    size = 1 / (1 / estimate.effective + explained_fraction / frame_size)
    low, high = wilson_interval(estimate.value, size)
    return structs.replace(estimate, low=low, high=high, effective=size)


def is_label_copy(rater: Column, human: Floats, weights: Floats, *, is_newer: bool) -> bool:
    """Return whether `rater` seems to repeat the labels, and so says nothing about other episodes.

    A copy either matches every label and `is_newer` than them, or matches nearly all and has a
    pass rate on the sample that sampling error can't reconcile with that on the frame.
    The other arguments are those of `corrected_rate`.
    """
    is_decided, is_pass = get_decided_mask(rater), rater == PASS
    sample = Sample(is_decided, None, weights)
    labels = human.take(sample.rows)
    is_match = (labels == is_pass.take(sample.rows))[(labels == 0) | (labels == 1)]
    if not len(is_match) or is_match.mean() < MIN_COPIED_FRACTION:
        return False
    if is_newer and is_match.all() and len(is_match) >= MIN_LABELLED:
        return True
    frame_rate = np.count_nonzero(is_pass) / np.count_nonzero(is_decided)
    standard_error = (frame_rate * (1 - frame_rate) / sample.kish_size) ** 0.5
    deviation = abs(sample.compute_fraction(is_pass) - frame_rate)
    return bool(deviation > MAX_RATE_DEVIATION * standard_error + 1e-9)


def _build_predictors(raters: Column, sample: Sample) -> Floats:
    """Return a row per labelled episode and a column per evaluator, with a frame mean of 0.

    A pass is 1 more than a fail, other outcomes are halfway, and no verdict is the mean. An
    evaluator that was run on the labelled episodes in preference to others is omitted, because its
    verdicts say nothing about the rest of the frame.
    """
    columns = []
    for rater in raters:
        is_scored = rater != MISSING
        scored_count = np.count_nonzero(is_scored)
        coverage = scored_count / len(rater)
        tolerance = MAX_COVERAGE_DEVIATION * (coverage * (1 - coverage) / sample.kish_size) ** 0.5
        if scored_count and abs(sample.compute_fraction(is_scored) - coverage) <= tolerance + 1e-9:
            net_passes = np.count_nonzero(rater == PASS) - np.count_nonzero(rater == FAIL)
            codes = rater.take(sample.rows)
            signs = (codes == PASS).astype(float) - (codes == FAIL)
            columns.append((signs - net_passes / scored_count) * (codes != MISSING) / 2)
    return np.reshape(columns, (len(columns), sample.n)).T


def _fit_regression(predictors: Floats, labels: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the prediction at the frame's mean, and the leave-one-out residuals.

    Fits a weighted ridge regression with the penalty that gives the least variance, or only the
    weighted mean if none improves on it. `weights` have a mean of 1.
    """
    label_count = len(labels)
    label_mean = float((weights * labels).sum() / weights.sum())
    predictor_means = weights @ predictors / label_count
    centred_labels, centred = labels - label_mean, predictors - predictor_means
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ (centred * weights[:, None]))
    components = centred @ eigenvectors
    covariances = (weights * centred_labels) @ components

    # A row for each penalty.
    inverses = 1 / (eigenvalues + np.array([np.inf, *RIDGE_PENALTIES])[:, None])
    coefficients = covariances * inverses
    leverages = weights * (1 / label_count + inverses @ components.T**2)
    residuals = (centred_labels - coefficients @ components.T) / (1 - leverages).clip(1e-9)
    best = ((weights * residuals) ** 2).sum(axis=1).argmin()
    return label_mean - float(predictor_means @ eigenvectors @ coefficients[best]), residuals[best]


def _compute_cluster_variance(influence: Floats, sample: Sample, clusters: Integers) -> float:
    """Return the covariance within tasks, for the pairs of trials that were sampled together."""
    sampled_pairs = _count_pairs(sample.clusters)
    if not sampled_pairs:
        return 0.0
    expected_pairs = _count_pairs(clusters) * (sample.n / len(clusters)) ** 2
    covariance = sum_squares(np.bincount(sample.clusters, influence)) - sum_squares(influence)
    return max(covariance, 0.0) * max(1 - expected_pairs / sampled_pairs, 0.0)


def _count_pairs(clusters: Integers) -> int:
    sizes = np.bincount(clusters)
    return int((sizes * (sizes - 1)).sum())
