import pytest

from evaluation.episode import Action
from tests.annotator.raters.helpers import add_labels
from tests.builders import call, episode, user


@pytest.fixture
def rows(project, seed_episodes, seed_verdicts):
    cancel = call("cancel_reservation")
    rows = seed_episodes(
        [
            episode(user("A refund, please"), cancel, id="a", gold=[], task_id="1", trial=0),
            episode(cancel, id="b", gold=[Action(cancel.tool, {})], task_id="1", trial=1),
            episode(
                id="c", task_id="1", scenario="Another customer", started_at="2026-03-01T10:00"
            ),
        ],
        run="first run",
        domain="airline",
    ) + seed_episodes([episode(call("look"), id="d", domain="bank")], run="second")
    seed_verdicts("judge", rows, ["pass", "fail", "unsure", None])
    seed_verdicts("gpt-4.1", rows, ["fail", "fail", "pass", "pass"])
    add_labels(project, "pilot", rows, first=["fail", "fail", "pass"], second=["fail", "pass"])
    return rows
