import re

import pytest

from annotator.labeling.models import Adjudication, Label
from annotator.raters.selection import select_episodes
from tests.fixtures.labelling import ALL_PASS, label_items

API = "/api/projects/default/studies/pilot/"
PAGE = "/p/default/studies/pilot/conflicts/"
DECISION = {"answers": {"policy": "fail"}, "reason": "It never checked who was calling."}


@pytest.fixture
def keys(project, draw_study, get_labeller, seed_verdicts):
    """b's assignments. a and b differ on the policy of the first two episodes of three."""
    draw_study(3, ["a", "b"])
    seed_verdicts("telltale", list(project.episodes.all()), ["fail"] * 3)
    get_labeller("a").label_all(note="Looks fine")
    b = get_labeller("b")
    return [
        b.save_label(policy="fail", note="No check"),
        b.save_label(policy="unsure"),
        b.save_label(),
    ]


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


def list_conflicts(client):
    return client.get(f"{API}conflicts/").json()["results"]


def put_decision(client, conflict, **changes):
    return client.put(f"{API}conflicts/{conflict}/", DECISION | changes, "application/json")


def test_any_difference_is_a_conflict_and_the_list_is_paged(keys, reviewer):
    page = reviewer.get(f"{API}conflicts/?limit=1").json()
    [first], rest = page["results"], reviewer.get(page["next"]).json()
    assert (page["count"], len(rest["results"]), rest["next"]) == (2, 1, None)
    assert first["axes"] == ["policy"]
    assert [(label["annotator"], label["note"]) for label in first["labels"]] == [
        ("a", "Looks fine"),
        ("b", "No check"),
    ]


def test_a_decision_becomes_the_human_verdict_and_the_labels_stay(project, keys, reviewer):
    before = list(Label.objects.values())
    assert put_decision(reviewer, list_conflicts(reviewer)[0]["id"]).json() == DECISION
    assert len(list_conflicts(reviewer)) == len(select_episodes(project, "human.policy:fail")) == 1
    assert list(Label.objects.values()) == before
    assert project.audit_events.filter(actor="reviewer", action__startswith="adjudicated").exists()


def test_a_second_decision_replaces_the_first_and_a_repeat_adds_none(project, keys, reviewer):
    conflict = list_conflicts(reviewer)[0]["id"]
    put_decision(reviewer, conflict)
    for _ in range(2):
        put_decision(reviewer, conflict, answers={"policy": "pass"})
    assert list(Adjudication.objects.order_by("pk").values_list("is_current", flat=True)) == [0, 1]
    assert len(select_episodes(project, "human.policy:pass")) == 2


def test_editing_a_label_reopens_its_case_but_resending_it_does_not(keys, reviewer, get_labeller):
    put_decision(reviewer, list_conflicts(reviewer)[0]["id"])
    get_labeller("b").save_label(keys[0], policy="fail", note="No check")
    assert len(list_conflicts(reviewer)) == 1
    get_labeller("b").save_label(keys[0], policy="unsure")
    assert len(list_conflicts(reviewer)) == 2


def test_a_decision_on_stale_labels_is_rejected(keys, reviewer, get_labeller):
    conflict = list_conflicts(reviewer)[0]
    get_labeller("b").save_label(keys[0], policy="fail", note="On reflection")
    response = put_decision(
        reviewer, conflict["id"], labels=[label["id"] for label in conflict["labels"]]
    )
    assert "changed while you were reading" in response.json()["detail"]


def test_a_colleagues_decision_is_replaced_only_by_someone_who_has_seen_it(
    keys, reviewer, client_as
):
    conflict, other = list_conflicts(reviewer)[0]["id"], client_as("owner")

    def post_decision(page):
        form = {"answer-policy": "pass", "reason": "It did check.", "labels": [], "decisions": []}
        for name, pk in re.findall(r'name="(labels|decisions)" value="(\d+)"', page.text):
            form[name].append(pk)
        return other.post(f"{PAGE}{conflict}/", form)

    opened = other.get(f"{PAGE}{conflict}/")
    put_decision(reviewer, conflict)
    rejected = post_decision(opened)
    for text in ("reviewer settled this", DECISION["reason"], "It did check."):
        assert text in rejected.text
    assert Adjudication.objects.get().is_current
    post_decision(rejected)
    assert Adjudication.objects.get(is_current=True).adjudicator == "owner"


@pytest.mark.parametrize(
    "change", [{"reason": " "}, {"answers": {}}, {"answers": {"policy": "fail", "task": "fail"}}]
)
def test_a_decision_needs_a_reason_and_just_the_axes_that_differ(keys, reviewer, change):
    assert list(put_decision(reviewer, list_conflicts(reviewer)[0]["id"], **change).json()) == list(
        change
    )


