"""Allocation of a round's draws to strata."""

import numpy as np

from evaluation.stats.codes import FAIL, PASS, UNSURE, Column, Floats, Integers

MIN_PER_STRATUM = 2

# The adaptive design's strata, each with the failure rate that is assumed before any label.
VOTE_STRATA = {
    "No evaluator fails it": 0.1,
    "Under half of the evaluators fail it": 0.3,
    "Half or more of the evaluators fail it": 0.6,
    "Every evaluator fails it": 0.8,
    "No verdict": 0.5,
}
PRIOR_LABEL_COUNT = 10  # the weight of an assumed failure rate, in labels
MIN_RELATIVE_RATE = 0.3  # the fraction of an adaptive round that is allocated in proportion


def allocate_draws(
    draw_count: int, capacities: Integers, weights: Floats, existing: Integers | None = None
) -> Integers:
    """Return each stratum's draws, so that its total is as near as possible to its `weights`.

    Strata are first filled to MIN_PER_STRATUM, in order, as far as `draw_count` allows.

    Args:
        draw_count: The draws to allocate. More than the capacities hold fills them.
        capacities: How many episodes each stratum has left to draw.
        weights: Proportional to the sample size that each stratum should have.
        existing: Each stratum's sample size from earlier rounds.
    """
    if len(capacities) == 1 or draw_count >= capacities.sum():
        return np.minimum(capacities, draw_count)
    existing = np.zeros_like(capacities) if existing is None else existing
    minimums = count_minimum_draws(capacities, existing)
    draws = np.diff(np.minimum(minimums.cumsum(), draw_count), prepend=0)
    targets = (draw_count + existing.sum()) * weights / weights.sum() - existing
    for _ in range(draw_count - int(draws.sum())):
        draws[np.where(draws < capacities, targets - draws, -np.inf).argmax()] += 1
    return draws


def count_minimum_draws(capacities: Integers, existing: Integers | int = 0) -> Integers:
    """Return the draws that bring each stratum's sample to MIN_PER_STRATUM."""
    return np.clip(MIN_PER_STRATUM - np.asarray(existing), 0, capacities)


def assign_vote_strata(raters: Column) -> Integers:
    """Return each episode's index in VOTE_STRATA. `raters` has a row for each evaluator.

    `unsure` counts as half a pass and half a fail.
    """
    unsure = (raters == UNSURE).sum(axis=0) / 2
    passes, fails = ((raters == code).sum(axis=0) + unsure for code in (PASS, FAIL))
    return np.select(
        [passes + fails == 0, fails == 0, passes == 0, fails < passes], [4, 0, 3, 1], 2
    )


def estimate_deviations(vote_strata: Integers, human: Floats) -> Floats:
    """Return the standard deviation of the human verdict in each of VOTE_STRATA.

    `human` is 0 to 1, or NaN where there is no label. Pass only labels of episodes outside the
    strata being allocated: a sample size that depends on its own labels biases their mean.
    """
    is_labelled, stratum_count = ~np.isnan(human), len(VOTE_STRATA)
    strata = vote_strata[is_labelled]
    failures = np.bincount(strata, 1 - human[is_labelled], stratum_count)
    prior_failures = PRIOR_LABEL_COUNT * np.array(list(VOTE_STRATA.values()))
    label_counts = np.bincount(strata, minlength=stratum_count) + PRIOR_LABEL_COUNT
    failure_rates = (failures + prior_failures) / label_counts
    deviations: Floats = np.sqrt(failure_rates * (1 - failure_rates))
    return deviations


def compute_adaptive_rates(sizes: Integers, deviations: Floats) -> Floats:
    """Return each stratum's sampling rate, relative to that of proportional allocation.

    This is Neyman's allocation, mixed with the proportional one so that no rate is near 0.
    """
    neyman_rates = deviations / np.average(deviations, weights=sizes)
    rates: Floats = MIN_RELATIVE_RATE + (1 - MIN_RELATIVE_RATE) * neyman_rates
    return rates
