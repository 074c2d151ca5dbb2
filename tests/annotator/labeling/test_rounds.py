"""Further rounds of a study: what they draw, and how they pool."""

import json
from datetime import timedelta

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse
from django.utils import timezone

from annotator.labeling.models import Study
from annotator.labeling.studies import set_holdout
from annotator.raters.extending import draw_due_rounds, extend_study, plan_round
from annotator.raters.frames import StudyFrame
from annotator.raters.table import RaterTable
from annotator.scoring.new_project import create_project
from annotator.transfer.erase import apply_erasure, plan_erasure
from annotator.transfer.import_episodes import run_to_completion
from annotator.transfer.release import bundle
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.restoring import restore_release
from evaluation.errors import InputError
from tests.builders import agent, episode, user
from tests.fixtures.labelling import build_numbered_episodes, label_items

STUDY_URL = "/api/projects/default/studies/pilot/"


@pytest.fixture
def add_run(seed_episodes):
    return lambda run, count: seed_episodes(build_numbered_episodes(count), run=run)


def load_frame(study):
    study.refresh_from_db()
    return StudyFrame(RaterTable(study.project, study))


def list_weights(study):
    weights = load_frame(study).compute_weights()
    return sorted(weights[weights > 0].tolist())


@pytest.fixture
def get_rate(client_as):
    """Return a function that gets the reported pass rate on task, and the size of its frame."""
    client = client_as("reviewer")

    def get_reported_rate():
        rows = client.get("/api/projects/default/report/").json()["corrected"]
        row = next(row for row in rows if row["axis"] == "task" and row["run"] is None)
        return row["pass_rate"], row["frame"]

    return get_reported_rate


def test_rounds_pool_by_frame_size_and_an_unfinished_one_changes_nothing(
    add_run, draw_study, get_rate
):
    add_run("first", 30)
    label_items(study := draw_study(10, ["a"]))
    add_run("second", 90)
    plan = extend_study(study, 10, by=None)
    assert (plan.new_frame_size, plan.top_up_size) == (90, 0)
    assert get_rate() == (1, 30)
    label_items(study, 4, task="fail")
    assert get_rate() == (1, 30)
    assert load_frame(study).find_pending_rounds() == {2}
    label_items(study, 1, task="fail")
    assert get_rate() == (pytest.approx(0.25), 120)

    assert extend_study(study, 40, by=None).top_up_size == 40
    assert get_rate() == (pytest.approx(0.25), 120)
    label_items(study)
    assert list_weights(study) == [2] * 60


def test_a_round_takes_new_matches_and_tops_up_with_the_rest(add_run, draw_study, get_labeller):
    add_run("first", 20)
    add_run("other", 5)
    study = draw_study(4, ["a"], where="-run:other")
    assert len(get_labeller("a").label_all()) == 4
    add_run("second", 3)
    add_run("other", 5)
    plan = extend_study(study, 9, by=None)
    assert plan.describe_round() == "3 of the 3 new episodes and 6 more from the earlier frame"
    assert len(get_labeller("a").label_all()) == 9
    assert list_weights(study) == [1] * 3 + [2] * 10
    assert extend_study(study, 99, by=None).size == 10
    with pytest.raises(InputError, match="has drawn every matching episode"):
        extend_study(study, 1, by=None)


def test_a_round_too_small_for_its_strata_uses_one(add_run, draw_study):
    add_run("first", 4)
    study = draw_study(4, ["a"], design="run")
    for run in "xyz":
        add_run(run, 4)
    assert [(quota.size, quota.draw) for quota in plan_round(study, 3).quotas] == [(12, 3)]


def test_a_picked_study_takes_every_new_match(add_run, draw_study):
    study = draw_study(2, ["a"], design="picked")
    add_run("second", 5)
    extend_study(study, 1, by=None)
    assert (study.items.count(), study.strata.count()) == (7, 0)


def test_a_superseded_episode_leaves_the_frame_and_its_successor_joins(seed_episodes, draw_study):
    def build_conversations(count, *steps):
        return [episode(user(f"Ask {n}"), *steps, conversation=f"c{n}") for n in range(count)]

    seed_episodes(build_conversations(20))
    label_items(study := draw_study(12, ["a"]), 8)
    seed_episodes(build_conversations(10, agent("Done.")))
    assert sum(list_weights(study)) == pytest.approx(10)
    extend_study(study, 20, by=None)
    assert not study.items.filter(episode__superseded_by__isnull=False, assignments=None).exists()
    label_items(study)
    assert list_weights(study) == [1] * 20


def test_erasing_a_stratums_sample_keeps_the_estimate_until_it_is_refilled(
    project, add_run, draw_study, get_labeller, get_rate
):
    add_run("large", 60)
    add_run("small", 6)
    study = draw_study(12, ["a"], design="run")
    get_labeller("a").label_all()
    apply_erasure(project, None, plan_erasure(project, "run:small study:pilot"))
    assert get_rate() == (1, 60)
    extend_study(study, 2, by=None)
    assert get_rate() == (1, 60)
    assert len(get_labeller("a").label_all(task="fail")) == 2
    assert get_rate() == (pytest.approx(60 / 64), 64)


