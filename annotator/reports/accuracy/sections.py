"""The tables and charts of each evaluator against the reference."""

from annotator.core.formatting import format_quantity
from annotator.reports.accuracy.metrics import Accuracy, EvaluatorMetrics
from annotator.reports.charts.intervals import (
    BASELINE_STYLE,
    LOWER,
    UPPER,
    Panel,
    Point,
    SeriesStyle,
    build_interval_chart,
)
from annotator.reports.common import cells
from annotator.reports.common.formatting import format_estimate, get_label
from annotator.reports.common.references import Reference, get_basis_notes
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.report import Report
from evaluation.stats.difference import Difference
from evaluation.stats.proportion import Estimate

ALWAYS_PASS, ANNOTATORS = "Always saying pass", "Annotators, with each other"
AGREEMENT_CAPTION = (
    "How often it gives the same verdict, of the episodes that both passed or failed."
)
DETAILS_TITLE = "figures, paired tests and confusion matrices"
METRIC_LABELS = {"Alarms that are real": "Precision", "Differ": "Disagreements"}
RECALL_CAPTION = "The share of the failures that it fails too. Unsure counts as not caught."
ANNOTATOR_STYLE = SeriesStyle(colour="var(--pass)", symbol="square")
OWN_BASELINE_STYLE = SeriesStyle(
    f"{ALWAYS_PASS}, on its episodes", "var(--muted)", "diamond", LOWER
)


def build_accuracy_section(report: Report, accuracies: list[Accuracy]) -> Section | None:
    axes = [axis for axis in accuracies if axis.compared]
    if not axes:
        return None
    reference, study = axes[0].reference, report.scope.study
    note, warning = get_basis_notes(reference)
    source = f"From the study {study.name}." if study and reference.axis else ""
    intro = source or f"{reference.name} is the reference, not the truth: either side may be wrong."
    blocks = [
        *_build_chart_blocks(report, axes),
        *(_build_details_block(report, axis, is_collapsed=len(axes) > 1) for axis in axes),
    ]
    return Section(f"Against {reference.name}", f"{intro} {note}".strip(), blocks, warning)


def _build_chart_blocks(report: Report, axes: list[Accuracy]) -> list[Block]:
    order = [item.evaluator for accuracy in axes for item in accuracy.ranked]
    rows = {name: get_label(report.scope, name) for name in order}
    agreement = [_list_agreement_points(report, item) for item in axes]
    recall = [_list_recall_points(item) for item in axes]
    extra = {p.row: p.row for points in agreement for p in points if p.row not in rows}
    reference_name = axes[0].reference.name
    if len(axes) == 1:
        panels = [Panel("Agreement", agreement[0]), Panel("Failure recall", recall[0])]
        chart = build_interval_chart(f"Evaluators against {reference_name}", rows | extra, panels)
        caption = "Lines are 95% intervals. Failure recall is the share of the failures caught."
        return [Block(caption=caption, chart=chart)] if chart else []

    judged = [_build_panel(a, a.reference.judged, p) for a, p in zip(axes, agreement, strict=True)]
    failures = [_build_panel(a, a.reference.failures, p) for a, p in zip(axes, recall, strict=True)]
    charts = {
        ("Agreement", AGREEMENT_CAPTION): (rows | extra, judged),
        ("Failure recall", RECALL_CAPTION): (rows, failures),
    }
    return [
        Block(title, f"{caption} Lines are 95% intervals.", chart)
        for (title, caption), content in charts.items()
        if (chart := build_interval_chart(f"{title} against {reference_name}", *content))
    ]


def _build_panel(accuracy: Accuracy, episodes: EpisodeCount, points: list[Point]) -> Panel:
    return Panel(f"{(accuracy.reference.axis or '').capitalize()} (n = {episodes.n:,})", points)


def _list_agreement_points(report: Report, accuracy: Accuracy) -> list[Point]:
    reference = accuracy.reference
    points = [
        Point(
            metrics.evaluator,
            metrics.agreement,
            metrics.pair.differ,
            "where they differ",
            SeriesStyle(offset=0 if metrics.has_full_coverage else UPPER),
        )
        for metrics in accuracy.ranked
    ]
    own_baselines = [
        Point(row.evaluator, row.baseline, row.pair.compared, "that it scored", OWN_BASELINE_STYLE)
        for row in accuracy.ranked
        if not row.has_full_coverage
    ]
    # A guide line would invite comparing rates that are measured on different episodes.
    style = BASELINE_STYLE._replace(has_guide=not own_baselines)
    points += own_baselines
    points.append(
        Point(ALWAYS_PASS, accuracy.baseline, reference.failures, "that it would miss", style)
    )
    annotators = report.annotators[reference.axis] if reference.axis else None
    if annotators and annotators.figures.raw.n:
        points.append(
            Point(
                ANNOTATORS,
                annotators.figures.raw,
                annotators.differ,
                "where they differ",
                ANNOTATOR_STYLE,
            )
        )
    return points


