import re

import pytest

from annotator.labeling.answers import find_default_study
from annotator.labeling.participant_context import list_participations
from annotator.labeling.participants import exclude_participant
from annotator.labeling.slots import count_open_items
from annotator.projects.members import add_member, find_member, remove_member
from annotator.projects.models import Role
from tests.fixtures.labelling import ALL_PASS

API = "/api/projects/default/studies/pilot/"
DIFFERENCES = "/p/default/label/pilot/differences/"


@pytest.fixture
def labellers(draw_study, get_labeller):
    draw_study(2, ["a", "b", "c"], kind="calibration")
    return [get_labeller(name) for name in "abc"]


def test_differences_show_only_once_everyone_has_finished(labellers):
    a, b, c = labellers
    key, _ = a.label_all()
    b.save_label(task="fail", note="The refund is short")
    b.save_label()
    c.save_label()
    pages = [DIFFERENCES, f"{DIFFERENCES}{key}/"]
    assert [a.client.get(page).status_code for page in pages] == [404, 404]
    c.put(c.lease_next(), "skip", reason="Out of time")
    assert "differ on 1 of 2" in a.client.get(pages[0]).text
    assert "The refund is short" in a.client.get(pages[1]).text


def test_labels_are_final_once_the_differences_show(labellers):
    key, *_ = (key for client in labellers for key in client.label_all())
    assert labellers[0].put(key, answers=ALL_PASS | {"task": "fail"}).status_code == 409
    assert labellers[0].put(key, answers=ALL_PASS).status_code == 200


def test_a_removed_member_does_not_block_the_round(project, labellers):
    labellers[0].label_all()
    labellers[1].label_all()
    remove_member(find_member(project, "c"), by=None)
    assert labellers[0].client.get(DIFFERENCES).status_code == 200


@pytest.mark.parametrize(("others_finished", "status"), [(True, 409), (False, 200)])
def test_a_member_who_returns_reopens_no_finished_round(
    project, labellers, others_finished, status
):
    a, b, c = labellers
    key, _ = a.label_all()
    b.save_label()
    c.lease_next()
    remove_member(find_member(project, "c"), by=None)
    if others_finished:
        b.save_label()
    returned = add_member(project, "c", Role.ANNOTATOR)
    assert a.put(key, answers=ALL_PASS | {"task": "fail"}).status_code == status
    [context] = list_participations(returned)
    assert count_open_items(context) == (0 if others_finished else 2)


def test_its_labels_stay_out_of_reports(project, labellers):
    labellers[0].label_all()
    assert find_default_study(project) is None


def test_a_finished_main_round_shows_no_differences(draw_study, get_labeller):
    draw_study(1, ["a", "b"])
    key, _ = get_labeller("a").save_label(), get_labeller("b").save_label(task="fail")
    for page in (DIFFERENCES, f"{DIFFERENCES}{key}/"):
        assert get_labeller("a").client.get(page).status_code == 404


def test_a_reviewer_who_took_no_part_sees_what_those_who_stayed_differ_on(
    project, labellers, client_as
):
    reviewer = client_as("reviewer")
    labellers[0].label_all()
    labellers[1].label_all(task="fail", note="The refund is short")
    assert reviewer.get(DIFFERENCES).status_code == 404
    remove_member(find_member(project, "c"), by=None)
    study_page = reviewer.get("/p/default/studies/pilot/").text
    assert DIFFERENCES in study_page
    assert "Everyone</td>" in study_page
    first, _ = re.findall(f"{DIFFERENCES}[\\w-]+/", reviewer.get(DIFFERENCES).text)
    assert "The refund is short" in reviewer.get(first).text


def test_an_annotator_who_took_no_part_sees_no_differences(labellers, client_as):
    key, *_ = (key for client in labellers for key in client.label_all())
    outsider = client_as("annotator", "outsider")
    for page in (DIFFERENCES, f"{DIFFERENCES}{key}/"):
        assert outsider.get(page).status_code == 404


def test_a_round_that_only_one_person_labelled_claims_no_agreement(project, labellers):
    labellers[0].label_all()
    for name in "bc":
        remove_member(find_member(project, name), by=None)
    assert "nothing to compare" in labellers[0].client.get(DIFFERENCES).text


def get_progress(client):
    progress = client.get(API).json()["progress"]
    return [progress[key] for key in ("complete", "labels", "labels_needed", "open_conflicts")]


@pytest.mark.parametrize("absence", ["excluded", "removed", "skipped"])
def test_a_finished_round_is_complete_without_an_absent_person(
    project, labellers, client_as, absence
):
    a, b, c = labellers
    reviewer = client_as("reviewer")
    a.label_all()
    b.label_all(task="fail")
    assert get_progress(reviewer) == [0, 4, 6, 0]
    if absence == "excluded":
        c.save_label()
        exclude_participant(project.studies.get(), "c", "Saw the rewards", by=None)
    elif absence == "removed":
        remove_member(find_member(project, "c"), by=None)
    else:
        for key in iter(c.lease_next, None):
            c.put(key, "skip", reason="Out of time")
    assert get_progress(reviewer) == [2, 4, 4, 2]
    assert "Everyone has finished" in reviewer.get("/p/default/studies/pilot/").text
    item = project.studies.get().items.first()
    decision = {"answers": {"task": "fail"}, "reason": "The refund is short"}
    response = reviewer.put(f"{API}conflicts/{item.pk}/", decision, "application/json")
    assert response.status_code == 200


def test_a_returning_member_is_waited_for_and_their_label_reopens_a_decision(
    project, labellers, client_as, get_labeller
):
    a, b, _ = labellers
    reviewer = client_as("reviewer")
    a.save_label()
    b.save_label(task="fail")
    remove_member(find_member(project, "c"), by=None)
    [conflict] = reviewer.get(f"{API}conflicts/").json()["results"]
    decision = {"answers": {"task": "fail"}, "reason": "The refund is short"}
    reviewer.put(f"{API}conflicts/{conflict['id']}/", decision, "application/json")
    assert get_progress(reviewer) == [1, 2, 4, 0]
    add_member(project, "c", Role.ANNOTATOR)
    assert get_progress(reviewer) == [0, 2, 6, 0]
    get_labeller("c").save_label()
    assert get_progress(reviewer) == [1, 3, 6, 1]


def test_a_round_with_everyone_excluded_does_not_claim_that_they_finished(
    project, labellers, client_as
):
    for name in "abc":
        exclude_participant(project.studies.get(), name, "Saw the rewards", by=None)
    assert "no label that counts" in client_as("reviewer").get("/p/default/studies/pilot/").text
