import pytest

from annotator.scoring.pending import find_pending_episodes
from evaluation.errors import InputError
from evaluation.evaluators import registry
from tests.builders import episode


def test_a_change_makes_a_version_and_the_same_spec_does_not(create_evaluator):
    assert [
        create_evaluator("j").name,
        create_evaluator("j").name,
        create_evaluator("j", repeats=3).name,
    ] == ["1", "1", "2"]


def test_a_combination_keeps_the_versions_that_its_members_had(create_evaluator):
    create_evaluator("j")
    cascade = create_evaluator("c", kind="cascade", judge="j")
    create_evaluator("j", repeats=3)
    cascade.refresh_from_db()
    assert (cascade.spec["judge"], cascade.members) == ("j@1", ["contract@1", "schema@1"])


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("native", {}, "built-in"),
        ("task", {}, "meaning of its own"),
        ("human.task", {}, "meaning of its own"),
        ("j", {"prompt": "a\0b"}, "NUL"),
        ("j", {"prompt": "a\ud800"}, "character"),
        ("j", {"api_key": "sk-1"}, "unknown field"),
        ("h", {"kind": "hybrid", "members": ["contract", "nobody"]}, "no evaluator nobody"),
        ("h", {"kind": "hybrid", "members": ["contract", "contract@1"]}, "named twice"),
        ("c", {"kind": "cascade", "judge": "native"}, "not a judge"),
        ("mine", {"kind": "boundary"}, "is just"),
        ("x", {"kind": ["judge"]}, "kind"),
    ],
)
def test_an_invalid_spec_is_rejected_and_adds_nothing(
    project, create_evaluator, name, fields, message
):
    with pytest.raises(InputError, match=message):
        create_evaluator(name, **fields)
    assert project.evaluators.count() == 5


def test_an_installed_evaluator_is_pending_once_it_is_added(
    create_evaluator, seed_episodes, run_jobs, monkeypatch
):

    [row] = seed_episodes([episode()])
    run_jobs()
    monkeypatch.setattr(registry, "_load_plugins", lambda: {"short": registry.BUILTIN["native"]})
    assert find_pending_episodes(row.project) == []
    assert create_evaluator("short", kind="short").pinned_name == "short@1"
    assert find_pending_episodes(row.project) == [row.pk]
