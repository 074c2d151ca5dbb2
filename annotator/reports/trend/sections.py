"""The trend's sentences, chart and table. They show failure rates."""

from collections.abc import Iterator

from msgspec import structs

from annotator.core.formatting import format_quantity
from annotator.labeling.models import Study
from annotator.reports.charts.chart import Chart
from annotator.reports.charts.time_series import (
    RATE_AXIS,
    RatePoint,
    build_day_axis,
    build_rate_trace,
)
from annotator.reports.common import cells
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.formatting import (
    format_estimate,
    format_points,
    format_points_interval,
)
from annotator.reports.common.sections import Block, Finding, Row, Section, Table, Tone
from annotator.reports.runs.corrected import describe_label_worth
from annotator.reports.trend.metrics import Trend, TrendPeriod
from evaluation.stats.corrected import MIN_LABELLED, generalize_rate
from evaluation.stats.difference import compare_unpaired
from evaluation.stats.proportion import Estimate

MAX_TICKS = 8
FULL_COVERAGE = 0.9  # below it, a note says how many episodes an evaluator's own rate covers


def to_failure_rate(pass_rate: Estimate) -> Estimate:
    value, low, high = (
        None if bound is None else 1 - bound
        for bound in (pass_rate.value, pass_rate.high, pass_rate.low)
    )
    return structs.replace(pass_rate, value=value, low=low, high=high)


def iter_trend_findings(trend: Trend) -> Iterator[Finding]:
    """Yield the latest failure rate, its change from the one before, and a later period's gap."""
    if not (trend.estimator and trend.periods):
        return
    *_, previous, latest = None, None, *(item for item in trend.periods if not item.is_too_few)
    if latest:
        rate = format_estimate(to_failure_rate(latest.rate))
        text = f"The true failure rate on {trend.axis} was {rate} {_name_period(trend, latest)}."
        detail = f"{describe_label_worth(latest.rate, latest.frame_size)}."
        if latest.frame_size < latest.episodes.n:
            detail += (
                f" They represent {latest.frame_size:,} of its"
                f" {format_quantity(latest.episodes.n)}."
            )
        yield Finding(text, latest.labelled, detail=detail, noun="labelled episode")
    if latest and previous:
        yield _compare_periods(trend, previous, latest)
    if (last := trend.periods[-1]) is not latest:
        text = f"There are too few labels {_name_period(trend, last)}."
        detail = (
            f"It has {last.labelled.n:,}. A reliable rate needs {MIN_LABELLED}, from every stratum"
            " of the sample."
        )
        yield Finding(text, None, "doubt", detail, page_url=trend.scope.build_url("studies"))


def _compare_periods(trend: Trend, previous: TrendPeriod, latest: TrendPeriod) -> Finding:
    change = compare_unpaired(
        *(
            to_failure_rate(generalize_rate(period.rate, period.frame_size))
            for period in (latest, previous)
        )
    )
    tone: Tone = "doubt"
    relation = "not clearly different from"
    if is_significant(change):
        is_worse = (change.value or 0) > 0
        tone = "bad" if is_worse else "good"
        relation = f"clearly {'worse' if is_worse else 'better'} than"
    text = (
        f"That is {relation} the {format_estimate(to_failure_rate(previous.rate))}"
        f" {_name_period(trend, previous)}."
    )
    detail = (
        f"The change is {format_points(change.value)} points ({format_points_interval(change)})."
    )
    return Finding(text, previous.labelled, tone, detail, noun="labelled episode")


def _name_period(trend: Trend, period: TrendPeriod) -> str:
    return f"{'in the week of' if trend.interval == Study.Interval.WEEK else 'on'} {period.start}"


def build_trend_section(trend: Trend, evaluator: str) -> Section | None:
    """Return the failure rate of each period, beside that which `evaluator` reports, if any."""
    if not trend.periods or not (trend.estimator or evaluator):
        return None
    raw_rates = [
        to_failure_rate(trend.compute_raw_rate(period, evaluator)) if evaluator else Estimate()
        for period in trend.periods
    ]
    title = f"Failure rate by {trend.interval}"
    intro = "Days are in UTC, and weeks start on Monday."
    if trend.estimator:
        intro = (
            f"The true rate is the share that people would fail on {trend.axis}, estimated from"
            f" their labels and all evaluators' verdicts. {intro}"
        )
    rows = [
        _build_row(trend, period, evaluator, raw_rate)
        for period, raw_rate in zip(trend.periods, raw_rates, strict=True)
    ]
    remarks = [
        "; ".join(_iter_limits(trend, period, evaluator, raw_rate))
        for period, raw_rate in zip(trend.periods, raw_rates, strict=True)
    ]
    if any(remarks):
        for row, remark in zip(rows, remarks, strict=True):
            row["Note"] = cells.format_text(remark)
    note = "Small figures are 95% intervals."
    table = Table(f"trend-{trend.axis or evaluator}", title, rows[::-1], note)
    chart = _build_chart(title, trend, evaluator, raw_rates)
    return Section(title, intro, [Block(chart=chart), Block(tables=[table])])


def _build_row(trend: Trend, period: TrendPeriod, evaluator: str, raw_rate: Estimate) -> Row:
    heading = "Week of" if trend.interval == Study.Interval.WEEK else "Day"
    row = {
        heading: cells.format_text(period.start.isoformat()),
        "Episodes": cells.format_count(period.episodes),
    }
    if trend.estimator:
        row["Labelled"] = cells.format_count(period.labelled)
        row["True failure rate"] = cells.format_rate(to_failure_rate(period.rate))
    if evaluator:
        row[f"Failed by {evaluator}"] = cells.format_rate(raw_rate)
    return row


def _iter_limits(
    trend: Trend, period: TrendPeriod, evaluator: str, raw_rate: Estimate
) -> Iterator[str]:
    if trend.estimator and period.is_too_few:
        yield "few labels" if period.labelled.n else "no labels"
    if 0 < period.frame_size < period.episodes.n:
        yield f"the labels represent {format_quantity(period.frame_size)}"
    if 0 < raw_rate.n < FULL_COVERAGE * period.episodes.n:
        yield f"{evaluator} passed or failed only {raw_rate.n:,}"


def _build_chart(title: str, trend: Trend, evaluator: str, raw_rates: list[Estimate]) -> Chart:
    days = [period.start.isoformat() for period in trend.periods]
    traces = []
    if trend.estimator:
        points = [
            RatePoint(day, to_failure_rate(period.rate), period.labelled, period.is_too_few)
            for day, period in zip(days, trend.periods, strict=True)
        ]
        name = f"True rate, with its 95% interval (hollow: under {MIN_LABELLED} labels)"
        traces.append(build_rate_trace(name, points, "that are labelled"))
    if evaluator:
        points = [
            RatePoint(day, Estimate(rate.value), period.episodes)
            for day, period, rate in zip(days, trend.periods, raw_rates, strict=True)
        ]
        trace = build_rate_trace(f"Failed by {evaluator}", points, colour="var(--muted)")
        trace["line"]["dash"], trace["marker"]["symbol"] = "dot", "diamond"
        traces.insert(0, trace)
    rate_axis = RATE_AXIS | {"rangemode": "tozero"}
    day_axis = build_day_axis(days) | ({"tickvals": days} if len(days) <= MAX_TICKS else {})
    return Chart(title, traces, {"height": 280, "xaxis": day_axis, "yaxis": rate_axis})
