"""Enforce an experiment's budget. An episode counts as one call, so none is interrupted."""

from collections.abc import Callable, Sequence

from evaluation.errors import InputError
from evaluation.llm.billing import Budget
from evaluation.llm.prices import compute_cost_usd
from evaluation.sandbox.experiment import Experiment, TrialResult, TrialSpec

# Input and output tokens of a short episode. The budget scales them by actual episode costs.
AGENT_TOKENS, CHECKER_TOKENS = (8000, 400), (1000, 100)

TrialRunner = Callable[[TrialSpec], TrialResult]


def estimate_cost(experiment: Experiment) -> float:
    total = 0.0
    for model, tokens in (experiment.model, AGENT_TOKENS), (experiment.gate_model, CHECKER_TOKENS):
        cost = compute_cost_usd(model, *tokens) if model else 0
        if cost is None:
            raise InputError(f"The price of {model} is unknown, so no budget can be kept.")
        total += cost
    return total


def enforce_budget(
    run_trial: TrialRunner,
    experiment: Experiment,
    stored_costs: Sequence[float | None],
    charged_usd: float = 0,
) -> TrialRunner:
    """Wrap `run_trial` to raise BudgetExceededError before an episode that would exceed the budget.

    `stored_costs` is the cost of each stored episode. `charged_usd` is the known cost of every call
    so far, which also covers interrupted and erased episodes.
    """
    if experiment.budget_usd is None or not experiment.calls_a_model:
        return run_trial
    estimate = estimate_cost(experiment)
    costs = [estimate if cost is None else cost for cost in stored_costs]
    scale = max(1, max(costs) / estimate) if any(costs) else None
    budget = Budget(experiment.budget_usd, max(sum(costs), charged_usd), scale)

    def run_within_budget(trial_spec: TrialSpec) -> TrialResult:
        with budget.reserve(estimate) as reservation:
            result = run_trial(trial_spec)
            if result.cost_usd is not None:
                reservation.cost_usd = result.cost_usd
        return result

    return run_within_budget
