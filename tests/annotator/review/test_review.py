import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.review.models import Diagnosis
from evaluation.episode import Action
from tests.builders import call, episode, user

LIST = "/p/default/episodes/"


@pytest.fixture
def rows(seed_episodes, seed_verdicts):
    rows = seed_episodes([episode(user(f"Opening {n}"), task_id=str(n)) for n in (10, 9, 100)])
    seed_verdicts("judge", rows, ["pass", "fail", "pass"])
    return rows


def list_task_ids(response):
    return [row.episode.task_id for row in response.context["rows"]]


def test_the_list_filters_and_sorts(reviewer, rows):
    assert list_task_ids(reviewer.get(LIST, {"sort": "task"})) == ["9", "10", "100"]
    assert list_task_ids(reviewer.get(LIST, {"sort": "-task", "where": "judge:pass"})) == [
        "100",
        "10",
    ]
    assert list_task_ids(reviewer.get(LIST, {"sort": "-judge"}))[0] == "9"


def test_a_bad_filter_is_explained_and_kept_for_editing(reviewer, rows):
    response = reviewer.get(LIST, {"where": "jugde:pass"})
    assert response.status_code == 400
    assert "no evaluator or filter named jugde" in response.text
    assert 'value="jugde:pass"' in response.text


def test_the_list_makes_as_many_queries_for_a_full_page_as_for_three(reviewer, rows, seed_episodes):
    def count_queries():
        reviewer.get(LIST)
        with CaptureQueriesContext(connection) as captured:
            reviewer.get(LIST)
        return len(captured)

    baseline = count_queries()
    seed_episodes([episode() for _ in range(60)], run="more")
    assert count_queries() == baseline <= 10


def test_the_case_page_moves_through_the_filtered_list(reviewer, rows):
    page = reviewer.get(f"{LIST}{rows[0].pk}/", {"where": "judge:pass", "sort": "task"})
    assert page.context["position"] == (1, 2, None, rows[2].pk)
    outside = reviewer.get(f"{LIST}{rows[1].pk}/", {"where": "judge:pass"})
    assert outside.context["position"] == (None, 2, rows[0].pk, rows[2].pk)


def test_the_case_page_sets_gold_against_the_writes_and_lists_other_trials(
    reviewer, seed_episodes, run_jobs
):
    fields = {"task_id": "1", "gold": [Action("cancel_reservation", {"reservation_id": "AAA111"})]}
    wrong = episode(call("cancel_reservation", reservation_id="BBB222"), **fields)
    row, other = seed_episodes([wrong, episode(**fields)], domain="airline")
    run_jobs()
    page = reviewer.get(f"{LIST}{row.pk}/")
    assert "<td>AAA111</td><td>BBB222</td>" in page.text
    assert "write-diff: wrong argument" in page.text
    assert [trial.episode for trial in page.context["trials"]] == [other]


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (call("cancel_reservation", reservation_id="A1"), "may have broken the rule "),
        (
            call("update_reservation_baggages", reservation_id="A1", total_baggages=0),
            "broke the rule ",
        ),
    ],
)
def test_a_rules_id_is_shown_as_the_rule_that_was_broken(
    reviewer, seed_episodes, run_jobs, write, said
):
    booking = {"reservation_id": "A1", "total_baggages": 2}
    look = call("get_reservation_details", booking, reservation_id="A1")
    [row] = seed_episodes([episode(look, write)], domain="airline")
    run_jobs()
    rule = row.verdicts.get(version__evaluator__name="contract").finding
    page = reviewer.get(f"{LIST}{row.pk}/").text
    assert f">{said}{rule}<" in page
    assert f"contract: {said}{rule}" in page


def test_causes_add_up_and_each_bar_opens_what_it_counts(project, reviewer, rows):
    judge = project.evaluators.get(name="judge").pk
    for row, blamed, cause in [
        (rows[0], judge, 'Trusted "sorry", again'),
        (rows[2], judge, 'trusted  "sorry", again'),
        (rows[2], "gold", "breaks the policy"),
    ]:
        reviewer.post(f"{LIST}{row.pk}/", {"blamed": blamed, "cause": cause})
    assert sorted(Diagnosis.objects.values_list("party", flat=True)) == ["gold", "judge", "judge"]

    chart = reviewer.get(f"{LIST}blind-spots/").text
    bars = re.findall(r'<li>\s*<a href="([^"]+wrong[^"]+)">.*?<strong>(\d+)', chart, re.S)
    opened = [(int(count), list_task_ids(reviewer.get(html.unescape(url)))) for url, count in bars]
    assert opened == [(1, ["100"]), (2, ["10", "100"])]
    assert list_task_ids(reviewer.get(LIST, {"where": "-is:reviewed"})) == ["9"]


def test_a_second_cause_is_added_and_a_repeated_one_keeps_its_comment(project, reviewer, rows):
    judge, row = project.evaluators.get(name="judge").pk, rows[0]
    reviewer.post(f"{LIST}{row.pk}/", {"blamed": judge, "cause": "first", "comment": "kept"})
    reviewer.post(f"{LIST}{row.pk}/", {"blamed": judge, "cause": "second", "comment": "old"})
    for cause, comment in [("third", ""), ("First", ""), ("second", "new")]:
        body = {"episode": row.key, "blamed": "judge", "cause": cause, "comment": comment}
        reviewer.post("/api/projects/default/diagnoses/", body, "application/json")
    stored = dict(row.diagnoses.values_list("cause", "comment"))
    assert (stored, row.diagnoses.count()) == ({"first": "kept", "second": "new", "third": ""}, 3)
    for where in ("wrong:judge", "wrong:judge~first", "wrong:judge~Second"):
        assert list_task_ids(reviewer.get(LIST, {"where": where})) == [row.task_id]


def test_the_api_pages_by_cursor_and_names_a_bad_field(reviewer, rows):
    url = "/api/projects/default/episodes/"
    first = reviewer.get(url, {"where": "judge:pass", "limit": 1}).json()
    second = reviewer.get(first["next"]).json()
    assert (first["count"], second["next"]) == (2, None)
    assert [page["results"][0]["task_id"] for page in (first, second)] == ["10", "100"]
    assert first["results"][0]["verdicts"]["judge"] == "pass"
    assert list(reviewer.get(url, {"where": "nobody:pass"}).json()) == ["where"]
    document = reviewer.get(f"/api/projects/default/episode/{rows[0].key}/").json()
    assert document["steps"][0]["text"] == "Opening 10"
