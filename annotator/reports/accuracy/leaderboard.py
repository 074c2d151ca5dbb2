"""The leaderboard: a row for each evaluator, against one reference on one axis."""

from annotator.core.formatting import format_quantity
from annotator.reports.accuracy.metrics import Accuracy, EvaluatorMetrics
from annotator.reports.common import cells
from annotator.reports.common.cells import Bar, Cell
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.formatting import format_fraction, join_names
from annotator.reports.common.references import get_basis_notes
from annotator.reports.common.scope import is_answered
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.evaluators.costs import compute_mean_cost, is_local
from annotator.scoring.spending import format_usd
from evaluation.stats.codes import FAIL, PASS, UNSURE, get_decided_mask
from evaluation.stats.difference import Difference

NEEDS_GOLD_TEXTS = {True: "yes", False: "no", None: "unknown"}
COST, NEEDS_GOLD = "Cost per episode", "Needs gold"


def build_leaderboard_section(accuracy: Accuracy) -> Section | None:
    scope, reference = accuracy.scope, accuracy.reference
    if not (shown := accuracy.compared):
        return None
    names = [metrics.evaluator for metrics in shown]
    has_costs = not all(is_local(scope.table, scope.get_version(name)) for name in names)
    has_gold = any(map(scope.reads_gold, names))
    build_cells = _build_rate_cells if reference.supports_rates else _build_count_cells
    rows = []
    for metrics in shown:
        row = {"Evaluator": _build_name_cell(accuracy, metrics), **build_cells(accuracy, metrics)}
        if has_costs:
            row[COST] = _build_cost_cell(accuracy, metrics)
        if has_gold:
            row[NEEDS_GOLD] = cells.format_text(
                NEEDS_GOLD_TEXTS[scope.reads_gold(metrics.evaluator)]
            )
        rows.append(row)
    title = f"Evaluators against {reference.title}"
    weighting_note, warning = get_basis_notes(reference)
    note = " ".join(
        filter(None, [_define_columns(accuracy), weighting_note, _list_absent(accuracy)])
    )
    table = Table(f"leaderboard-{reference.axis or 'reference'}", title, rows, note)
    if not reference.axis:
        warning = f"{reference.name} is the reference, not the truth: either side may be wrong."
    return Section(title, warning, [Block(tables=[table])])


def _build_name_cell(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Cell:
    scope, name = accuracy.scope, metrics.evaluator
    remark = f"only {format_quantity(metrics.pair.compared.n)}" if metrics.is_partial else ""
    if metrics.tuned_count and not remark:
        remark = f"without {format_quantity(metrics.tuned_count, 'label')} that tuned it"
    version, axis = scope.get_version(name), accuracy.reference.axis
    if axis and not version.applies_to_axis(axis):
        remark = "; ".join(filter(None, [remark, f"judges {version.spec['axis']}"]))
    url = scope.build_url("evaluator", args=[version.evaluator_id])
    return cells.format_text(name, remark)._replace(url=url, is_flagged=metrics.is_partial)


def _build_rate_cells(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Row:
    pair = metrics.pair
    agreement = cells.format_rate(metrics.agreement)
    if metrics.agreement.value is not None:
        agreement = agreement._replace(bar=Bar(metrics.agreement.value, metrics.baseline.value))
    return {
        "Agreement": cells.add_link(
            agreement, (pair.differ, "where they differ"), (pair.compared, "where they agree")
        ),
        "Failure recall": cells.add_link(
            cells.format_rate(metrics.recall),
            (metrics.missed, "with a failure that it missed"),
            (pair.both_fail, "with a failure that it caught"),
        ),
        "False alarms": cells.add_link(
            cells.format_rate(metrics.false_alarms),
            (pair.second_only, "with a false alarm"),
            (pair.both_pass, "that both passed"),
        ),
        "Coverage": _build_coverage_cell(metrics),
        "Gain over always-pass": _build_gain_cell(accuracy, metrics),
    }


def _build_count_cells(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Row:
    return {
        "Disagreements": cells.format_count(metrics.pair.differ),
        "Failures caught": cells.format_count(metrics.pair.both_fail),
        "Failures missed": cells.format_count(metrics.missed),
        "False alarms": cells.format_count(metrics.pair.second_only),
        "Coverage": _build_coverage_cell(metrics),
    }


def _build_coverage_cell(metrics: EvaluatorMetrics) -> Cell:
    return cells.add_link(
        cells.format_fraction(metrics.coverage), (metrics.pair.compared, "that both scored")
    )


def _build_gain_cell(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Cell:
    pair = metrics.pair
    scope, _ = accuracy.scope.exclude_tuned(pair.first, pair.second)
    difference = accuracy.over_baseline.get(metrics.evaluator, Difference())
    failed = scope.count(
        pair.second_only.n + pair.both_fail.n,
        scope.build_term(pair.first, FAIL),
        scope.build_term(pair.second, PASS, FAIL),
    )
    cell = cells.format_difference(difference)._replace(
        annotation=f"vs {format_fraction(metrics.baseline.value)}",
        is_emphasized=is_significant(difference),
    )
    return cells.add_link(cell, (failed, "that it failed"), (pair.compared, "that it passed"))


def _build_cost_cell(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Cell:
    """Return the mean cost on the episodes that it answered and the reference passed or failed."""
    scope, reference, name = accuracy.scope, accuracy.reference, metrics.evaluator
    version = scope.get_version(name)
    if is_local(scope.table, version):
        return Cell("free", {"": 0})
    answered = is_answered(accuracy.columns[name]) & get_decided_mask(reference.verdicts)
    usd = compute_mean_cost(scope.table, [version], reference.subset, answered)
    if usd is None:
        return Cell("unknown", {"": None})
    episodes = scope.count(
        answered,
        scope.build_term(name, PASS, FAIL, UNSURE),
        scope.build_term(reference.rater, PASS, FAIL),
    )
    return cells.add_link(Cell(format_usd(usd), {"": usd}), (episodes, "that it answered"))


def _define_columns(accuracy: Accuracy) -> str:
    reference = accuracy.reference
    coverage = (
        f"Coverage: the share of the {format_quantity(reference.judged.n)} with a verdict from"
        f" {reference.name} that it passed or failed."
    )
    if not reference.supports_rates:
        return coverage
    has_partial = any(row.is_partial for row in accuracy.ranked)
    ranking = " Those under 50% are ranked last." if has_partial else ""
    return (
        "Failure recall: the share of failures that it caught. False alarms: the share of passes"
        f" that it failed. {coverage}{ranking} Gain: points of agreement over always saying pass"
        " (the tick on the bar) on the same episodes, in bold if statistically significant. Ranges"
        " are 95% intervals."
    )


def _list_absent(accuracy: Accuracy) -> str:
    names = [metrics.evaluator for metrics in accuracy.metrics if not metrics.pair.compared.n]
    return f"No pass or fail on these episodes: {join_names(names, 8)}." if names else ""
