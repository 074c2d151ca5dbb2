"""Find human verdicts that are contradicted by the evaluators that usually agree with people."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.raters.facts import Integers
from annotator.raters.holdout import find_tuned_on
from annotator.raters.table import HUMAN, RaterTable
from evaluation.stats.agreement import agreement
from evaluation.stats.codes import MISSING, Mask, get_decided_mask

SUSPECT_KEY = "suspect-label"
MIN_COMPARED = 10  # episodes that both the evaluator and people passed or failed
MIN_AGREEMENT = 0.7
MIN_KAPPA = 0.4  # excludes an evaluator that agrees only because most episodes pass


class ReliableEvaluator(NamedTuple):
    name: str
    agreement: float
    compared_count: int


@dataclass(frozen=True)
class SuspectLabels:
    """One axis's suspect labels. The arrays have an element for each row of the table."""

    evaluators: list[ReliableEvaluator]  # highest agreement first
    contradicting_counts: Integers
    supporting_counts: Integers
    mask: Mask

    def compute_margins(self) -> Integers:
        return self.contradicting_counts - self.supporting_counts


def find_suspect_labels(table: RaterTable, axis: str) -> SuspectLabels:
    """Return the verdicts on `axis` that two thirds of the reliable evaluators contradict.

    Only evaluators that passed or failed the episode count. An adjudicated verdict is not suspect.
    Raises InputError if `axis` is unknown.
    """
    human = table.get_column(f"{HUMAN}.{axis}")
    evaluators = _find_reliable_evaluators(table, axis)
    is_open = get_decided_mask(human)
    if answers := table.answers:
        is_open &= table.scatter_codes(answers.episodes, answers.axes[axis].adjudicated) == MISSING
    rows = np.flatnonzero(is_open)
    contradicting, supporting = np.zeros((2, len(table)), np.int64)
    for evaluator in evaluators:
        verdicts = table.get_column(evaluator.name)[rows]
        contradicting[rows] += get_decided_mask(verdicts) & (verdicts != human[rows])
        supporting[rows] += verdicts == human[rows]
    is_suspect = (contradicting > 0) & (contradicting >= 2 * supporting)
    return SuspectLabels(evaluators, contradicting, supporting, is_suspect)


def _find_reliable_evaluators(table: RaterTable, axis: str) -> list[ReliableEvaluator]:
    if (study := table.study) is None:
        return []
    return get_or_compute(
        ("reliable evaluators", study.pk, axis),
        lambda: _compute_reliable_evaluators(table, axis),
        depends_on=[table, study, *table.evaluators.values()],
    )


def _compute_reliable_evaluators(table: RaterTable, axis: str) -> list[ReliableEvaluator]:
    human = table.get_column(f"{HUMAN}.{axis}")
    rows = np.flatnonzero(get_decided_mask(human))
    reliable = {}
    for name, version in table.evaluators.items():
        if not version.applies_to_axis(axis):
            continue
        graded = rows[~find_tuned_on(table, name)[rows]]
        result = agreement(table.get_column(name)[graded], human[graded])
        rate, kappa = result.raw.value or 0, result.kappa or 0
        if result.n >= MIN_COMPARED and rate >= MIN_AGREEMENT and kappa >= MIN_KAPPA:
            reliable[name] = ReliableEvaluator(name, rate, result.n)

    def repeats_member(name: str) -> bool:
        """Return whether `name` combines a reliable evaluator, whose vote would count twice."""
        members = map(table.find_version, table.evaluators[name].members)
        return any(member and member.evaluator.name in reliable for member in members)

    independent = (entry for name, entry in reliable.items() if not repeats_member(name))
    return sorted(independent, key=lambda entry: -entry.agreement)
