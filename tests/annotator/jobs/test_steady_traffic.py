"""Maintenance jobs and commands make progress although some episode is always unscored."""

import pytest

from annotator.cli import waiting
from annotator.gating.replays import find_pending_replays
from annotator.jobs import runner
from annotator.jobs.dispatch import lease_jobs
from annotator.jobs.models import Watermark
from annotator.jobs.planning import plan_jobs
from annotator.jobs.registry import load_job_kinds
from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.monitors import create_monitor
from annotator.schemas.drift import get_open_drifts
from annotator.scoring.pending import find_pending_episodes
from annotator.search.models import IndexProgress
from tests.annotator.monitoring.factories import make_booking
from tests.builders import call


@pytest.fixture
def send_episodes(seed_episodes):
    def send(count=1, day=2, returns="two"):
        episodes = [make_booking(day, returns=returns) for _ in range(count)]
        for episode in episodes:
            episode.steps.append(call("cancel_reservation", reservation_id="A"))
        return seed_episodes(episodes, domain="airline")

    return send


def run_worker_cycle(after_planning=lambda: None):
    """Plan every job kind once, then run the planned jobs."""
    for kind in load_job_kinds().values():
        plan_jobs(kind)
    after_planning()
    for job_id, lease, _ in list(lease_jobs({"free": 100, "urgent": 100})):
        runner.execute_job(job_id, lease)


def test_maintenance_follows_scoring_within_three_cycles(project, send_episodes):
    send_episodes(10, day=1, returns=2)
    monitor = create_monitor(
        project, None, MonitorMeasure(tool="book"), name="b", threshold=0.2, minimum=10
    )
    last_id = send_episodes(10)[-1].pk
    for _ in range(3):
        run_worker_cycle(after_planning=send_episodes)
        assert find_pending_episodes(project)

    monitor.refresh_from_db()
    assert monitor.status == "crossed"
    assert get_open_drifts(project).get().tool == "book"
    assert IndexProgress.objects.get().last_episode >= last_id
    assert min(find_pending_replays(project)) > last_id


def test_maintenance_leaves_unscored_episodes_until_scoring_is_done(project, send_episodes):
    send_episodes()
    for kind in [*load_job_kinds().values()] * 2:
        plan_jobs(kind)
    assert [job.kind for job in project.jobs.all()] == ["score"]


def test_a_project_from_before_watermarks_gets_one(project, send_episodes, run_jobs):
    [row] = send_episodes()
    run_jobs()
    Watermark.objects.all().delete()
    run_jobs()
    assert Watermark.objects.get().last_episode == row.pk


@pytest.mark.parametrize("kind", ["index", "watch-drift", "replay"])
def test_a_job_queued_before_watermarks_existed_succeeds(project, send_episodes, kind):
    send_episodes()
    project.jobs.create(kind=kind)
    [(job_id, lease, _)] = lease_jobs({"free": 1})
    runner.execute_job(job_id, lease)
    assert project.jobs.get().state == "done"


def test_a_command_waits_only_for_the_episodes_that_preceded_it(
    project, send_episodes, monkeypatch
):
    [row] = send_episodes()

    def poll_around_one_cycle(queue, poll):
        assert poll() is not None
        run_worker_cycle(after_planning=send_episodes)
        assert poll() is None

    monkeypatch.setattr(waiting, "_poll_until_done", poll_around_one_cycle)
    waiting.wait_for_local_verdicts(project)
    assert project.episode_cutoff == row.pk < min(find_pending_episodes(project))
