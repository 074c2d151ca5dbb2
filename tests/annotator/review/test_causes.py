import pytest

from annotator.ingest.models import LiveJudge
from annotator.raters.selection import select_episodes
from annotator.review.causes import COMMON_CAUSES, assign_shortcuts
from annotator.review.models import Diagnosis
from annotator.scoring.new_project import create_project
from tests.builders import episode, user

LIST = "/p/default/episodes/"
BULK, BLIND_SPOTS = f"{LIST}causes/", f"{LIST}blind-spots/"


@pytest.fixture
def rows(seed_episodes, seed_verdicts):
    rows = seed_episodes([episode(user(f"Opening {n}")) for n in range(4)])
    seed_verdicts("judge", rows, ["pass", "pass", "pass", "fail"])
    return rows


def record_cause(client, row, cause, comment=""):
    client.post(f"{LIST}{row.pk}/", {"blamed": "gold", "cause": cause, "comment": comment})


def list_reviewed_ids():
    return sorted(Diagnosis.objects.values_list("episode", flat=True))


def test_a_cause_is_set_once_on_the_selected_or_all_matching_episodes(reviewer, client_as, rows):
    ids, fields = [row.pk for row in rows], {"blamed": "gold", "cause": "Out  Dated"}
    reviewer.post(BULK, fields | {"episode": [ids[0], ids[3] + 100, "x"]})
    assert list_reviewed_ids() == ids[:1]
    reviewer.post(f"{BULK}?where=judge:pass", fields | {"all": 3})
    assert list_reviewed_ids() == ids[:3]
    assert "gold: out dated" in reviewer.get(LIST, {"where": "wrong:gold"}).text

    record_cause(client_as("owner"), rows[1], "out dated")
    reviewer.post(BULK, fields | {"episode": ids[:2], "remove": "1"})
    assert list_reviewed_ids() == ids[1:3]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"all": 3}, "now matches 4 episodes, not 3"),
        ({}, "Select at least one episode"),
        ({"all": 4, "cause": " "}, "Cause: This field is required"),
        ({"all": 4, "blamed": "nobody"}, "nobody is not one of"),
    ],
)
def test_an_invalid_bulk_request_stores_nothing(reviewer, rows, fields, message):
    assert message in reviewer.post(BULK, {"blamed": "gold", "cause": "old"} | fields).text
    assert list_reviewed_ids() == []


def test_a_bulk_request_ignores_another_projects_episodes(reviewer, project, rows):
    project.episodes.filter(pk=rows[0].pk).update(project=create_project("other"))
    reviewer.post(BULK, {"blamed": "gold", "cause": "old", "episode": [rows[0].pk, rows[1].pk]})
    assert list_reviewed_ids() == [rows[1].pk]


def test_saved_filters_follow_a_renamed_cause(project, reviewer, rows, seed_labels):
    record_cause(reviewer, rows[0], "old name")
    where = '(wrong:"gold~Old Name",judge OR judge:fail) -"old name"'
    study = seed_labels(rows[:1], ["pass"])
    project.studies.update(where=where)
    monitor = project.monitors.create(name="m", watches={"where": where}, threshold=1, minimum=1)
    evaluator = project.evaluators.get(name="judge")
    live_judge = LiveJudge.objects.create(
        evaluator=evaluator, where=where, fraction=1, daily_budget_usd=1, last_episode=0
    )
    data = {"cause": "old name", "new_name": 'Said "no", twice'}
    response = reviewer.post(f"{BLIND_SPOTS}?where={where}", data, follow=True)
    assert "Updated 3 saved filters" in response.text
    for saved in (study, monitor, live_judge):
        saved.refresh_from_db()
    expected_ids = [rows[0].pk, rows[3].pk]
    for renamed in (
        study.where,
        monitor.measure.where,
        live_judge.where,
        response.context["where"],
    ):
        assert select_episodes(project, renamed).ids.tolist() == expected_ids
        assert renamed.endswith('-"old name"')
    assert "may have been renamed" in reviewer.post(BLIND_SPOTS, data).text


def test_a_merge_needs_confirmation_and_keeps_every_comment(reviewer, rows):
    for index, cause, comment in [(0, "kept", "One."), (0, "typo", "Two."), (1, "typo", "")]:
        record_cause(reviewer, rows[index], cause, comment)
    data = {"cause": "typo", "new_name": "Kept"}
    assert "already the cause of 1 episode" in reviewer.post(BLIND_SPOTS, data).text
    assert Diagnosis.objects.filter(cause="typo").count() == 2
    reviewer.post(BLIND_SPOTS, data | {"merge": "1"})
    assert list(Diagnosis.objects.order_by("pk").values_list("episode", "cause", "comment")) == [
        (rows[0].pk, "kept", "One.\nTwo."),
        (rows[1].pk, "kept", ""),
    ]


def test_a_used_cause_keeps_its_shortcut():
    causes = [COMMON_CAUSES[8], "new", COMMON_CAUSES[7], *(f"cause {n}" for n in range(9))]
    for count in range(1, len(causes)):
        before, after = assign_shortcuts(causes[:count]), assign_shortcuts(causes[: count + 1])
        assert all(after[key] == cause for key, cause in before.items() if cause in causes[:count])
    assert set(after.values()) == set(causes[:9])
