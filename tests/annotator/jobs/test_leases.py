from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.jobs import runner
from annotator.jobs.dispatch import lease_jobs
from annotator.jobs.models import Job
from annotator.jobs.registry import JobKind
from evaluation.errors import InputError

SLOTS = {"free": 2, "judge": 1}


@pytest.fixture
def create_job(project, monkeypatch):
    def create(handler=lambda job: "Finished.", **fields):
        monkeypatch.setattr(runner, "load_job_kinds", lambda: {"test": JobKind("test", handler)})
        return project.jobs.create(kind="test", **fields)

    return create


def run_waiting_jobs():
    for job_id, lease, _ in list(lease_jobs(SLOTS)):
        runner.execute_job(job_id, lease)


def test_user_jobs_go_first_and_each_queue_fills_only_its_own_slots(create_job):
    maintenance_job, *free = create_job(is_maintenance=True), create_job(), create_job()
    judges = [create_job(queue="judge"), create_job(queue="judge")]
    leased = [job_id for job_id, _, _ in lease_jobs(SLOTS)]
    assert leased == [free[0].pk, free[1].pk, judges[0].pk]
    assert maintenance_job.pk not in leased
    assert list(lease_jobs(SLOTS)) == []


def test_maintenance_is_deferred_while_busy_up_to_the_maximum_delay(create_job):
    _, old, user_job = (
        create_job(is_maintenance=True),
        create_job(is_maintenance=True),
        create_job(),
    )
    Job.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(minutes=1))
    leased = [job_id for job_id, _, _ in lease_jobs({"free": 3}, is_busy=True)]
    assert leased == [user_job.pk, old.pk]


def test_a_lost_message_is_resent_and_its_late_delivery_is_ignored(create_job):
    starts = []
    create_job(starts.append)
    [(job_id, expired_lease, _)] = lease_jobs(SLOTS)
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    [(_, lease, _)] = lease_jobs(SLOTS)
    runner.execute_job(job_id, expired_lease)
    assert not starts
    runner.execute_job(job_id, lease)
    runner.execute_job(job_id, lease)
    assert len(starts) == 1


@pytest.mark.parametrize(
    ("error", "message"), [(InputError("No key."), "No key."), (KeyError("secret"), "crashed")]
)
def test_a_failure_is_reported_without_a_traceback(create_job, error, message):
    def raise_error(job):
        raise error

    create_job(raise_error)
    run_waiting_jobs()
    assert Job.objects.get().state == "failed"
    assert message in Job.objects.get().message


def test_a_cancelled_job_stops_at_its_next_report(create_job):
    def cancel_midway(job):
        runner.report_progress(job, 1, 3)
        Job.objects.update(state="cancelled")
        runner.report_progress(job, 2, 3)

    create_job(cancel_midway)
    run_waiting_jobs()
    assert Job.objects.values_list("state", "done").get() == ("cancelled", 1)


def test_a_providers_next_job_waits_until_a_stopped_one_has_finished_its_calls(create_job):
    slots, leased_meanwhile = {"judge:lab": 2}, []

    def cancel_midway(job):
        Job.objects.filter(pk=job.pk).update(state="cancelled")
        leased_meanwhile.extend(lease_jobs(slots))

    _, second = create_job(queue="judge:lab"), create_job(cancel_midway, queue="judge:lab")
    assert list(lease_jobs(SLOTS)) == []
    [(job_id, lease, _)] = lease_jobs(slots)
    runner.execute_job(job_id, lease)
    assert leased_meanwhile == []
    assert [job_id for job_id, _, _ in lease_jobs(slots)] == [second.pk]


def test_pages_say_when_no_worker_is_alive(client_as):
    client = client_as("reviewer")
    assert "No worker is running" in client.get("/p/default/episodes/").text
    assert client.get("/healthz").json() == {"status": "no worker", "database": True, "workers": 0}
