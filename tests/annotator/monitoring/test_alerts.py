from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.domains.rescoring import process_rescore_requests, request_rescore
from annotator.jobs.models import State
from annotator.monitoring import alerts, checks, tasks
from annotator.monitoring.monitors import update_monitor
from annotator.scoring.judging import create_planner, start_judging
from annotator.scoring.paid_jobs import cancel_job
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from evaluation.verdict import Outcome, Verdict
from tests.annotator.monitoring.factories import import_answers, make_booking, make_chats


def get_status(monitor):
    monitor.refresh_from_db()
    return monitor.status


def test_crossing_raises_one_alert_that_clears_itself(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, agree=30)
    monitor = add_monitor()
    run_jobs()
    assert (get_status(monitor), project.alerts.count()) == ("fine", 0)
    for day in (2, 3):
        add_traffic(day, agree=10, differ=20)
        run_jobs()
        assert project.alerts.open().count() == project.alerts.count() == 1
    assert project.alerts.get().summary == (
        "Agreement between judge and gold: 33% (19–51%) in 30 episodes on 2024-05-02,"
        " clearly below 80%."
    )
    add_traffic(4, agree=28, differ=2)
    run_jobs()
    assert not project.alerts.open()
    add_traffic(5, differ=30)
    run_jobs()
    assert (project.alerts.open().count(), project.alerts.count()) == (1, 2)


def test_a_rate_past_the_threshold_by_chance_neither_raises_nor_clears(
    project, add_traffic, add_monitor, run_jobs
):
    add_traffic(1, agree=22, differ=8)
    monitor = add_monitor()
    run_jobs()
    assert (get_status(monitor), project.alerts.count()) == ("near", 0)
    add_traffic(2, differ=30)
    run_jobs()
    add_traffic(3, agree=22, differ=8)
    run_jobs()
    assert (get_status(monitor), project.alerts.open().count()) == ("near", 1)


def test_low_volume_days_are_pooled_until_there_are_enough_episodes(
    project, add_traffic, add_monitor, run_jobs
):
    add_traffic(1, differ=12)
    monitor = add_monitor()
    run_jobs()
    assert (get_status(monitor), project.alerts.count()) == ("waiting", 0)
    add_traffic(4, differ=8)
    run_jobs()
    assert "20 episodes from 2024-05-01 to 2024-05-04" in project.alerts.get().summary


def test_trials_of_a_single_task_are_not_enough(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, differ=30, task_id="7")
    monitor = add_monitor()
    run_jobs()
    assert (get_status(monitor), project.alerts.count()) == ("waiting", 0)


def test_a_future_timestamp_does_not_hide_the_latest_day(
    project, add_traffic, add_monitor, run_jobs
):
    add_traffic(1, agree=30, started_at="2999-01-01T00:00:00Z")
    add_traffic(2, differ=30)
    add_monitor()
    run_jobs()
    assert project.alerts.open().count() == 1


def test_only_episodes_of_the_filter_count(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, agree=200)
    add_traffic(1, differ=20, run="canary")
    add_monitor("all")
    add_monitor("canary", where="run:canary")
    run_jobs()
    assert [alert.monitor.name for alert in project.alerts.open()] == ["canary"]


def test_schema_failures_alert_above_the_threshold(project, seed_episodes, add_monitor, run_jobs):
    seed_episodes(
        [make_booking(1, returns="two") for _ in range(10)] + [make_booking(1) for _ in range(10)]
    )
    add_monitor("book", threshold=0.1, tool="book")
    add_monitor("look", threshold=0.1, tool="look")
    run_jobs()
    assert [alert.monitor.name for alert in project.alerts.open()] == ["book"]


def test_new_labels_are_checked_too(project, add_traffic, add_monitor, run_jobs, tmp_path):
    rows = add_traffic(1, agree=20)
    add_monitor(second="human.task")
    run_jobs()
    assert not project.alerts.exists()
    import_answers(project, tmp_path, rows, ["fail"] * 20)
    run_jobs()
    assert project.alerts.open().count() == 1


def test_a_changed_threshold_is_checked_at_once(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, agree=10, differ=20)
    monitor = add_monitor()
    run_jobs()
    update_monitor(monitor, None, name="drift", threshold=0.3, minimum=20)
    run_jobs()
    assert (project.alerts.open().count(), project.alerts.count()) == (0, 1)


def test_a_deleted_rater_breaks_only_its_own_monitor(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, differ=30)
    broken = add_monitor("first", where="native:none,skipped")
    add_monitor("second")
    project.evaluators.filter(name="native").delete()
    run_jobs()
    assert get_status(broken) == "broken"
    assert "native" in broken.summary
    assert project.alerts.get().monitor.name == "second"


def test_unscored_episodes_are_not_counted(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, agree=30)
    run_jobs()
    add_traffic(2, differ=30)
    monitor = add_monitor(where="-native:pass")
    alerts.check_monitors(project)
    assert get_status(monitor) == "fine"
    assert "30 episodes on 2024-05-01" in monitor.summary


def test_a_monitor_is_not_fine_while_scoring_is_far_behind(
    project, add_traffic, add_monitor, run_jobs
):
    add_traffic(1, agree=30)
    run_jobs()
    add_traffic(2, differ=30)
    project.imports.update(created_at=timezone.now() - checks.MAX_LAG - timedelta(minutes=1))
    monitor = add_monitor()
    alerts.check_monitors(project)
    assert (get_status(monitor), monitor.summary) == ("waiting", "Scoring is 30 episodes behind.")


