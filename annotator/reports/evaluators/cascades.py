"""A cascade's routing counts, audit results, saving and break-even volume."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from annotator.raters.columns import AUDIT_FAILED, AUDIT_PASSED, load_routes
from annotator.raters.holdout import find_holdout
from annotator.raters.syntax import format_term
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.evaluators.charts import build_threshold_chart
from annotator.reports.evaluators.costs import compute_episode_costs
from annotator.scoring.models import Charge, EvaluatorVersion, Router
from annotator.scoring.routing import list_versions_with_same_judge
from annotator.scoring.spending import sum_charges
from evaluation.evaluators.combining.costs import compute_break_even_volume
from evaluation.stats.codes import MISSING, Floats
from evaluation.stats.proportion import Estimate, proportion


@dataclass(frozen=True)
class RoutingSummary:
    counts: dict[str, EpisodeCount]  # by the routes of the filter's `routed`, with underscores
    escalated_share: float
    missed: Estimate  # the fraction of the audited passes that the judge failed


@dataclass(frozen=True)
class CostComparison:
    """The mean dollars per episode of a cascade and of its judge alone. None is unknown."""

    cascade_usd: float | None
    judge_usd: float | None
    episodes: int
    is_extrapolated: bool  # the judge alone hasn't run, so its cost is that of the cascade's calls


def summarise_routing(scope: Scope, cascade: EvaluatorVersion) -> RoutingSummary | None:
    routed_count = int((scope.get_column(cascade.pinned_name) != MISSING).sum())
    if not routed_count:
        return None
    routes = {route: mask & scope.mask for route, mask in load_routes(scope.table, cascade).items()}
    counts = {
        route.replace("-", "_"): scope.count(
            mask, format_term("routed", f"{cascade.pinned_name}~{route}")
        )
        for route, mask in routes.items()
    }
    audited = routes[AUDIT_PASSED] | routes[AUDIT_FAILED]
    missed = proportion(routes[AUDIT_FAILED][audited], scope.table.facts.task[audited])
    return RoutingSummary(counts, counts["escalated"].n / routed_count, missed)


def compare_costs(scope: Scope, cascade: EvaluatorVersion) -> CostComparison:
    table, judge = scope.table, scope.get_version(cascade.spec["judge"])
    routed = scope.mask & (table.get_column(cascade.pinned_name) != MISSING)
    both = routed & (table.get_column(judge.pinned_name) != MISSING)
    # The few episodes that a judge has been tried on may hold none that the cascade escalates.
    if both.sum() * 2 >= routed.sum():
        costs = (
            _compute_mean_cost(compute_episode_costs(table, [version])[both])
            for version in (cascade, judge)
        )
        return CostComparison(next(costs), next(costs), int(both.sum()), False)
    spent = sum_charges(Charge.objects.filter(version__in=list_versions_with_same_judge(cascade)))
    is_priced = spent.calls and not spent.unpriced
    judge_usd = spent.known_usd / spent.calls * judge.spec["repeats"] if is_priced else None
    cascade_usd = _compute_mean_cost(compute_episode_costs(table, [cascade])[routed])
    return CostComparison(cascade_usd, judge_usd, int(routed.sum()), True)


def _compute_mean_cost(costs: Floats) -> float | None:
    return float(costs.mean()) if len(costs) and not np.isnan(costs).any() else None


def build_cascade_report(
    scope: Scope, version: EvaluatorVersion, break_even_inputs: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the template context for a cascade's routes, saving, break-even volume and router."""
    saving = compare_costs(scope, version)
    context: dict[str, Any] = {"saving": saving, "traffic": summarise_routing(scope, version)}
    if break_even_inputs:
        context["volume"] = compute_break_even_volume(
            **break_even_inputs, judge_usd=saving.judge_usd, cascade_usd=saving.cascade_usd
        )
    if router := Router.objects.filter(version=version).defer("model").first():
        trained_on = scope.table.build_mask(router.episodes)
        context |= {
            "router": router,
            "chart": build_threshold_chart(router, version.spec["router"]["threshold"]),
            "held_since": np.count_nonzero(trained_on & find_holdout(scope.table)),
        }
    return context
