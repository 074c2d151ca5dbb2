"""The layout of an interval chart's panels: side by side, or stacked on a narrow screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from annotator.reports.charts.axes import build_category_axis
from annotator.reports.charts.chart import Json

ROW_HEIGHT, PANEL_WIDTH, PANEL_GAP = 27, 230, 0.035
NAME_HEIGHT, TITLE_HEIGHT, TICKS_HEIGHT, LEGEND_HEIGHT = 14, 28, 26, 32


def get_axis_ids(panel: int) -> tuple[str, str]:
    number = panel + 1 if panel else ""
    return f"x{number}", f"y{number}"


@dataclass(frozen=True)
class PanelLayout:
    titles: Sequence[str]
    rows: Sequence[str]
    rate_axis: Json
    guides: list[Json]
    has_legend: bool
    has_paired_rows: bool

    def build_wide_layout(self) -> Json:
        """Return a layout of panels side by side, with the row labels once, on the left."""
        count, label_axis = len(self.titles), build_category_axis(self.rows)
        layout = self._build_base_layout(len(self.rows) * self._row_height)
        layout["minwidth"] = 150 + PANEL_WIDTH * count
        layout["shapes"] += self._build_stripes("y", 0.5)
        width = (1 + PANEL_GAP) / count
        for panel in range(count):
            x_axis = {"domain": [panel * width, min((panel + 1) * width - PANEL_GAP, 1)]}
            layout |= self._build_axes(panel, x_axis, label_axis | {"visible": panel == 0})
        return layout

    def build_narrow_layout(self) -> Json:
        """Return a layout of stacked full-width panels, with each label above its row."""
        row_height = self._row_height + NAME_HEIGHT
        offset = NAME_HEIGHT / 2 / row_height
        label_axis = build_category_axis(self.rows) | {
            "tickvals": [row - 0.5 + 0.6 * offset for row in range(len(self.rows))],
            "range": [len(self.rows) - 0.5 - offset, -0.5 - offset],
            "ticklabelposition": "inside",
            "ticklabeloverflow": "allow",
            "tickfont": {"color": "var(--text)"},
        }
        height, spacing = len(self.rows) * row_height, TICKS_HEIGHT + TITLE_HEIGHT
        total_height = len(self.titles) * (height + spacing) - spacing
        layout = self._build_base_layout(total_height)
        for panel in range(len(self.titles)):
            top = 1 - panel * (height + spacing) / total_height
            y_axis = {"domain": [max(top - height / total_height, 0), top]}
            layout |= self._build_axes(panel, {}, label_axis | y_axis)
            layout["shapes"] += self._build_stripes(get_axis_ids(panel)[1], 0.5 + offset)
        return layout

    @property
    def _row_height(self) -> float:
        return ROW_HEIGHT * (1.35 if self.has_paired_rows else 1)

    def _build_base_layout(self, height: float) -> Json:
        top = TITLE_HEIGHT if any(self.titles) else 6
        bottom = TICKS_HEIGHT + LEGEND_HEIGHT * self.has_legend
        return {
            "height": int(height) + top + bottom,
            "margin": {"t": top, "b": bottom, "r": 14},
            "showlegend": self.has_legend,
            "legend": {"yref": "container", "y": 0, "xref": "container"},
            "annotations": [
                _build_title(title, index) for index, title in enumerate(self.titles) if title
            ],
            "shapes": list(self.guides),
        }

    def _build_axes(self, panel: int, x_axis: Json, y_axis: Json) -> Json:
        x, y = get_axis_ids(panel)
        return {
            x.replace("x", "xaxis"): self.rate_axis | x_axis | {"anchor": y},
            y.replace("y", "yaxis"): y_axis | {"anchor": x},
        }

    def _build_stripes(self, axis: str, offset: float) -> list[Json]:
        """Return alternating row backgrounds, which connect each label to its point."""
        stripe = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "yref": axis, "layer": "below"}
        stripe |= {"fillcolor": "var(--sunken)", "opacity": 0.6, "line": {"width": 0}}
        return [
            stripe | {"y0": row - offset, "y1": row - offset + 1}
            for row in range(0, len(self.rows), 2)
        ]


def _build_title(title: str, panel: int) -> Json:
    x, y = get_axis_ids(panel)
    position = {"xref": f"{x} domain", "x": 0, "xanchor": "left", "xshift": 4}
    position |= {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
    return {"text": title, "showarrow": False, "font": {"weight": 600}, "yshift": 4, **position}
