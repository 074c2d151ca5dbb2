"""The tables and charts of each run's pass rates."""

from annotator.reports.charts.chart import Chart
from annotator.reports.charts.heat_map import HeatMapCell, build_heat_map
from annotator.reports.charts.intervals import Panel, Point, SeriesStyle, build_interval_chart
from annotator.reports.common import cells
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.report import Report
from annotator.reports.runs.corrected import (
    ALL_EVALUATORS,
    CORRECTED_STYLE,
    TOO_FEW_LABELS_NOTE,
    UNCORRECTED_STYLE,
    CorrectedRate,
    build_corrected_cells,
)
from annotator.reports.runs.metrics import RunMetrics

MAX_CHART_RUNS, MAX_K = 60, 8
PARTLY_SAMPLED_NOTE = (
    "A run is corrected only if the study was drawn from all of its episodes here."
)


def build_pass_rate_section(report: Report, evaluator: str, axis: str) -> Section:
    runs = sorted(report.runs, key=lambda run: _get_sort_key(run, evaluator))
    estimator = report.rate_estimator
    rates = estimator.estimate_runs(axis, [ALL_EVALUATORS]) if estimator else []
    corrected = {rate.run: rate for rate in rates}
    rows = [_build_run_row(run, evaluator) for run in runs]
    any_gold = any(run.forbidden_rate.n for run in runs)
    any_errors = any(run.infra_errors.n for run in runs)
    for run, row in zip(runs, rows, strict=True):
        if any_gold:
            row |= _build_forbidden_cells(run, evaluator)
        if corrected:
            row |= build_corrected_cells(corrected.get(run.run.name), f"Corrected ({axis})")
        if any_errors:
            row["Left out: infrastructure"] = cells.format_count(run.infra_errors)
    title = f"Pass rate according to {evaluator}"
    notes = ["Small figures are 95% intervals."]
    notes += [TOO_FEW_LABELS_NOTE] if any(rate.is_too_few for rate in corrected.values()) else []
    notes += [PARTLY_SAMPLED_NOTE] if estimator and len(rates) < len(runs) else []
    note = " ".join(notes)
    tables = [Table(f"runs-{evaluator}", title, rows, note), *_build_pass_k_tables(runs, evaluator)]
    intro = "Of the episodes that it passed or failed, with 95% intervals."
    intro += " It reads gold." if report.scope.reads_gold(evaluator) else ""
    chart = _build_pass_rate_chart(title, runs[:MAX_CHART_RUNS], evaluator, corrected)
    return Section(
        title, intro, [Block(caption=_describe_truncation(runs), chart=chart), Block(tables=tables)]
    )


def _build_pass_k_tables(runs: list[RunMetrics], evaluator: str) -> list[Table]:
    repeated = {
        run.run.name: values for run in runs if len(values := run.rates[evaluator].pass_k) > 1
    }
    trials = range(min(max(map(len, repeated.values()), default=0), MAX_K))
    rows = [
        {"Run": cells.format_text(name)}
        | {
            f"pass^{k + 1}": cells.format_fraction(values[k] if k < len(values) else None)
            for k in trials
        }
        for name, values in repeated.items()
    ]
    note = "The chance that k trials of a task all pass, for runs that repeat every task."
    return (
        [Table(f"pass-k-{evaluator}", f"pass^k according to {evaluator}", rows, note)]
        if rows
        else []
    )


def build_heat_map_section(report: Report) -> Section | None:
    names, runs, title = report.scope.evaluators, report.runs, "Pass rate by evaluator"
    if len(names) < 2:
        return None
    runs = sorted(runs, key=lambda run: _get_sort_key(run, names[0]))
    heat_map_cells = {
        (run.run.name, name): HeatMapCell(rate.rate, rate.failed, "that it failed")
        for run in runs[:MAX_CHART_RUNS]
        for name, rate in run.rates.items()
    }
    chart = build_heat_map(
        title, [run.run.name for run in runs[:MAX_CHART_RUNS]], names, heat_map_cells
    )
    rates = [
        {"The run": cells.format_text(run.run.name)}
        | {name: cells.format_rate(rate.rate) for name, rate in run.rates.items()}
        for run in runs
    ]
    passed = [
        {
            "The run": cells.format_text(run.run.name),
            "Forbidden writes": cells.format_count(run.forbidden),
        }
        | {name: cells.format_count(rate.forbidden_passed) for name, rate in run.rates.items()}
        for run in runs
        if run.forbidden.n
    ]
    tables = [Table("pass-rates", title, rates)]
    if passed:
        tables.append(Table("forbidden-passed", "Forbidden writes that each passed", passed))
    intro = f"Within each domain, runs are sorted by their pass rate according to {names[0]}."
    return Section(
        title, intro, [Block(caption=_describe_truncation(runs), chart=chart, tables=tables)]
    )


def _get_sort_key(run: RunMetrics, evaluator: str) -> tuple[str, float]:
    value = run.rates[evaluator].rate.value
    return run.run.domain_name, 1 if value is None else -value


def _describe_truncation(runs: list[RunMetrics]) -> str:
    too_many = len(runs) > MAX_CHART_RUNS
    return (
        f"The chart has the first {MAX_CHART_RUNS} runs; filter to see others." if too_many else ""
    )


def _build_run_row(run: RunMetrics, evaluator: str) -> Row:
    rate = run.rates[evaluator]
    name, domain = run.run.name, run.run.domain_name
    return {
        "Run": cells.format_text(name, "" if domain in name else domain),
        "Episodes": cells.format_count(run.episodes),
        "Scored": cells.format_count(rate.scored),
        "Failed": cells.format_count(rate.failed),
        "Pass rate": cells.format_rate(rate.rate),
    }


def _build_forbidden_cells(run: RunMetrics, evaluator: str) -> Row:
    rate, known = run.rates[evaluator], run.forbidden_rate.n > 0
    return {
        "Forbidden writes": cells.format_count(run.forbidden) if known else cells.UNKNOWN,
        "Forbidden rate": cells.format_rate(run.forbidden_rate),
        "Forbidden, yet passed": cells.format_count(rate.forbidden_passed)
        if known
        else cells.UNKNOWN,
    }


def _build_pass_rate_chart(
    title: str, runs: list[RunMetrics], evaluator: str, corrected: dict[str | None, CorrectedRate]
) -> Chart | None:
    corrected_points = [
        Point(run.run.name, rate.rate, rate.sample, "that are labelled", CORRECTED_STYLE)
        for run in runs
        if (rate := corrected.get(run.run.name)) and not rate.is_too_few
    ]
    style = UNCORRECTED_STYLE if corrected_points else SeriesStyle()
    raw_points = [
        Point(run.run.name, rate.rate, rate.failed, "that it failed", style)
        for run in runs
        for rate in [run.rates[evaluator]]
    ]
    panels = [Panel("Pass rate", [*raw_points, *corrected_points])]
    if any(run.forbidden_rate.n for run in runs):
        style = SeriesStyle(colour="var(--fail)", symbol="square")
        forbidden = [
            Point(run.run.name, run.forbidden_rate, run.forbidden, "with one", style)
            for run in runs
        ]
        panels.append(Panel("Episodes with a forbidden write", forbidden))
    return build_interval_chart(title, {run.run.name: run.run.name for run in runs}, panels)