def test_an_episode_cannot_be_settled_before_it_has_all_its_labels(
    draw_study, get_labeller, reviewer
):
    study = draw_study(1, ["a", "b", "c"], labels_per_episode=3)
    get_labeller("a").save_label()
    get_labeller("b").save_label(policy="fail")
    assert list_conflicts(reviewer) == []
    assert put_decision(reviewer, study.items.get().pk).status_code == 400


def test_the_pages_show_both_notes_and_no_verdict(keys, reviewer):
    conflict = list_conflicts(reviewer)[0]
    page = reviewer.get(f"{PAGE}{conflict['id']}/").text
    assert "Looks fine" in page
    assert "No check" in page
    for text in (page, reviewer.get(PAGE).text):
        assert "telltale" not in text
        assert conflict["episode"] not in text


def test_the_queue_takes_no_query_for_each_conflict(
    draw_study, get_labeller, reviewer, django_assert_max_num_queries
):
    draw_study(10, ["a", "b"])
    get_labeller("a").label_all()
    get_labeller("b").label_all(task="fail")
    reviewer.get(PAGE)
    with django_assert_max_num_queries(15):
        assert reviewer.get(PAGE).text.count("Request ") == 10


@pytest.mark.parametrize("change", [{"note": "One more thought"}, {"steps": [2]}])
def test_a_note_or_marked_step_keeps_the_decision(project, keys, reviewer, get_labeller, change):
    put_decision(reviewer, list_conflicts(reviewer)[0]["id"])
    label = {"answers": ALL_PASS | {"policy": "fail"}, "note": "No check"} | change
    assert get_labeller("b").put(keys[0], **label).status_code == 200
    assert Label.objects.filter(assignment__key=keys[0]).count() == 2
    assert len(list_conflicts(reviewer)) == len(select_episodes(project, "human.policy:fail")) == 1


@pytest.mark.parametrize("has_label_changed", [False, True])
def test_a_form_error_does_not_hide_a_colleagues_decision(
    keys, reviewer, client_as, get_labeller, has_label_changed
):
    conflict = list_conflicts(reviewer)[0]
    put_decision(reviewer, conflict["id"])
    if has_label_changed:
        get_labeller("b").save_label(keys[0], policy="fail", note="On reflection")
    form = {"reason": "No answer chosen", "labels": [label["id"] for label in conflict["labels"]]}
    page = client_as("owner").post(f"{PAGE}{conflict['id']}/", form).text
    assert "reviewer settled this" in page
    assert ("A label changed" in page) == has_label_changed


def test_an_api_decision_with_labels_replaces_only_its_authors(keys, reviewer, client_as):
    conflict, owner = list_conflicts(reviewer)[0], client_as("owner")
    label_ids = [label["id"] for label in conflict["labels"]]
    for reason in ("First", "Second"):
        assert (
            put_decision(reviewer, conflict["id"], labels=label_ids, reason=reason).status_code
            == 200
        )
    assert (
        "reviewer settled this"
        in put_decision(owner, conflict["id"], labels=label_ids).json()["detail"]
    )
    assert put_decision(owner, conflict["id"]).status_code == 200


def test_the_page_rejects_a_reason_over_the_limit(keys, reviewer):
    conflict = list_conflicts(reviewer)[0]
    form = {"answer-policy": "pass", "labels": [label["id"] for label in conflict["labels"]]}
    page = reviewer.post(f"{PAGE}{conflict['id']}/", form | {"reason": "a" * 10_001})
    assert "10,001 characters. The limit is 10,000." in page.text


@pytest.mark.parametrize(
    ("settles_by_majority", "outcomes", "expected_filter", "expected_fraction"),
    [
        (True, ["pass", "fail", "fail"], "human.task:fail", 0),
        (True, ["pass", "fail", "unsure"], "is:conflict", 0.5),
        (True, ["pass", "pass", "fail", "fail"], "is:conflict", 0.5),
        (False, ["pass", "fail", "fail"], "is:conflict", 1 / 3),
    ],
)
def test_only_a_strict_majority_settles_an_episode(
    project, draw_study, settles_by_majority, outcomes, expected_filter, expected_fraction
):
    names = list("abcd"[: len(outcomes)])
    study = draw_study(
        1, names, labels_per_episode=len(names), settles_by_majority=settles_by_majority
    )
    for name, outcome in zip(names, outcomes, strict=True):
        label_items(study, annotator=name, task=outcome)
    for where in ("human.task:fail", "is:conflict"):
        assert len(selection := select_episodes(project, where)) == (where == expected_filter)
    assert selection.table.answers.axes["task"].compute_pass_fractions() == [expected_fraction]
