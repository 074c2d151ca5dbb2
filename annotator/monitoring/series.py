"""The daily time series of a monitor's measure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotator.monitoring import schema_failures
from annotator.monitoring.filters import resolve_tool
from annotator.monitoring.models import MonitorMeasure
from annotator.projects.models import Project
from annotator.raters.facts import Integers
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term
from annotator.raters.table import HUMAN
from annotator.reports.common.comparisons import build_pair_term
from annotator.reports.common.sampling import Basis, load_sampling
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.runs.corrected import RateEstimator, load_rate_estimator
from annotator.reports.runs.metrics import NO_INFRA_ERROR_TERM, find_infra_errors
from annotator.reports.trend.metrics import drop_future_days, format_day_term
from annotator.reports.trend.sections import to_failure_rate
from evaluation.errors import InputError
from evaluation.stats.codes import FAIL, MISSING, PASS, Floats, Mask, get_decided_mask
from evaluation.stats.proportion import Estimate, proportion


@dataclass(frozen=True)
class Period:
    first_day: str
    last_day: str
    rate: Estimate  # of agreement, or of failures
    episodes: EpisodeCount
    good: EpisodeCount  # the raters agree, the calls fit, or the rater passed them
    bad: EpisodeCount

    @property
    def counts(self) -> tuple[EpisodeCount, EpisodeCount, EpisodeCount]:
        return self.episodes, self.good, self.bad

    @property
    def dates(self) -> str:
        if self.first_day == self.last_day:
            return f"on {self.last_day}"
        return f"from {self.first_day} to {self.last_day}"


class DailySeries:
    # The filter's terms for the episodes that a period counts.
    _included_terms: list[str]
    _good_terms: list[str]
    _bad_terms: list[str]
    outcome_labels: tuple[str, str]  # what the good and the bad episodes do
    description: str

    def __init__(self, project: Project, measure: MonitorMeasure) -> None:
        self.measure = measure
        self.scope = Scope(select_episodes(project, measure.where, measure.study))
        self.table = self.scope.table
        self.weights: Floats | None = None
        self.basis: Basis | None = None  # None where no human rater is compared
        self._estimator: RateEstimator | None = None  # only for the true failure rate
        if measure.tool:
            included, self.is_bad = self._init_schema_measure()
        elif measure.rater:
            included, self.is_bad = self._init_failure_measure()
        else:
            included, self.is_bad = self._init_agreement_measure()
        self.rows = np.flatnonzero(included & self.scope.mask)

    @cached_property
    def days(self) -> list[Period]:
        return [
            self._build_period(day, day, rows)
            for day, rows in self._group_by_day(self.rows).items()
        ]

    def get_latest_period(self, minimum: int, included: Mask | None = None) -> Period | None:
        """Return the fewest latest days with `minimum` episodes of `included`, and two tasks."""
        rows_by_day = self._group_by_day(
            self.rows if included is None else self.rows[included[self.rows]]
        )
        counts = {day: self.count_weighted(rows) for day, rows in rows_by_day.items()}
        days = drop_future_days(rows_by_day)
        while days and not counts[days[-1]]:
            days.pop()
        count = 0
        for start in reversed(range(len(days))):
            count += counts[days[start]]
            if count >= minimum:
                rows = np.concatenate([rows_by_day[day] for day in days[start:]])
                period = self._build_period(days[start], days[-1], rows)
                if period.rate.low is not None:
                    return period
        return None

    def count_weighted(self, rows: Integers) -> int:
        """Count the `rows` that enter a rate. The labels of a round that is pending don't."""
        return len(rows) if self.weights is None else int(np.count_nonzero(self.weights[rows]))

    def get_last_day(self, mask: Mask) -> str:
        """Return the latest day of the episodes in `mask`, or "" if there is none."""
        return max(drop_future_days(self.table.facts.day.count_values(mask)), default="")

    def _group_by_day(self, rows: Integers) -> dict[str, Integers]:
        day = self.table.facts.day
        return dict(
            sorted((day.values[code], group) for code, group in day.group_rows(rows).items())
        )

    def _build_period(self, first: str, last: str, rows: Integers) -> Period:
        is_bad, count = self.is_bad[rows], self.scope.count
        days = format_day_term(first, last)
        return Period(
            first,
            last,
            self._estimate_rate(first, last, rows),
            count(len(rows), days, *self._included_terms),
            count(~is_bad, days, *self._good_terms),
            count(is_bad, days, *self._bad_terms),
        )

    def _estimate_rate(self, first: str, last: str, rows: Integers) -> Estimate:
        if self.basis and not self.basis.supports_rates:
            return Estimate()
        if estimator := self._estimator:
            in_period = self.table.facts.day.match_predicate(lambda day: first <= day <= last)
            frame = estimator.select_frame(np.flatnonzero(in_period))
            axis = self.measure.rater.partition(".")[2]
            return to_failure_rate(estimator.labels.correct_rate(frame, axis))
        is_bad = self.is_bad[rows]
        tasks = np.unique(self.table.facts.task[rows], return_inverse=True)[1]
        weights = None if self.weights is None else self.weights[rows]
        return proportion(is_bad if self.measure.counts_failures else ~is_bad, tasks, weights)

    def _init_failure_measure(self) -> tuple[Mask, Mask]:
        rater, is_infra_error = self.measure.rater, find_infra_errors(self.table)
        column = self.table.get_column(rater)
        error_terms = [NO_INFRA_ERROR_TERM] if is_infra_error.any() else []
        self._good_terms = [self.scope.build_term(rater, PASS), *error_terms]
        self._bad_terms = [self.scope.build_term(rater, FAIL), *error_terms]
        self._included_terms = [self.scope.build_term(rater, PASS, FAIL), *error_terms]
        self.outcome_labels = "pass", "fail"
        self.description = f"The share that {rater} failed, of those that it passed or failed."
        if not self.table.find_version(rater):
            self._init_estimator()
        return get_decided_mask(column) & ~is_infra_error, column == FAIL

    def _init_estimator(self) -> None:
        rater = self.measure.rater
        if not rater.startswith(f"{HUMAN}."):
            raise InputError(f"The rater {rater} must be an evaluator or {HUMAN}.AXIS.")
        self._apply_weights([rater])
        self._estimator = load_rate_estimator(load_sampling(self.scope))
        if self._estimator is None and self.basis is not Basis.EMPTY_STRATUM:
            raise InputError(
                f"The failure rate of {rater} needs labels on a random sample, and a filter that"
                " doesn't select by labels."
            )
        self.description = (
            "The share of each day's episodes that people would fail, estimated from their labels"
            " and all evaluators' verdicts. The bars count the human verdicts."
        )

    def _init_schema_measure(self) -> tuple[Mask, Mask]:
        self.outcome_labels = "fit the schema", "break the schema"
        self.description = (
            "Of each day's episodes with a checked call, the share in which its arguments or its"
            " result broke the schema."
        )
        tool = resolve_tool(self.table, self.measure.tool)
        self.table.get_column(
            schema_failures.SCHEMA_EVALUATOR
        )  # raises InputError if there is no such evaluator
        self._included_terms = [format_term("schema-checked", tool)]
        self._good_terms = [
            *self._included_terms,
            format_term("schema-failure", tool, negated=True),
        ]
        self._bad_terms = [format_term("schema-failure", tool)]
        return schema_failures.find_checked(self.table, tool), schema_failures.find_failed(
            self.table, tool
        )

    def _init_agreement_measure(self) -> tuple[Mask, Mask]:
        self.outcome_labels = "agree", "differ"
        self.description = (
            "Of each day's episodes that both passed or failed, the share on which they agree."
        )
        raters = self.measure.first, self.measure.second
        if not all(raters) or raters[0] == raters[1]:
            raise InputError(f"first and second must be two different raters, not {raters}.")
        first, second = map(self.table.get_column, raters)
        self._included_terms = [self.scope.build_term(rater, PASS, FAIL) for rater in raters]
        pair = sorted(raters, key=lambda rater: "~" in rater)  # the first ~ separates the names
        self._good_terms, self._bad_terms = (
            [build_pair_term("agree", *pair)],
            [build_pair_term("differ", *pair)],
        )
        self._apply_weights([rater for rater in raters if not self.table.find_version(rater)])
        self.scope, is_tuned = self.scope.exclude_tuned(*raters)
        included = get_decided_mask(first) & get_decided_mask(second)
        return included if is_tuned is None else included & ~is_tuned, first != second

    def _apply_weights(self, humans: list[str]) -> None:
        """Set sampling weights, or a sample of disagreements would look like drift."""
        if not humans or (sampling := load_sampling(self.scope)) is None:
            return

        def iter_completed_masks() -> Iterator[Mask]:
            answers = sampling.answers
            for rater in humans:
                source, _, axis = rater.rpartition(".")
                if source == HUMAN:
                    yield answers.complete
                else:
                    index = answers.annotators.index(source.partition(".")[2])
                    yield answers.axes[axis].labels[index] != MISSING

        subset, self.basis = sampling.weight_subset(np.all(list(iter_completed_masks()), axis=0))
        if subset.weights is not None:
            self.weights = np.zeros(len(self.table))
            self.weights[subset.rows] = subset.weights