def test_a_small_stratum_that_was_skipped_does_not_blank_its_round(
    add_run, draw_study, get_labeller, get_rate
):
    add_run("large", 60)
    add_run("small", 1)
    study, labeller = draw_study(12, ["a"], design="run"), get_labeller("a")
    for assignment in iter(labeller.lease_next, None):
        if study.items.filter(assignments__key=assignment, episode__run__name="small").exists():
            labeller.put(assignment, "skip", reason="Unreadable")
        else:
            labeller.save_label(assignment)
    assert get_rate() == (1, 60)


def test_a_holdout_covers_later_versions_of_its_conversations(seed_episodes, draw_study, client_as):
    def seed_conversations(*steps):
        return seed_episodes(
            [episode(user(f"Ask {n}"), *steps, conversation=f"c{n}") for n in range(10)]
        )

    first_rows = seed_conversations()
    holdout = draw_study(4, ["a"], name="holdout", is_held_aside=True)
    seed_conversations(agent("Done."))
    latest_rows = seed_conversations(agent("Done."), user("Thanks."))
    held, tuning = (
        set(study.items.values_list("episode__conversation", flat=True))
        for study in (holdout, draw_study(10, ["a"]))
    )
    assert (len(tuning), held & tuning) == (6, set())

    client = client_as("reviewer")
    first_url, latest_url = (
        reverse("case", args=["default", rows[0].pk]) for rows in (first_rows, latest_rows)
    )
    assert f'superseded by <a href="{latest_url}' in client.get(first_url).text
    assert "is superseded" not in client.get(latest_url).text


def test_adaptive_rounds_oversample_disputes_and_learn_from_earlier_labels(
    add_run, seed_verdicts, draw_study
):
    def add_scored_run(run):
        rows = add_run(run, 200)
        seed_verdicts("strict", rows, ["fail"] * 100 + ["pass"] * 100)
        seed_verdicts("lenient", rows, ["pass"] * 200)

    add_scored_run("first")
    study = draw_study(60, ["a"], design="adaptive")
    first = {stratum.name: stratum.items.count() for stratum in study.strata.all()}
    assert first == {"Half or more of the evaluators fail it": 35, "No evaluator fails it": 25}
    label_items(study, task="fail")  # the disputed episodes are now the more predictable ones
    assert [quota.draw for quota in plan_round(study, 60).quotas] == [25, 35]  # rates are frozen
    add_scored_run("second")
    second = {quota.name: quota.draw for quota in plan_round(study, 60).quotas}
    assert second["No evaluator fails it"] > second["Half or more of the evaluators fail it"]


class TestSchedule:
    @pytest.fixture
    def study(self, add_run, draw_study):
        add_run("first", 50)
        return draw_study(10, ["a"], every="week", round_size=10)

    def make_due(self, weeks_ago=0):
        Study.objects.update(next_round_at=timezone.now() - timedelta(weeks=weeks_ago, hours=1))

    def test_a_worker_draws_one_round_however_long_it_was_due(self, study, add_run, run_jobs):
        label_items(study)
        draw_due_rounds(study.project)
        assert study.rounds.count() == 1
        new_rows = add_run("second", 12)
        self.make_due(weeks_ago=3)
        run_jobs()
        study.refresh_from_db()
        assert (study.rounds.count(), study.items.filter(episode__in=new_rows).count()) == (2, 10)
        assert (study.next_round_at - timezone.now()).days == 6

    def test_it_waits_while_annotators_are_behind(self, study):
        self.make_due()
        label_items(study, 7)
        draw_due_rounds(study.project)
        assert study.items.count() == 10
        label_items(study, 1)
        draw_due_rounds(study.project)
        assert study.items.filter(assignments=None).count() == 10

    def test_skipped_episodes_are_no_backlog(self, study, get_labeller):
        labeller = get_labeller("a")
        for assignment in iter(labeller.lease_next, None):
            labeller.put(assignment, "skip", reason="Unreadable.")
        self.make_due()
        draw_due_rounds(study.project)
        assert study.items.count() == 20

    def test_nothing_is_drawn_without_annotators(self, study, project):
        label_items(study)
        project.members.filter(user__username="a").delete()
        self.make_due()
        draw_due_rounds(project)
        assert study.rounds.count() == 1

    def test_a_broken_filter_is_recorded_and_skips_the_round(self, study, project):
        label_items(study)
        Study.objects.update(where="deleted-judge:fail")
        self.make_due()
        draw_due_rounds(project)
        assert project.audit_events.filter(action__contains="skipped a scheduled").count() == 1
        assert Study.objects.get().next_round_at > timezone.now()


