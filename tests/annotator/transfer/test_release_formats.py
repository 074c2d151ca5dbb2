"""Releases whose labels and assignments don't match: by damage, or as format 1 wrote them."""

import json

import pytest

from annotator.labeling.participants import exclude_participant
from annotator.scoring.new_project import create_project
from annotator.transfer.import_episodes import run_to_completion
from annotator.transfer.release import bundle
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.restoring import restore_release
from evaluation.errors import InputError
from tests.annotator.labeling.test_leasing import expire_leases
from tests.fixtures.labelling import ALL_PASS


@pytest.fixture
def restore_subset(project, draw_study, get_labeller, tmp_path):
    """Release one late and one counted label. Return a function that restores one assignment."""
    draw_study(1, ["a", "b"], labels_per_episode=1)
    late_key = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").save_label()
    get_labeller("a").put(late_key, answers=ALL_PASS)
    create_release(project, None, directory := tmp_path / "release")

    def restore_subset(*, release_format, assignment_index):
        assignments, header = (
            directory / "restore/assignments.jsonl",
            directory / bundle.HEADER_FILE,
        )
        assignments.write_text(assignments.read_text().splitlines()[assignment_index])
        header.write_text(json.dumps(json.loads(header.read_text()) | {"format": release_format}))
        (directory / bundle.CHECKSUMS_FILE).unlink()
        bundle.write_checksums(directory)
        return run_to_completion(restore_release(create_project("restored"), None, directory))

    return restore_subset


def test_format_1_is_restored_and_its_orphan_label_is_reported(restore_subset):
    message = restore_subset(release_format=1, assignment_index=1)
    assert "1 label. Left out: 1 late label" in message


@pytest.mark.parametrize(("release_format", "assignment_index"), [(1, 0), (2, 0), (2, 1)])
def test_any_other_missing_assignment_is_rejected(restore_subset, release_format, assignment_index):
    with pytest.raises(InputError, match="damaged"):
        restore_subset(release_format=release_format, assignment_index=assignment_index)


def test_a_late_label_does_not_count_through_a_new_lease(
    project, draw_study, get_labeller, tmp_path
):
    study = draw_study(1, ["a", "b"], labels_per_episode=1)
    late_key = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").save_label()
    get_labeller("a").put(late_key, answers=ALL_PASS)
    exclude_participant(study, "b", "Guessed.", by=None)
    assert get_labeller("a").lease_next() == late_key
    create_release(project, None, tmp_path / "release")
    message = run_to_completion(
        restore_release(create_project("restored"), None, tmp_path / "release")
    )
    assert message.endswith("0 labels.")
