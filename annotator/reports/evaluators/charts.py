"""The charts of the evaluators' pages."""

from annotator.reports.charts.chart import Chart
from annotator.reports.evaluators.comparison import CostEffectiveness
from annotator.scoring.models import Router

PERCENT_AXIS = {"tickformat": ".0%", "range": [-0.04, 1.08]}


def build_recall_cost_chart(results: list[CostEffectiveness]) -> Chart | None:
    """Return the chart of failure recall against cost. Unknown costs are omitted."""
    points: dict[tuple[float, float], list[str]] = {}
    for result in results:
        if result.usd_per_episode is not None and result.recall.value is not None:
            points.setdefault((result.usd_per_episode * 1000, result.recall.value), []).append(
                result.name
            )
    if not points:
        return None
    costs, recalls = zip(*points, strict=True)
    max_cost = max(costs) or 1
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": costs,
        "y": recalls,
        "text": [", ".join(names) for names in points.values()],
        "textposition": _choose_label_positions(list(points), max_cost),
        "marker": {"size": 10, "color": "var(--accent)"},
        "cliponaxis": False,
        "hovertemplate": "%{text}<br>%{y:.0%} for $%{x:,.2f}<extra></extra>",
    }
    cost_axis = {"tickprefix": "$", "range": [-0.12 * max_cost, 1.25 * max_cost]}
    layout = {
        "height": 360,
        "xaxis": {"title": {"text": "Cost of 1,000 episodes"}, **cost_axis},
        "yaxis": {"title": {"text": "Failure recall"}, **PERCENT_AXIS},
    }
    return Chart("Failure recall against cost", [trace], layout)


def _choose_label_positions(points: list[tuple[float, float]], max_cost: float) -> list[str]:
    """Return a label position for each point, alternating among neighbours to avoid overlap."""
    positions = ["middle right", "middle left", "top center", "bottom center"]

    def count_earlier_neighbours(index: int) -> int:
        cost, recall = points[index]
        return sum(
            abs(x - cost) < max_cost / 5 and abs(y - recall) < 0.05 for x, y in points[:index]
        )

    return [
        positions[count_earlier_neighbours(index) % len(positions)] for index in range(len(points))
    ]


def build_threshold_chart(router: Router, threshold: float) -> Chart:
    def build_trace(key: str, name: str, dash: str) -> dict[str, object]:
        return {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            "x": [point["threshold"] for point in router.curve],
            "y": [point[key] for point in router.curve],
            "line": {"dash": dash},
            "hovertemplate": "%{y:.0%}",
        }

    traces = [
        build_trace("escalation_rate", "Episodes escalated", "solid"),
        build_trace("miss_rate", "Failures missed", "dash"),
    ]
    threshold_line = {
        "type": "line",
        "x0": threshold,
        "x1": threshold,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
    }
    layout = {
        "hovermode": "x unified",
        "xaxis": {"title": {"text": f"Threshold (now {threshold:g})"}},
        "yaxis": PERCENT_AXIS,
        "shapes": [threshold_line | {"line": {"color": "var(--muted)", "width": 1, "dash": "dot"}}],
    }
    return Chart("Escalation rate and miss rate by threshold", traces, layout)
