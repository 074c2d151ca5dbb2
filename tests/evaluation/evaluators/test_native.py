from evaluation.episode import Check, Reward
from evaluation.evaluators.native import evaluate_native
from tests.builders import episode


def test_the_reason_is_the_rewards_breakdown():
    checks = [
        Check("database", False),
        Check("actions", True, "get_user", counts=False),
        Check("actions", False, "cancel", counts=False),
        Check("communication", True, "42"),
    ]
    verdict = evaluate_native(episode(reward=Reward(0, checks)))
    assert (verdict.outcome, verdict.finding) == ("fail", "database_failed")
    assert verdict.reason == (
        "Reward 0. Database: differs from gold. Actions (not part of the reward): 1 of 2 met;"
        " missed cancel. Communication: 1 of 1 met."
    )


def test_only_the_full_reward_passes():
    assert [evaluate_native(episode(reward=Reward(r))).outcome for r in (1, 0.5)] == [
        "pass",
        "fail",
    ]


def test_states_are_compared_field_by_field():
    verdict = evaluate_native(
        episode(final_state={"room": {"beds": 2}}, gold_state={"room": {"beds": 1}})
    )
    assert verdict.outcome == "fail"
    assert "room.beds is 2, gold has 1" in verdict.reason


def test_equal_states_do_not_outweigh_a_failed_reward():
    assert evaluate_native(episode(final_state={}, gold_state={})).outcome == "pass"
    assert (
        evaluate_native(episode(final_state={}, gold_state={}, reward=Reward(0))).outcome == "fail"
    )


def test_no_reward_and_a_broken_harness_are_skipped_not_failed():
    assert evaluate_native(episode()).outcome == "skipped"
    broken = episode(reward=Reward(0), termination="infrastructure_error")
    assert evaluate_native(broken).outcome == "skipped"
