"""The corrected pass rate: the estimated fraction of the sampling frame that humans would pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.core.formatting import format_quantity
from annotator.labeling.models import Label
from annotator.raters.facts import Integers
from annotator.raters.frames import OUTSIDE_FRAME, StudyFrame
from annotator.raters.holdout import is_trained_on
from annotator.raters.syntax import format_term
from annotator.reports.charts.intervals import (
    LOWER,
    UPPER,
    Panel,
    Point,
    SeriesStyle,
    build_interval_chart,
)
from annotator.reports.common import cells
from annotator.reports.common.formatting import format_estimate, get_label
from annotator.reports.common.sampling import Basis, Sampling
from annotator.reports.common.scope import EpisodeCount, RowSubset, renumber_groups
from annotator.reports.common.sections import Block, Finding, Row, Section, Table
from annotator.reports.runs.metrics import NO_INFRA_ERROR_TERM, find_infra_errors
from annotator.scoring.models import IMPORTED
from evaluation.stats.codes import Floats, get_decided_mask
from evaluation.stats.corrected import MIN_LABELLED, corrected_rate, is_label_copy
from evaluation.stats.proportion import Estimate, pass_rate

ALL_EVALUATORS = "*"
TITLES = {ALL_EVALUATORS: "All evaluators together", None: "People alone"}


@dataclass(frozen=True)
class CorrectedRate:
    run: str | None  # None: the whole frame
    evaluator: str | None  # None: from labels only; or ALL_EVALUATORS
    axis: str
    rate: Estimate
    frame: int
    sample: EpisodeCount  # labelled episodes, including those that every annotator was unsure of

    @property
    def is_too_few(self) -> bool:
        return self.rate.n < MIN_LABELLED


class LabelledFrame:
    """A study's labels and weights over the table's rows, and the verdicts that they correct."""

    def __init__(self, frame: StudyFrame, weights: Floats) -> None:
        self.frame, self.table, self.weights = frame, frame.table, weights
        self._pass_fractions: dict[str, Floats] = {}
        self._has_seen_labels: dict[str, bool] = {}

    @cached_property
    def predictors(self) -> list[str]:
        """The current evaluators, without those that have seen these labels."""
        return [name for name in self.table.evaluators if not self.has_seen_labels(name)]

    def has_seen_labels(self, evaluator: str) -> bool:
        """Return whether `evaluator` was trained on these labels, or its verdicts copy them."""
        if evaluator not in self._has_seen_labels:
            is_trained = is_trained_on(self.table, evaluator, self.weights > 0)
            self._has_seen_labels[evaluator] = is_trained or self._copies_labels(evaluator)
        return self._has_seen_labels[evaluator]

    def _copies_labels(self, evaluator: str) -> bool:
        version = self.table.find_version(evaluator)
        if version is None or version.evaluator.kind != IMPORTED:
            return False
        rows, weights = self._unfiltered_frame
        column = self.table.get_column(evaluator).take(rows)
        is_newer = self._first_label_at is not None and version.created_at > self._first_label_at
        labels = (self.get_pass_fractions(axis).take(rows) for axis in self.frame.answers.axes)
        return any(is_label_copy(column, human, weights, is_newer=is_newer) for human in labels)

    @cached_property
    def _first_label_at(self) -> datetime | None:
        study = self.table.study
        assert study
        labels = Label.objects.filter(assignment__participant__study=study).order_by("pk")
        return get_or_compute(
            ("first label at", study.pk),
            labels.values_list("created_at", flat=True).first,
            depends_on=[study],
        )

    @cached_property
    def _unfiltered_frame(self) -> tuple[Integers, Floats]:
        """The frame's rows and their weights, so that every filter omits the same evaluators."""
        frame = StudyFrame(self.table)
        rows, weights = np.flatnonzero(frame.get_strata() != OUTSIDE_FRAME), frame.compute_weights()
        return rows, np.zeros(len(rows)) if weights is None else weights.take(rows)

    def get_pass_fractions(self, axis: str) -> Floats:
        if axis not in self._pass_fractions:
            fractions = self.frame.answers.axes[axis].compute_pass_fractions()
            self._pass_fractions[axis] = self.frame.scatter_values(fractions, np.nan)
        return self._pass_fractions[axis]

    def correct_rate(self, rows: Integers, axis: str) -> Estimate:
        """Return the rate of `rows`, corrected with all evaluators."""
        return self.correct_rates(rows, axis, [ALL_EVALUATORS])[0]

    def correct_rates(
        self, rows: Integers, axis: str, evaluators: Sequence[str | None]
    ) -> list[Estimate]:
        """Return the rate of `rows` as each evaluator, ALL_EVALUATORS or None corrects it."""
        human, weights = self.get_pass_fractions(axis).take(rows), self.weights.take(rows)
        tasks = renumber_groups(self.table.facts.task.take(rows))

        def correct_with(evaluator: str | None) -> Estimate:
            names = self.predictors if evaluator == ALL_EVALUATORS else filter(None, [evaluator])
            columns = [self.table.get_column(name).take(rows) for name in names]
            raters = np.array(columns, np.int8).reshape(len(columns), len(rows))
            return corrected_rate(raters, human, tasks, weights)

        if np.count_nonzero(~np.isnan(human) & (weights > 0)) < MIN_LABELLED:
            return [correct_with(None)] * len(evaluators)  # too few to fit a regression on
        return list(map(correct_with, evaluators))


