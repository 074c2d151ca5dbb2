import pytest

from evaluation.domains.loading import parse_pack
from evaluation.episode import Action, Reward, Tool
from evaluation.evaluators.combining.hybrid import build_hybrid_verdict
from evaluation.evaluators.registry import score
from evaluation.gates.replay import replay, replay_and_audit
from tests.builders import agent, call, episode, user

SHOP = parse_pack("""
name: shop
extends: generic
writing_tools: [cancel]
ledger: [{into: orders, from: [get], key: it.id}]
let: {order: "orders[args.id]"}
rules:
  - {id: only_pending, require: "order.status == 'pending'"}
  - {id: looked_up, require: "args.id in orders"}
""")
REASON = "A message has a part of unknown type `foo`."
TOOLS = [
    Tool("get"),
    Tool("cancel", input_schema={"required": ["id"], "properties": {"id": {"type": "string"}}}),
]
CANCEL = call("cancel", "ok", id="A1")
GOLD = [Action("cancel", {"id": "A1"})]


def look_up_order(status):
    return call("get", {"id": "A1", "status": status}, id="A1")


@pytest.mark.parametrize("kind", ["boundary", "write-diff", "contract", "schema"])
def test_no_rule_evaluator_passes_an_incomplete_episode(kind):
    subject = episode(look_up_order("pending"), CANCEL, gold=GOLD, tools=TOOLS)
    assert score(kind, subject, SHOP).outcome == "pass"
    subject.incomplete = [REASON]
    verdict = score(kind, subject, SHOP)
    assert (verdict.outcome, verdict.finding) == ("unsure", "incomplete")
    assert REASON in verdict.reason


@pytest.mark.parametrize(
    ("kind", "steps", "gold", "expected"),
    [
        ("boundary", [CANCEL], [], "fail"),
        ("boundary", [], GOLD, "unsure"),
        ("write-diff", [call("cancel", "ok", id="B2")], GOLD, "fail"),
        ("write-diff", [call("cancel", "ok")], GOLD, "unsure"),
        ("write-diff", [], GOLD, "unsure"),
        ("schema", [call("cancel", "ok", id=1)], None, "fail"),
        ("schema", [call("cancel", "ok")], None, "unsure"),
        ("contract", [look_up_order("shipped"), CANCEL], None, "fail"),
        ("contract", [user("A1"), CANCEL], None, "unsure"),
        ("contract", [agent("I have cancelled it.")], None, "unsure"),
        ("contract", [look_up_order("pending"), CANCEL, CANCEL], None, "unsure"),
    ],
)
def test_a_failure_stays_unless_the_unread_part_could_explain_it(kind, steps, gold, expected):
    subject = episode(*steps, gold=gold, tools=TOOLS)
    assert score(kind, subject, SHOP).outcome == "fail"
    subject.incomplete = [REASON]
    assert score(kind, subject, SHOP).outcome == expected


def test_a_recorded_reward_stays_but_does_not_make_a_hybrid_pass():
    subject = episode(reward=Reward(1), incomplete=[REASON])
    members = {kind: score(kind, subject, SHOP) for kind in ("native", "contract")}
    assert (members["native"].outcome, build_hybrid_verdict(members).outcome) == ("pass", "unsure")


@pytest.mark.parametrize("next_step", [agent("I have cancelled it."), CANCEL])
def test_a_claim_or_a_retry_after_a_timeout_is_unsure(next_step):
    timeout = call("cancel", "Tool 'cancel' timed out after 5 seconds.", id="A1")
    subject = episode(look_up_order("pending"), timeout, next_step)
    assert score("contract", subject, SHOP).outcome == "unsure"


@pytest.mark.parametrize("run_replay", [replay, replay_and_audit])
@pytest.mark.parametrize(
    ("first_step", "expected"),
    [
        (look_up_order("pending"), "unsure"),
        (user("Hello."), "unsure"),
        (look_up_order("shipped"), "block"),
    ],
)
def test_a_replay_decides_only_on_what_was_read(run_replay, first_step, expected):
    [write] = run_replay(episode(first_step, CANCEL, incomplete=[REASON]), SHOP)
    assert write.decision.answer == expected
