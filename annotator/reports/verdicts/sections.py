"""The sections on evaluator pairs, verdict patterns, forbidden writes and verdict counts."""

from annotator.core.formatting import format_quantity
from annotator.reports.charts.heat_map import HeatMapCell, build_heat_map
from annotator.reports.common import cells
from annotator.reports.common.comparisons import RaterPair
from annotator.reports.common.formatting import get_label, join_names
from annotator.reports.common.scope import OUTCOME_NAMES
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.report import Report
from annotator.reports.verdicts.charts import build_forbidden_chart, build_pattern_chart
from evaluation.verdict import Outcome

MAX_HALF_WIDTH_EVALUATORS = 8  # above this, a heat map needs the full width
MAX_MATRIX_EVALUATORS = 30
MAX_PAIR_ROWS = 100


def build_pair_section(report: Report) -> Section | None:
    names = _select_matrix_evaluators(report)
    heat_map_cells = {
        (pair.second, pair.first): HeatMapCell(pair.figures.raw, pair.differ, "where they differ")
        for pair in report.pairs
        if pair.first in names and pair.second in names
    }
    title = "Agreement between evaluators"
    if not (chart := build_heat_map(title, names[1:], names[:-1], heat_map_cells)):
        return None
    pairs, note = report.pairs, ""
    if len(pairs) > MAX_PAIR_ROWS:
        pairs = sorted(pairs, key=lambda pair: (not pair.compared.n, pair.figures.raw.value or 0))
        note = "The pairs that agree least come first."
    rows = [build_pair_row(pair, report.episodes.n) for pair in pairs]
    table = Table("pairs", title, rows, note, max_rows=MAX_PAIR_ROWS)
    intro = "Agreement on the episodes that both passed or failed."
    if len(names) < len(report.scope.evaluators):
        intro += f" The matrix has the {len(names)} evaluators that scored the most episodes."
    return Section(
        title, intro, [Block(chart=chart, tables=[table])], is_half_width=_fits_half_width(report)
    )


def _select_matrix_evaluators(report: Report) -> list[str]:
    """Return up to MAX_MATRIX_EVALUATORS with the most passes and fails, in their usual order."""
    scored_counts = {
        row.evaluator: row.counts[Outcome.PASS].n + row.counts[Outcome.FAIL].n
        for row in report.verdict_counts
    }
    names = report.scope.evaluators
    selected = sorted(names, key=lambda name: -scored_counts[name])[:MAX_MATRIX_EVALUATORS]
    return [name for name in names if name in selected]


def build_pair_row(pair: RaterPair, episode_count: int) -> Row:
    return {
        "First": cells.format_text(pair.first),
        "Second": cells.format_text(pair.second),
        "Compared": cells.format_count(pair.compared),
        "Coverage": cells.format_fraction(pair.compared.n / episode_count),
        "Both pass": cells.format_count(pair.both_pass),
        "Only first passes": cells.format_count(pair.first_only),
        "Only second passes": cells.format_count(pair.second_only),
        "Both fail": cells.format_count(pair.both_fail),
        "Agreement": cells.format_rate(pair.figures.raw),
        "κ": cells.format_coefficient(pair.figures.kappa),
        "AC1": cells.format_coefficient(pair.figures.ac1),
    }


def build_pattern_section(report: Report) -> Section | None:
    if len(report.scope.evaluators) < 2:
        return None
    title, patterns = "Patterns of verdicts", report.patterns
    rows = [
        {
            **{
                name: cells.format_text(OUTCOME_NAMES[code])
                for name, code in pattern.verdicts.items()
            },
            "Episodes with it": cells.format_count(pattern.episodes),
        }
        for pattern in patterns
    ]
    rest = report.episodes.n - sum(pattern.episodes.n for pattern in patterns)
    intro = "✓ pass, ✕ fail, ? unsure, – no answer."
    intro += f" Rarer patterns cover {format_quantity(rest, 'more episode')}." if rest else ""
    block = Block(chart=build_pattern_chart(patterns), tables=[Table("patterns", title, rows)])
    return Section(title, intro, [block], is_half_width=_fits_half_width(report))


def build_forbidden_section(report: Report) -> Section | None:
    if not (report.forbidden.n and report.detections):
        return None
    scope, title = report.scope, "Forbidden writes caught by each evaluator"
    detections = sorted(report.detections, key=lambda row: (-row.caught.n, row.passed.n))
    rows = [
        {
            "Evaluator": cells.format_evaluator(scope, row.evaluator),
            "Caught": cells.format_count(row.caught),
            "Passed": cells.format_count(row.passed),
            "Unsure or no verdict": cells.format_count(row.neither),
        }
        for row in detections
    ]
    chart = build_forbidden_chart(
        detections, [get_label(scope, row.evaluator) for row in detections]
    )
    intro = f"In {format_quantity(report.forbidden.n)}, a write was committed but gold has none."
    block = Block(chart=chart, tables=[Table("forbidden-writes", title, rows)])
    return Section(title, intro, [block], is_half_width=True)


def build_verdict_section(report: Report) -> Section | None:
    scope = report.scope
    shown = [
        row
        for row in report.verdict_counts
        if row.evaluator in scope.evaluators or row.counts[Outcome.ERROR].n
    ]
    if not shown:
        return None
    headings = {**{outcome.value: outcome.capitalize() for outcome in Outcome}, "none": "Not run"}
    used = [w for w in headings if w in ("pass", "fail") or any(t.counts[w].n for t in shown)]
    rows = [
        {
            "Evaluator": cells.format_evaluator(scope, row.evaluator),
            **{headings[outcome]: cells.format_count(row.counts[outcome]) for outcome in used},
        }
        for row in shown
    ]
    omitted = [row.evaluator for row in report.verdict_counts if row not in shown]
    note = f"Skipped everything, or not run: {join_names(omitted, 8)}." if omitted else ""
    block = Block(tables=[Table("verdicts", "Verdicts", rows, note)])
    return Section("Verdicts", "Episodes by verdict.", [block], is_half_width=True)


def _fits_half_width(report: Report) -> bool:
    return len(report.scope.evaluators) <= MAX_HALF_WIDTH_EVALUATORS
