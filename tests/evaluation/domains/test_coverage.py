from evaluation.domains.coverage import find_unmatched
from evaluation.domains.loading import parse_pack
from tests.builders import call, episode

SHOP = parse_pack("""
name: shop
extends: generic
writing_tools: [cancel, refund]
ledger:
  - {into: orders, from: [get_order], key: it.id}
  - {into: users, from: [get_user], key: it.id}
rules:
  - {id: is_open, tools: [cancel], require: "orders[args.id].is_open"}
  - {id: is_small, tools: [refund], require: "args.amount < 10"}
""")
CANCEL = episode(call("get_order", {"id": 1, "is_open": True}), call("cancel", id=1))


def test_unused_entries_and_rules_are_listed():
    assert find_unmatched([CANCEL], SHOP).descriptions == [
        "The ledger entry for users from get_user gave no record: no call succeeded.",
        "The rule is_small never applied.",
    ]


def test_one_match_in_any_episode_is_enough():
    refund = episode(call("get_user", {"id": 1}), call("refund", amount=50))
    assert find_unmatched([CANCEL, refund, CANCEL], SHOP) == (2, [])
