"""The cost of each evaluator, in total and by episode."""

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import RowSubset
from annotator.scoring.models import Charge, EvaluatorVersion
from annotator.scoring.spending import SpendSummary, sum_spend_by_evaluator
from evaluation.stats.codes import SKIPPED, Floats, Mask


def get_spending(table: RaterTable) -> dict[str, SpendSummary]:
    project = table.project
    return get_or_compute(
        ("spending", project.pk),
        lambda: sum_spend_by_evaluator(project),
        depends_on=[project.charges.all(), *table.versions],
    )


def is_local(table: RaterTable, version: EvaluatorVersion) -> bool:
    return not _find_billed_versions(table, [version])


def compute_episode_costs(table: RaterTable, versions: list[EvaluatorVersion]) -> Floats:
    """Return the cost of each episode's verdicts, with retries and members. NaN is unknown."""
    costs = np.zeros(len(table))
    for version in _find_billed_versions(table, versions):
        costs += _get_direct_costs(table, version)
    return costs


def compute_mean_cost(
    table: RaterTable, versions: list[EvaluatorVersion], subset: RowSubset, among: Mask
) -> float | None:
    """Return the weighted mean cost of the rows `among` of `subset`, or None if it is unknown."""
    weights = np.ones(len(among)) if subset.weights is None else subset.weights
    if not weights[among].any():
        return None
    costs = compute_episode_costs(table, versions)[subset.rows[among]]
    mean = float(np.average(costs, weights=weights[among]))
    return None if np.isnan(mean) else mean


def _find_billed_versions(
    table: RaterTable, versions: list[EvaluatorVersion]
) -> set[EvaluatorVersion]:
    billed = {v for v in versions if v.typed_spec.is_model_based}
    members = [
        member for v in versions for name in v.members if (member := table.find_version(name))
    ]
    return billed | _find_billed_versions(table, members) if members else billed


def _get_direct_costs(table: RaterTable, version: EvaluatorVersion) -> Floats:
    def load_costs() -> Floats:
        charged = version.charges.exclude(episode=None).values_list("episode", "cost_usd")
        recorded = version.verdicts.exclude(code=SKIPPED, cost_usd=None)
        imported = recorded.values_list("episode", "cost_usd")
        pairs = list(imported if version.typed_spec.is_imported else charged)
        if version.typed_spec.has_routes:
            pairs += _list_reused_costs(version)
        elif version.typed_spec.is_judge:  # its reused answers have no charge of this version
            pairs += imported.exclude(episode__in=charged.values("episode"))
        episodes, costs = np.array(pairs, float).reshape(-1, 2).T
        rows, present = table.locate_ids(episodes.astype(np.int64))
        return np.bincount(rows, costs[present], len(table)).astype(float)

    return get_or_compute(("costs", version.pk), load_costs, depends_on=[table, version])


def _list_reused_costs(cascade: EvaluatorVersion) -> list[tuple[int, float | None]]:
    """Return the episode and cost of each answer that another version of `cascade` paid for."""
    paid_elsewhere = Charge.objects.filter(version__evaluator=cascade.evaluator).values("episode")
    paid_here = cascade.charges.exclude(episode=None).values("episode")
    rows = cascade.verdicts.filter(episode__in=paid_elsewhere).exclude(episode__in=paid_here)
    return [
        (row.episode_id, usage.cost_usd) for row in rows.iterator() if (usage := row.decoded.usage)
    ]
