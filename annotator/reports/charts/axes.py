"""Shared chart helpers: category axes, label sizes, and points that link to episodes."""

from collections.abc import Sequence

from annotator.core.formatting import format_quantity
from annotator.reports.charts.chart import Json
from annotator.reports.common.scope import EpisodeCount

MAX_LABEL_LENGTH, MAX_ROTATED_LENGTH = 40, 24


def truncate_label(label: str, limit: int) -> str:
    """Truncate `label` in the middle, since similar names tend to differ at the end."""
    keep = (limit - 1) // 2
    return label if len(label) <= limit else f"{label[:keep]}…{label[-keep:]}"


def build_category_axis(labels: Sequence[str], limit: int = MAX_LABEL_LENGTH) -> Json:
    """Return an axis of `labels` by index, since Plotly would parse 2026-01 as a date."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [truncate_label(label, limit) for label in labels],
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "ticks": "",
        "ticklabelstandoff": 6,
    }


def build_column_axis(labels: Sequence[str]) -> Json:
    return build_category_axis(labels, MAX_ROTATED_LENGTH) | {"range": [-0.5, len(labels) - 0.5]}


def estimate_label_height(labels: Sequence[str]) -> int:
    return min(max(map(len, labels)), MAX_ROTATED_LENGTH) * 4 + 16


def estimate_label_width(labels: Sequence[str]) -> int:
    """Return the approximate width of a category axis, in pixels."""
    return round(min(max(map(len, labels)), MAX_LABEL_LENGTH) * 6.5) + 24


def format_tooltip(text: str, episodes: EpisodeCount, qualifier: str = "") -> str:
    prefix = "Click for " if episodes.url else ""
    return f"{text}\n{prefix}{format_quantity(episodes.n)} {qualifier}".rstrip()


def build_links(points: Sequence[tuple[str, EpisodeCount, str]]) -> Json:
    """Return a trace's tooltips and URLs from each point's text, episodes and episode qualifier."""
    return {
        "hoverinfo": "text",
        "hovertext": [format_tooltip(*point) for point in points],
        "customdata": [episodes.url for _, episodes, _ in points],
    }
