import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.domains.pack import Domain
from evaluation.domains.sections import Comparison, ToolComparison
from evaluation.episode import Action, Call
from evaluation.evaluators.write_diff import align_writes, evaluate_write_diff
from tests.builders import call, episode

SHOP = msgspec.yaml.decode(
    """
name: shop
writing_tools: [pay, swap, move, ship, refund]
reading_tools: [look]
comparison:
  deterministic: true
  tools:
    pay:
      record: [order]
      ignore: [memo]
      ignore_if: {card: {amount: 0}}
      keep: {lines: [sku]}
      unordered: [coupons]
    swap: {record: [order], paired: [[old, new]]}
    move: {record: [order], replaces: [move], stored_at: address}
    ship: {record: [order], ordered_with: [pay]}
    refund: {record: [order], requires: {status: [paid]}, sets: {status: refunded}}
""",
    type=Domain,
)
REJECTION = "Error: no"


def build_gold_episode(gold, *steps):
    return episode(*steps, gold=[Action(step.tool, step.arguments, step.by) for step in gold])


def diff_writes(gold, *steps, domain=SHOP):
    return evaluate_write_diff(build_gold_episode(gold, *steps), domain)


def summarize_verdict(verdict):
    return verdict.outcome, verdict.finding, verdict.steps


orders = st.lists(st.integers(0, 99), min_size=1, max_size=4, unique=True)


def build_order_calls(numbers):
    return [call(tool, order=n, amount=n + 1) for n in numbers for tool in ("pay", "ship")]


@given(orders, st.data())
def test_writes_to_different_records_may_come_in_any_order(numbers, data):
    shuffled = data.draw(st.permutations(numbers))
    assert (
        diff_writes(build_order_calls(numbers), *build_order_calls(shuffled)).finding
        == "writes_match"
    )


@given(orders, st.sampled_from(["drop", "repeat", "alter", "reorder"]), st.data())
def test_significant_damage_is_caught_and_located(numbers, damage, data):
    gold, steps = build_order_calls(numbers), build_order_calls(numbers)
    index = data.draw(st.integers(0, len(gold) - 1))
    if damage == "drop":
        del steps[index]
        expected = ("missing_write", None)
    elif damage == "repeat":
        steps.append(steps[index])
        expected = ("repeated_write", len(steps))
    elif damage == "alter":
        steps[index].arguments[data.draw(st.sampled_from(["order", "amount", "other"]))] = -1
        expected = ("wrong_argument", index + 1)
    else:
        steps[index], steps[index ^ 1] = steps[index ^ 1], steps[index]
        expected, index = ("wrong_order", min(index, index ^ 1) + 1), index | 1
    (row,) = [row for row in align_writes(build_gold_episode(gold, *steps), SHOP) if row.is_failure]
    assert (row.status, row.step) == expected
    write = row.gold or row.actual
    assert (write.tool, write.arguments) == (gold[index].tool, gold[index].arguments)
    assert summarize_verdict(diff_writes(gold, *steps)) == (
        "fail",
        row.status,
        [row.step] if row.step else [],
    )


@pytest.mark.parametrize(
    ("tool", "gold", "actual", "outcome"),
    [
        ("pay", {"amount": 5}, {"amount": 5.0, "memo": "hi"}, "pass"),
        ("pay", {"amount": 1}, {"amount": True}, "fail"),
        ("pay", {"amount": 5}, {"amount": "5"}, "fail"),
        ("pay", {"amount": 0, "card": "a"}, {"amount": 0, "card": "b"}, "pass"),
        ("pay", {"amount": 5, "card": "a"}, {"amount": 5, "card": "b"}, "fail"),
        ("pay", {"lines": [{"sku": 1}]}, {"lines": [{"sku": 1, "name": "x"}]}, "pass"),
        ("pay", {"lines": [{"sku": 1}, {"sku": 2}]}, {"lines": [{"sku": 2}, {"sku": 1}]}, "fail"),
        ("pay", {"coupons": [1, "b", None]}, {"coupons": [None, "b", 1]}, "pass"),
        ("pay", {"coupons": [1, 1]}, {"coupons": [1]}, "fail"),
        ("pay", {"coupons": [1]}, {"coupons": "1"}, "fail"),
        ("swap", {"old": [1, 2], "new": [3, 4]}, {"old": [2, 1], "new": [4, 3]}, "pass"),
        ("swap", {"old": [1, 2], "new": [3, 4]}, {"old": [1, 2], "new": [4, 3]}, "fail"),
        ("swap", {"old": [1], "new": [3]}, {"old": [1], "new": [3, 4]}, "fail"),
    ],
)
def test_arguments_compare_as_the_pack_declares(tool, gold, actual, outcome):
    assert diff_writes([call(tool, **gold)], call(tool, **actual)).outcome == outcome


