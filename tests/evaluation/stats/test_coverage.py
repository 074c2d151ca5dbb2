"""Simulated studies: 95% intervals must cover the truth in at least 93% of 1,000."""

from collections import Counter

import numpy as np
import pytest

from evaluation.stats.agreement import agreement
from evaluation.stats.codes import FAIL, PASS
from evaluation.stats.difference import compare_paired
from evaluation.stats.proportion import proportion
from evaluation.stats.weights import stratum_weights

STUDY_COUNT = 1000
TASKS = np.repeat(np.arange(50), 12)
JUDGE_PASS_RATES = {"good": 0.95, "bad": 0.6}  # a lenient judge


def simulate_frame(rng, rate):
    """Return true and judged passes. A task's trials correlate at 0.5 in truth and leniency."""
    good = rng.random(len(TASKS)) < rng.beta(rate, 1 - rate, 50)[TASKS]
    lenient = rng.beta(JUDGE_PASS_RATES["bad"], 1 - JUDGE_PASS_RATES["bad"], 50)[TASKS]
    judge = rng.random(len(TASKS)) < np.where(good, JUDGE_PASS_RATES["good"], lenient)
    return good, judge


def draw_weights(rng, strata, label_count):
    """Sample equally from each stratum, which oversamples a small one, and return the weights."""
    drawn = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        drawn[members[: label_count // (strata.max() + 1)]] = True
    return stratum_weights(strata, drawn)


def as_column(passed):
    return np.where(passed, PASS, FAIL).astype(np.int8)


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("labels", [30, 120])
@pytest.mark.parametrize("rate", [0.6, 0.9])
def test_intervals_cover_the_truth(rate, labels, stratified):
    rng, covered = np.random.default_rng(0), Counter()
    true_agreement = rate * JUDGE_PASS_RATES["good"] + (1 - rate) * (1 - JUDGE_PASS_RATES["bad"])
    for _ in range(STUDY_COUNT):
        good, judge = simulate_frame(rng, rate)
        native = good ^ (rng.random(len(TASKS)) < 0.15)
        weights = draw_weights(rng, (judge != native) * int(stratified), labels)
        human = np.where(weights > 0, good, np.nan)
        estimates = {
            "people": (proportion(human, TASKS, weights), rate),
            "agreement": (
                agreement(as_column(judge), as_column(good), TASKS, weights).raw,
                true_agreement,
            ),
        }
        covered.update(
            name
            for name, (estimate, truth) in estimates.items()
            if estimate.low <= truth <= estimate.high
        )
    assert min(covered[name] for name in estimates) >= 0.93 * STUDY_COUNT, covered


@pytest.mark.parametrize("rate", [0.6, 0.9])
def test_a_paired_difference_covers_the_truth(rate):
    rng, covered = np.random.default_rng(0), 0
    truth = rate * JUDGE_PASS_RATES["good"] + (1 - rate) * JUDGE_PASS_RATES["bad"] - rate
    for _ in range(STUDY_COUNT):
        good, judge = simulate_frame(rng, rate)
        difference = compare_paired(judge, good, TASKS, among=rng.permutation(len(TASKS)) < 30)
        covered += difference.low <= truth <= difference.high
    assert covered >= 0.93 * STUDY_COUNT
