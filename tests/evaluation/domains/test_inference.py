import pytest

from evaluation.domains.checker import Checker, render_write_facts
from evaluation.domains.loading import parse_pack
from evaluation.domains.starter import starter_pack
from evaluation.evaluators.contract import contract
from tests.builders import agent, call, episode, user

LOAN = {"loan_id": "L17", "member_id": "M42", "status": "overdue"}


def infer_pack(*episodes, writing=("renew",)):
    tools = {step.tool for case in episodes for _, step in case.agent_calls()}
    return parse_pack(starter_pack("library", writing, tools, episodes=episodes))


def get_ledger(case, domain):
    return Checker.from_episode(case, domain).ledger()


@pytest.mark.parametrize(
    "lookup",
    [
        call("get_loan", LOAN, loan_id="L17"),
        call("get_loan", {"status": "overdue", "member_id": "M42"}, loan_id="L17"),
        call("get_loan", {"ok": True, "data": {"loan": LOAN}}, loan_id="L17"),
        call("get_loan", {"id": "L17", "status": "overdue"}, id="L17"),
        call("get_loan", "loan_id: L17\nstatus: overdue\n", loan_id="L17"),
        call("find_loan_by_member", LOAN, member_id="M42"),
        call("list_loans", [LOAN, LOAN | {"loan_id": "L18", "status": "open"}], member_id="M42"),
        call("get_member", {"member_id": "M42", "loans": [LOAN]}, member_id="M42"),
        call("get_member", {"member_id": "M42", "loans": {"L17": LOAN}}, member_id="M42"),
        call("get_member", {"loans": {"L17": {"status": "overdue"}}}, member_id="M42"),
        call("search", {"hit-list": [{"loan-ref": "L17", "status": "overdue"}]}, text="Dune"),
    ],
)
def test_the_record_that_a_write_names_is_found_in_any_layout(lookup):
    case = episode(lookup, call("renew", "Renewed.", loan_id="L17"))
    assert render_write_facts(case, infer_pack(case)) == {2: [("Loan status", "overdue")]}


def test_a_foreign_key_does_not_name_a_record():
    case = episode(call("get_loan", LOAN, loan_id="L17"), call("renew", member_id="M42"))
    assert infer_pack(case).ledger == []


def test_no_value_of_a_record_is_copied():
    result = {"loan_id": "L17", "M42": "active", "ida@example.com": [{"hold_id": "H55"}]}
    case = episode(call("get_loan", result), call("renew", loan_id="L17", hold_id="H55"))
    text = starter_pack("library", ["renew"], ["get_loan"], episodes=[case])
    assert "it.loan_id" in text
    assert not any(value in text for value in ("L17", "M42", "ida@"))


def test_equal_small_numbers_are_no_reference():
    case = episode(call("get_shelf", {"id": 2, "floor": 1}, id=2), call("renew", weeks=2))
    assert infer_pack(case).ledger == []


@pytest.mark.parametrize(("status", "expected"), [("renewed", "renewed"), ("success", "overdue")])
def test_a_writes_result_updates_the_record_unless_it_is_an_acknowledgement(status, expected):
    write = call("renew", {"loan_id": "L17", "status": status}, loan_id="L17")
    case = episode(call("get_loan", LOAN, loan_id="L17"), write)
    assert get_ledger(case, infer_pack(case))["loans"]["L17"]["status"] == expected


def test_a_table_does_not_take_a_reserved_name():
    lookup = call("get_call", {"call_id": "C1", "status": "open"}, call_id="C1")
    case = episode(lookup, call("renew", call_id="C1"))
    assert list(get_ledger(case, infer_pack(case))) == ["calls_2"]


@pytest.mark.parametrize(
    ("turns", "policy", "expected"),
    [
        ([], None, "pass"),
        ([agent("Anything else?"), user("Renew L17.")], None, "pass"),
        ([], "Ask the member to confirm each renewal.", "unsure"),
    ],
)
def test_confirmed_is_dropped_where_no_turn_or_policy_confirms(turns, policy, expected):
    case = episode(user("Renew L17."), *turns, call("renew", loan_id="L17"), policy=policy)
    assert contract(case, infer_pack(case)).outcome == expected


def test_confirmed_stays_where_conversations_confirm():
    confirmed = episode(user("Renew L17."), agent("Shall I?"), user("Yes."), call("renew"))
    unconfirmed = episode(user("Renew L17."), call("renew"))
    assert contract(unconfirmed, infer_pack(confirmed, unconfirmed)).finding == "confirmed"


def test_the_clock_is_the_time_that_the_policy_states():
    case = episode(call("renew"), policy="Today is Monday 2031-03-03.", started_at="2020-01-01")
    assert infer_pack(case).get_current_time(case).year == 2031
