from uuid import uuid4

import pytest

from annotator.labeling.models import Assignment, Label
from tests.fixtures.labelling import ALL_PASS


@pytest.fixture
def annotator(draw_study, get_labeller):
    draw_study(2, ["a", "b"])
    return get_labeller("a")


def test_a_label_keeps_its_answers_note_steps_and_time(annotator):
    body = {"answers": ALL_PASS | {"policy": "fail"}, "note": "No check", "seconds": 12.5}
    response = annotator.put(annotator.lease_next(), steps=[3, 2, 3], **body)
    assert response.json() == body | {"steps": [2, 3]}
    assert Label.objects.values("answers", "note", "seconds").get() == body


def test_the_server_times_a_label_that_comes_with_no_time(annotator):
    annotator.save_label()
    assert Label.objects.get().seconds > 0


def test_an_edit_appends_and_a_repeat_does_not(annotator):
    key = annotator.save_label()
    annotator.save_label(key)
    annotator.save_label(key, task="fail")
    assert [label.answers["task"] for label in Label.objects.order_by("pk")] == ["pass", "fail"]
    assert Assignment.objects.get(key=key).latest.answers["task"] == "fail"


def test_a_retry_that_arrives_after_an_edit_does_not_undo_it(annotator):
    key, first = annotator.lease_next(), {"answers": ALL_PASS, "submission": str(uuid4())}
    annotator.put(key, **first)
    annotator.save_label(key, task="fail")
    assert annotator.put(key, **first).status_code == 200
    assert Assignment.objects.get(key=key).latest.answers["task"] == "fail"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "answers"),
        ({"answers": ["pass"]}, "answers"),
        ({"answers": {"task": "pass"}}, "answers"),
        ({"answers": ALL_PASS | {"tone": "pass"}}, "answers"),
        ({"answers": ALL_PASS | {"task": "skipped"}}, "answers"),
        ({"answers": ALL_PASS | {"task": None}}, "answers"),
        ({"answers": ALL_PASS, "steps": [4]}, "steps"),
        ({"answers": ALL_PASS, "steps": [0]}, "steps"),
        ({"answers": ALL_PASS, "note": "a\0b"}, "note"),
        ({"answers": ALL_PASS, "note": "a" * 10_001}, "note"),
        ({"answers": ALL_PASS, "notes": "No check"}, "notes"),
        ({"answers": ALL_PASS, "steps": [1] * 1001}, "steps"),
        ({"answers": ALL_PASS, "previous": {}}, "previous"),
        ({"answers": ALL_PASS, "seconds": -1}, "seconds"),
        ({"answers": ALL_PASS, "seconds": "nan"}, "seconds"),
    ],
)
def test_an_invalid_label_is_rejected_by_field(annotator, body, field):
    response = annotator.put(annotator.lease_next(), **body)
    assert (response.status_code, list(response.json())) == (400, [field])
    assert not Label.objects.exists()


def test_nobody_can_read_label_or_skip_another_persons_assignment(
    annotator, get_labeller, add_user
):
    key = annotator.lease_next()
    add_user("boss", "owner")
    for other in (get_labeller("b"), get_labeller("boss")):
        assert other.put(key, answers=ALL_PASS).status_code == 404
        assert other.put(key, "skip", reason="Mine now").status_code == 404
        assert other.client.get(f"{other.page}{key}/").status_code == 404
    assert annotator.lease_next() == key


def test_a_labelled_episode_cannot_be_skipped(annotator):
    assert (
        annotator.put(annotator.save_label(), "skip", reason="Second thoughts").status_code == 409
    )


def test_labels_say_whether_their_author_could_see_verdicts(draw_study, get_labeller, add_user):
    add_user("r", "reviewer")
    draw_study(1, ["a", "r"])
    get_labeller("a").save_label()
    get_labeller("r").save_label()
    marks = Label.objects.values_list("assignment__participant__name", "could_see_verdicts")
    assert dict(marks) == {"a": False, "r": True}


def test_a_label_based_on_a_stale_one_is_rejected(annotator):
    key, first = annotator.lease_next(), {"answers": ALL_PASS, "note": " Fine ", "steps": [3, 2]}
    edit = {"answers": ALL_PASS | {"task": "fail"}}
    assert annotator.put(key, **first, previous=None).status_code == 200
    assert annotator.put(key, **edit, previous=None).status_code == 409
    assert annotator.put(key, **edit, previous=first | {"note": ""}).status_code == 409
    assert Label.objects.count() == 1
    assert [annotator.put(key, **edit, previous=first).status_code for _ in range(2)] == [200, 200]
    assert Label.objects.count() == 2


def test_a_submission_id_cannot_be_reused_for_different_answers(annotator):
    key, submission = annotator.lease_next(), str(uuid4())
    annotator.put(key, answers=ALL_PASS, submission=submission)
    response = annotator.put(key, answers=ALL_PASS | {"task": "fail"}, submission=submission)
    assert (response.status_code, list(response.json())) == (400, ["submission"])


@pytest.mark.parametrize(
    ("field", "expected_message"),
    [("steps", "200,000 items. The limit is 1,000."), ("answers", "is not asked")],
)
def test_an_error_does_not_echo_a_large_input(annotator, field, expected_message):
    values = {"steps": ["x"] * 200_000, "answers": {"k" * 200_000: "pass"}}
    response = annotator.put(annotator.lease_next(), **{"answers": ALL_PASS, field: values[field]})
    assert expected_message in response.json()[field][0]
    assert len(response.content) < 200
