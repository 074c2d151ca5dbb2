"""Each failure mode's count, share, trend and tools, and what each evaluator misses."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from msgspec import structs

from annotator.labeling.models import Study
from annotator.modes.catalog import FailureMode, ModeCatalog
from annotator.modes.descriptions import DescriptionLoader
from annotator.modes.occurrences import Kind
from annotator.raters.facts import Integers
from annotator.raters.syntax import format_term, join_filters
from annotator.raters.table import HUMAN
from annotator.reports.common.sampling import Basis, Sampling
from annotator.reports.common.scope import EpisodeCount, Scope, is_answered
from annotator.reports.trend.metrics import Trend, TrendPeriod, get_default_interval
from evaluation.stats.codes import FAIL, PASS, UNSURE, Floats, Mask
from evaluation.stats.difference import Difference, compare_unpaired
from evaluation.stats.proportion import Estimate, proportion

# A model's assignments give a share only if it, and the judges, have read this fraction.
MIN_READ_FRACTION = 0.9
MIN_DUPLICATE_SIZE, MIN_DUPLICATE_OVERLAP = 5, 0.9


class CountBasis(StrEnum):
    COUNTED = "counted"  # every episode could have been found
    WEIGHTED = "weighted"  # estimated from a sample
    UNWEIGHTED = "unweighted"  # counted in a part of the episodes


class ModeMisses(NamedTuple):
    """The episodes of `mode` that `evaluator` answered, and those of them that it didn't fail."""

    mode: FailureMode
    evaluator: str
    scored: EpisodeCount
    missed: EpisodeCount


class ModeRanking:
    def __init__(self, scope: Scope, sampling: Sampling | None, interval: str = "") -> None:
        self.scope, self.sampling, self._interval = scope, sampling, interval
        self.catalog = ModeCatalog(scope.table)
        self.episode_count = len(scope.selection)

    @cached_property
    def modes(self) -> list[ModeMetrics]:
        """The modes with a selected episode, most frequent first."""
        metrics = [ModeMetrics(self, mode) for mode in self.catalog.list_active()]
        occurring = [item for item in metrics if item.episodes.n]
        return sorted(occurring, key=lambda item: (-item.estimated_count, item.mode.name))

    @cached_property
    def unexplained(self) -> EpisodeCount:
        mask = self.catalog.match_unexplained() & self.scope.mask
        return self.scope.count(mask, format_term("is", "unexplained"))

    @cached_property
    def label_weights(self) -> tuple[Floats, CountBasis]:
        """Each row's weight, which is 0 unless it is selected and has all its labels."""
        weights = np.zeros(len(self.scope.table))
        if (sampling := self.sampling) is None:
            return weights, CountBasis.UNWEIGHTED
        subset, basis = sampling.weight_subset(sampling.answers.complete)
        weights[subset.rows] = 1
        if len(subset.rows) == self.episode_count:
            return weights, CountBasis.COUNTED
        if basis is not Basis.WEIGHTED or subset.weights is None or sampling.narrowed_to_sample:
            return weights, CountBasis.UNWEIGHTED
        weights[subset.rows] = subset.weights
        return weights, CountBasis.WEIGHTED

    @cached_property
    def model_coverage(self) -> tuple[Mask, Mask]:
        """The selected episodes with a reason or a note, and those of them that a model read."""
        loader = DescriptionLoader(self.scope.table)
        is_described = loader.match_described() & self.scope.mask
        return is_described, is_described & loader.match_read()

    @cached_property
    def trend(self) -> Trend:
        """The periods. By default they are days if all episodes are in one week."""
        interval = Study.Interval(self._interval or get_default_interval(self.scope))
        trend = Trend(self.scope, None, "", interval)
        if self._interval or len(trend.periods) > 1:
            return trend
        return Trend(self.scope, None, "", Study.Interval.DAY)

    def list_misses(self, evaluator: str) -> list[ModeMisses]:
        """Return the modes that `evaluator` misses, with the most missed episodes first."""
        misses = [item.count_misses(evaluator) for item in self.modes]
        return sorted((item for item in misses if item.missed.n), key=lambda item: -item.missed.n)


