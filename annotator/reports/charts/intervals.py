"""Rates with their intervals: a row for each name, in one panel or several."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from annotator.reports.charts.axes import build_links
from annotator.reports.charts.chart import Chart, Json
from annotator.reports.charts.panels import PanelLayout, get_axis_ids
from annotator.reports.common.formatting import format_estimate, format_fraction
from annotator.reports.common.scope import EpisodeCount
from evaluation.stats.proportion import Estimate

UPPER, LOWER = -0.2, 0.2  # offsets, for two series in one row


class SeriesStyle(NamedTuple):
    name: str = ""  # in the legend, if any
    colour: str = "var(--accent)"
    symbol: str = "circle"
    offset: float = 0  # within the row
    has_guide: bool = False  # a line through the whole panel, to read the others against


class Point(NamedTuple):
    row: str
    rate: Estimate
    episodes: EpisodeCount
    qualifier: str
    style: SeriesStyle = SeriesStyle()


class Panel(NamedTuple):
    title: str
    points: Sequence[Point]


def build_interval_chart(title: str, rows: dict[str, str], panels: Sequence[Panel]) -> Chart | None:
    """Return the chart, or None if no point has a value. `rows` maps each row to its label."""
    panel_points = [
        [point for point in panel.points if point.rate.value is not None] for panel in panels
    ]
    if not any(panel_points):
        return None
    row_indexes = {row: index for index, row in enumerate(rows)}
    traces: list[Json] = []
    for panel, points in enumerate(panel_points):
        axes = dict(zip(["xaxis", "yaxis"], get_axis_ids(panel), strict=True))
        row_counts = Counter(point.row for point in points)
        for style in dict.fromkeys(point.style for point in points):
            members = [point for point in points if point.style == style]
            y_values = [
                row_indexes[p.row] + style.offset * (row_counts[p.row] > 1) for p in members
            ]
            traces += _build_traces(style, members, y_values, axes)
        traces += [] if points else [{"x": [], "y": [], "showlegend": False, **axes}]
    indexed_points = [
        (panel, point) for panel, points in enumerate(panel_points) for point in points
    ]
    layout = PanelLayout(
        titles=[panel.title for panel in panels],
        rows=list(rows.values()),
        rate_axis=_build_rate_axis([point.rate for _, point in indexed_points], len(panels)),
        guides=[
            _build_guide_line(point, panel, len(rows))
            for panel, point in indexed_points
            if point.style.has_guide
        ],
        has_legend=any(point.style.name for _, point in indexed_points),
        has_paired_rows=any(point.style.offset for _, point in indexed_points),
    )
    return Chart(title, traces, layout.build_wide_layout(), layout.build_narrow_layout())


def _build_rate_axis(rates: list[Estimate], panel_count: int) -> Json:
    """Return an axis from below the lowest bound to 100%, with a margin for the value labels."""
    lowest = min(rate.value or 0 if rate.low is None else rate.low for rate in rates)
    start, step = (0.4, 0.2) if lowest >= 0.4 else (0, 0.25)
    span = 1 - start
    return {
        "range": [start - 0.03 * span, 1 + (0.12 + 0.04 * panel_count) * span],
        "tickvals": [start + step * tick for tick in range(round(span / step) + 1)],
        "tickformat": ".0%",
        "tickangle": 0,
        "tickfont": {"color": "var(--muted)", "size": 11},
    }


def _build_traces(
    style: SeriesStyle, points: list[Point], y_values: list[float], axes: Json
) -> list[Json]:
    rates = [point.rate for point in points]
    shared = {"type": "scatter", "y": y_values, "cliponaxis": False, **axes}
    shared |= build_links(
        [(f"{p.row}: {format_estimate(p.rate)}", p.episodes, p.qualifier) for p in points]
    )
    # Hollow where there is no interval, which must not look like a narrow one.
    symbols = [style.symbol + ("-open" if rate.low is None else "") for rate in rates]
    markers = {
        "mode": "markers",
        "name": style.name,
        "showlegend": bool(style.name) and axes["xaxis"] == "x",
        "x": [rate.value for rate in rates],
        "marker": {"color": style.colour, "symbol": symbols, "size": 9},
        "error_x": {
            "array": [_get_error_length(rate, rate.high) for rate in rates],
            "arrayminus": [_get_error_length(rate, rate.low) for rate in rates],
            "color": style.colour,
            "thickness": 2,
            "width": 0,
        },
    }
    labels = {
        "mode": "markers+text",
        "marker": {"size": 14, "opacity": 0},  # keeps the text clear of a point at 100%
        "showlegend": False,
        "x": [1] * len(points),
        "text": [format_fraction(rate.value) for rate in rates],
        "textposition": "middle right",
        "textfont": {"color": style.colour, "weight": 500},
    }
    return [shared | markers, shared | labels]


def _get_error_length(rate: Estimate, bound: float | None) -> float:
    return 0 if bound is None or rate.value is None else abs(bound - rate.value)


def _build_guide_line(point: Point, panel: int, row_count: int) -> Json:
    x_axis, y_axis = get_axis_ids(panel)
    x, line = point.rate.value, {"color": point.style.colour, "width": 1, "dash": "4px,3px"}
    ends = {"xref": x_axis, "x0": x, "x1": x, "yref": y_axis, "y0": -1, "y1": row_count}
    return {"type": "line", "layer": "between", "line": line, **ends}


BASELINE_STYLE = SeriesStyle(colour="var(--muted)", symbol="diamond", has_guide=True)
