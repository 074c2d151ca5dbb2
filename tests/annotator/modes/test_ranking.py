import csv
import html
import io
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from django.urls import reverse

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Label
from annotator.labeling.rubrics import DEFAULT_AXES, revise_rubric
from annotator.modes.editing import change_mode
from annotator.raters.selection import select_episodes
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import Scope
from evaluation.episode import Action
from evaluation.errors import InputError
from tests.annotator.modes.helpers import build_refund, count_modes, rank_modes, seed_reasons
from tests.builders import call, episode, user
from tests.fixtures.labelling import label_items

PAGE, API = "/p/default/modes/", "/api/projects/default/modes/"
GOLD = [Action("refund", {"amount": 5})]


@pytest.fixture
def rows(seed_scored):
    rows = seed_scored(
        [
            build_refund(500, gold=GOLD),
            build_refund(600),
            episode(user("Cancel."), call("cancel", amount=700)),
            build_refund(6, gold=GOLD),
            episode(user("Hello."), gold=GOLD),
            build_refund(5, gold=GOLD),
        ]
    )
    seed_reasons(rows, ["Too much.", "", "", "", "", "Rude."])
    return rows


def add_choice_axis(project, **fields):
    axis = {"key": "cause", "title": "Cause", "question": "Why?", "type": "choice"}
    axis |= {"options": ["rude", "slow"], **fields}
    revise_rubric(project, axes=[*DEFAULT_AXES, axis], guidance="", by=None)


def count_selected(project, where):
    return len(select_episodes(project, where))


def test_rules_and_writes_are_ranked_with_their_tools_and_misses(rows, client_as):
    result = client_as("reviewer").get(API).json()
    assert [(mode["name"], mode["count"], mode["tools"]) for mode in result["modes"]] == [
        ("small_amount", 3, {"refund": 2, "cancel": 1}),
        ("wrong_argument", 2, {"refund": 2}),
        ("missing_write", 1, {"refund": 1}),
    ]
    rule, write, _ = result["modes"]
    assert (rule["description"], rule["share"], write["share"]) == ("… is too much.", 0.5, 0.5)
    assert {"evaluator": "judge", "scored": 3, "missed": 2} in rule["misses"]
    assert result["unexplained"] == 1


@pytest.mark.parametrize("path", ["", "mode/"])
def test_every_count_opens_as_many_episodes(project, rows, client_as, path):
    page = client_as("reviewer").get(PAGE + path, {"where": "tool:refund OR tool:cancel"}).text
    links = re.findall(r'<a class="count" href="([^"]+)">(\d+)</a>', page)
    assert len(links) > 5
    for url, count in links:
        [where] = parse_qs(urlsplit(html.unescape(url)).query)["where"]
        assert count_selected(project, where) == int(count), where


def test_the_headline_names_modes_with_the_same_episodes_once(seed_scored, client_as):
    seed_scored(
        [build_refund(500, gold=GOLD) for _ in range(5)] + [episode(user("Hi."), gold=GOLD)]
    )
    expected = "are small_amount (5 episodes, also found as wrong_argument) and missing_write (1"
    assert expected in client_as("reviewer").get(PAGE).text


def test_episodes_that_arrive_later_are_counted(project, rows, seed_scored):
    assert count_modes(project)["small_amount"] == 3
    seed_scored([build_refund(900)])
    assert count_modes(project)["small_amount"] == 4


def test_the_filter_rejects_typos_and_accepts_a_mode_that_never_occurred(project, rows):
    assert count_selected(project, "mode:Small_Amount~cancel") == 1
    assert count_selected(project, "mode:wrong_order") == 0
    with pytest.raises(InputError, match="Did you mean small_amount"):
        select_episodes(project, "mode:smal_amount~refund")
    with pytest.raises(InputError, match="no tool named refnd"):
        select_episodes(project, "mode:small_amount~refnd")


def test_a_trend_leaves_out_periods_that_the_source_did_not_score(project, seed_scored):
    seed_scored(
        [build_refund(5, gold=GOLD, started_at="2025-03-03") for _ in range(20)]
        + [build_refund(6, gold=GOLD, started_at="2025-03-10") for _ in range(20)]
        + [build_refund(6, started_at="2025-03-17") for _ in range(20)]
    )
    metrics = rank_modes(project)["wrong_argument"]
    assert [share.value for _, share in metrics.period_shares] == [0, 1, None]
    assert metrics.change.low > 0.5


def test_another_domains_episodes_are_no_fall_in_a_mode(project, seed_scored):
    seed_scored([build_refund(500, gold=GOLD, started_at="2025-03-03") for _ in range(20)])
    later = [episode(user("Hi."), gold=[], started_at="2025-03-10") for _ in range(20)]
    seed_scored(later, pack="retail")
    rule, write = rank_modes(project).values()
    assert [share.value for _, share in rule.period_shares] == [1, None]
    assert (rule.share.value, write.share.value, write.change.value) == (1, 0.5, None)


def test_a_case_lists_its_modes(rows, client_as):
    page = client_as("reviewer").get(reverse("case", args=["default", rows[1].pk])).text
    assert re.findall(r"modes/mode/\?mode=(\w+)", page) == ["small_amount"]


