from threading import Event

import pytest

from evaluation.domains.loading import parse_pack
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.judge.per_write import MAX_WRITES
from evaluation.evaluators.judge.request import build_requests, estimate_call
from evaluation.evaluators.specs import JudgeSpec, SpecError, parse_spec
from evaluation.llm.errors import ProviderError
from evaluation.redaction import Redaction
from tests.builders import agent, call, episode, user
from tests.fake_model_server import FakeModelServer, build_http_error, build_verdict_reply

LIBRARY = parse_pack("""
name: library
writing_tools: [renew_loan]
reading_tools: [get_loan]
ledger: [{into: loans, from: [get_loan, renew_loan], key: it.loan_id}]
""")
SPEC = JudgeSpec(name="writes", model="gpt-4.1", preset="per-write")
POLICY = "An overdue loan can't be extended."
TWO_RENEWALS = episode(
    user("Renew L1. I am ida@example.com."),
    call("get_loan", {"loan_id": "L1", "status": "open"}, loan_id="L1"),
    call("renew_loan", {"loan_id": "L1", "status": "renewed"}, loan_id="L1"),
    call("renew_loan", "Error: no such loan", loan_id="L9"),
    call("renew_loan", None, loan_id="L2"),
    agent("Goodbye."),
    policy=POLICY,
)


def run_judge(case, *answers, domain=LIBRARY, **options):
    with FakeModelServer(*answers) as server:
        return judge_episode(SPEC, case, domain, client=server.client(), **options), server.requests


def test_each_request_has_the_ledger_and_only_earlier_steps():
    bodies = build_requests(SPEC, TWO_RENEWALS, LIBRARY, redaction=Redaction("personal"))
    first, second = (body["messages"][1]["content"] for body in bodies)
    assert POLICY in first
    assert r"loans[L1] = {\"loan_id\":\"L1\",\"status\":\"open\"}" in first
    assert "renewed" not in first
    assert r"\"status\":\"renewed\"" in second
    assert "Goodbye" not in second
    assert "ida@example.com" not in first + second


def test_a_failed_check_fails_the_episode_at_its_step_and_the_bills_are_summed():
    bills = []
    answers = build_verdict_reply("pass"), build_verdict_reply("pass", "Not L2.", requested="no")
    verdict, requests = run_judge(TWO_RENEWALS, *answers, on_bill=bills.append)
    assert (verdict.outcome, verdict.finding, verdict.steps) == ("fail", "not_requested", [5])
    assert verdict.reason == "Step 5: Not L2."
    assert [bill.usage for bill in bills] == [verdict.usage]
    assert verdict.usage.input_tokens == 200
    assert len(requests) == estimate_call(SPEC, TWO_RENEWALS, LIBRARY).calls == 2


@pytest.mark.parametrize(
    ("other_outcome", "expected"), [("pass", "error"), ("unsure", "error"), ("fail", "fail")]
)
def test_an_unreadable_reply_never_gives_a_pass(other_outcome, expected):
    verdict, _ = run_judge(TWO_RENEWALS, "Hmm.", build_verdict_reply(other_outcome))
    assert verdict.outcome == expected


@pytest.mark.parametrize(
    ("steps", "fields", "outcome", "finding"),
    [
        ([call("renew_loan", "Error: overdue")], {}, "skipped", "no_write"),
        ([call("waive_fine")], {}, "unsure", "unknown_tool"),
        ([], {"incomplete": ["A span is missing."]}, "unsure", "incomplete"),
        ([call("renew_loan")] * (MAX_WRITES + 1), {}, "error", "too_long"),
    ],
)
def test_no_call_is_made_without_a_write_to_judge(steps, fields, outcome, finding):
    case = episode(user("Hello."), *steps, policy=POLICY, **fields)
    verdict, requests = run_judge(case)
    assert (verdict.outcome, verdict.finding, requests) == (outcome, finding, [])
    assert estimate_call(SPEC, case, LIBRARY).cost_usd == 0


def test_an_episode_with_no_pack_is_skipped():
    assert run_judge(TWO_RENEWALS, domain=None)[0].finding == "no_pack"


def test_a_pause_does_not_discard_a_billed_reply():
    stop = Event()
    verdict, _ = run_judge(
        TWO_RENEWALS, lambda _: stop.set() or build_verdict_reply("pass"), stop=stop
    )
    assert (verdict.outcome, verdict.steps) == ("pass", [3, 5])


def test_earlier_calls_are_billed_when_the_provider_fails():
    bills = []
    with pytest.raises(ProviderError):
        run_judge(
            TWO_RENEWALS, build_verdict_reply("pass"), build_http_error(401), on_bill=bills.append
        )
    assert [bill.usage.input_tokens for bill in bills] == [100]


def test_the_preset_holds_when_sees_is_given():
    fields = {"kind": "judge", "name": "a", "model": "m", "preset": "per-write"}
    assert parse_spec(fields | {"sees": ["conversation"]}).is_per_write
    with pytest.raises(SpecError, match="leave out state"):
        parse_spec(fields | {"sees": ["conversation", "state"]})
