from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evaluation.domains.checker import Checker, check_episode, check_write, render_write_facts
from evaluation.domains.ledger import Fact
from evaluation.domains.loading import parse_pack
from evaluation.episode import Message
from tests.builders import agent, call, episode, user

SHOP = parse_pack("""
name: shop
writing_tools: [cancel]
clock: 'It is ([0-9: -]+)'
ledger:
  - {into: orders, from: [look, cancel], key: it.id}
  - {into: session, from: [login], key: "'user'", keep: first}
let:
  order: orders[args.id]
rules:
  - id: pending
    require: order.status == 'pending'
    message: Order {args.id} is {order.status}.
facts:
  - {label: Status, text: "{order.status}"}
  - {label: Placed, text: "placed {ago(now - time(order.placed))}"}
""")


def make_lookup(status="pending", order_id=7):
    return call("look", {"id": order_id, "status": status, "placed": "2030-01-01T07:00:00"})


def make_cancel(order_id=7):
    return call("cancel", {"id": order_id, "status": "cancelled"}, id=str(order_id))


def check_last_step(*steps):
    [result] = check_write(episode(*steps[:-1]), steps[-1], SHOP)
    return result


def test_a_violation_says_what_is_wrong_and_which_facts_it_rests_on():
    result = check_last_step(make_lookup(order_id=8), make_lookup("sent"), make_cancel())
    assert (result.status, result.step, result.message) == ("violated", 3, "Order 7 is sent.")
    assert result.facts == [Fact("orders", "7", {"id": 7, "status": "sent"}, [2])]


def test_missing_evidence_is_unknown_named_and_quiet(capfd):
    result = check_last_step(make_cancel())
    assert result.status == "unknown"
    assert "orders[7]" in result.message
    assert result.facts == [Fact("orders", "7")]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("change", [{"error": True}, {"by": "user"}, {"result": "<html>"}])
def test_only_the_agents_own_successful_results_are_evidence(change):
    assert check_last_step(replace(make_lookup(), **change), make_cancel()).status == "unknown"


def test_a_write_changes_what_the_next_one_is_checked_against():
    assert check_last_step(make_lookup(), make_cancel()).status == "satisfied"
    assert check_last_step(make_lookup(), make_cancel(), make_cancel()).status == "violated"


def test_a_parallel_call_has_not_seen_the_results_of_those_sent_with_it():
    assert check_last_step(make_lookup(), replace(make_cancel(), parallel=True)).status == "unknown"
    assert (
        check_last_step(
            make_lookup(), make_lookup(order_id=8), replace(make_cancel(), parallel=True)
        ).status
        == "satisfied"
    )


def test_a_tool_that_the_pack_does_not_list_is_unknown():
    [result] = Checker(replace(SHOP, reading_tools=["look"])).check(call("refund"))
    assert (result.rule, result.status) == ("known_tool", "unknown")


def test_the_ledger_is_a_snapshot_in_plain_json():
    logins = [call("login", "pat"), call("login", "sam")]
    checker = Checker.from_episode(
        episode(*logins, make_lookup(), make_cancel()), SHOP, step_count=3
    )
    before = checker.ledger()
    checker.observe(make_cancel())
    assert before["session"] == {"user": "pat"}
    assert before["orders"]["7"]["status"] == "pending"
    assert checker.ledger()["orders"]["7"] == before["orders"]["7"] | {"status": "cancelled"}


STEPS = [
    make_lookup(),
    make_lookup("sent"),
    make_lookup(order_id=8),
    make_cancel(),
    make_cancel(8),
    user("Yes"),
    agent("Hm"),
]
STEPS += [replace(step, parallel=True) for step in STEPS[:5]]


@given(st.lists(st.sampled_from(STEPS), max_size=10))
def test_a_gate_a_replay_and_the_whole_episode_agree(steps):
    checker, replayed = Checker(SHOP), []
    for index, step in enumerate(steps):
        if getattr(step, "tool", "") == "cancel":
            replayed += checker.check(step)
            assert replayed[-1] == check_last_step(*steps[:index], replace(step, result=None))
        checker.observe(step)
    assert check_episode(episode(*steps), SHOP) == [replace(r, facts=[]) for r in replayed]


@pytest.mark.parametrize(
    ("require", "status"),
    [
        ("'orders[1]' + \"a.all(x, \" == r'orders[1]a.all(x, ' // orders[", "satisfied"),
        ("[1, 2].map(n, n > 1, n * 2) == [4] && '7' in orders", "satisfied"),
        ("orders[orders['7'].id].status.lower().matches('^p')", "satisfied"),
        ("orders['9'].status == 'x' || size(orders) == 1", "satisfied"),
        ("orders['9'].status == 'x' && false", "violated"),
        ("near(sum(flatten([[1], [2.5]])), numbers('$3.50')[0])", "satisfied"),
        ("capture('no digits', '[0-9]+') == ''", "unknown"),
        ("size(range(100000)) > 0", "unknown"),
        ("now > time('2030-01-01')", "unknown"),
        ("args.id", "unknown"),
        ("1 + '0.5' > 1.0", "unknown"),
    ],
)
def test_expressions(require, status):
    domain = replace(SHOP, rules=[replace(SHOP.rules[0], require=require)])
    assert check_write(episode(make_lookup()), make_cancel(), domain)[0].status == status


def test_now_is_the_policys_time_and_only_without_a_clock_the_recordings():
    noon, recorded = datetime(2030, 1, 2, 12, tzinfo=UTC), "2025-05-05T05:05:05"
    assert (
        SHOP.get_current_time(episode(policy="It is 2030-01-02 12:00", started_at=recorded)) == noon
    )
    assert SHOP.get_current_time(episode(Message("system", "It is 2030-01-02 12:00"))) == noon
    assert (
        SHOP.get_current_time(episode(user("It is 2030-01-02 12:00"), started_at=recorded)) is None
    )
    assert replace(SHOP, clock=None).get_current_time(episode(started_at=recorded)).year == 2025


def test_facts_beside_a_write_are_those_known_before_it():
    steps = [make_cancel(8), make_lookup(), make_cancel()]
    assert render_write_facts(episode(*steps, policy="It is 2030-01-02 12:00"), SHOP) == {
        1: [],
        3: [("Status", "pending"), ("Placed", "placed 29 hours ago")],
    }
