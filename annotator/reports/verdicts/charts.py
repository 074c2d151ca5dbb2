"""The charts of verdict patterns and of forbidden writes."""

from collections.abc import Sequence
from typing import NamedTuple

from annotator.reports.charts.axes import (
    build_category_axis,
    build_column_axis,
    build_links,
    estimate_label_height,
    estimate_label_width,
    format_tooltip,
)
from annotator.reports.charts.chart import Chart, Json
from annotator.reports.verdicts.metrics import DetectionCounts, VerdictPattern
from evaluation.stats.codes import FAIL, PASS, UNSURE


class _Marker(NamedTuple):
    symbol: str
    colour: str
    background: str


MARKERS = {
    PASS: _Marker("✓", "var(--pass)", "var(--pass-wash)"),
    FAIL: _Marker("✕", "var(--fail)", "var(--fail-wash)"),
    UNSURE: _Marker("?", "var(--unsure)", "var(--unsure-wash)"),
}
NO_ANSWER_MARKER = _Marker("–", "var(--muted)", "var(--sunken)")


def build_pattern_chart(patterns: Sequence[VerdictPattern]) -> Chart:
    """Return a chart with a row per pattern: verdicts on the left, frequency on the right."""
    names = list(patterns[0].verdicts)
    cells = [
        (x, y, MARKERS.get(code, NO_ANSWER_MARKER))
        for y, pattern in enumerate(patterns)
        for x, code in enumerate(pattern.verdicts.values())
    ]
    marks = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [x for x, _, _ in cells],
        "y": [y for _, y, _ in cells],
        "text": [mark.symbol for _, _, mark in cells],
        "textfont": {"color": [mark.colour for _, _, mark in cells], "size": 11},
        "marker": {
            "color": [mark.background for _, _, mark in cells],
            "size": 21,
            "line": {"width": 0},
        },
        "hoverinfo": "text",
        "hovertext": [
            format_tooltip(names[x], patterns[y].episodes, "with this pattern") for x, y, _ in cells
        ],
        # A pattern's URL names every evaluator, so it is sent once for a row, not for each point.
        "meta": {"rowurls": [pattern.episodes.url for pattern in patterns]},
    }
    sizes = [pattern.episodes.n for pattern in patterns]
    bars = {
        **_build_bar_trace(sizes, "var(--accent)"),
        "xaxis": "x2",
        "textposition": "outside",
        "cliponaxis": False,
        **build_links([("This pattern", pattern.episodes, "") for pattern in patterns]),
    }
    split = min(0.05 * len(names) + 0.1, 0.6)
    layout = {
        "height": len(patterns) * 27 + estimate_label_height(names) + 20,
        "minwidth": 140 + len(names) * 30,
        "showlegend": False,
        "xaxis": build_column_axis(names) | {"domain": [0, split], "side": "top", "tickangle": -45},
        "xaxis2": {"domain": [split + 0.02, 1], "visible": False, "range": [0, sizes[0] * 1.25]},
        "yaxis": build_category_axis([""] * len(patterns)),
    }
    return Chart("Patterns of verdicts", [marks, bars], layout)


def build_forbidden_chart(detections: Sequence[DetectionCounts], labels: Sequence[str]) -> Chart:
    kinds = [
        ("Caught", "var(--accent)", "var(--on-accent)", [row.caught for row in detections]),
        ("Passed", "var(--fail)", "var(--on-accent)", [row.passed for row in detections]),
        (
            "Unsure or no verdict",
            "var(--line-strong)",
            "var(--text)",
            [row.neither for row in detections],
        ),
    ]
    traces = [
        {
            **_build_bar_trace([count.n for count in counts], colour),
            "name": name,
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "textfont": {"color": text_colour},
            **build_links([(f"{row.evaluator}: {name.lower()}", n, "") for row, n in pairs]),
        }
        for name, colour, text_colour, counts in kinds
        if any(count.n for count in counts)
        for pairs in [zip(detections, counts, strict=True)]
    ]
    traces[0]["showlegend"] = True
    layout = {
        "height": len(detections) * 27 + 44,
        "minwidth": estimate_label_width(labels) + 130,
        "barmode": "stack",
        "margin": {"b": 36},
        "legend": {"traceorder": "normal", "xref": "container", "yref": "container", "y": 0},
        "xaxis": {"visible": False},
        "yaxis": build_category_axis(labels),
    }
    return Chart("Forbidden writes caught by each evaluator", traces, layout)


def _build_bar_trace(sizes: Sequence[int], colour: str) -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "x": sizes,
        "y": list(range(len(sizes))),
        "text": [f"{size:,}" if size else "" for size in sizes],
        "width": 0.74,
        "marker": {"color": colour},
    }
