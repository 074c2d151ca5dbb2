"""The episodes that a prompt or a router may be tuned on, and the reference that measures it."""

import numpy as np

from annotator.labeling.models import Assignment
from annotator.raters.holdout import find_holdout, find_split
from annotator.raters.selection import Selection
from annotator.raters.table import HUMAN
from annotator.reports.common.references import Reference, build_references
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import Scope
from annotator.scoring.training import TrainingLabel
from evaluation.errors import InputError
from evaluation.evaluators.combining.router import MIN_EXAMPLES
from evaluation.stats.codes import FAIL, get_decided_mask
from evaluation.tuning.splits import Split


def select_preview_episodes(selection: Selection, count: int) -> list[int]:
    """Return `count` episode ids, labelled ones first. Deterministic, so that prompts can be
    compared.
    """
    table = selection.table
    rows = np.flatnonzero(selection.mask & ~find_holdout(table) & ~find_split(table, Split.HOLDOUT))
    if not len(rows):
        reason = "belongs to a holdout task" if len(selection) else ""
        raise InputError(f"Every matching episode {reason}." if reason else "No episode matches.")
    rows = np.random.default_rng(0).permutation(rows)
    labelled = Assignment.objects.filter(item__study__project=table.project, latest__isnull=False)
    is_labelled = table.build_mask(labelled.values_list("item__episode", flat=True))
    rows = rows[np.argsort(~is_labelled[rows], kind="stable")]
    return [int(pk) for pk in table.ids[rows[:count]]]


def find_reference(scope: Scope, rater: str) -> Reference:
    """Return the reference for `rater`: an evaluator, human.AXIS or annotator.NAME.AXIS."""
    scope.table.get_column(rater)  # raises InputError for an unknown rater
    source = rater if scope.table.find_version(rater) else rater.rpartition(".")[0]
    if source == HUMAN and scope.study is None:
        raise InputError("No study has labels yet. Name an evaluator instead, such as native.")
    references = build_references(scope, load_sampling(scope), source)
    return next((reference for reference in references if reference.rater == rater), references[0])


def build_router_examples(selection: Selection, rater: str) -> tuple[list[TrainingLabel], str]:
    """Return a router's training examples, and a description of their source."""
    table = selection.table
    reference = find_reference(Scope(selection, links=False), rater)
    rows, weights = reference.subset.rows, reference.subset.weights
    weights = np.ones(len(rows)) if weights is None else weights
    judged, is_holdout = (
        get_decided_mask(reference.verdicts) & (weights > 0),
        find_holdout(table)[rows],
    )
    columns = table.ids[rows], reference.verdicts == FAIL, weights
    examples = list(
        map(
            TrainingLabel,
            *(column[judged & ~is_holdout].tolist() for column in columns),
            strict=True,
        )
    )
    if len(examples) < MIN_EXAMPLES:
        holdout_count = np.count_nonzero(judged & is_holdout)
        raise InputError(
            f"A router needs at least {MIN_EXAMPLES} episodes that {rater} passed or failed;"
            f" there are {len(examples)}."
            + (f" Another {holdout_count:,} belong to holdout tasks." if holdout_count else "")
        )
    study = f" in the study {table.study.name}" if reference.axis and table.study else ""
    return examples, rater + study
