"""An evaluator's pass rate for each value of a metadata key."""

import numpy as np

from annotator.raters.facts import Integers
from annotator.raters.syntax import join_filters
from annotator.reports.charts.intervals import Panel, Point, build_interval_chart
from annotator.reports.common import cells
from annotator.reports.common.metadata_groups import group_by_metadata
from annotator.reports.common.scope import Scope
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.runs.metrics import NO_INFRA_ERROR_TERM, find_infra_errors
from evaluation.stats.codes import FAIL, PASS, get_decided_mask
from evaluation.stats.proportion import pass_rate

MAX_VALUES = 20


def build_metadata_rate_section(scope: Scope, evaluator: str, key: str) -> Section:
    """Return the pass rates of the MAX_VALUES most frequent values of `key`."""
    is_infra_error = find_infra_errors(scope.table) & scope.mask
    rows = np.flatnonzero(scope.mask & ~is_infra_error)
    groups = group_by_metadata(scope.table, key, rows)
    sizes = np.bincount(groups.codes)
    codes = np.argsort(-sizes, kind="stable")[: min(MAX_VALUES, np.count_nonzero(sizes))]
    exclusion = NO_INFRA_ERROR_TERM if is_infra_error.any() else ""
    table_rows, points, labels = [], [], {}
    for code in codes.tolist():
        name, term = groups.describe_group(code)
        group_rows = rows[groups.indexes[groups.codes == code]]
        row, point = _measure_group(scope, evaluator, group_rows, join_filters(term, exclusion))
        table_rows.append({"Value": cells.format_text(name)} | row)
        points.append(point)
        labels[point.row] = f"{name} (n = {point.rate.n:,})"
    title = f"Pass rate under {evaluator}, by {groups.filter_key}"
    intro = "Of the episodes that it passed or failed, with 95% intervals."
    if (value_count := np.count_nonzero(sizes)) > MAX_VALUES:
        intro += f" These are the {MAX_VALUES} most frequent of {value_count:,} values."
    if len(groups.codes) > len(rows):
        intro += " An episode with several values counts under each."
    chart = build_interval_chart(title, labels, [Panel("", points)])
    blocks = [Block(chart=chart, tables=[Table("by-metadata", title, table_rows)])]
    return Section(title, intro, blocks if table_rows else [])


def _measure_group(scope: Scope, evaluator: str, rows: Integers, where: str) -> tuple[Row, Point]:
    column = scope.table.get_column(evaluator).take(rows)
    rate = pass_rate(column, scope.build_subset(rows).clusters)
    scored = scope.count(get_decided_mask(column), where, scope.build_term(evaluator, PASS, FAIL))
    failed = scope.count(column == FAIL, where, scope.build_term(evaluator, FAIL))
    row = {
        "Episodes": cells.format_count(scope.count(len(rows), where)),
        "Scored": cells.format_count(scored),
        "Failed": cells.format_count(failed),
        "Pass rate": cells.format_rate(rate),
    }
    return row, Point(where, rate, failed, "that it failed")