class RateEstimator:
    """The corrected rates of a report's episodes. Infrastructure errors are left out."""

    def __init__(self, sampling: Sampling, labelled: RowSubset) -> None:
        self.sampling, self.scope = sampling, sampling.scope
        table = self.scope.table
        weights = np.zeros(len(table))
        weights[labelled.rows] = labelled.weights
        self.labels = LabelledFrame(sampling.frame, weights)
        self.is_labelled = np.zeros(len(table), bool)
        self.is_labelled[labelled.rows] = True
        self._is_infra_error = find_infra_errors(table)
        self._is_included = self.scope.mask & ~self._is_infra_error
        self._in_frame = sampling.in_frame & self._is_included

    def select_frame(self, rows: Integers) -> Integers:
        """Return those of `rows` that are in the frame, and that their own labels represent."""
        rows = rows[self._in_frame.take(rows)]
        return self.sampling.frame.select_represented(
            rows, rows[self.labels.weights.take(rows) > 0]
        )

    def estimate_frame(self, axis: str, evaluators: Sequence[str | None]) -> list[CorrectedRate]:
        rows = np.flatnonzero(self.scope.mask)
        return list(self._iter_rates(None, rows, axis, evaluators))

    def estimate_runs(self, axis: str, evaluators: Sequence[str | None]) -> list[CorrectedRate]:
        return [
            rate
            for name, rows in self._covered_runs.items()
            for rate in self._iter_rates(name, rows, axis, evaluators)
        ]

    @cached_property
    def _covered_runs(self) -> dict[str, Integers]:
        """The rows of each run that is wholly in the frame.

        A rate for part of a run would be mistaken for the whole run's.
        """
        runs = self.scope.table.facts.run
        return {
            runs.values[code].name: rows
            for code, rows in runs.group_rows(np.flatnonzero(self.scope.mask)).items()
            if len(self.select_frame(rows)) == self._is_included.take(rows).sum()
        }

    def _iter_rates(
        self, run: str | None, rows: Integers, axis: str, evaluators: Sequence[str | None]
    ) -> Iterator[CorrectedRate]:
        is_error = self._is_infra_error.take(rows[self.is_labelled.take(rows)])
        sample = self.scope.count(
            ~is_error,
            "" if run is None else format_term("run", run),
            format_term("is", "labelled"),
            NO_INFRA_ERROR_TERM if is_error.any() else "",
        )
        frame = self.select_frame(rows)
        names = [name for name in evaluators if name in TITLES or self._can_correct(name, frame)]
        for name, rate in zip(names, self.labels.correct_rates(frame, axis, names), strict=True):
            if rate.n:
                yield CorrectedRate(run, name, axis, rate, len(frame), sample)

    def _can_correct(self, evaluator: str | None, rows: Integers) -> bool:
        assert evaluator
        is_decided = get_decided_mask(self.scope.table.get_column(evaluator).take(rows))
        return bool(is_decided.any()) and not self.labels.has_seen_labels(evaluator)

    def compute_own_rate(self, evaluator: str) -> Estimate:
        """Return the fraction of the frame that `evaluator` itself passed."""
        frame = self.scope.build_subset(self.select_frame(np.flatnonzero(self.scope.mask)))
        return pass_rate(self.scope.table.get_column(evaluator).take(frame.rows), frame.clusters)