def test_choices_in_a_sample_are_weighted(project, seed_scored, draw_study, client_as):
    seed_scored([build_refund(500 if number < 5 else 5) for number in range(40)])
    add_choice_axis(project, after_no=["task"])
    study = draw_study(10, ["first"], labels_per_episode=1)
    label_items(study, 2, task="fail", cause="rude")
    label_items(study)
    modes = rank_modes(project)
    assert list(modes) == ["rude", "small_amount"]
    rude = modes["rude"]
    assert (rude.basis, rude.episodes.n, rude.estimated_count) == ("weighted", 2, 8)
    assert rude.share.low < rude.share.value == pytest.approx(0.2)
    assert "rude (about 8 episodes)" in client_as("reviewer").get(PAGE).text
    assert rank_modes(project, "human.task:fail")["rude"].estimated_count == 2
    for name, expected in (("rude", True), ("small_amount", False)):
        scope = Scope(select_episodes(project, f"mode:{name}"))
        assert load_sampling(scope).filtered_on_labels is expected

    study.strata.all().delete()
    invalidate_cache(study)
    assert "rude (2 episodes, not weighted)" in client_as("reviewer").get(PAGE).text


def test_annotators_who_disagree_each_count_in_part(project, seed_scored, draw_study):
    seed_scored([build_refund(5) for _ in range(8)])
    add_choice_axis(project, after_no=["task"])
    study = draw_study(2, ["first", "second"])
    label_items(study, annotator="first", task="fail", cause="rude")
    label_items(study, annotator="second", task="fail", cause="slow")
    assert [item.estimated_count for item in rank_modes(project).values()] == [4, 4]
    change_mode(project, None, mode="slow", action="merge", name="rude")
    assert rank_modes(project)["rude"].estimated_count == 8


def test_an_option_that_passing_episodes_also_have_is_no_mode(project, seed_scored, draw_study):
    seed_scored([build_refund(5) for _ in range(4)])
    add_choice_axis(project)
    study = draw_study(4, ["first"], labels_per_episode=1)
    label_items(study, 1, task="fail", cause="rude")
    label_items(study, 1, task="fail", cause="slow")
    label_items(study, cause="slow")
    assert count_modes(project) == {"rude": 1}


def test_an_option_of_episodes_that_nobody_failed_is_no_mode(project, seed_scored, draw_study):
    seed_scored([build_refund(5) for _ in range(2)])
    add_choice_axis(project)
    label_items(draw_study(2, ["first"], labels_per_episode=1), task="unsure", cause="slow")
    assert count_modes(project) == {}


def test_a_marked_call_is_a_mode_only_where_nothing_else_explains_the_failure(
    project, seed_scored, draw_study
):
    seed_scored([build_refund(5), build_refund(500)])
    study = draw_study(2, ["first"], labels_per_episode=1)
    label_items(study, task="fail")
    assert count_modes(project) == {"small_amount": 1}
    Label.objects.update(steps=[1, 2])
    invalidate_cache(study)
    assert count_modes(project) == {"faulty refund": 1, "small_amount": 1}


def test_a_renamed_merged_and_split_mode_keeps_its_filters(project, rows):
    def change(mode, action, name=""):
        return change_mode(project, None, mode=mode, action=action, name=name)

    change("small_amount", "rename", ' Big  "refund" ~ 1')
    change("wrong_argument", "merge", 'big "refund" ~ 1')
    assert count_modes(project) == {'Big "refund" ~ 1': 4, "missing_write": 1}
    assert count_selected(project, "mode:small_amount") == 4
    [(_, tool_count), _] = rank_modes(project)['Big "refund" ~ 1'].tools
    assert count_selected(project, tool_count.where) == tool_count.n == 3
    with pytest.raises(InputError, match="no failure mode named wrong_argument"):
        change("wrong_argument", "dismiss")  # as from a second tab
    change('Big "refund" ~ 1', "rename", "Big")
    change("Big", "split", "wrong_argument")
    change("missing_write", "dismiss")
    assert count_modes(project) == {"Big": 3, "wrong_argument": 2}
    assert count_selected(project, r'mode:"Big \"refund\" ~ 1"') == 3
    change("missing_write", "restore")
    assert "missing_write" in count_modes(project)


@pytest.mark.parametrize(
    ("action", "name", "message"),
    [
        ("rename", " ", "The name is empty"),
        ("rename", "x" * 121, "121 characters"),
        ("rename", "a\x07", "control character"),
        ("rename", "Wrong_Argument", "Merge into it instead"),
        ("merge", "small_amount", "into itself"),
        ("merge", "wrong_argumnt", "Did you mean wrong_argument"),
        ("split", "small_amount", "No source named small_amount"),
    ],
)
def test_an_invalid_change_is_rejected(project, rows, client_as, action, name, message):
    body = {"mode": "small_amount", "action": action, "name": name}
    response = client_as("reviewer").post(API, body, "application/json")
    assert (response.status_code, project.mode_sources.count()) == (400, 0)
    assert message in response.json()["detail"]


def test_the_episodes_export_has_each_episodes_modes(rows, client_as):
    response = client_as("reviewer").get("/api/projects/default/export/episodes/?format=csv")
    table = csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig")))
    assert [row["modes"] for row in table][::5] == ["small_amount; wrong_argument", ""]