def test_rescoring_does_not_clear_an_alert_from_older_days(
    project, seed_episodes, add_monitor, run_jobs
):
    seed_episodes([make_booking(1) for _ in range(20)], run="old")
    seed_episodes([make_booking(2, returns="two") for _ in range(20)], run="new")
    monitor = add_monitor(threshold=0.2, tool="book")
    run_jobs()
    request_rescore(project, project.runs.filter(name="new"), ["schema"])
    process_rescore_requests(project, lambda done, total: None)
    alerts.check_monitors(project)
    assert (get_status(monitor), project.alerts.open().count()) == ("waiting", 1)
    run_jobs()
    assert (get_status(monitor), project.alerts.count()) == ("crossed", 1)


@pytest.fixture
def start_judge(project, create_evaluator, run_jobs):
    """Return a function that starts a job on `rows` and stores fails for the first `done`."""

    def start(rows, done, state=State.RUNNING):
        version = create_evaluator("paid")
        run_jobs()
        job = start_judging(create_planner(version), None, [row.pk for row in rows])
        project.jobs.filter(pk=job.pk).update(state=state)
        verdict = Verdict(Outcome.FAIL)
        store_verdicts([NewVerdict(version.pk, row.pk, verdict) for row in rows[:done]])
        return job

    return start


@pytest.mark.parametrize("state", [State.RUNNING, State.PAUSED, State.FAILED])
def test_an_unfinished_judge_counts_with_its_verdicts_so_far(
    project, add_traffic, add_monitor, start_judge, state
):
    start_judge(add_traffic(1, differ=50), done=30, state=state)
    monitor = add_monitor(first="paid")
    alerts.check_monitors(project)
    assert get_status(monitor) == "crossed"
    assert "in 30 episodes" in monitor.summary
    assert "paid@1 has yet to judge 20 episodes" in monitor.summary


def test_a_judge_that_is_still_on_past_days_delays_only_its_own_monitors(
    project, add_traffic, add_monitor, run_jobs, start_judge
):
    job = start_judge(add_traffic(1, differ=30) + add_traffic(2, differ=30), done=30)
    monitor = add_monitor("paid", first="paid")
    add_monitor("imported")
    alerts.check_monitors(project)
    assert get_status(monitor) == "waiting"
    assert [alert.monitor.name for alert in project.alerts.open()] == ["imported"]
    cancel_job(job)
    run_jobs()
    assert get_status(monitor) == "crossed"


def test_a_judges_backlog_of_unlabelled_episodes_does_not_delay_a_monitor_of_labels(
    project, add_traffic, add_monitor, start_judge, tmp_path
):
    rows = add_traffic(1, agree=30)
    import_answers(project, tmp_path, rows, ["pass"] * 30)
    start_judge(rows + add_traffic(2, agree=5), done=30)
    monitor = add_monitor(first="paid", second="human.task")
    alerts.check_monitors(project)
    assert get_status(monitor) == "crossed"


@pytest.mark.parametrize("change", ["episode", "label"])
def test_a_result_is_stored_though_data_arrives_during_the_check(
    project, add_traffic, seed_episodes, add_monitor, run_jobs, monkeypatch, tmp_path, change
):
    rows = add_traffic(1, differ=30)
    run_jobs()
    monitor = add_monitor()

    def check_then_change(*args):
        result = checks.check_monitor(*args)
        seed_episodes(make_chats(1)) if change == "episode" else import_answers(
            project, tmp_path, rows[:1], ["pass"]
        )
        return result

    monkeypatch.setattr(alerts, "check_monitor", check_then_change)
    alerts.check_monitors(project)
    assert (get_status(monitor), project.alerts.count()) == ("crossed", 1)
    assert alerts.has_due_monitors(project)


def test_a_monitor_is_rechecked_periodically(project, add_traffic, add_monitor, run_jobs):
    add_traffic(1, agree=30)
    add_monitor()
    run_jobs()
    assert not alerts.has_due_monitors(project)
    project.monitors.update(checked_at=timezone.now() - 2 * alerts.RECHECK_INTERVAL)
    assert alerts.has_due_monitors(project)


def test_two_checks_at_once_raise_one_alert(
    project, add_traffic, add_monitor, run_jobs, monkeypatch
):
    add_traffic(1, differ=30)
    run_jobs()
    add_monitor()

    def check_concurrently(*args):
        monkeypatch.setattr(alerts, "check_monitor", checks.check_monitor)
        alerts.check_monitors(project)
        return checks.check_monitor(*args)

    monkeypatch.setattr(alerts, "check_monitor", check_concurrently)
    alerts.check_monitors(project)
    assert project.alerts.count() == project.deliveries.count() == 1


def test_the_planner_records_nothing_and_reads_little_when_nothing_changed(
    project, add_traffic, add_monitor, run_jobs, django_assert_max_num_queries
):
    with django_assert_max_num_queries(1):
        assert not list(tasks.find_projects_with_due_monitors())
    add_traffic(1, agree=30)
    for name in "abcde":
        add_monitor(name)
    run_jobs()
    with django_assert_max_num_queries(7):
        assert not list(tasks.find_projects_with_due_monitors())
