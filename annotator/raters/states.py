"""Episode masks that both the filter and the reports use."""

import numpy as np
from django.db.models import QuerySet

from annotator.core.database import read_columns
from annotator.episodes.models import Episode
from annotator.raters.facts import Integers
from annotator.raters.table import RaterTable
from evaluation.stats.codes import FAIL, PASS, Column, Mask


def match_forbidden_write(table: RaterTable) -> Mask:
    numbers = table.facts.numbers
    mask: Mask = (numbers["committed_writes"] > 0) & (numbers["gold_writes"] == 0)
    return mask


def match_incomplete(table: RaterTable) -> Mask:
    def load_ids(episodes: QuerySet[Episode]) -> Integers:
        [ids] = read_columns(episodes.filter(incomplete__isnull=False), "pk")
        return np.array(ids, np.int64)

    ids = table.get_appendable("incomplete", load_ids, lambda old, new: np.concatenate([old, new]))
    return table.build_mask(ids)


def match_disputed(table: RaterTable) -> Mask:
    passed, failed = np.zeros((2, len(table)), bool)
    for name in table.evaluators:
        column = table.get_column(name)
        passed |= column == PASS
        failed |= column == FAIL
    mask: Mask = passed & failed
    return mask


def match_labelled(table: RaterTable) -> Mask:
    answers = table.answers
    return table.build_mask(answers.episodes[answers.complete] if answers else [])


def match_conflicts(table: RaterTable, axis: str | None = None) -> Mask:
    answers = table.get_axis_answers(axis) if axis else table.answers
    if answers is None:
        return table.build_mask([])
    conflicts = [answers.all_axes[key].conflict for key in ([axis] if axis else answers.all_axes)]
    return table.build_mask(answers.episodes[np.any(conflicts, axis=0)])


def classify_agreement(labels: Column) -> dict[str, Mask]:
    """Return masks of the episodes whose 2+ pass/fail labels all pass, all fail or differ."""
    passes, fails = (labels == PASS).sum(axis=0), (labels == FAIL).sum(axis=0)
    return {
        "pass": (passes > 1) & (fails == 0),
        "fail": (fails > 1) & (passes == 0),
        "differ": np.minimum(passes, fails) > 0,
    }
