"""Sampling weights, and what a study's labels represent: its frame, only themselves, or nothing."""

from enum import StrEnum
from functools import cached_property

import numpy as np

from annotator.labeling.answers import StudyAnswers
from annotator.labeling.models import Study
from annotator.raters.facts import Integers
from annotator.raters.frames import OUTSIDE_FRAME, StudyFrame
from annotator.raters.registry import load_filter_keys
from annotator.raters.syntax import Term, requires_term
from annotator.raters.table import ANNOTATOR, HUMAN
from annotator.raters.visibility import get_superseded
from annotator.reports.common.scope import RowSubset, Scope
from evaluation.stats.codes import Floats, Mask


class Basis(StrEnum):
    WEIGHTED = "weighted"
    UNSAMPLED = "unsampled"
    EMPTY_STRATUM = "empty_stratum"
    FILTERED_ON_LABELS = "filtered_on_labels"

    @property
    def supports_rates(self) -> bool:
        return self in (Basis.WEIGHTED, Basis.UNSAMPLED)


class Sampling:
    """A study's sampling design within a scope. Masks have one entry per sampled episode."""

    def __init__(self, scope: Scope, study: Study, answers: StudyAnswers) -> None:
        self.scope, self.study, self.answers = scope, study, answers
        table = scope.table
        self.rows, self.present = table.locate_ids(answers.episodes)
        self.narrowed_to_sample = requires_term(scope.selection.expression, self._selects_sample)
        # As one alternative of an OR, the sample is overrepresented among the selected episodes.
        self.filtered_on_labels = any(
            not self.narrowed_to_sample if self._selects_sample(term) else self._reads_labels(term)
            for term in scope.selection.terms
        )
        self.frame = StudyFrame(
            table,
            None if self.narrowed_to_sample else scope.mask,
            with_superseded=bool((scope.mask & get_superseded(table)).any()),
        )
        self.has_frame = self.frame.has_episodes

    @cached_property
    def in_frame(self) -> Mask:
        """The table's rows that estimates cover. A round with too few labels is not among them."""
        in_frame: Mask = self.frame.get_strata() != OUTSIDE_FRAME
        return in_frame

    def weight_subset(self, completed: Mask) -> tuple[RowSubset, Basis]:
        """Return the selected episodes among `completed`, and the basis of their rates.

        Weights are computed from all of `completed`, selected or not.
        """
        rows = self.rows[completed[self.present]]
        selected = self.scope.mask[rows]
        unweighted = self.scope.build_subset(rows[selected])
        if self.filtered_on_labels:
            return unweighted, Basis.FILTERED_ON_LABELS
        if not self.has_frame:
            return unweighted, Basis.UNSAMPLED
        weights = self.frame.compute_weights(completed)
        if weights is not None and len(unweighted.rows) and not self.narrowed_to_sample:
            weights = self._keep_represented(weights, unweighted.rows, completed)
        if weights is None:
            return unweighted, Basis.EMPTY_STRATUM
        subset = RowSubset(unweighted.rows, unweighted.clusters, weights.take(unweighted.rows))
        return subset, Basis.WEIGHTED

    def _keep_represented(
        self, weights: Floats, labelled_rows: Integers, completed: Mask
    ) -> Floats | None:
        """Return `weights` with 0 for the rounds that the filter leaves without enough labels.

        Returns None if that is all of them.
        """
        in_frame = self.frame.get_strata(completed) != OUTSIDE_FRAME
        frame_rows = np.flatnonzero(in_frame & self.scope.mask)
        rows = self.frame.select_represented(frame_rows, labelled_rows)
        if len(rows) == len(frame_rows):
            return weights
        kept_weights = np.zeros_like(weights)
        kept_weights[rows] = weights.take(rows)
        return kept_weights if len(rows) else None

    def _selects_sample(self, term: Term) -> bool:
        """Return whether `term` keeps every labelled episode but drops the rest of the frame."""
        sample_value = {"study": self.study.name, "is": "labelled"}.get(term.key or "")
        return not term.negated and sample_value in term.values

    def _reads_labels(self, term: Term) -> bool:
        if term.key in ("agree", "differ"):
            return any(self._is_human(rater) for pair in term.values for rater in pair.split("~"))
        if term.key == "is":
            return bool({"labelled", "conflict", "reviewed", "unexplained"} & set(term.values))
        key = load_filter_keys().get(term.key or "")
        if key is None:
            return self._is_human(term.key or "")
        if callable(key.reads_labels):
            return any(key.reads_labels(self.scope.table, value) for value in term.values)
        return key.reads_labels

    def _is_human(self, rater: str) -> bool:
        has_human_prefix = rater.startswith((f"{HUMAN}.", f"{ANNOTATOR}."))
        return has_human_prefix and not self.scope.table.find_version(rater)


def load_sampling(scope: Scope) -> Sampling | None:
    study, answers = scope.study, scope.table.answers
    return Sampling(scope, study, answers) if study and answers else None


BASIS_NOTES = {
    Basis.WEIGHTED: "Rates are weighted to represent the episodes that the study was drawn from."
    " Counts are unweighted.",
    Basis.UNSAMPLED: "These labels were imported or picked by hand, so the figures describe only"
    " the labelled episodes.",
    Basis.EMPTY_STRATUM: "A stratum of the study has no finished label among these episodes, so"
    " the labels don't represent them all.",
    Basis.FILTERED_ON_LABELS: "The filter selects by people's answers, which would bias any rate"
    " measured against them.",
}
