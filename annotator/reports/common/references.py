"""The reference for measuring evaluators: the human verdict, an annotator or an evaluator."""

from dataclasses import dataclass, replace

import numpy as np

from annotator.raters.syntax import format_term
from annotator.raters.table import ANNOTATOR, HUMAN, RaterTable
from annotator.reports.common.sampling import BASIS_NOTES, Basis, Sampling
from annotator.reports.common.scope import EpisodeCount, RowSubset, Scope
from evaluation.errors import InputError
from evaluation.stats.codes import FAIL, MISSING, PASS, Column, get_decided_mask


@dataclass(frozen=True)
class Reference:
    rater: str  # as the filter names it
    name: str  # as displayed in a sentence
    subset: RowSubset
    verdicts: Column  # on the subset's rows
    judged: EpisodeCount  # the episodes that it passed or failed
    failures: EpisodeCount
    axis: str | None = None
    basis: Basis | None = None  # None for an evaluator, which needs no sample
    conflicts: EpisodeCount | None = None

    @property
    def supports_rates(self) -> bool:
        return self.basis is None or self.basis.supports_rates

    @property
    def title(self) -> str:
        return f"{self.name} on {self.axis}" if self.axis else self.name


def list_labelled_axes(table: RaterTable) -> list[str]:
    """Return the study's axes on which anyone answered pass or fail, or all if there are none."""
    axes = table.answers.axes if table.answers else {}
    labelled = [
        key
        for key, axis in axes.items()
        if get_decided_mask(axis.labels).any() or get_decided_mask(axis.human).any()
    ]
    return labelled or list(axes)


def get_reference_options(scope: Scope) -> dict[str, str]:
    """Return each available reference with its display name. The first is the default."""
    answers, options = scope.table.answers, {}
    if answers and any(axis.labels.any() for axis in answers.axes.values()):
        annotators = {
            f"{ANNOTATOR}.{name}": f"Annotator {name}"
            for index, name in enumerate(answers.annotators)
            if any(axis.labels[index].any() for axis in answers.axes.values())
        }
        options = {HUMAN: "The human verdict", **annotators}
    evaluators = {name: name for name in scope.evaluators}
    if answers and scope.table.build_mask(answers.episodes[answers.complete])[scope.mask].any():
        return options | evaluators
    return evaluators | options


def build_references(scope: Scope, sampling: Sampling | None, rater: str) -> list[Reference]:
    """Return the references for `rater`: one for an evaluator, one per axis for humans."""
    if scope.table.find_version(rater):
        name = scope.get_short_name(rater)
        verdicts = scope.get_column(name)
        return [
            Reference(name, name, scope.selected, verdicts, *_count_verdicts(scope, name, verdicts))
        ]
    if sampling and (rater == HUMAN or rater.startswith(f"{ANNOTATOR}.")):
        return [
            _build_human_reference(scope, sampling, rater, axis) for axis in sampling.answers.axes
        ]
    known_names = ", ".join(get_reference_options(scope)) or "nothing yet"
    raise InputError(f"{rater} can't be the reference. Choose from: {known_names}.")


def _build_human_reference(scope: Scope, sampling: Sampling, source: str, axis: str) -> Reference:
    rater, answers = f"{source}.{axis}", sampling.answers
    column = scope.table.get_column(rater)
    if source == HUMAN:
        name, completed = "people", answers.complete
        open_conflicts = sampling.rows[answers.axes[axis].conflict[sampling.present]]
        conflicts = scope.count(scope.mask[open_conflicts], format_term(rater, "conflict"))
    else:
        name, conflicts = source.removeprefix(f"{ANNOTATOR}."), None
        completed = answers.axes[axis].labels[answers.annotators.index(name)] != MISSING
    subset, basis = sampling.weight_subset(completed)
    verdicts = subset.take_rows(column)
    counts = _count_verdicts(scope, rater, verdicts)
    return Reference(rater, name, subset, verdicts, *counts, axis, basis, conflicts)


def exclude_tuning_labels(
    scope: Scope, reference: Reference, *evaluators: str
) -> tuple[Scope, Reference]:
    """Return `scope` and `reference` without the human verdicts that can't grade `evaluators`."""
    scope, is_tuned = scope.exclude_tuned(reference.rater, *evaluators)
    if is_tuned is None:
        return scope, reference
    verdicts = np.where(is_tuned[reference.subset.rows], MISSING, reference.verdicts).astype(
        np.int8
    )
    judged, failures = _count_verdicts(scope, reference.rater, verdicts)
    return scope, replace(reference, verdicts=verdicts, judged=judged, failures=failures)


def _count_verdicts(
    scope: Scope, rater: str, verdicts: Column
) -> tuple[EpisodeCount, EpisodeCount]:
    return (
        scope.count(get_decided_mask(verdicts), scope.build_term(rater, PASS, FAIL)),
        scope.count(verdicts == FAIL, scope.build_term(rater, FAIL)),
    )


def get_basis_notes(reference: Reference) -> tuple[str, str]:
    """Return the section introduction and the warning for `reference`. At most one is set."""
    note = BASIS_NOTES[reference.basis] if reference.basis else ""
    return (note, "") if reference.basis is Basis.WEIGHTED else ("", note)
