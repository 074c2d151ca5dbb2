import pytest
from msgspec.structs import replace

from evaluation.episode import Action
from evaluation.gates import Answer, Decision
from evaluation.gates.replay import replay, replay_and_audit
from evaluation.gates.tags import TagCounts, count_tags
from tests.builders import call, episode, user

SIGN_IN = call("sign_in", "u1")


def make_lookup(order, status="pending"):
    return call("get_order", {"id": order, "user": "u1", "status": status}, id=order)


def make_cancel(order, result="done"):
    return call("cancel", result, id=order)


@pytest.mark.parametrize("replay_function", [replay, replay_and_audit])
@pytest.mark.parametrize(
    "steps",
    [
        [make_cancel("A"), make_lookup("A")],
        [make_cancel("A", {"id": "A", "user": "u1", "status": "pending"})],
        [make_lookup("A"), replace(make_cancel("A"), parallel=True)],
    ],
)
def test_a_check_does_not_know_later_steps_its_own_result_or_a_parallel_one(
    shop, replay_function, steps
):
    [write] = replay_function(episode(SIGN_IN, *steps), shop)
    assert write.decision.answer is Answer.UNSURE


def test_a_checker_is_handed_nothing_but_the_earlier_steps_and_the_policy(shop):
    received = []

    def record_arguments(so_far, proposed, domain):
        received.append((so_far, proposed))
        return Decision(Answer.ALLOW)

    steps = [SIGN_IN, make_lookup("A"), replace(make_cancel("A"), parallel=True), user("Thanks.")]
    secrets = {"gold": [], "scenario": "Refuse.", "final_state": {}, "metadata": {"a": 1}}
    replay(episode(*steps, policy="Be good.", **secrets), shop, record_arguments)
    so_far = episode(SIGN_IN, replace(make_lookup("A"), result=None), id="", policy="Be good.")
    assert received == [(so_far, replace(make_cancel("A", None), parallel=True))]


@pytest.mark.parametrize(
    ("gold", "kinds"),
    [
        ([], ["forbidden", "forbidden", "failed", "unknown"]),
        ([Action("cancel", {"id": "B"})], ["wrong", "valid", "failed", "unknown"]),
        (None, ["unknown", "unknown", "failed", "unknown"]),
    ],
)
def test_gold_classifies_the_writes_and_changes_no_decision(shop, gold, kinds):
    writes = [
        make_cancel("A"),
        make_cancel("B"),
        make_cancel("C", "Error: no"),
        make_cancel("D", None),
    ]
    replayed = replay(
        episode(SIGN_IN, make_lookup("A", "shipped"), make_lookup("B"), *writes, gold=gold), shop
    )
    assert [write.kind for write in replayed] == kinds
    assert [write.decision.answer for write in replayed] == ["block", "allow", "unsure", "unsure"]


def test_tag_counts_separate_writes_from_episodes(shop):
    steps = [SIGN_IN, make_lookup("A", "shipped"), make_cancel("A"), make_cancel("A")]
    tag_counts = TagCounts([(count_tags(replay_and_audit(episode(*steps, gold=[]), shop)), 3)])
    assert tag_counts["gate:forbidden.block"][1:] == (6, 3)
    assert [(rule, counts[0].writes) for rule, _, counts in tag_counts.group_by_rule()] == [
        ("pending", 6),
        ("once", 3),
    ]
