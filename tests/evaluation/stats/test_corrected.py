"""Seeded simulations of the corrected pass rate: what a label is worth, and interval coverage."""

import numpy as np
import pytest

from evaluation.stats.codes import FAIL, MISSING, PASS
from evaluation.stats.corrected import corrected_rate
from evaluation.stats.weights import stratum_weights
from evaluation.stats.wilson import wilson_interval

FRAME_SIZE = 3000
TASKS = np.arange(FRAME_SIZE) // 12
MIN_COVERAGE = 0.93
# Each evaluator is its failure recall and its false alarm rate.
ACCURATE = [(0.95, 0.02)]
ORDINARY = [(0.7, 0.15), (0.6, 0.1), (0.5, 0.1), (0.8, 0.3), (0.6, 0.2), (0.4, 0.05)]
USELESS = [(0.3, 0.3)]


def simulate_frame(rng, rate, evaluators):
    """Return the true passes, correlated within tasks, and a row of verdicts per evaluator."""
    passed = rng.random(FRAME_SIZE) < rng.beta(rate, 1 - rate, TASKS[-1] + 1)[TASKS]
    is_misleading = rng.random(FRAME_SIZE) < 0.04 * (len(evaluators) > 1)  # a shared error
    alarms = [
        rng.random(FRAME_SIZE) < np.where(passed ^ is_misleading, false_alarm_rate, recall)
        for recall, false_alarm_rate in evaluators
    ]
    return passed, np.where(alarms, FAIL, PASS).astype(np.int8)


def draw_sample(rng, label_count, strata=None):
    """Return the mask of a sample with equally many episodes from each stratum."""
    strata = np.zeros(FRAME_SIZE, int) if strata is None else strata
    drawn = np.zeros(FRAME_SIZE, bool)
    for stratum in range(strata.max() + 1):
        members = np.flatnonzero(strata == stratum)
        size = min(label_count // (strata.max() + 1), len(members))
        drawn[rng.choice(members, size, replace=False)] = True
    return drawn


def measure_coverage(run_study, rate, evaluators, study_count=400):
    """Return the fraction of `run_study`'s intervals that hold their frame's rate."""
    rng, covered_count = np.random.default_rng(0), 0
    for index in range(study_count):
        if index % 20 == 0:
            passed, raters = simulate_frame(rng, rate, evaluators)
        estimate = run_study(rng, passed, raters)
        covered_count += estimate.low <= passed.mean() <= estimate.high
    return covered_count / study_count


@pytest.mark.parametrize(
    ("evaluators", "min_multiplier"),
    [(ACCURATE, 5), (ORDINARY, 2), (USELESS, 0.93), (USELESS * 20, 0.93)],
    ids=["accurate", "ordinary", "useless", "many_useless"],
)
def test_evaluators_multiply_what_a_label_is_worth(evaluators, min_multiplier):
    rng, widths = np.random.default_rng(0), []
    for _ in range(100):
        passed, raters = simulate_frame(rng, 0.6, evaluators)
        drawn = draw_sample(rng, 120)
        estimate = corrected_rate(raters, np.where(drawn, passed, np.nan), TASKS)
        low, high = wilson_interval(passed[drawn].mean(), 120)
        widths.append((high - low, estimate.high - estimate.low))
    labels_only_width, corrected_width = np.mean(widths, axis=0)
    assert (labels_only_width / corrected_width) ** 2 >= min_multiplier


@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize("evaluators", [ACCURATE, ORDINARY], ids=["accurate", "ordinary"])
@pytest.mark.parametrize(("rate", "label_count"), [(0.5, 30), (0.9, 120), (0.97, 30), (0.97, 500)])
def test_intervals_cover_the_frames_rate(rate, label_count, evaluators, is_stratified):
    def run_study(rng, passed, raters):
        strata = (raters[0] == FAIL) * int(is_stratified)
        drawn = draw_sample(rng, label_count, strata)
        human = np.where(drawn, passed, np.nan)
        return corrected_rate(raters, human, TASKS, stratum_weights(strata, drawn))

    assert measure_coverage(run_study, rate, evaluators) >= MIN_COVERAGE


@pytest.mark.parametrize("scored_fraction", [0, 0.05, 0.5, 0.95])
@pytest.mark.parametrize("is_sample_scored", [False, True])
def test_an_evaluator_that_scored_part_of_the_frame_keeps_coverage(
    is_sample_scored, scored_fraction
):
    def run_study(rng, passed, raters):
        drawn = draw_sample(rng, 120)
        is_scored = (np.arange(FRAME_SIZE) < scored_fraction * FRAME_SIZE) | (
            drawn & is_sample_scored
        )
        return corrected_rate(np.where(is_scored, raters, MISSING), np.where(drawn, passed, np.nan))

    assert measure_coverage(run_study, 0.8, ACCURATE) >= MIN_COVERAGE


@pytest.mark.parametrize("rate", [0.6, 0.95])
def test_stopping_at_a_margin_keeps_coverage(rate):
    def run_study(rng, passed, raters):
        order, human = rng.permutation(FRAME_SIZE), np.full(FRAME_SIZE, np.nan)
        for label_count in range(30, FRAME_SIZE, 15):
            human[order[:label_count]] = passed[order[:label_count]]
            estimate = corrected_rate(raters, human)
            if estimate.high - estimate.low <= 2 * 0.06:
                break
        return estimate

    assert measure_coverage(run_study, rate, ORDINARY, study_count=300) >= MIN_COVERAGE


def test_a_sample_of_whole_tasks_gets_a_wider_interval():
    rng = np.random.default_rng(0)
    passed, raters = simulate_frame(rng, 0.6, USELESS)
    human = np.where(TASKS < 20, passed, np.nan)
    assert corrected_rate(raters, human, TASKS).effective < 80
    assert corrected_rate(raters, human).effective > 200


def test_equal_labels_give_wilsons_interval():
    estimate = corrected_rate(np.full(100, PASS, np.int8), np.r_[np.ones(11), np.full(89, np.nan)])
    assert (estimate.low, estimate.high) == pytest.approx((0.7412, 1), abs=1e-4)
