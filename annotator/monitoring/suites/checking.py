"""Score a suite with the current evaluators, from stored verdicts and with no model call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotator.core.formatting import format_quantity
from annotator.monitoring.models import Suite, Thresholds
from annotator.monitoring.suites.cases import SuiteCases, load_cases
from annotator.monitoring.suites.groups import find_tuning_cases, get_current_verdicts, group_cases
from annotator.monitoring.suites.missing_verdicts import describe_remedy
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import OUTCOME_NAMES, EpisodeCount, Scope, is_answered
from evaluation.stats.codes import Column


class Ratio(NamedTuple):
    numerator: EpisodeCount
    denominator: EpisodeCount

    @property
    def value(self) -> float | None:
        return self.numerator.n / self.denominator.n if self.denominator.n else None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.1%} ({self.numerator.n:,} of {self.denominator.n:,})"


class Scores(NamedTuple):
    accuracy: Ratio
    recall: Ratio


class Regression(NamedTuple):
    pk: int
    episode: str
    human: str
    was: str
    now: str

    def __str__(self) -> str:
        return f"{self.episode}: was {self.was}, is {self.now}; people say {self.human}"


class Criterion(NamedTuple):
    name: str
    is_met: bool
    text: str


@dataclass(frozen=True)
class EvaluatorResult:
    """One evaluator's result. While any verdict is missing, `now` is None and it has not passed."""

    name: str
    version: str
    baseline_version: str
    before: Scores
    now: Scores | None
    regressions: list[Regression]
    regressed: EpisodeCount
    improved: EpisodeCount
    criteria: list[Criterion]

    @property
    def outcome(self) -> str:
        if self.now is None:
            return "incomplete"
        return "pass" if all(criterion.is_met for criterion in self.criteria) else "fail"


@dataclass(frozen=True)
class SuiteResult:
    suite: Suite
    episodes: int
    results: list[EvaluatorResult]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(result.outcome == "pass" for result in self.results)


def check_suite(suite: Suite) -> SuiteResult:
    scope, cases = Scope(select_episodes(suite.project)), load_cases(suite)
    keys = dict(suite.cases.values_list("episode", "episode__key"))
    results = [
        _check_evaluator(scope, suite, cases, keys, name, baseline)
        for name, baseline in zip(suite.evaluators, cases.baseline, strict=True)
    ]
    return SuiteResult(suite, len(cases.ids), results, list(_iter_notes(scope.table, suite, cases)))


def _check_evaluator(
    scope: Scope, suite: Suite, cases: SuiteCases, keys: dict[int, str], name: str, baseline: Column
) -> EvaluatorResult:
    table, human, ids = scope.table, cases.human, cases.ids
    groups, current = (
        group_cases(table, suite, cases, name, baseline),
        get_current_verdicts(table, cases, name),
    )
    version, missing = table.evaluators.get(name), groups.missing

    def count_group(group: str) -> EpisodeCount:
        return scope.count(
            getattr(groups, group), format_term("suite", f"{suite.name}~{name}~{group}")
        )

    regressions = [
        Regression(
            int(ids[index]),
            keys[ids[index]],
            *(OUTCOME_NAMES[column[index]] for column in (human, baseline, current)),
        )
        for index in np.flatnonzero(groups.regressed)
    ]
    scores = None if missing.any() or not len(ids) else _compute_scores(count_group)
    if scores:
        criteria = list(_evaluate_criteria(suite.thresholds, scores, len(regressions)))
    elif len(ids):
        text = f"No verdict on {missing.sum():,} of {format_quantity(len(ids))}."
        criteria = [
            Criterion("verdicts", False, f"{text} {describe_remedy(table, suite, name, ids)}")
        ]
    else:
        criteria = [Criterion("verdicts", False, "No episode is left to check.")]
    return EvaluatorResult(
        name=name,
        version=version.pinned_name if version else name,
        baseline_version=suite.evaluators[name],
        before=_compute_scores(count_group, "baseline_"),
        now=scores,
        regressions=regressions,
        regressed=count_group("regressed"),
        improved=count_group("improved"),
        criteria=criteria,
    )


def _compute_scores(count_group: Callable[[str], EpisodeCount], prefix: str = "") -> Scores:
    return Scores(
        accuracy=Ratio(count_group(f"{prefix}right"), count_group(f"{prefix}counted")),
        recall=Ratio(count_group(f"{prefix}caught"), count_group(f"{prefix}failures")),
    )


def _evaluate_criteria(
    thresholds: Thresholds, scores: Scores, regression_count: int
) -> Iterator[Criterion]:
    if not scores.accuracy.denominator.n:
        yield Criterion("verdicts", False, "It skips every episode, or was tuned on it.")
    for name, ratio, minimum in (
        ("accuracy", scores.accuracy, thresholds.min_accuracy),
        ("failure recall", scores.recall, thresholds.min_recall),
    ):
        if minimum is not None:
            is_met = ratio.value is not None and ratio.value >= round(minimum, 12)
            text = f"{name.capitalize()} is {ratio}; the lowest allowed is {minimum * 100:g}%."
            yield Criterion(name, is_met, text)
    if (maximum := thresholds.max_regressions) is not None:
        text = f"{format_quantity(regression_count)} regressed; the most allowed is {maximum:,}."
        yield Criterion("regressions", regression_count <= maximum, text)


def _iter_notes(table: RaterTable, suite: Suite, cases: SuiteCases) -> Iterator[str]:
    if erased := suite.size - len(cases.ids):
        yield (
            f"Erased since it was frozen, and so left out: {erased:,} of"
            f" {format_quantity(suite.size)}."
        )
    for name in suite.evaluators:
        if tuned_count := int(find_tuning_cases(table, suite, cases, name).sum()):
            yield (
                f"Left out for {name}, since their tasks tuned it: {format_quantity(tuned_count)}."
            )
    accuracy, recall, _ = suite.thresholds
    for name, fraction in (("accuracy", accuracy), ("failure recall", recall)):
        if fraction is not None and fraction <= 0.01:
            yield (
                f"The lowest {name} is {fraction * 100:g}%, which almost any evaluator meets."
                f" If {fraction * 10_000:g}% was meant, freeze the suite again."
            )
    rows = table.locate_ids(cases.ids)[0]
    others = [name for name in table.evaluators if name not in suite.evaluators]
    if unchecked := [name for name in others if is_answered(table.get_column(name)[rows]).any()]:
        yield f"Not held to this suite: {', '.join(unchecked)}."
