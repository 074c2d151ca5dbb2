"""The sentences, chart and tables about a failure mode."""

from collections.abc import Iterator, Sequence

from annotator.core.formatting import format_quantity
from annotator.modes.ranking import CountBasis, ModeMetrics, ModeRanking
from annotator.reports.charts.chart import Chart
from annotator.reports.charts.time_series import (
    RATE_AXIS,
    RatePoint,
    build_day_axis,
    build_rate_trace,
)
from annotator.reports.common import cells, formatting
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.sections import Block, Finding, Section, Table, Tone


def format_share(metrics: ModeMetrics) -> str:
    """Return the share of episodes, with its interval if it is estimated from a sample."""
    if metrics.basis is CountBasis.WEIGHTED:
        return formatting.format_estimate(metrics.share)
    return formatting.format_fraction(metrics.share.value)


def iter_basis_notes(ranking: ModeRanking, modes: Sequence[ModeMetrics]) -> Iterator[str]:
    """Yield a sentence for each way in which the counts of `modes` are not plain counts."""
    bases = {metrics.basis for metrics in modes}
    if CountBasis.WEIGHTED in bases:
        weights = ranking.label_weights[0]
        yield (
            f"Weighted counts are estimates for {format_quantity(round(weights.sum()))}, from the"
            f" {(weights > 0).sum():,} that were sampled and labelled."
        )
    if CountBasis.UNWEIGHTED in bases:
        yield (
            "A count that is not weighted covers only the episodes that were labelled, judged or"
            " read, so the true count may be much higher."
        )
    if any(metrics.model_assigned.n for metrics in modes):
        described, read = (int(mask.sum()) for mask in ranking.model_coverage)
        yield (
            f"A model has read {read:,} of the {format_quantity(described)} with a"
            f" reason or a note."
        )


def iter_mode_findings(metrics: ModeMetrics) -> Iterator[Finding]:
    text = f"It was found in {format_quantity(metrics.episodes.n)}"
    if metrics.basis is CountBasis.WEIGHTED:
        text += (
            f". Weighted, that is about {metrics.estimated_count:,}, or {format_share(metrics)}."
        )
    elif metrics.basis is CountBasis.COUNTED and metrics.episodes.n:
        text += f", which is {format_share(metrics)} of those checked for it."
    else:
        text += "."
    notes = " ".join(iter_basis_notes(metrics.ranking, [metrics]))
    yield Finding(text, metrics.episodes, detail=notes)
    if (assigned := metrics.model_assigned).n:
        yield Finding(f"A model assigned {assigned.n:,} of them.", assigned, "doubt")
    if metrics.episodes.n and (change := metrics.change).low is not None:
        tone: Tone = "plain"
        verb = "didn't clearly change"
        if is_significant(change):
            tone, verb = ("bad", "rose") if (change.value or 0) > 0 else ("good", "fell")
        interval = metrics.ranking.trend.interval
        detail = (
            f"The change is {formatting.format_points(change.value)} points"
            f" ({formatting.format_points_interval(change)})."
        )
        yield Finding(f"Its share {verb} in the latest {interval} with data.", None, tone, detail)


def build_trend_section(metrics: ModeMetrics) -> Section | None:
    points = [
        RatePoint(
            period.start.isoformat(),
            metrics.estimate_share(period.rows),
            metrics.count_period(period),
        )
        for period, share in metrics.period_shares
        if share.value is not None
    ]
    if len(points) < 2 or not metrics.episodes.n:
        return None
    title = f"Share of episodes by {metrics.ranking.trend.interval}"
    rows = [
        {
            "Start": cells.format_text(point.day),
            "Found in": cells.format_count(point.episodes),
            "Share": cells.format_rate(point.rate),
        }
        for point in reversed(points)
    ]
    layout = {
        "height": 220,
        "showlegend": False,
        "xaxis": build_day_axis([point.day for point in points]),
        "yaxis": RATE_AXIS | {"rangemode": "tozero"},
    }
    chart = Chart(title, [build_rate_trace("Share", points)], layout)
    intro = "With 95% intervals."
    if metrics.basis is CountBasis.UNWEIGHTED:
        intro += " The shares are not weighted: they describe only the episodes that were checked."
    return Section(title, intro, [Block(chart=chart, tables=[Table("mode-trend", title, rows)])])


def build_tools_section(metrics: ModeMetrics) -> Section | None:
    rows = [
        {"Tool": cells.format_text(tool), "Episodes": cells.format_count(episodes)}
        for tool, episodes in metrics.tools
    ]
    table = Table("mode-tools", "Tools at fault", rows, "Counts are not weighted.")
    return Section(table.title, "", [Block(tables=[table])], is_half_width=True) if rows else None


def build_misses_section(metrics: ModeMetrics) -> Section | None:
    misses = [metrics.count_misses(name) for name in metrics.scope.evaluators]
    rows = [
        {
            "Evaluator": cells.format_text(item.evaluator),
            "Scored": cells.format_count(item.scored),
            "Missed": cells.format_count(item.missed),
            "Miss rate": cells.format_fraction(item.missed.n / item.scored.n),
        }
        for item in sorted(misses, key=lambda item: -item.missed.n / max(item.scored.n, 1))
        if item.scored.n
    ]
    note = "Missed: the verdict is pass or unsure. Counts are not weighted."
    table = Table("mode-misses", "Which evaluators miss it", rows, note)
    return Section(table.title, "", [Block(tables=[table])], is_half_width=True) if rows else None
