"""Freeze a suite, and later take the evaluators' current verdicts as its baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from django.db.models import Max

from annotator.core.formatting import format_quantity
from annotator.monitoring.models import Suite, Thresholds
from annotator.monitoring.suites.cases import SuiteCases, is_suite_scored, load_cases, store_suite
from annotator.monitoring.suites.missing_verdicts import describe_remedy, find_missing_verdicts
from annotator.projects.models import Project, User
from annotator.raters.facts import Integers
from annotator.raters.selection import Selection, select_episodes
from annotator.raters.table import HUMAN, RaterTable
from annotator.reports.common.scope import is_answered
from annotator.scoring.pending import is_scored
from evaluation.errors import InputError
from evaluation.stats.codes import SKIPPED, Column, get_decided_mask

SCORING_MESSAGE = "Evaluators are still scoring. Try again when they have finished."


def freeze_suite(
    project: Project,
    actor: User | None,
    *,
    name: str,
    where: str = "",
    study: str = "",
    axis: str = "",
    evaluators: Sequence[str] = (),
    thresholds: Thresholds | None = None,
) -> tuple[Suite, str]:
    """Create a suite, and return it with a summary of its contents.

    `evaluators` defaults to all that rated any of its episodes.
    """
    last_sampled = project.studies.aggregate(last=Max("items__episode", default=0))["last"]
    if not is_scored(project, last_sampled):
        raise InputError(SCORING_MESSAGE)
    selection = select_episodes(project, where, study)
    table = selection.table
    if table.study is None:
        raise InputError("A suite needs human verdicts. Label a study, or import labels, first.")
    axis = axis or _find_labelled_axis(selection, table.study.rubric.axis_keys)
    human = table.get_column(f"{HUMAN}.{axis}")
    rows = np.flatnonzero(selection.mask & get_decided_mask(human))
    if not len(rows):
        raise InputError(
            f"No matching episode has a human pass or fail on {axis} in {table.study.name}."
        )
    versions, baseline = _build_baseline(table, table.ids[rows], evaluators)
    suite = Suite(
        project=project,
        name=name,
        study_name=table.study.name,
        axis=axis,
        size=len(rows),
        limits=(thresholds or Thresholds())._asdict(),
        versions=versions,
    )
    store_suite(suite, SuiteCases(table.ids[rows], human[rows], baseline), actor, "froze")
    note = (
        f"Froze {format_quantity(suite.size)} with their human verdicts on {axis} from"
        f" {suite.study_name}. The baseline is {', '.join(versions)}."
    )
    if excluded_count := len(selection) - suite.size:
        note += (
            f" Left out {excluded_count:,} with no labels, an open conflict or an unsure verdict."
        )
    return suite, note


def accept_baseline(suite: Suite, actor: User | None, evaluators: Sequence[str] = ()) -> None:
    """Make the current verdicts the baseline, keeping episodes, human verdicts and thresholds.

    `evaluators`, if given, replaces the suite's evaluators.
    """
    if not is_suite_scored(suite):
        raise InputError(SCORING_MESSAGE)
    table, cases = RaterTable(suite.project), load_cases(suite)
    if not len(cases.ids):
        raise InputError(f"Every episode of {suite.name} has been erased. Freeze a new suite.")
    names = evaluators or list(suite.evaluators)
    versions, baseline = _build_baseline(table, cases.ids, names)
    for name in names:
        if find_missing_verdicts(table, name, cases.ids).any():
            remedy = describe_remedy(table, suite, name, cases.ids)
            raise InputError(f"{name} lacks verdicts, so the baseline stays as it is. {remedy}")
    suite.versions = versions
    store_suite(suite, replace(cases, baseline=baseline), actor, "accepted a new baseline for")


def _find_labelled_axis(selection: Selection, axes: list[str]) -> str:
    columns = {axis: selection.table.get_column(f"{HUMAN}.{axis}") for axis in axes}
    return next(
        (axis for axis in axes if get_decided_mask(columns[axis])[selection.mask].any()), axes[0]
    )


def _build_baseline(
    table: RaterTable, ids: Integers, names: Sequence[str]
) -> tuple[list[str], Column]:
    rows = table.locate_ids(ids)[0]
    columns = {name: table.get_column(name)[rows] for name in table.evaluators}
    for name in names:
        if name not in columns:
            raise InputError(f"There is no evaluator {name}. There are: {', '.join(columns)}.")
        if (columns[name] == SKIPPED).all():
            raise InputError(f"{name} skips all of these episodes, so nothing could be checked.")
    selected = dict.fromkeys(
        names or (name for name in columns if is_answered(columns[name]).any())
    )
    if not selected:
        raise InputError("No evaluator has rated these episodes, so there is nothing to check.")
    versions = [table.evaluators[name].pinned_name for name in selected]
    return versions, np.array([columns[name] for name in selected])
