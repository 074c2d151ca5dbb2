"""The corrected pass rate of each day or week."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import chain

import numpy as np
from django.utils import timezone

from annotator.labeling.models import Study
from annotator.raters.facts import Integers
from annotator.raters.syntax import format_term
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.runs.corrected import RateEstimator
from annotator.reports.runs.metrics import NO_INFRA_ERROR_TERM, find_infra_errors
from evaluation.stats.codes import get_decided_mask
from evaluation.stats.corrected import MIN_LABELLED
from evaluation.stats.proportion import Estimate, pass_rate


@dataclass(frozen=True)
class TrendPeriod:
    start: date
    end: date  # inclusive
    rows: Integers
    episodes: EpisodeCount
    labelled: EpisodeCount
    frame_size: int  # how many of the episodes the rate covers
    rate: Estimate

    @property
    def is_too_few(self) -> bool:
        return self.rate.n < MIN_LABELLED or self.rate.value is None


def drop_future_days(days: Iterable[str]) -> list[str]:
    """Drop the days after tomorrow: an episode with a wrong clock must not count as the latest."""
    tomorrow = (timezone.now() + timedelta(days=1)).date().isoformat()
    return [day for day in days if day <= tomorrow]


def format_day_term(first_day: str, last_day: str) -> str:
    return format_term("day", first_day if first_day == last_day else f"{first_day}..{last_day}")


def get_default_interval(scope: Scope) -> Study.Interval:
    """Return a day if the study draws enough episodes daily for a rate, else a week."""
    study = scope.study
    is_daily = study and study.every == "day" and (study.round_size or 0) >= MIN_LABELLED
    return Study.Interval.DAY if is_daily else Study.Interval.WEEK


def select_default_evaluator(scope: Scope, ranked: Sequence[str]) -> str:
    """Return the first of `ranked`, else of any evaluators, that decided half of the episodes.

    The rate of a judge that ran only on a sample or on flagged episodes is not the agent's.
    """
    names = [name for name in (*ranked, *scope.evaluators) if name in scope.evaluators]
    complete = (name for name in names if get_decided_mask(scope.get_column(name)).mean() >= 0.5)
    return next(chain(complete, names), "")


class Trend:
    """The selected episodes by UTC day, or by week from Monday, without infrastructure errors."""

    def __init__(
        self, scope: Scope, estimator: RateEstimator | None, axis: str, interval: Study.Interval
    ) -> None:
        self.scope, self.estimator, self.axis, self.interval = scope, estimator, axis, interval
        self._is_infra_error = find_infra_errors(scope.table)

    @cached_property
    def periods(self) -> list[TrendPeriod]:
        """Each period that has an episode, oldest first."""
        day = self.scope.table.facts.day
        rows_by_code = day.group_rows(np.flatnonzero(self.scope.mask))
        rows_by_day = {day.values[code]: rows for code, rows in rows_by_code.items()}
        length = 7 if self.interval == Study.Interval.WEEK else 1
        groups: defaultdict[date, list[Integers]] = defaultdict(list)
        for text in drop_future_days(rows_by_day):
            current = date.fromisoformat(text)
            groups[current - timedelta(current.weekday() % length)].append(rows_by_day[text])
        return [
            self._build_period(start, start + timedelta(length - 1), np.concatenate(groups[start]))
            for start in sorted(groups)
        ]

    def compute_raw_rate(self, period: TrendPeriod, evaluator: str) -> Estimate:
        """Return the fraction of the period's episodes that `evaluator` itself passed."""
        column = self.scope.table.get_column(evaluator).take(period.rows)
        return pass_rate(column, self.scope.build_subset(period.rows).clusters)

    def _build_period(self, start: date, end: date, rows: Integers) -> TrendPeriod:
        is_error = self._is_infra_error.take(rows)
        terms = [format_day_term(start.isoformat(), end.isoformat())]
        terms += [NO_INFRA_ERROR_TERM] if is_error.any() else []
        rows = rows[~is_error]
        frame, rate, labelled_count = rows[:0], Estimate(), 0
        if estimator := self.estimator:
            frame = estimator.select_frame(rows)
            rate = estimator.labels.correct_rate(frame, self.axis)
            labelled_count = int(estimator.is_labelled.take(rows).sum())
        episodes = self.scope.count(len(rows), *terms)
        labelled = self.scope.count(labelled_count, *terms, format_term("is", "labelled"))
        return TrendPeriod(start, end, rows, episodes, labelled, len(frame), rate)
