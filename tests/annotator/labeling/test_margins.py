"""A study that stops at a margin of error."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.raters.extending import extend_study
from evaluation.errors import InputError
from tests.fixtures.labelling import build_numbered_episodes, label_items

STUDY_URL = "/api/projects/default/studies/pilot/"


@pytest.fixture(autouse=True)
def episodes(seed_episodes):
    return seed_episodes(build_numbered_episodes(200))


def test_it_stops_early_but_not_under_the_minimum(draw_study, get_labeller, client_as):
    study = draw_study(100, ["a"], margin=20)
    label_items(study, 40)
    client = client_as("reviewer")
    precision = client.get(STUDY_URL).json()["precision"]
    assert (precision["margin"] < 20, precision["remaining_labels"]) == (True, 10)
    assert len(get_labeller("a").label_all()) == 10
    summary = client.get(STUDY_URL).json()
    assert summary["study"]["stopped_at"]
    assert (summary["progress"]["labels_needed"], summary["progress"]["episodes"]) == (50, 50)

    extend_study(study, 3, by=None)
    assert len(get_labeller("a").label_all()) == 3


def test_it_tops_itself_up_until_it_gets_there(draw_study, get_labeller, client_as):
    study = draw_study(50, ["a"], margin=12)
    label_items(study, 25, task="fail")
    label_items(study)
    client = client_as("reviewer")
    assert "To reach ±12" in client.get("/p/default/studies/pilot/").text
    assert 10 <= len(get_labeller("a").label_all()) <= 30
    summary = client.get(STUDY_URL).json()
    assert summary["study"]["stopped_at"]
    assert summary["precision"]["margin"] <= 12

    assert not client.patch(STUDY_URL, {"margin": 8}, "application/json").json()["stopped_at"]
    assert get_labeller("a").lease_next()


def test_a_slower_annotator_stops_too_and_no_label_is_deleted(draw_study, get_labeller):
    study = draw_study(80, ["fast", "slow"], margin=20)
    label_items(study, 70, annotator="fast")
    label_items(study, 49, annotator="slow")
    assert len(get_labeller("slow").label_all()) == 1
    assert get_labeller("fast").lease_next() is None
    assert study.items.count() == 70


def test_a_margin_adds_no_query_between_its_checks(draw_study, get_labeller):
    def count_queries(name, **options):
        draw_study(5, ["a"], name=name, **options)
        (labeller := get_labeller("a", name)).save_label()
        with CaptureQueriesContext(connection) as queries:
            labeller.save_label()
        return len(queries)

    assert count_queries("with-margin", margin=5) == count_queries("without")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 0.05}, "margin is 0.05"),
        ({"margin": float("nan")}, "margin is nan"),
        ({"margin": 5, "design": "picked"}, "needs a random sample"),
        ({"margin": 5, "kind": "calibration"}, "for a main study"),
    ],
)
def test_an_unusable_margin_is_rejected(draw_study, options, message):
    with pytest.raises(InputError, match=message):
        draw_study(5, ["a", "b"], **options)
