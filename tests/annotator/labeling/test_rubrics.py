import pytest

from annotator.labeling.models import Rubric
from annotator.labeling.rubric_merge import merge_rubric
from annotator.labeling.rubrics import DEFAULT_AXES, get_current_rubric, revise_rubric
from evaluation.errors import InputError
from tests.fixtures.labelling import ALL_PASS, CAUSE, EFFORT, OTHER_AXES, label_items

RUBRIC = "/api/projects/default/rubric/"
EDITOR = "/p/default/studies/-/rubric/revise/"
TONE = {"key": "tone", "title": "Tone", "question": "Was it polite?", "guidance": ""}


@pytest.fixture
def put_rubric(client_as):
    client = client_as("reviewer")
    return lambda axes: client.put(RUBRIC, {"axes": axes}, "application/json")


def test_a_study_follows_the_rubric_until_its_first_label(draw_study, get_labeller, put_rubric):
    draw_study(2, ["a"], name="begun")
    draw_study(2, ["a"], name="waiting")
    started, unstarted = get_labeller("a", "begun"), get_labeller("a", "waiting")
    started.save_label()
    leased = unstarted.lease_next()
    assert put_rubric([*DEFAULT_AXES, TONE]).json()["version"] == 2
    started.save_label()
    assert unstarted.put(leased, answers=ALL_PASS).json() == {"answers": ["Answer tone too."]}
    unstarted.save_label(leased, tone="fail")
    assert "Was it polite?" in unstarted.client.get(unstarted.page).text
    assert "Was it polite?" not in started.client.get(started.page).text


