import re

import pytest

from annotator.labeling.answers import find_default_study
from annotator.labeling.participants import exclude_participant
from annotator.raters.selection import select_episodes


@pytest.fixture
def older_study(draw_study, get_labeller):
    """A study with two of its three episodes complete, and an empty newer one."""
    study = draw_study(3, ["a", "b"], name="older")
    for name in "abab":
        get_labeller(name, "older").save_label(task="fail")
    draw_study(3, ["a", "b"], name="newer")
    return study


def test_the_default_changes_only_when_another_study_overtakes_it(
    project, older_study, get_labeller
):
    get_labeller("a", "newer").label_all()
    get_labeller("b", "newer").save_label()
    assert find_default_study(project).name == "older"
    assert len(select_episodes(project, "human.task:fail")) == 2
    get_labeller("b", "newer").label_all()
    assert find_default_study(project).name == "newer"


def test_a_tie_goes_to_the_most_labels_and_then_the_newest(project, older_study, get_labeller):
    for name in "abab":
        get_labeller(name, "newer").save_label()
    assert find_default_study(project).name == "newer"
    get_labeller("a", "older").save_label()
    assert find_default_study(project).name == "older"


def test_excluded_labels_complete_no_episode(project, older_study, get_labeller):
    for name in "ab":
        get_labeller(name, "newer").save_label()
    assert find_default_study(project).name == "older"
    exclude_participant(older_study, "b", "Saw the rewards", by=None)
    assert find_default_study(project).name == "newer"


def test_unchanged_studies_are_not_counted_again(
    project, older_study, get_labeller, django_assert_num_queries
):
    get_labeller("a", "newer").save_label()
    find_default_study(project)
    with django_assert_num_queries(1):
        assert find_default_study(project).rubric.version == 1


def test_the_list_of_studies_marks_the_default(older_study, get_labeller, client_as):
    get_labeller("a", "newer").save_label()
    page = client_as("reviewer").get("/p/default/studies/").text
    assert re.findall(r'(\w+)</a>\s*<span class="badge">default', page) == ["older"]
