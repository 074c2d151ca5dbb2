from threading import Barrier, Event

import pytest

from evaluation.llm.billing import Budget, BudgetExceededError
from evaluation.llm.runner import run_concurrently


def run_calls(budget, estimate, cost, during=lambda: None):
    def make_call(_):
        with budget.reserve(estimate) as reservation:
            during()
            reservation.cost_usd = cost

    return run_concurrently(make_call, range(100), concurrency=4, stop=Event())


@pytest.mark.parametrize(
    ("estimate", "cost", "calls"), [(1, 1, 10), (1, 3, 3), (4, 1, 7), (11, 1, 0)]
)
def test_calls_go_on_for_as_long_as_the_next_one_fits(estimate, cost, calls):
    results = []
    with pytest.raises(BudgetExceededError):
        results.extend(run_calls(Budget(12, spent_usd=2), estimate, cost))
    assert len(results) == calls


def test_calls_run_together_once_one_has_shown_its_cost():
    budget, barrier = Budget(1000), Barrier(4, timeout=30)
    with budget.reserve(1):
        pass
    assert len(list(run_calls(budget, 1, 1, barrier.wait))) == 100


def test_a_call_that_raises_is_charged_at_its_estimate():
    budget = Budget(3)
    with pytest.raises(TimeoutError), budget.reserve(2):
        raise TimeoutError
    with pytest.raises(BudgetExceededError), budget.reserve(2):
        pass
