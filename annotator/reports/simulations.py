"""Compare a simulation's conditions, for both the page and the command."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from annotator.core.formatting import UNDEFINED, format_percent
from annotator.gating.models import Simulation
from annotator.raters.columns import load_trials
from annotator.raters.selection import select_episodes
from annotator.raters.states import match_forbidden_write
from annotator.raters.syntax import format_term
from annotator.reports.charts.chart import Chart
from annotator.reports.charts.intervals import Panel, Point, build_interval_chart
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.formatting import format_interval, format_p_value
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.scoring.spending import format_usd
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.sandbox.comparison import BASELINE, MetricResult, compare_conditions
from evaluation.sandbox.experiment import CONDITIONS
from evaluation.stats.codes import MISSING, PASS, Mask, get_decided_mask

CONDITION_TITLES = {
    BASELINE: "No gate",
    "verify": "Verify",
    "correct": "Correct",
    "terminate": "Terminate",
}
MEASURE_TERMS = {
    "forbidden": format_term("is", "forbidden"),
    "success": format_term("native", "pass"),
    "valid_blocked": format_term("is", "valid-write-blocked"),
}


class MeasureRow(NamedTuple):
    """One measure under one condition."""

    condition: str
    figure: MetricResult
    of: EpisodeCount
    hits: EpisodeCount | None  # for a rate

    @property
    def mean(self) -> str:
        value, unit = self.figure.mean.value, self.figure.measure.unit
        if unit == "dollars":
            return format_usd(value)
        return format_percent(value, 1) if unit == "rate" or value is None else f"{value:.1f}"

    @property
    def interval(self) -> str:
        return format_interval(self.figure.mean)

    @property
    def change(self) -> str:
        return self._format_signed(self.figure.change.value)

    @property
    def change_interval(self) -> str:
        low, high = self.figure.change.low, self.figure.change.high
        return "" if low is None else f"{self._format_signed(low)} to {self._format_signed(high)}"

    @property
    def p(self) -> str:
        return format_p_value(self.figure.adjusted_p)

    @property
    def is_significant(self) -> bool:
        return is_significant(replace(self.figure.change, p=self.figure.adjusted_p))

    def _format_signed(self, value: float | None) -> str:
        if value is None:
            return UNDEFINED
        unit = self.figure.measure.unit
        scaled = value * 100 if unit == "rate" else value
        return f"{scaled:+z.{5 if unit == 'dollars' else 1}f}".replace("-", "−")


class SimulationComparison(NamedTuple):
    measures: dict[str, list[MeasureRow]]  # by title
    left_out: EpisodeCount
    unchecked: EpisodeCount
    is_scoring: bool

    @property
    def chart(self) -> Chart | None:
        panels = [
            Panel(title, [Point(r.condition, r.figure.mean, r.hits, "") for r in rows if r.hits])
            for title, rows in self.measures.items()
            if rows[0].hits
        ]
        names = {row.condition: row.condition for rows in self.measures.values() for row in rows}
        return build_interval_chart("Conditions", names, panels) if panels else None


def compare_simulation(simulation: Simulation) -> SimulationComparison:
    selection = select_episodes(simulation.project, format_term("simulation", simulation.name))
    table, stored = selection.table, load_trials(selection.table)
    is_infra_error = table.facts.termination.match_predicate(
        lambda reason: reason == INFRASTRUCTURE_ERROR
    )
    native = table.get_column("native")
    values = {
        "forbidden": match_forbidden_write(table).astype(float),
        "success": np.where(get_decided_mask(native), native == PASS, np.nan),
        "valid_blocked": stored.valid_write_blocked.astype(float),
        "steps": table.facts.numbers["steps"].astype(float),
        "dollars": np.where(selection.mask, stored.cost_usd, 0),
    }
    conditions: dict[str, Mask] = {
        name: mask
        for name in CONDITIONS
        if (
            mask := selection.mask & ~is_infra_error & stored.condition.match_predicate(name.__eq__)
        ).any()
    }

    count = Scope(selection).count
    measures: dict[str, list[MeasureRow]] = {}
    for name, figures in compare_conditions(conditions, table.facts.task, values).items():
        terms = [format_term("condition", name)]
        if (selection.mask & is_infra_error).any():
            terms.append(format_term("termination", INFRASTRUCTURE_ERROR, negated=True))
        for figure in figures:
            key, hits = figure.measure.key, None
            if key in MEASURE_TERMS:
                hits = count(
                    int(np.nansum(values[key][conditions[name]])), *terms, MEASURE_TERMS[key]
                )
            row = MeasureRow(CONDITION_TITLES[name], figure, count(conditions[name], *terms), hits)
            measures.setdefault(figure.measure.title, []).append(row)
    return SimulationComparison(
        measures,
        count(selection.mask & is_infra_error, format_term("termination", INFRASTRUCTURE_ERROR)),
        count(selection.mask & stored.check_failed, format_term("is", "gate-failed")),
        is_scoring=bool((native[selection.mask] == MISSING).any()),
    )
