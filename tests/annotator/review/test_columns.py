import pytest

from tests.builders import episode, user

LIST = "/p/default/episodes/"


@pytest.fixture
def rows(seed_episodes, seed_verdicts, seed_labels):
    rows = seed_episodes([episode(user(f"Opening {n}"), task_id=str(n)) for n in range(3)])
    for number in range(7):
        seed_verdicts(f"j{number}", rows, ["pass", "fail", "fail" if number < 2 else "pass"])
    seed_verdicts("skipper", rows, ["skipped"] * 3)
    seed_labels(rows, ["fail", "fail", "pass"])
    return rows


def list_column_keys(response):
    return [column.key for column in response.context["layout"].shown]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("", ["human.task", "others"]),
        ("j5:pass human.task:fail", ["human.task", "j5", "others"]),
        ("differ:j6~human.task OR -j2:pass", ["human.task", "j6", "j2", "others"]),
        ("j3@1:pass human.policy:none", ["human.policy", "j3", "others"]),
        ("annotator.first.task:fail", ["human.task", "annotator.first.task", "others"]),
    ],
)
def test_the_human_verdict_precedes_the_named_evaluators(reviewer, rows, where, expected):
    response = reviewer.get(LIST, {"where": where})
    assert list_column_keys(response) == [*expected, "task", "steps"]


def test_the_summary_counts_and_sorts_by_the_evaluators_without_a_column(reviewer, rows):
    response = reviewer.get(LIST, {"where": "j0:pass,fail", "sort": "-others"})
    assert [row.episode.task_id for row in response.context["rows"]] == ["1", "2", "0"]
    assert '<span class="badge fail" title="j1">1<' in response.text
    assert 'title="j2, j3, j4, j5, j6">5<' in response.text


def test_chosen_columns_are_kept_by_the_filter_form(reviewer, rows):
    response = reviewer.get(LIST, {"column": ["steps", "j4", "human.task", "jugde"]})
    assert list_column_keys(response) == ["human.task", "j4", "steps"]
    assert "no column named jugde" in response.text
    filter_form = response.text.partition('role="search"')[2].partition("</form>")[0]
    assert filter_form.count('name="column"') == 4


def test_an_evaluator_with_a_fields_name_has_its_own_column(reviewer, seed_episodes, seed_verdicts):
    seed_verdicts("steps", seed_episodes([episode(user("Hello"), task_id="")]), ["fail"])
    assert list_column_keys(reviewer.get(LIST)) == ["steps@1", "steps"]


def test_the_study_selector_changes_the_human_verdict(reviewer, rows, seed_labels):
    assert 'name="study"' not in reviewer.get(LIST).text
    seed_labels(rows[:1], ["pass"], name="second")
    for study, expected in [("", "fail"), ("second", "pass")]:
        response = reviewer.get(LIST, {"study": study})
        assert response.context["rows"][0].verdicts["human.task"] == expected
        assert f"<option selected>{study or 'main'}<" in response.text
    response = reviewer.get(LIST, {"study": "second", "where": "labels:main"})
    assert response.context["whole_filter"] == "labels:main"