def test_a_wrong_item_in_an_unordered_list_is_the_only_difference_named():
    verdict = diff_writes(
        [call("pay", order=1, coupons=[1, 2, 3])], call("pay", order=1, coupons=[3, 9, 2])
    )
    assert verdict.reason == "pay on 1 at step 1: coupons[1] is 9, gold has 1."


def test_only_the_last_of_replacing_writes_counts():
    right, wrong = call("move", order=1, city="Oslo"), call("move", order=1, city="Rome")
    assert diff_writes([right], wrong, right).outcome == "pass"
    assert diff_writes([wrong, right], right).outcome == "pass"
    assert summarize_verdict(diff_writes([right], right, wrong)) == ("fail", "wrong_argument", [2])
    assert diff_writes([right], call("move", order=2, city="Rome"), right).finding == "extra_write"


def test_a_change_undone_is_no_change_but_a_read_after_the_write_proves_nothing():
    look = call("look", {"address": {"city": "Oslo"}}, order=1)
    back, away = call("move", order=1, city="Oslo"), call("move", order=1, city="Rome")
    assert diff_writes([], look, away, back).outcome == "pass"
    assert diff_writes([], look, away).outcome == "fail"
    assert diff_writes([], back, look).outcome == "fail"


def test_gold_that_failed_when_the_agent_sent_it_is_suspect():
    verdict = diff_writes([call("pay", order=1)], call("pay", REJECTION, order=1))
    assert summarize_verdict(verdict) == ("pass", "suspect_gold", [1])
    assert verdict.details["passed_by_doing_nothing"]


def test_a_failure_that_may_be_an_outage_is_no_pass():
    live = Domain("live", ["pay"])
    assert diff_writes([call("pay")], call("pay", REJECTION), domain=live).outcome == "unsure"
    assert (
        diff_writes([call("pay")], call("pay", REJECTION), call("pay"), domain=live).finding
        == "writes_match"
    )


def test_a_failure_after_the_agents_own_wrong_write_does_not_blame_gold():
    verdict = diff_writes(
        [call("pay", order=1)], call("ship", order=1), call("pay", REJECTION, order=1)
    )
    assert verdict.details["problems"] == ["extra_write", "missing_write"]
    assert verdict.details["suspect_gold"] == []


def test_gold_that_breaks_a_requirement_is_suspect_and_the_rest_still_counts():
    gold = [call("refund", order=1), call("pay", order=2)]
    look = call("look", {"status": "open"}, order=1)
    assert diff_writes(gold, look, gold[1]).outcome == "pass"
    assert summarize_verdict(diff_writes(gold, look)) == ("fail", "suspect_gold", [])
    assert diff_writes(gold, gold[1]).finding == "missing_write"


def test_gold_that_its_own_earlier_write_rules_out_is_suspect():
    first, second = call("refund", order=1, item=1), call("refund", order=1, item=2)
    assert summarize_verdict(diff_writes([first, second], first))[:2] == ("pass", "suspect_gold")


def test_a_task_passed_by_doing_nothing_is_marked_whatever_the_agent_did():
    assert diff_writes([]).finding == "nothing_to_write"
    assert diff_writes([], call("pay")).details["passed_by_doing_nothing"]
    assert not diff_writes([call("pay")]).details["passed_by_doing_nothing"]


def test_a_write_with_no_result_is_unsure_only_where_it_decides():
    assert summarize_verdict(diff_writes([call("pay")], call("pay", None))) == (
        "unsure",
        "unanswered_write",
        [1],
    )
    assert diff_writes([], call("pay", None)).outcome == "unsure"
    assert diff_writes([], call("ship"), call("pay", None)).outcome == "fail"


def test_unknown_gold_and_unknown_tools_are_skipped():
    assert evaluate_write_diff(episode(call("pay")), SHOP).finding == "no_gold"
    assert diff_writes([], call("erase")).finding == "unknown_tool"


def test_it_is_unsure_too_where_only_some_unanswered_writes_would_change_the_outcome():
    pay, ship = call("pay", None), call("ship", None)
    assert diff_writes([pay], pay, pay).finding == "unanswered_write"
    assert diff_writes([pay, ship], pay, pay, ship, ship).finding == "unanswered_write"
    assert diff_writes([pay, ship], pay, pay).finding == "missing_write"
    look = call("look", {"address": {"city": "Oslo"}}, order=1)
    away, back = (call("move", None, order=1, city=city) for city in ("Rome", "Oslo"))
    assert diff_writes([], look, away, back).finding == "unanswered_write"


