"""The findings, sections and methods text of each page and of the whole report, in order."""

from annotator.core.formatting import format_quantity
from annotator.raters.syntax import format_term
from annotator.raters.visibility import get_superseded
from annotator.reports.accuracy.findings import (
    find_excluded_conflicts,
    find_open_conflicts,
    find_weak_evaluators,
    iter_accuracy_findings,
    iter_consistency_findings,
)
from annotator.reports.accuracy.leaderboard import build_leaderboard_section
from annotator.reports.accuracy.metrics import Accuracy
from annotator.reports.accuracy.sections import build_accuracy_section, build_consistency_section
from annotator.reports.annotators import build_annotator_section
from annotator.reports.common.scope import Scope
from annotator.reports.common.sections import Block, Finding, Section, collect_sections
from annotator.reports.report import Report
from annotator.reports.runs.corrected import build_corrected_section, iter_corrected_findings
from annotator.reports.runs.findings import list_run_findings
from annotator.reports.runs.sections import build_heat_map_section, build_pass_rate_section
from annotator.reports.slices import build_worst_slice_section
from annotator.reports.trend.sections import build_trend_section
from annotator.reports.verdicts.findings import (
    find_forbidden_passes,
    find_gold_warnings,
    summarize_unlabelled,
)
from annotator.reports.verdicts.sections import (
    build_forbidden_section,
    build_pair_section,
    build_pattern_section,
    build_verdict_section,
)

METHODS = (
    "Trials of one task are not independent, so intervals and tests cluster by task. Rates have"
    " 95% Wilson intervals on the effective sample size. Agreement, Cohen's κ and Gwet's AC1 use"
    " the episodes that both raters passed or failed, and coverage is the share that those are;"
    " failure recall counts unsure as not caught, and false alarms count it as no alarm."
    " Evaluators are ranked by agreement, and those with under 50% coverage last. An evaluator's"
    " verdict is the majority of its repeats, and consistency is the share of pairs of repeats"
    " that agree. Two evaluators or runs are compared on the same episodes or tasks, by a paired"
    " cluster bootstrap and a sign-flip test with Holm's correction; a difference is called clear"
    " when p < 0.05 and its interval excludes zero. Pass rates leave out infrastructure errors."
    " pass^k is the mean over tasks of C(passes, k) / C(trials, k)."
)
LABEL_METHODS = (
    " The human verdict is the adjudicated answer, else the unanimous one, or a strict majority"
    " where the study says so; figures against it leave out open conflicts. Agreement between"
    " annotators, with Krippendorff's α, ignores adjudication. In a drawn sample, each labelled"
    " episode is weighted by its stratum's size over the stratum's completed episodes. The real"
    " pass rate takes the adjudicated answer, else the mean of the labels, and is a ridge"
    " regression estimate (GREG) on all evaluators that were not trained on those labels. Its"
    " interval is design-based, from leave-one-out residuals."
)


def list_overview_findings(report: Report) -> list[Finding]:
    return [
        *iter_accuracy_findings(report, report.accuracy),
        *find_weak_evaluators(report),
        *iter_corrected_findings(report.rate_estimator, report.default_axis),
        *find_forbidden_passes(report),
        *iter_consistency_findings(report, report.find_accuracy(report.default_axis)),
        *summarize_unlabelled(report),
    ]


def list_caveats(report: Report) -> list[Finding]:
    return [*find_open_conflicts(report), *find_gold_warnings(report)]


def list_leaderboard_findings(
    report: Report, accuracy: Accuracy | None, axis: str
) -> list[Finding]:
    return [
        *iter_accuracy_findings(report, [accuracy] if accuracy else []),
        *(find_excluded_conflicts(accuracy.reference) if accuracy else []),
        *iter_corrected_findings(report.rate_estimator, axis),
        *summarize_unlabelled(report),
    ]


def list_leaderboard_sections(report: Report, accuracy: Accuracy | None) -> list[Section]:
    """Return the leaderboard, or the verdict counts if no evaluator can be compared."""
    leaderboard = build_leaderboard_section(accuracy) if accuracy else None
    findings = [
        *find_forbidden_passes(report),
        *iter_consistency_findings(report, accuracy),
        *find_gold_warnings(report),
    ]
    return collect_sections(
        leaderboard or build_verdict_section(report),
        Section("Other findings", "", [], findings=findings) if findings else None,
    )


def list_statistics_sections(report: Report, axes: list[Accuracy]) -> list[Section]:
    return collect_sections(
        build_accuracy_section(report, axes),
        build_annotator_section(report.annotators, report.coded_agreement),
        build_forbidden_section(report),
        build_consistency_section(report, next(iter(axes), None)),
        build_verdict_section(report),
    )


def list_pairwise_sections(report: Report) -> list[Section]:
    return collect_sections(build_pair_section(report), build_pattern_section(report))


def list_run_sections(report: Report, evaluator: str, axis: str) -> list[Section]:
    return collect_sections(
        build_pass_rate_section(report, evaluator, axis) if evaluator else None,
        build_corrected_section(report.rate_estimator, axis),
        build_heat_map_section(report),
    )


def list_all_sections(report: Report) -> list[Section]:
    if not report.episodes.n:
        return []
    names, axis = report.scope.evaluators, report.default_axis
    caveats = list_caveats(report)
    by_evaluator = [build_pass_rate_section(report, name, axis) for name in names]
    collapsed = [
        Block(section.title, tables=section.blocks[-1].tables, is_collapsed=True)
        for section in by_evaluator[1:]
    ]
    return collect_sections(
        *map(build_leaderboard_section, report.accuracy),
        Section("Caveats", "", [], findings=caveats) if caveats else None,
        *list_statistics_sections(report, report.accuracy),
        *list_pairwise_sections(report),
        build_worst_slice_section(report.worst_slices, report.references),
        *by_evaluator[:1],
        build_heat_map_section(report),
        Section("Pass rates according to the other evaluators", "", collapsed)
        if collapsed
        else None,
        *(build_corrected_section(report.rate_estimator, key) for key in report.axes),
        *(build_trend_section(trend, "") for trend in report.trends[:1] if len(trend.periods) > 1),
    )


def describe_methods(report: Report) -> str:
    return METHODS + (LABEL_METHODS if report.scope.study else "")


def summarise_report(report: Report) -> str:
    scope = report.scope
    parts = [
        format_quantity(report.episodes.n),
        format_quantity(len(scope.evaluators), "evaluator"),
    ]
    parts += [f"labels from {scope.study.name}"] if scope.study else []
    if scope.study and (omitted_count := _count_superseded_labelled(scope)):
        parts.append(
            f"without {format_quantity(omitted_count, 'labelled episode')} that a later version"
            f" superseded, which the filter {format_term('study', scope.study.name)} includes"
        )
    parts += ["a simulated demo, and no result"] if scope.project.is_demo else []
    return " · ".join(parts)


def _count_superseded_labelled(scope: Scope) -> int:
    """Count the labelled episodes that an unfiltered report omits, because they are superseded."""
    table, answers = scope.table, scope.table.answers
    if answers is None or scope.selection.terms:
        return 0
    rows = table.locate_ids(answers.episodes[answers.complete])[0]
    return int(get_superseded(table)[rows].sum())


def list_all_findings(report: Report) -> list[Finding]:
    return (
        [*list_overview_findings(report), *list_run_findings(report)] if report.episodes.n else []
    )
