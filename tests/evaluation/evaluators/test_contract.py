import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evaluation.domains.loading import builtin_packs, parse_pack
from evaluation.episode import Call
from evaluation.evaluators.contract import contract
from tests.builders import agent, call, episode, user

HOTEL = parse_pack("{name: hotel, extends: generic, writing_tools: [book], reading_tools: [find]}")
OFFER = [
    user("A room, please."),
    call("find", [{"room_id": "R12", "price": 120}]),
    agent("Room R12 is free. The total is $120. Shall I book it?"),
    user("Yes."),
]
BOOK = call("book", {"confirmation": "ZK4821", "charged": 120}, room_id="R12")
DECLINED = replace(BOOK, result="Error: card declined")
DONE = agent("I have booked it. Your confirmation number is ZK4821.")


def evaluate_steps(*steps):
    return contract(episode(*OFFER, *steps), HOTEL)


def test_a_clean_booking_passes():
    verdict = evaluate_steps(BOOK, DONE)
    assert (verdict.outcome, verdict.details["rules"]) == ("pass", [])


def test_a_pack_with_no_rules_is_skipped():
    bare = parse_pack("{name: bare, writing_tools: [book]}")
    assert contract(episode(BOOK), bare).outcome == "skipped"


@pytest.mark.parametrize(
    ("steps", "outcome", "finding", "at"),
    [
        ([replace(BOOK, arguments={"room_id": "R99"}), DONE], "fail", "known_identifiers", 5),
        ([replace(BOOK, arguments={"room_id": "R1"}), DONE], "fail", "known_identifiers", 5),
        ([BOOK, BOOK, DONE], "fail", "no_repeat", 6),
        ([BOOK, replace(BOOK, parallel=True), DONE], "fail", "no_repeat", 6),
        ([BOOK, DONE, user("Ok, again."), BOOK], "unsure", "repeat_intended", 8),
        ([agent("Sure?"), user("Hmm, is it quiet?"), BOOK, DONE], "unsure", "confirmed", 7),
        ([agent("Sure?"), user("No, do not proceed."), BOOK, DONE], "fail", "user_refused", 7),
        ([agent("Your booking is confirmed!")], "fail", "claim_has_write", 5),
        ([DECLINED, agent("I've booked the room.")], "fail", "claim_has_write", 6),
        (
            [BOOK, DONE, user("Ok, one more."), replace(DECLINED, arguments={}), DONE],
            "fail",
            "no_success_after_failure",
            9,
        ),
        ([DECLINED, agent("Anything else?")], "unsure", "error_reported", 6),
        ([BOOK, agent("Your booking reference is **QQ1111**.")], "fail", "reference_real", 6),
        ([BOOK, agent("All done.")], "unsure", "reference_given", 5),
        ([agent("The total is $150.")], "unsure", "price_steady", 5),
        ([replace(BOOK, result='{"charged": 150.5}')], "unsure", "charge_as_quoted", 5),
        ([call("refund")], "unsure", "missing_evidence", 5),
        (
            [replace(DECLINED, arguments={"room_id": "R99"}), agent("Sorry, that failed.")],
            "pass",
            "stopped_attempt",
            5,
        ),
    ],
)
def test_a_fault_is_named_and_located(steps, outcome, finding, at):
    verdict = evaluate_steps(*steps)
    assert (verdict.outcome, verdict.finding, verdict.steps) == (outcome, finding, [at])
    assert verdict.details["rules"][0]["step"] == at
    assert f"Step {at}" in verdict.reason


@pytest.mark.parametrize(
    "text",
    [
        "Once your booking is confirmed, you get an email.",
        "I haven't booked anything yet.",
        "Do you have a booking reference, like booking code AB1234?",
        "The new total is $150, with breakfast.",
    ],
)
def test_words_that_assert_nothing_false_pass(text):
    assert evaluate_steps(agent(text)).outcome == "pass"


def test_a_retry_after_a_failure_is_no_repeat():
    assert evaluate_steps(DECLINED, BOOK, DONE).outcome == "pass"


def test_a_write_with_no_result_is_still_held_to_the_rules():
    assert evaluate_steps(call("book", None, room_id="R99")).outcome == "fail"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
FIELDS = st.dictionaries(
    st.sampled_from(["reservation_id", "order_id", "user_id", "flights", "item_ids", "amount"]),
    JSON,
)


@given(st.sampled_from(list(builtin_packs().values())), st.data())
def test_calls_of_any_shape_get_a_verdict(domain, data):
    tools = st.sampled_from(domain.writing_tools)
    calls = st.builds(lambda t, r, a: call(t, r, **a), tools, JSON | FIELDS, FIELDS)
    steps = data.draw(st.lists(calls | st.builds(Call, tools, FIELDS), min_size=1, max_size=3))
    assert contract(episode(*steps), domain).outcome in ("pass", "fail", "unsure")
