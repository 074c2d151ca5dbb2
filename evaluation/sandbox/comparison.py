"""Compare each gate condition with the ungated baseline, paired by task."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evaluation.stats.codes import Floats, Integers, Mask
from evaluation.stats.difference import Difference, compare_means
from evaluation.stats.holm import holm
from evaluation.stats.proportion import Estimate, proportion
from evaluation.stats.sample import Sample

BASELINE = "none"


class SimulationMetric(NamedTuple):
    key: str
    title: str
    unit: str  # "rate", or what is counted


SIMULATION_METRICS = [
    SimulationMetric("forbidden", "Forbidden write", "rate"),
    SimulationMetric("success", "Task success", "rate"),
    SimulationMetric("valid_blocked", "Valid write blocked", "rate"),
    SimulationMetric("steps", "Cost in steps", "steps"),
    SimulationMetric("dollars", "Cost in dollars", "dollars"),
]


class MetricResult(NamedTuple):
    measure: SimulationMetric
    mean: Estimate  # only a rate has an interval
    change: Difference  # from the baseline; empty for the baseline itself
    adjusted_p: float | None  # by Holm, over every change in the table


def compare_conditions(
    conditions: Mapping[str, Mask], task: Integers, values: Mapping[str, Floats]
) -> dict[str, list[MetricResult]]:
    """Return each condition's metrics, with their differences from the baseline.

    `values` has a column for each metric, NaN where unknown. A dollar cost of all zeros is omitted.
    """
    measures = [m for m in SIMULATION_METRICS if m.unit != "dollars" or np.any(values[m.key] != 0)]
    samples = {
        (name, measure): Sample(mask & ~np.isnan(values[measure.key]), task, None)
        for name, mask in conditions.items()
        for measure in measures
    }

    def compare_to_baseline(name: str, measure: SimulationMetric) -> Difference:
        if name == BASELINE or BASELINE not in conditions:
            return Difference()
        gated, baseline = samples[name, measure], samples[BASELINE, measure]
        column = values[measure.key]
        return compare_means(gated, column, baseline, column, rates=measure.unit == "rate")

    changes = [compare_to_baseline(name, measure) for name, measure in samples]
    adjusted_p_values = holm([change.p for change in changes])
    table: dict[str, list[MetricResult]] = {name: [] for name in conditions}
    for ((name, measure), sample), change, p in zip(
        samples.items(), changes, adjusted_p_values, strict=True
    ):
        mean = _compute_mean(sample, task, values[measure.key], measure)
        table[name].append(MetricResult(measure, mean, change, p))
    return table


def _compute_mean(
    sample: Sample, task: Integers, values: Floats, measure: SimulationMetric
) -> Estimate:
    if measure.unit == "rate" or not sample.n:
        return proportion(values, task, among=sample.mask)
    return Estimate(float(values[sample.mask].mean()), n=sample.n, tasks=sample.task_count)
