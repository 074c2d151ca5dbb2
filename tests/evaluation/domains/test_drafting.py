import pytest

from evaluation.domains.drafting.checking import CheckInput, check_rules
from evaluation.domains.drafting.policy import group_sentences, split_sentences
from evaluation.domains.drafting.rounds import MAX_REPAIR_ROUNDS, start_draft
from evaluation.domains.drafting.rules import add_rules
from evaluation.domains.editing import append_items
from evaluation.domains.loading import parse_pack
from evaluation.domains.source import PackSource
from evaluation.errors import InputError
from evaluation.packing import pack_episode
from evaluation.redaction import Redaction
from tests.drafting_fixtures import (
    FOUR_WEEKS,
    NOT_OVERDUE,
    POLICY,
    build_loan_episode,
    format_reply,
)

PACK = """\
name: library
extends: generic
writing_tools: [renew_loan]
reading_tools: [get_loan]
ledger:
  # A comment that stays.
  - {into: loans, from: [get_loan], key: it.loan_id}
"""
EPISODES = [build_loan_episode("open"), build_loan_episode("overdue")]
OWN_TABLE = {
    "ledger": [{"into": "states", "from": ["get_loan"], "key": "it.loan_id", "value": "it.status"}],
    "require": "states[args.loan_id] != 'overdue'",
}


def run_draft(*replies, episodes=EPISODES, pack=PACK, policy=POLICY):
    """Return the final state and the requests' text. The last of `replies` is repeated."""
    sentences, requests = split_sentences(policy), []
    packed = {index: pack_episode(case) for index, case in enumerate(episodes)}
    state = start_draft(sentences, parse_pack(pack))
    while not state.is_finished:
        for request in list(state.pending):
            reply = replies[min(len(requests), len(replies) - 1)]
            requests.append(state.build_body(request, "m", "")["messages"][1]["content"])
            state.store_reply(request, format_reply(*reply))
        inputs = CheckInput(pack, {}, sentences, packed, Redaction())
        state.finish_round(check_rules(inputs, state.rules).rules)
    return state, requests


def test_a_policy_is_split_into_sentences_across_wrapped_lines():
    assert split_sentences(f"{POLICY}\n1. Pay $2.50, e.g. By card. Then go.") == [
        "# Loans",
        "Be polite.",
        "An overdue loan can't be renewed.",
        "- A renewal is for 4 weeks at most.",
        "1. Pay $2.50, e.g. By card.",
        "Then go.",
    ]


def test_a_long_policy_is_divided_at_headings_and_has_a_limit():
    sentences = split_sentences(("# Part\n" + "Do this. " * 29 + "\n") * 3)
    assert group_sentences(sentences) == [(1, 30), (31, 60), (61, 90)]
    with pytest.raises(InputError, match="1,001 sentences"):
        split_sentences("Do this. " * 1001)


def test_a_valid_rule_quotes_the_policy_and_carries_its_examples_into_the_pack():
    state, requests = run_draft([NOT_OVERDUE | OWN_TABLE])
    [rule] = state.rules
    assert (len(requests), rule.replay.flagged_ids) == (1, [1])
    assert state.list_uncovered([rule]) == ["Be polite.", "- A renewal is for 4 weeks at most."]
    text = add_rules(PACK, [rule], ["It flags one."])
    assert parse_pack(text).rules[0].quote == "An overdue loan can't be renewed."
    assert len(PackSource(text).data["examples"]) == 2
    assert text.startswith(PACK)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ({"require": "loans["}, "CEL syntax error"),
        ({"require": "true"}, "to be violated, but it is satisfied"),
        ({"require": "false"}, "to be satisfied, but it is violated"),
        ({"tools": ["renew"]}, "no tool `renew`"),
        ({"sentences": [99]}, "the policy has 1 to 4"),
        ({"failing": None}, "missing required field `failing`"),
        ({"ledger": [{"into": "loans", "from": [], "key": "it.id"}]}, "another table `loans`"),
        (
            {
                "require": "args.days < 5",
                "passing": [{"call": "renew_loan", "args": {"days": 1}}],
                "failing": [{"call": "renew_loan", "args": {"days": 9}}],
            },
            "unknown for 2 of 2 recorded calls",
        ),
    ],
)
def test_a_rule_is_repaired_from_its_error(mistake, error):
    state, requests = run_draft([NOT_OVERDUE | mistake, FOUR_WEEKS], [NOT_OVERDUE])
    assert [rule.is_valid for rule in state.rules] == [True, True]
    assert error in requests[1]
    assert "four_weeks" not in requests[1]


def test_repairs_are_bounded():
    state, requests = run_draft([NOT_OVERDUE | {"require": "true"}])
    assert len(requests) == 1 + MAX_REPAIR_ROUNDS
    assert not state.rules[0].is_valid


def test_a_rule_that_most_calls_break_is_questioned_once_with_a_redacted_example():
    rule = NOT_OVERDUE | {"message": "Write to {loans[args.loan_id].email}."}
    state, requests = run_draft([rule], episodes=[build_loan_episode("overdue")] * 5)
    assert (len(requests), state.rules[0].is_valid) == (2, True)
    assert "violated for 5 of 5 recorded calls. For example: Write to [EMAIL_1]." in requests[1]


def test_a_drafted_rule_replaces_no_other_rule():
    state, _ = run_draft([NOT_OVERDUE | {"id": "confirmed"}, FOUR_WEEKS | {"id": "confirmed"}])
    assert [rule.id for rule in state.rules] == ["confirmed_2", "confirmed_3"]


def test_examples_run_at_the_policys_time():
    rule = FOUR_WEEKS | {"when": "now > time('2031-01-01')"}
    policy = f"{POLICY}\nIt is 2031-03-03."
    state, _ = run_draft([rule], pack=f"{PACK}clock: It is ([\\d-]+)\n", policy=policy)
    assert state.rules[0].is_valid


@pytest.mark.parametrize(
    "text",
    ["name: a\n", "name: a\ndrop: []\n", "name: a\ndrop:\n", "drop:\n- x\nname: a", "{name: a}"],
)
def test_items_are_appended_in_any_layout(text):
    data = PackSource(text).data
    expected = data | {"drop": [*(data.get("drop") or []), "no"]}
    assert PackSource(append_items(text, "drop", ["no"], ["a\nb: \x07"])).data == expected
