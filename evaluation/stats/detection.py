"""Recall and precision of an evaluator at detecting the failures that a reference found."""

from evaluation.stats.codes import FAIL, PASS, UNSURE, Column, Floats, Integers, get_decided_mask
from evaluation.stats.proportion import Estimate, estimate_mean
from evaluation.stats.sample import Sample

__all__ = ["alarm_precision", "failure_recall", "false_alarm_rate"]


def failure_recall(
    rater: Column,
    reference: Column,
    clusters: Integers | None = None,
    weights: Floats | None = None,
) -> Estimate:
    """Return the fraction of the evaluated failures that `rater` detected. Unsure is a miss."""
    evaluated = get_decided_mask(rater) | (rater == UNSURE)
    return estimate_mean(Sample(evaluated & (reference == FAIL), clusters, weights), rater == FAIL)


def false_alarm_rate(
    rater: Column,
    reference: Column,
    clusters: Integers | None = None,
    weights: Floats | None = None,
) -> Estimate:
    """Return the fraction of the evaluated passes that `rater` failed. Unsure is no alarm."""
    evaluated = get_decided_mask(rater) | (rater == UNSURE)
    return estimate_mean(Sample(evaluated & (reference == PASS), clusters, weights), rater == FAIL)


def alarm_precision(
    rater: Column,
    reference: Column,
    clusters: Integers | None = None,
    weights: Floats | None = None,
) -> Estimate:
    """Return the fraction of `rater`'s failures that `reference` confirms."""
    alarms = (rater == FAIL) & get_decided_mask(reference)
    return estimate_mean(Sample(alarms, clusters, weights), reference == FAIL)
