"""A small import doesn't wait for a staged one, and extends cached columns."""

import numpy as np
import pytest

from annotator.core import cache
from annotator.episodes.staging import ERASURE_SOURCE, create_inline_import, stage_import
from annotator.episodes.storage import BATCH_SIZE, store_incrementally
from annotator.jobs.models import Watermark
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_superseded
from annotator.scoring.pending import find_pending_episodes
from annotator.scoring.versions import add_version
from annotator.search.models import IndexProgress
from evaluation.episode import Episode, Message
from tests.builders import call


def make_episode(key, turn_count=1, **fields):
    steps = [Message("user", f"{fields.get('conversation', key)} {n}") for n in range(turn_count)]
    return Episode(id=key, steps=steps, **fields)


@pytest.fixture
def staged_import(project):
    """A file import that is suspended after its first batch."""
    episodes = [make_episode(f"file-{number}") for number in range(BATCH_SIZE)]
    batches = store_incrementally(project, episodes, source="file", default_name="file")
    next(batches)
    yield batches
    batches.close()


def test_a_small_import_is_stored_and_scored_during_a_staged_one(
    project, staged_import, seed_episodes, run_jobs
):
    [row] = seed_episodes([make_episode("live")])
    run_jobs()
    assert row.verdicts.exists()
    assert project.episodes.count() == 1

    list(staged_import)
    assert len(find_pending_episodes(project)) == BATCH_SIZE
    assert IndexProgress.objects.get().last_episode < project.episodes.earliest("pk").pk


def test_the_watermark_passes_a_staged_import_that_is_rolled_back(
    project, staged_import, seed_episodes, run_jobs
):
    [row] = seed_episodes([make_episode("live")])
    run_jobs()
    staged_import.close()
    run_jobs()
    assert Watermark.objects.get().last_episode == row.pk


def test_a_small_import_waits_if_a_staged_one_has_its_id(project, staged_import):
    assert create_inline_import(project, "API", ["file-3"], [], None) is None


def test_a_small_import_waits_for_an_erasure(project):
    with stage_import(project, ERASURE_SOURCE):
        assert create_inline_import(project, "API", ["a"], [], None) is None


def test_a_new_evaluator_version_scores_old_episodes_while_new_ones_arrive(
    project, seed_episodes, run_jobs
):
    seed_episodes([make_episode("old")])
    run_jobs()
    add_version(project, "another", "native", {})
    seed_episodes([make_episode("new")])
    run_jobs()
    assert find_pending_episodes(project) == []


def test_extended_columns_equal_rebuilt_ones(project, seed_episodes, seed_verdicts):
    def read_columns():
        table = RaterTable(project)
        facts = table.facts
        categories = (facts.run, facts.task_id, facts.tools, facts.day)
        arrays = (facts.ids, facts.task, facts.numbers["steps"], table.get_column("judge"))
        return (
            [[column.values[code] for code in column.codes] for column in categories],
            [np.asarray(array).tolist() for array in (*arrays, get_superseded(table))],
        )

    first = [make_episode("a", task_id="1"), make_episode("b", conversation="chat")]
    seed_verdicts("judge", seed_episodes(first), ["pass", "fail"])
    read_columns()
    generation = RaterTable(project).generation
    later = [make_episode("c", 2, conversation="chat"), make_episode("d", task_id="1")]
    later.append(Episode(id="e", steps=[call("book")], task_id="2"))
    rows = seed_episodes(later[:2]) + seed_episodes(later[2:], run="other")
    seed_verdicts("judge", rows, ["fail", None, "pass"])

    extended = read_columns()
    assert RaterTable(project).generation == generation
    assert extended[1][-1] == [False, True, False, False, False]
    cache.entries.clear()
    assert extended == read_columns()