@dataclass(eq=False)
class ModeMetrics:
    ranking: ModeRanking
    mode: FailureMode

    def __post_init__(self) -> None:
        self.scope = scope = self.ranking.scope
        self.term = format_term("mode", self.mode.name)
        self.rows = np.flatnonzero(self.mode.mask & scope.mask)
        self.episodes = scope.count(len(self.rows), self.term)

    @cached_property
    def model_assigned(self) -> EpisodeCount:
        has_model = Kind.MODEL in self.mode.kinds
        mask = self.mode.match_model_assigned() & self.scope.mask if has_model else 0
        return self.scope.count(mask, format_term("assigned-mode", self.mode.name))

    @cached_property
    def duplicate_of(self) -> ModeMetrics | None:
        """The first mode above this one in the ranking that has nearly the same episodes."""
        if self.episodes.n < MIN_DUPLICATE_SIZE:
            return None
        for other in takewhile(lambda item: item.mode is not self.mode, self.ranking.modes):
            min_overlap = MIN_DUPLICATE_OVERLAP * max(self.episodes.n, other.episodes.n)
            if (
                self.episodes.n >= min_overlap
                and other.mode.mask.take(self.rows).sum() >= min_overlap
            ):
                return other.duplicate_of or other
        return None

    @cached_property
    def tools(self) -> list[tuple[str, EpisodeCount]]:
        """The tools at fault, with the most episodes first."""
        counts = {
            tool: self.scope.count(
                self.mode.match_tool(tool).take(self.rows),
                format_term("mode", f"{self.mode.name}~{tool}"),
            )
            for tool in self.mode.tools
        }
        return sorted((item for item in counts.items() if item[1].n), key=lambda item: -item[1].n)

    @cached_property
    def basis(self) -> CountBasis:
        if self.model_assigned.n and not self._is_read_by_model:
            return CountBasis.UNWEIGHTED
        if not self._has_sampled_episodes:
            return CountBasis.COUNTED
        weights, basis = self.ranking.label_weights
        has_weight = bool(weights @ self._label_fractions)
        return basis if has_weight else CountBasis.UNWEIGHTED

    @cached_property
    def estimated_count(self) -> int:
        if self.basis is not CountBasis.WEIGHTED:
            return self.episodes.n
        weights = self.ranking.label_weights[0]
        return round(
            float(self._is_detected.take(self.rows).sum() + weights @ self._label_fractions)
        )

    @cached_property
    def share(self) -> Estimate:
        """The fraction of the episodes that have the mode. An unweighted sample gives none."""
        if self.basis is CountBasis.UNWEIGHTED:
            return Estimate()
        return self.estimate_share(self.scope.selected.rows, with_interval=False)

    @cached_property
    def period_shares(self) -> list[tuple[TrendPeriod, Estimate]]:
        return [
            (
                period,
                self.estimate_share(period.rows, with_interval=False)
                if self._is_read(period.rows)
                else Estimate(),
            )
            for period in self.ranking.trend.periods
        ]

    @cached_property
    def change(self) -> Difference:
        """The latest period's share less the one before, among the periods that have a share."""
        periods = [period for period, share in self.period_shares if share.value is not None]
        if len(periods) < 2:
            return Difference()
        latest, previous = periods[-1].rows, periods[-2].rows
        runs = self.scope.table.facts.run
        domains = [
            {
                runs.values[code].domain_name
                for code in np.flatnonzero(np.bincount(runs.codes.take(rows)))
            }
            for rows in (latest, previous)
        ]
        if domains[0].isdisjoint(domains[1]):  # they are different agents, not one over time
            return Difference()
        return compare_unpaired(self.estimate_share(latest), self.estimate_share(previous))

    def count_misses(self, evaluator: str) -> ModeMisses:
        scope = self.scope
        column = scope.table.get_column(evaluator).take(self.rows)
        is_scored = is_answered(column)
        if self.mode.reads_labels:
            scope, is_tuned = scope.exclude_tuned(evaluator, HUMAN)
            is_scored = is_scored if is_tuned is None else is_scored & ~is_tuned.take(self.rows)
        return ModeMisses(
            self.mode,
            evaluator,
            scope.count(is_scored, self.term, scope.build_term(evaluator, PASS, FAIL, UNSURE)),
            scope.count(
                is_scored & (column != FAIL), self.term, scope.build_term(evaluator, PASS, UNSURE)
            ),
        )

    def count_period(self, period: TrendPeriod) -> EpisodeCount:
        where = join_filters(period.episodes.where, self.term)
        return replace(self.episodes, n=int(self.mode.mask.take(period.rows).sum()), where=where)

    @cached_property
    def _is_detected(self) -> Mask:
        """The mode's episodes that were found without labels."""
        mode = self.mode
        return mode.match_occurrences(key for key in mode.rows if key.label_fraction is None)

    @cached_property
    def _has_sampled_episodes(self) -> bool:
        return not self._is_detected.take(self.rows).all()

    @cached_property
    def _label_fractions(self) -> Floats:
        """How far each row has the mode through labels alone, from 0 to 1."""
        fractions = np.zeros(len(self.scope.table))
        for source in self.mode.sources:
            source_fractions = np.zeros_like(fractions)  # a row recurs for each of its tools
            for key, rows in self.mode.rows.items():
                if key.label_fraction and (key.kind, key.identifier) == source.source_key:
                    source_fractions[rows] = key.label_fraction
            fractions += source_fractions
        return np.where(self._is_detected, 0, fractions.clip(max=1))

    @cached_property
    def _is_covered(self) -> Mask:
        """The rows that one of the mode's evaluators answered, and could have found it in."""
        columns = [self.scope.table.get_column(name) for name in self.mode.evaluators]
        is_covered: Mask = np.any([self._is_detected, *map(is_answered, columns)], axis=0)
        return is_covered & (self.mode.match_applicable() | self._is_detected)

    def estimate_share(self, rows: Integers, *, with_interval: bool = True) -> Estimate:
        """Return the share of `rows`: that found by evaluators, plus that which labels add.

        Without `with_interval`, a share that needs no labels has only a value, which is faster.
        """
        if not self._has_sampled_episodes:
            rows = rows[self._is_covered.take(rows)]
            is_detected = self._is_detected.take(rows)
            if with_interval or not len(rows):
                return proportion(is_detected, self.scope.build_subset(rows).clusters)
            return Estimate(float(np.count_nonzero(is_detected) / len(rows)))
        weights = self.ranking.label_weights[0]
        labelled = self.scope.build_subset(rows[weights.take(rows) > 0])
        sampled = proportion(
            self._label_fractions.take(labelled.rows),
            labelled.clusters,
            weights.take(labelled.rows),
        )
        offset = self._is_detected.take(rows).sum() / max(len(rows), 1)
        value, low, high = (
            None if bound is None else min(float(bound + offset), 1)
            for bound in (sampled.value, sampled.low, sampled.high)
        )
        return structs.replace(sampled, value=value, low=low, high=high)

    @cached_property
    def _is_read_by_model(self) -> bool:
        rows = self.scope.selected.rows
        is_from_judges = any(
            key.kind == Kind.MODEL and key.label_fraction is None for key in self.mode.rows
        )
        is_judged = self._is_covered.take(rows).mean() >= MIN_READ_FRACTION
        return self._is_read(rows) and bool(is_judged or not is_from_judges)

    def _is_read(self, rows: Integers) -> bool:
        """Return whether a model, if the mode needs one, has read nearly all described `rows`."""
        if Kind.MODEL not in self.mode.kinds:
            return True
        described, read = (
            np.count_nonzero(mask.take(rows)) for mask in self.ranking.model_coverage
        )
        return bool(read >= MIN_READ_FRACTION * described)
