import json

import pytest

from annotator.labeling.adjudication import adjudicate_item
from annotator.labeling.models import Label
from annotator.raters.selection import select_episodes
from annotator.reports.formats.rendering import render_report
from annotator.scoring.models import Verdict
from annotator.scoring.new_project import create_project
from annotator.transfer.import_episodes import run_to_completion
from annotator.transfer.release import bundle
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.restoring import restore_release
from evaluation.episode import Reward
from evaluation.errors import InputError
from tests.annotator.labeling.test_leasing import expire_leases
from tests.builders import call, episode, user
from tests.fixtures.labelling import ALL_PASS


def build_trials(count):
    return [
        episode(user(f"Ask {n}"), call("cancel_reservation"), task_id=str(n), reward=Reward(n % 2))
        for n in range(count)
    ]


@pytest.fixture
def study(project, seed_episodes, seed_verdicts, run_jobs, draw_study, get_labeller, add_user):
    rows = seed_episodes(build_trials(12), run="large", domain="airline") + seed_episodes(
        build_trials(4), run="small"
    )
    seed_verdicts("judge", rows, ["pass", "pass", "fail", "pass"] * 4)
    run_jobs()
    study = draw_study(6, ["quillon", "zyxwell"], design="run")
    get_labeller("quillon").label_all()
    second = get_labeller("zyxwell")
    second.save_label(second.save_label(), task="fail", note="Changed my mind.")
    second.save_label(policy="fail")
    second.label_all()
    item = study.items.get(assignments__latest__note="Changed my mind.")
    adjudicate_item(
        item, answers={"task": "fail"}, reason="Seen.", by=add_user("vantry", "reviewer")
    )
    return study


def restore_into_project(path, name="restored"):
    project = create_project(name)
    return project, run_to_completion(restore_release(project, None, path))


def load_report(project):
    return json.loads(render_report(select_episodes(project), "", "json"))


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("name", ["folder", "release.zip"])
def test_a_restored_release_gives_the_same_report(transactional_db, project, study, tmp_path, name):
    create_release(project, None, tmp_path / name)
    restored, message = restore_into_project(tmp_path / name)
    assert message == "restored 16 episodes, 96 verdicts, 12 labels."
    assert load_report(project)["corrected"]
    assert load_report(restored) == load_report(project)
    assert Label.objects.filter(assignment__item__study__project=restored).count() == 13
    assert "added nothing" in restore_into_project(tmp_path / name)[1]


def test_nobody_is_named_unless_that_is_asked_for(project, study, tmp_path):
    def read_all_files(directory):
        return "".join(path.read_text() for path in directory.rglob("*") if path.is_file())

    project.studies.update(where="annotator.quillon.task:pass")
    create_release(project, None, tmp_path / "public")
    create_release(project, None, tmp_path / "named", real_names=True)
    for name in ("quillon", "zyxwell", "vantry"):
        assert name not in read_all_files(tmp_path / "public")
        assert name in read_all_files(tmp_path / "named")


def test_the_weights_add_up_to_the_frame(project, study, tmp_path):
    create_release(project, None, tmp_path / "release")
    weights = [row["weight"] for row in read_rows(tmp_path / "release/data/samples.jsonl")]
    assert sum(weights) == pytest.approx(16)
    assert len(set(weights)) == 2


def test_a_filter_may_not_cut_a_studys_frame(project, study, seed_episodes, tmp_path):
    with pytest.raises(InputError, match="the study pilot needs"):
        create_release(project, None, tmp_path / "part", where="run:large")
    assert not list(tmp_path.iterdir())
    seed_episodes(build_trials(2), run="later")
    create_release(project, None, tmp_path / "part", where="run:later")
    assert (
        restore_into_project(tmp_path / "part")[1] == "restored 2 episodes, 0 verdicts, 0 labels."
    )


def test_a_changed_or_inconsistent_release_restores_nothing(project, study, tmp_path):
    create_release(project, None, directory := tmp_path / "release")
    labels = directory / "restore/labels.jsonl"
    labels.write_text(labels.read_text().replace('"fail"', '"maybe"'))
    with pytest.raises(InputError, match=r"labels\.jsonl was changed"):
        restore_into_project(directory)
    (directory / bundle.CHECKSUMS_FILE).unlink()
    bundle.write_checksums(directory)
    with pytest.raises(InputError, match="damaged"):
        restore_into_project(directory)
    restored = create_project("restored")
    assert (restored.episodes.count(), restored.studies.count(), restored.runs.count()) == (0, 0, 0)


def test_a_release_overwrites_no_file_and_joins_no_other_data(project, study, tmp_path):
    create_release(project, None, tmp_path / "release")
    with pytest.raises(InputError, match="never overwritten"):
        create_release(project, None, tmp_path / "release")
    with pytest.raises(InputError, match="has episodes or studies already"):
        restore_into_project(tmp_path / "release", "default")


def test_a_restore_that_fails_late_leaves_no_verdict_or_evaluator(project, study, tmp_path):
    create_release(project, None, directory := tmp_path / "release")
    (directory / "restore/labels.jsonl").write_text('{"id": 1}\n')
    (directory / bundle.CHECKSUMS_FILE).unlink()
    bundle.write_checksums(directory)
    empty = create_project("empty")
    names = set(empty.evaluators.values_list("name", flat=True))
    with pytest.raises(InputError, match="damaged"):
        run_to_completion(restore_release(empty, None, directory))
    assert set(empty.evaluators.values_list("name", flat=True)) == names
    assert not Verdict.objects.filter(version__evaluator__project=empty).exists()


def test_a_label_that_came_too_late_is_restored_and_still_does_not_count(
    project, draw_study, get_labeller, read_export, tmp_path
):
    draw_study(1, ["a", "b"], labels_per_episode=1)
    late_key = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").save_label()
    assert get_labeller("a").put(late_key, answers=ALL_PASS).status_code == 409
    create_release(project, None, tmp_path / "release", real_names=True)
    restored = create_project("restored")
    run_to_completion(restore_release(restored, None, tmp_path / "release"))
    assert [row["annotator"] for row in read_export("labels", of=restored)] == ["b"]
    assert Label.objects.filter(assignment__item__study__project=restored).count() == 2


def test_records_keep_the_keys_of_renamed_fields(project, study, tmp_path):
    create_release(project, None, output_directory := tmp_path / "release")
    expected_keys = {
        "studies": {"is_held_aside"},
        "assignments": {"place", "places"},
        "adjudications": {"stands"},
    }
    for file_stem, keys in expected_keys.items():
        lines = (output_directory / "restore" / f"{file_stem}.jsonl").read_text().splitlines()
        assert keys <= json.loads(lines[0]).keys()
