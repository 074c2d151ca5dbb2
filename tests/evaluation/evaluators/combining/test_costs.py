from evaluation.evaluators.combining.costs import (
    compute_break_even_volume,
    compute_cost_per_detection,
    sum_costs,
)
from evaluation.verdict import Usage


def test_one_unknown_price_makes_the_total_unknown():
    assert sum_costs([Usage(cost_usd=0.25), None, Usage(cost_usd=0.5)]).usd == 0.75
    partial_costs = sum_costs([Usage(cost_usd=0.25), Usage()])
    assert (partial_costs.usd, partial_costs.known_usd, partial_costs.unpriced) == (None, 0.25, 1)


def test_cost_per_failure_is_undefined_without_a_price_or_a_catch():
    assert compute_cost_per_detection(3, 12) == 0.25
    assert compute_cost_per_detection(3, 0) is compute_cost_per_detection(None, 2) is None


def test_a_cascade_repays_its_set_up_only_if_it_saves():
    assert compute_break_even_volume(600, days=30, judge_usd=0.03, cascade_usd=0.01) == 1000
    assert compute_break_even_volume(601, days=30, judge_usd=0.03, cascade_usd=0.01) == 1002
    assert compute_break_even_volume(600, days=30, judge_usd=0.01, cascade_usd=0.01) is None
    assert compute_break_even_volume(600, days=30, judge_usd=None, cascade_usd=0.01) is None
