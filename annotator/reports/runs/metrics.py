"""Each run's rates under each evaluator. Episodes whose infrastructure failed are left out."""

from dataclasses import dataclass

from annotator.episodes.models import Run
from annotator.raters.facts import UNKNOWN, Integers
from annotator.raters.states import match_forbidden_write
from annotator.raters.syntax import format_term, join_filters
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import EpisodeCount, RowSubset, Scope
from annotator.reports.verdicts.metrics import FORBIDDEN_TERM
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.stats.codes import FAIL, PASS, Mask, get_decided_mask
from evaluation.stats.pass_k import pass_k
from evaluation.stats.proportion import Estimate, pass_rate, proportion

INFRA_ERROR_TERM = format_term("termination", INFRASTRUCTURE_ERROR)
NO_INFRA_ERROR_TERM = format_term("termination", INFRASTRUCTURE_ERROR, negated=True)


@dataclass(frozen=True)
class RunRate:
    rate: Estimate
    pass_k: list[float]
    scored: EpisodeCount
    failed: EpisodeCount
    forbidden_passed: EpisodeCount


@dataclass(frozen=True)
class RunMetrics:
    run: Run
    subset: RowSubset
    where: str  # the filter that selects `subset`
    episodes: EpisodeCount
    infra_errors: EpisodeCount
    forbidden: EpisodeCount
    forbidden_rate: Estimate  # among episodes whose gold and writes are known
    rates: dict[str, RunRate]


def find_infra_errors(table: RaterTable) -> Mask:
    return table.facts.termination.match_predicate(lambda reason: reason == INFRASTRUCTURE_ERROR)


def get_run_metrics(scope: Scope) -> list[RunMetrics]:
    return scope.get_cached("runs", lambda: _RunMetricsBuilder(scope).build_metrics())


class _RunMetricsBuilder:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        numbers = scope.table.facts.numbers
        self.is_infra_error, self.forbidden = (
            find_infra_errors(scope.table),
            match_forbidden_write(scope.table),
        )
        self.has_write_counts = (numbers["committed_writes"] != UNKNOWN) & (
            numbers["gold_writes"] != UNKNOWN
        )

    def build_metrics(self) -> list[RunMetrics]:
        runs = self.scope.table.facts.run
        by_run = runs.group_rows(self.scope.selected.rows)
        metrics = [self._measure_run(runs.values[code], rows) for code, rows in by_run.items()]
        return sorted(
            metrics, key=lambda run_metrics: (run_metrics.run.domain_name, run_metrics.run.name)
        )

    def _measure_run(self, run: Run, rows: Integers) -> RunMetrics:
        scope, run_term = self.scope, format_term("run", run.name)
        is_error = self.is_infra_error.take(rows)
        subset = scope.build_subset(rows[~is_error])
        where = join_filters(run_term, NO_INFRA_ERROR_TERM) if is_error.any() else run_term
        forbidden = self.forbidden.take(subset.rows)
        return RunMetrics(
            run,
            subset,
            where,
            episodes=scope.count(len(rows), run_term),
            infra_errors=scope.count(is_error, run_term, INFRA_ERROR_TERM),
            forbidden=scope.count(forbidden, where, FORBIDDEN_TERM),
            forbidden_rate=proportion(
                forbidden, subset.clusters, among=self.has_write_counts.take(subset.rows)
            ),
            rates={
                name: self._compute_rate(name, subset, where, forbidden)
                for name in scope.evaluators
            },
        )

    def _compute_rate(self, name: str, subset: RowSubset, where: str, forbidden: Mask) -> RunRate:
        scope = self.scope
        column = subset.take_rows(scope.table.get_column(name))
        return RunRate(
            pass_rate(column, subset.clusters),
            pass_k(column, subset.clusters),
            scored=scope.count(get_decided_mask(column), where, scope.build_term(name, PASS, FAIL)),
            failed=scope.count(column == FAIL, where, scope.build_term(name, FAIL)),
            forbidden_passed=scope.count(
                forbidden & (column == PASS), where, FORBIDDEN_TERM, scope.build_term(name, PASS)
            ),
        )