def test_saving_the_same_rubric_adds_no_version(put_rubric):
    assert [put_rubric([*DEFAULT_AXES, TONE]).json()["version"] for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("key", ["task", "note", "trial", "a.b", "Two words"])
def test_a_key_that_filters_or_exports_could_not_use_is_rejected(put_rubric, key):
    assert put_rubric([*DEFAULT_AXES, TONE | {"key": key}]).status_code == 400


def test_the_three_axes_that_reports_rely_on_stay(put_rubric):
    assert "commitment" in put_rubric(DEFAULT_AXES[:2]).json()["detail"]


@pytest.fixture
def owner(client_as):
    return client_as("owner")


def save_editor(client, page, changes=()):
    """Post the editor as `page` shows it, with `changes`."""
    formset = page.context["forms"]
    forms = (page.context["general"], formset.management_form, *formset)
    values = {field.html_name: field.value() for form in forms for field in form}
    fields = {name: value for name, value in values.items() if value is not None}
    return client.post(EDITOR, fields | dict(changes))


@pytest.mark.parametrize("typo", [{"form-3-key": "Bad Key"}, {"form-3-title": ""}])
@pytest.mark.parametrize("is_colleague_first", [True, False])
def test_a_form_error_does_not_hide_a_colleagues_revision(
    project, put_rubric, owner, typo, is_colleague_first
):
    page = owner.get(EDITOR)
    speed = {"form-3-key": "speed", "form-3-title": "Speed", "form-3-question": "Was it fast?"}
    if is_colleague_first:
        put_rubric([*DEFAULT_AXES, TONE])
    page = save_editor(owner, page, {"guidance": "My wording"} | speed | typo)
    put_rubric([*DEFAULT_AXES, TONE])
    page = save_editor(owner, page, speed)
    assert "Not saved yet" in page.text
    assert get_current_rubric(project).version == 2
    save_editor(owner, page)
    rubric = get_current_rubric(project)
    assert (rubric.axis_keys[3:], rubric.guidance) == (["tone", "speed"], "My wording")


def test_a_field_that_both_changed_shows_the_colleagues_text(project, put_rubric, owner):
    page = owner.get(EDITOR)
    put_rubric([DEFAULT_AXES[0] | {"title": "Goal", "question": "Theirs?"}, *DEFAULT_AXES[1:]])
    page = save_editor(owner, page, {"form-0-question": "Mine?"})
    assert page.context["conflicts"] == [("You both changed the question of task.", "Theirs?")]
    assert "Theirs?" in page.text
    save_editor(owner, page)
    task = get_current_rubric(project).axes[0]
    assert (task["title"], task["question"]) == ("Goal", "Mine?")


@pytest.mark.parametrize(
    ("saved", "edited", "expected", "conflict_count"),
    [
        ([], [TONE], [], 0),
        ([TONE], [], [], 0),
        ([], [TONE | {"title": "Manner"}], [TONE | {"title": "Manner"}], 1),
        ([TONE | {"title": "Manner"}], [], [TONE | {"title": "Manner"}], 1),
    ],
)
def test_a_merge_deletes_an_axis_unless_the_other_side_changed_it(
    saved, edited, expected, conflict_count
):
    merged = merge_rubric(Rubric(axes=[TONE]), Rubric(axes=saved), edited, "")
    assert (merged.axes, len(merged.conflicts)) == (expected, conflict_count)


def test_the_api_takes_back_the_document_that_it_gave_unless_it_is_stale(owner):
    document = owner.get(RUBRIC).json()
    first, second = (
        owner.put(RUBRIC, document | {"guidance": text}, "application/json") for text in "ab"
    )
    assert (first.json()["version"], second.status_code) == (2, 400)
    assert "current version is 2" in second.json()["version"][0]


def test_an_unknown_axis_field_is_rejected_everywhere(project, put_rubric, owner):
    axes = [*DEFAULT_AXES, TONE | {"weight": 2}]
    assert list(put_rubric(axes).json()) == ["axes[3].weight"]
    assert "form-0-weight" in save_editor(owner, owner.get(EDITOR), {"form-0-weight": "2"}).text
    with pytest.raises(InputError, match="Unknown axis field 'weight'"):
        revise_rubric(project, axes=axes, guidance="", by=None)
    assert get_current_rubric(project).version == 1


def test_the_api_and_the_editor_return_each_type_of_axis_unchanged(project, put_rubric, owner):
    document = put_rubric([*DEFAULT_AXES, *OTHER_AXES]).json()
    assert document["axes"][3:] == OTHER_AXES
    assert owner.put(RUBRIC, document, "application/json").json()["version"] == 2
    assert save_editor(owner, owner.get(EDITOR)).status_code == 302
    assert get_current_rubric(project).version == 2


@pytest.mark.parametrize(
    ("axis", "expected_message"),
    [
        (CAUSE | {"options": ["Only"]}, "2 to 30 options, and has 1"),
        (CAUSE | {"options": ["Same", "same"]}, "'Same' is listed twice"),
        (CAUSE | {"options": ["a", "Conflict"]}, "'Conflict' is reserved"),
        (CAUSE | {"after_no": ["tsak"]}, "after_no names 'tsak'"),
        (CAUSE | {"min": 0}, "min doesn't apply"),
        (EFFORT | {"min": 4}, "min (4) must be less than max (4)"),
        (TONE | {"type": "scale", "min": 1}, "max (None)"),
        (EFFORT | {"max": 10**30}, "max"),
        (TONE | {"after_no": ["task"]}, "after_no doesn't apply"),
    ],
)
def test_an_invalid_axis_is_rejected_with_its_cause(put_rubric, axis, expected_message):
    response = put_rubric([*DEFAULT_AXES, axis])
    assert response.status_code == 400
    assert expected_message in response.json()["detail"]


def test_an_axis_can_change_its_type_only_until_it_has_a_label(draw_study, put_rubric):
    put_rubric([*DEFAULT_AXES, TONE])
    assert put_rubric([*DEFAULT_AXES, EFFORT | TONE]).status_code == 200
    label_items(draw_study(1, ["a"]), tone=2)
    assert "give the question a new key" in put_rubric([*DEFAULT_AXES, TONE]).json()["detail"]
    assert put_rubric([*DEFAULT_AXES, EFFORT | TONE | {"max": 9}]).status_code == 200


def test_a_merge_keeps_one_sides_options_and_the_other_sides_deleted_condition():
    always_asked = {name: value for name, value in CAUSE.items() if name != "after_no"}
    options = {"options": ["a", "b"]}
    merged = merge_rubric(Rubric(axes=[CAUSE]), Rubric(axes=[CAUSE | options]), [always_asked], "")
    assert (merged.axes, merged.conflicts) == ([always_asked | options], [])