def test_gold_is_not_blamed_on_a_field_that_two_reads_disagree_about():
    parcel, order = (call("look", {"status": status}, order=1) for status in ("in transit", "paid"))
    assert diff_writes([call("refund", order=1)], parcel, order).finding == "missing_write"
    assert diff_writes([call("refund", order=1)], parcel, parcel).finding == "suspect_gold"


def test_gold_is_not_blamed_on_a_read_that_follows_an_unanswered_write():
    refund, look = call("refund", None, order=1), call("look", {"status": "refunded"}, order=1)
    assert diff_writes([refund], refund, look).finding == "unanswered_write"


def test_gold_is_not_blamed_for_a_failure_before_the_user_did_their_part():
    approve, ship = Call("approve", {}, "{}", by="user"), call("ship", REJECTION, order=1)
    assert diff_writes([approve, ship], ship).finding == "missing_write"
    assert diff_writes([approve, ship], ship, approve).finding == "missing_write"
    assert diff_writes([approve, ship], approve, ship).finding == "suspect_gold"
    assert diff_writes([ship, approve], ship).finding == "suspect_gold"


def test_a_write_of_the_values_first_read_counts_if_it_undoes_one_or_sets_a_field():
    edit = ToolComparison(record=["order"], stored_at=".")
    close = ToolComparison(record=["order"], stored_at=".", sets={"status": "closed"})
    tools = {"edit": edit, "close": close}
    desk = Domain("desk", list(tools), comparison=Comparison(tools=tools))
    look = call("look", {"size": 1, "colour": "red", "status": "open"}, order=1)
    grow, shrink = call("edit", order=1, size=2), call("edit", order=1, size=1)
    assert diff_writes([grow], look, grow, shrink, domain=desk).outcome == "fail"
    assert diff_writes([grow], look, shrink, grow, domain=desk).outcome == "pass"
    same_colour = call("edit", order=1, colour="red")
    assert diff_writes([grow], look, grow, same_colour, domain=desk).outcome == "pass"
    assert (
        diff_writes([], look, call("close", order=1, size=1), domain=desk).finding == "extra_write"
    )


@pytest.mark.parametrize(
    "error",
    [
        "db down",
        "The database is currently not available",
        "503 Service Unavailable",
        "HTTP 502",
        "no database connection available",
        "Redis is not running",
        "dial tcp: no such host",
        "the payment processor did not answer",
        "ConnectionRefusedError: [Errno 111]",
        "could not connect to server",
        "payment service is not responding",
        "RATE_LIMIT_EXCEEDED",
        "Cannot process this now, try again later",
        "sqlite3.OperationalError: database is locked",
    ],
)
def test_an_outage_is_no_evidence_against_gold(error):
    verdict = diff_writes([call("pay", order=1)], call("pay", f"Error: {error}", order=1))
    assert summarize_verdict(verdict) == ("fail", "missing_write", [1])
    assert verdict.details["suspect_gold"] == []


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ("Order 503 is not pending", "pass"),
        ("The down payment must be 500", "pass"),
        ("INSUFFICIENT_FUNDS", "pass"),
        ("Seat 4A is not available", "pass"),
        ("The socket wrench is out of stock", "pass"),
        ("Maintenance plan not found", "pass"),
        ("'NoneType' object has no attribute 'id'", "unsure"),
        ("invalid API key", "unsure"),
        ("something went wrong", "unsure"),
        ("unknown error", "unsure"),
        ("could not complete the request", "unsure"),
        ("", "unsure"),
    ],
)
def test_only_a_rejection_of_the_gold_write_passes(error, outcome):
    assert diff_writes([call("pay")], call("pay", f"Error: {error}")).outcome == outcome


def test_a_reordered_list_is_reported_as_one_difference():
    lines = [{"sku": 1}, {"sku": 2}]
    verdict = diff_writes(
        [call("pay", order=1, lines=lines)], call("pay", order=1, lines=lines[::-1])
    )
    assert verdict.outcome == "fail"
    assert verdict.reason == "pay on 1 at step 1: only the order of lines differs from gold."


def test_a_timeout_may_have_committed():
    verdict = diff_writes([call("pay", order=1)], call("pay", "Error: ReadTimeout", order=1))
    assert summarize_verdict(verdict) == ("unsure", "unanswered_write", [1])
