"""A heat map of rates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from annotator.reports.charts.axes import (
    build_category_axis,
    build_column_axis,
    estimate_label_height,
    estimate_label_width,
    format_tooltip,
)
from annotator.reports.charts.chart import Chart
from annotator.reports.common.formatting import format_estimate, format_fraction
from annotator.reports.common.scope import EpisodeCount
from evaluation.stats.proportion import Estimate

CELL_HEIGHT, CELL_WIDTH = 30, 40
# Light enough for the page's own text colour to be legible on every cell.
DARKEST_COLOUR = "color-mix(in srgb, var(--accent) 42%, var(--surface))"


class HeatMapCell(NamedTuple):
    rate: Estimate
    episodes: EpisodeCount
    qualifier: str


def build_heat_map(
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: Mapping[tuple[str, str], HeatMapCell],
) -> Chart | None:
    defined = {position: cell for position, cell in cells.items() if cell.rate.value is not None}
    if not defined:
        return None
    grid = [[defined.get((row, column)) for column in columns] for row in rows]
    tooltips = {
        (row, column): format_tooltip(
            f"{row}, {column}: {format_estimate(cell.rate)}", cell.episodes, cell.qualifier
        )
        for (row, column), cell in defined.items()
    }
    trace = {
        "type": "heatmap",
        "z": [[cell and cell.rate.value for cell in line] for line in grid],
        "text": [
            [format_fraction(cell.rate.value) if cell else "" for cell in line] for line in grid
        ],
        "customdata": [[cell.episodes.url if cell else "" for cell in line] for line in grid],
        "hovertext": [[tooltips.get((row, column), "") for column in columns] for row in rows],
        "hoverinfo": "text",
        "hoverongaps": False,
        "texttemplate": "%{text}",
        "textfont": {"size": 13, "weight": 500, "color": "var(--text)"},
        "colorscale": [[0, "var(--sunken)"], [1, DARKEST_COLOUR]],
        "zmin": min(0.5, *(cell.rate.value or 0 for cell in defined.values())),
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "height": len(rows) * CELL_HEIGHT + estimate_label_height(columns) + 16,
        "minwidth": estimate_label_width(rows) + len(columns) * CELL_WIDTH,
        "xaxis": build_column_axis(columns)
        | {"autotickangles": [0, -35], "domain": [0, min(len(columns) / 4, 1)]},
        "yaxis": build_category_axis(rows),
    }
    return Chart(title, [trace], layout)
