from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.episodes import storage
from annotator.episodes.loading import load_episode
from annotator.episodes.models import AgentContext, Episode, Import
from annotator.episodes.storage import store_episodes
from annotator.raters.selection import select_episodes
from evaluation.episode import Action, Tool
from evaluation.errors import InputError
from tests.builders import call, episode, user


def import_episodes(project, episodes, **options):
    return store_episodes(project, episodes, source="file", default_name="results", **options)


def test_an_episode_round_trips_and_its_policy_is_stored_once(seed_episodes):
    shared = {"policy": "Be kind.", "tools": [Tool("look")], "gold": [Action("look", {"a": 1})]}
    episodes = [episode(user(f"Nul \0 and ü {n}"), call("look"), **shared) for n in range(3)]
    assert [load_episode(row) for row in seed_episodes(episodes)] == episodes
    assert AgentContext.objects.count() == 1


def test_importing_again_adds_nothing_and_a_grown_run_adds_the_rest(project):
    episodes = [episode(user("Hi")) for _ in range(3)]
    import_episodes(project, episodes[:2])
    again, grown = import_episodes(project, episodes[:2]), import_episodes(project, episodes)
    assert [(again.added, again.known), (grown.added, grown.known)] == [(0, 2), (1, 2)]
    assert project.runs.get().episodes.count() == 3


def test_two_files_of_one_name_are_two_runs_unless_a_run_is_named(project):
    for options in ({}, {}, {"run_name": "results"}):
        import_episodes(project, [episode()], **options)
    sizes = {run.name: run.episodes.count() for run in project.runs.all()}
    assert sizes == {"results": 2, "results-2": 1}


def test_an_id_with_other_content_rejects_the_file_and_is_named(project, monkeypatch):
    monkeypatch.setattr(storage, "BATCH_SIZE", 2)
    import_episodes(project, [episode(user("First"), id="same")])
    later = [episode(policy="New"), episode(), episode(user("Second"), id="same")]
    with pytest.raises(InputError, match="same"):
        import_episodes(project, later)
    assert load_episode(Episode.including_hidden.get()).steps == [user("First")]
    assert (project.runs.count(), AgentContext.objects.count()) == (1, 1)


def test_episodes_are_hidden_until_the_import_is_published(project, monkeypatch):
    monkeypatch.setattr(storage, "BATCH_SIZE", 2)
    counts = []

    def record_counts(_):
        counts.append((Episode.including_hidden.count(), len(select_episodes(project))))

    import_episodes(project, [episode() for _ in range(4)], progress=record_counts)
    assert counts == [(2, 0), (4, 0)]
    assert len(select_episodes(project)) == 4


def test_the_next_import_deletes_the_rows_of_an_expired_one(project):
    episodes = [episode()]
    import_episodes(project, episodes)
    Import.objects.update(
        is_published=False, lease_expires_at=timezone.now() - timedelta(seconds=1)
    )
    assert import_episodes(project, episodes).added == 1
    assert [run.name for run in project.runs.all()] == ["results"]


def test_episodes_of_another_domain_cannot_join_a_run(project):
    import_episodes(project, [episode(domain="airline")], run_name="mixed")
    with pytest.raises(InputError, match=r"airline pack.*need retail"):
        import_episodes(project, [episode(domain="retail")], run_name="mixed")


def test_a_longer_version_with_the_same_id_supersedes_the_first(project):
    messages = [user("Hi"), user("Cancel it."), user("Now.")]
    versions = [episode(*messages[:length], id="trace", conversation="c") for length in (1, 2, 3)]
    counts = [import_episodes(project, [version]) for version in [*versions, *versions]]
    assert [(n.added, n.superseded) for n in counts] == [(1, 0), (1, 1), (1, 1), *[(0, 0)] * 3]
    assert len(load_episode(project.episodes.get(key="trace")).steps) == 1
    assert len(load_episode(project.episodes.get(superseded_by=None)).steps) == 3
