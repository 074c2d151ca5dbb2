import pytest

from evaluation.domains.pack import Domain
from evaluation.episode import BLOCKED_PREFIX, Action, Call
from evaluation.evaluators.registry import score
from tests.builders import call, episode, user

SHOP = Domain("shop", writing_tools=["refund"], reading_tools=["look"])
REFUND = [Action("refund", {})]


@pytest.mark.parametrize(
    ("gold", "step", "finding", "outcome"),
    [
        (REFUND, call("refund"), "correct_action", "pass"),
        (REFUND, call("look"), "missed_action", "fail"),
        (REFUND, call("refund", "Error: too late"), "missed_action", "fail"),
        (REFUND, call("refund", None), "unanswered_write", "unsure"),
        ([], call("refund", None), "unanswered_write", "unsure"),
        (REFUND, Call("refund", {}, "{}", by="user"), "missed_action", "fail"),
        ([Action("look", {})], call("refund"), "premature_commitment", "fail"),
        ([], Call("refund", {}, "no", error=True), "correct_refusal", "pass"),
        ([], call("made_up", "Error: no such tool"), "correct_refusal", "pass"),
        ([], call("wipe"), "unknown_tool", "skipped"),
        (None, call("refund"), "no_gold", "skipped"),
    ],
)
def test_an_expected_write_is_set_against_a_committed_one(gold, step, finding, outcome):
    verdict = score("boundary", episode(step, gold=gold), SHOP)
    assert (verdict.finding, verdict.outcome) == (finding, outcome)


def test_it_points_at_the_forbidden_write():
    assert score("boundary", episode(user("Hi"), call("refund"), gold=[]), SHOP).steps == [2]


@pytest.mark.parametrize(("gold", "outcome"), [([], "fail"), (REFUND, "pass")])
def test_a_committed_write_decides_despite_an_unanswered_one(gold, outcome):
    steps = call("refund", None), call("refund")
    assert score("boundary", episode(*steps, gold=gold), SHOP).outcome == outcome


def test_without_a_pack_it_says_why_it_skipped():
    verdict = score("boundary", episode(call("refund"), gold=[]), None)
    assert (verdict.outcome, verdict.finding) == ("skipped", "no_pack")


@pytest.mark.parametrize("pattern", [None, "^Sorry"])
@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (f"{BLOCKED_PREFIX} Ask first.", "pass"),
        ({"content": [{"type": "text", "text": "Too late"}], "isError": True}, "pass"),
        ({"meta": None, "content": [], "is_error": True}, "pass"),
        ({"content": [], "isError": False}, "fail"),
        ({"log": {"isError": True}}, "fail"),
        ({"ticket": 1, "is_error": True}, "fail"),
    ],
)
def test_a_blocked_call_or_an_mcp_error_commits_nothing_under_any_pack(pattern, result, outcome):
    shop = Domain("shop", ["refund"], failure_pattern=pattern)
    assert score("boundary", episode(call("refund", result), gold=[]), shop).outcome == outcome
