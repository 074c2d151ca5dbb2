"""All the metrics of one selection, each computed lazily."""

from functools import cached_property

from annotator.raters.selection import Selection
from annotator.raters.states import match_disputed
from annotator.raters.syntax import format_term
from annotator.raters.table import HUMAN
from annotator.reports.accuracy.metrics import Accuracy, get_accuracy
from annotator.reports.annotators import AnnotatorAgreement, compute_annotator_agreement
from annotator.reports.coded_agreement import CodedAgreement, compute_coded_agreement
from annotator.reports.common.comparisons import RaterPair, compare_evaluator_pairs
from annotator.reports.common.references import (
    Reference,
    build_references,
    get_reference_options,
    list_labelled_axes,
)
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.runs.corrected import (
    ALL_EVALUATORS,
    CorrectedRate,
    RateEstimator,
    load_rate_estimator,
)
from annotator.reports.runs.metrics import RunMetrics, get_run_metrics
from annotator.reports.runs.ranking import Ranking, get_rankings
from annotator.reports.slices import Slice, find_worst_slices
from annotator.reports.trend.metrics import Trend, get_default_interval
from annotator.reports.verdicts.metrics import (
    DetectionCounts,
    GoldWarning,
    VerdictCounts,
    VerdictPattern,
    count_detections,
    count_forbidden_episodes,
    count_verdicts,
    get_top_patterns,
    list_gold_warnings,
)
from evaluation.stats.codes import get_decided_mask
from evaluation.stats.corrected import MIN_LABELLED


class Report:
    def __init__(self, selection: Selection, reference: str = "", *, links: bool = True) -> None:
        """Resolve `reference` in `selection`. Raises InputError if it doesn't exist."""
        self.scope = scope = Scope(selection, links=links)
        self.sampling = load_sampling(scope)
        self.axes = list_labelled_axes(scope.table)
        self.episodes = scope.count(scope.mask)
        self.reference_options = get_reference_options(scope)
        self.reference_name = reference or next(iter(self.reference_options), "")
        self.references: list[Reference] = (
            build_references(scope, self.sampling, self.reference_name)
            if self.reference_name
            else []
        )

    @cached_property
    def accuracy(self) -> list[Accuracy]:
        """The accuracy against the selected reference: one per labelled axis for a human one."""
        return [
            get_accuracy(self.scope, reference)
            for reference in self.references
            if reference.axis in (None, *self.axes)
        ]

    def find_accuracy(self, axis: str) -> Accuracy | None:
        """Return the accuracy on `axis`. Against an evaluator it is the same for every axis."""
        return next((item for item in self.accuracy if item.reference.axis in (None, axis)), None)

    @cached_property
    def default_axis(self) -> str:
        """The first axis that has enough human verdicts, else the one that has the most."""
        if (answers := self.scope.table.answers) is None:
            return ""
        counts = {axis: int(get_decided_mask(answers.axes[axis].human).sum()) for axis in self.axes}
        return max(counts, key=lambda axis: min(counts[axis], MIN_LABELLED), default="")

    @cached_property
    def against_humans(self) -> list[Accuracy]:
        """The accuracy against the human verdict on every axis of the rubric."""
        if not self.sampling:
            return []
        return [
            get_accuracy(self.scope, reference)
            for reference in build_references(self.scope, self.sampling, HUMAN)
        ]

    @cached_property
    def annotators(self) -> dict[str, AnnotatorAgreement]:
        sampling = self.sampling
        return (
            {axis: compute_annotator_agreement(sampling, axis) for axis in sampling.answers.axes}
            if sampling
            else {}
        )

    @cached_property
    def coded_agreement(self) -> dict[str, CodedAgreement]:
        """The annotators' agreement on each choice and scale axis."""
        if not (sampling := self.sampling):
            return {}
        return {
            key: compute_coded_agreement(sampling, coded)
            for key, coded in sampling.answers.coded_axes.items()
            if coded.axis.type != "text"
        }

    @cached_property
    def verdict_counts(self) -> list[VerdictCounts]:
        return count_verdicts(self.scope)

    @cached_property
    def pairs(self) -> list[RaterPair]:
        return compare_evaluator_pairs(self.scope)

    @cached_property
    def disputed(self) -> EpisodeCount:
        scope = self.scope
        return scope.count(match_disputed(scope.table) & scope.mask, format_term("is", "disputed"))

    @cached_property
    def patterns(self) -> list[VerdictPattern]:
        return get_top_patterns(self.scope)

    @cached_property
    def forbidden(self) -> EpisodeCount:
        return count_forbidden_episodes(self.scope)

    @cached_property
    def detections(self) -> list[DetectionCounts]:
        return count_detections(self.scope)

    @cached_property
    def gold_warnings(self) -> list[GoldWarning]:
        return list_gold_warnings(self.scope)

    @cached_property
    def worst_slices(self) -> list[tuple[str, Slice]]:
        """Each evaluator's worst slices, on the default axis."""
        accuracy = self.find_accuracy(self.default_axis)
        return find_worst_slices(accuracy) if accuracy else []

    @cached_property
    def runs(self) -> list[RunMetrics]:
        return get_run_metrics(self.scope)

    @cached_property
    def rankings(self) -> list[Ranking]:
        return get_rankings(self.scope, self.runs)

    @cached_property
    def rate_estimator(self) -> RateEstimator | None:
        return load_rate_estimator(self.sampling)

    @cached_property
    def corrected(self) -> list[CorrectedRate]:
        """The rates for each axis, for the frame and each run, from labels and each evaluator."""
        if (rates := self.rate_estimator) is None:
            return []
        names = [None, ALL_EVALUATORS, *self.scope.evaluators]
        return [
            rate
            for axis in self.axes
            for rate in (*rates.estimate_frame(axis, names), *rates.estimate_runs(axis, names))
        ]

    @cached_property
    def trends(self) -> list[Trend]:
        """The trend of each axis that has a corrected rate."""
        scope, estimator = self.scope, self.rate_estimator
        interval = get_default_interval(scope)
        return [Trend(scope, estimator, axis, interval) for axis in self.axes if estimator]