def _list_recall_points(accuracy: Accuracy) -> list[Point]:
    return [
        Point(metrics.evaluator, metrics.recall, metrics.missed, "that it missed")
        for metrics in accuracy.ranked
    ]


def _build_details_block(report: Report, accuracy: Accuracy, *, is_collapsed: bool) -> Block:
    reference = accuracy.reference
    all_metrics = accuracy.compared
    key = f"against-{reference.axis or 'reference'}"
    rows = [build_metrics_row(report.scope, reference, metrics) for metrics in all_metrics]
    pairs, axis = [metrics.pair for metrics in all_metrics], reference.axis
    conflict_count = reference.conflicts.n if reference.conflicts else 0
    note = (
        f"Left out: {format_quantity(conflict_count, 'open conflict')}." if conflict_count else ""
    )
    if not reference.supports_rates:
        table = Table(key, f"Against {reference.title}", rows, note)
        return Block(
            f"{axis}: counts".capitalize(),
            tables=[table],
            matrices=pairs,
            is_collapsed=is_collapsed,
        )
    note = (
        "Small figures are 95% intervals. Coverage is the share of the reference's verdicts."
        f" On all of those, always saying pass agrees {format_estimate(accuracy.baseline)} of the"
        f" time. {note}"
    )
    tables = [Table(key, f"Against {reference.title}", rows, note.strip(), METRIC_LABELS)]
    tables += [_build_tests_table(accuracy, f"{key}-tests")] if accuracy.ranked else []
    title = f"{axis}: {DETAILS_TITLE}" if axis else DETAILS_TITLE
    return Block(title.capitalize(), tables=tables, matrices=pairs, is_collapsed=is_collapsed)


def build_metrics_row(scope: Scope, reference: Reference, metrics: EvaluatorMetrics) -> Row:
    pair = metrics.pair
    row = {
        "Evaluator": cells.format_evaluator(scope, metrics.evaluator),
        "Compared": cells.format_count(pair.compared),
        "Coverage": cells.format_fraction(metrics.coverage),
        "Differ": cells.format_count(pair.differ),
        "Agreement": cells.format_rate(metrics.agreement),
        "κ": cells.format_coefficient(pair.figures.kappa),
        "AC1": cells.format_coefficient(pair.figures.ac1),
        "Caught": cells.format_count(pair.both_fail),
        "Missed": cells.format_count(metrics.missed),
        "Failure recall": cells.format_rate(metrics.recall),
        "Alarms that are real": cells.format_rate(metrics.precision),
    }
    if reference.supports_rates:
        return row
    return {heading: cell for heading, cell in row.items() if cell.episodes or not cell.is_number}


def _build_tests_table(accuracy: Accuracy, key: str) -> Table:
    leader, rows = accuracy.ranked[0].evaluator, []
    for name, difference in accuracy.over_baseline.items():
        row = {
            "Evaluator": cells.format_text(name),
            "Against always pass": cells.format_difference(difference),
            "p (always pass)": cells.format_p_value(difference),
        }
        if accuracy.behind_leader:
            from_leader = accuracy.behind_leader.get(name, Difference())
            row |= {
                f"Against {leader}": cells.format_difference(from_leader),
                "p (leader)": cells.format_p_value(from_leader),
            }
        rows.append(row)
    note = (
        "Differences in agreement, in points, on the episodes that both sides scored. The p-values"
        " are from sign-flip tests over tasks, with Holm's correction."
    )
    return Table(key, f"Paired tests against {accuracy.reference.title}", rows, note)


def build_consistency_section(report: Report, accuracy: Accuracy | None) -> Section | None:
    if accuracy is None:
        return None
    title = "Consistency and accuracy"
    consistencies = {row.evaluator: row.consistency for row in report.verdict_counts}
    points = [
        (x, row) for row in accuracy.ranked if (x := consistencies[row.evaluator]) is not None
    ]
    if not points:
        return None
    rows = [
        {
            "Evaluator": cells.format_text(row.evaluator),
            "Consistency": cells.format_fraction(consistency),
            "Agreement": cells.format_rate(row.agreement),
            "Differ": cells.format_count(row.pair.differ),
        }
        for consistency, row in points
    ]
    self_style = SeriesStyle("Agrees with itself", "var(--muted)", "diamond", UPPER)
    reference_style = SeriesStyle(f"With {accuracy.reference.title}", offset=LOWER)
    marks = [
        Point(row.evaluator, rate, row.pair.differ, "where it differs from the reference", style)
        for consistency, row in points
        for rate, style in ((Estimate(consistency), self_style), (row.agreement, reference_style))
    ]
    chart = build_interval_chart(title, {mark.row: mark.row for mark in marks}, [Panel("", marks)])
    intro = "An evaluator can repeat itself perfectly and still be wrong."
    block = Block(chart=chart, tables=[Table("consistency", title, rows)])
    return Section(title, intro, [block], is_half_width=True)
