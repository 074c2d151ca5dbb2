import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotator.monitoring import checks
from annotator.monitoring.suites.cases import delete_suite
from annotator.monitoring.suites.freezing import freeze_suite
from tests.annotator.monitoring.factories import import_answers, make_booking, make_chats

PAGE = "/p/default/monitor/"
FIELDS = {"name": "drift", "threshold": "80", "minimum": "20"}


def get_body(response, status=200):
    assert response.status_code == status
    return response.content.decode()


def test_empty_pages_say_what_to_do(client_as, seed_episodes):
    client = client_as("reviewer")
    assert "No episodes yet" in get_body(client.get(PAGE))
    seed_episodes(make_chats(1))
    assert "needs two raters" in get_body(client.get(PAGE))
    assert "Add schemas" in get_body(client.get(f"{PAGE}schemas/"))
    assert "needs human verdicts" in get_body(client.get(f"{PAGE}suites/"))


def test_a_monitor_keeps_what_the_page_showed(project, add_traffic, client_as):
    add_traffic(1, agree=2)
    response = client_as("reviewer").post(f"{PAGE}?first=judge&second=gold&where=run:run", FIELDS)
    monitor = project.monitors.get()
    assert response.url == f"{PAGE}{monitor.pk}/"
    assert (monitor.measure, monitor.threshold) == (("judge", "gold", "", "run:run", "", ""), 0.8)


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": "0"},
        {"threshold": "0.8"},
        {"threshold": "101"},
        {"threshold": "nan"},
        {"minimum": "0"},
        {},
    ],
)
def test_an_invalid_or_duplicate_monitor_is_rejected(
    project, add_traffic, add_monitor, client_as, change
):
    add_traffic(1, agree=2)
    add_monitor("other" if change else "drift")
    assert client_as("reviewer").post(PAGE, FIELDS | change).status_code == 400
    assert project.monitors.count() == 1


@pytest.mark.parametrize(
    "query", ["?where=nobody:pass", "?first=nobody", "?study=nobody", "schemas/?tool=nobody"]
)
def test_an_unknown_name_is_explained(add_traffic, client_as, query):
    add_traffic(1, agree=2)
    assert "nobody" in get_body(client_as("reviewer").get(f"{PAGE}{query}"), 400)


def test_an_alert_shows_on_every_page_but_never_to_annotators(
    add_traffic, add_monitor, run_jobs, client_as
):
    add_traffic(1, differ=30)
    monitor = add_monitor("<b>drift</b>")
    run_jobs()
    reviewer, annotator = client_as("reviewer"), client_as("annotator")
    assert "&lt;b&gt;drift&lt;/b&gt;</a> fell below 80%" in get_body(
        reviewer.get("/p/default/data/")
    )
    assert "drift" not in get_body(annotator.get("/p/default/settings/"))
    for page in ("", "schemas/", "suites/", f"{monitor.pk}/"):
        assert annotator.get(PAGE + page).status_code == 403
    reviewer.post(f"{PAGE}{monitor.pk}/delete/")
    assert "fell below" not in get_body(reviewer.get("/p/default/data/"))


def test_open_schema_drift_is_listed(seed_episodes, run_jobs, client_as):
    seed_episodes([make_booking(1), make_booking(2, returns="two")])
    run_jobs()
    client = client_as("reviewer")
    assert "breaks its output schema" in get_body(client.get(f"{PAGE}schemas/"))


def test_reviewers_freeze_a_suite_and_only_owners_loosen_it(
    project, add_traffic, run_jobs, client_as, tmp_path
):
    import_answers(project, tmp_path, add_traffic(1, agree=2), ["pass", "fail"])
    run_jobs()
    reviewer, owner = client_as("reviewer"), client_as("owner")
    fields = {"name": "core", "study": "reviewed", "axis": "task", "min_accuracy": "57"}
    assert "nobody" in get_body(
        reviewer.post(f"{PAGE}suites/", fields | {"where": "nobody:pass"}), 400
    )
    page = get_body(reviewer.post(f"{PAGE}suites/", fields, follow=True))
    assert "Accuracy is 50.0% (1 of 2); the lowest allowed is 57%." in page
    for action in ("accept", "delete"):
        assert reviewer.post(f"{PAGE}suites/core/{action}/").status_code == 403
        assert owner.post(f"{PAGE}suites/core/{action}/").status_code == 302
    assert not project.suites.exists()


