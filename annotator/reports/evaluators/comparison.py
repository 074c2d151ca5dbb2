"""Compare evaluators against one reference: the failures that each detects, and at what cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from annotator.core.formatting import UNDEFINED, format_quantity
from annotator.projects.models import Project
from annotator.raters.selection import select_episodes
from annotator.raters.table import HUMAN
from annotator.reports.accuracy.metrics import EvaluatorMetrics, compute_metrics
from annotator.reports.common.formatting import format_points_interval
from annotator.reports.common.references import exclude_tuning_labels
from annotator.reports.common.scope import Scope, is_answered
from annotator.reports.evaluators.costs import compute_mean_cost, is_local
from annotator.reports.tuning import find_reference
from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.combining.costs import compute_cost_per_detection
from evaluation.evaluators.combining.hybrid import combine_columns
from evaluation.stats.codes import FAIL, MISSING, Column, get_decided_mask
from evaluation.stats.detection import failure_recall, false_alarm_rate
from evaluation.stats.difference import Difference, compare_evaluators
from evaluation.stats.proportion import Estimate


@dataclass(frozen=True)
class CostEffectiveness:
    """Recall and cost, on the episodes that the reference decided and the evaluator answered."""

    name: str
    episodes: int
    recall: Estimate
    false_alarms: float | None  # the fraction of the reference's passes that it failed
    caught: int
    usd_per_episode: float | None  # None: unknown
    usd_per_catch: float | None


@dataclass(frozen=True)
class VersionMetrics:
    version: EvaluatorVersion
    metrics: EvaluatorMetrics
    consistency: float | None
    difference: Difference | None  # in agreement, minus the current version's

    @property
    def change(self) -> str:
        """The difference in words, such as "agreement 25 points lower"."""
        if self.difference is None or self.difference.value is None:
            return UNDEFINED
        if not (points := round(self.difference.value * 100)):
            return "same agreement"
        return (
            f"agreement {format_quantity(abs(points), 'point')}"
            f" {'higher' if points > 0 else 'lower'}"
        )

    @property
    def change_interval(self) -> str:
        return format_points_interval(self.difference) if self.difference else ""


class EvaluatorComparison:
    def __init__(
        self, project: Project, query: Mapping[str, Any], version: EvaluatorVersion | None
    ) -> None:
        self.scope = Scope(select_episodes(project, query.get("where", ""), query.get("study")))
        self.table = self.scope.table
        own_name = version.evaluator.name if version else None
        raters = [name for name in self.table.rater_names if name != own_name]
        rated = [name for name in raters if get_decided_mask(self.table.get_column(name)).any()]
        choices = sorted(rated or raters, key=lambda name: name in self.table.evaluators)
        axis_rater = f"{HUMAN}.{version.spec.get('axis')}" if version else ""
        default = axis_rater if axis_rater in choices else choices[0]
        self.reference = find_reference(self.scope, query.get("reference") or default)
        self.choices = list(dict.fromkeys([*choices, self.reference.rater]))
        self.subset = self.reference.subset

    def get_column(self, version: EvaluatorVersion) -> Column:
        return self.subset.take_rows(self.table.get_column(version.pinned_name))

    def _get_truth(self, versions: list[EvaluatorVersion]) -> Column:
        """Return the reference's verdicts, without those that tuned any of `versions`."""
        names = (version.pinned_name for version in versions)
        return exclude_tuning_labels(self.scope, self.reference, *names)[1].verdicts

    def compare_versions(self, current: EvaluatorVersion) -> list[VersionMetrics]:
        results = []
        for version in reversed(self.table.versions):
            if version.evaluator == current.evaluator:
                column = self.get_column(version)
                is_comparable = version != current and self.reference.supports_rates
                sample = (
                    self._get_truth([version, current]),
                    self.subset.clusters,
                    self.subset.weights,
                )
                difference = compare_evaluators(column, self.get_column(current), *sample)
                metrics = compute_metrics(self.scope, self.reference, version.pinned_name, column)
                consistency = self.table.compute_consistency(version, self.scope.mask)
                results.append(
                    VersionMetrics(
                        version, metrics, consistency, difference if is_comparable else None
                    )
                )
        return results

    @cached_property
    def all_results(self) -> list[CostEffectiveness]:
        names = [name for name in self.scope.evaluators if name != self.reference.rater]
        results = [
            self._measure_effectiveness(name, [self.scope.get_version(name)]) for name in names
        ]
        return [result for result in results if result.episodes]

    def compare_members(self, combination: EvaluatorVersion) -> list[CostEffectiveness]:
        """Measure the rules, each other member, and the combination, all on the same episodes."""
        members = list(
            map(self.scope.get_version, self.scope.list_members(combination.pinned_name))
        )
        rules = [member for member in members if is_local(self.table, member)]
        names = ", ".join(member.evaluator.name for member in rules)
        parts = {f"Rules alone ({names})": rules} if rules else {}
        parts |= {
            f"{member.pinned_name} alone": [member] for member in members if member not in rules
        }
        parts["Together"] = [combination]
        together = self.get_column(combination)
        for versions in parts.values():
            # A member that has rated nothing would leave no episodes to compare the others on.
            if (
                rated := is_answered(
                    combine_columns([self.get_column(member) for member in versions])
                )
            ).any():
                together = np.where(rated, together, MISSING).astype(np.int8)
        return [
            self._measure_effectiveness(name, group, among=together, graded=[combination])
            for name, group in parts.items()
        ]

    def _measure_effectiveness(
        self,
        name: str,
        versions: list[EvaluatorVersion],
        among: Column | None = None,
        graded: Sequence[EvaluatorVersion] = (),
    ) -> CostEffectiveness:
        truth, clusters, weights = (
            self._get_truth([*versions, *graded]),
            self.subset.clusters,
            self.subset.weights,
        )
        column = combine_columns([self.get_column(version) for version in versions])
        if among is not None:
            column = np.where(is_answered(among), column, MISSING).astype(np.int8)
        compared, caught = (
            is_answered(column) & get_decided_mask(truth),
            (column == FAIL) & (truth == FAIL),
        )
        counts = int(compared.sum()), int(caught.sum())
        row_weights = np.ones(len(truth)) if weights is None else weights
        if not (row_weights[compared].any() and self.reference.supports_rates):
            return CostEffectiveness(name, counts[0], Estimate(), None, counts[1], None, None)
        usd = compute_mean_cost(self.table, versions, self.subset, compared)
        total_usd = None if usd is None else usd * float(row_weights[compared].sum())
        return CostEffectiveness(
            name,
            counts[0],
            failure_recall(column, truth, clusters, weights),
            false_alarm_rate(column, truth, clusters, weights).value,
            counts[1],
            usd,
            compute_cost_per_detection(total_usd, float(row_weights[caught].sum())),
        )
