"""Choice, scale and text axes: labels, human answers, the filter, agreement and adjudication."""

import re

import pytest

from annotator.labeling.adjudication import list_open_conflicts
from annotator.labeling.axes import AnswersError, Axis, clean_answers
from annotator.labeling.models import Adjudication, Label
from annotator.raters.choices import list_option_columns
from annotator.raters.selection import select_episodes
from annotator.raters.suggestions import suggest_terms
from annotator.reports.studies import load_answers
from evaluation.errors import InputError
from tests.fixtures.labelling import ALL_PASS, EFFORT, OTHER_AXES, add_axes, label_items

PASSING = {"topics": [], "effort": 0}
FAILING = {"task": "fail", "cause": "Wrong tool", "topics": ["Bags", "Refunds"], "effort": 3}


@pytest.fixture
def study(project, draw_study):
    """Four episodes, on which a and b agree twice, differ on `cause`, then differ on `task`."""
    add_axes(project)
    study = draw_study(4, ["a", "b"])
    pairs = [
        (PASSING, PASSING),
        (FAILING | {"advice": "Check the FARE first"}, FAILING | {"advice": "Other words"}),
        (FAILING, FAILING | {"cause": "None", "effort": 4}),
        (FAILING | {"cause": "=No check"}, {"topics": ["Bags"], "effort": 3}),
    ]
    for pair in pairs:
        for annotator, answers in zip("ab", pair, strict=True):
            label_items(study, 1, annotator=annotator, **answers)
    return study


def select_positions(study, where):
    ids = select_episodes(study.project, where).ids.tolist()
    episodes = study.items.order_by("position").values_list("episode", flat=True)
    return [index for index, pk in enumerate(episodes) if pk in ids]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"cause": None}, "Answer cause too."),
        ({"cause": "Other"}, "must be one of 'Wrong tool', '=No check', 'None', not 'Other'"),
        ({"cause": ["None"]}, "must be one of"),
        ({"topics": "Bags"}, "must be a list"),
        ({"topics": [["Bags"]]}, "must be a list"),
        ({"effort": 5}, "from 0 to 4, not 5"),
        ({"effort": 1.5}, "not 1.5"),
        ({"effort": True}, "not True"),
        ({"advice": 3}, "must be text"),
        ({"advice": "x" * 10_001}, "has 10,001 characters"),
        ({"advice": "\ud800"}, "lone surrogate"),
        ({"task": "pass"}, "cause is asked only when the answer to task or policy is fail"),
    ],
)
def test_an_invalid_answer_is_rejected_with_its_cause(changes, expected_message):
    axes = [*(Axis(key, "", "") for key in ALL_PASS), *(Axis(**axis) for axis in OTHER_AXES)]
    with pytest.raises(AnswersError, match=re.escape(expected_message)):
        clean_answers(ALL_PASS | FAILING | changes, axes)


def test_a_label_is_stored_in_one_form_so_that_a_repeat_adds_nothing(
    project, draw_study, get_labeller
):
    add_axes(project)
    draw_study(1, ["a"])
    labeller = get_labeller("a")
    key = labeller.save_label(**FAILING | {"topics": ["Refunds", "Bags", "Bags"], "advice": " "})
    labeller.save_label(key, **FAILING | {"effort": 3.0})
    assert Label.objects.get().answers == ALL_PASS | FAILING


def test_the_filter_selects_by_each_type_of_answer(study):
    expected = {
        'human.cause:"wrong tool"': [1],
        "human.cause:conflict": [2],
        "human.cause:any": [1],
        "annotator.b.cause:None": [2],
        'annotator.a.cause:"=No check"': [3],
        "human.topics:Bags": [1, 2],
        "human.topics:any -human.topics:Bags,Refunds": [0],
        "human.effort:0": [0],
        "human.effort:>=1": [1, 3],
        "annotator.b.effort:4..9": [2],
        "human.advice:fare": [1],
        "annotator.b.advice:fare": [],
        "human.advice:none": [0, 2, 3],
        "is:conflict": [2, 3],
    }
    assert {where: select_positions(study, where) for where in expected} == expected
    table = select_episodes(study.project).table
    assert suggest_terms(table, "human.topics:se") == [('human.topics:"Seats, meals"', "")]


def test_a_filter_that_cannot_match_is_an_error(study):
    for where, message in {
        "human.topics:Bgas": "Did you mean Bags",
        "human.effort:7": "outside the scale effort, 0 to 4",
        "human.effort:pass": "not a whole number",
        "annotator.c.effort:1": "no annotator in this study named c",
        "differ:native~human.effort": "effort is a scale axis",
    }.items():
        with pytest.raises(InputError, match=message):
            select_episodes(study.project, where)


def test_an_option_column_splits_an_open_conflict_between_its_labels(study):
    columns = list_option_columns(select_episodes(study.project).table)
    totals = {column.option: (column.chosen.sum(), column.fractions.sum()) for column in columns}
    assert (totals["Wrong tool"], totals["None"], totals["Bags"]) == ((1, 1.5), (0, 0.5), (2, 3))


def test_a_majority_settles_a_scale(project, draw_study):
    add_axes(project, [EFFORT])
    study = draw_study(2, list("abc"), labels_per_episode=3, settles_by_majority=True)
    for annotator, points in zip("abc", [(4, 0), (0, 1), (0, 2)], strict=True):
        for point in points:
            label_items(study, 1, annotator=annotator, effort=point)
    assert [select_positions(study, f"human.effort:{word}") for word in ("0", "conflict")] == [
        [0],
        [1],
    ]


