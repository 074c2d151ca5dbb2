"""A chart for `{% include "charts/chart.html" with chart=chart %}`.

The page also needs `{% include "charts/head.html" %}` in its head. In traces and layout:

- a colour is a token of the stylesheet, such as "var(--accent)";
- text is plain, and is escaped when it is drawn; a newline breaks the line;
- a trace's `customdata` holds the URL that each of its points opens;
- below the layout's `minwidth`, the chart uses its narrow layout, or else scrolls.
"""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str  # names it to screen readers, and names the saved file
    traces: list[Json]
    layout: Json = field(default_factory=dict)
    narrow_layout: Json | None = None

    @property
    def figure(self) -> Json:
        return {"data": self.traces, "layout": self.layout, "narrow": self.narrow_layout}
