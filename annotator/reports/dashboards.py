"""Build each dashboard's menus, findings and sections from a report and the query string."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.http import QueryDict

from annotator.labeling.models import Study
from annotator.raters.table import HUMAN, RaterTable
from annotator.reports.accuracy.comparison import (
    build_comparison_finding,
    build_mutual_agreement_section,
    build_reference_section,
    build_self_reference_finding,
    compare_paired,
)
from annotator.reports.accuracy.metrics import Accuracy
from annotator.reports.common.menus import Menu, build_menu, build_metadata_menu
from annotator.reports.common.references import get_basis_notes
from annotator.reports.common.scope import Scope, is_answered
from annotator.reports.common.sections import Finding, Section, collect_sections
from annotator.reports.contents import (
    list_leaderboard_findings,
    list_leaderboard_sections,
    list_pairwise_sections,
    list_run_sections,
    list_statistics_sections,
)
from annotator.reports.next_steps import iter_setup_steps
from annotator.reports.report import Report
from annotator.reports.runs.by_metadata import build_metadata_rate_section
from annotator.reports.runs.comparison import (
    build_difference_section,
    build_run_finding,
    build_task_section,
    compute_run_differences,
    describe_evaluator_dependence,
    find_closest_run,
    list_shared_tasks,
)
from annotator.reports.runs.corrected import iter_corrected_findings
from annotator.reports.runs.findings import (
    explain_missing_estimate,
    iter_leader_findings,
    list_run_findings,
)
from annotator.reports.slices import SLICE_CAVEAT, build_slice_sections
from annotator.reports.trend.metrics import Trend, get_default_interval, select_default_evaluator
from annotator.reports.trend.sections import build_trend_section, iter_trend_findings


@dataclass
class DashboardContent:
    menus: list[Menu] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


ContentBuilder = Callable[[Report, QueryDict], DashboardContent]


def build_reference_menu(report: Report) -> Menu:
    """Return the reference menu, adding a requested one it lacks, such as an older version."""
    options = dict(report.reference_options)
    if report.reference_name:
        options.setdefault(report.reference_name, report.reference_name)
    return Menu("reference", "Against", options, report.reference_name)


def build_axis_menu(report: Report, query: QueryDict, *, is_applicable: bool = True) -> Menu:
    if not is_applicable:
        return Menu("axis", "Axis", {}, report.default_axis)
    return build_menu(query, "axis", "Axis", report.axes, report.default_axis)


def _select_accuracy(report: Report, query: QueryDict) -> tuple[Menu, Accuracy | None]:
    is_human = any(reference.axis for reference in report.references)
    axis = build_axis_menu(report, query, is_applicable=is_human)
    return axis, report.find_accuracy(axis.selected)


def build_overview(report: Report, query: QueryDict) -> DashboardContent:
    axis, accuracy = _select_accuracy(report, query)
    cache: dict[tuple[str, str], tuple[list[Finding], list[Section]]] = report.scope.get_cached(
        "overview", dict, reads_labels=True
    )
    if (key := (report.reference_name, axis.selected)) not in cache:
        cache[key] = (
            list_leaderboard_findings(report, accuracy, axis.selected),
            list_leaderboard_sections(report, accuracy),
        )
    steps = list(iter_setup_steps(report.scope.table))
    return DashboardContent([axis, build_reference_menu(report)], *cache[key], {"steps": steps})


def build_statistics(report: Report, query: QueryDict) -> DashboardContent:
    axis, accuracy = _select_accuracy(report, query)
    sections = list_statistics_sections(report, [accuracy] if accuracy else [])
    return DashboardContent([axis, build_reference_menu(report)], [], sections)


def build_pairwise(report: Report, query: QueryDict) -> DashboardContent:
    return DashboardContent(sections=list_pairwise_sections(report))


def list_hidden_tabs(table: RaterTable) -> list[str]:
    """Return the URL names of the tabs that have nothing to show under any filter."""
    answered = (v for v in table.versions if is_answered(table.get_column(v.pinned_name)).any())
    version_count = len(list(islice(answered, 2)))
    is_hidden = {
        "pairwise": version_count < 2,
        "compare-evaluators": version_count < 2,
        "slices": version_count + bool(table.study) < 2,
        "statistics": version_count + bool(table.study) < 2,
        "compare-runs": len(table.facts.run.values) < 2,
    }
    return [name for name in is_hidden if is_hidden[name]]


def build_slices(report: Report, query: QueryDict) -> DashboardContent:
    axis, accuracy = _select_accuracy(report, query)
    if not (accuracy and accuracy.columns):
        return DashboardContent([build_reference_menu(report)])
    weakest = accuracy.ranked[-1].evaluator if accuracy.ranked else ""
    evaluator = build_menu(query, "evaluator", "Evaluator", accuracy.columns, weakest)
    extra = {
        "evaluator": evaluator.selected,
        "against": accuracy.reference.title,
        "caution": " ".join([SLICE_CAVEAT, *get_basis_notes(accuracy.reference)]),
    }
    metadata = build_metadata_menu(report.scope, query)
    sections = build_slice_sections(accuracy, evaluator.selected, metadata.selected)
    menus = [evaluator, build_reference_menu(report), axis, metadata]
    return DashboardContent(menus, [], sections, extra)


def build_evaluator_comparison(report: Report, query: QueryDict) -> DashboardContent:
    scope, raters = report.scope, {item.rater for item in report.references}
    names = _list_version_names(scope)
    candidates = [name for name in names if scope.get_short_name(name) not in raters]
    candidates = candidates if len(candidates) > 1 else names
    if len(candidates) < 2:
        return DashboardContent()
    resolved = query.copy()
    for side in ("first", "second"):
        if version := scope.table.find_version(query.get(side, "")):
            pinned = version.pinned_name
            resolved[side] = pinned if pinned in names else scope.get_short_name(pinned)
    newer, older = _get_default_pair(candidates)
    first = build_menu(resolved, "first", "First", names, newer)
    others = [name for name in names if name != first.selected]
    second = build_menu(resolved, "second", "Second", others, older if older in others else newer)
    pair = first.selected, second.selected
    self_references = raters & set(map(scope.get_short_name, pair))
    comparisons = compare_paired(scope, [] if self_references else report.references, *pair)
    findings = [build_comparison_finding(item) for item in comparisons if item.reference.judged.n]
    return DashboardContent(
        [first, second, build_reference_menu(report)],
        [*findings, *map(build_self_reference_finding, self_references)],
        collect_sections(
            build_reference_section(report, comparisons),
            build_mutual_agreement_section(report, *pair),
        ),
    )


def _list_version_names(scope: Scope) -> list[str]:
    """Return each version that answered a selected episode, unpinned if it is the only version."""
    evaluators = [version.evaluator.name for version in scope.table.versions]
    names = (
        version.pinned_name if evaluators.count(name) > 1 else name
        for version, name in zip(scope.table.versions, evaluators, strict=True)
    )
    return [name for name in names if is_answered(scope.get_column(name)).any()]


def _get_default_pair(names: list[str]) -> tuple[str, str]:
    """Return the last two versions of one evaluator, else the two newest evaluators."""
    adjacent = list(zip(names[1:], names, strict=False))
    same_evaluator = [(a, b) for a, b in adjacent if a.partition("@")[0] == b.partition("@")[0]]
    return (same_evaluator or adjacent)[-1]


def build_runs(report: Report, query: QueryDict) -> DashboardContent:
    evaluator = build_menu(query, "evaluator", "Evaluator", report.scope.evaluators)
    axis = build_axis_menu(report, query, is_applicable=bool(report.rate_estimator))
    real_rate = [
        *iter_corrected_findings(report.rate_estimator, axis.selected),
        *explain_missing_estimate(report),
    ]
    leads = iter_leader_findings(report, evaluator.selected) if evaluator.selected else []
    metadata = build_metadata_menu(report.scope, query)
    sections = list_run_sections(report, evaluator.selected, axis.selected)
    if evaluator.selected and metadata.selected:
        section = build_metadata_rate_section(report.scope, evaluator.selected, metadata.selected)
        sections = [section, *sections]
    return DashboardContent(
        [evaluator, axis, metadata] if evaluator.selected else [evaluator, axis],
        [*leads, *list_run_findings(report), *real_rate],
        sections,
    )


def build_trend(report: Report, query: QueryDict) -> DashboardContent:
    scope, estimator = report.scope, report.rate_estimator
    axis = build_axis_menu(report, query, is_applicable=bool(estimator))
    interval = build_menu(query, "by", "By", Study.Interval.values, get_default_interval(scope))
    accuracy = next((a for a in report.against_humans if a.reference.axis == axis.selected), None)
    ranked = [metrics.evaluator for metrics in accuracy.ranked] if accuracy else []
    default = select_default_evaluator(scope, ranked)
    evaluator = build_menu(query, "evaluator", "Evaluator", scope.evaluators, default)
    trend = Trend(scope, estimator, axis.selected, Study.Interval(interval.selected))
    return DashboardContent(
        [interval, axis, evaluator],
        [*iter_trend_findings(trend), *explain_missing_estimate(report)],
        collect_sections(build_trend_section(trend, evaluator.selected)),
        {"monitored_rater": f"{HUMAN}.{axis.selected}" if estimator else evaluator.selected},
    )


def build_run_comparison(report: Report, query: QueryDict) -> DashboardContent:
    runs = {metrics.run.name: metrics for metrics in report.runs}
    if len(runs) < 2:
        return DashboardContent()
    first = build_menu(query, "first", "First", runs)
    a = runs.pop(first.selected)
    closest = find_closest_run(report.scope, a, list(runs.values()))
    second = build_menu(query, "second", "Second", runs, closest.run.name)
    b = runs[second.selected]
    differences = compute_run_differences(report.scope, a, b)
    evaluator = build_menu(query, "evaluator", "Evaluator", differences)
    if not (name := evaluator.selected):
        return DashboardContent([first, second])
    pair = first.selected, second.selected
    tasks = list_shared_tasks(report.scope, a, b, name)
    return DashboardContent(
        [first, second, evaluator],
        [
            *describe_evaluator_dependence(*pair, differences),
            build_run_finding(*pair, name, differences[name]),
        ],
        collect_sections(
            build_difference_section(report.scope, a, b, differences),
            build_task_section(*pair, tasks, name),
        ),
        {"run_names": pair},
    )
