"""The tasks that are held out, and those that tuning has used. Draws keep the two disjoint."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.labeling.models import Item
from annotator.raters.matching import build_unknown_error
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_latest_rows, get_superseded
from annotator.scoring.models import (
    EvaluatorVersion,
    PreviewResult,
    Router,
    SplitAssignment,
    TuningEpisode,
)
from evaluation.stats.codes import Mask

TUNED_ON = "tuned-on"  # the filter key of `find_tuned_on`


def find_holdout(table: RaterTable) -> Mask:
    """Return the mask of all trials, in any run, of the tasks that a holdout study sampled."""
    items = Item.objects.filter(study__project=table.project, study__is_holdout=True)
    return _match_tasks(table, items.values_list("episode", flat=True))


def list_holdout_studies(table: RaterTable, episode_id: int) -> list[str]:
    """Return the names of the holdout studies that sampled the task of `episode_id`."""
    items = Item.objects.filter(study__project=table.project, study__is_holdout=True)
    trial_ids = set(table.ids[_match_tasks(table, [episode_id])].tolist())
    rows = items.values_list("episode", "study__name")
    return sorted({name for sampled_id, name in rows if sampled_id in trial_ids})


def find_tuning(table: RaterTable) -> Mask:
    """Return the mask of all trials of the tasks that tuned an evaluator or are in a study.

    The labels of any study that is not a holdout are shown beside verdicts, and so guide tuning.
    """
    project = table.project
    items = Item.objects.filter(study__project=project, study__is_holdout=False)
    tuning_episodes = TuningEpisode.objects.filter(version__evaluator__project=project)
    routers = Router.objects.filter(version__evaluator__project=project)
    episode_ids = chain(
        items.values_list("episode", flat=True),
        tuning_episodes.values_list("episode", flat=True),
        *routers.values_list("episodes", flat=True),
    )
    return _match_tasks(table, episode_ids) | find_previewed(table)


def find_previewed(table: RaterTable) -> Mask:
    previews = PreviewResult.objects.filter(job__project=table.project)
    return _match_tasks(table, previews.values_list("episode", flat=True))


def find_split(table: RaterTable, split: str) -> Mask:
    """Return the mask of all trials of the tasks that alignments assigned to `split`."""
    assignments = SplitAssignment.objects.filter(episode__project=table.project, split=split)
    return _match_tasks(table, assignments.values_list("episode", flat=True))


def find_tuned_on(table: RaterTable, evaluator: str) -> Mask:
    """Return the mask of all trials of the tasks whose labels tuned `evaluator`, or a member."""
    if table.find_version(evaluator) is None:
        raise build_unknown_error("evaluator", evaluator, table.evaluators)
    mask = np.zeros(len(table), bool)
    for version in _iter_tuned_versions(table, evaluator):
        episode_ids = version.tuning_episodes.values_list("episode", flat=True)
        mask |= get_or_compute(
            ("tuned on", version.pk),
            partial(_match_tasks, table, episode_ids),
            depends_on=[table, version],
        )
    return mask


def list_tuned_raters(table: RaterTable, raters: Iterable[str]) -> list[str]:
    """Return the evaluators among `raters` that were tuned on labels, or have such a member."""
    return [name for name in raters if any(_iter_tuned_versions(table, name))]


def _iter_tuned_versions(table: RaterTable, name: str) -> Iterator[EvaluatorVersion]:
    if version := table.find_version(name):
        yield from [version] * version.is_tuned
        for member in version.typed_spec.member_names:
            yield from _iter_tuned_versions(table, member)


def is_trained_on(table: RaterTable, evaluator: str, episodes: Mask) -> bool:
    """Return whether `evaluator`, or a member of it, was trained or tuned on any of `episodes`."""
    if (version := table.find_version(evaluator)) is None:
        return False
    if list_tuned_raters(table, [evaluator]) and (find_tuned_on(table, evaluator) & episodes).any():
        return True
    if version.typed_spec.is_trainable:
        episode_ids = Router.objects.filter(version=version).values_list("episodes", flat=True)
        if (table.build_mask(chain(*episode_ids)) & episodes).any():
            return True
    return any(is_trained_on(table, member, episodes) for member in version.members)


def _match_tasks(table: RaterTable, episode_ids: Iterable[int]) -> Mask:
    """Return the mask of all trials of the tasks of `episode_ids`, and of their other versions."""
    tasks = table.facts.task
    mask = np.isin(tasks, tasks[table.build_mask(episode_ids)])
    if not (mask.any() and get_superseded(table).any()):
        return mask
    # Without a task id, each version of a conversation is a task of its own.
    latest_rows = get_latest_rows(table)
    return np.isin(latest_rows, latest_rows[mask])