def load_rate_estimator(sampling: Sampling | None) -> RateEstimator | None:
    """Return the estimator, or None unless the labels are a random sample of the selection."""
    if sampling is None or sampling.narrowed_to_sample:
        return None
    labelled, basis = sampling.weight_subset(sampling.answers.complete)
    return RateEstimator(sampling, labelled) if basis is Basis.WEIGHTED else None


def describe_label_worth(rate: Estimate, frame_size: int) -> str:
    """Return text such as "120 labels, worth about 250"."""
    if rate.n >= frame_size:
        return f"All {format_quantity(frame_size)} are labelled"
    rounded = int(float(f"{rate.effective:.2g}"))
    qualifier = " drawn from a larger population" if rounded > frame_size else ""
    return f"{format_quantity(rate.n, 'label')}, worth about {rounded:,}{qualifier}"


def iter_corrected_findings(estimator: RateEstimator | None, axis: str) -> Iterator[Finding]:
    for rate in estimator.estimate_frame(axis, [ALL_EVALUATORS]) if estimator else []:
        if not rate.is_too_few:
            text = (
                f"On {axis}, people would pass {format_estimate(rate.rate)} of the"
                f" {format_quantity(rate.frame)} that the labels represent."
            )
            detail = f"{describe_label_worth(rate.rate, rate.frame)}."
            yield Finding(text, rate.sample, detail=detail)


UNCORRECTED_STYLE = SeriesStyle("The evaluator's own rate", "var(--muted)", "diamond", UPPER)
CORRECTED_STYLE = SeriesStyle("Corrected by people", offset=LOWER)
TOO_FEW_LABELS_NOTE = f"Under {MIN_LABELLED} labelled episodes are too few to correct a rate."


def build_corrected_section(estimator: RateEstimator | None, axis: str) -> Section | None:
    if not estimator:
        return None
    if not (rates := estimator.estimate_frame(axis, [*TITLES, *estimator.scope.evaluators])):
        return None
    headline, title = rates[0], f"The real pass rate on {axis}"
    rows, points, names = [], [], {}
    for rate in rates:
        key = rate.evaluator or ""
        names[key] = TITLES.get(rate.evaluator) or get_label(estimator.scope, key)
        own_rate = Estimate() if rate.evaluator in TITLES else estimator.compute_own_rate(key)
        rows.append(
            {
                "Estimate": cells.format_text(TITLES.get(rate.evaluator, key)),
                "Own rate": cells.format_rate(own_rate),
                **build_corrected_cells(rate, "Corrected"),
                "Worth in labels": cells.format_number(round(rate.rate.effective)),
            }
        )
        points += [
            Point(key, estimate, rate.sample, "that are labelled", style)
            for estimate, style in (
                (own_rate, UNCORRECTED_STYLE),
                (rate.rate, CORRECTED_STYLE),
            )
            if estimate.n
        ]
    chart = None if headline.is_too_few else build_interval_chart(title, names, [Panel("", points)])
    intro = (
        f"The share that people would pass, of the {format_quantity(headline.frame)}"
        f" here that the study"
        " was drawn from. Evaluators predict the unlabelled episodes, and the labels correct them."
    )
    tables = [Table(f"real-pass-rate-{axis}", title, rows)]
    by_run = [
        {"Run": cells.format_text(rate.run or ""), "In the frame": cells.format_number(rate.frame)}
        | build_corrected_cells(rate, "Corrected")
        for rate in estimator.estimate_runs(axis, [ALL_EVALUATORS])
    ]
    if len(by_run) > 1 and not headline.is_too_few:
        tables.append(Table(f"real-pass-rate-{axis}-by-run", f"By run, on {axis}", by_run))
    block = Block(chart=chart, tables=tables)
    return Section(title, intro, [block], TOO_FEW_LABELS_NOTE if headline.is_too_few else "")


def build_corrected_cells(corrected: CorrectedRate | None, heading: str) -> Row:
    if corrected is None:
        return {"Labelled": cells.UNKNOWN, heading: cells.format_rate(Estimate())}
    rate = cells.format_rate(corrected.rate)
    if corrected.is_too_few:
        rate = rate._replace(text="too few", annotation="")
    return {"Labelled": cells.format_count(corrected.sample), heading: rate}
