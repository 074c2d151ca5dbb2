"""The case masks for a check's counts, and for the filter `suite:NAME~EVALUATOR~GROUP`."""

from typing import NamedTuple

import numpy as np

from annotator.monitoring.models import Suite
from annotator.monitoring.suites.cases import SuiteCases
from annotator.monitoring.suites.missing_verdicts import find_missing_verdicts
from annotator.raters.holdout import find_tuned_on, list_tuned_raters
from annotator.raters.table import RaterTable
from evaluation.stats.codes import FAIL, MISSING, SKIPPED, Column, Mask


class CaseGroups(NamedTuple):
    """Masks over a suite's cases, for one evaluator."""

    counted: Mask
    right: Mask
    failures: Mask
    caught: Mask
    baseline_counted: Mask
    baseline_right: Mask
    baseline_failures: Mask
    baseline_caught: Mask
    regressed: Mask
    improved: Mask
    missing: Mask


def get_current_verdicts(table: RaterTable, cases: SuiteCases, name: str) -> Column:
    if name not in table.evaluators:
        return np.zeros_like(cases.human)
    return table.get_column(name)[table.locate_ids(cases.ids)[0]]


def find_tuning_cases(table: RaterTable, suite: Suite, cases: SuiteCases, name: str) -> Mask:
    """Return the cases whose task tuned the current version of `name`, or that of the baseline."""
    is_tuned = np.zeros(len(cases.ids), bool)
    for rater in list_tuned_raters(table, [name, suite.evaluators[name]]):
        is_tuned |= find_tuned_on(table, rater)[table.locate_ids(cases.ids)[0]]
    return is_tuned


def group_cases(
    table: RaterTable, suite: Suite, cases: SuiteCases, name: str, baseline: Column
) -> CaseGroups:
    current, human = get_current_verdicts(table, cases, name), cases.human
    missing, failed = find_missing_verdicts(table, name, cases.ids), human == FAIL
    right, was_right = current == human, baseline == human
    was_counted = ~np.isin(baseline, (SKIPPED, MISSING))
    # An episode that it newly skips is wrong, so that abstaining earns nothing.
    counted = (current != SKIPPED) | was_counted
    groups = CaseGroups(
        counted=counted,
        right=right,
        failures=counted & failed,
        caught=right & failed,
        baseline_counted=was_counted,
        baseline_right=was_right,
        baseline_failures=was_counted & failed,
        baseline_caught=was_right & failed,
        # With no baseline, a wrong verdict might be a regression, so it must count as one.
        regressed=counted & ~missing & ~right & (was_right | (baseline == MISSING)),
        improved=~missing & right & ~was_right & (baseline != MISSING),
        missing=missing,
    )
    is_graded = ~find_tuning_cases(table, suite, cases, name)
    return CaseGroups(*(mask & is_graded for mask in groups))
