import pytest

from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.verdict import Outcome, Verdict
from tests.builders import agent, call, episode, user

LIST = "/p/default/episodes/"


@pytest.fixture
def row(project, seed_episodes):
    [row] = seed_episodes([episode(*(user("Why?"), agent("Because.")) * 3)])
    for name, outcome, steps in [("a", "fail", [1]), ("b", "pass", [5]), ("c", "pass", [3, 99])]:
        verdict = Verdict(Outcome(outcome), reason=f"Reason {name}", steps=steps)
        store_verdicts([NewVerdict(add_version(project, name, IMPORTED, {}).pk, row.pk, verdict)])
    return row


def list_sides(response):
    return [[rating.name for rating in side] for side in response.context["dispute"].sides]


@pytest.mark.parametrize(
    ("where", "expected_names", "first_step"),
    [("b:pass human.task:fail", ["b"], 4), ("differ:c~human.task", ["c"], 3), ("", ["b", "c"], 3)],
)
def test_a_case_opens_on_the_dispute(reviewer, row, seed_labels, where, expected_names, first_step):
    seed_labels([row], ["fail"], note="Wrong card", steps=[4])
    response = reviewer.get(f"{LIST}{row.pk}/", {"where": where})
    assert (list_sides(response), response.context["first_step"]) == ([expected_names], first_step)
    above_transcript = response.text.partition("<episode-transcript")[0]
    assert "Wrong card" in above_transcript
    assert [name for name in "abc" if f"Reason {name}" in above_transcript] == expected_names
    assert bool(response.context["blamed"]) == (len(expected_names) == 1)


def test_without_labels_or_gold_only_evaluators_are_shown_and_blamed(reviewer, row, seed_verdicts):
    seed_verdicts("needs-gold", [row], ["skipped"])
    response = reviewer.get(f"{LIST}{row.pk}/")
    assert list_sides(response) == [["a"], ["b", "c"]]
    assert [title for title, _ in response.context["parties"].values()] == ["a", "b", "c"]
    assert "gold" not in response.text.partition("<main")[2].partition("<dialog")[0].lower()


def test_a_case_from_gates_shows_the_decision_on_each_write(reviewer, seed_episodes, run_jobs):
    booking = {"reservation_id": "A1", "total_baggages": 2}
    steps = [
        call("get_reservation_details", booking, reservation_id="A1"),
        call("cancel_reservation", reservation_id="B2"),
        call("update_reservation_baggages", reservation_id="A1", total_baggages=0),
    ]
    [row] = seed_episodes([episode(*steps, gold=[])], domain="airline")
    run_jobs()
    assert "Gate decisions" not in reviewer.get(f"{LIST}{row.pk}/").text
    decisions = reviewer.get(f"{LIST}{row.pk}/", {"where": "gate:forbidden"}).context["gate"][0]
    assert [decision.step for decision in decisions] == [2, 3]
    rule = next(rule for rule in decisions[1].rules if rule not in decisions[0].rules)
    response = reviewer.get(f"{LIST}{row.pk}/", {"where": f"gate:forbidden.block~{rule}"})
    assert response.context["first_step"] == 3
    assert f"<code>{rule}</code>" in response.text


def test_recording_advances_and_the_list_link_keeps_its_page(reviewer, seed_episodes):
    rows = seed_episodes([episode(user(f"Opening {n}")) for n in range(53)])
    query = "?where=-is%3Areviewed&page=2"
    url = f"{LIST}{rows[51].pk}/{query}"
    data = {"blamed": "gold", "cause": "Outdated", "advance": "1"}
    response = reviewer.post(url, data, follow=True)
    assert response.context["row"] == rows[52]
    assert "Recorded that gold was wrong: outdated." in response.text
    for case_url in (url, f"{LIST}{rows[52].pk}/{query}"):
        assert reviewer.get(case_url).context["list_url"] == f"{LIST}{query}#episode-{rows[52].pk}"


def test_an_invalid_review_keeps_what_was_typed(reviewer, row):
    response = reviewer.post(f"{LIST}{row.pk}/", {"cause": "typed", "comment": "A long thought"})
    assert "Who was wrong: This field is required." in response.text
    assert ">A long thought</textarea>" in response.text
    assert not row.diagnoses.exists()
