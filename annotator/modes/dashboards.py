"""The content of the ranking page, and of one mode's page."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from django.http import QueryDict

from annotator.core.formatting import format_quantity
from annotator.labeling.models import Study
from annotator.modes import sections
from annotator.modes.catalog import State
from annotator.modes.models import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH
from annotator.modes.proposing import list_proposing_jobs
from annotator.modes.ranking import CountBasis, ModeMetrics, ModeRanking
from annotator.modes.sparklines import Sparkline, build_sparkline
from annotator.reports.common.formatting import join_names
from annotator.reports.common.menus import Menu, build_menu
from annotator.reports.common.sections import Finding, collect_sections
from annotator.reports.dashboards import DashboardContent
from annotator.reports.report import Report

HEADLINE_COUNT = 3
DEFAULT_ROW_COUNT = 10
MAX_ROW_COUNT = 300


class RankingRow(NamedTuple):
    metrics: ModeMetrics
    share: str
    sparkline: Sparkline | None


def build_ranking_page(report: Report, query: QueryDict) -> DashboardContent:
    ranking, menus = _create_ranking(report, query)
    modes, scope = ranking.modes, report.scope
    row_count = MAX_ROW_COUNT if query.get("all") else DEFAULT_ROW_COUNT
    # A proposal is always listed, since it awaits a decision.
    listed = [
        metrics
        for index, metrics in enumerate(modes)
        if index < row_count or metrics.mode.state == State.PROPOSED
    ]
    rows = [
        RankingRow(metrics, sections.format_share(metrics), build_sparkline(metrics))
        for metrics in listed
    ]
    misses = {name: ranking.list_misses(name) for name in scope.evaluators} if modes else {}
    extra = {
        "ranking": ranking,
        "rows": rows,
        "has_trend": any(row.sparkline for row in rows),
        "has_tools": any(metrics.tools for metrics in listed),
        "hidden_count": len(modes) - len(listed),
        "notes": list(sections.iter_basis_notes(ranking, listed)),
        "misses": [(name, items) for name, items in misses.items() if items],
        "without_misses": [name for name, items in misses.items() if not items],
        "dismissed": [mode for mode in ranking.catalog if mode.state == State.DISMISSED],
        "jobs": list_proposing_jobs(scope.project, current_only=True),
    }
    return DashboardContent(menus if modes else [], list(_iter_findings(ranking)), [], extra)


def build_mode_page(report: Report, query: QueryDict) -> DashboardContent:
    """Return the page of the mode that `query` names, by default the most frequent."""
    ranking, menus = _create_ranking(report, query)
    if name := query.get("mode"):
        metrics = ModeMetrics(ranking, ranking.catalog.get_mode(name, with_former_names=True))
    elif ranking.modes:
        metrics = ranking.modes[0]
    else:
        return DashboardContent()
    other_names = [mode.name for mode in ranking.catalog.list_active() if mode is not metrics.mode]
    extra = {
        "current_tab": "modes",
        "metrics": metrics,
        "mode": metrics.mode,
        "other_names": sorted(other_names, key=str.casefold),
        "max_lengths": {"name": MAX_NAME_LENGTH, "description": MAX_DESCRIPTION_LENGTH},
    }
    mode_sections = collect_sections(
        sections.build_trend_section(metrics),
        sections.build_tools_section(metrics),
        sections.build_misses_section(metrics),
    )
    return DashboardContent(menus, list(sections.iter_mode_findings(metrics)), mode_sections, extra)


def _create_ranking(report: Report, query: QueryDict) -> tuple[ModeRanking, list[Menu]]:
    """Return the ranking, and the menu of intervals if its episodes span several days."""
    interval = query.get("by", "")
    ranking = ModeRanking(
        report.scope, report.sampling, interval if interval in Study.Interval.values else ""
    )
    menu = build_menu(query, "by", "Trend by", Study.Interval.values, ranking.trend.interval)
    return ranking, [menu] if interval or len(ranking.trend.periods) > 1 else []


def _iter_findings(ranking: ModeRanking) -> Iterator[Finding]:
    distinct_modes = (metrics for metrics in ranking.modes if not metrics.duplicate_of)
    if not (top_modes := list(islice(distinct_modes, HEADLINE_COUNT))):
        return
    subject = ("only failure mode is", "two failure modes are", "top three failure modes are")
    names = join_names([_describe_mode(metrics) for metrics in top_modes])
    yield Finding(f"The {subject[len(top_modes) - 1]} {names}.")
    if (unexplained := ranking.unexplained).n:
        text = f"{format_quantity(unexplained.n)} that people or an evaluator failed"
        yield Finding(
            f"{text} {'has' if unexplained.n == 1 else 'have'} no mode.", unexplained, "doubt"
        )


def _describe_mode(metrics: ModeMetrics) -> str:
    remarks = [format_quantity(metrics.estimated_count)]
    if metrics.basis is CountBasis.WEIGHTED:
        remarks = [f"about {remarks[0]}"]
    remarks += ["not weighted"] * (metrics.basis is CountBasis.UNWEIGHTED)
    remarks += [f"{metrics.model_assigned.n:,} assigned by a model"] * bool(
        metrics.model_assigned.n
    )
    if aliases := [
        item.mode.name for item in metrics.ranking.modes if item.duplicate_of is metrics
    ]:
        remarks.append(f"also found as {join_names(aliases)}")
    return f"{metrics.mode.name} ({', '.join(remarks)})"
