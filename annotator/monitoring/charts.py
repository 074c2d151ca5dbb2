"""The chart of a daily rate with its intervals, above bars of its episode counts."""

from annotator.monitoring.series import DailySeries, Period
from annotator.reports.charts.axes import build_links
from annotator.reports.charts.chart import Chart, Json
from annotator.reports.charts.time_series import (
    RATE_AXIS,
    TICK_FONT,
    RatePoint,
    build_day_axis,
    build_rate_trace,
)

DAY_MS = 86_400_000


def build_daily_chart(series: DailySeries, threshold: float | None = None) -> Chart | None:
    if not (days := series.days):
        return None
    good, bad = series.outcome_labels
    points = [RatePoint(day.last_day, day.rate, day.episodes) for day in days]
    traces = [
        build_rate_trace("Rate, with its 95% interval", points),
        _build_bar_trace(days, "bad", bad, "var(--fail)"),
        _build_bar_trace(days, "good", good, "var(--line-strong)"),
    ]
    layout: Json = {
        "height": 360,
        "barmode": "stack",
        "legend": {"traceorder": "normal"},
        "xaxis": build_day_axis([day.last_day for day in days]) | {"anchor": "y2"},
        "yaxis": RATE_AXIS | {"domain": [0.32, 1], "range": [-0.04, 1.04], "dtick": 0.25},
        "yaxis2": {"domain": [0, 0.24], "nticks": 3, "tickfont": TICK_FONT},
        "shapes": [] if threshold is None else [_build_threshold_line(threshold)],
    }
    return Chart(f"{series.measure.title}, by day", traces, layout)


def _build_bar_trace(days: list[Period], field_name: str, label: str, colour: str) -> Json:
    counts = [getattr(day, field_name) for day in days]
    return {
        "type": "bar",
        "name": f"Episodes that {label}",
        "yaxis": "y2",
        "x": [day.last_day for day in days],
        "y": [count.n for count in counts],
        "width": DAY_MS * 0.6,
        "marker": {"color": colour, "line": {"width": 0}},
        **build_links(
            [(d.last_day, n, f"that {label}") for d, n in zip(days, counts, strict=True)]
        ),
    }


def _build_threshold_line(threshold: float) -> Json:
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": threshold,
        "y1": threshold,
        "line": {"color": "var(--fail)", "width": 1, "dash": "4px,3px"},
        "name": "Threshold",
        "showlegend": True,
    }
