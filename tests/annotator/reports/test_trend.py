"""The headline estimate and its trend, on pages, in the JSON and in monitors."""

import random
import re

import pytest
from django.utils import timezone

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Label
from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.monitors import create_monitor
from annotator.scoring.models import Router
from annotator.scoring.versions import add_version
from tests.annotator.reports.factories import add_noise, add_study, add_verdicts

# For each week: a day in it, its true failure rate, and how many of its episodes are labelled.
WEEKS = [("2024-05-08", 0.5, 60), ("2024-05-19", 0.1, 60), ("2024-05-20", 0.1, 8)]
WEEK_SIZE = 300


@pytest.fixture
def truth(project, store_episodes):
    """Three weeks of episodes, an accurate judge, and a study with a stratum for each week."""
    rng, truth, strata, labels = random.Random(0), {}, [], {}
    for day, failure_rate, label_count in WEEKS:
        ids = [row.pk for row in store_episodes(WEEK_SIZE, started_at=f"{day}T12:00:00Z")]
        failed_ids = set(rng.sample(ids, round(failure_rate * WEEK_SIZE)))
        truth |= {pk: "fail" if pk in failed_ids else "pass" for pk in ids}
        strata.append(ids)
        labels |= {pk: dict.fromkeys("ab", truth[pk]) for pk in rng.sample(ids, label_count)}
    verdicts = {pk: add_noise(truth[pk], rng, misses=0.05, false_alarms=0.02) for pk in truth}
    add_verdicts(project, "judge", verdicts)
    add_study(project, labels, strata=strata)
    return truth


def find_rates(report, **fields):
    fields = {"axis": "task", "run": None, **fields}
    return {row["evaluator"]: row for row in report["corrected"] if fields.items() <= row.items()}


def test_the_headline_says_what_the_labels_are_worth(truth, get_report, get_page_text):
    where = "day:<2024-05-20"
    rates = find_rates(get_report(where=where))
    headline = rates["*"]
    assert headline["low"] < 0.7 < headline["high"]
    assert headline["effective_labels"] > 3 * rates[None]["effective_labels"]
    text = get_page_text("runs/", where=where)
    assert f"people would pass {headline['pass_rate']:.0%}" in text
    worth = re.search(r"120 labels, worth about ([\d,]+)", text)[1].replace(",", "")
    assert int(worth) == pytest.approx(headline["effective_labels"], rel=0.05)


def test_the_json_has_a_rate_for_each_week(truth, get_report):
    weeks = [row for row in get_report()["trend"] if row["axis"] == "task"]
    assert [(row["start"], row["end"], row["labelled"], row["too_few"]) for row in weeks] == [
        ("2024-05-06", "2024-05-12", 60, False),
        ("2024-05-13", "2024-05-19", 60, False),
        ("2024-05-20", "2024-05-26", 8, True),
    ]
    for row, (_, failure_rate, _) in zip(weeks, WEEKS, strict=True):
        assert row["low"] < 1 - failure_rate < row["high"]


@pytest.mark.parametrize(("round_size", "start"), [(10, "2024-05-06"), (30, "2024-05-08")])
def test_the_trend_is_daily_only_if_a_round_is_enough_for_a_rate(
    project, truth, get_report, round_size, start
):
    project.studies.update(every="day", round_size=round_size)
    assert get_report()["trend"][0]["start"] == start


def test_the_page_compares_the_last_two_periods_with_enough_labels(truth, get_page_text):
    text = get_page_text("trend/")
    assert "in the week of 2024-05-13. 60 labels" in text
    assert "That is clearly better than the" in text
    assert "too few labels in the week of 2024-05-20. It has 8." in text
    assert "too few labels on 2024-05-20" in get_page_text("trend/", by="day")


def test_equal_periods_are_not_called_different(project, store_episodes, get_page_text):
    strata = [
        [row.pk for row in store_episodes(40, started_at=f"2024-05-{day}T12:00:00Z")]
        for day in (10, 17)
    ]
    answers = ["fail", "pass", "pass"] * 27
    labels = {
        pk: dict.fromkeys("ab", answer)
        for pk, answer in zip(strata[0] + strata[1], answers, strict=False)
    }
    add_study(project, labels, strata=strata)
    text = get_page_text("trend/")
    assert "That is not clearly different from the 35%" in text
    assert "All 40 episodes are labelled." in text


def test_without_labels_the_page_shows_the_evaluators_rate(
    store_episodes, seed_verdicts, get_page_text
):
    seed_verdicts("judge", store_episodes(4), ["pass", "pass", "pass", "fail"])
    text = get_page_text("trend/")
    assert "Failed by judge" in text
    assert "25%" in text
    assert "Draw a random sample" in text


def test_a_judge_that_scored_only_the_sample_is_not_the_default(project, truth, get_page_text):
    labelled_ids = project.studies.get().items.values_list("episode", flat=True)
    add_verdicts(project, "sampled", {pk: truth[pk] for pk in labelled_ids})
    assert "Failed by judge" in get_page_text("trend/")
    assert "sampled passed or failed only 60" in get_page_text("trend/", evaluator="sampled")


