import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.series import DailySeries
from annotator.raters.selection import select_episodes
from tests.annotator.monitoring.factories import import_answers, make_booking

PAGE = "/p/default/monitor/"


def get_plotted_values(client, url_path):
    """Return each trace's values, asserting that each point's link matches its count."""
    text = client.get(url_path).content.decode()
    figure = json.loads(re.search(r'type="application/json">(.*?)</script>', text, re.S)[1])
    for trace in figure["data"]:
        for url, tooltip in zip(trace["customdata"], trace["hovertext"], strict=True):
            expected_count = int(re.search(r"(\d+) episode", tooltip)[1])
            assert (client.get(url).context["count"] if url else 0) == expected_count
    return [trace["y"] for trace in figure["data"]]


def test_agreement_is_drawn_by_day_before_any_monitor_is_saved(add_traffic, client_as):
    add_traffic(3, agree=1, differ=3)
    add_traffic(1, agree=4, differ=1)
    add_traffic(1, agree=2, run="other")
    client = client_as("reviewer")
    assert get_plotted_values(client, f"{PAGE}?where=run:run") == [[0.8, 0.25], [1, 3], [4, 1]]
    assert get_plotted_values(client, PAGE)[2] == [6, 1]


def test_a_days_interval_is_wilsons(project, add_traffic):
    add_traffic(1, agree=96, differ=24)
    [day] = DailySeries(project, MonitorMeasure("judge", "gold")).days
    assert (day.rate.low, day.rate.high) == pytest.approx((0.7196, 0.8618), abs=1e-4)


def test_an_unsure_verdict_neither_agrees_nor_differs(project, seed_episodes, seed_verdicts):
    rows = seed_episodes([make_booking(1) for _ in range(3)])
    seed_verdicts("a", rows, ["pass", "unsure", "fail"])
    seed_verdicts("b", rows, ["pass", "pass", None])
    [day] = DailySeries(project, MonitorMeasure("a", "b")).days
    assert [count.n for count in day.counts] == [1, 1, 0]


def test_one_annotator_can_be_a_rater(project, add_traffic, client_as, tmp_path):
    rows = add_traffic(1, agree=3, differ=1)
    import_answers(project, tmp_path, rows, ["pass", "fail", "pass", "fail"], annotator="a~b c")
    url_path = f"{PAGE}?first=annotator.a~b+c.task&second=judge"
    assert get_plotted_values(client_as("reviewer"), url_path)[0] == [0.75]


@pytest.mark.parametrize("person_name", ["human.task", "annotator.a.task"])
def test_a_sample_drawn_for_its_disagreements_is_weighted(
    project, add_traffic, draw_study, get_labeller, person_name
):
    add_traffic(1, agree=45, differ=5)
    draw_study(10, ["a"], design="disagreement")
    get_labeller("a").label_all()
    [day] = DailySeries(project, MonitorMeasure("judge", person_name)).days
    assert (day.good.n, day.bad.n) == (5, 5)
    assert day.rate.value == pytest.approx(0.9)


def test_days_chosen_by_their_labels_have_counts_and_no_rate(
    project, add_traffic, tmp_path, client_as
):
    import_answers(project, tmp_path, add_traffic(1, agree=3), ["pass", "fail", "fail"])
    url_path = f"{PAGE}?first=judge&second=human.task&where=human.task:fail"
    assert get_plotted_values(client_as("reviewer"), url_path) == [[None], [2], [0]]


def test_schema_failures_count_broken_arguments_and_results_of_that_tool_only(
    seed_episodes, run_jobs, client_as
):
    seed_episodes([make_booking(1), make_booking(1), make_booking(1, tool="unlisted")])
    seed_episodes(
        [
            make_booking(2),
            make_booking(2, seats="two"),
            make_booking(2, returns="two"),
            make_booking(2),
        ]
    )
    run_jobs()
    client = client_as("reviewer")
    assert get_plotted_values(client, f"{PAGE}schemas/?tool=book") == [[0, 0.5], [0, 2], [2, 2]]
    assert get_plotted_values(client, f"{PAGE}schemas/?tool=look") == [[0, 0], [0, 0], [3, 4]]
    assert get_plotted_values(client, f"{PAGE}schemas/") == [[0, 0.5], [0, 2], [3, 2]]


def test_a_tool_that_could_not_be_checked_is_not_shown_as_valid(project, seed_episodes, run_jobs):
    seed_episodes([make_booking(1, tool="unlisted")])
    run_jobs()
    assert DailySeries(project, MonitorMeasure(tool="unlisted")).days == []
    assert len(select_episodes(project, "schema-failure:*")) == 0


def test_links_keep_the_study_that_the_chart_used(project, add_traffic, tmp_path):
    rows = add_traffic(1, agree=2)
    import_answers(project, tmp_path, rows, ["pass", "fail"], study="old")
    import_answers(project, tmp_path, rows, ["pass", "pass"], study="new")
    [day] = DailySeries(project, MonitorMeasure("judge", "human.task", study="old")).days
    query = parse_qs(urlsplit(day.bad.url).query)
    assert select_episodes(project, query["where"][0], query["study"][0]).ids.tolist() == [
        rows[1].pk
    ]
