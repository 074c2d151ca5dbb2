"""Allocation, and seeded simulations of studies with several rounds."""

import numpy as np
import pytest

from benchmarks.rounds import EVALUATORS, simulate_studies
from evaluation.stats.allocation import MIN_RELATIVE_RATE, allocate_draws, compute_adaptive_rates


@pytest.mark.parametrize(
    ("draw_count", "existing", "expected"),
    [(10, [0, 0, 0], [6, 2, 2]), (10, [30, 0, 2], [0, 8, 2]), (3, [9, 0, 0], [0, 2, 1])],
)
def test_draws_go_to_the_minimums_and_then_to_the_thinnest_strata(draw_count, existing, expected):
    capacities, weights = np.array([50, 50, 2]), np.array([70.0, 20.0, 10.0])
    assert allocate_draws(draw_count, capacities, weights, np.array(existing)).tolist() == expected


def test_a_stratum_with_no_variance_keeps_the_minimum_rate():
    rates = compute_adaptive_rates(np.array([900, 100]), np.array([0.0, 0.5]))
    assert rates[0] == MIN_RELATIVE_RATE
    assert np.average(rates, weights=[900, 100]) == pytest.approx(1)


@pytest.mark.parametrize(("rate", "margin"), [(0.7, None), (0.97, None), (0.9, 0.07)])
def test_intervals_cover_after_adaptive_rounds_and_stopping(rate, margin):
    coverage, _, _ = simulate_studies(
        rate, EVALUATORS["fair"], is_adaptive=True, margin=margin, study_count=300
    )
    assert coverage >= 0.93