def test_a_partly_covered_run_has_no_rate(truth, store_episodes, get_report, get_page_text):
    assert "*" in find_rates(get_report(), run="run")
    assert "Corrected (task)" in get_page_text("runs/")
    store_episodes(1)
    assert find_rates(get_report(), run="run") == {}
    assert "Corrected (task)" not in get_page_text("runs/")


def test_an_evaluator_trained_on_the_labels_is_not_used(project, truth, get_report):
    before = find_rates(get_report())["*"]
    spec = {"name": "trained", "kind": "cascade", "judge": "judge@1", "router": {}}
    add_verdicts(project, "trained", truth, kind="cascade", spec=spec)
    assert find_rates(get_report())["*"] != before
    version = add_version(project, "trained", "cascade", spec)
    Router.objects.create(version=version, episodes=list(truth), curve=[])
    rates = find_rates(get_report())
    assert (rates["*"], "trained" in rates) == (before, False)


def test_imported_verdicts_that_copy_the_labels_are_not_used(project, truth, get_report):
    before, study = find_rates(get_report())["*"], project.studies.get()
    labelled_ids = set(study.items.values_list("episode", flat=True))
    add_verdicts(project, "copy", {pk: truth[pk] if pk in labelled_ids else "pass" for pk in truth})
    add_verdicts(project, "faultless", truth)
    rates = find_rates(get_report())
    assert (rates["*"], set(rates)) == (before, {None, "*", "judge"})

    Label.objects.update(created_at=timezone.now())  # now the verdicts precede the labels
    invalidate_cache(study)
    assert set(find_rates(get_report())) == {None, "*", "judge", "faultless"}


@pytest.fixture
def add_two_rounds(project, store_episodes):
    """Return a function that adds a finished round that fails, and one with `label_count` labels.

    The second round also holds the last day of the first one's week, which has no label.
    """

    def add_rounds(label_count):
        first, sunday, second = (
            [row.pk for row in store_episodes(count, started_at=f"2024-05-{day}T12:00:00Z")]
            for day, count in ((10, 60), (12, 10), (17, 60))
        )
        labels = dict.fromkeys(first[:40], dict.fromkeys("ab", "fail"))
        labels |= {pk: {} for pk in second}
        labels |= dict.fromkeys(second[:label_count], dict.fromkeys("ab", "pass"))
        study = add_study(project, labels, strata=[first, sunday + second])
        study.strata.filter(name="1").update(round_number=2)
        study.items.filter(episode__in=second).update(round_number=2)

    return add_rounds


def test_a_later_round_does_not_blank_a_finished_week(add_two_rounds, get_report, get_page_text):
    add_two_rounds(30)
    weeks = [row["pass_rate"] for row in get_report()["trend"] if row["axis"] == "task"]
    assert weeks == [0, 1]
    where = "day:<2024-05-13"
    report = get_report(where=where)
    headline = find_rates(report)["*"]
    assert (report["basis"], headline["pass_rate"], headline["frame"]) == ("weighted", 0, 60)
    assert find_rates(report, run="run") == {}
    assert "They represent 60 of its 70 episodes." in get_page_text("trend/", where=where)


def test_a_monitor_does_not_count_the_labels_of_a_pending_round(project, add_two_rounds, run_jobs):
    add_two_rounds(20)
    measure = MonitorMeasure(rater="human.task")
    create_monitor(project, None, measure, name="rate", threshold=0.3, minimum=30)
    create_monitor(project, None, measure, name="strict", threshold=0.3, minimum=50)
    run_jobs()
    summaries = dict(project.monitors.values_list("name", "summary"))
    assert "in 40 episodes on 2024-05-10, clearly above" in summaries["rate"]
    assert summaries["strict"].endswith("and has 40.")


@pytest.mark.parametrize(
    ("rater", "title"),
    [("judge", "Failure rate according to judge"), ("human.task", "True failure rate on task")],
)
def test_a_monitor_alerts_on_a_failure_rate(project, truth, run_jobs, rater, title):
    for name, where in ("early", "day:<2024-05-13"), ("late", ""):
        measure = MonitorMeasure(rater=rater, where=where)
        create_monitor(project, None, measure, name=name, threshold=0.3, minimum=30)
    run_jobs()
    statuses = dict(project.monitors.values_list("name", "status"))
    assert statuses == {"early": "crossed", "late": "fine"}
    summary = project.alerts.get().summary
    assert summary.startswith(f"{title}: ")
    assert summary.endswith("on 2024-05-08, clearly above 30%.")


def test_a_true_rate_needs_a_random_sample(project, store_episodes, reviewer):
    labels = {row.pk: dict.fromkeys("ab", "pass") for row in store_episodes(3)}
    add_study(project, labels, kind="imported")
    response = reviewer.get("/p/default/monitor/failures/", {"rater": "human.task"})
    assert response.status_code == 400
    assert "needs labels on a random sample" in response.text