class TestHoldout:
    @pytest.fixture(autouse=True)
    def trials(self, seed_episodes):
        return seed_episodes([episode(user(f"Ask {n}"), task_id=str(n % 20)) for n in range(80)])

    def list_tasks(self, study, **filters):
        return set(study.items.filter(**filters).values_list("episode__task_id", flat=True))

    def test_draws_keep_holdout_and_tuning_tasks_disjoint(self, draw_study):
        tuning = draw_study(8, ["a"], name="tuning")
        holdout = draw_study(6, ["a"], name="holdout", is_held_aside=True)
        later = draw_study(20, ["a"], name="later")
        for study in (tuning, holdout):
            extend_study(study, 80, by=None)
            label_items(study)
            assert set(list_weights(study)) == {1}  # the frame is what it could draw from
        assert not self.list_tasks(holdout) & (self.list_tasks(tuning) | self.list_tasks(later))

    def test_labels_on_tasks_held_aside_later_still_count(self, draw_study):
        label_items(tuning := draw_study(30, ["a"], name="tuning"))
        set_holdout(holdout := draw_study(8, ["a"], name="holdout"), True, by=None)
        extend_study(tuning, 10, by=None)
        label_items(tuning)
        assert not self.list_tasks(holdout) & self.list_tasks(tuning, round_number=2)
        assert (len(list_weights(tuning)), sum(list_weights(tuning))) == (40, pytest.approx(80))

    def test_case_pages_mark_every_trial_of_a_holdout_task(self, trials, draw_study, client_as):
        [task] = self.list_tasks(draw_study(1, ["a"], is_held_aside=True))
        client = client_as("reviewer")
        for row in (trials[int(task)], trials[int(task) + 20], trials[int(task) + 1]):
            page = client.get(reverse("case", args=["default", row.pk])).text
            assert ("This task is held aside by" in page) == (row.task_id == task)


def test_the_api_draws_a_round_once_and_changes_the_schedule(add_run, draw_study, client_as):
    add_run("first", 20)
    draw_study(4, ["a"])
    client = client_as("reviewer")
    responses = [
        client.post(f"{STUDY_URL}rounds/", {"size": 5, "number": 2}, "application/json")
        for _ in range(2)
    ]
    assert [response.status_code for response in responses] == [201, 400]
    assert [row["drawn"] for row in client.get(STUDY_URL).json()["rounds"]] == [4, 5]
    assert client.patch(STUDY_URL, {"every": "day"}, "application/json").status_code == 400
    changed = client.patch(STUDY_URL, {"every": "day", "round_size": 3}, "application/json").json()
    assert changed["next_round_at"]
    assert not client.patch(STUDY_URL, {"every": ""}, "application/json").json()["next_round_at"]


def test_a_calibration_round_is_not_extended(draw_study):
    with pytest.raises(InputError, match="Only a main study"):
        extend_study(draw_study(2, ["a", "b"], kind="calibration"), 1, by=None)


def restore_study(directory):
    project = create_project("restored")
    run_to_completion(restore_release(project, None, directory))
    return project.studies.get()


def test_a_release_carries_rounds_and_their_weights(project, add_run, draw_study, tmp_path):
    add_run("first", 8)
    label_items(study := draw_study(4, ["a"]))
    add_run("second", 24)
    extend_study(study, 4, by=None)
    label_items(study, 1)
    create_release(project, None, directory := tmp_path / "release")
    lines = (directory / "data/samples.jsonl").read_text().splitlines()
    samples = sorted((row["round"], row["weight"] or 0) for row in map(json.loads, lines))
    assert samples == [(1, 2)] * 4 + [(2, 0)] * 4
    restored = restore_study(directory)
    assert (restored.rounds.count(), load_frame(restored).find_pending_rounds()) == (2, {2})


def test_a_release_from_before_rounds_has_one(project, draw_study, tmp_path):
    label_items(draw_study(4, ["a"]))
    create_release(project, None, directory := tmp_path / "release")
    for name in ("restore/rounds.jsonl", bundle.CHECKSUMS_FILE):
        (directory / name).unlink()
    bundle.write_checksums(directory)
    assert restore_study(directory).rounds.get().number == 1


@pytest.mark.slow
def test_the_migration_gives_a_study_one_round(project, draw_study, earlier_schema):
    study = draw_study(2, ["a"])
    target = ("labeling", "0003_rename_slot_and_lease_fields")
    with earlier_schema(*target):
        earlier_study = (
            MigrationLoader(connection)
            .project_state(target)
            .apps.get_model("labeling", "Study")
            .objects.get()
        )
        earlier_study.design = "disagreement"
        earlier_study.save()
        earlier_study.strata.create(name="Evaluators agree", size=6, frame=b"")
    assert list(study.rounds.values_list("number", "created_at")) == [(1, study.created_at)]
    assert dict(study.strata.values_list("size", "relative_rate")) == {
        2: 2,
        6: pytest.approx(2 / 3),
    }
