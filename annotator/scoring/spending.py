"""Aggregate model spend. An unknown price is reported as unknown, never counted as zero."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from annotator.jobs.models import Job
from annotator.projects.models import Project
from annotator.scoring.models import IMPORTED, PREVIEW, Charge, Verdict
from evaluation.evaluators.combining.costs import CallCosts
from evaluation.llm.billing import Bill
from evaluation.stats.codes import SKIPPED

BUDGET_MARGIN = 1.5  # the suggested budget, as a multiple of the estimate

_COST_AGGREGATES = {
    "calls": Count("pk"),
    "known_usd": Sum("cost_usd", default=0),
    "unpriced": Count("pk", filter=Q(cost_usd=None)),
}
# A charge of unknown cost is counted in `unpriced`, which covers one unmetered attempt.
_UNMETERED_AGGREGATES = {
    "unmetered_attempts": Sum("unmetered_count", default=0)
    - Count("pk", filter=Q(cost_usd=None, unmetered_count__gt=0))
}


def format_usd(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def format_suggested_budget(estimate_usd: float | None) -> str:
    """Return the budget in dollars, rounded up to a cent, or "" if the estimate is 0 or unknown."""
    budget_cents = math.ceil((estimate_usd or 0) * BUDGET_MARGIN * 100)
    return f"{budget_cents / 100:.2f}" if budget_cents else ""


@dataclass(frozen=True)
class SpendSummary(CallCosts):
    unmetered_attempts: int = 0

    def __str__(self) -> str:
        if self.calls and self.unpriced == self.calls:
            return format_usd(None)
        unknown = self.unpriced + self.unmetered_attempts
        return format_usd(self.known_usd) + (
            f", and {unknown:,} of unknown cost" if unknown else ""
        )


def sum_charges(charges: QuerySet[Charge]) -> SpendSummary:
    return SpendSummary(**charges.aggregate(**_COST_AGGREGATES, **_UNMETERED_AGGREGATES))


def sum_spend_by_evaluator(project: Project) -> dict[str, SpendSummary]:
    """Return the spend of each evaluator, and of each simulation as "NAME (simulation)".

    It covers all versions, retries and previews, and the `cost_usd` of imported verdicts.
    """
    charged = _aggregate_by(
        project.charges.all(), "is_simulation", "evaluator_name", **_UNMETERED_AGGREGATES
    )
    own_spend = {
        (f"{name} (simulation)" if is_simulation else name,): spend
        for (is_simulation, name), spend in charged.items()
    }
    versions = Q(version__evaluator__project=project, version__evaluator__kind=IMPORTED)
    imported = Verdict.objects.filter(versions).exclude(code=SKIPPED, cost_usd=None)
    imported_spend = _aggregate_by(imported, "version__evaluator__name")
    return {name: spend for (name,), spend in (own_spend | imported_spend).items()}


def sum_spend_by_day(project: Project) -> dict[tuple[date, str, bool, bool], SpendSummary]:
    """Return spend by day, name, whether it was a preview, and whether it was a simulation."""
    is_preview = Q(version=None, is_simulation=False) & (Q(job=None) | Q(job__kind=PREVIEW))
    charges = project.charges.annotate(is_try_out=is_preview)
    return _aggregate_by(
        charges, "day", "evaluator_name", "is_try_out", "is_simulation", **_UNMETERED_AGGREGATES
    )


def charge_simulation(job: Job, simulation_name: str, bills: Iterable[Bill]) -> None:
    """Record `bills`, one per model call of the simulation, as the project's spend."""
    Charge.objects.bulk_create(
        Charge(
            project=job.project,
            evaluator_name=simulation_name,
            is_simulation=True,
            job=job,
            cost_usd=bill.usage.cost_usd,
            unmetered_count=bill.unmetered_count,
        )
        for bill in bills
    )


def sum_spend_by_job(job_ids: list[int]) -> dict[int, SpendSummary]:
    grouped = _aggregate_by(Charge.objects.filter(job__in=job_ids), "job", **_UNMETERED_AGGREGATES)
    return {job: spend for (job,), spend in grouped.items()}


def _aggregate_by(rows: QuerySet[Any], *keys: str, **aggregates: Any) -> dict[Any, SpendSummary]:
    groups = rows.values(*keys).annotate(**_COST_AGGREGATES, **aggregates).order_by(*keys)
    return {tuple([group.pop(key) for key in keys]): SpendSummary(**group) for group in groups}
