"""A suite's frozen verdicts, as columns."""

import re
from dataclasses import dataclass

import numpy as np
from django.db import IntegrityError
from django.db.models import Max

from annotator.core.database import insert_rows, write_transaction
from annotator.monitoring.models import Case, Suite, Thresholds
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.facts import Integers
from annotator.scoring.pending import is_scored
from evaluation.errors import InputError
from evaluation.stats.codes import FAIL, Column


@dataclass(frozen=True)
class SuiteCases:
    ids: Integers  # episode ids, ascending
    human: Column
    baseline: Column  # shape: (evaluators, episodes)


def find_suite(project: Project, name: str) -> Suite:
    if suite := project.suites.filter(name=name).first():
        return suite
    known_names = ", ".join(project.suites.order_by("name").values_list("name", flat=True))
    raise InputError(
        f"There is no suite named {name}." + f" There are: {known_names}." * bool(known_names)
    )


def load_cases(suite: Suite) -> SuiteCases:
    rows = list(suite.cases.order_by("episode").values_list("episode", "human", "baseline"))
    digits = np.frombuffer("".join(row[2] for row in rows).encode(), np.int8) - np.int8(ord("0"))
    return SuiteCases(
        np.array([row[0] for row in rows], np.int64),
        np.array([row[1] for row in rows], np.int8),
        digits.reshape(len(rows), len(suite.versions)).T,
    )


def is_suite_scored(suite: Suite) -> bool:
    """Return whether the suite's episodes have current local verdicts. Later ones don't matter."""
    return is_scored(suite.project, suite.cases.aggregate(last=Max("episode", default=0))["last"])


def store_suite(suite: Suite, cases: SuiteCases, actor: User | None, action: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,79}", suite.name):
        raise InputError(
            f"name must be up to 80 letters, digits, hyphens and underscores, not {suite.name!r}."
        )
    suite.limits = _validate_thresholds(suite.thresholds, cases)._asdict()
    columns = (cases.ids.tolist(), cases.human.tolist(), cases.baseline.T.tolist())
    rows = [
        {"episode_id": pk, "human": human, "baseline": "".join(map(str, codes))}
        for pk, human, codes in zip(*columns, strict=True)
    ]
    try:
        with write_transaction():
            suite.save()
            suite.cases.all().delete()
            insert_rows(Case, [row | {"suite_id": suite.pk} for row in rows])
            audit.record_event(suite.project, actor, f"{action} the suite {suite.name}")
    except IntegrityError:
        if suite.project.suites.filter(name=suite.name).exclude(pk=suite.pk).exists():
            raise InputError(f"There is a suite named {suite.name} already.") from None
        raise InputError("Some of the episodes have just been erased. Try again.") from None


def delete_suite(suite: Suite, actor: User | None) -> None:
    with write_transaction():
        audit.record_event(suite.project, actor, f"deleted the suite {suite.name}")
        suite.delete()


def _validate_thresholds(thresholds: Thresholds, cases: SuiteCases) -> Thresholds:
    """Validate `thresholds`. With none set, allow no regression, so that any suite can fail."""
    accuracy, recall, regressions = thresholds
    for name, fraction in (("min_accuracy", accuracy), ("min_recall", recall)):
        if fraction is not None and not 0 < fraction <= 1:
            raise InputError(
                f"{name} is {fraction:g}, but must be a fraction above 0 and at most 1."
            )
    if regressions is not None and regressions < 0:
        raise InputError(f"max_regressions is {regressions}, but must be 0 or more.")
    if recall is not None and FAIL not in cases.human:
        raise InputError("People failed none of these episodes, so there is no recall to require.")
    return Thresholds(max_regressions=0) if thresholds == Thresholds() else thresholds
