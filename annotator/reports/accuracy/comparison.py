"""Compare two evaluators, or two versions of one, on the same episodes and labels."""

from dataclasses import dataclass

from annotator.core.formatting import format_quantity
from annotator.reports.accuracy.metrics import EvaluatorMetrics, compute_metrics
from annotator.reports.accuracy.sections import METRIC_LABELS, build_metrics_row
from annotator.reports.charts.intervals import (
    LOWER,
    UPPER,
    Panel,
    Point,
    SeriesStyle,
    build_interval_chart,
)
from annotator.reports.common import cells
from annotator.reports.common.comparisons import (
    adjust_p_values,
    build_pair_term,
    compare_raters,
    is_significant,
)
from annotator.reports.common.formatting import describe_difference
from annotator.reports.common.references import Reference, exclude_tuning_labels, get_basis_notes
from annotator.reports.common.sampling import BASIS_NOTES
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.common.sections import Block, Finding, Section, Table, Tone
from annotator.reports.report import Report
from annotator.reports.verdicts.sections import build_pair_row
from evaluation.stats.codes import get_decided_mask
from evaluation.stats.corrected import MIN_LABELLED
from evaluation.stats.difference import Difference, compare_evaluators


@dataclass(frozen=True)
class PairedComparison:
    reference: Reference
    first: EvaluatorMetrics
    second: EvaluatorMetrics
    difference: Difference  # in agreement, on the episodes that all three passed or failed
    only_first_right: EpisodeCount
    only_second_right: EpisodeCount


def compare_paired(
    scope: Scope, references: list[Reference], first: str, second: str
) -> list[PairedComparison]:
    graded = [exclude_tuning_labels(scope, entry, first, second) for entry in references]
    differences = adjust_p_values([_compute_difference(*pair, first, second) for pair in graded])
    return [
        PairedComparison(
            reference,
            compute_metrics(
                scope, reference, first, reference.subset.take_rows(scope.table.get_column(first))
            ),
            compute_metrics(
                scope, reference, second, reference.subset.take_rows(scope.table.get_column(second))
            ),
            difference,
            _count_only_correct(scope, reference, first, second),
            _count_only_correct(scope, reference, second, first),
        )
        for (scope, reference), difference in zip(graded, differences, strict=True)
    ]


def _compute_difference(scope: Scope, reference: Reference, first: str, second: str) -> Difference:
    if not reference.supports_rates:
        return Difference()
    subset = reference.subset
    a, b = (subset.take_rows(scope.table.get_column(name)) for name in (first, second))
    return compare_evaluators(a, b, reference.verdicts, subset.clusters, subset.weights)


def _count_only_correct(
    scope: Scope, reference: Reference, correct: str, incorrect: str
) -> EpisodeCount:
    a, b = (
        reference.subset.take_rows(scope.table.get_column(name)) for name in (correct, incorrect)
    )
    return scope.count(
        get_decided_mask(a) & get_decided_mask(b) & (a == reference.verdicts) & (a != b),
        build_pair_term("agree", correct, reference.rater),
        build_pair_term("differ", incorrect, reference.rater),
    )


def build_comparison_finding(comparison: PairedComparison) -> Finding:
    first, second = comparison.first.evaluator, comparison.second.evaluator
    only_first, only_second = comparison.only_first_right, comparison.only_second_right
    reference = comparison.reference
    if reference.basis and not reference.supports_rates:
        text = f"Against {reference.title}, these episodes can't say which is better."
        return Finding(text, reference.judged, "doubt", BASIS_NOTES[reference.basis])
    if reference.axis and reference.judged.n < MIN_LABELLED:
        text = f"There are too few verdicts from {reference.title} to say which is better."
        return Finding(text, reference.judged, "doubt", f"It takes at least {MIN_LABELLED}.")
    text = (
        f"Against {reference.title}, {describe_difference(comparison.difference, first, second)}."
    )
    detail = (
        f"Where they differ, {first} is right on {format_quantity(only_first.n)} and {second} on"
        f" {only_second.n:,}."
    )
    episodes = max(only_first, only_second, key=lambda count: count.n)
    tone: Tone = "good" if is_significant(comparison.difference) else "doubt"
    return Finding(text, episodes, tone, detail if episodes.n else "They never differ there.")


def build_self_reference_finding(reference: str) -> Finding:
    text = f"{reference} is the reference itself, so this can't say which of the two is better."
    return Finding(text, None, "doubt", "Label a sample, or choose a third rater under Against.")


def build_reference_section(report: Report, comparisons: list[PairedComparison]) -> Section | None:
    if not (
        comparisons := [comparison for comparison in comparisons if comparison.reference.judged.n]
    ):
        return None
    reference = comparisons[0].reference
    first, second = comparisons[0].first.evaluator, comparisons[0].second.evaluator
    tests = [
        {
            "Against": cells.format_text(comparison.reference.title),
            "Only first is right": cells.format_count(comparison.only_first_right),
            "Only second is right": cells.format_count(comparison.only_second_right),
            "Difference": cells.format_difference(comparison.difference),
            "p": cells.format_p_value(
                comparison.difference, f"{first} is better", f"{second} is better"
            ),
        }
        for comparison in comparisons
    ]
    note = (
        f"{first} minus {second}, in points of agreement, on the episodes that both scored. The"
        " p-values are from sign-flip tests over tasks, with Holm's correction."
    )
    rows = [
        {"Against": cells.format_text(comparison.reference.title)}
        | build_metrics_row(report.scope, comparison.reference, metrics)
        for comparison in comparisons
        for metrics in (comparison.first, comparison.second)
    ]
    labels = {
        "Only first is right": f"Only {first} is right",
        "Only second is right": f"Only {second} is right",
    }
    blocks = [
        _build_chart_block(
            comparisons,
            Table("figures", f"Each against {reference.name}", rows, labels=METRIC_LABELS),
        ),
        Block("Paired test", tables=[Table("paired-test", "Paired test", tests, note, labels)]),
    ]
    intro, warning = get_basis_notes(reference)
    return Section(f"Against {reference.name}", intro, blocks, warning)


def build_mutual_agreement_section(report: Report, first: str, second: str) -> Section:
    scope, title = report.scope, "Agreement with each other"
    pair = compare_raters(
        scope, scope.selected, first, second, (scope.get_column(first), scope.get_column(second))
    )
    table = Table("pair", title, [build_pair_row(pair, report.episodes.n)])
    return Section(title, "On every selected episode, labelled or not.", [Block(tables=[table])])


def _build_chart_block(comparisons: list[PairedComparison], table: Table) -> Block:
    first, second = comparisons[0].first.evaluator, comparisons[0].second.evaluator
    styles = (
        SeriesStyle(first, offset=UPPER),
        SeriesStyle(second, "var(--unsure)", "diamond", LOWER),
    )
    sides = [
        (comparison.reference.title, metrics, style)
        for comparison in comparisons
        for metrics, style in zip((comparison.first, comparison.second), styles, strict=True)
    ]
    agreement = [Point(r, s.agreement, s.pair.differ, "where they differ", x) for r, s, x in sides]
    recall = [Point(row, s.recall, s.missed, "that it missed", style) for row, s, style in sides]
    rows = {
        comparison.reference.title: comparison.reference.axis or comparison.reference.name
        for comparison in comparisons
    }
    panels = [Panel("Agreement", agreement), Panel("Failure recall", recall)]
    return Block(chart=build_interval_chart(f"{first} and {second}", rows, panels), tables=[table])
