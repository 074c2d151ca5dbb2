"""Estimate the calls and the cost of an experiment."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from annotator.core.formatting import format_quantity
from annotator.scoring.judge_requests import generate_trial_requests
from annotator.scoring.paid_answers import AnswerStore
from annotator.scoring.spending import format_usd
from annotator.tuning.planning import ExperimentPlan, get_judge_spec
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.prices import compute_cost_usd
from evaluation.tuning.splits import Split
from evaluation.tuning.writing import MAX_CASES, REPLY_TOKENS, STRATEGIES

SAMPLE_SIZE = 60  # of each split
# Text of about the length that a candidate adds, with its examples.
TYPICAL_GUIDELINES = ["word " * 180] * 5
TYPICAL_CASE_TOKENS = 1400


class ExperimentForecast(NamedTuple):
    episode_counts: dict[str, int]  # by split
    calls: int
    cost_usd: float | None  # None: the price is unknown

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {split}" for split, count in self.episode_counts.items())
        cost = (
            "at an unknown price" if self.cost_usd is None else f"for {format_usd(self.cost_usd)}"
        )
        return f"Labelled episodes: {counts}. About {format_quantity(self.calls, 'call')}, {cost}."


def forecast_experiment(plan: ExperimentPlan) -> ExperimentForecast:
    """Return the estimate for every step of `plan`, without the answers that are paid for."""
    baseline = get_judge_spec(plan.baseline)
    if plan.draft:
        specs = (baseline, get_judge_spec(plan.draft))
        parts = [_estimate_judging(plan, spec, plan.split) for spec in specs]
        counts = {plan.split.value: len(plan.list_episode_ids(plan.split))}
    else:
        candidate = replace(baseline, guidelines=[*baseline.guidelines, *TYPICAL_GUIDELINES])
        case_count = min(MAX_CASES, len(plan.list_episode_ids(Split.TUNING)))
        writing_usd = compute_cost_usd(
            baseline.model, case_count * TYPICAL_CASE_TOKENS, REPLY_TOKENS, prices=baseline.prices
        )
        parts = [
            *(_estimate_judging(plan, baseline, split) for split in Split),
            *[(1.0, writing_usd), _estimate_judging(plan, candidate, Split.VALIDATION)]
            * len(STRATEGIES),
            _estimate_judging(plan, candidate, Split.HOLDOUT),
        ]
        counts = plan.count_episodes()
    costs = [cost for _, cost in parts if cost is not None]
    call_count = round(sum(calls for calls, _ in parts))
    return ExperimentForecast(counts, call_count, sum(costs) if len(costs) == len(parts) else None)


def _estimate_judging(
    plan: ExperimentPlan, spec: JudgeSpec, split: Split
) -> tuple[float, float | None]:
    """Return the number of calls and their cost, from a systematic sample of the split."""
    project, ids = plan.baseline.evaluator.project, plan.list_episode_ids(split)
    sample = ids[:: math.ceil(len(ids) / SAMPLE_SIZE)]
    store = AnswerStore(project.pk, spec, project.redaction)
    requests = generate_trial_requests(store, sample, spec.repeats)
    estimates, scale = [request.estimate_cost(spec) for request in requests], len(ids) / len(sample)
    costs = [estimate.cost_usd for estimate in estimates if estimate.cost_usd is not None]
    call_count = scale * sum(estimate.calls for estimate in estimates)
    return call_count, scale * sum(costs) if len(costs) == len(estimates) else None