def test_the_suite_form_never_stores_a_fraction_as_a_percentage(
    project, add_traffic, run_jobs, client_as, tmp_path
):
    import_answers(project, tmp_path, add_traffic(1, agree=2), ["pass", "fail"])
    run_jobs()
    client, fields = client_as("reviewer"), {"name": "core", "study": "reviewed", "axis": "task"}
    page = get_body(client.post(f"{PAGE}suites/", fields | {"min_recall": "0.9"}), 400)
    assert "Type 90% or 0.9%" in page
    page = get_body(client.post(f"{PAGE}suites/", fields | {"min_recall": "0"}), 400)
    assert "leave this empty" in page
    fields |= {"min_recall": "90", "min_accuracy": "0.9%"}
    assert "If 90% was meant" in get_body(client.post(f"{PAGE}suites/", fields, follow=True))
    assert project.suites.get().thresholds == (0.009, 0.9, None)


def test_a_monitor_that_no_longer_resolves_shows_as_broken_before_and_after_its_check(
    project, add_traffic, add_monitor, run_jobs, client_as, tmp_path
):
    import_answers(project, tmp_path, add_traffic(1, agree=30), ["pass"] * 30)
    run_jobs()
    suite, _ = freeze_suite(project, None, name="core")
    monitors = {
        "core": add_monitor("by suite", where="suite:core"),
        "reviewed": add_monitor("by study", second="human.task", study="reviewed"),
        "human.task": add_monitor("by default study", second="human.task"),
    }
    run_jobs()
    assert {monitor.status for monitor in project.monitors.all()} == {"fine"}
    delete_suite(suite, None)
    project.studies.all().delete()
    client = client_as("reviewer")
    for _ in ("before", "after"):
        listed = {monitor.pk: monitor for monitor in client.get(PAGE).context["monitors"]}
        for missing_name, monitor in monitors.items():
            assert listed[monitor.pk].status == "broken"
            assert missing_name in listed[monitor.pk].summary
            assert ">broken<" in get_body(client.get(f"{PAGE}{monitor.pk}/"))
        run_jobs()
    assert {monitor.status for monitor in project.monitors.all()} == {"broken"}


def test_a_monitors_filter_can_be_corrected(project, add_traffic, add_monitor, client_as):
    add_traffic(1, agree=2)
    client, url = client_as("reviewer"), f"{PAGE}{add_monitor(where='run:run').pk}/"
    assert "nobody" in get_body(client.post(url, FIELDS | {"where": "nobody:pass"}), 400)
    client.post(url, FIELDS)
    assert project.monitors.get().measure.where == "run:run"
    client.post(url, FIELDS | {"where": "steps:2"})
    assert project.monitors.get().measure.where == "steps:2"


def test_a_monitor_with_an_overdue_check_is_not_shown_as_fine(
    project, add_traffic, add_monitor, client_as
):
    add_traffic(1, agree=2)
    add_monitor()
    project.monitors.update(status="fine", checked_at=timezone.now() - checks.MAX_LAG)
    page = get_body(client_as("reviewer").get(PAGE))
    assert "overdue" in page
    assert ">OK<" not in page


def test_queries_do_not_grow_with_days_or_monitors(add_traffic, add_monitor, run_jobs, client_as):
    client, counts = client_as("reviewer"), []
    for days in ([1], [2, 3, 4, 5]):
        for day in days:
            add_traffic(day, differ=20)
            add_monitor(f"day {day}")
        run_jobs()
        client.get(PAGE)
        with CaptureQueriesContext(connection) as queries:
            client.get(PAGE)
        counts.append(len(queries))
    assert counts[0] == counts[1]