def test_agreement_uses_each_axis_level_of_measurement(study, client_as):
    client = client_as("reviewer")
    rows = client.get("/api/projects/default/studies/pilot/").json()["agreement"]
    # By hand: alpha = 1 - (n - 1) * observed distances / expected distances, over unordered pairs.
    assert {row["axis"]: (row["level"], row["n"], row["alpha"]) for row in rows[3:]} == {
        "cause": ("nominal", 2, pytest.approx(1 - 3 * 1 / 3)),
        "topics": ("masi", 4, pytest.approx(1 - 7 * (2 / 3) / (10 + 2 + 5 * 2 / 3))),
        "effort": ("ordinal", 4, pytest.approx(1 - 7 * 9 / (10 * 3.5**2 + 2 * 6.5**2 + 5 * 9))),
    }
    assert "ordinal" in client.get("/p/default/studies/pilot/").text


def test_a_follow_up_has_a_human_answer_only_if_the_decision_is_no(study, client_as):
    client = client_as("reviewer")
    items = list(study.items.order_by("position"))

    def post_decision(index, **answers):
        fields = {f"answer-{key}": answer for key, answer in answers.items()}
        url = f"/p/default/studies/pilot/conflicts/{items[index].pk}/"
        label_ids = list(items[index].assignments.values_list("latest", flat=True))
        return client.post(url, fields | {"reason": "Read again.", "labels": label_ids})

    assert "Answer cause too." in post_decision(2, effort="4").text
    post_decision(2, cause="None", effort="4")
    post_decision(3, task="pass", topics=[""])
    assert list_open_conflicts(load_answers(study)) == []
    assert select_positions(study, "human.cause:any") == [1, 2]
    assert select_positions(study, "human.effort:4") == [2]
    assert Adjudication.objects.get(item=items[3]).answers == {"task": "pass", "topics": []}


def test_an_edit_of_free_text_does_not_reopen_an_adjudication(study, get_labeller):
    item = study.items.order_by("position")[2]
    item.adjudications.create(adjudicator="r", answers={"cause": "None", "effort": 4}, reason="r")
    key, labeller = item.assignments.get(participant__name="a").key, get_labeller("a")
    labeller.save_label(key, **FAILING, advice="New")
    assert Adjudication.objects.get().is_current
    labeller.save_label(key, **FAILING | {"effort": 1})
    assert not Adjudication.objects.get().is_current


def test_a_calibration_shows_the_answers_with_their_text_redacted(
    project, draw_study, get_labeller
):
    add_axes(project)
    draw_study(1, ["a", "b"], kind="calibration")
    get_labeller("a").save_label(**FAILING, advice="<b>Card</b> 4111 1111 1111 1111")
    labeller = get_labeller("b")
    key = labeller.save_label(**FAILING | {"cause": "=No check"})
    assert "=No check" in labeller.client.get(f"{labeller.page}differences/").text
    page = labeller.client.get(f"{labeller.page}differences/{key}/").text
    assert "&lt;b&gt;Card&lt;/b&gt; [CARD_1]" in page


def test_review_pages_and_reports_take_a_filter_on_any_type_of_answer(study, client_as):
    client = client_as("reviewer")
    query = {"where": "human.topics:Bags human.advice:fare annotator.a.effort:>1"}
    for path in ("", "episodes/", "studies/pilot/conflicts/", "studies/-/rubric/"):
        assert client.get(f"/p/default/{path}", query).status_code == 200
    [episode_id] = select_episodes(study.project, query["where"]).ids
    case_page = client.get(f"/p/default/episodes/{episode_id}/", query).text
    assert "Check the FARE first" in case_page
    assert "Wrong tool" in case_page


def test_the_report_has_the_same_alpha_as_the_study(study, client_as):
    client = client_as("reviewer")
    rows = client.get("/api/projects/default/studies/pilot/").json()["agreement"]
    by_axis = client.get("/api/projects/default/report/").json()["annotators"]
    assert [(axis, row["level"], row["n"], row["alpha"]) for axis, row in by_axis.items()] == [
        (row["axis"], row["level"], row["n"], row["alpha"]) for row in rows
    ]
    table = client.get("/p/default/statistics/?csv=annotators-choices-and-scales").text
    assert f"effort,ordinal,4,{by_axis['effort']['alpha']}" in table


def test_the_list_shows_and_sorts_by_a_choice_or_scale(study, client_as):
    def read_cells(**query):
        page = client.get("/p/default/episodes/", query).text
        return re.findall(r'<td class="answer truncate" title="([^"]*)|>(conflict)<', page)

    client = client_as("reviewer")
    assert read_cells(where='human.cause:"Wrong tool" human.task:fail') == [("Wrong tool", "")]
    cells = read_cells(column="human.effort", sort="-human.effort")
    assert list(map("".join, cells)) == ["3", "3", "0", "conflict"]


def test_a_case_shows_answers_as_text(study, client_as):
    client = client_as("reviewer")
    first, second = (
        client.get(f"/p/default/episodes/{item.episode_id}/").text
        for item in study.items.order_by("position")[:2]
    )
    assert "None of these" in first
    assert '<span class="badge option">Refunds</span>' in second
    assert "Check the FARE first" in second


def test_an_adjudicator_who_overturns_a_pass_answers_its_follow_up(study, client_as):
    client, item = client_as("reviewer"), study.items.order_by("position").first()
    client.post(f"/p/default/episodes/suspect-labels/{item.pk}/", {"axis": "task"})
    url = f"/p/default/studies/pilot/conflicts/{item.pk}/"
    form = {
        "labels": item.assignments.values_list("latest", flat=True),
        "answer-task": "fail",
        "reason": "It cancelled the wrong booking.",
    }
    assert "Answer cause too." in client.post(url, form).text
    client.post(url, form | {"answer-cause": "Wrong tool"})
    assert select_positions(study, 'human.cause:"Wrong tool"') == [0, 1]
