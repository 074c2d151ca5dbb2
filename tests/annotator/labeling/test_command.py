import pytest
from typer.testing import CliRunner

from annotator.cli.main import app
from evaluation.errors import InputError
from tests.fixtures.labelling import build_numbered_episodes


def run_study_create(*options):
    return CliRunner().invoke(app, ["study", "create", "pilot", *options], catch_exceptions=False)


@pytest.fixture(autouse=True)
def seeded_project(seed_episodes, add_user, run_jobs):
    seed_episodes(build_numbered_episodes(4), run="x")
    seed_episodes(build_numbered_episodes(4), run="y")
    for name in "abc":
        add_user(name)
    run_jobs()


def test_it_draws_from_the_filter_and_says_how_many_there_were(project):
    result = run_study_create(
        "--size", "9", "--annotators", "a, B,c", "--where", "run:y", "--seed", "4"
    )
    assert "Drew 4 of 4 episodes with the seed 4" in result.stderr
    study = project.studies.get()
    assert (study.labels_per_episode, study.participants.count()) == (2, 3)
    assert set(study.items.values_list("episode__run__name", flat=True)) == {"y"}


def test_a_non_member_is_rejected_by_name(project):
    with pytest.raises(InputError, match="nobody is not a member"):
        run_study_create("--size", "2", "--annotators", "a,nobody")
    assert not project.studies.exists()


def test_a_size_of_zero_is_a_usage_error():
    assert run_study_create("--size", "0", "--annotators", "a").exit_code == 2


def test_a_scheduled_study_is_extended_by_name(project, seed_episodes):
    run_study_create("--size", "3", "--annotators", "a", "--every", "week")
    seed_episodes(build_numbered_episodes(2), run="z")
    result = CliRunner().invoke(app, ["study", "extend", "pilot", "--size", "3"])
    assert "Drew round 2: 2 of the 2 new episodes and 1 more from" in result.stderr
    assert project.studies.values_list("every", "round_size").get() == ("week", 3)


def test_a_margin_stands_in_for_the_size(project):
    assert run_study_create("--annotators", "a").exit_code == 2
    run_study_create("--annotators", "a,b,c", "--margin", "5", "--labels", "3", "--majority")
    assert project.studies.values_list("margin", "settles_by_majority").get() == (5, True)
