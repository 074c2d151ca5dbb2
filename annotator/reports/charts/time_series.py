"""The parts of a chart of rates by date."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from annotator.reports.charts.axes import build_links
from annotator.reports.charts.chart import Json
from annotator.reports.common.formatting import format_estimate
from annotator.reports.common.scope import EpisodeCount
from evaluation.stats.proportion import Estimate

MIN_AXIS_DAYS, DENSE_POINT_COUNT = 10, 90
TICK_FONT = {"color": "var(--muted)", "size": 11}
RATE_AXIS: Json = {"tickformat": ".0%", "tickfont": TICK_FONT}


class RatePoint(NamedTuple):
    day: str
    rate: Estimate
    episodes: EpisodeCount
    is_hollow: bool = False


def build_rate_trace(
    name: str, points: Sequence[RatePoint], qualifier: str = "", colour: str = "var(--accent)"
) -> Json:
    """Return a line with error bars. `qualifier` describes the episodes that a point opens."""

    def get_error_length(bound: float | None, value: float | None) -> float:
        return 0 if bound is None or value is None else abs(bound - value)

    rates, is_dense = [point.rate for point in points], len(points) > DENSE_POINT_COUNT
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "cliponaxis": False,
        "name": name,
        "x": [point.day for point in points],
        "y": [rate.value for rate in rates],
        "line": {"color": colour, "width": 1},
        "marker": {
            "color": colour,
            "size": 4 if is_dense else 8,
            "symbol": ["circle-open" if point.is_hollow else "circle" for point in points],
        },
        "error_y": {
            "array": [get_error_length(rate.high, rate.value) for rate in rates],
            "arrayminus": [get_error_length(rate.low, rate.value) for rate in rates],
            "color": colour,
            "thickness": 0.5 if is_dense else 1.5,
            "width": 0,
        },
        **build_links(
            [(f"{p.day}: {format_estimate(p.rate)}", p.episodes, qualifier) for p in points]
        ),
    }


def build_day_axis(days: Sequence[str]) -> Json:
    """Return a date axis that is wide enough for its ticks to fall on whole days."""
    first, last = (date.fromisoformat(days[end]).toordinal() for end in (0, -1))
    start = date.fromordinal(max(min(first - 1, last - MIN_AXIS_DAYS), 1))
    return {
        "type": "date",
        "range": [f"{start} 12:00", f"{days[-1]} 12:00"],
        "tickformat": "%-d %b\n%Y",
        "tickangle": 0,
        "showgrid": False,
    }
